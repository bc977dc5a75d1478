//! Square sparse matrices, and moving between them and lists of links.

use crate::{
    Result,
    base::{lists::Lists, memory},
    search::Hit,
};
use rayon::prelude::*;

pub type Sparse = sprs::CsMatI<f64, u32, usize>;

/// The weights of repeated edges add up.
pub fn from_edges(size: usize, edges: impl Iterator<Item = (u32, u32, f64)> + Clone) -> Result<Sparse> {
    let rows = Lists::group(size, edges.map(|(row, column, weight)| (row, [column.into(), weight.to_bits()])))?;
    let count = rows.values().len();
    let (mut starts, mut columns, mut weights) =
        (memory::with_capacity(size + 1)?, memory::with_capacity(count)?, memory::with_capacity(count)?);
    let mut sorted: Vec<[u64; 2]> = Vec::new();
    for row in rows.iter() {
        starts.push(columns.len());
        row.clone_into(&mut sorted);
        sorted.sort_by_key(|entry| entry[0]);
        for repeats in sorted.chunk_by(|a, b| a[0] == b[0]) {
            columns.push(repeats[0][0] as u32);
            weights.push(repeats.iter().map(|entry| f64::from_bits(entry[1])).sum());
        }
    }
    starts.push(columns.len());
    Ok(Sparse::new((size, size), starts, columns, weights))
}

pub fn from_links(links: &Lists<Hit>) -> Result<Sparse> {
    from_edges(links.len(), links.pairs().map(|(row, link)| (row, link.row, f64::from(link.score))))
}

/// The columns and weights of one row.
pub fn row(graph: &Sparse, row: usize) -> (&[u32], &[f64]) {
    let range = graph.indptr().outer_inds_sz(row);
    (&graph.indices()[range.clone()], &graph.data()[range])
}

pub fn edges(graph: &Sparse) -> impl Iterator<Item = (u32, u32, f64)> + Clone {
    (0..graph.rows()).flat_map(move |at| {
        let (columns, weights) = row(graph, at);
        columns.iter().zip(weights).map(move |(&column, &weight)| (at as u32, column, weight))
    })
}

/// Each row's positive weights.
pub fn to_links(graph: &Sparse) -> Result<Lists<Hit>> {
    let links = edges(graph).map(|(row, column, weight)| (row, Hit { row: column, score: weight as f32 }));
    Lists::group(graph.rows(), links.filter(|(_, link)| link.score > 0.0))
}

/// Builds `count` lists on all threads. `fill` gets a thread's own state, and an empty list to fill for one row.
pub fn build_rows<S>(
    count: usize,
    state: impl Fn() -> Result<S> + Sync,
    fill: impl Fn(&mut S, usize, &mut Vec<Hit>) -> Result<()> + Sync,
) -> Result<Lists<Hit>> {
    let size = count.div_ceil(16 * rayon::current_num_threads()).max(1);
    let part = |first: usize| {
        let (mut state, mut lists, mut list) = (state()?, Lists::default(), Vec::new());
        for row in first..count.min(first + size) {
            list.clear();
            fill(&mut state, row, &mut list)?;
            lists.push(&list)?;
        }
        Ok(lists)
    };
    let mut all = Lists::default();
    for lists in (0..count).into_par_iter().step_by(size).map(part).collect::<Result<Vec<Lists<Hit>>>>()? {
        lists.iter().try_for_each(|list| all.push(list))?;
    }
    Ok(all)
}

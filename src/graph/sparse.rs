//! Square sparse matrices, and moving between them and lists of links.

use crate::{
    Result,
    base::{lists::Lists, memory},
    data::assortment::ABSENT,
    search::Hit,
};
use bytemuck::{Pod, Zeroable};
use rayon::prelude::*;

pub type Sparse = sprs::CsMatI<f64, u32, usize>;

/// Tasks for each thread in [`build_rows`]: enough to even out rows of very different cost.
const TASKS_PER_THREAD: usize = 16;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Cell {
    column: u64,
    weight: f64,
}

/// The weights of repeated edges add up.
pub fn from_edges(size: usize, edges: impl Iterator<Item = (u32, u32, f64)> + Clone) -> Result<Sparse> {
    let rows = Lists::group(size, edges.map(|(row, column, weight)| (row, Cell { column: column.into(), weight })))?;
    let mut starts = memory::with_capacity(size + 1)?;
    let mut columns = memory::with_capacity(rows.values().len())?;
    let mut weights = memory::with_capacity(rows.values().len())?;
    let mut sorted: Vec<Cell> = Vec::new();
    for row in rows.iter() {
        starts.push(columns.len());
        row.clone_into(&mut sorted);
        sorted.sort_by_key(|cell| cell.column);
        for repeats in sorted.chunk_by(|a, b| a.column == b.column) {
            columns.push(repeats[0].column as u32);
            weights.push(repeats.iter().map(|cell| cell.weight).sum());
        }
    }
    starts.push(columns.len());
    Ok(Sparse::new((size, size), starts, columns, weights))
}

/// sprs has no way to fail, so this comes before it makes a matrix of up to `edges` for the rows of `like`.
pub fn check_room(like: &Sparse, edges: usize) -> Result<()> {
    memory::check_room(like.rows() * size_of::<usize>() + edges.saturating_mul(size_of::<u32>() + size_of::<f64>()))
}

pub fn sum(a: &Sparse, b: &Sparse) -> Result<Sparse> {
    check_room(a, a.nnz() + b.nnz())?;
    Ok(a + b)
}

pub fn product(a: &Sparse, b: &Sparse) -> Result<Sparse> {
    let paths: usize = a.indices().iter().map(|&via| row(b, via as usize).0.len()).sum();
    // Its arrays grow by doubling.
    check_room(a, 2 * paths.min(a.rows() * b.cols()))?;
    Ok(a * b)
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

/// `rows` gives each row's new number among `size`. The edges of one that is [`ABSENT`] are left out.
pub fn renumbered(graph: &Sparse, rows: &[u32], size: usize) -> Result<Sparse> {
    let moved = edges(graph).map(|(row, column, weight)| (rows[row as usize], rows[column as usize], weight));
    from_edges(size, moved.filter(|&(row, column, _)| row != ABSENT && column != ABSENT))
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
    let task_rows = count.div_ceil(TASKS_PER_THREAD * rayon::current_num_threads()).max(1);
    let build_part = |first: usize| {
        let mut state = state()?;
        let mut lists = Lists::default();
        let mut list = Vec::new();
        for row in first..count.min(first + task_rows) {
            list.clear();
            fill(&mut state, row, &mut list)?;
            lists.push(&list)?;
        }
        Ok(lists)
    };
    let parts: Vec<Lists<Hit>> =
        (0..count).into_par_iter().step_by(task_rows).map(build_part).collect::<Result<_>>()?;
    Lists::concat(parts)
}

/// Keeps the links whose scores are highest once multiplied by their rows' factors, which are no part of the scores.
/// They end up sorted by row.
pub fn keep_best_by(links: &mut Vec<Hit>, keep: usize, factors: &[f32]) {
    for link in links.iter_mut() {
        link.score *= factors[link.row as usize];
    }
    Hit::keep_best(links, keep);
    for link in links.iter_mut() {
        link.score /= factors[link.row as usize];
    }
    links.sort_unstable_by_key(|link| link.row);
}

/// Sums weights by row in a dense table, and remembers which rows it has touched.
pub struct Accumulator {
    sums: Vec<f32>,
    touched: Vec<u32>,
}

impl Accumulator {
    pub fn new(rows: usize) -> Result<Self> {
        Ok(Self { sums: memory::zeroed(rows)?, touched: memory::with_capacity(rows)? })
    }

    #[inline]
    pub fn add(&mut self, row: u32, weight: f32) {
        if self.sums[row as usize] == 0.0 {
            self.touched.push(row);
        }
        self.sums[row as usize] += weight;
    }

    /// The sums so far.
    pub fn iter(&self) -> impl Iterator<Item = Hit> {
        self.touched.iter().map(|&row| Hit { row, score: self.sums[row as usize] })
    }

    /// Moves the positive sums to `links`, and starts again from zero.
    pub fn drain_into(&mut self, links: &mut Vec<Hit>) {
        for row in self.touched.drain(..) {
            let score = std::mem::take(&mut self.sums[row as usize]);
            if score > 0.0 {
                links.push(Hit { row, score });
            }
        }
    }
}

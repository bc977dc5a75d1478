//! Ranking and neighbour search on the device, a tile of scores at a time.

use super::{factory::TensorFactory, ops};
use crate::{
    Matrix, Result,
    base::{job::Job, lists::Lists, memory},
    kernels::float,
    search::{self, Hit, Index, Nearest, Usage},
};
use rayon::prelude::*;
use std::ops::Range;
use tch::{Device, Tensor};

/// Scores in a tile on a GPU (2 GB), which needs large products to be busy. A score's position must fit in a `u32`.
const GPU_TILE_SCORES: usize = 1 << 29;
/// On the CPU (32 MB), where a tile comes out of the host's memory.
const CPU_TILE_SCORES: usize = 1 << 23;
/// Far more than the device's cosine of two unit vectors differs from the host's.
const ROUNDING: f32 = 1e-4;

/// Each query's best `count` items that aren't among its `excluded`.
pub fn best_items<'a>(
    queries: &Tensor,
    items: &Tensor,
    count: usize,
    excluded: impl Fn(usize) -> &'a [u32],
    job: &Job,
) -> Result<Lists<u32>> {
    let query_count = queries.size2()?.0 as usize;
    let item_count = items.size2()?.0 as usize;
    let count = count.min(item_count);
    let tile_scores = if items.device().is_cuda() { GPU_TILE_SCORES } else { CPU_TILE_SCORES };
    let tile_rows = (tile_scores / item_count).max(1);

    let mut rankings = Lists::default();
    for first in (0..query_count).step_by(tile_rows) {
        job.check()?;
        let tile = first..query_count.min(first + tile_rows);
        let scores = ops::slice(queries, &tile)?.f_mm(&items.f_transpose(0, 1)?)?;
        exclude(&scores, tile.clone(), &excluded)?;
        let best = best_columns(&scores, count)?;
        for (query, best) in tile.zip(best.chunks_exact(count)) {
            // If too few items are left, the list ends in excluded ones.
            let eligible = count.min(item_count - excluded(query).len());
            let ranking: Vec<u32> = best[..eligible].iter().map(|&item| item as u32).collect();
            rankings.push(&ranking)?;
        }
    }
    Ok(rankings)
}

/// Sets the scores of excluded items to minus infinity. `scores` has a row for each of `queries`.
fn exclude<'a>(scores: &Tensor, queries: Range<usize>, excluded: impl Fn(usize) -> &'a [u32]) -> Result<()> {
    let item_count = scores.size2()?.1 as usize;
    let mut cells = Vec::new();
    for (row, query) in queries.enumerate() {
        let row_start = (row * item_count) as u32;
        cells.extend(excluded(query).iter().map(|&item| row_start + item));
    }
    let cells = TensorFactory::beside(scores).indices(cells.into_iter())?;
    let _ = scores.f_view([-1])?.f_index_fill_(0, &cells, f64::NEG_INFINITY)?;
    Ok(())
}

/// The columns of each row's `count` highest scores, best first, on the host.
fn best_columns(scores: &Tensor, count: usize) -> Result<Vec<i64>> {
    let largest = true;
    let sorted = true;
    let (_, columns) = scores.f_topk(count as i64, 1, largest, sorted)?;
    let mut on_host = memory::zeroed(columns.numel())?;
    ops::download(&columns, &mut on_host)?;
    Ok(on_host)
}

/// A neighbour finder. The device proposes over twice as many as are wanted, and the canonical score decides among them.
/// A row for which that may not be enough is searched on the host, so that the lists are those of an exact search there.
pub fn neighbors(device: Device, unit_rows: Matrix, items: &[u32], nearest: &Nearest, job: &Job) -> Result<()> {
    if items.is_empty() {
        return Ok(());
    }
    let wanted = nearest.wanted();
    let rows = TensorFactory { device }.matrix(&unit_rows)?;
    let row_numbers: Vec<u32> = (0..items.len() as u32).collect();
    let itself = |row: usize| &row_numbers[row..=row];
    let proposed = best_items(&rows, &rows, 2 * wanted + 2, itself, job)?;

    let is_tied = memory::par_collect(items.par_iter().enumerate().map(|(row, &item)| {
        let mut scores = Vec::new();
        for &other in proposed.get(row) {
            let score = float::score(unit_rows.row(row), unit_rows.row(other as usize));
            nearest.offer(item, Hit { row: items[other as usize], score });
            scores.push(score);
        }
        scores.len() > wanted && scores[wanted - 1] - scores[scores.len() - 1] <= ROUNDING
    }))?;
    let tied = memory::collect_all(row_numbers.iter().copied().filter(|&row| is_tied[row as usize]))?;
    if !tied.is_empty() {
        search_on_host(unit_rows, &tied, items, nearest, job)?;
    }
    job.phase("neighbours", 1, 1)
}

/// Among equal scores the device takes any, and the host the lowest rows. Vectors of tags have many.
fn search_on_host(unit_rows: Matrix, rows: &[u32], items: &[u32], nearest: &Nearest, job: &Job) -> Result<()> {
    let queries = unit_rows.select(rows)?;
    let index = Index::build(unit_rows.into(), Usage::Once, job)?.with_rows(items)?;
    let item_of = |query: usize| items[rows[query] as usize];
    let found = search::each(&index, &queries, |_| nearest.wanted(), |query, other| other != item_of(query), job)?;
    for (query, other) in found.pairs() {
        nearest.offer(item_of(query as usize), other);
    }
    Ok(())
}

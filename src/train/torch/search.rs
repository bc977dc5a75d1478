//! Ranking and neighbour search on the device, a tile of scores at a time.

use super::ops::{self, Place};
use crate::{
    Matrix, Result,
    base::{job::Job, lists::Lists, memory},
    kernels::float,
    search::{Hit, Nearest},
};
use rayon::prelude::*;
use tch::{Device, Tensor};

/// Each query's best `count` items that aren't among its `barred`.
pub fn best<'a>(
    place: Place,
    queries: &Tensor,
    items: &Tensor,
    count: usize,
    barred: impl Fn(usize) -> &'a [u32],
    job: &Job,
) -> Result<Lists<u32>> {
    let (query_count, item_count) = (queries.size2()?.0 as usize, items.size2()?.0 as usize);
    let (count, tile_scores) = (count.min(item_count), if place.0.is_cuda() { 1 << 29 } else { 1 << 23 });
    let (tile_rows, mut all) = ((tile_scores / item_count).max(1), Lists::default());
    for first in (0..query_count).step_by(tile_rows) {
        job.check()?;
        let rows = tile_rows.min(query_count - first);
        let scores = queries.f_narrow(0, first as i64, rows as i64)?.f_mm(&items.f_transpose(0, 1)?)?;
        let places =
            (0..rows).flat_map(|row| barred(first + row).iter().map(move |&item| (row * item_count) as u32 + item));
        _ = scores.f_view([-1])?.f_index_fill_(0, &place.indices(places)?, f64::NEG_INFINITY)?;
        let mut found = memory::zeroed::<i64>(rows * count)?;
        ops::download(&scores.f_topk(count as i64, 1, true, true)?.1, &mut found)?;
        for (query, items) in (first..).zip(found.chunks_exact(count)) {
            let eligible = count.min(item_count - barred(query).len());
            all.push(&items[..eligible].iter().map(|&item| item as u32).collect::<Vec<_>>())?;
        }
    }
    Ok(all)
}

/// A neighbour finder. The device proposes twice as many as are wanted, which covers its rounding and any group of
/// identical rows; the canonical score then decides, so that the lists are the CPU's.
pub fn neighbors(device: Device, unit_rows: Matrix, items: &[u32], nearest: &Nearest, job: &Job) -> Result<()> {
    if items.is_empty() {
        return Ok(());
    }
    let (place, selves): (_, Vec<u32>) = (Place(device), (0..items.len() as u32).collect());
    let rows = place.matrix(&unit_rows)?;
    let proposed = best(place, &rows, &rows, 2 * nearest.wanted() + 2, |row| &selves[row..=row], job)?;
    items.par_iter().enumerate().for_each(|(row, &item)| {
        for &other in proposed.get(row) {
            let score = float::score(unit_rows.row(row), unit_rows.row(other as usize));
            nearest.offer(item, Hit { row: items[other as usize], score });
        }
    });
    job.phase("neighbours", 1, 1)
}

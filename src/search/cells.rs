//! Nearly every item's nearest others, in a catalog that is too large to compare all pairs.
//!
//! The items are cut into cells by k-means, and each is compared with those of its nearest cells. How many cells that
//! takes depends on the data, so it is measured on a sample whose exact neighbours are known.

use super::{Hit, Index, Nearest, Usage, digest::SPAN, pairs::PairSearch, scan};
use crate::{
    Matrix, Result,
    base::{job::Job, linalg, lists::Lists, memory},
    kernels::float,
};
use rayon::prelude::*;
use std::{
    ops::Range,
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
};

/// With fewer items, comparing all pairs takes a second or two.
pub const FEWEST_FOR_CELLS: usize = 50_000;
/// A scan reads whole spans, so smaller cells would waste most of it on their neighbours in memory.
const ITEMS_PER_CELL: usize = 2 * SPAN;
/// k-means runs on a sample with this many items for each cell. More hardly lowers the cells that an item must visit.
const SAMPLED_PER_CELL: usize = 64;
const K_MEANS_ROUNDS: usize = 6;
/// The items whose exact neighbours are found. They give the recall to within about half a point.
const SAMPLED_ITEMS: usize = 1000;
/// Visiting more than this share of the cells takes as long as comparing each pair once.
const MOST_VISITED: f64 = 0.25;
/// The items that one task searches for. They are alike, so many of them visit each cell together.
const ITEMS_PER_TASK: usize = 8 * SPAN;

struct Cells {
    centers: Index,
    /// Each cell's slots. One after the other, they are the order of the scan.
    members: Lists<u32>,
    cell_of_slot: Vec<u32>,
}

/// Each vector's `count` nearest centres, nearest first.
fn nearest_centers(centers: &Index, vectors: &Matrix, count: usize, job: &Job) -> Result<Lists<Hit>> {
    scan::each(centers, vectors, |_| count, |_, _| true, job)
}

impl Cells {
    /// The `vectors` have length one.
    fn of(vectors: &Matrix, job: &Job) -> Result<Self> {
        let count = vectors.rows() / ITEMS_PER_CELL;
        let sample = vectors.select(&linalg::spread(vectors.rows(), count * SAMPLED_PER_CELL))?;
        let mut centers = Index::build(sample.select(&linalg::spread(sample.rows(), count))?.into(), Usage::Once, job)?;
        for _ in 0..K_MEANS_ROUNDS {
            let nearest = nearest_centers(&centers, &sample, 1, job)?;
            let members = Lists::group(count, nearest.pairs().map(|(row, center)| (center.row, row)))?;
            let mut means = Matrix::zeros(count, vectors.width())?;
            means.par_iter_mut().enumerate().for_each(|(cell, mean)| {
                for &row in members.get(cell) {
                    float::accumulate(mean, 1.0, sample.row(row as usize));
                }
                float::normalize(mean);
            });
            centers = Index::build(means.into(), Usage::Once, job)?;
        }

        let cell_of_slot =
            memory::collect(nearest_centers(&centers, vectors, 1, job)?.values().iter().map(|center| center.row))?;
        let members = Lists::group(count, cell_of_slot.iter().copied().zip(0u32..))?;
        Ok(Self { centers, members, cell_of_slot })
    }

    fn spans(&self, cell: usize) -> Range<usize> {
        let positions = self.members.range(cell);
        if positions.is_empty() { 0..0 } else { positions.start / SPAN..positions.end.div_ceil(SPAN) }
    }

    /// How many centres are nearer to `vector` than that of `cell`.
    fn rank(&self, cell: u32, vector: &[f32]) -> usize {
        let centers = self.centers.vectors();
        let own = float::score(vector, centers.row(cell as usize));
        centers.iter().filter(|center| float::score(vector, center) > own).count()
    }

    /// The cells that each item must visit for `recall` of its `wanted` nearest to be found.
    fn needed_visits(&self, index: &Index, wanted: usize, recall: f64, job: &Job) -> Result<usize> {
        let vectors = index.vectors();
        let slots = linalg::spread(vectors.rows(), SAMPLED_ITEMS);
        let is_other = |query: usize, slot: u32| slot != slots[query];
        let exact = scan::each(index, &vectors.select(&slots)?, |_| wanted, is_other, job)?;
        let pairs = memory::collect_all(exact.pairs().map(|(query, other)| (slots[query as usize], other.row)))?;

        // A pair is found if either of its items visits the other's cell.
        let rank = |from: u32, to: u32| self.rank(self.cell_of_slot[to as usize], vectors.row(from as usize));
        let mut ranks = memory::par_collect(pairs.par_iter().map(|&(a, b)| rank(a, b).min(rank(b, a))))?;
        // Half of the allowed misses are kept for the sample's error.
        let found = (1.0 + recall) / 2.0 * (ranks.len() - 1) as f64;
        Ok(*ranks.select_nth_unstable(found.ceil() as usize).1 + 1)
    }
}

impl Nearest {
    /// Offers pairs of `vectors`, which have length one and belong to `rows`, so that each row gets its nearest: all of
    /// them in a small catalog, and the share `neighbor_recall` or more in a large one.
    pub fn search_vectors(&self, vectors: Matrix, rows: &[u32], job: &Job) -> Result<()> {
        let recall = job.settings.neighbor_recall;
        if vectors.rows() < FEWEST_FOR_CELLS || recall == 1.0 {
            return self.search(&Index::build(vectors.into(), Usage::AllPairs, job)?.with_rows(rows)?, None, job);
        }
        let cells = Cells::of(&vectors, job)?;
        let index = Index::in_order(vectors.into(), memory::copy(cells.members.values())?, Usage::AllPairs, job)?;
        let visits = cells.needed_visits(&index, self.wanted(), recall, job)?;
        let index = index.with_rows(rows)?;
        if visits as f64 > MOST_VISITED * cells.members.len() as f64 {
            return self.search(&index, None, job);
        }

        self.search_within_spans(&index, job)?;
        let done = AtomicUsize::new(0);
        cells.members.values().chunks(ITEMS_PER_TASK).par_bridge().try_for_each(|slots| {
            self.visit_cells(&index, &cells, slots, visits, job)?;
            job.phase("neighbours", done.fetch_add(slots.len(), Relaxed) + slots.len(), index.len())
        })
    }

    fn visit_cells(&self, index: &Index, cells: &Cells, slots: &[u32], visits: usize, job: &Job) -> Result<()> {
        let nearest = nearest_centers(&cells.centers, &index.vectors().select(slots)?, visits, job)?;
        let visitors = Lists::group(cells.members.len(), nearest.pairs().map(|(query, center)| (center.row, query)))?;
        let search = PairSearch::new(self, job.settings.isa()?, index, slots, index)?;
        // The most visited cells are the nearest, and raise the thresholds for the others.
        let mut order = memory::collect(0..visitors.len())?;
        order.sort_by_key(|&cell| std::cmp::Reverse(visitors.get(cell).len()));
        for cell in order.into_iter().take_while(|&cell| !visitors.get(cell).is_empty()) {
            search.run(visitors.get(cell), cells.spans(cell), job)?;
        }
        Ok(())
    }
}

//! The working memory of queries.

use super::{answer::Outcome, bits::RowSet};
use crate::{
    Result,
    base::memory,
    model::artifact::Artifact,
    search::{Hit, Search},
};
use std::sync::{Mutex, TryLockError};

/// Memory for one thread's queries, to any model. Once it has grown to their size, they allocate nothing.
#[derive(Debug, Default)]
pub struct Scratch {
    pub(super) slates: Vec<QueryState>,
    pub(super) evidence: Evidence,
}

/// The state of one query.
#[derive(Debug, Default)]
pub(super) struct QueryState {
    pub search: Search,
    /// Sorted rows.
    pub history: Vec<u32>,
    /// Rows that the scan must skip: filtered out, or offered already.
    pub marks: RowSet,
    /// For each segment, the slots to offer with their evidence.
    pub offers: Vec<(Vec<u32>, Vec<f32>)>,
    /// The query's place in its group.
    pub member: usize,
    pub popular: Vec<Hit>,
    pub reasons: Vec<Hit>,
    pub outcome: Outcome,
}

impl AsMut<Search> for QueryState {
    fn as_mut(&mut self) -> &mut Search {
        &mut self.search
    }
}

/// A history's evidence for each item: its links to it, summed, over the square root of its length.
#[derive(Debug, Default)]
pub(super) struct Evidence {
    /// By row; zero outside `rows`.
    sums: Vec<f32>,
    /// Only the first `count` are in use, so that adding one needs no branch.
    rows: Vec<u32>,
    count: usize,
    scale: f32,
}

impl Evidence {
    fn reset(&mut self, items: usize) -> Result<()> {
        self.rows[..self.count].iter().for_each(|&row| self.sums[row as usize] = 0.0);
        self.count = 0;
        if self.sums.len() < items {
            (self.sums, self.rows) = (memory::zeroed(items)?, memory::zeroed(items + 1)?);
        }
        Ok(())
    }

    #[inline]
    fn add(&mut self, links: &[Hit]) {
        let (sums, rows, mut count) = (&mut self.sums[..], &mut self.rows[..], self.count);
        for link in links {
            let sum = &mut sums[link.row as usize];
            rows[count] = link.row;
            // Weights are positive, so only an untouched sum has no bits set.
            count += usize::from(sum.to_bits() == 0);
            *sum += link.score;
        }
        self.count = count;
    }

    pub fn gather(&mut self, artifact: &Artifact, history: &[u32]) -> Result<()> {
        self.reset(artifact.item_count())?;
        self.scale = (history.len().max(1) as f32).sqrt().recip();
        history.iter().take(16).for_each(|&item| artifact.prefetch_links(item));
        history.iter().for_each(|&item| artifact.links(item, |links| self.add(links)));
        Ok(())
    }

    /// The rows that have any.
    pub fn rows(&self) -> &[u32] {
        &self.rows[..self.count]
    }

    #[inline]
    pub fn of(&self, row: u32) -> f32 {
        self.sums[row as usize] * self.scale
    }

    /// Borrows the table to look up hits by row, in place of any evidence.
    pub fn positions(&mut self, hits: &[Hit], items: usize) -> Result<impl Fn(u32) -> Option<usize>> {
        self.reset(items)?;
        (1..).zip(hits).for_each(|(position, hit)| self.add(&[Hit { row: hit.row, score: position as f32 }]));
        Ok(|row: u32| (self.sums[row as usize] as usize).checked_sub(1))
    }
}

/// Scratches for callers that bring none. Taking one never waits.
#[derive(Debug)]
pub(super) struct Spares(Vec<Spare>);

#[derive(Debug, Default)]
#[repr(align(128))]
struct Spare(Mutex<Scratch>);

impl Default for Spares {
    fn default() -> Self {
        Self((0..64).map(|_| Spare::default()).collect())
    }
}

impl Spares {
    pub fn lend<T>(&self, work: impl FnOnce(&mut Scratch) -> T) -> T {
        // Threads have different stacks, so this mostly gives each its own spare, still warm in its cache.
        let start = ((&raw const work).addr() as u64 >> 16).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 58;
        for spare in self.0.iter().cycle().skip(start as usize).take(self.0.len()) {
            match spare.0.try_lock() {
                Ok(mut scratch) => return work(&mut scratch),
                Err(TryLockError::WouldBlock | TryLockError::Poisoned(_)) => {}
            }
        }
        work(&mut Scratch::default())
    }
}

//! A history's evidence for each item: the weighted sum of its links to that item.

use crate::{
    Result,
    base::memory,
    model::{
        artifact::{Artifact, LinkTable},
        recency::WeightedHistory,
    },
    search::Hit,
};

/// The history items whose links are asked for ahead. More would only push the first ones out of the cache.
const PREFETCHED: usize = 16;

/// A product that underflows must not pass for an untouched sum. This is one instruction, where `f32::max` needs more.
#[inline(always)]
fn at_least_tiny(value: f32) -> f32 {
    if value > f32::MIN_POSITIVE { value } else { f32::MIN_POSITIVE }
}

#[derive(Debug, Default)]
pub struct LinkSums {
    /// By row; zero outside `rows`.
    sums: Vec<f32>,
    /// Only the first `count` are in use, so that adding one needs no branch.
    rows: Vec<u32>,
    count: usize,
    scale: f32,
}

impl LinkSums {
    fn reset(&mut self, items: usize) -> Result<()> {
        for &row in &self.rows[..self.count] {
            self.sums[row as usize] = 0.0;
        }
        self.count = 0;
        if self.sums.len() < items {
            // With room to spare, a model that gains an item with each update doesn't make the tables anew each time.
            let room = items + items / 8;
            self.rows = memory::zeroed(room + 1)?;
            self.sums = memory::zeroed(room)?;
        }
        Ok(())
    }

    #[inline]
    fn add(&mut self, weight: f32, links: &[Hit]) {
        let sums = &mut self.sums[..];
        let rows = &mut self.rows[..];
        let mut count = self.count;
        for link in links {
            let sum = &mut sums[link.row as usize];
            rows[count] = link.row;
            // Every term is above zero, so only an untouched sum has no bits set.
            count += usize::from(sum.to_bits() == 0);
            *sum += at_least_tiny(weight * link.score);
        }
        self.count = count;
    }

    pub fn gather(&mut self, artifact: &Artifact, history: &WeightedHistory, table: LinkTable) -> Result<()> {
        self.reset(artifact.item_count())?;
        self.scale = history.scale;
        for item in history.items.iter().take(PREFETCHED) {
            artifact.prefetch_links(table, item.row);
        }
        artifact.links_of_history(table, history, |item, links| self.add(item.weight, links));
        Ok(())
    }

    /// The rows that have any evidence.
    pub fn rows(&self) -> &[u32] {
        &self.rows[..self.count]
    }

    #[inline]
    pub fn of(&self, row: u32) -> f32 {
        self.sums[row as usize] * self.scale
    }

    /// Replaces a row's evidence by a bonus of any sign. It comes after all links have been added.
    #[inline]
    pub fn set(&mut self, row: u32, bonus: f32) {
        self.add(1.0, &[Hit { row, score: 1.0 }]);
        let sum = bonus / self.scale;
        self.sums[row as usize] = at_least_tiny(sum.abs()).copysign(sum);
    }

    /// Reuses the table to look up where a row is among `hits`. The evidence is lost.
    pub fn positions(&mut self, hits: &[Hit], items: usize) -> Result<impl Fn(u32) -> Option<usize>> {
        self.reset(items)?;
        for (position, hit) in (1..).zip(hits) {
            self.add(1.0, &[Hit { row: hit.row, score: position as f32 }]);
        }
        Ok(|row: u32| (self.sums[row as usize] as usize).checked_sub(1))
    }
}

//! A history's evidence for each item: its links to that item, summed, over the square root of its length.

use crate::{Result, base::memory, model::artifact::Artifact, search::Hit};

/// The history items whose links are asked for ahead. More would only push the first ones out of the cache.
const PREFETCHED: usize = 16;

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
            self.rows = memory::zeroed(items + 1)?;
            self.sums = memory::zeroed(items)?;
        }
        Ok(())
    }

    #[inline]
    fn add(&mut self, links: &[Hit]) {
        let sums = &mut self.sums[..];
        let rows = &mut self.rows[..];
        let mut count = self.count;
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
        for &item in history.iter().take(PREFETCHED) {
            artifact.prefetch_links(item);
        }
        for &item in history {
            artifact.links(item, |links| self.add(links));
        }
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

    /// Reuses the table to look up where a row is among `hits`. The evidence is lost.
    pub fn positions(&mut self, hits: &[Hit], items: usize) -> Result<impl Fn(u32) -> Option<usize>> {
        self.reset(items)?;
        for (position, hit) in (1..).zip(hits) {
            self.add(&[Hit { row: hit.row, score: position as f32 }]);
        }
        Ok(|row: u32| (self.sums[row as usize] as usize).checked_sub(1))
    }
}

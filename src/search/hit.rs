//! A scored item, and the order of results.

use crate::{Result, base::memory, kernels::vectorized};
use bytemuck::{Pod, Zeroable};
use std::cmp::Ordering;

/// Up to this many hits, counting each one's place beats a comparison sort.
const FEW: usize = 48;

/// An item's row with a score or a weight.
#[derive(Debug, Clone, Copy, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Hit {
    pub row: u32,
    pub score: f32,
}

impl Hit {
    /// Higher scores first; ties go to the lower row.
    #[inline]
    pub fn best_first(a: &Self, b: &Self) -> Ordering {
        a.sort_key().cmp(&b.sort_key())
    }

    /// One integer that orders hits, so that sorting needs no branches.
    #[inline(always)]
    fn sort_key(&self) -> u64 {
        // Adding zero turns -0 into +0, so that the two tie.
        let bits = (self.score + 0.0).to_bits();
        // Flipping all but the sign bit of a positive float gives an integer that falls as the float rises.
        let all_ones_if_negative = ((bits as i32) >> 31) as u32;
        let falling = bits ^ (!all_ones_if_negative >> 1);
        u64::from(falling) << 32 | u64::from(self.row)
    }

    /// Sorts hits of distinct rows, best first.
    pub fn sort(hits: &mut [Self]) {
        if hits.len() <= FEW {
            sort_few(hits);
        } else {
            hits.sort_unstable_by_key(Self::sort_key);
        }
    }

    /// Every row with its score, best first.
    pub fn ranking(scores: impl ExactSizeIterator<Item = f32>) -> Result<Vec<Self>> {
        let mut hits = memory::collect(scores.enumerate().map(|(row, score)| Self { row: row as u32, score }))?;
        Self::sort(&mut hits);
        Ok(hits)
    }

    /// Keeps the best `count`, in no particular order.
    pub fn keep_best(hits: &mut Vec<Self>, count: usize) {
        if hits.len() > count {
            hits.select_nth_unstable_by_key(count, Self::sort_key);
            hits.truncate(count);
        }
    }
}

vectorized! {
    /// Puts each hit after as many as beat it. That is quadratic, but it vectorises and never mispredicts.
    fn sort_few(hits: &mut [Hit]) {
        let mut keys = [u64::MAX; FEW];
        let mut unsorted = [Hit::default(); FEW];
        for (at, hit) in hits.iter().enumerate() {
            keys[at] = hit.sort_key();
            unsorted[at] = *hit;
        }
        let mut places = [0u64; FEW];
        for &key in &keys[..hits.len()] {
            for at in 0..FEW {
                places[at] += u64::from(key < keys[at]);
            }
        }
        for at in 0..hits.len() {
            hits[places[at] as usize] = unsorted[at];
        }
    }
}

//! Exact maximum-inner-product search, for neighbour graphs, queries and evaluation alike.
//!
//! Three stages narrow the items down, and each proves that what it drops can't be in the result:
//!
//! 1. a scan of 8-bit *heads* (the vectors, or their leading principal components), longest vectors first;
//! 2. 8-bit codes of the whole vectors, which bound each survivor's score from both sides;
//! 3. the canonical f32 score of the few whose upper bound reaches the N-th best lower bound.

mod code;
mod head;
mod index;
mod pairs;
mod threshold;
mod top;

pub use head::Usage;
pub use index::{Digest, Index};
pub use pairs::Nearest;
pub use top::{GROUP, Search, each, scan};

use crate::kernels::vectorized;
use bytemuck::{Pod, Zeroable};
use std::cmp::Ordering;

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
        a.rank().cmp(&b.rank())
    }

    /// One integer that orders hits, so that sorting needs no branches.
    #[inline(always)]
    fn rank(&self) -> u64 {
        // Adding zero turns -0 into +0, so that the two tie.
        let bits = (self.score + 0.0).to_bits();
        let falling = bits ^ (!((bits as i32) >> 31) as u32 >> 1);
        u64::from(falling) << 32 | u64::from(self.row)
    }

    /// Sorts hits of distinct rows, best first.
    pub fn sort(hits: &mut [Self]) {
        if hits.len() <= FEW { sort_few(hits) } else { hits.sort_unstable_by_key(Self::rank) }
    }

    /// Keeps the best `count`, in no particular order.
    pub fn keep_best(hits: &mut Vec<Self>, count: usize) {
        if hits.len() > count {
            hits.select_nth_unstable_by_key(count, Self::rank);
            hits.truncate(count);
        }
    }
}

const FEW: usize = 48;

vectorized! {
    /// Puts each hit after as many as beat it. That is quadratic, but it vectorises and never mispredicts.
    fn sort_few(hits: &mut [Hit]) {
        let (mut ranks, mut unsorted, mut places) = ([u64::MAX; FEW], [Hit::default(); FEW], [0u64; FEW]);
        for (at, hit) in hits.iter().enumerate() {
            (ranks[at], unsorted[at]) = (hit.rank(), *hit);
        }
        for &rank in &ranks[..hits.len()] {
            for at in 0..FEW {
                places[at] += u64::from(rank < ranks[at]);
            }
        }
        for at in 0..hits.len() {
            hits[places[at] as usize] = unsorted[at];
        }
    }
}

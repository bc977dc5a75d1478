//! The signals of the evidence that need no links: an item's cosine with the user, its popularity and its trend.

use super::{popularity::Typical, record::Figures};
use crate::kernels::{float, vectorized};
use rayon::prelude::*;

/// Items whose biases one task sets.
const BLOCK: usize = 1 << 15;

/// A log without times has only the first [`TIMELESS`].
pub const NAMES: [&str; 6] =
    ["cosine", "cosine.popularity", "popularity", "popularity.squared", "trend", "cosine.trend"];
pub const TIMELESS: usize = 4;

/// In the order of [`NAMES`]. `popularity` and `trend` are logs, less those of a [`Typical`] item.
#[inline(always)]
pub fn values(cosine: f32, popularity: f32, trend: f32) -> [f32; NAMES.len()] {
    [cosine, cosine * popularity, popularity, popularity * popularity, trend, cosine * trend]
}

/// Even where tastes predict nothing, the vectors keep this length, since they also say which items are alike.
pub const SHORTEST_LENGTH: f32 = 0.5;

/// In the order of [`NAMES`].
#[derive(Debug, Clone, Copy)]
pub struct Weights([f32; NAMES.len()]);

impl Weights {
    /// Those of a model's record. `None` if it has no evidence.
    pub fn of(evidence: &Figures) -> Option<Self> {
        let weight = |name| evidence.get(name).map_or(0.0, |&weight| weight as f32);
        (!evidence.is_empty()).then(|| Self(NAMES.map(weight)))
    }

    /// Of a typical item's vector.
    pub fn typical_length(&self) -> f32 {
        self.0[0].max(SHORTEST_LENGTH)
    }

    /// Gives each item that has users the bias that these and its forecast odds earn it. Without times, `odds` is empty.
    pub fn set_biases(&self, biases: &mut [f32], counts: &[u32], odds: &[f32], typical: Typical) {
        biases.par_chunks_mut(BLOCK).zip(counts.par_chunks(BLOCK)).enumerate().for_each(|(block, (biases, counts))| {
            if odds.is_empty() {
                set_timeless_biases(self, biases, counts, typical);
            } else {
                set_timed_biases(self, biases, counts, &odds[block * BLOCK..], typical);
            }
        });
    }

    /// A bias is the score at a cosine of zero.
    #[inline(always)]
    fn set_bias(&self, bias: &mut f32, users: u32, trend: f32, typical: Typical) {
        let popularity = float::ln(users as f32) - typical.users;
        let earned = values(0.0, popularity, trend).iter().zip(&self.0).map(|(value, weight)| value * weight).sum();
        *bias = if users > 0 { earned } else { *bias };
    }
}

vectorized! {
    fn set_timeless_biases(weights: &Weights, biases: &mut [f32], counts: &[u32], typical: Typical) {
        for (bias, &users) in biases.iter_mut().zip(counts) {
            weights.set_bias(bias, users, 0.0, typical);
        }
    }

    fn set_timed_biases(weights: &Weights, biases: &mut [f32], counts: &[u32], odds: &[f32], typical: Typical) {
        for ((bias, &users), &odds) in biases.iter_mut().zip(counts).zip(odds) {
            weights.set_bias(bias, users, float::ln(odds) - typical.odds, typical);
        }
    }
}

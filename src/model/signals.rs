//! The signals of the evidence that need no links: an item's cosine with the user, its popularity and its trend.

use super::{
    popularity::{self, Typical},
    record::Figures,
};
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

#[derive(Debug, Clone, Copy)]
pub struct Weights {
    /// In the order of [`NAMES`].
    by_signal: [f32; NAMES.len()],
    /// The range of popularity that they were fitted on. A parabola says nothing beyond that, and would bury or crown
    /// an item that updates take there.
    lowest_popularity: f32,
    highest_popularity: f32,
}

impl Weights {
    /// Those of a model's record, whose items had `counts` of users in training. `None` if it has no evidence.
    pub fn of(evidence: &Figures, counts: &[u32]) -> Option<Self> {
        if evidence.is_empty() {
            return None;
        }
        let typical = popularity::typical_users(counts);
        let popularity_of = |users: Option<u32>| float::ln(users.unwrap_or(1) as f32) - typical;
        let chosen = counts.iter().copied().filter(|&users| users > 0);
        Some(Self {
            by_signal: NAMES.map(|name| evidence.get(name).map_or(0.0, |&weight| weight as f32)),
            lowest_popularity: popularity_of(chosen.clone().min()),
            highest_popularity: popularity_of(chosen.max()),
        })
    }

    /// Of a typical item's vector.
    pub fn typical_length(&self) -> f32 {
        self.by_signal[0].max(SHORTEST_LENGTH)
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
        let popularity = popularity.max(self.lowest_popularity).min(self.highest_popularity);
        let values = values(0.0, popularity, trend);
        let earned = values.iter().zip(&self.by_signal).map(|(value, weight)| value * weight).sum();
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

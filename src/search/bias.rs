//! The items' biases, with the bounds that let a scan allow for them.

use super::digest::SPAN;
use crate::{
    Result,
    base::memory,
    kernels::{float, vectorized},
};
use rayon::prelude::*;

/// Fewer take less time than handing them to another thread.
const SPANS_PER_TASK: usize = 64;
/// More than the relative rounding error that a bias meets on its way into a score or a bound, in some ten operations.
pub const ROUNDING: f32 = 16.0 * f32::EPSILON;

/// The lowest and the highest of some biases.
#[derive(Debug, Clone, Copy, Default)]
pub struct Interval {
    low: f32,
    high: f32,
}

impl Interval {
    const EMPTY: Self = Self { low: f32::INFINITY, high: f32::NEG_INFINITY };

    fn join(self, other: Self) -> Self {
        Self { low: self.low.min(other.low), high: self.high.max(other.high) }
    }

    /// The most that one of these biases adds to a score, at this weight.
    #[inline(always)]
    pub fn ceiling(self, weight: f32) -> f32 {
        let most = if weight >= 0.0 { weight * self.high } else { weight * self.low };
        most + ROUNDING * most.abs()
    }
}

#[derive(Debug, Clone, Copy, Default)]
pub struct SpanBiases {
    pub own: Interval,
    /// Of this span and all later ones.
    pub onwards: Interval,
}

#[derive(Debug, Default)]
pub struct Biases {
    /// Empty if the items have none.
    by_slot: Vec<f32>,
    by_span: Vec<SpanBiases>,
}

impl Biases {
    /// `order` is the scan's. It is exact in any, and fastest when the biases fall along it.
    pub fn new(by_slot: Vec<f32>, order: &[u32]) -> Result<Self> {
        if by_slot.is_empty() {
            return Ok(Self::default());
        }
        let of_span = |slots: &[u32]| {
            let own = interval_of(&by_slot, slots);
            SpanBiases { own, onwards: own }
        };
        let mut by_span = memory::par_collect(order.par_chunks(SPAN).with_min_len(SPANS_PER_TASK).map(of_span))?;
        let mut onwards = Interval::EMPTY;
        for span in by_span.iter_mut().rev() {
            onwards = onwards.join(span.own);
            span.onwards = onwards;
        }
        Ok(Self { by_slot, by_span })
    }

    #[inline]
    pub fn by_slot(&self) -> &[f32] {
        &self.by_slot
    }

    /// Zeros if the items have no biases.
    #[inline]
    pub fn of_span(&self, span: usize) -> SpanBiases {
        self.by_span.get(span).copied().unwrap_or_default()
    }
}

vectorized! {
    /// Of the `slots` of one span. Fetching all their biases first lets the cache misses overlap.
    fn interval_of(by_slot: &[f32], slots: &[u32]) -> Interval {
        let mut biases = [0.0; SPAN];
        for (bias, &slot) in biases.iter_mut().zip(slots) {
            *bias = by_slot[slot as usize];
        }
        let biases = &biases[..slots.len()];
        Interval { low: -float::max_by(biases, |bias| -bias), high: float::max_by(biases, |bias| bias) }
    }
}

//! The items' biases, with the bounds that let a scan allow for them.

use super::digest::SPAN;
use crate::{Result, base::memory};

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
        let mut by_span = memory::with_capacity(order.len().div_ceil(SPAN))?;
        let mut onwards = Interval::EMPTY;
        for slots in order.chunks(SPAN).rev() {
            let mut own = Interval::EMPTY;
            for &slot in slots {
                let bias = by_slot[slot as usize];
                own = own.join(Interval { low: bias, high: bias });
            }
            onwards = onwards.join(own);
            by_span.push(SpanBiases { own, onwards });
        }
        by_span.reverse();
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

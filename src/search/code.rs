//! 8-bit codes, and how far a product of codes can be from the canonical score.
//!
//! With x = s·c + dx and q = t·a + dq, q·x − ts(a·c) = q·dx + dq·(sc), which is at most ‖q‖‖dx‖ + ‖dq‖‖sc‖.
//! Every rounding along the way, the canonical score's included, is under `slack` × ‖q‖‖x‖; that is added to ‖dx‖.

use crate::kernels::{
    float,
    int8::{self, Lane},
};
use bytemuck::{Pod, Zeroable};

/// Covers products that underflow, also in a host that flushes subnormal numbers to zero.
pub const UNDERFLOW: f32 = 1e-32;

/// More than the relative error of an f32 dot product of this width, in any order, and of the few operations around it.
pub fn slack(width: usize) -> f32 {
    (width + 64) as f32 * f32::EPSILON
}

/// The step of codes that reach `peak` in `levels` steps. It is never so small that its inverse overflows.
pub fn scale_for(peak: f32, levels: f32) -> f32 {
    (peak / levels).max(1e-30)
}

/// What a code says of its vector.
#[derive(Debug, Clone, Copy, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Fit {
    pub scale: f32,
    /// At least the distance from the vector to scale × code, plus rounding slack.
    pub error: f32,
    /// At least the length of the vector, and of scale × code.
    pub length: f32,
}

impl Fit {
    pub fn encode(values: &[f32], scale: f32, slack: f32, code: &mut [i8]) -> Self {
        let length = float::length(values) as f32;
        let lost = int8::round(values, scale, code) * scale;
        let error = lost + slack * (length + lost) + 2.0 * f32::MIN_POSITIVE;
        Self { scale, error, length: length + error }
    }

    /// A fit that holds for both vectors, which must have one scale.
    pub fn join(self, other: Self) -> Self {
        Self { scale: other.scale, error: self.error.max(other.error), length: self.length.max(other.length) }
    }

    /// The most that the score of two vectors differs from what their codes give.
    #[inline(always)]
    pub fn radius(self, item: Self) -> f32 {
        self.length * item.error + self.error * item.length + UNDERFLOW
    }

    /// Returns a function from a dot product to the least sum of codes that could reach it.
    #[inline(always)]
    pub fn limits(self, item: Self) -> impl Fn(f64) -> i32 {
        let radius = f64::from(self.radius(item));
        let steps_in_one = (f64::from(self.scale) * f64::from(item.scale)).recip();
        // One less, since the cast rounds towards zero.
        move |product| ((product - radius) * steps_in_one - 1.0) as i32
    }
}

/// A query's code.
#[derive(Debug, Default)]
pub struct Code {
    pub values: Vec<i8>,
    /// As in [`Lane::start`].
    pub start: i32,
    pub fit: Fit,
}

impl Code {
    /// Encodes `vector`, padded with zeros to `width`.
    pub fn set(&mut self, vector: &[f32], width: usize, scale: f32, slack: f32) {
        self.values.clear();
        self.values.resize(width, 0);
        self.fit = Fit::encode(vector, scale, slack, &mut self.values);
        self.start = int8::start_of(&self.values);
    }

    #[inline]
    pub fn lane(&self, limit: i32) -> Lane<'_> {
        Lane { code: &self.values, start: self.start, limit }
    }
}

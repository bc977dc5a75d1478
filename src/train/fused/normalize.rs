//! Scaling rows to length one, and the backward pass of that. `scales` has one number for each row.

use super::parallel::{BLOCK_ROWS, blocks};
use crate::{
    kernels::{float, vectorized},
    train::backend::MIN_LENGTH,
};
use rayon::prelude::*;

/// [`forward_block`] on all threads.
pub fn forward(rows: &mut [f32], scales: &mut [f32]) {
    let width = rows.len() / scales.len();
    let tasks = blocks(rows, width).zip(scales.par_chunks_mut(BLOCK_ROWS));
    tasks.for_each(|((_, rows), scales)| forward_block(rows, scales));
}

/// [`backward_block`] on all threads.
pub fn backward(units: &[f32], scales: &[f32], gradient: &mut [f32]) {
    let width = gradient.len() / scales.len();
    let tasks = blocks(gradient, width).zip(scales.par_chunks(BLOCK_ROWS));
    tasks.for_each(|((first, gradient), scales)| backward_block(&units[first * width..], scales, gradient));
}

vectorized! {
    /// Scales each row to length one, and sets `scales` to the factors.
    pub fn forward_block(rows: &mut [f32], scales: &mut [f32]) {
        let width = rows.len() / scales.len();
        for (row, scale) in rows.chunks_exact_mut(width).zip(scales) {
            let length = float::dot(row, row).sqrt();
            // A length that overflows must show as divergence, not as a row of zeros.
            *scale = if length.is_finite() { length.max(MIN_LENGTH).recip() } else { f32::NAN };
            float::scale(row, *scale);
        }
    }

    /// Turns the gradient of the scaled rows, `units`, into that of the rows before, in place.
    pub fn backward_block(units: &[f32], scales: &[f32], gradient: &mut [f32]) {
        let width = gradient.len() / scales.len();
        let rows = gradient.chunks_exact_mut(width).zip(units.chunks_exact(width));
        for ((gradient, unit), scale) in rows.zip(scales) {
            // Moving a row along itself changes nothing after scaling, so that part of the gradient goes.
            let along = float::dot(gradient, unit);
            for (gradient, unit) in gradient.iter_mut().zip(unit) {
                *gradient = (*gradient - along * unit) * scale;
            }
        }
    }
}

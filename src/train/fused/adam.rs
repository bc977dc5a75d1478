//! AdamW and the moving average, in one pass.

use super::parallel::BLOCK_ROWS;
use crate::{
    Matrix,
    kernels::vectorized,
    train::backend::{ADAM_BETA1, ADAM_BETA2, ADAM_EPSILON, GradientBlock, Parameter, Rates},
};
use rayon::prelude::*;

/// Smaller moments become zero. Those of a row without gradient would otherwise decay into subnormal numbers, below
/// 1e-38, which are slow.
const SMALLEST_MOMENT: f32 = 1e-30;

pub fn update(parameter: Parameter<Matrix>, gradient: GradientBlock<Matrix>, rates: Rates) {
    let width = parameter.value.width();
    // A model without towers has no parameters for them.
    if width == 0 {
        return;
    }
    let block_length = BLOCK_ROWS * width;
    let blocks = (
        parameter.value.values_mut().par_chunks_mut(block_length),
        parameter.momentum.values_mut().par_chunks_mut(block_length),
        parameter.variance.values_mut().par_chunks_mut(block_length),
        parameter.average.values_mut().par_chunks_mut(block_length),
    );
    blocks.into_par_iter().enumerate().for_each(|(block, (value, momentum, variance, average))| {
        let first_row = gradient.first_row + block * BLOCK_ROWS;
        for row in 0..value.len() / width {
            let start = row * width;
            update_row(
                &mut value[start..],
                &mut momentum[start..],
                &mut variance[start..],
                &mut average[start..],
                &gradient.array.row(first_row + row)[gradient.first_column..][..width],
                rates,
            );
        }
    });
}

#[inline(always)]
fn flush_to_zero(moment: f32) -> f32 {
    if moment.abs() < SMALLEST_MOMENT { 0.0 } else { moment }
}

vectorized! {
    /// Updates as many numbers as `gradient` has.
    fn update_row(
        value: &mut [f32],
        momentum: &mut [f32],
        variance: &mut [f32],
        average: &mut [f32],
        gradient: &[f32],
        rates: Rates,
    ) {
        // With equal lengths the loop needs no bounds checks, and vectorises.
        let count = gradient.len();
        let value = &mut value[..count];
        let momentum = &mut momentum[..count];
        let variance = &mut variance[..count];
        let average = &mut average[..count];
        for at in 0..count {
            let slope = gradient[at];
            momentum[at] = flush_to_zero(ADAM_BETA1 * momentum[at] + (1.0 - ADAM_BETA1) * slope);
            variance[at] = flush_to_zero(ADAM_BETA2 * variance[at] + (1.0 - ADAM_BETA2) * slope * slope);
            let divisor = variance[at].sqrt() * rates.variance_scale + ADAM_EPSILON;
            value[at] = value[at] * rates.shrink - rates.step_size * momentum[at] / divisor;
            average[at] += rates.average_step * (value[at] - average[at]);
        }
    }
}

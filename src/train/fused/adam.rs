//! AdamW and the moving average, in one pass.

use super::blocks;
use crate::{
    Matrix,
    kernels::vectorized,
    train::backend::{ADAM_EPSILON, BETAS, Parameter, Rates},
};
use rayon::prelude::*;

pub fn update(slot: Parameter<Matrix>, gradient: &Matrix, (first_row, first_column): (usize, usize), rates: Rates) {
    let width = slot.value.width().max(1);
    let [value, momentum, variance, average] =
        [slot.value, slot.momentum, slot.variance, slot.average].map(|all| blocks(all.values_mut(), width));
    (value, momentum, variance, average).into_par_iter().for_each(
        |((first, value), (_, momentum), (_, variance), (_, average))| {
            let [value, momentum, variance, average] =
                [value, momentum, variance, average].map(|rows| rows.chunks_exact_mut(width));
            for (row, ((value, momentum), (variance, average))) in
                (first_row + first..).zip(value.zip(momentum).zip(variance.zip(average)))
            {
                update_row(value, momentum, variance, average, &gradient.row(row)[first_column..][..width], rates);
            }
        },
    );
}

vectorized! {
    fn update_row(value: &mut [f32], momentum: &mut [f32], variance: &mut [f32], average: &mut [f32], gradient: &[f32], rates: Rates) {
        // The moments of a row without gradient would decay into subnormal numbers, which are slow.
        let flushed = |moment: f32| if moment.abs() < 1e-30 { 0.0 } else { moment };
        let count = gradient.len();
        let (value, momentum, variance, average) = (&mut value[..count], &mut momentum[..count], &mut variance[..count], &mut average[..count]);
        for at in 0..count {
            momentum[at] = flushed(BETAS[0] * momentum[at] + (1.0 - BETAS[0]) * gradient[at]);
            variance[at] = flushed(BETAS[1] * variance[at] + (1.0 - BETAS[1]) * gradient[at] * gradient[at]);
            value[at] = value[at] * rates.shrink - rates.step_size * momentum[at] / (variance[at].sqrt() * rates.variance_scale + ADAM_EPSILON);
            average[at] += rates.average_step * (value[at] - average[at]);
        }
    }
}

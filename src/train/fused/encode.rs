//! From the weights to each node's first vector, and back.

use super::{BLOCK, blocks, share_of, sum_parts, tower};
use crate::{
    Matrix, Result,
    base::memory,
    kernels::{float, vectorized},
    model::tower::{Noise, Trace},
    train::{
        backend::{SHORTEST, Weights},
        problem::Problem,
    },
};
use rayon::prelude::*;

/// What the backward pass needs of the forward one.
pub struct Encoding {
    /// One for each block of items.
    traces: Vec<Trace>,
    /// One over each row's length before it was scaled.
    scales: Vec<f32>,
    noise: Option<u32>,
    /// Each thread's share of the towers' gradient.
    parts: Vec<Vec<f32>>,
}

fn inputs<'a>(problem: &Problem<'a>, first: usize, rows: usize) -> Vec<&'a [f32]> {
    problem.inputs.iter().map(|input| &input.values()[first * input.width()..][..rows * input.width()]).collect()
}

impl Encoding {
    pub fn new(problem: &Problem) -> Result<Self> {
        let traces = (0..problem.items.div_ceil(BLOCK)).map(|_| Trace::default()).collect();
        Ok(Self { traces, scales: memory::zeroed(problem.nodes())?, noise: None, parts: Vec::new() })
    }

    pub fn forward(
        &mut self,
        problem: &Problem,
        [users, items, towers]: &Weights<Matrix>,
        noise: Option<u32>,
        encoded: &mut Matrix,
    ) {
        let (width, tower_width) = (problem.width, problem.encoder.width);
        let (user_rows, item_rows) = encoded.values_mut().split_at_mut(problem.users * width);
        let (user_scales, item_scales) = self.scales.split_at_mut(problem.users);
        self.noise = noise;
        let finish = |rows: &mut [f32], scales: &mut [f32]| {
            if problem.unit_rows() {
                to_unit(rows, scales);
            }
        };
        blocks(user_rows, width).zip(user_scales.par_chunks_mut(BLOCK)).for_each(|((first, rows), scales)| {
            rows.copy_from_slice(&users.values()[first * width..][..rows.len()]);
            finish(rows, scales);
        });
        (blocks(item_rows, width), item_scales.par_chunks_mut(BLOCK), &mut self.traces).into_par_iter().for_each(
            |((first, rows), scales, trace)| {
                let noise = noise.map(|seed| Noise { seed, first_row: first });
                let outputs = problem.encoder.forward(
                    towers.values(),
                    &inputs(problem, first, scales.len()),
                    scales.len(),
                    trace,
                    noise,
                );
                for (at, row) in rows.chunks_exact_mut(width).enumerate() {
                    row[..tower_width].copy_from_slice(&outputs[at * tower_width..][..tower_width]);
                    row[tower_width..].copy_from_slice(items.row(first + at));
                }
                finish(rows, scales);
            },
        );
    }

    pub fn backward(
        &mut self,
        problem: &Problem,
        [_, _, towers]: &Weights<Matrix>,
        encoded: &Matrix,
        gradient: &mut Matrix,
        of_towers: &mut Matrix,
    ) {
        let Self { traces, scales, noise, parts } = self;
        let (width, (user_rows, item_rows)) =
            (problem.width, gradient.values_mut().split_at_mut(problem.users * problem.width));
        let unscale = |first: usize, rows: &mut [f32]| {
            if problem.unit_rows() {
                from_unit(&encoded.values()[first * width..], &scales[first..][..rows.len() / width], rows);
            }
        };
        blocks(user_rows, width).for_each(|(first, rows)| unscale(first, rows));
        let share = share_of(traces.len());
        parts.resize_with(traces.len().div_ceil(share), || vec![0.0; towers.width()]);
        item_rows.par_chunks_mut(share * BLOCK * width).zip(&mut *parts).enumerate().for_each(|(part, (rows, sum))| {
            sum.fill(0.0);
            let mut spare = Default::default();
            for (block, rows) in (part * share..).zip(rows.chunks_mut(BLOCK * width)) {
                let first = block * BLOCK;
                unscale(problem.users + first, rows);
                let pass = tower::Pass {
                    parameters: towers.values(),
                    noise: noise.map(|seed| Noise { seed, first_row: first }),
                };
                pass.through_encoder(
                    problem.encoder,
                    &inputs(problem, first, rows.len() / width),
                    &traces[block],
                    (rows, width),
                    sum,
                    &mut spare,
                );
            }
        });
        sum_parts(of_towers.values_mut(), parts);
    }
}

/// [`from_unit`] on all threads.
pub fn all_from_unit(units: &[f32], scales: &[f32], gradient: &mut [f32]) {
    let width = gradient.len() / scales.len();
    blocks(gradient, width)
        .zip(scales.par_chunks(BLOCK))
        .for_each(|((first, rows), scales)| from_unit(&units[first * width..], scales, rows));
}

vectorized! {
    /// Scales each row to length one, and notes the factors.
    pub fn to_unit(rows: &mut [f32], scales: &mut [f32]) {
        let width = rows.len() / scales.len();
        for (row, scale) in rows.chunks_exact_mut(width).zip(scales) {
            let length = float::dot(row, row).sqrt();
            // A length that overflows must show as divergence, not as a row of zeros.
            *scale = if length.is_finite() { length.max(SHORTEST).recip() } else { f32::NAN };
            float::scale(row, *scale);
        }
    }

    /// The backward pass of [`to_unit`], in place.
    pub fn from_unit(units: &[f32], scales: &[f32], gradient: &mut [f32]) {
        let width = gradient.len() / scales.len();
        for ((gradient, unit), scale) in gradient.chunks_exact_mut(width).zip(units.chunks_exact(width)).zip(scales) {
            let along = float::dot(gradient, unit);
            gradient.iter_mut().zip(unit).for_each(|(gradient, unit)| *gradient = (*gradient - along * unit) * scale);
        }
    }
}

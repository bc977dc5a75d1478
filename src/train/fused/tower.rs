//! The towers' backward pass, for one block of rows.

use crate::{
    base::{
        linalg::{multiply, rows_of},
        settings::Activation,
    },
    kernels::{float, vectorized},
    model::tower::{Encoder, LEAK, Layer, Noise, Tape, Tower, Trace, moments},
};
use faer::Accum;

pub struct Pass<'a> {
    pub parameters: &'a [f32],
    pub noise: Option<Noise>,
}

/// Copies some columns of `rows`.
fn take_columns(target: &mut Vec<f32>, (rows, width): (&[f32], usize), first: usize, count: usize) {
    target.clear();
    rows.chunks_exact(width).for_each(|row| target.extend_from_slice(&row[first..first + count]));
}

impl Pass<'_> {
    /// Adds to `sum` the parameters' gradient, given rows (and their width) that start with the output's.
    pub fn through_encoder(
        &self,
        encoder: &Encoder,
        inputs: &[&[f32]],
        trace: &Trace,
        rows: (&[f32], usize),
        sum: &mut [f32],
        spare: &mut [Vec<f32>; 3],
    ) {
        let ([joined, current, next], count) = (spare, rows.0.len() / rows.1);
        let joined_width = trace.joined.len() / count;
        let mut rows = rows;
        if let Some(fuser) = &encoder.fuser {
            take_columns(joined, rows, 0, encoder.width);
            self.through_tower(fuser, (&trace.joined, true), &trace.fuser, [joined, next], sum);
            rows = (joined, joined_width);
        }
        for (at, ((tower, input), tape)) in encoder.towers.iter().zip(inputs).zip(&trace.towers).enumerate() {
            let width = joined_width / encoder.towers.len();
            take_columns(current, rows, at * width, width);
            self.through_tower(tower, (input, false), tape, [current, next], sum);
        }
    }

    /// `gradient` goes in as the output's, and comes out as the input's if that is `wanted`.
    fn through_tower(
        &self,
        tower: &Tower,
        (input, wanted): (&[f32], bool),
        tape: &Tape,
        [gradient, next]: [&mut Vec<f32>; 2],
        sum: &mut [f32],
    ) {
        let (mut written, mut width) = (tape.len(), 0);
        for (position, &layer) in tower.layers.iter().enumerate().rev() {
            let Some((weights, biases)) = layer.ranges() else {
                match (layer, self.noise) {
                    (Layer::Activation(kind), _) => through_activation(kind, &tape[written - 1], gradient),
                    (Layer::Dropout(rate), Some(noise)) => noise.apply(position, tower, rate, gradient, width),
                    _ => {}
                }
                continue;
            };
            written -= 1;
            let (input, outputs) = (written.checked_sub(1).map_or(input, |earlier| &tape[earlier]), biases.len());
            add_columns(&mut sum[biases], gradient);
            if let Layer::Norm { epsilon, .. } = layer {
                through_norm(input, &self.parameters[weights.clone()], epsilon, gradient, &mut sum[weights]);
                continue;
            }
            width = weights.len() / outputs;
            multiply(
                &mut sum[weights.clone()],
                Accum::Add,
                rows_of(input, width).transpose(),
                rows_of(gradient, outputs),
            );
            if written > 0 || wanted {
                next.resize(input.len(), 0.0);
                multiply(
                    next,
                    Accum::Replace,
                    rows_of(gradient, outputs),
                    rows_of(&self.parameters[weights], outputs).transpose(),
                );
                std::mem::swap(gradient, next);
            }
        }
    }
}

vectorized! {
    /// Adds each row to `sums`.
    pub fn add_columns(sums: &mut [f32], rows: &[f32]) {
        let count = (rows.len() / sums.len()) as u32;
        float::add_rows(sums, rows, (0..count).map(|row| (row, 1.0)));
    }

    /// Each activation's slope follows from its output.
    fn through_activation(kind: Activation, outputs: &[f32], gradient: &mut [f32]) {
        let pairs = gradient.iter_mut().zip(outputs);
        match kind {
            Activation::Tanh => pairs.for_each(|(gradient, output)| *gradient *= 1.0 - output * output),
            Activation::Sigmoid => pairs.for_each(|(gradient, output)| *gradient *= output * (1.0 - output)),
            Activation::Relu | Activation::LeakyRelu => {
                let slope = if kind == Activation::Relu { 0.0 } else { LEAK };
                pairs.for_each(|(gradient, &output)| *gradient *= if output > 0.0 { 1.0 } else { slope });
            }
        }
    }

    fn through_norm(input: &[f32], gains: &[f32], epsilon: f32, gradient: &mut [f32], of_gains: &mut [f32]) {
        let width = gains.len();
        for (input, gradient) in input.chunks_exact(width).zip(gradient.chunks_exact_mut(width)) {
            let (mean, scale) = moments(input, epsilon);
            for ((gradient, of_gain), (input, gain)) in gradient.iter_mut().zip(&mut *of_gains).zip(input.iter().zip(gains)) {
                *of_gain += *gradient * (input - mean) * scale;
                *gradient *= gain;
            }
            let shift = float::sum(gradient) / width as f32;
            let tilt = float::sum_by(gradient, input, |gradient, input| gradient * (input - mean)) * scale * scale / width as f32;
            gradient.iter_mut().zip(input).for_each(|(gradient, input)| *gradient = (*gradient - shift - tilt * (input - mean)) * scale);
        }
    }
}

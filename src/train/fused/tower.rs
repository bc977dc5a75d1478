//! The towers' backward pass, for one block of rows. The forward pass is in `model::tower`.

use super::ops::add_column_sums;
use crate::{
    base::{
        linalg::{multiply, rows_of},
        settings::Activation,
    },
    kernels::{float, vectorized},
    model::tower::{Encoder, Layer, Moments, Noise, Tape, Tower, Trace, negative_slope},
};
use faer::Accum;
use std::{mem, ops::Range};

/// A block of rows that has been through [`Encoder::forward`].
pub struct EncodedBlock<'a> {
    pub encoder: &'a Encoder,
    pub parameters: &'a [f32],
    pub inputs: &'a [&'a [f32]],
    pub trace: &'a Trace,
    pub noise: Option<Noise>,
}

#[derive(Default)]
pub struct BackwardScratch {
    fuser_gradient: Vec<f32>,
    tower_gradient: Vec<f32>,
    spare: Vec<f32>,
}

/// One tower's part of an [`EncodedBlock`].
struct TowerPass<'a> {
    tower: &'a Tower,
    input: &'a [f32],
    tape: &'a Tape,
    /// The fuser passes its input's gradient on to the towers. Their own inputs are features, which are frozen.
    needs_input_gradient: bool,
}

impl EncodedBlock<'_> {
    /// Adds to `parameter_gradient`. `rows` are `width` wide, and start with the gradient of the encoder's output.
    pub fn backward(&self, rows: &[f32], width: usize, parameter_gradient: &mut [f32], scratch: &mut BackwardScratch) {
        let Self { encoder, inputs, trace, .. } = self;
        let BackwardScratch { fuser_gradient, tower_gradient, spare } = scratch;
        let joined_width = trace.joined.len() / (rows.len() / width);

        // Rows that start with the gradient of the towers' outputs, side by side.
        let mut joined_rows = rows.chunks_exact(width);
        if let Some(fuser) = &encoder.fuser {
            copy_columns(rows.chunks_exact(width), 0..encoder.width, fuser_gradient);
            let pass = TowerPass { tower: fuser, input: &trace.joined, tape: &trace.fuser, needs_input_gradient: true };
            self.tower_backward(pass, fuser_gradient, spare, parameter_gradient);
            joined_rows = fuser_gradient.chunks_exact(joined_width);
        }
        for (index, tower) in encoder.towers.iter().enumerate() {
            let tower_width = joined_width / encoder.towers.len();
            copy_columns(joined_rows.clone(), index * tower_width..(index + 1) * tower_width, tower_gradient);
            let pass =
                TowerPass { tower, input: inputs[index], tape: &trace.towers[index], needs_input_gradient: false };
            self.tower_backward(pass, tower_gradient, spare, parameter_gradient);
        }
    }

    /// `gradient` comes in as that of the tower's output, and goes out as that of its input if the pass needs it.
    fn tower_backward(
        &self,
        pass: TowerPass,
        gradient: &mut Vec<f32>,
        spare: &mut Vec<f32>,
        parameter_gradient: &mut [f32],
    ) {
        // The entries of the tape up to the current layer's output.
        let mut entries = pass.tape.len();
        // Of `gradient`'s rows. Only dropout needs it, and a linear layer always follows dropout.
        let mut width = 0;
        for (position, &layer) in pass.tower.layers.iter().enumerate().rev() {
            if let Some((weight_range, bias_range)) = layer.ranges() {
                entries -= 1;
                let is_first = entries == 0;
                let input = if is_first { pass.input } else { &pass.tape[entries - 1] };
                let output_width = bias_range.len();
                add_column_sums(&mut parameter_gradient[bias_range], gradient);

                let weights = &self.parameters[weight_range.clone()];
                let weight_gradient = &mut parameter_gradient[weight_range];
                if let Layer::Norm { epsilon, .. } = layer {
                    layer_norm_backward(input, weights, epsilon, gradient, weight_gradient);
                    continue;
                }
                width = weights.len() / output_width;
                let output_gradient = rows_of(gradient, output_width);
                multiply(weight_gradient, Accum::Add, rows_of(input, width).transpose(), output_gradient);
                if !is_first || pass.needs_input_gradient {
                    spare.resize(input.len(), 0.0);
                    multiply(spare, Accum::Replace, output_gradient, rows_of(weights, output_width).transpose());
                    mem::swap(gradient, spare);
                }
            } else if let Layer::Activation(kind) = layer {
                activation_backward(kind, &pass.tape[entries - 1], gradient);
            } else if let Layer::Dropout(rate) = layer
                && let Some(noise) = self.noise
            {
                noise.apply(pass.tower.layer_id(position), rate, gradient, width);
            }
        }
    }
}

/// Sets `target` to some columns of `rows`.
fn copy_columns<'a>(rows: impl Iterator<Item = &'a [f32]>, columns: Range<usize>, target: &mut Vec<f32>) {
    target.clear();
    for row in rows {
        target.extend_from_slice(&row[columns.clone()]);
    }
}

vectorized! {
    /// Each activation's slope follows from its output.
    fn activation_backward(kind: Activation, outputs: &[f32], gradient: &mut [f32]) {
        let pairs = gradient.iter_mut().zip(outputs);
        match kind {
            Activation::Tanh => {
                for (gradient, output) in pairs {
                    *gradient *= 1.0 - output * output;
                }
            }
            Activation::Sigmoid => {
                for (gradient, output) in pairs {
                    *gradient *= output * (1.0 - output);
                }
            }
            Activation::Relu | Activation::LeakyRelu => {
                let slope = negative_slope(kind);
                for (gradient, &output) in pairs {
                    *gradient *= if output > 0.0 { 1.0 } else { slope };
                }
            }
        }
    }

    /// Turns the output's `gradient` into the input's, in place, and adds to `gain_gradient`.
    fn layer_norm_backward(
        input: &[f32],
        gains: &[f32],
        epsilon: f32,
        gradient: &mut [f32],
        gain_gradient: &mut [f32],
    ) {
        let width = gains.len();
        for (input, gradient) in input.chunks_exact(width).zip(gradient.chunks_exact_mut(width)) {
            let Moments { mean, scale } = Moments::of(input, epsilon);
            let gradients = gradient.iter_mut().zip(&mut *gain_gradient);
            for ((gradient, gain_gradient), (input, gain)) in gradients.zip(input.iter().zip(gains)) {
                *gain_gradient += *gradient * (input - mean) * scale;
                *gradient *= gain;
            }
            // Shifting or stretching a whole row leaves the output as it is, so those two parts of the gradient go.
            let shift = float::sum(gradient) / width as f32;
            let along_row = float::sum_by(gradient, input, |gradient, input| gradient * (input - mean));
            let stretch = along_row * scale * scale / width as f32;
            for (gradient, input) in gradient.iter_mut().zip(input) {
                *gradient = (*gradient - shift - stretch * (input - mean)) * scale;
            }
        }
    }
}

//! One layer of a tower, and the forward pass of each kind.

use crate::{
    base::{
        linalg::{multiply, rows_of},
        settings::Activation,
    },
    kernels::{float, vectorized},
};
use faer::Accum;
use serde::{Deserialize, Serialize};
use std::ops::Range;

/// PyTorch's default for `leaky_relu`, which the libtorch backend can't override.
const LEAKY_RELU_SLOPE: f32 = 0.01;

/// `at` is where a layer's parameters start in the flat array.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Layer {
    /// An inputs × outputs matrix, row by row, then the biases.
    Linear {
        inputs: usize,
        outputs: usize,
        at: usize,
    },
    /// LayerNorm: the gains, then the biases.
    Norm {
        width: usize,
        epsilon: f32,
        at: usize,
    },
    Activation(Activation),
    Dropout(f32),
}

impl Layer {
    /// Where the weights (or gains) and the biases are in the flat array.
    ///
    /// `None` for a layer without parameters, and for sizes that overflow, which only a corrupt file has.
    pub fn ranges(self) -> Option<(Range<usize>, Range<usize>)> {
        match self {
            Self::Linear { inputs, outputs, at } => adjacent_ranges(at, inputs.checked_mul(outputs)?, outputs),
            Self::Norm { width, at, .. } => adjacent_ranges(at, width, width),
            Self::Activation(_) | Self::Dropout(_) => None,
        }
    }
}

fn adjacent_ranges(start: usize, weights: usize, biases: usize) -> Option<(Range<usize>, Range<usize>)> {
    let middle = start.checked_add(weights)?;
    let end = middle.checked_add(biases)?;
    Some((start..middle, middle..end))
}

/// What LayerNorm standardises a row with.
#[derive(Debug, Clone, Copy)]
pub struct Moments {
    pub mean: f32,
    /// One over the standard deviation.
    pub scale: f32,
}

impl Moments {
    #[inline(always)]
    pub fn of(row: &[f32], epsilon: f32) -> Self {
        let count = row.len() as f32;
        let mean = float::sum(row) / count;
        let variance = float::sum_by(row, row, |value, _| (value - mean) * (value - mean)) / count;
        Self { mean, scale: (variance + epsilon).sqrt().recip() }
    }
}

/// The slope of a ReLU or a leaky ReLU below zero.
#[inline(always)]
pub fn negative_slope(kind: Activation) -> f32 {
    if kind == Activation::LeakyRelu { LEAKY_RELU_SLOPE } else { 0.0 }
}

/// Sets `output` to `input` × `weights` + `biases`.
pub fn linear(input: &[f32], weights: &[f32], biases: &[f32], output: &mut Vec<f32>) {
    let output_width = biases.len();
    let input = rows_of(input, weights.len() / output_width);
    output.resize(input.nrows() * output_width, 0.0);
    for row in output.chunks_exact_mut(output_width) {
        row.copy_from_slice(biases);
    }
    multiply(output, Accum::Add, input, rows_of(weights, output_width));
}

vectorized! {
    pub fn activate(kind: Activation, values: &mut [f32]) {
        match kind {
            Activation::Tanh => {
                // Unlike `f32::tanh`, this form vectorises.
                for value in values {
                    *value = 2.0 * float::sigmoid(2.0 * *value) - 1.0;
                }
            }
            Activation::Sigmoid => {
                for value in values {
                    *value = float::sigmoid(*value);
                }
            }
            Activation::Relu | Activation::LeakyRelu => {
                let slope = negative_slope(kind);
                for value in values {
                    *value *= if *value > 0.0 { 1.0 } else { slope };
                }
            }
        }
    }

    pub fn layer_norm(input: &[f32], gains: &[f32], biases: &[f32], epsilon: f32, output: &mut [f32]) {
        let width = gains.len();
        for (input, output) in input.chunks_exact(width).zip(output.chunks_exact_mut(width)) {
            let Moments { mean, scale } = Moments::of(input, epsilon);
            let parameters = gains.iter().zip(biases);
            for ((output, input), (gain, bias)) in output.iter_mut().zip(input).zip(parameters) {
                *output = (input - mean) * scale * gain + bias;
            }
        }
    }
}

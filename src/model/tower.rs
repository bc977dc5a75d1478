//! The MLPs that turn features into vectors: described once, as layers over one flat array of parameters.
//!
//! This file runs them with faer; training runs the same description with tch or its own fused kernels.

use crate::{
    base::{
        linalg::{multiply, rows_of},
        random::Random,
        settings::Activation,
    },
    kernels::{float, vectorized},
};
use faer::Accum;
use rand::RngExt;
use serde::{Deserialize, Serialize};
use std::ops::Range;

pub const LEAK: f32 = 0.01;
const STEM: usize = 256;

/// `at` is where a layer's parameters start.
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
    /// Where the weights (or gains) and the biases are, for a layer that has them.
    pub fn ranges(self) -> Option<(Range<usize>, Range<usize>)> {
        let (at, weights, biases) = match self {
            Self::Linear { inputs, outputs, at } => (at, inputs.checked_mul(outputs)?, outputs),
            Self::Norm { width, at, .. } => (at, width, width),
            Self::Activation(_) | Self::Dropout(_) => return None,
        };
        let middle = at.checked_add(weights)?;
        Some((at..middle, middle..middle.checked_add(biases)?))
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Tower {
    pub layers: Vec<Layer>,
}

/// The output of each linear and norm layer for a block of rows, after the activation or dropout that follows it.
pub type Tape = Vec<Vec<f32>>;

/// Decides which values dropout keeps. It is a hash of their place, so that no mask is stored.
#[derive(Debug, Clone, Copy)]
pub struct Noise {
    pub seed: u32,
    pub first_row: usize,
}

impl Noise {
    pub const MIXER: u32 = 0x045d_9f3b;

    pub fn key(self, layer: usize, tower: &Tower) -> u32 {
        let at = tower.layers[0].ranges().map_or(0, |(weights, _)| weights.start);
        self.seed.wrapping_add(((at + layer) as u32).wrapping_mul(0x9e37_79b9))
    }

    pub fn cutoff(rate: f32) -> u32 {
        (f64::from(rate) * f64::from(u32::MAX)) as u32
    }

    /// Applies the dropout of one of `tower`'s layers to rows of `width`, or to their gradient.
    pub fn apply(self, layer: usize, tower: &Tower, rate: f32, values: &mut [f32], width: usize) {
        drop_out(values, self.key(layer, tower).wrapping_add((self.first_row * width) as u32), rate);
    }
}

impl Tower {
    /// The widths going in and coming out, if the layers fit each other and `parameters` numbers.
    pub fn widths(&self, parameters: usize) -> Option<(usize, usize)> {
        let &Layer::Linear { inputs: first, .. } = self.layers.first()? else { return None };
        let last = self.layers.iter().try_fold(first, |current, &layer| {
            let (inputs, outputs) = match layer {
                Layer::Linear { inputs, outputs, .. } => (inputs, outputs),
                Layer::Norm { width, .. } => (width, width),
                _ => return Some(current),
            };
            (inputs == current && inputs > 0 && outputs > 0 && layer.ranges()?.1.end <= parameters).then_some(outputs)
        })?;
        Some((first, last))
    }

    /// Runs a block of rows. Dropout applies only with `noise`.
    pub fn forward<'a>(
        &self,
        parameters: &[f32],
        input: &[f32],
        tape: &'a mut Tape,
        noise: Option<Noise>,
    ) -> &'a [f32] {
        tape.resize_with(self.layers.iter().filter_map(|layer| layer.ranges()).count(), Vec::new);
        let (mut written, mut current_width) = (0, 0);
        for (position, &layer) in self.layers.iter().enumerate() {
            let Some((weights, biases)) = layer.ranges() else {
                match (layer, noise) {
                    (Layer::Activation(kind), _) => activate(kind, &mut tape[written - 1]),
                    (Layer::Dropout(rate), Some(noise)) => {
                        noise.apply(position, self, rate, &mut tape[written - 1], current_width)
                    }
                    _ => {}
                }
                continue;
            };
            let (weights, biases) = (&parameters[weights], &parameters[biases]);
            let (earlier, later) = tape.split_at_mut(written);
            let (input, output) = (earlier.last().map_or(input, Vec::as_slice), &mut later[0]);
            current_width = biases.len();
            if let Layer::Norm { epsilon, .. } = layer {
                output.resize(input.len(), 0.0);
                normalize_layer(input, weights, biases, epsilon, output);
            } else {
                let input = rows_of(input, weights.len() / current_width);
                output.resize(input.nrows() * current_width, 0.0);
                output.chunks_exact_mut(current_width).for_each(|row| row.copy_from_slice(biases));
                multiply(output, Accum::Add, input, rows_of(weights, current_width));
            }
            written += 1;
        }
        &tape[written - 1]
    }
}

/// A row's mean, and one over its standard deviation.
#[inline(always)]
pub fn moments(row: &[f32], epsilon: f32) -> (f32, f32) {
    let mean = float::sum(row) / row.len() as f32;
    let variance = float::sum_by(row, row, |value, _| (value - mean) * (value - mean)) / row.len() as f32;
    (mean, (variance + epsilon).sqrt().recip())
}

vectorized! {
    fn activate(kind: Activation, values: &mut [f32]) {
        match kind {
            Activation::Tanh => for value in values {
                *value = 2.0 * float::sigmoid(2.0 * *value) - 1.0;
            },
            Activation::Sigmoid => for value in values {
                *value = float::sigmoid(*value);
            },
            Activation::Relu | Activation::LeakyRelu => {
                let slope = if kind == Activation::Relu { 0.0 } else { LEAK };
                values.iter_mut().for_each(|value| *value *= if *value > 0.0 { 1.0 } else { slope });
            }
        }
    }

    fn normalize_layer(input: &[f32], gains: &[f32], biases: &[f32], epsilon: f32, output: &mut [f32]) {
        for (input, output) in input.chunks_exact(gains.len()).zip(output.chunks_exact_mut(gains.len())) {
            let (mean, scale) = moments(input, epsilon);
            for ((output, input), (gain, bias)) in output.iter_mut().zip(input).zip(gains.iter().zip(biases)) {
                *output = (input - mean) * scale * gain + bias;
            }
        }
    }

    fn drop_out(values: &mut [f32], first: u32, rate: f32) {
        let (cutoff, gain) = (Noise::cutoff(rate), 1.0 / (1.0 - rate));
        for (at, value) in values.iter_mut().enumerate() {
            let mix = |hash: u32| (hash ^ (hash >> 16)).wrapping_mul(Noise::MIXER);
            *value *= if mix(mix(first.wrapping_add(at as u32))) >= cutoff { gain } else { 0.0 };
        }
    }
}

/// What every tower of an encoder looks like.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct TowerShape {
    /// With the TMLP authors' stem and starting weights.
    pub as_published: bool,
    /// Linear layers after the stem.
    pub depth: usize,
    pub hidden: usize,
    pub output: usize,
    pub activation: Activation,
    pub dropout: f32,
    /// Whether a linear layer mixes the towers' outputs into one.
    pub has_fuser: bool,
}

/// One tower for each modality, and perhaps a layer that mixes their outputs.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Encoder {
    pub towers: Vec<Tower>,
    pub fuser: Option<Tower>,
    /// The width of the result.
    pub width: usize,
}

/// What [`Encoder::forward`] leaves behind for a block of rows.
#[derive(Debug, Default)]
pub struct Trace {
    pub towers: Vec<Tape>,
    /// The towers' outputs side by side.
    pub joined: Vec<f32>,
    pub fuser: Tape,
}

impl Encoder {
    /// The layers of this shape for inputs of the given widths, and their starting parameters.
    pub fn new(inputs: &[usize], shape: &TowerShape, random: &mut Random) -> (Self, Vec<f32>) {
        let (paper, width, hidden) = (shape.as_published, shape.output, shape.hidden);
        let mut parameters = Vec::new();
        // As PyTorch starts a linear layer, or with Xavier's bound and no bias.
        let mut linear = |parameters: &mut Vec<f32>, inputs: usize, outputs: usize, xavier: bool| {
            let (at, bound) =
                (parameters.len(), if xavier { 6.0 / (inputs + outputs) as f32 } else { 1.0 / inputs as f32 }.sqrt());
            parameters
                .extend((0..(inputs + usize::from(!xavier)) * outputs).map(|_| random.random_range(-bound..bound)));
            parameters.resize(at + (inputs + 1) * outputs, 0.0);
            Layer::Linear { inputs, outputs, at }
        };
        let mut towers = Vec::new();
        for &input in inputs {
            let (mut layers, mut current) = (Vec::new(), input);
            if paper {
                layers.extend([linear(&mut parameters, input, STEM, false), Layer::Activation(Activation::LeakyRelu)]);
                layers.push(linear(&mut parameters, STEM, width, false));
                current = width;
            }
            // The hidden layers share one LayerNorm, as the authors' do.
            let norm = Layer::Norm { width: hidden, epsilon: if paper { 1e-6 } else { 1e-5 }, at: parameters.len() };
            parameters.extend((0..2 * hidden).map(|at| f32::from(at < hidden)));
            for _ in 1..shape.depth {
                layers.extend([
                    linear(&mut parameters, current, hidden, paper),
                    Layer::Activation(shape.activation),
                    norm,
                ]);
                layers.extend((shape.dropout > 0.0).then_some(Layer::Dropout(shape.dropout)));
                current = hidden;
            }
            layers.push(linear(&mut parameters, current, width, paper));
            towers.push(Tower { layers });
        }
        let fused = shape.has_fuser && !inputs.is_empty();
        let fuser = fused.then(|| Tower { layers: vec![linear(&mut parameters, inputs.len() * width, width, false)] });
        (Self { towers, fuser, width: if fused { width } else { inputs.len() * width } }, parameters)
    }

    /// Whether a loaded encoder takes inputs of these widths and stays within its parameters.
    pub fn fits(&self, inputs: &[usize], parameters: usize) -> bool {
        let widths: Option<Vec<_>> = self.towers.iter().map(|tower| tower.widths(parameters)).collect();
        let Some(widths) = widths else { return false };
        let joined = widths.iter().map(|(_, output)| output).sum();
        let towers_fit =
            widths.iter().map(|(input, _)| input).eq(inputs) && widths.iter().all(|its| its.1 == widths[0].1);
        let fused = self.fuser.as_ref().map_or(Some((joined, joined)), |fuser| fuser.widths(parameters));
        towers_fit && fused == Some((joined, self.width))
    }

    /// Encodes `rows` rows, given one block of input for each tower.
    pub fn forward<'a>(
        &self,
        parameters: &[f32],
        inputs: &[&[f32]],
        rows: usize,
        trace: &'a mut Trace,
        noise: Option<Noise>,
    ) -> &'a [f32] {
        trace.towers.resize_with(self.towers.len(), Tape::new);
        for (at, ((tower, input), tape)) in self.towers.iter().zip(inputs).zip(&mut trace.towers).enumerate() {
            let output = tower.forward(parameters, input, tape, noise);
            let width = output.len() / rows;
            trace.joined.resize(output.len() * self.towers.len(), 0.0);
            for (joined, row) in
                trace.joined.chunks_exact_mut(width * self.towers.len()).zip(output.chunks_exact(width))
            {
                joined[at * width..][..width].copy_from_slice(row);
            }
        }
        match &self.fuser {
            Some(fuser) => fuser.forward(parameters, &trace.joined, &mut trace.fuser, None),
            None => &trace.joined,
        }
    }
}

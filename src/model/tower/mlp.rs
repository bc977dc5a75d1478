//! One tower: a sequence of layers.

use super::{
    layer::{self, Layer},
    noise::Noise,
};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Tower {
    pub layers: Vec<Layer>,
}

/// What a forward pass keeps for the backward one: for a block of rows, the output of each layer that has parameters.
/// An activation or dropout works in place, on the entry of the layer before it.
pub type Tape = Vec<Vec<f32>>;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct TowerWidths {
    pub input: usize,
    pub output: usize,
}

impl Tower {
    /// `None` unless each layer fits the one before it, and all lie within an array of `parameter_count`.
    pub(super) fn widths(&self, parameter_count: usize) -> Option<TowerWidths> {
        let &Layer::Linear { inputs: input, .. } = self.layers.first()? else { return None };
        let mut current = input;
        for &layer in &self.layers {
            let widths = match layer {
                Layer::Linear { inputs, outputs, .. } => TowerWidths { input: inputs, output: outputs },
                Layer::Norm { width, .. } => TowerWidths { input: width, output: width },
                Layer::Activation(_) | Layer::Dropout(_) => continue,
            };
            let (_, biases) = layer.ranges()?;
            let is_empty = widths.input == 0 || widths.output == 0;
            if is_empty || widths.input != current || biases.end > parameter_count {
                return None;
            }
            current = widths.output;
        }
        Some(TowerWidths { input, output: current })
    }

    /// A number for the layer at `position` that no layer of the encoder's other towers has. It seeds dropout.
    pub fn layer_id(&self, position: usize) -> usize {
        let first_parameter = self.layers[0].ranges().map_or(0, |(weights, _)| weights.start);
        first_parameter + position
    }

    /// Runs a block of rows. Dropout applies only with `noise`.
    pub fn forward<'a>(
        &self,
        parameters: &[f32],
        input: &[f32],
        tape: &'a mut Tape,
        noise: Option<Noise>,
    ) -> &'a [f32] {
        let entries = self.layers.iter().filter(|layer| layer.ranges().is_some()).count();
        tape.resize_with(entries, Vec::new);
        let mut written = 0;
        let mut width = 0;
        for (position, &layer) in self.layers.iter().enumerate() {
            if let Some((weights, biases)) = layer.ranges() {
                let weights = &parameters[weights];
                let biases = &parameters[biases];
                let (earlier, later) = tape.split_at_mut(written);
                let input = earlier.last().map_or(input, Vec::as_slice);
                let output = &mut later[0];
                if let Layer::Norm { epsilon, .. } = layer {
                    output.resize(input.len(), 0.0);
                    layer::layer_norm(input, weights, biases, epsilon, output);
                } else {
                    layer::linear(input, weights, biases, output);
                }
                width = biases.len();
                written += 1;
            } else if let Layer::Activation(kind) = layer {
                layer::activate(kind, &mut tape[written - 1]);
            } else if let Layer::Dropout(rate) = layer
                && let Some(noise) = noise
            {
                noise.apply(self.layer_id(position), rate, &mut tape[written - 1], width);
            }
        }
        &tape[written - 1]
    }
}

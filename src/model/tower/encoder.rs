//! All the towers of a model, side by side.

use super::{
    mlp::{Tape, Tower, TowerWidths},
    noise::Noise,
};
use serde::{Deserialize, Serialize};

/// One tower for each modality, and perhaps a layer that mixes their outputs.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Encoder {
    pub towers: Vec<Tower>,
    pub fuser: Option<Tower>,
    /// The width of the result.
    pub width: usize,
}

/// The intermediate values of [`Encoder::forward`] for a block of rows. The backward pass reads them.
#[derive(Debug, Default)]
pub struct Trace {
    pub towers: Vec<Tape>,
    /// The towers' outputs side by side.
    pub joined: Vec<f32>,
    pub fuser: Tape,
}

impl Encoder {
    /// Whether a loaded encoder takes inputs of these widths, and stays within an array of `parameter_count`.
    pub fn fits(&self, inputs: &[usize], parameter_count: usize) -> bool {
        let widths: Option<Vec<_>> = self.towers.iter().map(|tower| tower.widths(parameter_count)).collect();
        let Some(widths) = widths else { return false };
        let takes_inputs = widths.iter().map(|tower| &tower.input).eq(inputs);
        let outputs_are_alike = widths.iter().all(|tower| tower.output == widths[0].output);
        let joined = widths.iter().map(|tower| tower.output).sum();
        let ends_at_width = match &self.fuser {
            Some(fuser) => fuser.widths(parameter_count) == Some(TowerWidths { input: joined, output: self.width }),
            None => joined == self.width,
        };
        takes_inputs && outputs_are_alike && ends_at_width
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
        for (index, (tower, input)) in self.towers.iter().zip(inputs).enumerate() {
            let output = tower.forward(parameters, input, &mut trace.towers[index], noise);
            let width = output.len() / rows;
            let joined_width = width * self.towers.len();
            trace.joined.resize(rows * joined_width, 0.0);
            for (joined, row) in trace.joined.chunks_exact_mut(joined_width).zip(output.chunks_exact(width)) {
                joined[index * width..][..width].copy_from_slice(row);
            }
        }
        match &self.fuser {
            Some(fuser) => fuser.forward(parameters, &trace.joined, &mut trace.fuser, None),
            None => &trace.joined,
        }
    }
}

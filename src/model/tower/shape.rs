//! A new encoder: the layers of a given shape, and their starting parameters.

use super::{encoder::Encoder, layer::Layer, mlp::Tower};
use crate::base::{random::Random, settings::Activation};
use rand::RngExt;
use std::iter;

/// The hidden width of the stem, the two linear layers that the TMLP authors put before each tower.
const STEM_WIDTH: usize = 256;
/// LayerNorm's epsilon in the authors' code.
const PUBLISHED_NORM_EPSILON: f32 = 1e-6;
/// PyTorch's default for LayerNorm.
const NORM_EPSILON: f32 = 1e-5;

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

impl Encoder {
    /// The layers of this shape for inputs of the given widths, and their starting parameters.
    pub fn new(inputs: &[usize], shape: &TowerShape, random: &mut Random) -> (Self, Vec<f32>) {
        let mut builder = TowerBuilder { parameters: Vec::new(), random };
        let towers = inputs.iter().map(|&input| builder.tower(input, shape)).collect();
        let joined_width = inputs.len() * shape.output;
        let mut encoder = Self { towers, fuser: None, width: joined_width };
        if shape.has_fuser && !inputs.is_empty() {
            let layer = builder.linear(joined_width, shape.output, LinearInit::PyTorch);
            encoder.fuser = Some(Tower { layers: vec![layer] });
            encoder.width = shape.output;
        }
        (encoder, builder.parameters)
    }
}

/// How a linear layer's parameters start.
#[derive(Clone, Copy)]
enum LinearInit {
    /// As in `torch.nn.Linear`: weights and biases are uniform within ±√(1 / inputs).
    PyTorch,
    /// Weights are uniform within ±√(6 / (inputs + outputs)), and biases are zero.
    Xavier,
}

/// Makes layers, and appends their parameters to one flat array.
struct TowerBuilder<'a> {
    parameters: Vec<f32>,
    random: &'a mut Random,
}

impl TowerBuilder<'_> {
    fn tower(&mut self, input_width: usize, shape: &TowerShape) -> Tower {
        let mut layers = Vec::new();
        let mut width = input_width;
        if shape.as_published {
            layers.push(self.linear(width, STEM_WIDTH, LinearInit::PyTorch));
            layers.push(Layer::Activation(Activation::LeakyRelu));
            layers.push(self.linear(STEM_WIDTH, shape.output, LinearInit::PyTorch));
            width = shape.output;
        }
        let init = if shape.as_published { LinearInit::Xavier } else { LinearInit::PyTorch };
        let epsilon = if shape.as_published { PUBLISHED_NORM_EPSILON } else { NORM_EPSILON };
        // The hidden layers share one LayerNorm, as the authors' do.
        let norm = self.norm(shape.hidden, epsilon);
        for _ in 1..shape.depth {
            layers.push(self.linear(width, shape.hidden, init));
            layers.push(Layer::Activation(shape.activation));
            layers.push(norm);
            if shape.dropout > 0.0 {
                layers.push(Layer::Dropout(shape.dropout));
            }
            width = shape.hidden;
        }
        layers.push(self.linear(width, shape.output, init));
        Tower { layers }
    }

    fn linear(&mut self, inputs: usize, outputs: usize, init: LinearInit) -> Layer {
        let at = self.parameters.len();
        match init {
            LinearInit::PyTorch => {
                let bound = (1.0 / inputs as f32).sqrt();
                self.push_uniform(inputs * outputs, bound);
                self.push_uniform(outputs, bound);
            }
            LinearInit::Xavier => {
                let bound = (6.0 / (inputs + outputs) as f32).sqrt();
                self.push_uniform(inputs * outputs, bound);
                self.push_constant(outputs, 0.0);
            }
        }
        Layer::Linear { inputs, outputs, at }
    }

    /// Starts as plain standardisation, with gains of one and biases of zero.
    fn norm(&mut self, width: usize, epsilon: f32) -> Layer {
        let at = self.parameters.len();
        self.push_constant(width, 1.0);
        self.push_constant(width, 0.0);
        Layer::Norm { width, epsilon, at }
    }

    fn push_uniform(&mut self, count: usize, bound: f32) {
        for _ in 0..count {
            self.parameters.push(self.random.random_range(-bound..bound));
        }
    }

    fn push_constant(&mut self, count: usize, value: f32) {
        self.parameters.extend(iter::repeat_n(value, count));
    }
}

//! The two sides of a score: items' vectors with their biases, and a query's vector with the weight that it gives them.

use crate::{Matrix, kernels::float};

#[derive(Debug, Default, Clone)]
pub struct Embeddings {
    pub vectors: Matrix,
    /// One for each vector, or none at all.
    pub biases: Vec<f32>,
}

impl From<Matrix> for Embeddings {
    fn from(vectors: Matrix) -> Self {
        Self { vectors, biases: Vec::new() }
    }
}

/// What a search scores items with.
#[derive(Debug, Default)]
pub struct Probe {
    pub vector: Vec<f32>,
    /// Multiplies each item's bias: one for a user, and zero for an item to be like.
    pub bias_weight: f32,
}

impl Probe {
    /// The canonical score: the same bits on every processor, and those of a plain dot product in which the bias and
    /// its weight are one more number of the two vectors.
    #[inline]
    pub fn score(&self, vector: &[f32], bias: Option<f32>) -> f32 {
        match bias {
            Some(bias) => float::score_with_last(&self.vector, self.bias_weight, vector, bias),
            None => float::score(&self.vector, vector),
        }
    }
}

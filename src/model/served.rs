//! The vectors that callers see, which carry the bias as one more number.
//!
//! Inside tmlp, an item's bias is kept apart from its vector. `tmlp embed` and `vector` queries promise that a plain dot
//! product gives the score, so there an item's vector ends in its bias and a user's in the bias's weight. Only this file
//! knows that.

use crate::{
    Matrix, Result,
    base::memory,
    search::{Embeddings, Probe},
};

/// The last number of every user's served vector. It is a power of two, so that dividing by it loses no bits.
const USERS_LAST_NUMBER: f32 = 0.5;

/// Whether a model's items have biases, and so whether its served vectors have that last number.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Served {
    pub has_biases: bool,
}

impl Served {
    /// The width of served vectors, given that of the model's own.
    pub fn width(self, own_width: usize) -> usize {
        own_width + usize::from(self.has_biases)
    }

    pub fn item(self, vector: &[f32], bias: Option<f32>) -> Vec<f32> {
        vector.iter().copied().chain(bias.map(|bias| bias / USERS_LAST_NUMBER)).collect()
    }

    pub fn user(self, vector: &[f32]) -> Vec<f32> {
        vector.iter().copied().chain(self.has_biases.then_some(USERS_LAST_NUMBER)).collect()
    }

    pub fn items(self, items: &Embeddings) -> Result<Matrix> {
        let mut served = Matrix::zeros(items.vectors.rows(), self.width(items.vectors.width()))?;
        for (row, target) in served.iter_mut().enumerate() {
            target.copy_from_slice(&self.item(items.vectors.row(row), items.biases.get(row).copied()));
        }
        Ok(served)
    }

    /// Sets `probe` to a query's served vector.
    pub fn read_query(self, served: &[f32], probe: &mut Probe) {
        let (vector, last) = served.split_at(served.len() - usize::from(self.has_biases));
        vector.clone_into(&mut probe.vector);
        probe.bias_weight = last.first().map_or(0.0, |last| last / USERS_LAST_NUMBER);
    }

    /// The inverse of [`Self::items`].
    pub fn read_items(self, served: Matrix) -> Result<Embeddings> {
        if !self.has_biases {
            return Ok(served.into());
        }
        let biases = memory::collect(served.iter().map(|row| row[row.len() - 1] * USERS_LAST_NUMBER))?;
        Ok(Embeddings { vectors: self.read_users(served)?, biases })
    }

    /// The inverse of [`Self::user`], for each row.
    pub fn read_users(self, served: Matrix) -> Result<Matrix> {
        if !self.has_biases {
            return Ok(served);
        }
        let width = served.width().saturating_sub(1);
        let mut vectors = Matrix::zeros(served.rows(), width)?;
        for (vector, row) in vectors.iter_mut().zip(served.iter()) {
            vector.copy_from_slice(&row[..width]);
        }
        Ok(vectors)
    }
}

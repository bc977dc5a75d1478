//! Mixing the nodes' vectors over the user-item graph, forward and backward.

use crate::{
    Result,
    train::{backend::Backend, problem::Problem, recipe::Aggregation},
};
use std::mem;

/// An [`Aggregation`], with the arrays that it works in.
pub enum Propagation<B: Backend> {
    Sum(HopSum<B>),
    Refined(RefinedLayers<B>),
}

impl<B: Backend> Propagation<B> {
    pub fn new(backend: &B, problem: &Problem) -> Result<Self> {
        let array = || backend.zeros(problem.nodes(), problem.width);
        Ok(match problem.recipe.aggregation {
            Aggregation::Sum { layers } => Self::Sum(HopSum { hops: layers, spare: array()? }),
            Aggregation::Refined { layers, epsilon, includes_ego } => Self::Refined(RefinedLayers {
                epsilon,
                includes_ego,
                layers: (0..layers).map(|_| array()).collect::<Result<_>>()?,
                ego_gradient: array()?,
                spare: array()?,
            }),
        })
    }

    pub fn forward(&mut self, backend: &mut B, input: &B::Array, output: &mut B::Array) -> Result<()> {
        match self {
            Self::Sum(sum) => sum.apply(backend, input, output),
            Self::Refined(layers) => layers.forward(backend, input, output),
        }
    }

    /// Sets the gradient of the last forward pass's `input`, given that of its output.
    pub fn backward(
        &mut self,
        backend: &mut B,
        input: &B::Array,
        output_gradient: &B::Array,
        input_gradient: &mut B::Array,
    ) -> Result<()> {
        match self {
            // The sum is a symmetric matrix, so it is its own transpose.
            Self::Sum(sum) => sum.apply(backend, output_gradient, input_gradient),
            Self::Refined(layers) => layers.backward(backend, input, output_gradient, input_gradient),
        }
    }

    /// LayerGCN's layers in the last forward pass, before they were refined. A plain sum keeps none.
    pub fn layers(&self) -> &[B::Array] {
        match self {
            Self::Sum(_) => &[],
            Self::Refined(refined) => &refined.layers,
        }
    }
}

/// 1 + Â + … + Â^hops.
pub struct HopSum<B: Backend> {
    hops: usize,
    spare: B::Array,
}

impl<B: Backend> HopSum<B> {
    /// By Horner's rule, x + Â(x + Â(…)), so that no hop has to be kept.
    fn apply(&mut self, backend: &mut B, input: &B::Array, output: &mut B::Array) -> Result<()> {
        if self.hops == 0 {
            return backend.copy(output, input);
        }
        backend.propagate(input, Some(input), output)?;
        for _ in 1..self.hops {
            mem::swap(output, &mut self.spare);
            backend.propagate(&self.spare, Some(input), output)?;
        }
        Ok(())
    }
}

/// LayerGCN. Each layer is Â times the one before, and is then refined by its cosine with the input, the *ego* layer.
/// The result is the sum of the refined layers.
pub struct RefinedLayers<B: Backend> {
    epsilon: f32,
    includes_ego: bool,
    /// Before they were refined, as the backward pass needs them.
    layers: Vec<B::Array>,
    ego_gradient: B::Array,
    spare: B::Array,
}

impl<B: Backend> RefinedLayers<B> {
    fn forward(&mut self, backend: &mut B, ego: &B::Array, total: &mut B::Array) -> Result<()> {
        if self.includes_ego {
            backend.copy(total, ego)?;
        } else {
            backend.set_to_zero(total)?;
        }
        let refined = &mut self.spare;
        for (depth, layer) in self.layers.iter_mut().enumerate() {
            let previous = if depth == 0 { ego } else { &*refined };
            backend.propagate(previous, None, layer)?;
            backend.refine(self.epsilon, layer, ego, refined, total)?;
        }
        Ok(())
    }

    /// `gradient` is that of each layer in turn, from the last, and ends as that of `ego`.
    fn backward(
        &mut self,
        backend: &mut B,
        ego: &B::Array,
        total_gradient: &B::Array,
        gradient: &mut B::Array,
    ) -> Result<()> {
        if self.includes_ego {
            backend.copy(&mut self.ego_gradient, total_gradient)?;
        } else {
            backend.set_to_zero(&mut self.ego_gradient)?;
        }
        backend.copy(gradient, total_gradient)?;
        for (depth, layer) in self.layers.iter().enumerate().rev() {
            backend.refine_backward(self.epsilon, layer, ego, gradient, &mut self.ego_gradient)?;
            // The layer before has other uses too: a refined one in the total, and the ego in every cosine.
            let from_other_uses = if depth == 0 { &self.ego_gradient } else { total_gradient };
            backend.propagate(gradient, Some(from_other_uses), &mut self.spare)?;
            mem::swap(gradient, &mut self.spare);
        }
        Ok(())
    }
}

//! From the weights to each node's vector before aggregation, and back.

use super::{
    autograd,
    factory::TensorFactory,
    ops::{self, NodeViews},
    tower,
};
use crate::{
    Result,
    train::{
        backend::{ITEMS, TOWERS, USERS, Weights},
        problem::Problem,
    },
};
use tch::Tensor;

/// The towers' inputs, and what the backward pass needs of the forward one.
pub struct DeviceEncoding {
    inputs: Vec<Tensor>,
    /// `None` without towers.
    towers: Option<TowerGraph>,
    /// The rows' lengths before they were normalised; `None` if they weren't.
    lengths: Option<Tensor>,
}

/// The two ends of autograd's graph of the towers.
struct TowerGraph {
    parameters: Tensor,
    output: Tensor,
}

impl DeviceEncoding {
    pub fn new(factory: TensorFactory, problem: &Problem) -> Result<Self> {
        let inputs = problem.inputs.iter().map(|input| factory.matrix(input)).collect::<Result<_>>()?;
        Ok(Self { inputs, towers: None, lengths: None })
    }

    pub fn forward(
        &mut self,
        problem: &Problem,
        weights: &Weights<Tensor>,
        dropout_seed: Option<u32>,
        encoded: &mut Tensor,
    ) -> Result<()> {
        let tower_width = problem.encoder.width;
        let mut rows = NodeViews::of(problem, encoded)?;
        rows.users.f_copy_(&weights[USERS])?;
        ops::columns(&rows.items, tower_width..problem.width)?.f_copy_(&weights[ITEMS])?;
        if tower_width > 0 {
            let parameters = autograd::leaf(&weights[TOWERS])?;
            let output = tower::encode(problem.encoder, &parameters.f_flatten(0, 1)?, &self.inputs, dropout_seed)?;
            ops::columns(&rows.items, 0..tower_width)?.f_copy_(&output.f_detach()?)?;
            self.towers = Some(TowerGraph { parameters, output });
        }
        if problem.recipe.unit_rows {
            self.lengths = Some(ops::normalize_in_place(encoded)?);
        }
        Ok(())
    }

    pub fn backward(
        &mut self,
        problem: &Problem,
        encoded: &Tensor,
        gradient: &mut Tensor,
        tower_gradient: &mut Tensor,
    ) -> Result<()> {
        if let Some(lengths) = self.lengths.take() {
            ops::normalize_backward(encoded, &lengths, gradient)?;
        }
        if let Some(towers) = self.towers.take() {
            let item_gradient = NodeViews::of(problem, gradient)?.items;
            let output_gradient = ops::columns(&item_gradient, 0..problem.encoder.width)?;
            let [parameter_gradient] = autograd::backward(&towers.output, &output_gradient, [&towers.parameters])?;
            *tower_gradient = parameter_gradient;
        }
        Ok(())
    }
}

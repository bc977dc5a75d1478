//! Bayesian personalised ranking: the sum, over a step's interactions (u, i) and their negatives j, of
//!
//! ```text
//! weight × softplus(score_scale × (u·j − u·i))
//! ```

use super::{
    autograd::{self, GatheredRows},
    ops::{self, NodeViews},
    step::DeviceStep,
};
use crate::{Result, train::recipe::Bpr};
use tch::Tensor;

/// Returns the loss, and adds its gradient.
pub fn loss(bpr: Bpr, weight: f32, step: &DeviceStep, vectors: &NodeViews, gradient: &NodeViews) -> Result<Tensor> {
    let users = GatheredRows::new(&vectors.users, &gradient.users, &step.users)?;
    let positives = GatheredRows::new(&vectors.items, &gradient.items, &step.positives)?;
    let negatives = GatheredRows::new(&vectors.items, &gradient.items, &step.negatives)?;

    let differences = negatives.values.f_sub(&positives.values)?;
    let margins = ops::row_dots(&users.values, &differences)?.f_mul_scalar(f64::from(bpr.score_scale))?;
    let loss = ops::sum(&margins.f_softplus()?)?.f_mul_scalar(f64::from(weight))?;
    autograd::scatter_gradients(loss, [&users, &positives, &negatives])
}

//! The sampled softmax: the mean, over a step's interactions (u, i), of
//!
//! ```text
//! softplus(log Σ_j exp s(u, j) − s(u, i))      s(u, i) = (cos(u, i) + bias_i) / temperature
//! ```
//!
//! where j runs over the negatives that the whole step shares.

use super::{
    autograd::{self, GatheredRows},
    lists::ListChunk,
    ops::{self, NodeViews},
    step::DeviceStep,
};
use crate::{Result, train::recipe::Softmax};
use tch::Tensor;

/// Returns the loss, and adds its gradient. The items' `vectors` have length one.
pub fn loss(
    softmax: Softmax,
    step: &DeviceStep,
    biases: &Tensor,
    vectors: &NodeViews,
    gradient: &NodeViews,
) -> Result<Tensor> {
    let mut losses = Vec::new();
    for chunk in &step.positive_layout.chunks {
        losses.push(chunk_loss(softmax, step, chunk, biases, vectors, gradient)?);
    }
    ops::sum_of_scalars(&losses)
}

/// The terms of some of the step's users.
fn chunk_loss(
    softmax: Softmax,
    step: &DeviceStep,
    chunk: &ListChunk,
    biases: &Tensor,
    vectors: &NodeViews,
    gradient: &NodeViews,
) -> Result<Tensor> {
    let user_rows = ops::slice(&step.users, &chunk.lists)?;
    let positive_rows = ops::slice(&step.positives, &chunk.values)?;
    let user_of_positive = step.positive_layout.owners_within(chunk)?;
    let users = GatheredRows::new(&vectors.users, &gradient.users, &user_rows)?;
    let positives = GatheredRows::new(&vectors.items, &gradient.items, &positive_rows)?;
    let negatives = GatheredRows::new(&vectors.items, &gradient.items, &step.negatives)?;

    let inverse_temperature = f64::from(softmax.temperature).recip();
    let unit_users = ops::normalized(&users.values)?;

    let negative_biases = biases.f_index_select(0, &step.negatives)?;
    let negative_scores = negative_biases
        .f_addmm(&unit_users, &negatives.values.f_transpose(0, 1)?)?
        .f_mul_scalar(inverse_temperature)?;
    let keep_dimension = false;
    let log_sums = negative_scores.f_logsumexp(1, keep_dimension)?;

    let positive_biases = biases.f_index_select(0, &positive_rows)?;
    let cosines = ops::row_dots(&unit_users.f_index_select(0, &user_of_positive)?, &positives.values)?;
    let positive_scores = cosines.f_add(&positive_biases)?.f_mul_scalar(inverse_temperature)?;

    let margins = log_sums.f_index_select(0, &user_of_positive)?.f_sub(&positive_scores)?;
    let loss = ops::sum(&margins.f_softplus()?)?.f_div_scalar(step.interactions() as f64)?;
    autograd::scatter_gradients(loss, [&users, &positives, &negatives])
}

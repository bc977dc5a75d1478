//! The TMLP paper's neighbourhood alignment: the mean, over a step's drawn items i, of
//!
//! ```text
//! −alpha × log(Σ_j w_ij a_ij / Σ_j a_ij + 1e-8)      a_ij = exp(cos(i, j) / tau), but a_ii = 1
//! ```
//!
//! where j also runs over the draws, and w are the weights of the items' neighbours. An item that is drawn several
//! times has the same term each time, so it is computed once and multiplied by its count.

use super::{
    autograd::{self, GatheredRows},
    ops::{self, NodeViews},
    step::DeviceStep,
};
use crate::{
    Result,
    train::{backend::RATIO_EPSILON, recipe::Alignment},
};
use tch::Tensor;

/// Returns the loss, and adds its gradient.
pub fn loss(alignment: Alignment, step: &DeviceStep, vectors: &NodeViews, gradient: &NodeViews) -> Result<Tensor> {
    let counts = &step.batch_counts;
    let links = &step.batch_links;
    let items = GatheredRows::new(&vectors.items, &gradient.items, &step.batch_items)?;
    let affinities = affinities(&ops::normalized(&items.values)?, counts, f64::from(alignment.tau))?;

    let link_cells = links.layout.owners.f_mul_scalar(counts.numel() as i64)?.f_add(&links.targets)?;
    let link_terms = affinities.f_flatten(0, 1)?.f_index_select(0, &link_cells)?.f_mul(&links.weights)?;
    let numerators = counts.f_zeros_like()?.f_index_add(0, &links.layout.owners, &link_terms)?;
    let ratios = numerators.f_div(&ops::row_sums(&affinities)?)?;

    let logarithms = ratios.f_add_scalar(f64::from(RATIO_EPSILON))?.f_log()?;
    let draws = step.positives.numel() + step.negatives.numel();
    let loss = logarithms.f_dot(counts)?.f_mul_scalar(-f64::from(alignment.alpha) / draws as f64)?;
    autograd::scatter_gradients(loss, [&items])
}

/// For each pair of distinct items: a_ij for one draw i of the first, summed over the draws j of the second.
fn affinities(units: &Tensor, counts: &Tensor, tau: f64) -> Result<Tensor> {
    let exponents = units.f_div_scalar(tau)?.f_mm(&units.f_transpose(0, 1)?)?;
    let affinities = exponents.f_exp()?.f_mul(counts)?;
    // A draw has a_ii = 1 with itself, and a cosine of one with the other draws of the same item.
    let other_draws = counts.f_sub_scalar(1.0)?;
    let diagonal = other_draws.f_mul_scalar(tau.recip().exp())?.f_add_scalar(1.0)?;
    let main_diagonal = 0;
    Ok(affinities.f_diagonal_scatter(&diagonal, main_diagonal, 0, 1)?)
}

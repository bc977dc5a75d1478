//! Neighbourhood alignment over all items:
//!
//! ```text
//! alpha × (log D − mean_i log(1 + ½ Σ_j w_ij exp(cos(i, j) / tau)))
//! ```
//!
//! where j runs over i's neighbours, with weights w. The second term pulls neighbours together, and the first keeps all
//! items apart: D is the mean of exp(cos / tau) over all pairs, to second order. With m the mean of the items' unit
//! vectors u, and S the mean of u uᵀ, that takes a width × width matrix instead of the pairs:
//!
//! ```text
//! D = 1 + ‖m‖² / tau + ‖S‖² / (2 tau²)
//! ```

use super::{
    autograd::{self, GatheredRows},
    factory::TensorFactory,
    lists::{DeviceLinks, ListChunk},
    ops::{self, NodeViews},
};
use crate::{Result, train::recipe::Alignment};
use tch::{Kind, Tensor};

/// Returns the loss, and adds its gradient. The items' `vectors` have length one.
pub fn loss(alignment: Alignment, links: &DeviceLinks, vectors: &NodeViews, gradient: &NodeViews) -> Result<Tensor> {
    let mut attractions = Vec::new();
    for chunk in &links.layout.chunks {
        attractions.push(attraction(alignment, links, chunk, &vectors.items, &gradient.items)?);
    }
    let repulsion = repulsion(alignment, &vectors.items, &gradient.items)?;
    Ok(repulsion.f_add(&ops::sum_of_scalars(&attractions)?)?)
}

/// The second term, for one chunk of the items.
fn attraction(
    alignment: Alignment,
    links: &DeviceLinks,
    chunk: &ListChunk,
    items: &Tensor,
    gradient: &Tensor,
) -> Result<Tensor> {
    let source_rows = ops::slice(&links.layout.owners, &chunk.values)?;
    let target_rows = ops::slice(&links.targets, &chunk.values)?;
    let weights = ops::slice(&links.weights, &chunk.values)?;
    let sources = GatheredRows::new(items, gradient, &source_rows)?;
    let targets = GatheredRows::new(items, gradient, &target_rows)?;

    let cosines = ops::row_dots(&sources.values, &targets.values)?;
    let link_terms = cosines.f_div_scalar(f64::from(alignment.tau))?.f_exp()?.f_mul(&weights)?;
    let zeros = TensorFactory::beside(items).zeros(&[chunk.lists.len() as i64])?;
    let item_sums = zeros.f_index_add(0, &links.layout.owners_within(chunk)?, &link_terms)?;
    let logarithms = item_sums.f_div_scalar(2.0)?.f_log1p()?;

    let (item_count, _) = items.size2()?;
    let loss = ops::sum(&logarithms)?.f_mul_scalar(-f64::from(alignment.alpha) / item_count as f64)?;
    autograd::scatter_gradients(loss, [&sources, &targets])
}

/// The first term, alpha × log D.
fn repulsion(alignment: Alignment, items: &Tensor, gradient: &Tensor) -> Result<Tensor> {
    let tau = f64::from(alignment.tau);
    let (item_count, _) = items.size2()?;
    let units = autograd::leaf(items)?;

    let keep_dimension = false;
    let mean = units.f_mean_dim(0, keep_dimension, Kind::Float)?;
    let first_order = ops::sum(&mean.f_square()?)?.f_div_scalar(tau)?;
    let second_moments = units.f_transpose(0, 1)?.f_mm(&units)?.f_div_scalar(item_count as f64)?;
    let second_order = ops::sum(&second_moments.f_square()?)?.f_div_scalar(2.0 * tau * tau)?;
    let loss = first_order.f_add(&second_order)?.f_log1p()?.f_mul_scalar(f64::from(alignment.alpha))?;

    let [unit_gradient] = autograd::gradients(&loss, [&units])?;
    let _ = gradient.shallow_clone().f_add_(&unit_gradient)?;
    Ok(loss.f_detach()?)
}

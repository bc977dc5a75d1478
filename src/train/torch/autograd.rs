//! Autograd over one part of the model at a time, so that no graph spans the whole step.

use super::ops;
use crate::{Result, error};
use tch::Tensor;

/// The same numbers, as a new start for autograd.
pub fn leaf(tensor: &Tensor) -> Result<Tensor> {
    Ok(tensor.f_detach()?.f_set_requires_grad(true)?)
}

/// The gradient of a scalar with respect to each of `leaves`.
pub fn gradients<const N: usize>(loss: &Tensor, leaves: [&Tensor; N]) -> Result<[Tensor; N]> {
    let keep_graph = false;
    let create_graph = false;
    let found = Tensor::f_run_backward(&[loss], &leaves, keep_graph, create_graph)?;
    found.try_into().map_err(|_| error!(Internal, "autograd lost a gradient"))
}

/// The gradient of each of `leaves`, given that of an `output` computed from them.
pub fn backward<const N: usize>(
    output: &Tensor,
    output_gradient: &Tensor,
    leaves: [&Tensor; N],
) -> Result<[Tensor; N]> {
    // tch differentiates only scalars. By the chain rule, this one has the gradient that is wanted.
    let product = ops::sum(&output.f_mul(output_gradient)?)?;
    gradients(&product, leaves)
}

/// Some rows of a table, and the array that holds the table's gradient.
pub struct GatheredRows<'a> {
    /// A leaf, for a loss to be computed from.
    pub values: Tensor,
    rows: &'a Tensor,
    table_gradient: &'a Tensor,
}

impl<'a> GatheredRows<'a> {
    pub fn new(table: &Tensor, table_gradient: &'a Tensor, rows: &'a Tensor) -> Result<Self> {
        let values = leaf(&table.f_index_select(0, rows)?)?;
        Ok(Self { values, rows, table_gradient })
    }
}

/// Adds the gradient of `loss` to the tables that it was computed from, and returns it without its graph.
///
/// Starting from gathered rows keeps autograd from making a gradient as large as each whole table.
pub fn scatter_gradients<const N: usize>(loss: Tensor, inputs: [&GatheredRows; N]) -> Result<Tensor> {
    let found = gradients(&loss, inputs.map(|input| &input.values))?;
    for (input, gradient) in inputs.into_iter().zip(found) {
        ops::add_to_rows(input.table_gradient, input.rows, &gradient)?;
    }
    Ok(loss.f_detach()?)
}

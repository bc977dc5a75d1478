//! The TMLP paper's neighbourhood alignment: the mean, over a step's drawn items i, of
//!
//! ```text
//! −alpha × log(Σ_j w_ij a_ij / Σ_j a_ij + 1e-8)      a_ij = exp(cos(i, j) / tau), but a_ii = 1
//! ```
//!
//! where j also runs over the draws, and w are the weights of the items' neighbours. An item that is drawn several
//! times has the same term each time, so it is computed once and multiplied by its count.

use super::{
    contrast::{self, ContrastScratch, QueryProducts},
    gather::{self, UnitRows},
    ops,
};
use crate::{
    Matrix, Result,
    kernels::{float, vectorized},
    train::{backend::RATIO_EPSILON, plan::BatchItems, problem::Problem, recipe::Alignment},
};

#[derive(Default)]
pub struct BatchAlignmentScratch {
    items: UnitRows,
    contrast: ContrastScratch,
}

/// Returns the loss, and adds its gradient.
pub fn loss(
    alignment: Alignment,
    problem: &Problem,
    batch: &BatchItems,
    vectors: &Matrix,
    gradient: &mut Matrix,
    scratch: &mut BatchAlignmentScratch,
) -> Result<f64> {
    let BatchAlignmentScratch { items, contrast } = scratch;
    items.gather(ops::item_rows(problem, vectors), problem.width, &batch.items)?;

    let draw_weight = alignment.alpha / float::sum(&batch.counts);
    let inverse_tau = alignment.tau.recip();
    let term = |item: QueryProducts| item_loss(batch, item.index, draw_weight, inverse_tau, item.products);
    let loss = contrast::loss(&items.rows, &items.rows, term, contrast)?;

    // Each item is both a query and a key.
    let ContrastScratch { query_gradient: item_gradient, key_gradient, .. } = contrast;
    float::accumulate(item_gradient.values_mut(), 1.0, key_gradient.values());
    items.backward(item_gradient);
    gather::scatter(ops::item_rows_mut(problem, gradient), item_gradient, &batch.items);
    Ok(loss)
}

vectorized! {
    /// The terms of all draws of the batch's distinct item number `item`. `values` come in as its cosines with the
    /// distinct items, and go out as their gradient.
    fn item_loss(batch: &BatchItems, item: usize, draw_weight: f32, inverse_tau: f32, values: &mut [f32]) -> f32 {
        let links = batch.links.get(item);
        let weight = draw_weight * batch.counts[item];

        // Each value becomes a_ij, summed over the draws j of one item.
        for (value, count) in values.iter_mut().zip(&batch.counts) {
            *value = count * float::exp(inverse_tau * *value);
        }
        // A draw has a_ii = 1 with itself, and a cosine of one with the other draws of the same item.
        values[item] = 1.0 + (batch.counts[item] - 1.0) * inverse_tau.exp();
        let denominator = float::sum(values);
        let numerator: f32 = links.iter().map(|link| link.score * values[link.row as usize]).sum();
        let ratio = numerator / denominator;

        // The slope by cos(i, j) is proportional to a_ij × (1 − w_ij / ratio).
        let slope = weight * inverse_tau * ratio / (ratio + RATIO_EPSILON);
        float::scale(values, slope / denominator);
        for link in links {
            values[link.row as usize] *= 1.0 - link.score / ratio;
        }
        values[item] = 0.0;
        -weight * (ratio + RATIO_EPSILON).ln()
    }
}

//! The sampled softmax: the mean, over a step's interactions (u, i), of
//!
//! ```text
//! softplus(log Σ_j exp s(u, j) − s(u, i))      s(u, i) = (cos(u, i) + bias_i) / temperature
//! ```
//!
//! where j runs over the negatives that the whole step shares.

use super::{
    contrast::{self, ContrastScratch, QueryProducts},
    gather::{self, RowAddition, UnitRows},
    ops,
    scratch::ScratchMatrix,
};
use crate::{
    Matrix, Result,
    kernels::{float, vectorized},
    train::{plan::Step, problem::Problem, recipe::Softmax},
};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

/// A user's positives lie anywhere in memory, so the first few are fetched while the negatives are exponentiated.
const PREFETCHED_POSITIVES: usize = 4;

#[derive(Default)]
pub struct SoftmaxScratch {
    users: UnitRows,
    negatives: ScratchMatrix,
    negative_biases: Vec<f32>,
    /// For each interaction, how fast the loss falls as its cosine rises, as the bits of an f32. They are atomic only
    /// so that each thread may write those of its own users.
    pulls: Vec<AtomicU32>,
    contrast: ContrastScratch,
}

/// Returns the loss, and adds its gradient. The items' `vectors` have length one.
pub fn loss(
    softmax: Softmax,
    problem: &Problem,
    step: &Step,
    vectors: &Matrix,
    gradient: &mut Matrix,
    scratch: &mut SoftmaxScratch,
) -> Result<f64> {
    let SoftmaxScratch { users, negatives, negative_biases, pulls, contrast } = scratch;
    users.gather(ops::user_rows(problem, vectors), problem.width, &step.users)?;
    gather::gather(ops::item_rows(problem, vectors), problem.width, &step.negatives, negatives)?;
    negative_biases.clear();
    negative_biases.extend(step.negatives.iter().map(|&item| problem.biases[item as usize]));
    pulls.try_reserve(step.interactions().saturating_sub(pulls.len()))?;
    pulls.resize_with(step.interactions(), AtomicU32::default);

    let terms = SoftmaxTerms {
        problem,
        step,
        vectors,
        users: &users.rows,
        negative_biases,
        pulls,
        inverse_temperature: softmax.temperature.recip(),
        weight: (step.interactions() as f32).recip(),
    };
    let loss = contrast::loss(&users.rows, negatives, |user| terms.user_loss(user), contrast)?;

    users.backward(&mut contrast.query_gradient);
    gather::scatter(ops::user_rows_mut(problem, gradient), &contrast.query_gradient, &step.users);

    let item_gradient = ops::item_rows_mut(problem, gradient);
    gather::scatter(item_gradient, &contrast.key_gradient, &step.negatives);
    let towards_users = step.positives.pairs().zip(pulls.iter()).map(|((user, item), pull)| RowAddition {
        target_row: item,
        source_row: user as usize,
        factor: -f32::from_bits(pull.load(Relaxed)),
    });
    gather::scatter_scaled(item_gradient, &users.rows, towards_users);
    Ok(loss)
}

/// What every user's terms of the loss need.
struct SoftmaxTerms<'a> {
    problem: &'a Problem<'a>,
    step: &'a Step,
    vectors: &'a Matrix,
    /// The step's users, at length one.
    users: &'a ScratchMatrix,
    negative_biases: &'a [f32],
    pulls: &'a [AtomicU32],
    inverse_temperature: f32,
    /// Of one interaction in the mean.
    weight: f32,
}

impl SoftmaxTerms<'_> {
    fn item_vector(&self, item: u32) -> &[f32] {
        self.vectors.row(self.problem.item_node(item))
    }

    /// The terms of one user's interactions, which share the sum over the negatives.
    fn user_loss(&self, user: QueryProducts) -> f32 {
        let positives = self.step.positives.get(user.index);
        let pulls = &self.pulls[self.step.positives.range(user.index)];
        for &item in positives.iter().take(PREFETCHED_POSITIVES) {
            float::prefetch(self.item_vector(item));
        }
        let negatives = exponentiate(user.products, self.negative_biases, self.inverse_temperature);
        let log_sum = negatives.peak + negatives.sum.ln();

        let mut loss = 0.0;
        let mut total_pull = 0.0;
        for (&item, stored_pull) in positives.iter().zip(pulls) {
            let positive = self.item_vector(item);
            let cosine = float::score(self.users.row(user.index), positive);
            let margin = log_sum - self.inverse_temperature * (cosine + self.problem.biases[item as usize]);
            let pull = self.weight * self.inverse_temperature * float::sigmoid(margin);
            float::accumulate(user.gradient, -pull, positive);
            stored_pull.store(pull.to_bits(), Relaxed);
            loss += self.weight * ops::softplus(margin);
            total_pull += pull;
        }
        // The negatives are pushed away as hard as the positives are pulled in, each by its share of the sum.
        ops::scale(user.products, total_pull / negatives.sum);
        loss
    }
}

/// Σ exp(score) = `sum` × exp(`peak`), which can't overflow in this form.
struct ShiftedSum {
    /// The highest score.
    peak: f32,
    sum: f32,
}

vectorized! {
    /// Replaces each cosine by exp(score − peak).
    fn exponentiate(cosines: &mut [f32], biases: &[f32], inverse_temperature: f32) -> ShiftedSum {
        float::add_scaled(cosines, 1.0, biases);
        let peak = inverse_temperature * float::max_by(cosines, |value| value);
        for value in cosines.iter_mut() {
            *value = float::exp(inverse_temperature * *value - peak);
        }
        ShiftedSum { peak, sum: float::sum(cosines) }
    }
}

//! Bayesian personalised ranking: the sum, over a step's interactions (u, i) and their negatives j, of
//!
//! ```text
//! weight × softplus(score_scale × (u·j − u·i))
//! ```

use super::ops::softplus;
use crate::{
    Matrix,
    kernels::{float, vectorized},
    train::{plan::Step, problem::Problem, recipe::Bpr},
};

vectorized! {
    /// Returns the loss, and adds its gradient.
    pub fn loss(bpr: Bpr, weight: f32, problem: &Problem, step: &Step, vectors: &Matrix, gradient: &mut Matrix) -> f64 {
        let mut loss = 0.0;
        for (index, &user) in step.users.iter().enumerate() {
            let user = user as usize;
            let positive = problem.item_node(step.positives.values()[index]);
            let negative = problem.item_node(step.negatives[index]);

            let positive_score = float::dot(vectors.row(user), vectors.row(positive));
            let negative_score = float::dot(vectors.row(user), vectors.row(negative));
            let margin = bpr.score_scale * (negative_score - positive_score);
            loss += f64::from(weight * softplus(margin));

            let slope = weight * bpr.score_scale * float::sigmoid(margin);
            float::add_scaled(gradient.row_mut(user), slope, vectors.row(negative));
            float::add_scaled(gradient.row_mut(user), -slope, vectors.row(positive));
            float::add_scaled(gradient.row_mut(negative), slope, vectors.row(user));
            float::add_scaled(gradient.row_mut(positive), -slope, vectors.row(user));
        }
        loss
    }
}

//! The ranking losses, with their gradients.

use super::contrast::{self, Gathered, Gradients, scatter};
use crate::{
    Matrix, Result,
    kernels::{float, vectorized},
    train::{plan::Step, problem::Problem},
};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

#[inline(always)]
fn softplus(x: f32) -> f32 {
    x.max(0.0) + (-x.abs()).exp().ln_1p()
}

pub fn softmax(problem: &Problem, step: &Step, vectors: &Matrix, gradient: &mut Matrix) -> Result<f64> {
    let (users, items) = (0..problem.users, problem.users..problem.nodes());
    let queries = Gathered::units(vectors, 0, &step.users)?;
    let keys = vectors.select(&step.negatives.iter().map(|item| problem.users as u32 + item).collect::<Vec<_>>())?;
    let (sharpness, weight) = (problem.settings.temperature.recip(), (step.positives.values().len() as f32).recip());
    let biases: Vec<f32> = step.negatives.iter().map(|&item| problem.biases[item as usize]).collect();
    // How hard each positive pulls on its user, as the bits of an f32.
    let pulls: Vec<AtomicU32> = step.positives.values().iter().map(|_| AtomicU32::new(0)).collect();
    let Gradients { loss, mut of_queries, of_keys } =
        contrast::contrast(&queries.rows, &keys, |user, products, of_user| {
            let positive = |item: &u32| vectors.row(problem.users + *item as usize);
            step.positives.get(user).iter().take(4).for_each(|item| float::prefetch(positive(item)));
            let (peak, total) = exponentiate(products, &biases, sharpness);
            let (log_total, mut loss, mut pulled) = (peak + total.ln(), 0.0, 0.0);
            for (item, stored) in step.positives.get(user).iter().zip(&pulls[step.positives.range(user)]) {
                let margin = log_total
                    - sharpness
                        * (float::score(queries.rows.row(user), positive(item)) + problem.biases[*item as usize]);
                let pull = weight * sharpness * float::sigmoid(margin);
                contrast::add_scaled(of_user, -pull, positive(item));
                stored.store(pull.to_bits(), Relaxed);
                (loss, pulled) = (loss + weight * softplus(margin), pulled + pull);
            }
            scale(products, pulled / total);
            loss
        })?;
    queries.backward(&mut of_queries);
    scatter(gradient, users, &of_queries, step.users.iter().enumerate().map(|(at, &user)| (user, at, 1.0)));
    scatter(gradient, items.clone(), &of_keys, step.negatives.iter().enumerate().map(|(at, &item)| (item, at, 1.0)));
    let pulled = step
        .positives
        .pairs()
        .zip(&pulls)
        .map(|((user, item), pull)| (item, user as usize, -f32::from_bits(pull.load(Relaxed))));
    scatter(gradient, items, &queries.rows, pulled);
    Ok(loss)
}

vectorized! {
    /// Replaces each x by exp(sharpness × (x + bias) − peak), and returns the peak and the sum.
    fn exponentiate(values: &mut [f32], biases: &[f32], sharpness: f32) -> (f32, f32) {
        float::add_scaled(values, 1.0, biases);
        let peak = sharpness * float::max_by(values, |value| value);
        for value in values.iter_mut() {
            *value = float::exp(sharpness * *value - peak);
        }
        (peak, float::sum(values))
    }

    fn scale(values: &mut [f32], factor: f32) {
        float::scale(values, factor);
    }

    pub fn pairwise(users: usize, step: &Step, scale: f32, weight: f32, vectors: &Matrix, gradient: &mut Matrix) -> f64 {
        let mut loss = 0.0;
        for ((&user, &positive), &negative) in step.users.iter().zip(step.positives.values()).zip(&step.negatives) {
            let [user, positive, negative] = [user as usize, users + positive as usize, users + negative as usize];
            let margin = scale * (float::dot(vectors.row(user), vectors.row(negative)) - float::dot(vectors.row(user), vectors.row(positive)));
            let pull = weight * scale * float::sigmoid(margin);
            for (to, from, factor) in [(user, negative, pull), (user, positive, -pull), (negative, user, pull), (positive, user, -pull)] {
                float::add_scaled(gradient.row_mut(to), factor, vectors.row(from));
            }
            loss += f64::from(weight * softplus(margin));
        }
        loss
    }
}

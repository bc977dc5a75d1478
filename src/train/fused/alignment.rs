//! The neighbourhood alignment losses, with their gradients.

use super::{
    BLOCK, blocks,
    contrast::{self, Gathered, Gradients},
    share_of, sum_parts, tower,
};
use crate::{
    Matrix, Result,
    base::{
        linalg::{multiply, rows_of},
        lists::Lists,
        memory,
    },
    kernels::{float, vectorized},
    search::Hit,
    train::{
        plan::BatchItems,
        problem::{Problem, Regime},
    },
};
use faer::Accum;
use rayon::prelude::*;

#[derive(Default)]
pub struct Workspace {
    /// For each item, the `[item, edge]` of the edges that lead to it.
    incoming: Lists<[u32; 2]>,
    /// The loss's slope by each edge's cosine.
    slopes: Vec<f32>,
}

impl Workspace {
    pub fn new(problem: &Problem) -> Result<Self> {
        if problem.regime != Regime::Softmax || problem.alpha == 0.0 {
            return Ok(Self::default());
        }
        let incoming = problem.neighbors.pairs().zip(0..).map(|((item, link), edge)| (link.row, [item, edge]));
        Ok(Self {
            incoming: Lists::group(problem.items, incoming)?,
            slopes: memory::zeroed(problem.neighbors.values().len())?,
        })
    }

    pub fn over_catalog(&mut self, problem: &Problem, vectors: &Matrix, gradient: &mut Matrix) -> Result<f64> {
        let (width, alpha, sharpness) = (problem.width, problem.alpha, problem.settings.tau.recip());
        let share = (problem.items as f32).recip();
        let units = &vectors.values()[problem.users * width..];
        let mut moments = moments(problem, units)?;
        let (second, mean) = moments.values_mut().split_at_mut(width * width);
        let everyone =
            1.0 + sharpness * float::score(mean, mean) + sharpness.powi(2) * float::score(second, second) / 2.0;
        // These now give the denominator's gradient for a unit vector u: mean + u × second.
        float::scale(mean, 2.0 * share * alpha * sharpness / everyone);
        float::scale(second, 2.0 * share * alpha * sharpness.powi(2) / everyone);

        let (mut rest, mut parts) = (&mut self.slopes[..], Vec::new());
        for first in (0..problem.items).step_by(BLOCK) {
            let items = first..problem.items.min(first + BLOCK);
            let edges = problem.neighbors.range(items.end - 1).end - problem.neighbors.range(first).start;
            parts.push((items, rest.split_off_mut(..edges).unwrap_or_default()));
        }
        let closeness: Vec<f64> =
            parts.into_par_iter().map(|(items, slopes)| set_slopes(problem, units, items, slopes)).collect();

        blocks(&mut gradient.values_mut()[problem.users * width..], width).for_each(|(first, rows)| {
            multiply(rows, Accum::Add, rows_of(&units[first * width..][..rows.len()], width), rows_of(second, width));
            add_gradient(problem, self, units, mean, first, rows);
        });
        Ok(f64::from(alpha) * (f64::from(everyone.ln()) - f64::from(share) * closeness.iter().sum::<f64>()))
    }
}

/// The second moments of the items' unit vectors, with their mean as one more row.
fn moments(problem: &Problem, units: &[f32]) -> Result<Matrix> {
    let width = problem.width;
    let of_share = |units: &[f32]| {
        let mut sums = vec![0.0; (width + 1) * width];
        let (second, mean) = sums.split_at_mut(width * width);
        for units in units.chunks(BLOCK * width) {
            tower::add_columns(mean, units);
            multiply(second, Accum::Add, rows_of(units, width).transpose(), rows_of(units, width));
        }
        sums
    };
    let parts: Vec<_> = units.par_chunks(share_of(problem.items) * width).map(of_share).collect();
    let mut moments = Matrix::zeros(width + 1, width)?;
    sum_parts(moments.values_mut(), &parts);
    float::scale(moments.values_mut(), (problem.items as f32).recip());
    Ok(moments)
}

pub fn over_batch(problem: &Problem, batch: &BatchItems, vectors: &Matrix, gradient: &mut Matrix) -> Result<f64> {
    let units = Gathered::units(vectors, problem.users, &batch.items)?;
    let (weight, sharpness) = (problem.alpha / float::sum(&batch.counts), problem.settings.tau.recip());
    let Gradients { loss, mut of_queries, of_keys } =
        contrast::contrast(&units.rows, &units.rows, |item, cosines, _| {
            batch_row(item, batch.links.get(item), &batch.counts, weight * batch.counts[item], sharpness, cosines)
        })?;
    contrast::add_scaled(of_queries.values_mut(), 1.0, of_keys.values());
    units.backward(&mut of_queries);
    let entries = batch.items.iter().enumerate().map(|(at, &item)| (item, at, 1.0));
    contrast::scatter(gradient, problem.users..problem.nodes(), &of_queries, entries);
    Ok(loss)
}

vectorized! {
    /// Sets the slopes of these items' edges, and returns their part of the numerator.
    fn set_slopes(problem: &Problem, units: &[f32], items: std::ops::Range<usize>, slopes: &mut [f32]) -> f64 {
        let (sharpness, mut closeness, mut rest) = (problem.settings.tau.recip(), 0.0, slopes);
        for item in items {
            let links = problem.neighbors.get(item);
            let (slopes, mut total) = (rest.split_off_mut(..links.len()).unwrap_or_default(), 0.0);
            for (slope, link) in slopes.iter_mut().zip(links) {
                *slope = float::dot(&units[item * problem.width..][..problem.width], &units[link.row as usize * problem.width..]);
            }
            for (slope, link) in slopes.iter_mut().zip(links) {
                *slope = link.score * float::exp(sharpness * *slope);
                total += *slope;
            }
            float::scale(slopes, -problem.alpha / problem.items as f32 * sharpness / (2.0 + total));
            closeness += f64::from((total / 2.0).ln_1p());
        }
        closeness
    }

    /// Adds the mean's and the edges' part to the gradient of the items from `first` on.
    fn add_gradient(problem: &Problem, work: &Workspace, units: &[f32], mean: &[f32], first: usize, gradient: &mut [f32]) {
        for (item, of_unit) in (first..).zip(gradient.chunks_exact_mut(mean.len())) {
            float::add_scaled(of_unit, 1.0, mean);
            let outgoing = problem.neighbors.get(item).iter().zip(&work.slopes[problem.neighbors.range(item)]);
            float::add_rows(of_unit, units, outgoing.map(|(link, &slope)| (link.row, slope)));
            float::add_rows(of_unit, units, work.incoming.get(item).iter().map(|&[other, edge]| (other, work.slopes[edge as usize])));
        }
    }

    /// One distinct item's term of the paper's loss; its `cosines` become their gradient.
    fn batch_row(item: usize, links: &[Hit], counts: &[f32], weight: f32, sharpness: f32, cosines: &mut [f32]) -> f32 {
        for (value, count) in cosines.iter_mut().zip(counts) {
            *value = count * float::exp(sharpness * *value);
        }
        // An occurrence has similarity 0 to itself, and 1 to the item's other occurrences.
        cosines[item] = 1.0 + (counts[item] - 1.0) * sharpness.exp();
        let (everyone, near) = (float::sum(cosines), links.iter().map(|link| link.score * cosines[link.row as usize]).sum::<f32>());
        let ratio = near / everyone;
        let slope = weight * sharpness * ratio / (ratio + 1e-8);
        float::scale(cosines, slope / everyone);
        links.iter().for_each(|link| cosines[link.row as usize] *= 1.0 - link.score / ratio);
        cosines[item] = 0.0;
        -weight * (ratio + 1e-8).ln()
    }
}

//! The neighbourhood alignment losses, with their gradients.

use super::{
    BLOCK, blocks,
    contrast::{self, Gathered, Gradients},
    encode, share_of, sum_parts,
};
use crate::{
    Matrix, Result,
    base::{lists::Lists, memory},
    kernels::{
        float,
        linalg::{self, multiply, rows_of},
        vectorized,
    },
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
    units: Matrix,
    scales: Vec<f32>,
    /// For each item, the `[item, edge]` of the edges that lead to it.
    incoming: Lists<[u32; 2]>,
    /// The loss's slope by each edge's cosine.
    slopes: Vec<f32>,
}

impl Workspace {
    pub fn new(problem: &Problem) -> Result<Self> {
        if problem.regime != Regime::Softmax || problem.settings.alpha == 0.0 {
            return Ok(Self::default());
        }
        let incoming = problem.neighbors.pairs().zip(0..).map(|((item, link), edge)| (link.row, [item, edge]));
        Ok(Self {
            units: Matrix::zeros(problem.items, problem.width)?,
            scales: memory::zeroed(problem.items)?,
            incoming: Lists::group(problem.items, incoming)?,
            slopes: memory::zeroed(problem.neighbors.values().len())?,
        })
    }

    /// Sets the unit vectors, and returns their weighted second moments, with their mean as one more row.
    fn moments(&mut self, problem: &Problem, vectors: &[f32]) -> Result<Matrix> {
        let (width, share) = (problem.width, share_of(problem.items));
        let of_share = |(part, (units, scales)): (usize, (&mut [f32], &mut [f32]))| {
            let (mut sums, mut weighted) = (vec![0.0; (width + 1) * width], Vec::new());
            let (second, mean) = sums.split_at_mut(width * width);
            for (first, (units, scales)) in
                (part * share..).step_by(BLOCK).zip(units.chunks_mut(BLOCK * width).zip(scales.chunks_mut(BLOCK)))
            {
                units.copy_from_slice(&vectors[first * width..][..units.len()]);
                encode::to_unit(units, scales);
                weighted.resize(units.len(), 0.0);
                weigh(units, &problem.shares[first..], &mut weighted, mean);
                multiply(second, Accum::Add, rows_of(&weighted, width).transpose(), rows_of(units, width));
            }
            sums
        };
        let shares = self.units.values_mut().par_chunks_mut(share * width).zip(self.scales.par_chunks_mut(share));
        let (parts, mut moments): (Vec<_>, _) =
            (shares.enumerate().map(of_share).collect(), Matrix::zeros(width + 1, width)?);
        sum_parts(moments.values_mut(), &parts);
        Ok(moments)
    }

    pub fn over_catalog(&mut self, problem: &Problem, vectors: &Matrix, gradient: &mut Matrix) -> Result<f64> {
        let (width, alpha, sharpness) = (problem.width, problem.settings.alpha, problem.settings.tau.recip());
        let mut moments = self.moments(problem, &vectors.values()[problem.users * width..])?;
        let (second, mean) = moments.values_mut().split_at_mut(width * width);
        let everyone =
            1.0 + sharpness * float::score(mean, mean) + sharpness.powi(2) * float::score(second, second) / 2.0;
        // These now give the denominator's gradient for a unit vector u of share one: mean + u × second.
        float::scale(mean, 2.0 * alpha * sharpness / everyone);
        float::scale(second, 2.0 * alpha * sharpness.powi(2) / everyone);

        let (mut rest, mut parts) = (&mut self.slopes[..], Vec::new());
        for first in (0..problem.items).step_by(BLOCK) {
            let items = first..problem.items.min(first + BLOCK);
            let edges = problem.neighbors.range(items.end - 1).end - problem.neighbors.range(first).start;
            parts.push((items, rest.split_off_mut(..edges).unwrap_or_default()));
        }
        let units = &self.units;
        let closeness: Vec<f64> =
            parts.into_par_iter().map(|(items, slopes)| set_slopes(problem, units, items, slopes)).collect();

        blocks(&mut gradient.values_mut()[problem.users * width..], width).for_each_init(
            Vec::new,
            |of_units, (first, rows)| {
                let units = &self.units.values()[first * width..][..rows.len()];
                of_units.resize(rows.len(), 0.0);
                linalg::multiply(of_units, Accum::Replace, rows_of(units, width), rows_of(second, width));
                add_edges(problem, self, mean, first, of_units);
                encode::from_unit(units, &self.scales[first..][..rows.len() / width], of_units);
                contrast::add_scaled(rows, 1.0, of_units);
            },
        );
        Ok(f64::from(alpha) * (f64::from(everyone.ln()) - closeness.iter().sum::<f64>()))
    }
}

pub fn over_batch(problem: &Problem, batch: &BatchItems, vectors: &Matrix, gradient: &mut Matrix) -> Result<f64> {
    let units = Gathered::units(vectors, problem.users, &batch.items)?;
    let (weight, sharpness) = (problem.settings.alpha / float::sum(&batch.counts), problem.settings.tau.recip());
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
    /// Scales each row by its share, and adds the result to `mean`.
    fn weigh(units: &[f32], shares: &[f32], weighted: &mut [f32], mean: &mut [f32]) {
        for ((unit, share), weighted) in units.chunks_exact(mean.len()).zip(shares).zip(weighted.chunks_exact_mut(mean.len())) {
            for ((weighted, mean), value) in weighted.iter_mut().zip(&mut *mean).zip(unit) {
                *weighted = share * value;
                *mean += *weighted;
            }
        }
    }

    /// Sets the slopes of these items' edges, and returns their part of the numerator.
    fn set_slopes(problem: &Problem, units: &Matrix, items: std::ops::Range<usize>, slopes: &mut [f32]) -> f64 {
        let (sharpness, mut closeness, mut rest) = (problem.settings.tau.recip(), 0.0, slopes);
        for item in items {
            let links = problem.neighbors.get(item);
            let (slopes, mut total) = (rest.split_off_mut(..links.len()).unwrap_or_default(), 0.0);
            for (slope, link) in slopes.iter_mut().zip(links) {
                *slope = float::dot(units.row(item), units.row(link.row as usize));
            }
            for (slope, link) in slopes.iter_mut().zip(links) {
                *slope = link.score * float::exp(sharpness * *slope);
                total += *slope;
            }
            float::scale(slopes, -problem.settings.alpha * problem.shares[item] * sharpness / (2.0 + total));
            closeness += f64::from(problem.shares[item] * (total / 2.0).ln_1p());
        }
        closeness
    }

    /// Completes the gradient of the unit vectors from `first` on, which holds u × second.
    fn add_edges(problem: &Problem, work: &Workspace, mean: &[f32], first: usize, of_units: &mut [f32]) {
        for (item, of_unit) in (first..).zip(of_units.chunks_exact_mut(mean.len())) {
            let share = problem.shares[item];
            of_unit.iter_mut().zip(mean).for_each(|(value, mean)| *value = share * (*value + mean));
            let outgoing = problem.neighbors.get(item).iter().zip(&work.slopes[problem.neighbors.range(item)]);
            float::add_rows(of_unit, work.units.values(), outgoing.map(|(link, &slope)| (link.row, slope)));
            let incoming = work.incoming.get(item).iter().map(|&[other, edge]| (other, work.slopes[edge as usize]));
            float::add_rows(of_unit, work.units.values(), incoming);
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

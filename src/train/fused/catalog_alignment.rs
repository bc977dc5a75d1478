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
    ops,
    parallel::{BLOCK_ROWS, blocks, per_thread, sum_parts},
    scratch::ScratchMatrix,
};
use crate::{
    Matrix, Result,
    base::{
        linalg::{multiply, rows_of},
        lists::Lists,
        memory,
    },
    kernels::{float, vectorized},
    train::{problem::Problem, recipe::Alignment},
};
use bytemuck::{Pod, Zeroable};
use faer::Accum;
use rayon::prelude::*;
use std::{mem, ops::Range};

#[derive(Default)]
pub struct CatalogAlignmentScratch {
    /// For each item, the edges of `Problem::neighbors` that lead to it. The first step fills it.
    incoming: Lists<IncomingEdge>,
    /// For each edge, the loss's slope by the cosine of its ends.
    slopes: Vec<f32>,
    /// S, with m as one more row.
    moments: ScratchMatrix,
    /// Each thread's share of the sums behind `moments`.
    thread_sums: Vec<ScratchMatrix>,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct IncomingEdge {
    source: u32,
    edge: u32,
}

/// Returns the loss, and adds its gradient. The items' `vectors` have length one.
pub fn loss(
    alignment: Alignment,
    problem: &Problem,
    vectors: &Matrix,
    gradient: &mut Matrix,
    scratch: &mut CatalogAlignmentScratch,
) -> Result<f64> {
    if scratch.incoming.is_empty() {
        scratch.index_edges(problem)?;
    }
    let width = problem.width;
    let units = ops::item_rows(problem, vectors);
    let inverse_tau = alignment.tau.recip();
    let item_weight = (problem.items as f32).recip();

    scratch.set_moments(problem, units)?;
    let (second_moments, mean) = scratch.moments.values_mut().split_at_mut(width * width);
    let first_order = inverse_tau * float::score(mean, mean);
    let second_order = inverse_tau.powi(2) * float::score(second_moments, second_moments) / 2.0;
    let denominator = 1.0 + first_order + second_order;
    // Scaled like this, mean + u × second_moments is the gradient of alpha × log D for the item with the vector u.
    float::scale(mean, 2.0 * item_weight * alignment.alpha * inverse_tau / denominator);
    float::scale(second_moments, 2.0 * item_weight * alignment.alpha * inverse_tau.powi(2) / denominator);

    let attraction = set_slopes(alignment, problem, units, &mut scratch.slopes);

    let edges = EdgeSlopes { incoming: &scratch.incoming, slopes: &scratch.slopes };
    blocks(ops::item_rows_mut(problem, gradient), width).for_each(|(first, rows)| {
        let block_units = rows_of(&units[first * width..][..rows.len()], width);
        multiply(rows, Accum::Add, block_units, rows_of(second_moments, width));
        add_mean_and_neighbors(problem, &edges, units, mean, first, rows);
    });
    Ok(f64::from(alignment.alpha) * (f64::from(denominator.ln()) - f64::from(item_weight) * attraction))
}

impl CatalogAlignmentScratch {
    fn index_edges(&mut self, problem: &Problem) -> Result<()> {
        let edges = problem.neighbors.pairs().zip(0..);
        let by_target = edges.map(|((source, link), edge)| (link.row, IncomingEdge { source, edge }));
        self.slopes = memory::zeroed(problem.neighbors.values().len())?;
        self.incoming = Lists::group(problem.items, by_target)?;
        Ok(())
    }

    fn set_moments(&mut self, problem: &Problem, units: &[f32]) -> Result<()> {
        let width = problem.width;
        let shares = units.par_chunks(per_thread(problem.items) * width);
        self.thread_sums.resize_with(shares.len(), ScratchMatrix::default);
        shares.zip(&mut self.thread_sums).try_for_each(|(units, sums)| sum_moments(units, width, sums))?;

        self.moments.reshape(width + 1, width)?;
        sum_parts(self.moments.values_mut(), self.thread_sums.iter().map(ScratchMatrix::values));
        float::scale(self.moments.values_mut(), (problem.items as f32).recip());
        Ok(())
    }
}

/// Sets `sums` to Σ u uᵀ, with Σ u as one more row.
fn sum_moments(units: &[f32], width: usize, sums: &mut ScratchMatrix) -> Result<()> {
    sums.reshape(width + 1, width)?;
    sums.values_mut().fill(0.0);
    let (outer_products, vector_sum) = sums.values_mut().split_at_mut(width * width);
    for block in units.chunks(BLOCK_ROWS * width) {
        ops::add_column_sums(vector_sum, block);
        let block = rows_of(block, width);
        multiply(outer_products, Accum::Add, block.transpose(), block);
    }
    Ok(())
}

/// Sets every edge's slope, and returns Σ_i log(1 + ½ Σ_j w_ij exp(cos(i, j) / tau)).
fn set_slopes(alignment: Alignment, problem: &Problem, units: &[f32], mut slopes: &mut [f32]) -> f64 {
    // Items have different numbers of edges, so the slopes are cut by hand where each block of items ends.
    let offsets = problem.neighbors.offsets();
    let mut tasks = Vec::new();
    for first in (0..problem.items).step_by(BLOCK_ROWS) {
        let end = problem.items.min(first + BLOCK_ROWS);
        let edges = (offsets[end] - offsets[first]) as usize;
        tasks.push((first..end, take_front(&mut slopes, edges)));
    }
    let block_sums: Vec<f64> = tasks
        .into_par_iter()
        .map(|(items, slopes)| set_block_slopes(alignment, problem, units, items, slopes))
        .collect();
    block_sums.iter().sum()
}

/// Splits off the first `count` of `values`.
#[inline(always)]
fn take_front<'a>(values: &mut &'a mut [f32], count: usize) -> &'a mut [f32] {
    let (front, rest) = mem::take(values).split_at_mut(count);
    *values = rest;
    front
}

struct EdgeSlopes<'a> {
    incoming: &'a Lists<IncomingEdge>,
    slopes: &'a [f32],
}

vectorized! {
    /// [`set_slopes`] for some items. `slopes` has the edges that leave them.
    fn set_block_slopes(
        alignment: Alignment,
        problem: &Problem,
        units: &[f32],
        items: Range<usize>,
        slopes: &mut [f32],
    ) -> f64 {
        let width = problem.width;
        let inverse_tau = alignment.tau.recip();
        let mut remaining = slopes;
        let mut attraction = 0.0;
        for item in items {
            let links = problem.neighbors.get(item);
            let slopes = take_front(&mut remaining, links.len());
            let unit = &units[item * width..][..width];
            // Each slope starts as its edge's cosine, then becomes its term of the sum, and is scaled last.
            for (slope, link) in slopes.iter_mut().zip(links) {
                *slope = float::dot(unit, &units[link.row as usize * width..]);
            }
            let mut sum = 0.0;
            for (slope, link) in slopes.iter_mut().zip(links) {
                *slope = link.score * float::exp(inverse_tau * *slope);
                sum += *slope;
            }
            float::scale(slopes, -alignment.alpha / problem.items as f32 * inverse_tau / (2.0 + sum));
            attraction += f64::from((sum / 2.0).ln_1p());
        }
        attraction
    }

    /// For the items from `first` on, adds `mean` and the gradient of their edges in both directions.
    fn add_mean_and_neighbors(
        problem: &Problem,
        edges: &EdgeSlopes,
        units: &[f32],
        mean: &[f32],
        first: usize,
        gradient: &mut [f32],
    ) {
        for (item, gradient) in (first..).zip(gradient.chunks_exact_mut(problem.width)) {
            float::add_scaled(gradient, 1.0, mean);

            let outgoing = problem.neighbors.get(item).iter().zip(&edges.slopes[problem.neighbors.range(item)]);
            float::add_rows(gradient, units, outgoing.map(|(link, &slope)| (link.row, slope)));

            let incoming = edges.incoming.get(item).iter();
            float::add_rows(gradient, units, incoming.map(|link| (link.source, edges.slopes[link.edge as usize])));
        }
    }
}

//! Products with Â, and LayerGCN's refinement of them.

use super::parallel::blocks;
use crate::{
    Matrix,
    base::lists::Lists,
    kernels::{float, vectorized},
    train::{backend::MIN_LENGTH_IN_COSINE, plan::LabelFilter, problem::Problem},
};
use rayon::prelude::*;

/// Counting one node's edges is so little work that a task takes at least this many nodes.
const MIN_NODES_PER_TASK: usize = 4096;
/// Neighbours that are summed at a time. The sum passes over them once for each group of columns, so they should be few
/// enough to stay in the cache.
const NEIGHBOR_CHUNK: usize = 32;

/// Â, which is never built: each edge's weight comes from its label and the degrees of its ends.
pub struct NormalizedAdjacency<'a> {
    pub adjacency: &'a Lists<u32>,
    pub labels: &'a [u16],
    /// One for each edge; empty if all are one.
    pub edge_weights: &'a [f32],
    pub filter: LabelFilter,
    /// From [`set_degree_scales`].
    pub degree_scales: &'a [f32],
}

/// Sets each node's scale to one over the square root of the total weight of its visible edges.
pub fn set_degree_scales(problem: &Problem, labels: &[u16], filter: LabelFilter, scales: &mut [f32]) {
    scales.par_iter_mut().enumerate().with_min_len(MIN_NODES_PER_TASK).for_each(|(node, scale)| {
        let edges = problem.adjacency.range(node);
        let shown = labels[edges.clone()].iter().map(|&label| filter.shows(label));
        let degree = match problem.edge_weights.get(edges) {
            Some(weights) => shown.zip(weights).map(|(is_shown, weight)| f32::from(is_shown) * weight).sum(),
            None => shown.filter(|&is_shown| is_shown).count() as f32,
        };
        *scale = degree.max(1.0).sqrt().recip();
    });
}

pub fn propagate(graph: &NormalizedAdjacency, input: &Matrix, plus: Option<&Matrix>, output: &mut Matrix) {
    let tasks = blocks(output.values_mut(), input.width());
    tasks.for_each(|(first, output)| propagate_block(graph, input, plus, first, output));
}

pub fn refine(epsilon: f32, layer: &Matrix, ego: &Matrix, refined: &mut Matrix, total: &mut Matrix) {
    let width = ego.width();
    let tasks = blocks(refined.values_mut(), width).zip(blocks(total.values_mut(), width));
    tasks.for_each(|((first, refined), (_, total))| refine_block(epsilon, layer, ego, first, refined, total));
}

pub fn refine_backward(epsilon: f32, layer: &Matrix, ego: &Matrix, gradient: &mut Matrix, ego_gradient: &mut Matrix) {
    let width = ego.width();
    let tasks = blocks(gradient.values_mut(), width).zip(blocks(ego_gradient.values_mut(), width));
    tasks.for_each(|((first, gradient), (_, ego_gradient))| {
        refine_block_backward(epsilon, layer, ego, first, gradient, ego_gradient);
    });
}

/// Between a node's row of a layer and its row of the ego layer.
struct Angle {
    layer_length: f32,
    ego_length: f32,
    cosine: f32,
}

impl Angle {
    #[inline(always)]
    fn between(layer: &[f32], ego: &[f32]) -> Self {
        let layer_length = float::dot(layer, layer).sqrt().max(MIN_LENGTH_IN_COSINE);
        let ego_length = float::dot(ego, ego).sqrt().max(MIN_LENGTH_IN_COSINE);
        let cosine = float::dot(layer, ego) / (layer_length * ego_length);
        Self { layer_length, ego_length, cosine }
    }
}

// Each of these works on the block of nodes that starts at `first`.
vectorized! {
    fn propagate_block(
        graph: &NormalizedAdjacency,
        input: &Matrix,
        plus: Option<&Matrix>,
        first: usize,
        output: &mut [f32],
    ) {
        let filter = graph.filter;
        let mut visible = [(0, 0.0); NEIGHBOR_CHUNK];
        for (node, output) in (first..).zip(output.chunks_exact_mut(input.width())) {
            if let Some(plus) = plus {
                // Adding zero keeps the compiler from calling memcpy, which is slower for so short a row.
                for (output, plus) in output.iter_mut().zip(plus.row(node)) {
                    *output = plus + 0.0;
                }
            } else {
                output.fill(0.0);
            }
            let neighbors = graph.adjacency.get(node).chunks(NEIGHBOR_CHUNK);
            let labels = graph.labels[graph.adjacency.range(node)].chunks(NEIGHBOR_CHUNK);
            let mut edge_weights = graph.edge_weights.get(graph.adjacency.range(node)).unwrap_or_default().chunks(NEIGHBOR_CHUNK);
            for (neighbors, labels) in neighbors.zip(labels) {
                let edge_weights = edge_weights.next().unwrap_or(&[1.0; NEIGHBOR_CHUNK]);
                // Hidden edges come at random, so each is written and then overwritten instead of being branched on.
                let mut count = 0;
                for ((&neighbor, &label), edge_weight) in neighbors.iter().zip(labels).zip(edge_weights) {
                    let weight = edge_weight * graph.degree_scales[node] * graph.degree_scales[neighbor as usize];
                    visible[count] = (neighbor, weight);
                    count += usize::from(filter.shows(label));
                }
                float::add_rows(output, input.values(), visible[..count].iter().copied());
            }
        }
    }

    fn refine_block(epsilon: f32, layer: &Matrix, ego: &Matrix, first: usize, refined: &mut [f32], total: &mut [f32]) {
        let width = ego.width();
        let rows = refined.chunks_exact_mut(width).zip(total.chunks_exact_mut(width));
        for (node, (refined, total)) in (first..).zip(rows) {
            let factor = Angle::between(layer.row(node), ego.row(node)).cosine + epsilon;
            for ((refined, total), value) in refined.iter_mut().zip(total).zip(layer.row(node)) {
                *refined = factor * value;
                *total += *refined;
            }
        }
    }

    fn refine_block_backward(
        epsilon: f32,
        layer: &Matrix,
        ego: &Matrix,
        first: usize,
        gradient: &mut [f32],
        ego_gradient: &mut [f32],
    ) {
        let width = ego.width();
        let rows = gradient.chunks_exact_mut(width).zip(ego_gradient.chunks_exact_mut(width));
        for (node, (gradient, ego_gradient)) in (first..).zip(rows) {
            let layer = layer.row(node);
            let ego = ego.row(node);
            let Angle { layer_length, ego_length, cosine } = Angle::between(layer, ego);
            // The gradient of cos(a, b) with respect to a is b / (|a| |b|) − a cos(a, b) / |a|².
            let cosine_slope = float::dot(gradient, layer);
            let across = cosine_slope / (layer_length * ego_length);
            let along_layer = cosine_slope * cosine / layer_length.powi(2);
            let along_ego = cosine_slope * cosine / ego_length.powi(2);
            let gradients = gradient.iter_mut().zip(ego_gradient);
            for ((gradient, ego_gradient), (layer, ego)) in gradients.zip(layer.iter().zip(ego)) {
                *gradient = (cosine + epsilon) * *gradient + across * ego - along_layer * layer;
                *ego_gradient += across * layer - along_ego * ego;
            }
        }
    }
}

//! Products with Â, which is never built: each edge's weight comes from its label and its ends' degrees.

use crate::{
    Matrix,
    base::lists::Lists,
    kernels::{float, vectorized},
    train::{backend::SHORTEST_IN_COSINE, plan::Edges},
};
use rayon::prelude::*;

pub struct Graph<'a> {
    pub adjacency: &'a Lists<u32>,
    pub labels: &'a [u16],
    pub edges: Edges,
    pub scales: &'a [f32],
}

#[inline(always)]
fn visible(label: u16, (own, dropped): (u32, u32)) -> bool {
    (u32::from(label) != own) & (u32::from(label) < dropped)
}

pub fn set_scales(adjacency: &Lists<u32>, labels: &[u16], edges: Edges, scales: &mut [f32]) {
    let hides = edges.hides();
    scales.par_iter_mut().enumerate().with_min_len(4096).for_each(|(node, scale)| {
        let degree = labels[adjacency.range(node)].iter().filter(|&&label| visible(label, hides)).count();
        *scale = (degree.max(1) as f32).sqrt().recip();
    });
}

/// The lengths of two rows, and their cosine.
#[inline(always)]
fn angle(layer: &[f32], ego: &[f32]) -> (f32, f32, f32) {
    let length = |row: &[f32]| float::dot(row, row).sqrt().max(SHORTEST_IN_COSINE);
    let (layer_length, ego_length) = (length(layer), length(ego));
    (layer_length, ego_length, float::dot(layer, ego) / (layer_length * ego_length))
}

vectorized! {
    /// Fills the rows from `first` on.
    pub fn propagate(graph: &Graph, input: &Matrix, plus: Option<&Matrix>, first: usize, output: &mut [f32]) {
        let (hides, mut links) = (graph.edges.hides(), Vec::new());
        for (node, output) in (first..).zip(output.chunks_exact_mut(input.width())) {
            match plus {
                // A loop is quicker than a call to copy so short a row.
                Some(plus) => output.iter_mut().zip(plus.row(node)).for_each(|(output, plus)| *output = plus + 0.0),
                None => output.fill(0.0),
            }
            let range = graph.adjacency.range(node);
            // A few rows at a time, so that wide rows are still in the cache for their later columns.
            for (others, labels) in graph.adjacency.values()[range.clone()].chunks(32).zip(graph.labels[range].chunks(32)) {
                links.resize(32, (0, 0.0));
                let mut count = 0;
                for (&other, &label) in others.iter().zip(labels) {
                    links[count] = (other, graph.scales[node] * graph.scales[other as usize]);
                    count += usize::from(visible(label, hides));
                }
                float::add_rows(output, input.values(), links[..count].iter().copied());
            }
        }
    }

    pub fn refine(layer: &Matrix, ego: &Matrix, epsilon: f32, first: usize, refined: &mut [f32], total: &mut [f32]) {
        let rows = refined.chunks_exact_mut(ego.width()).zip(total.chunks_exact_mut(ego.width()));
        for (node, (refined, total)) in (first..).zip(rows) {
            let factor = angle(layer.row(node), ego.row(node)).2 + epsilon;
            for ((refined, total), value) in refined.iter_mut().zip(total).zip(layer.row(node)) {
                *refined = factor * value;
                *total += *refined;
            }
        }
    }

    pub fn refine_backward(layer: &Matrix, ego: &Matrix, epsilon: f32, first: usize, gradient: &mut [f32], of_ego: &mut [f32]) {
        let rows = gradient.chunks_exact_mut(ego.width()).zip(of_ego.chunks_exact_mut(ego.width()));
        for (node, (gradient, of_ego)) in (first..).zip(rows) {
            let (layer, ego) = (layer.row(node), ego.row(node));
            let ((layer_length, ego_length, cosine), of_cosine) = (angle(layer, ego), float::dot(gradient, layer));
            let across = of_cosine / (layer_length * ego_length);
            let (along_layer, along_ego) = (of_cosine * cosine / layer_length.powi(2), of_cosine * cosine / ego_length.powi(2));
            for ((gradient, of_ego), (layer, ego)) in gradient.iter_mut().zip(of_ego).zip(layer.iter().zip(ego)) {
                *gradient = (cosine + epsilon) * *gradient + across * ego - along_layer * layer;
                *of_ego += across * layer - along_ego * ego;
            }
        }
    }
}

//! Topological pruning: keeping the edges whose ends have the most informative overlap of neighbourhoods.

use super::sparse::{self, Sparse};
use crate::{
    Result,
    base::{
        job::Job,
        memory, random,
        settings::{Marginals, Pruning},
    },
};
use rand::RngExt;
use rayon::prelude::*;

/// Mutual information is rounded to this many parts, so that values which differ only by the order of a sum tie.
const RESOLUTION: f64 = 1e12;

/// An item's row of the fused graph.
#[derive(Clone, Copy)]
struct Neighborhood {
    size: f64,
    /// The chance that an item is in it.
    marginal: f64,
}

/// The mutual information of "is in `a`" and "is in `b`", over `items` items of which `shared` are in both.
fn mutual_information(items: f64, shared: f64, a: Neighborhood, b: Neighborhood) -> f64 {
    let term = |count: f64, if_independent: f64| {
        let joint = count / items;
        if count > 0.0 { joint * (joint / if_independent).ln() } else { 0.0 }
    };
    term(shared, a.marginal * b.marginal)
        + term(a.size - shared, a.marginal * (1.0 - b.marginal))
        + term(b.size - shared, (1.0 - a.marginal) * b.marginal)
        + term(items - a.size - b.size + shared, (1.0 - a.marginal) * (1.0 - b.marginal))
}

fn neighborhood(graph: &Sparse, row: usize, marginals: Marginals) -> Neighborhood {
    let (columns, weights) = sparse::row(graph, row);
    let size = columns.len() as f64;
    let mass = match marginals {
        Marginals::Weighted => weights.iter().sum(),
        Marginals::Count => size,
    };
    Neighborhood { size, marginal: mass / graph.rows() as f64 }
}

/// The paper's measure of an edge.
fn topological_similarity(graph: &Sparse, neighborhoods: &[Neighborhood], row: usize, other: usize) -> f64 {
    let (own, _) = sparse::row(graph, row);
    let (theirs, _) = sparse::row(graph, other);
    let shared = theirs.iter().filter(|item| own.binary_search(item).is_ok()).count();
    let information = mutual_information(graph.rows() as f64, shared as f64, neighborhoods[row], neighborhoods[other]);
    (information * RESOLUTION).round()
}

pub fn prune(graph: &Sparse, job: &Job) -> Result<Sparse> {
    let settings = &job.settings;
    let neighborhoods = memory::collect((0..graph.rows()).map(|row| neighborhood(graph, row, settings.marginals)))?;
    let kept_edges = |row: usize| {
        job.check()?;
        let mut random = random::stream(settings.seed, "pruning", row as u64);
        let (columns, weights) = sparse::row(graph, row);
        let mut ranked = Vec::new();
        for (&other, &weight) in columns.iter().zip(weights) {
            if other as usize == row {
                continue;
            }
            let merit = match settings.pruning {
                Pruning::Topological => topological_similarity(graph, &neighborhoods, row, other as usize),
                Pruning::Random | Pruning::None => random.random(),
            };
            ranked.push((merit, (row as u32, other, weight)));
        }
        if settings.pruning != Pruning::None {
            ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
            ranked.truncate(settings.keep);
        }
        Ok(ranked.into_iter().map(|(_, edge)| edge).collect())
    };
    let kept: Vec<Vec<_>> = memory::par_try_collect((0..graph.rows()).into_par_iter().map(kept_edges))?;
    sparse::from_edges(graph.rows(), kept.iter().flatten().copied())
}

/// The paper's test of robustness: each edge is redirected at random with the chance `corruption`.
pub fn corrupt(graph: Sparse, job: &Job) -> Result<Sparse> {
    if job.settings.corruption == 0.0 {
        return Ok(graph);
    }
    let mut random = random::stream(job.settings.seed, "corruption", 0);
    let mut edges = memory::with_capacity(graph.nnz())?;
    for (row, mut other, weight) in sparse::edges(&graph) {
        if row != other && random.random_bool(job.settings.corruption) {
            other = random.random_range(0..graph.rows() as u32);
        }
        edges.push((row, other, weight));
    }
    sparse::from_edges(graph.rows(), edges.iter().copied())
}

#[cfg(test)]
mod tests {
    use super::{Neighborhood, mutual_information};

    #[test]
    fn identical_neighbourhoods_share_their_whole_entropy_and_independent_ones_nothing() {
        let tenth = Neighborhood { size: 10.0, marginal: 0.1 };
        let entropy = -(0.1f64 * 0.1f64.ln() + 0.9 * 0.9f64.ln());
        assert!((mutual_information(100.0, 10.0, tenth, tenth) - entropy).abs() < 1e-12);
        assert!(mutual_information(100.0, 1.0, tenth, tenth).abs() < 1e-12);
    }
}

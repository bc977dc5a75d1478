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

/// The mutual information of "is in one neighbourhood" and "is in the other", over `items` items.
fn mutual_information(items: f64, both: f64, [size_a, size_b]: [f64; 2], [p_a, p_b]: [f64; 2]) -> f64 {
    let cells = [
        (both, p_a * p_b),
        (size_a - both, p_a * (1.0 - p_b)),
        (size_b - both, (1.0 - p_a) * p_b),
        (items - size_a - size_b + both, (1.0 - p_a) * (1.0 - p_b)),
    ];
    let term = |(count, independent): (f64, f64)| {
        if count > 0.0 { count / items * (count / items / independent).ln() } else { 0.0 }
    };
    cells.into_iter().map(term).sum()
}

pub fn prune(graph: &Sparse, job: &Job) -> Result<Sparse> {
    let (settings, items) = (&job.settings, graph.rows() as f64);
    let marginal = |(columns, weights): (&[u32], &[f64])| match settings.marginals {
        Marginals::Weighted => weights.iter().sum::<f64>() / items,
        Marginals::Count => columns.len() as f64 / items,
    };
    let marginals = memory::collect((0..graph.rows()).map(|row| marginal(sparse::row(graph, row))))?;
    let kept_of = |row: usize| {
        job.check()?;
        let ((own, weights), mut random) =
            (sparse::row(graph, row), random::stream(settings.seed, "pruning", row as u64));
        let mut merit = |other: usize| match settings.pruning {
            Pruning::Topological => {
                let theirs = sparse::row(graph, other).0;
                let both = theirs.iter().filter(|item| own.binary_search(item).is_ok()).count() as f64;
                let sizes = [own.len() as f64, theirs.len() as f64];
                // Rounding makes ties of values that differ only by the order of a sum.
                (mutual_information(items, both, sizes, [marginals[row], marginals[other]]) * 1e12).round()
            }
            Pruning::Random | Pruning::None => random.random(),
        };
        let others = own.iter().zip(weights).filter(|(other, _)| **other as usize != row);
        let mut ranked: Vec<_> = others.map(|(&other, &weight)| (merit(other as usize), other, weight)).collect();
        if settings.pruning != Pruning::None {
            ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
            ranked.truncate(settings.keep);
        }
        Ok(ranked.into_iter().map(|(_, other, weight)| (row as u32, other, weight)).collect())
    };
    let kept = (0..graph.rows()).into_par_iter().map(kept_of).collect::<Result<Vec<Vec<_>>>>()?;
    sparse::from_edges(graph.rows(), kept.iter().flatten().copied())
}

/// The paper's test of robustness: each edge is redirected at random with the chance `corruption`.
pub fn corrupt(graph: Sparse, job: &Job) -> Result<Sparse> {
    if job.settings.corruption == 0.0 {
        return Ok(graph);
    }
    let mut random = random::stream(job.settings.seed, "corruption", 0);
    let mut edges = memory::with_capacity(graph.nnz())?;
    edges.extend(sparse::edges(&graph).map(|(row, other, weight)| {
        let redirected = row != other && random.random_bool(job.settings.corruption);
        (row, if redirected { random.random_range(0..graph.rows() as u32) } else { other }, weight)
    }));
    sparse::from_edges(graph.rows(), edges.iter().copied())
}

#[cfg(test)]
mod tests {
    use super::mutual_information;

    #[test]
    fn identical_neighbourhoods_share_their_whole_entropy_and_independent_ones_nothing() {
        let entropy = -(0.1f64 * 0.1f64.ln() + 0.9 * 0.9f64.ln());
        assert!((mutual_information(100.0, 10.0, [10.0; 2], [0.1; 2]) - entropy).abs() < 1e-12);
        assert!(mutual_information(100.0, 1.0, [10.0; 2], [0.1; 2]).abs() < 1e-12);
    }
}

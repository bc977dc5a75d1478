//! Judging the weights between epochs.

use super::problem::Problem;
use crate::{
    Matrix, Result,
    base::{job::Job, lists::Lists},
    data::truth::Truth,
    eval::metrics::{HEADLINE, Metrics},
    kernels::float,
    search::{self, Embeddings, Index, Usage},
};
use rayon::prelude::*;

/// The users that an epoch is judged by, and what they went on to choose.
#[derive(Clone, Copy)]
pub struct Validation<'a> {
    pub truth: &'a Truth,
    pub users: &'a [u32],
}

impl Validation<'_> {
    /// `rankings` has a list for each of the users.
    pub fn recall(&self, rankings: &Lists<u32>) -> f64 {
        let mut total = 0.0;
        for (ranking, &user) in rankings.iter().zip(self.users) {
            total += Metrics::of(ranking.iter().copied(), self.truth.0.get(user as usize), HEADLINE).recall;
        }
        total / self.users.len() as f64
    }
}

/// Each of the users' best `count` unseen items, by the exact search that serving uses.
pub fn rank_on_cpu(problem: &Problem, vectors: &Matrix, users: &[u32], count: usize, job: &Job) -> Result<Lists<u32>> {
    let mut queries = vectors.select(users)?;
    // Biases are in the units of a cosine.
    if !problem.biases.is_empty() {
        queries.par_iter_mut().for_each(|query| {
            float::normalize(query);
        });
    }
    let item_vectors = Matrix::from_slice(&vectors.values()[problem.users * vectors.width()..], vectors.width())?;
    let index = Index::build(Embeddings { vectors: item_vectors, biases: problem.biases.clone() }, Usage::Once, job)?;
    let is_unseen =
        |query: usize, item: u32| problem.histories.get(users[query] as usize).binary_search(&item).is_err();
    let hits = search::each(&index, &queries, |_| count, is_unseen, job)?;
    Lists::group(users.len(), hits.pairs().map(|(query, hit)| (query, hit.row)))
}

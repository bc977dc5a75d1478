//! Judging the weights between epochs.

use super::{
    learned_items::LearnedItems,
    problem::Problem,
    unsold::{self, Unsold},
};
use crate::{
    Matrix, Result,
    base::{job::Job, lists::Lists},
    data::truth::Truth,
    eval::metrics::{HEADLINE, Metrics},
    kernels::float,
    model::popularity::Popularity,
    search::{self, Embeddings, Index, Usage},
};
use rayon::prelude::*;

/// The users that an epoch is judged by, and what they went on to choose.
#[derive(Clone, Copy)]
pub struct Validation<'a> {
    pub truth: &'a Truth,
    pub users: &'a [u32],
    /// `None` if the items that are learned are all that is served.
    pub whole_catalog: Option<WholeCatalog<'a>>,
}

/// What it takes to rank the catalog that will be served, with its unsold items, from the vectors of an epoch.
#[derive(Clone, Copy)]
pub struct WholeCatalog<'a> {
    pub learned_items: &'a LearnedItems,
    pub unsold: &'a Unsold,
    /// By the catalog's rows.
    pub histories: &'a Lists<u32>,
    pub temperature: f32,
}

impl WholeCatalog<'_> {
    /// As [`rank_on_cpu`], by the catalog's rows.
    pub fn rank(
        &self,
        problem: &Problem,
        vectors: &Matrix,
        users: &[u32],
        count: usize,
        job: &Job,
    ) -> Result<Lists<u32>> {
        let mut items = self.learned_items.all_items(vectors, &problem.biases)?;
        let exposure = unsold::usual_exposures(&Popularity::count(self.histories, items.vectors.rows())?).unsold;
        self.unsold.place(&mut items, exposure, self.temperature, |_| Ok(()))?;
        rank(items, vectors, self.histories, users, count, job)
    }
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
    let item_vectors = Matrix::from_slice(&vectors.values()[problem.users * vectors.width()..], vectors.width())?;
    let items = Embeddings { vectors: item_vectors, biases: problem.biases.clone() };
    rank(items, vectors, problem.histories, users, count, job)
}

/// `vectors` start with the users'.
fn rank(
    items: Embeddings,
    vectors: &Matrix,
    histories: &Lists<u32>,
    users: &[u32],
    count: usize,
    job: &Job,
) -> Result<Lists<u32>> {
    let mut queries = vectors.select(users)?;
    // Biases are in the units of a cosine.
    if !items.biases.is_empty() {
        queries.par_iter_mut().for_each(|query| {
            float::normalize(query);
        });
    }
    let index = Index::build(items, Usage::Once, job)?;
    let is_unseen = |query: usize, item: u32| histories.get(users[query] as usize).binary_search(&item).is_err();
    let hits = search::each(&index, &queries, |_| count, is_unseen, job)?;
    Lists::group(users.len(), hits.pairs().map(|(query, hit)| (query, hit.row)))
}

//! Ranking for the validation users between epochs.

use super::problem::Problem;
use crate::{
    Matrix, Result,
    base::{job::Job, lists::Lists},
    model::artifact::{BIAS_INPUT, serve_user},
    search::{self, Index},
};
use rayon::prelude::*;

/// Each of the users' best `count` unseen items, by the exact search that serving uses.
pub fn rank_on_cpu(problem: &Problem, vectors: &Matrix, users: &[u32], count: usize, job: &Job) -> Result<Lists<u32>> {
    let (width, mut queries) = (vectors.width(), vectors.select(users)?);
    let mut items = Matrix::from_slice(&vectors.values()[problem.users * width..], width)?;
    if !problem.biases.is_empty() {
        queries.par_iter_mut().for_each(serve_user);
        items.iter_mut().zip(&problem.biases).for_each(|(item, bias)| item[width - 1] = bias / BIAS_INPUT);
    }
    let (index, histories) = (Index::build(items, &|slot| slot as u32, None, job)?, problem.histories);
    let unseen = |query: usize, item: u32| histories.get(users[query] as usize).binary_search(&item).is_err();
    let hits = search::each(job.settings.isa()?, &index, &queries, |_| count, unseen, job)?;
    Lists::group(users.len(), hits.pairs().map(|(query, hit)| (query, hit.row)))
}

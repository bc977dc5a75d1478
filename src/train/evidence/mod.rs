//! What is added to the learned vectors' similarity: each item's popularity, and sparse links from a user's history.
//!
//! A score is a weighted sum of signals. The weights are fitted on validation, and the sum is then folded into what
//! serving reads: the lengths of the items' vectors, their biases, and one table of positive links.

mod links;
mod solver;

use super::validation::Validation;
use crate::{
    ItemGraph, Matrix, Result,
    base::{job::Job, lists::Lists, memory},
    data::catalog::ABSENT,
    graph::neighbors::Finder,
    kernels::float,
    model::{artifact::Users, placement::LinkWeights, record::Figures},
    search::{Embeddings, Hit},
};
use links::Links;
use rayon::prelude::*;
use solver::{Case, Sign, Signal};

/// The signals that need no links, with their weights when there is nothing to fit on.
const ITEM_SIGNALS: [(&str, f32); 4] =
    [("cosine", 7.0), ("cosine.popularity", 0.0), ("popularity", 0.5), ("popularity.squared", 0.05)];
/// A straight line fitted to typical items must not turn a rare one's vector around, so it keeps this share of the length.
const SHORTEST_SHARE: f32 = 0.125;
/// Users whose cases one task builds, with one table of places.
const USERS_PER_TASK: usize = 1024;

pub struct Evidence {
    /// The log of each item's number of users, less that of a typical interaction's item. So a weight means the same on any data.
    popularity: Vec<f32>,
    units: Matrix,
    links: Links,
}

impl Evidence {
    /// `vectors` are the items', and `counts` their numbers of users.
    pub fn new(
        histories: &Lists<u32>,
        counts: &[u32],
        mut vectors: Matrix,
        graph: &ItemGraph,
        finder: &Finder,
        job: &Job,
    ) -> Result<Self> {
        vectors.par_iter_mut().for_each(|vector| {
            float::normalize(vector);
        });
        let level = |count: u32| f64::from(count.max(1)).ln();
        let total: f64 = counts.iter().map(|&count| f64::from(count) * level(count)).sum();
        let typical = total / histories.values().len() as f64;
        let popularity = memory::collect(counts.iter().map(|&count| (level(count) - typical) as f32))?;
        let links = Links::new(histories, counts, &vectors, graph, finder, job)?;
        Ok(Self { popularity, units: vectors, links })
    }

    fn signals(&self) -> Vec<Signal> {
        let own =
            ITEM_SIGNALS.into_iter().map(|(name, usual)| Signal { name: name.to_owned(), usual, sign: Sign::Any });
        own.chain(self.links.signals()).collect()
    }

    /// The weights of `known` in the order of the signals, with the usual ones for those that it lacks.
    pub fn weights(&self, known: &Figures) -> Vec<f32> {
        let weight = |signal: &Signal| known.get(&signal.name).map_or(signal.usual, |&weight| weight as f32);
        self.signals().iter().map(weight).collect()
    }

    pub fn named(&self, weights: &[f32]) -> Figures {
        self.signals().into_iter().zip(weights).map(|(signal, &weight)| (signal.name, weight.into())).collect()
    }

    /// The items as they are served.
    pub fn embeddings(&self, weights: &[f32]) -> Result<Embeddings> {
        let &[cosine, cosine_by_popularity, linear, squared, ..] = weights else {
            unreachable!("there are four signals")
        };
        let mut vectors = Matrix::from_slice(self.units.values(), self.units.width())?;
        vectors.par_iter_mut().zip(&self.popularity).for_each(|(vector, popularity)| {
            let length = cosine + cosine_by_popularity * popularity;
            float::scale(vector, length.max(SHORTEST_SHARE * cosine));
        });
        let biases = memory::collect(self.popularity.iter().map(|level| linear * level + squared * level * level))?;
        Ok(Embeddings { vectors, biases })
    }

    pub fn links(&self, weights: &[f32], most: usize, job: &Job) -> Result<Lists<Hit>> {
        self.links.combine(&weights[ITEM_SIGNALS.len()..], most, job)
    }

    /// How strongly a new item is linked to its anchors.
    pub fn link_weights(&self, weights: &[f32]) -> LinkWeights {
        self.links.for_new_items(&weights[ITEM_SIGNALS.len()..])
    }

    /// `candidates` has a list for each validation user.
    pub fn fit(&self, candidates: &Lists<u32>, validation: Validation, users: &Users, job: &Job) -> Result<Vec<f32>> {
        let signals = self.signals();
        let cases_from = |first: usize| {
            job.check()?;
            let mut places = memory::collect(std::iter::repeat_n(ABSENT, self.units.rows()))?;
            let mut cases = Vec::new();
            for at in first..candidates.len().min(first + USERS_PER_TASK) {
                let user = validation.users[at] as usize;
                let candidates = candidates.get(at);
                let wanted = validation.truth.0.get(user);
                let chosen: Vec<usize> = (0..candidates.len()).filter(|&at| wanted.contains(&candidates[at])).collect();
                if !chosen.is_empty() {
                    let values = self.values(users, user, candidates, signals.len(), &mut places);
                    cases.push(Case { values, chosen, worth: (wanted.len() as f32).recip() });
                }
            }
            Ok(cases)
        };
        let tasks = (0..candidates.len()).into_par_iter().step_by(USERS_PER_TASK);
        let groups: Vec<Vec<Case>> = tasks.map(cases_from).collect::<Result<_>>()?;
        let cases: Vec<Case> = groups.into_iter().flatten().collect();
        solver::solve(&cases, &signals, job)
    }

    /// The value of each signal for each candidate. `places` is all [`ABSENT`] before and after.
    fn values(&self, users: &Users, user: usize, candidates: &[u32], signals: usize, places: &mut [u32]) -> Vec<f32> {
        let mut values = vec![0.0; candidates.len() * signals];
        for (place, &item) in candidates.iter().enumerate() {
            places[item as usize] = place as u32;
            let cosine = float::score(users.vectors.row(user), self.units.row(item as usize));
            let popularity = self.popularity[item as usize];
            let own = [cosine, cosine * popularity, popularity, popularity * popularity];
            values[place * signals..][..own.len()].copy_from_slice(&own);
        }
        let history = users.histories.get(user);
        let scale = (history.len().max(1) as f32).sqrt().recip();
        for &item in history {
            self.links.each(
                item,
                |row| places[row as usize] != ABSENT,
                |row, signal, value| {
                    values[places[row as usize] as usize * signals + ITEM_SIGNALS.len() + signal] += scale * value;
                },
            );
        }
        for &item in candidates {
            places[item as usize] = ABSENT;
        }
        values
    }
}

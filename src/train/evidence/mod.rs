//! What is added to the learned vectors' similarity: each item's popularity, and sparse links from a user's history.
//!
//! A score is a weighted sum of signals. The weights are fitted on validation, and the sum is then folded into the two
//! things that serving reads: the items' vectors, whose last number becomes a bias, and one table of positive links.

mod fit;
mod links;

use crate::{
    ItemGraph, Matrix, Result,
    base::{job::Job, lists::Lists, memory},
    graph::neighbors::Finder,
    kernels::float,
    model::{artifact::BIAS_INPUT, content::LinkWeights, record::Figures},
    search::Hit,
};
use links::Links;
use rayon::prelude::*;

/// A signal's name, its weight when there is nothing to fit on, and the sign that its weight must have, if any.
struct Signal {
    name: String,
    usual: f32,
    sign: f32,
}

/// The signals of one item: two that multiply its cosine with the user, and two of its own.
const ITEM_SIGNALS: [(&str, f32); 4] =
    [("cosine", 7.0), ("cosine.popularity", 0.0), ("popularity", 0.5), ("popularity.squared", 0.05)];
const SCALING: usize = 2;

pub struct Evidence {
    /// The values of [`ITEM_SIGNALS`] for each item, without the cosine.
    items: Vec<[f32; ITEM_SIGNALS.len()]>,
    units: Matrix,
    links: Links,
}

impl Evidence {
    /// `vectors` are the items', with zero as their last number. `counts` are their numbers of users.
    pub fn new(
        histories: &Lists<u32>,
        counts: &[u32],
        mut vectors: Matrix,
        graph: &ItemGraph,
        finder: &Finder,
        job: &Job,
    ) -> Result<Self> {
        vectors.par_iter_mut().for_each(|vector| _ = float::normalize(vector));
        // Popularity is taken relative to a typical interaction's item, so that weights mean the same on any data.
        let level = |count: u32| f64::from(count.max(1)).ln();
        let typical =
            counts.iter().map(|&count| f64::from(count) * level(count)).sum::<f64>() / histories.values().len() as f64;
        let items = memory::collect(
            counts.iter().map(|&count| (level(count) - typical) as f32).map(|above| [1.0, above, above, above * above]),
        )?;
        Ok(Self { items, links: Links::new(histories, counts, &vectors, graph, finder, job)?, units: vectors })
    }

    fn signals(&self) -> Vec<Signal> {
        let own = ITEM_SIGNALS.into_iter().map(|(name, usual)| Signal { name: name.to_owned(), usual, sign: 0.0 });
        own.chain(self.links.signals()).collect()
    }

    /// The weights of `known` in the order of the signals, with the usual ones for those that it lacks.
    pub fn weights(&self, known: &Figures) -> Vec<f32> {
        self.signals()
            .iter()
            .map(|signal| known.get(&signal.name).map_or(signal.usual, |&weight| weight as f32))
            .collect()
    }

    pub fn named(&self, weights: &[f32]) -> Figures {
        self.signals().into_iter().zip(weights).map(|(signal, &weight)| (signal.name, weight.into())).collect()
    }

    /// The items' vectors as served.
    pub fn vectors(&self, weights: &[f32]) -> Result<Matrix> {
        let (mut vectors, (scaling, adding)) =
            (Matrix::from_slice(self.units.values(), self.units.width())?, weights.split_at(SCALING));
        vectors.par_iter_mut().zip(&self.items).for_each(|(vector, values)| {
            // A straight line fitted to typical items must not turn a rare one's vector around.
            float::scale(vector, float::dot(&values[..SCALING], scaling).max(scaling[0] / 8.0));
            vector[vector.len() - 1] = float::dot(&values[SCALING..], adding) / BIAS_INPUT;
        });
        Ok(vectors)
    }

    pub fn links(&self, weights: &[f32], job: &Job) -> Result<Lists<Hit>> {
        self.links.combine(&weights[ITEM_SIGNALS.len()..], job)
    }

    /// How strongly a new item is linked to its anchors.
    pub fn link_weights(&self, weights: &[f32]) -> LinkWeights {
        self.links.for_new_items(&weights[ITEM_SIGNALS.len()..])
    }
}

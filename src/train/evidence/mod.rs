//! What is added to the learned vectors' similarity: each item's popularity and trend, and sparse links from a user's
//! history.
//!
//! A score is a weighted sum of signals. The weights are fitted on validation, and the sum is then folded into what
//! serving reads: the lengths of the items' vectors, their biases, and one table of positive links.

mod links;
pub mod solver;

use super::prepare::Prepared;
use crate::{
    Matrix, Result,
    base::{job::Job, lists::Lists, memory},
    data::{
        assortment::ABSENT,
        log::{Choices, Log},
    },
    kernels::float,
    model::{
        placement::LinkWeights,
        popularity::Popularity,
        recency::{Directions, Recency, WeightedHistory},
        record::Figures,
        signals::{self, SHORTEST_LENGTH},
    },
    search::{Embeddings, Hit},
};
use links::Links;
use rayon::prelude::*;
use solver::{Sign, Signal};

/// The weights of [`signals::NAMES`] when there is nothing to fit on.
const TIMELESS_WEIGHTS: [f32; signals::TIMELESS] = [7.0, 0.0, 0.5, 0.05];
/// The same for a log with times, in which the trend takes popularity's place.
const TIMED_WEIGHTS: [f32; signals::NAMES.len()] = [5.0, 0.0, 0.0, 0.0, 0.8, 0.0];
/// While fitting, two more signals say what turning the user's vector towards each of its [`Directions`] would add.
pub const TURNS: usize = 2;

/// A straight line fitted to typical items must not turn a rare one's vector around, so it keeps this share of the length.
const SHORTEST_SHARE: f32 = 0.125;

/// In a query for similar items, a link's closeness counts this many times as much as a cosine. The tenth neighbour in
/// all modalities then gains a whole cosine, so neighbours come before items that only share users.
const LIKENESS_GAIN: f32 = 12.0;

pub struct Evidence {
    /// The log of each item's number of users, less that of a typical interaction's item. So a weight means the same on any data.
    popularity: Vec<f32>,
    /// The log of each item's forecast, less that of a typical coming interaction's item. Empty without times.
    trends: Vec<f32>,
    units: Matrix,
    links: Links,
}

/// Buffers for working out one user's signals at a time.
pub struct SignalScratch {
    /// Each item's place among the candidates; all [`ABSENT`] between users.
    places: Vec<u32>,
    directions: Directions,
    query: Vec<f32>,
}

impl Evidence {
    /// `demand` and `vectors` are the items'.
    pub fn new(
        prepared: &Prepared,
        log: &Log,
        choices: &Choices,
        demand: &Popularity,
        mut vectors: Matrix,
        job: &Job,
    ) -> Result<Self> {
        vectors.par_iter_mut().for_each(|vector| {
            float::normalize(vector);
        });
        let counts = &demand.counts;
        let typical = demand.typical;
        let popularity = memory::collect(counts.iter().map(|&count| (count.max(1) as f32).ln() - typical.users))?;
        // An item that nobody has chosen gets the lowest of the others'.
        let odds = &demand.forecasts.odds;
        let lowest = odds.iter().copied().filter(|&odds| odds > 0.0).fold(f32::MAX, f32::min);
        let trends = memory::collect(odds.iter().map(|odds| odds.max(lowest).ln() - typical.odds))?;
        let links = Links::new(prepared, log, choices, counts, &vectors, job)?;
        Ok(Self { popularity, trends, units: vectors, links })
    }

    /// The usual weight of each signal that needs no links.
    fn own_signals(&self) -> &'static [f32] {
        if self.trends.is_empty() { &TIMELESS_WEIGHTS } else { &TIMED_WEIGHTS }
    }

    pub fn signals(&self) -> Vec<Signal> {
        let own = signals::NAMES.iter().zip(self.own_signals());
        let own = own.map(|(&name, &usual)| Signal { name: name.to_owned(), usual, sign: Sign::Any });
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

    /// An item's signals that need no links, in their order, given its cosine with the user's vector.
    fn own_values(&self, item: usize, cosine: f32) -> [f32; signals::NAMES.len()] {
        signals::values(cosine, self.popularity[item], self.trends.get(item).copied().unwrap_or(0.0))
    }

    /// The items as they are served.
    pub fn embeddings(&self, weights: &[f32]) -> Result<Embeddings> {
        let own_weights = &weights[..self.own_signals().len()];
        // A score is a straight line in the cosine: the bias is its start, and the vector's length its slope.
        let score = |item: usize, cosine: f32| float::dot(own_weights, &self.own_values(item, cosine));
        let biases = memory::collect((0..self.units.rows()).map(|item| score(item, 0.0)))?;
        let shortest = SHORTEST_LENGTH.max(SHORTEST_SHARE * cosine_weight(weights));
        let mut vectors = Matrix::from_slice(self.units.values(), self.units.width())?;
        vectors.par_iter_mut().enumerate().for_each(|(item, vector)| {
            let length = score(item, 1.0) - biases[item];
            float::scale(vector, length.max(shortest));
        });
        Ok(Embeddings { vectors, biases })
    }

    pub fn links(&self, weights: &[f32], most: usize, job: &Job) -> Result<Lists<Hit>> {
        self.links.combine(&weights[self.own_signals().len()..], most, job)
    }

    /// The links by content alone, strong enough to put an item's neighbours before those that only share its users.
    pub fn likeness(&self, weights: &[f32], job: &Job) -> Result<Lists<Hit>> {
        self.links.by_content(LIKENESS_GAIN * cosine_weight(weights), job)
    }

    /// The weights for a log that says little about what goes together: `confidence` of the usual ones, and the rest
    /// of those that rank by popularity, or by the trend.
    pub fn cautious_weights(&self, confidence: f32) -> Figures {
        let leading = if self.trends.is_empty() { "popularity" } else { "trend" };
        let weight =
            |signal: &Signal| confidence * signal.usual + (1.0 - confidence) * f32::from(signal.name == leading);
        self.named(&self.signals().iter().map(weight).collect::<Vec<_>>())
    }

    /// How strongly a new item is linked to its anchors.
    pub fn link_weights(&self, weights: &[f32]) -> LinkWeights {
        self.links.for_new_items(&weights[self.own_signals().len()..])
    }

    pub fn scratch(&self) -> Result<SignalScratch> {
        let places = memory::collect(std::iter::repeat_n(ABSENT, self.units.rows()))?;
        Ok(SignalScratch { places, directions: Directions::default(), query: Vec::new() })
    }

    /// A row for each candidate, with the value of each signal and then of the [`TURNS`]. `learned` is the user's
    /// learned vector, and `history` has been weighed by `recency`.
    pub fn values(
        &self,
        learned: &[f32],
        history: &WeightedHistory,
        recency: Recency,
        candidates: &[u32],
        scratch: &mut SignalScratch,
    ) -> Vec<f32> {
        let SignalScratch { places, directions, query } = scratch;
        directions.set(history, self.units.width(), |row| self.units.row(row as usize));
        learned.clone_into(query);
        recency.turn(query, directions);

        let own_count = self.own_signals().len();
        let width = own_count + self.links.signal_count() + TURNS;
        let mut values = vec![0.0; candidates.len() * width];
        for (place, (&item, row)) in candidates.iter().zip(values.chunks_exact_mut(width)).enumerate() {
            places[item as usize] = place as u32;
            let cosine_with = |vector: &[f32]| float::score(vector, self.units.row(item as usize));
            row[..own_count].copy_from_slice(&self.own_values(item as usize, cosine_with(query))[..own_count]);
            let of_learned = cosine_with(learned);
            let turns = [&directions.lately, &directions.overall].map(|direction| cosine_with(direction) - of_learned);
            row[width - TURNS..].copy_from_slice(&turns);
        }
        for item in history.chosen() {
            let weight = history.scale * item.weight;
            let is_candidate = |row: u32| places[row as usize] != ABSENT;
            self.links.each(item.row, is_candidate, |row, signal, value| {
                values[places[row as usize] as usize * width + own_count + signal] += weight * value;
            });
        }
        for &item in candidates {
            places[item as usize] = ABSENT;
        }
        values
    }
}

/// The length of a typical item's vector.
pub fn cosine_weight(weights: &[f32]) -> f32 {
    weights[0].max(SHORTEST_LENGTH)
}

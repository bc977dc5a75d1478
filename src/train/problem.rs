//! What the trainer learns from, in the form that its steps use.

use super::recipe::Recipe;
use crate::{
    Matrix, Result,
    base::{
        job::Job,
        lists::Lists,
        memory,
        settings::{Architecture, Preset, Settings},
    },
    graph::{
        co_occurrence::CoOccurrence,
        sparse::{self, Sparse},
    },
    model::tower::Encoder,
    search::Hit,
};

/// In the default preset, each item's closest items by co-occurrence join its neighbours with this weight.
const CO_OCCURRENCE_WEIGHT: f64 = 0.075;
const CO_OCCURRENCE_NEIGHBORS: usize = 10;
/// `alpha=auto` is this over the interactions per item, up to a limit.
const ALPHA_TIMES_DENSITY: f32 = 65.0;
const LARGEST_ALPHA: f32 = 6.0;
/// An item keeps at most this many neighbours of several hops.
const FARTHER_NEIGHBORS: usize = 100;

/// How the losses are taken.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Regime {
    /// A few large steps: a softmax against shared negatives, and alignment over all items.
    Softmax,
    /// The papers': many small steps of BPR, and alignment over the batch's items.
    Pairwise,
}

impl Regime {
    pub fn of(settings: &Settings) -> Self {
        if settings.model == Architecture::Tmlp && settings.preset == Preset::Default {
            Self::Softmax
        } else {
            Self::Pairwise
        }
    }
}

/// Users and items are *nodes*: the users first, then the items.
pub struct Problem<'a> {
    pub recipe: &'a Recipe,
    pub settings: &'a Settings,
    pub regime: Regime,
    pub users: usize,
    pub items: usize,
    /// The width of a node's vector.
    pub width: usize,
    pub encoder: &'a Encoder,
    /// One matrix for each tower.
    pub inputs: &'a [&'a Matrix],
    pub histories: &'a Lists<u32>,
    /// Each node's neighbours. The first half of the edges are the interactions, in the order of `histories`.
    pub adjacency: Lists<u32>,
    /// For each edge of the second half, its twin in the first.
    pub twins: Vec<u32>,
    /// The alignment loss's weighted neighbours of each item.
    pub neighbors: Lists<Hit>,
    /// The weight of the alignment loss.
    pub alpha: f32,
    /// What is added to each item's cosine, so that the vectors needn't learn popularity. Only for a softmax.
    pub biases: Vec<f32>,
}

/// An item's bias, in the units of a cosine.
pub fn bias(users: usize, settings: &Settings) -> f32 {
    settings.popularity * settings.temperature * (users as f32).ln_1p()
}

impl<'a> Problem<'a> {
    pub fn new(
        recipe: &'a Recipe,
        histories: &'a Lists<u32>,
        pruned: &Sparse,
        encoder: &'a Encoder,
        inputs: &'a [&'a Matrix],
        job: &'a Job,
    ) -> Result<Self> {
        let (settings, users, items, count) = (&job.settings, histories.len(), pruned.rows(), histories.values().len());
        let outward = histories.pairs().map(|(user, item)| (user, users as u32 + item));
        let adjacency = Lists::group(users + items, outward.clone().chain(outward.map(|(user, item)| (item, user))))?;
        let twins = Lists::group(items, histories.values().iter().copied().zip(0u32..))?;
        let regime = Regime::of(settings);
        // Alignment is a prior on each item, so it gives way as the items' own interactions grow.
        let alpha = settings.alpha.0.unwrap_or((ALPHA_TIMES_DENSITY * items as f32 / count as f32).min(LARGEST_ALPHA));
        let biases =
            twins.iter().filter(|_| regime == Regime::Softmax).map(|edges| bias(edges.len(), settings)).collect();
        let neighbors = match regime {
            _ if alpha == 0.0 => Lists::default(),
            Regime::Softmax => {
                let close = CoOccurrence::new(histories, items)?.nearest(CO_OCCURRENCE_NEIGHBORS, job)?;
                let close = sparse::from_links(&close)?.map(|_| CO_OCCURRENCE_WEIGHT);
                sparse::to_links(&(&within_hops(pruned, settings.hops)? + &close))?
            }
            Regime::Pairwise => {
                let mut looped = &within_hops(pruned, settings.hops)? + &Sparse::eye(items);
                for mut row in looped.outer_iterator_mut() {
                    let total: f64 = row.data().iter().sum();
                    row.map_inplace(|weight| weight / total);
                }
                sparse::to_links(&looped)?
            }
        };
        let (width, twins) =
            (encoder.width + recipe.id_width(encoder), memory::collect(twins.values().iter().copied())?);
        Ok(Self {
            recipe,
            settings,
            regime,
            users,
            items,
            width,
            encoder,
            inputs,
            histories,
            adjacency,
            twins,
            neighbors,
            alpha,
            biases,
        })
    }

    pub fn nodes(&self) -> usize {
        self.users + self.items
    }

    /// Whether rows are scaled to length one before aggregation, as TMLP does.
    pub fn unit_rows(&self) -> bool {
        self.settings.model == Architecture::Tmlp
    }
}

/// A + A² + … + A^hops, without its diagonal.
fn within_hops(graph: &Sparse, hops: usize) -> Result<Sparse> {
    (1..hops).try_fold(graph.clone(), |reach, _| {
        let farther = graph + &(graph * &reach);
        let strongest = |_: &mut (), item: usize, links: &mut Vec<Hit>| {
            let (rows, weights) = sparse::row(&farther, item);
            links.extend(
                rows.iter()
                    .zip(weights)
                    .filter(|(row, _)| **row as usize != item)
                    .map(|(&row, &weight)| Hit { row, score: weight as f32 }),
            );
            Hit::keep_best(links, FARTHER_NEIGHBORS);
            Ok(())
        };
        sparse::from_links(&sparse::build_rows(graph.rows(), || Ok(()), strongest)?)
    })
}

//! What the trainer learns from, in the form that its steps use.

use super::{
    choice_weights::ChoiceWeights,
    recipe::{Alignment, AlignmentScope, Ranking, Recipe},
};
use crate::{
    Matrix, Result,
    base::{job::Job, lists::Lists, memory},
    data::log::Choices,
    graph::{
        co_occurrence::CoOccurrence,
        sparse::{self, Sparse},
    },
    model::tower::Encoder,
    search::Hit,
};

/// Alignment over the catalog also pulls an item towards this many of its closest items by shared users, which is as
/// many as pruning keeps by default.
const CO_OCCURRENCE_NEIGHBORS: usize = 10;
/// The weight of each of those, on the scale of the item graph's own edges. By default an edge weighs 0.1 if every
/// modality has it, and 0.05 if only one of two equal modalities does.
const CO_OCCURRENCE_WEIGHT: f64 = 0.075;
/// With several hops, an item keeps only this many neighbours, since their number grows exponentially with the hops.
pub const MAX_MULTI_HOP_NEIGHBORS: usize = 100;

/// Users and items are *nodes*: the users first, then the items.
pub struct Problem<'a> {
    pub recipe: &'a Recipe,
    pub users: usize,
    pub items: usize,
    /// The width of a node's vector.
    pub width: usize,
    pub encoder: &'a Encoder,
    /// One matrix for each tower.
    pub inputs: &'a [&'a Matrix],
    /// Each user's items, sorted. An interaction's number is its position in these lists.
    pub histories: &'a Lists<u32>,
    /// Each node's neighbours. The first half of the edges are the interactions, in order; the second half are the same
    /// edges reversed, from items to users.
    pub adjacency: Lists<u32>,
    /// One for each edge; empty if all are one.
    pub edge_weights: Vec<f32>,
    pub weights: ChoiceWeights,
    /// For each edge of the second half, the interaction that it reverses.
    pub reversed_interactions: Vec<u32>,
    /// The alignment loss's weighted neighbours of each item. Empty without alignment.
    pub neighbors: Lists<Hit>,
    /// What is added to each item's cosine, so that the vectors needn't learn popularity. Empty without a softmax.
    pub biases: Vec<f32>,
}

impl<'a> Problem<'a> {
    pub fn new(
        recipe: &'a Recipe,
        choices: &'a Choices,
        pruned: &Sparse,
        encoder: &'a Encoder,
        inputs: &'a [&'a Matrix],
        job: &'a Job,
    ) -> Result<Self> {
        let items = pruned.rows();
        let histories = &choices.items;
        let adjacency = adjacency(histories, items)?;
        let weights =
            if recipe.weighs_choices { ChoiceWeights::new(choices, items)? } else { ChoiceWeights::default() };
        let interactions_by_item = Lists::group(items, histories.values().iter().copied().zip(0u32..))?;
        let biases = match recipe.ranking {
            Ranking::Softmax(softmax) => {
                let expected_targets = |own: &[u32]| own.iter().map(|&at| weights.target_chance(at as usize)).sum();
                memory::collect(interactions_by_item.iter().map(|own| softmax.bias(expected_targets(own))))?
            }
            Ranking::Bpr(_) => Vec::new(),
        };
        let neighbors = match recipe.alignment {
            Some(alignment) => alignment_neighbors(alignment, pruned, choices, job)?,
            None => Lists::default(),
        };
        Ok(Self {
            recipe,
            users: histories.len(),
            items,
            width: encoder.width + recipe.id_width(encoder),
            encoder,
            inputs,
            histories,
            adjacency,
            edge_weights: weights.of_edges(interactions_by_item.values())?,
            weights,
            reversed_interactions: memory::collect(interactions_by_item.values().iter().copied())?,
            neighbors,
            biases,
        })
    }

    pub fn nodes(&self) -> usize {
        self.users + self.items
    }

    pub fn interactions(&self) -> usize {
        self.histories.values().len()
    }

    pub fn item_node(&self, item: u32) -> usize {
        self.users + item as usize
    }

    /// Whether a score is a cosine plus the item's bias, instead of a dot product.
    pub fn scores_by_cosine(&self) -> bool {
        !self.biases.is_empty()
    }
}

fn adjacency(histories: &Lists<u32>, items: usize) -> Result<Lists<u32>> {
    let users = histories.len();
    let to_items = histories.pairs().map(|(user, item)| (user, users as u32 + item));
    let to_users = to_items.clone().map(|(user, item_node)| (item_node, user));
    Lists::group(users + items, to_items.chain(to_users))
}

fn alignment_neighbors(alignment: Alignment, pruned: &Sparse, choices: &Choices, job: &Job) -> Result<Lists<Hit>> {
    let by_content = within_hops(pruned, alignment.hops)?;
    let neighbors = match alignment.scope {
        AlignmentScope::Catalog => sparse::sum(&by_content, &co_occurring(choices, pruned.rows(), job)?)?,
        AlignmentScope::Batch => normalized_with_self_loops(&by_content)?,
    };
    sparse::to_links(&neighbors)
}

/// Edges from each item to its closest items by shared users.
fn co_occurring(choices: &Choices, items: usize, job: &Job) -> Result<Sparse> {
    let strength = |at: usize| choices.strengths[at].min(1.0);
    let closest =
        CoOccurrence::new(&choices.items, items, strength, strength)?.nearest(CO_OCCURRENCE_NEIGHBORS, job)?;
    sparse::from_edges(items, closest.pairs().map(|(item, link)| (item, link.row, CO_OCCURRENCE_WEIGHT)))
}

/// A + I, with each row scaled to sum to one.
fn normalized_with_self_loops(graph: &Sparse) -> Result<Sparse> {
    let loops = sparse::from_edges(graph.rows(), (0..graph.rows() as u32).map(|item| (item, item, 1.0)))?;
    let mut looped = sparse::sum(graph, &loops)?;
    for mut row in looped.outer_iterator_mut() {
        let total: f64 = row.data().iter().sum();
        row.map_inplace(|weight| weight / total);
    }
    Ok(looped)
}

/// A + A² + … + A^hops, without the paths that lead back to their start.
fn within_hops(graph: &Sparse, hops: usize) -> Result<Sparse> {
    sparse::check_room(graph, graph.nnz())?;
    let mut reach = graph.clone();
    for _ in 1..hops {
        let one_hop_farther = sparse::sum(graph, &sparse::product(graph, &reach)?)?;
        reach = strongest_off_diagonal(&one_hop_farther)?;
    }
    Ok(reach)
}

fn strongest_off_diagonal(graph: &Sparse) -> Result<Sparse> {
    let fill_row = |_: &mut (), item: usize, links: &mut Vec<Hit>| {
        let (others, weights) = sparse::row(graph, item);
        for (&other, &weight) in others.iter().zip(weights) {
            if other as usize != item {
                links.push(Hit { row: other, score: weight as f32 });
            }
        }
        Hit::keep_best(links, MAX_MULTI_HOP_NEIGHBORS);
        Ok(())
    };
    let links = sparse::build_rows(graph.rows(), || Ok(()), fill_row)?;
    sparse::from_links(&links)
}

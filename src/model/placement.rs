//! Vectors for items that have features but no interactions.
//!
//! A tower's output is too short to compete with trained items, so a new item is placed at the mean of its nearest
//! trained items (the *anchors*), turned part of the way towards what the towers say.

use super::{
    anchors::Anchors,
    content::{Content, Projected},
    exposure::Exposures,
};
use crate::{
    Matrix, Result,
    base::{job::Job, lists::Lists, memory},
    data::assortment::ABSENT,
    kernels::float,
    search::{Embeddings, Hit},
};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

/// An anchor whose cosine is higher by this much counts e times as much, so that a near copy dominates.
const ANCHOR_TEMPERATURE: f32 = 0.1;
/// A trained item has links of other kinds too. A new one lacks them, so its content links count this much more.
const NEW_ITEM_LINK_GAIN: f32 = 2.0;

/// Stands for the nearest anchor of an item that has none. It is no row.
const NOWHERE: u32 = ABSENT - 1;

/// The strength of a link to the neighbour of this rank, counting from zero.
pub fn closeness(rank: usize) -> f32 {
    (rank as f32 + 2.0).recip()
}

/// From one for an item with at most one user, towards zero.
pub fn rarity(users: u32) -> f32 {
    (users.max(1) as f32).sqrt().recip()
}

/// The evidence of a content link, as weights of: one, its source's rarity, and the product of both ends' rarities.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct LinkWeights(pub [f32; 3]);

impl LinkWeights {
    /// The evidence between a new item and its anchor of this rank, who has this many users.
    fn between(self, rank: usize, users: u32) -> f32 {
        let Self([plain, rare_source, rare_both]) = self;
        NEW_ITEM_LINK_GAIN * closeness(rank) * (plain + (rare_source + rare_both) * rarity(users))
    }

    /// The positive links of a new item to its anchors, times `factor`. `users` counts those of each trained item.
    pub fn links(self, anchors: impl Iterator<Item = u32>, users: &[u32], factor: f32) -> impl Iterator<Item = Hit> {
        let link =
            move |(rank, row): (usize, u32)| Hit { row, score: factor * self.between(rank, users[row as usize]) };
        anchors.enumerate().map(link).filter(|link| link.score > 0.0)
    }
}

#[derive(Debug)]
pub struct Placer {
    pub content: Content,
    pub anchors: Anchors,
    /// The towers' share in a new item's direction.
    pub blend: f32,
    pub link_weights: LinkWeights,
    pub exposures: Exposures,
}

/// Each item at the mean of its anchors, with the mean of their biases. An item without anchors gets zeros.
pub fn among_anchors(anchors: &Lists<Hit>, trained_vectors: &Matrix, trained_biases: &[f32]) -> Result<Embeddings> {
    let mut vectors = Matrix::zeros(anchors.len(), trained_vectors.width())?;
    vectors.par_iter_mut().enumerate().for_each(|(at, vector)| {
        float::add_rows(vector, trained_vectors.values(), shares(anchors.get(at)));
    });
    let mean_bias = |anchors| shares(anchors).fold(0.0, |sum, (row, share)| sum + share * trained_biases[row as usize]);
    let biases = if trained_biases.is_empty() { Vec::new() } else { memory::collect(anchors.iter().map(mean_bias))? };
    Ok(Embeddings { vectors, biases })
}

/// Turns the vectors of `rows` by the share `blend` towards the towers' outputs, which belong to their first numbers.
/// They keep their lengths.
pub fn turn_towards_towers(
    vectors: &mut Matrix,
    blend: f32,
    content: &Content,
    projected: &Projected,
    rows: &[u32],
    job: &Job,
) -> Result<()> {
    let encoded = content.encode(projected, rows, job)?;
    let blend = f64::from(blend);
    vectors.par_iter_mut().enumerate().for_each(|(at, vector)| {
        let length = float::normalize(vector);
        float::add_direction(&mut vector[..encoded.width()], blend / (1.0 - blend), encoded.row(at));
        float::normalize(vector);
        float::scale(vector, length as f32);
    });
    Ok(())
}

/// What an item crowds around. Those that have no anchors are one crowd.
pub fn nearest_anchor(anchors: &[Hit]) -> u32 {
    anchors.first().map_or(NOWHERE, |anchor| anchor.row)
}

/// Each anchor's row and share: a softmax of their cosines.
fn shares(anchors: &[Hit]) -> impl Iterator<Item = (u32, f32)> + Clone {
    let weight = |anchor: &Hit| (anchor.score / ANCHOR_TEMPERATURE).exp();
    let total: f32 = anchors.iter().map(weight).sum();
    anchors.iter().map(move |anchor| (anchor.row, weight(anchor) / total))
}

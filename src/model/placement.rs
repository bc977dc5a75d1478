//! Vectors for items that have features but no interactions.
//!
//! A tower's output is too short to compete with trained items, so a new item is placed at the mean of its nearest
//! trained items (the *anchors*), turned part of the way towards what the towers say.

use super::content::{Content, Projected};
use crate::{
    Matrix, Result,
    base::{job::Job, lists::Lists, memory},
    kernels::float,
    search::{self, Embeddings, Hit, Index},
};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

/// As many as an item has content neighbours in training.
const ANCHORS: usize = 10;
/// An anchor whose cosine is higher by this much counts e times as much, so that a near copy dominates.
const ANCHOR_TEMPERATURE: f32 = 0.1;
/// A trained item has links of other kinds too. A new one lacks them, so its content links count this much more.
const NEW_ITEM_LINK_GAIN: f32 = 2.0;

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
    pub fn between(self, rank: usize, users: u32) -> f32 {
        let Self([plain, rare_source, rare_both]) = self;
        NEW_ITEM_LINK_GAIN * closeness(rank) * (plain + (rare_source + rare_both) * rarity(users))
    }
}

#[derive(Debug)]
pub struct Placer {
    pub content: Content,
    /// The search keys of the items that have both features and interactions.
    pub anchors: Index,
    /// The towers' share in a new item's direction.
    pub blend: f32,
    pub link_weights: LinkWeights,
}

/// New items, and the anchors that they came from, nearest first.
pub struct Placed {
    pub items: Embeddings,
    pub anchors: Lists<Hit>,
}

impl Placer {
    /// Places `rows` of `projected` among the trained items. An item without any features gets zeros.
    pub fn place(
        &self,
        projected: &Projected,
        rows: &[u32],
        trained_vectors: &Matrix,
        trained_biases: &[f32],
        job: &Job,
    ) -> Result<Placed> {
        let keys = self.content.keys(projected, rows)?;
        let wanted = |row: usize| if float::peak(keys.row(row)) > 0.0 { ANCHORS } else { 0 };
        let anchors = search::each(&self.anchors, &keys, wanted, |_, _| true, job)?;
        let encoded = self.content.encode(projected, rows, job)?;

        let mut vectors = Matrix::zeros(rows.len(), trained_vectors.width())?;
        vectors.par_iter_mut().enumerate().for_each(|(at, vector)| {
            float::add_rows(vector, trained_vectors.values(), shares(anchors.get(at)));
            self.turn_towards(encoded.row(at), vector);
        });
        let mean_bias =
            |anchors| shares(anchors).fold(0.0, |sum, (row, share)| sum + share * trained_biases[row as usize]);
        let biases =
            if trained_biases.is_empty() { Vec::new() } else { memory::collect(anchors.iter().map(mean_bias))? };
        Ok(Placed { items: Embeddings { vectors, biases }, anchors })
    }

    /// Keeps the vector's length. The towers' output belongs to its first numbers.
    fn turn_towards(&self, towers_output: &[f32], vector: &mut [f32]) {
        let blend = f64::from(self.blend);
        let length = float::normalize(vector);
        float::add_direction(&mut vector[..towers_output.len()], blend / (1.0 - blend), towers_output);
        float::normalize(vector);
        float::scale(vector, length as f32);
    }
}

/// Each anchor's row and share: a softmax of their cosines.
fn shares(anchors: &[Hit]) -> impl Iterator<Item = (u32, f32)> + Clone {
    let weight = |anchor: &Hit| (anchor.score / ANCHOR_TEMPERATURE).exp();
    let total: f32 = anchors.iter().map(weight).sum();
    anchors.iter().map(move |anchor| (anchor.row, weight(anchor) / total))
}

//! Vectors for items that have features but no interactions.
//!
//! A tower's output is too short to compete with trained items, so a new item is placed at the mean of its nearest
//! trained items (the *anchors*), turned part of the way towards what the towers say.

use super::{
    projection::Projection,
    tower::{Encoder, Trace},
};
use crate::{
    Matrix, Result,
    base::{job::Job, lists::Lists},
    data::catalog::ItemFeatures,
    kernels::float,
    search::{self, Hit, Index},
};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use std::ops::Range;

pub const ANCHORS: usize = 10;
const ANCHOR_TEMPERATURE: f32 = 0.1;
const BLOCK: usize = 256;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Recipe {
    /// Each modality's name, and its share in finding anchors.
    pub modalities: Vec<(String, f32)>,
    /// Whether the towers take the features as given, instead of their projections.
    pub raw_input: bool,
    /// The modalities, by number, that turned out to be noise and so have no tower.
    #[serde(default)]
    pub noise: Vec<usize>,
    pub encoder: Encoder,
    /// The towers' share in a new item's direction.
    pub blend: f32,
    pub link_weights: LinkWeights,
}

impl Recipe {
    /// Of something for each modality, those that have a tower.
    pub fn for_towers<T>(&self, all: impl IntoIterator<Item = T>) -> Vec<T> {
        let useful = all.into_iter().enumerate().filter(|(at, _)| !self.noise.contains(at));
        useful.map(|(_, its)| its).take(self.encoder.towers.len()).collect()
    }
}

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
        // A trained item has links of other kinds too, which a new one lacks.
        2.0 * closeness(rank) * (self.0[0] + (self.0[1] + self.0[2]) * rarity(users))
    }
}

/// Turns features into tower outputs and search keys.
#[derive(Debug, Clone)]
pub struct Content {
    pub recipe: Recipe,
    pub projections: Vec<Projection>,
    pub parameters: Vec<f32>,
}

/// Some items' features, projected.
pub struct Projected {
    pub projections: Vec<Matrix>,
    /// Only if the towers take raw input.
    pub raw: Vec<Matrix>,
}

impl Projected {
    pub fn has_any(&self, row: u32) -> bool {
        self.projections.iter().any(|projection| float::peak(projection.row(row as usize)) > 0.0)
    }
}

/// New items' vectors, and the anchors that they came from, nearest first.
pub struct Placed {
    pub vectors: Matrix,
    pub anchors: Lists<Hit>,
}

impl Content {
    /// `features` has an entry for each modality.
    pub fn project(&self, features: &[Option<&ItemFeatures>], items: Range<usize>, job: &Job) -> Result<Projected> {
        let each = self.projections.iter().zip(features);
        let raw =
            each.clone().filter(|_| self.recipe.raw_input).map(|(projection, &its)| projection.raw(its, items.clone()));
        let projections = each.map(|(projection, &its)| projection.apply(its, items.clone(), job));
        Ok(Projected { projections: projections.collect::<Result<_>>()?, raw: raw.collect::<Result<_>>()? })
    }

    pub fn tower_inputs<'a>(&self, projected: &'a Projected) -> Vec<&'a Matrix> {
        self.recipe.for_towers(if self.recipe.raw_input { &projected.raw } else { &projected.projections })
    }

    pub fn key_width(&self) -> usize {
        self.projections.iter().map(|projection| projection.axes.width()).sum()
    }

    /// Unit vectors whose products are the weighted mean of the modalities' cosines.
    pub fn keys(&self, projected: &Projected, rows: &[u32]) -> Result<Matrix> {
        let mut keys = Matrix::zeros(rows.len(), self.key_width())?;
        keys.par_iter_mut().zip(rows).for_each(|(key, &row)| {
            let mut start = 0;
            for (projection, (_, share)) in projected.projections.iter().zip(&self.recipe.modalities) {
                let part = &mut key[start..][..projection.width()];
                float::add_direction(part, f64::from(*share).sqrt(), projection.row(row as usize));
                start += projection.width();
            }
            float::normalize(key);
        });
        Ok(keys)
    }

    /// The towers' outputs.
    pub fn encode(&self, projected: &Projected, rows: &[u32], job: &Job) -> Result<Matrix> {
        let width = self.recipe.encoder.width;
        let mut encoded = Matrix::zeros(rows.len(), width)?;
        let blocks = encoded.values_mut().par_chunks_mut(BLOCK * width.max(1)).zip(rows.par_chunks(BLOCK));
        blocks.try_for_each_init(Trace::default, |trace, (output, rows)| {
            let inputs =
                self.tower_inputs(projected).iter().map(|input| input.select(rows)).collect::<Result<Vec<_>>>()?;
            let inputs: Vec<_> = inputs.iter().map(Matrix::values).collect();
            output.copy_from_slice(self.recipe.encoder.forward(&self.parameters, &inputs, rows.len(), trace, None));
            job.check()
        })?;
        Ok(encoded)
    }

    /// Places `rows` of `projected` among the `trained` vectors. An item without any features gets zeros.
    pub fn place(
        &self,
        projected: &Projected,
        rows: &[u32],
        anchors: &Index,
        trained: &Matrix,
        biased: bool,
        job: &Job,
    ) -> Result<Placed> {
        let keys = self.keys(projected, rows)?;
        let wanted = |row: usize| if float::peak(keys.row(row)) > 0.0 { ANCHORS } else { 0 };
        let anchors = search::each(job.settings.isa()?, anchors, &keys, wanted, |_, _| true, job)?;
        let (encoded, blend) = (self.encode(projected, rows, job)?, f64::from(self.recipe.blend));
        let mut vectors = Matrix::zeros(rows.len(), trained.width())?;
        vectors.par_iter_mut().enumerate().for_each(|(at, vector)| {
            let weight = |anchor: &Hit| (anchor.score / ANCHOR_TEMPERATURE).exp();
            let total: f32 = anchors.get(at).iter().map(weight).sum();
            float::add_rows(
                vector,
                trained.values(),
                anchors.get(at).iter().map(|anchor| (anchor.row, weight(anchor) / total)),
            );
            let vector = &mut vector[..trained.width() - usize::from(biased)];
            let length = float::normalize(vector);
            float::add_direction(&mut vector[..encoded.width()], blend / (1.0 - blend), encoded.row(at));
            float::normalize(vector);
            float::scale(vector, length as f32);
        });
        Ok(Placed { vectors, anchors })
    }
}

//! What a model does with item features: projecting them, and running the towers on the result.

use super::{
    projection::Projection,
    tower::{Encoder, Trace},
};
use crate::{
    Matrix, Result,
    base::{job::Job, lists::Lists, memory},
    data::{assortment::ItemFeatures, transforms::Transforms},
    kernels::float,
    search::Hit,
};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use std::ops::Range;

/// Rows that one task takes through the towers, whose activations then stay in its cache.
const BLOCK: usize = 256;

/// How the modalities are used.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ContentLayout {
    /// Each modality's name, and its share in an item's search key.
    pub modalities: Vec<(String, f32)>,
    /// Whether the towers take the features as given, instead of their projections.
    pub raw_input: bool,
    /// The modalities, by number, that turned out to be noise and so have no tower.
    #[serde(default)]
    pub noise: Vec<usize>,
    pub encoder: Encoder,
}

impl ContentLayout {
    /// Of one value for each modality, those that belong to a modality with a tower.
    pub fn for_towers<T>(&self, all: impl IntoIterator<Item = T>) -> Vec<T> {
        let useful = all.into_iter().enumerate().filter(|(at, _)| !self.noise.contains(at));
        useful.map(|(_, value)| value).take(self.encoder.towers.len()).collect()
    }
}

/// Turns features into tower outputs and search keys.
#[derive(Debug, Clone)]
pub struct Content {
    pub layout: ContentLayout,
    pub transforms: Transforms,
    pub projections: Vec<Projection>,
    /// The towers' weights.
    pub parameters: Vec<f32>,
}

/// Some items' features, with a matrix for each modality.
#[derive(Default)]
pub struct Projected {
    pub projections: Vec<Matrix>,
    /// Each item's sparse vector, which is empty unless the modality was made from a catalog.
    pub terms: Vec<Lists<Hit>>,
    /// Only if the towers take raw input.
    pub raw: Vec<Matrix>,
}

impl Projected {
    pub fn has_any(&self, row: u32) -> bool {
        self.projections.iter().any(|projection| float::peak(projection.row(row as usize)) > 0.0)
    }
}

impl Content {
    /// Each modality's name, and the width of its features.
    pub fn inputs(&self) -> impl Iterator<Item = (&str, usize)> {
        let names = self.layout.modalities.iter().map(|(name, _)| name.as_str());
        names.zip(self.projections.iter().map(Projection::input_width))
    }

    /// `features` has an entry for each modality.
    pub fn project(&self, features: &[Option<&ItemFeatures>], items: Range<usize>, job: &Job) -> Result<Projected> {
        let mut projected = Projected::default();
        for (projection, &features) in self.projections.iter().zip(features) {
            projected.projections.push(projection.apply(features, items.clone(), job)?);
            let mut terms = Lists::default();
            for item in items.clone() {
                terms.push(features.map_or(&[], |features| features.terms(item as u32)))?;
            }
            projected.terms.push(terms);
            if self.layout.raw_input {
                projected.raw.push(projection.raw(features, items.clone())?);
            }
        }
        Ok(projected)
    }

    pub fn tower_inputs<'a>(&self, projected: &'a Projected) -> Vec<&'a Matrix> {
        self.layout.for_towers(if self.layout.raw_input { &projected.raw } else { &projected.projections })
    }

    pub fn key_width(&self) -> usize {
        self.projections.iter().map(|projection| projection.axes.width()).sum()
    }

    /// Unit vectors whose products are the weighted mean of the modalities' cosines.
    pub fn keys(&self, projected: &Projected, rows: &[u32]) -> Result<Matrix> {
        let mut keys = Matrix::zeros(rows.len(), self.key_width())?;
        keys.par_iter_mut().zip(rows).for_each(|(key, &row)| {
            let mut start = 0;
            for (projection, (_, share)) in projected.projections.iter().zip(&self.layout.modalities) {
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
        let encoder = &self.layout.encoder;
        let inputs = self.tower_inputs(projected);
        let mut encoded = Matrix::zeros(rows.len(), encoder.width)?;
        let blocks = encoded.values_mut().par_chunks_mut(BLOCK * encoder.width.max(1)).zip(rows.par_chunks(BLOCK));
        blocks.try_for_each_init(Trace::default, |trace, (output, rows)| {
            let selected: Vec<Matrix> = inputs.iter().map(|input| input.select(rows)).collect::<Result<_>>()?;
            let selected: Vec<&[f32]> = selected.iter().map(Matrix::values).collect();
            output.copy_from_slice(encoder.forward(&self.parameters, &selected, rows.len(), trace, None));
            job.check()
        })?;
        Ok(encoded)
    }
}

impl memory::TryClone for Content {
    fn try_clone(&self) -> Result<Self> {
        Ok(Self {
            layout: self.layout.clone(),
            transforms: self.transforms.try_clone()?,
            projections: self.projections.try_clone()?,
            parameters: memory::copy(&self.parameters)?,
        })
    }
}

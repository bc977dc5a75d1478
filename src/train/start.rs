//! The starting point of a training: projections, towers and embedding tables.

use super::{
    backend::Weights,
    recipe::{Initialization, Recipe},
    warm_start::WarmStart,
};
use crate::{
    Matrix, Result,
    base::{job::Job, memory::TryClone, random},
    data::assortment::{Assortment, ItemFeatures},
    model::{
        content::{Content, ContentLayout},
        projection::Projection,
        record::ModalityRecord,
        tower::Encoder,
    },
};
use rand::RngExt;
use rand_distr::StandardNormal;
use rayon::prelude::*;

/// Components for finding anchors when the towers take raw features: as many as the default gives its towers.
const KEY_COMPONENTS: usize = 128;
/// Even a useless modality must find anchors for a new item that has no other.
const SMALLEST_KEY_SHARE: f64 = 0.01;
/// A third of the default's learning rate, so that the first step already outweighs the start.
const SMALL_DEVIATION: f32 = 0.01;
/// Numbers drawn from one random stream. It is fixed, so that a table doesn't depend on the threads.
const DRAWN_AT_ONCE: usize = 1 << 16;

fn projected_width(features: &ItemFeatures, recipe: &Recipe) -> usize {
    recipe.components.unwrap_or(KEY_COMPONENTS).min(features.width())
}

/// The numbers that training keeps of each item's features.
pub fn kept_width(features: &ItemFeatures, recipe: &Recipe) -> usize {
    let raw = if recipe.components.is_none() { features.width() } else { 0 };
    projected_width(features, recipe) + raw
}

/// A tower for each modality but the `noise`, with their first parameters.
pub fn encoder(assortment: &Assortment, noise: &[usize], recipe: &Recipe) -> (Encoder, Vec<f32>) {
    let Some(shape) = &recipe.towers else { return Default::default() };
    let mut inputs = Vec::new();
    for (number, features) in assortment.features().enumerate() {
        if !noise.contains(&number) {
            inputs.push(recipe.components.unwrap_or(usize::MAX).min(features.width()));
        }
    }
    Encoder::new(&inputs, shape, &mut random::stream(recipe.seed, "towers", 0))
}

/// `fitted` holds the projections from an earlier call with these components, or is empty.
pub fn content(
    assortment: &Assortment,
    assessed: &[ModalityRecord],
    recipe: &Recipe,
    warm_start: Option<&WarmStart>,
    fitted: &mut Vec<Projection>,
    job: &Job,
) -> Result<Content> {
    let mut modalities = Vec::new();
    let mut noise = Vec::new();
    for (number, features) in assortment.features().enumerate() {
        let name = features.source.name();
        let record = assessed.iter().find(|record| record.name == name);
        let weight = record.map_or(1.0 / assortment.features().count() as f64, |record| record.weight);
        // A tower on noise is worse than no tower. One that the caller weighted is kept, whatever it is.
        if recipe.weighs_by_lift && weight == 0.0 {
            noise.push(number);
        }
        modalities.push((name.to_owned(), weight.max(SMALLEST_KEY_SHARE) as f32));
    }
    let earlier = warm_start.and_then(WarmStart::content);
    if let Some(earlier) = earlier {
        noise.clone_from(&earlier.layout.noise);
    }
    let (encoder, parameters) = encoder(assortment, &noise, recipe);
    let layout = ContentLayout { modalities, raw_input: recipe.components.is_none(), noise, encoder };
    if let Some(warm_start) = warm_start {
        warm_start.check_content(assortment, &layout)?;
    }
    if let Some(earlier) = earlier {
        return Ok(Content { layout, ..earlier.try_clone()? });
    }
    if fitted.is_empty() {
        let fit = |features| Projection::fit(&assortment.learned(features)?, projected_width(features, recipe), job);
        *fitted = assortment.features().map(fit).collect::<Result<_>>()?;
    }
    Ok(Content { layout, transforms: assortment.transforms.try_clone()?, projections: fitted.try_clone()?, parameters })
}

fn random_table(rows: usize, width: usize, name: &str, recipe: &Recipe) -> Result<Matrix> {
    let xavier_bound = (6.0 / (rows + width) as f32).sqrt();
    let mut table = Matrix::zeros(rows, width)?;
    table.values_mut().par_chunks_mut(DRAWN_AT_ONCE).enumerate().for_each(|(piece, values)| {
        let mut random = random::stream(recipe.seed, name, piece as u64);
        values.fill_with(|| match recipe.initialization {
            Initialization::SmallNormal => SMALL_DEVIATION * random.sample::<f32, _>(StandardNormal),
            Initialization::XavierUniform => random.random_range(-xavier_bound..xavier_bound),
        });
    });
    Ok(table)
}

/// Random tables, and the towers as `content` has them.
pub fn weights(users: usize, items: usize, content: &Content, recipe: &Recipe) -> Result<Weights<Matrix>> {
    let encoder = &content.layout.encoder;
    let id_width = recipe.id_width(encoder);
    let user_table = random_table(users, encoder.width + id_width, "users", recipe)?;
    let item_table = random_table(items, id_width, "items", recipe)?;
    let mut towers = Matrix::zeros(1, content.parameters.len())?;
    towers.values_mut().copy_from_slice(&content.parameters);
    Ok([user_table, item_table, towers])
}

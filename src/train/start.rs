//! The starting point: projections, towers and tables, fresh or from an earlier model.

use super::{
    backend::Weights,
    recipe::{self, Initialization},
};
use crate::{
    Ids, Matrix, Result,
    base::{
        job::Job,
        random::{self, Random},
        settings::Settings,
    },
    data::catalog::{Catalog, ItemFeatures},
    ensure,
    model::{
        artifact::Artifact,
        content::{Content, Recipe},
        projection::Projection,
        record::ModalityRecord,
        tower::Encoder,
    },
};
use rand::RngExt;
use rand_distr::StandardNormal;
use rayon::prelude::*;

/// Components for finding anchors when the towers take raw features.
const KEY_COMPONENTS: usize = 128;

pub fn features<'a>(catalog: &'a Catalog<'a>) -> impl Iterator<Item = (&'a str, f64, &'a ItemFeatures<'a>)> + Clone {
    catalog.modalities.iter().filter_map(|modality| Some((modality.name, modality.weight, modality.features.as_ref()?)))
}

/// The towers that the settings describe for all modalities but the `noise`, with their first parameters.
pub fn encoder(
    catalog: &Catalog,
    noise: &[usize],
    recipe: &recipe::Recipe,
    settings: &Settings,
) -> (Encoder, Vec<f32>) {
    let Some(shape) = &recipe.towers else { return Default::default() };
    let input = |(_, _, features): (_, _, &ItemFeatures)| match settings.components {
        0 => features.width(),
        components => components.min(features.width()),
    };
    let inputs: Vec<usize> =
        features(catalog).map(input).enumerate().filter(|(at, _)| !noise.contains(at)).map(|its| its.1).collect();
    Encoder::new(&inputs, shape, &mut random::stream(settings.seed, "towers", 0))
}

/// `fitted` holds the projections from an earlier call with these components, or is empty.
pub fn content(
    training: &recipe::Recipe,
    catalog: &Catalog,
    assessed: &[ModalityRecord],
    earlier: Option<&Artifact>,
    fitted: &mut Vec<Projection>,
    job: &Job,
) -> Result<Content> {
    let (settings, known) =
        (&job.settings, earlier.and_then(|its| its.trained.content.as_ref()).map(|(content, _)| content));
    let weight_of =
        |name: &str, given: f64| assessed.iter().find(|its| its.name == name).map_or(given, |its| its.weight);
    // A tower on noise is worse than no tower. One that the caller weighted is kept, whatever it is.
    let is_noise = |(at, (name, given, _)): (usize, (&str, f64, _))| {
        (settings.weights.is_empty() && weight_of(name, given) == 0.0).then_some(at)
    };
    let noise = known
        .map_or_else(|| features(catalog).enumerate().filter_map(is_noise).collect(), |its| its.recipe.noise.clone());
    let (encoder, mut parameters) = encoder(catalog, &noise, training, settings);
    let recipe = Recipe {
        // Even a useless modality must find anchors for a new item that has no other.
        modalities: features(catalog)
            .map(|(name, given, _)| (name.to_owned(), weight_of(name, given).max(0.01) as f32))
            .collect(),
        noise,
        raw_input: settings.components == 0,
        encoder,
        blend: 0.0,
        link_weights: Default::default(),
    };
    let projections = if earlier.is_some() {
        let had: Vec<_> = known
            .iter()
            .flat_map(|its| its.recipe.modalities.iter().zip(&its.projections))
            .map(|(its, projection)| (its.0.as_str(), projection.input_width()))
            .collect();
        let has: Vec<_> = features(catalog).map(|(name, _, features)| (name, features.width())).collect();
        ensure!(
            had == has,
            Mismatch,
            "warm_start: the earlier model has the features and widths {had:?}, but these are {has:?}"
        );
        let alike =
            known.is_none_or(|its| its.recipe.encoder == recipe.encoder && its.recipe.raw_input == recipe.raw_input);
        ensure!(
            alike,
            Mismatch,
            "warm_start: the earlier model's towers have another shape; train with the same options"
        );
        known.inspect(|its| parameters.clone_from(&its.parameters)).map_or(Vec::new(), |its| its.projections.clone())
    } else {
        let components = if recipe.raw_input { KEY_COMPONENTS } else { settings.components };
        if fitted.is_empty() {
            *fitted = features(catalog)
                .map(|(_, _, features)| Projection::fit(features, components, job))
                .collect::<Result<_>>()?;
        }
        fitted.clone()
    };
    Ok(Content { recipe, projections, parameters })
}

fn table(
    rows: usize,
    width: usize,
    name: &str,
    settings: &Settings,
    draw: impl Fn(&mut Random) -> f32 + Sync,
) -> Result<Matrix> {
    let mut table = Matrix::zeros(rows, width)?;
    table.values_mut().par_chunks_mut(1 << 16).enumerate().for_each(|(piece, values)| {
        let mut random = random::stream(settings.seed, name, piece as u64);
        values.fill_with(|| draw(&mut random));
    });
    Ok(table)
}

pub fn weights(
    recipe: &recipe::Recipe,
    users: &Ids,
    items: &Ids,
    content: &Content,
    earlier: Option<&Artifact>,
    job: &Job,
) -> Result<Weights<Matrix>> {
    let settings = &job.settings;
    let id_width = recipe.id_width(&content.recipe.encoder);
    let fresh = |rows: usize, width: usize, name| {
        let xavier = (6.0 / (rows + width) as f32).sqrt();
        table(rows, width, name, settings, |random| match recipe.initialization {
            Initialization::SmallNormal => 0.01 * random.sample::<f32, _>(StandardNormal),
            Initialization::XavierUniform => random.random_range(-xavier..xavier),
        })
    };
    let mut user_table = fresh(users.len(), content.recipe.encoder.width + id_width, "users")?;
    let mut item_table = fresh(items.len(), id_width, "items")?;
    if let Some(earlier) = earlier {
        let (trained, same_method) =
            (&earlier.trained, earlier.trained.record.options.get("model") == Some(&settings.model.to_string()));
        let fits = same_method && trained.training_state.item_table.width() == id_width;
        ensure!(
            fits,
            Mismatch,
            "warm_start: the earlier model is of another method or width; train with the same options"
        );
        let known_users = carry_over(&mut user_table, users, &trained.training_state.user_table, &trained.users.ids);
        let known_items =
            carry_over(&mut item_table, items, &trained.training_state.item_table, &earlier.segments[0].ids);
        ensure!(
            2 * known_items >= items.len(),
            Mismatch,
            "warm_start: the earlier model knows only {known_items} of the {} items; train afresh",
            items.len()
        );
        job.note(format!(
            "warm start: {known_users} of {} users and {known_items} of {} items are known",
            users.len(),
            items.len()
        ))?;
    }
    if recipe.has_biases() {
        // A column that is zero in every row gets no gradient and stays zero, which leaves it free for the bias.
        user_table.iter_mut().chain(item_table.iter_mut()).for_each(|row| row[row.len() - 1] = 0.0);
    }
    let mut towers = Matrix::zeros(1, content.parameters.len())?;
    towers.values_mut().copy_from_slice(&content.parameters);
    Ok([user_table, item_table, towers])
}

/// Copies the rows of the ids that both tables have, and counts them.
fn carry_over(table: &mut Matrix, ids: &Ids, earlier: &Matrix, earlier_ids: &Ids) -> usize {
    if earlier.width() != table.width() {
        return 0;
    }
    let known = table.iter_mut().zip(ids.iter()).filter_map(|(row, id)| Some((row, earlier_ids.row(id)? as usize)));
    known.map(|(row, old)| row.copy_from_slice(earlier.row(old))).count()
}

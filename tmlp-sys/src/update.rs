//! New events, items, prices and stock without retraining.

use crate::{
    catalog::tmlp_catalog,
    dataset::tmlp_dataset,
    error::{tmlp_error, tmlp_status},
    features::tmlp_features,
    ffi::{Growable, In, Out},
    guard::guard,
    ids::tmlp_ids,
    model::tmlp_model,
    options::tmlp_options,
};
use std::mem::offset_of;
use tmlp::{Features, Result, Update};

fn features_of<'a>(features: In<In<tmlp_features>>, modalities: usize) -> Result<Vec<&'a Features>> {
    let handles = features.handles(modalities, "features")?;
    Ok(handles.iter().map(|handle| handle.0.as_ref()).collect())
}

/// The shape of what tmlp_embed_items writes for these arguments.
#[unsafe(no_mangle)]
pub extern "C" fn tmlp_embed_shape(
    model: In<tmlp_model>,
    features: In<In<tmlp_features>>,
    modalities: usize,
    options: In<tmlp_options>,
    rows: Out<usize>,
    width: Out<usize>,
    error: Out<Out<tmlp_error>>,
) -> tmlp_status {
    guard(error, || {
        let rows = rows.get("rows")?;
        let width = width.get("width")?;
        let model = &model.get("model")?.model;
        let features = features_of(features, modalities)?;
        let options = options.or_defaults()?;
        (*rows, *width) = model.embedding_shape(&features, &options)?;
        Ok(())
    })
}

/// Writes a vector for each item of the features, in the order in which the items are first listed. The features are
/// named as in training, and any may be left out. `capacity` counts floats. The vectors are those that the items
/// would be served with, tmlp_model_width wide, or with space=content the towers' outputs.
#[unsafe(no_mangle)]
pub extern "C" fn tmlp_embed_items(
    model: In<tmlp_model>,
    features: In<In<tmlp_features>>,
    modalities: usize,
    options: In<tmlp_options>,
    out: Out<f32>,
    capacity: usize,
    error: Out<Out<tmlp_error>>,
) -> tmlp_status {
    guard(error, || {
        let model = &model.get("model")?.model;
        let features = features_of(features, modalities)?;
        let options = options.or_defaults()?;
        let (rows, width) = model.embedding_shape(&features, &options)?;
        let out = out.matrix(capacity, rows, width)?;
        let (_ids, vectors) = model.embed_items(&features, &options)?;
        out.copy_from_slice(vectors.values());
        Ok(())
    })
}

/// Makes a model with these items too, which shares its storage with `model`. The features must have ids. A known id keeps its
/// row and what was learned about it, and its vector moves only as far as its features have changed. One set of features
/// named "vectors" is taken as the items' vectors themselves.
#[unsafe(no_mangle)]
pub extern "C" fn tmlp_model_add_items(
    model: In<tmlp_model>,
    features: In<In<tmlp_features>>,
    modalities: usize,
    options: In<tmlp_options>,
    out: Out<Out<tmlp_model>>,
    error: Out<Out<tmlp_error>>,
) -> tmlp_status {
    guard(error, || {
        out.create(|| {
            let model = &model.get("model")?.model;
            let features = features_of(features, modalities)?;
            let options = options.or_defaults()?;
            model.add_items(&features, &options).map(tmlp_model::from)
        })
    })
}

/// Makes a model that has the catalog's values, and shares its storage with `model`. A known item gets the values of
/// the columns that are given, and keeps its vector. Any other is added, if the catalog has the text or the labels that
/// the model was trained on. The features are as in tmlp_model_add_items, and there may be none.
#[unsafe(no_mangle)]
pub extern "C" fn tmlp_model_add_catalog(
    model: In<tmlp_model>,
    catalog: In<tmlp_catalog>,
    features: In<In<tmlp_features>>,
    modalities: usize,
    options: In<tmlp_options>,
    out: Out<Out<tmlp_model>>,
    error: Out<Out<tmlp_error>>,
) -> tmlp_status {
    guard(error, || {
        out.create(|| {
            let model = &model.get("model")?.model;
            let catalog = &catalog.get("catalog")?.0;
            let features = features_of(features, modalities)?;
            let options = options.or_defaults()?;
            model.add_catalog(catalog, &features, &options).map(tmlp_model::from)
        })
    })
}

/// What tmlp_model_update changes. Any of the pointers may be NULL.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct tmlp_update {
    pub struct_size: usize,
    /// Its TMLP_TRAIN interactions are the new events. Its catalog and features are as in tmlp_model_add_catalog.
    pub dataset: In<tmlp_dataset>,
    /// These are never returned again, unless their features are sent anew. They keep their rows.
    pub remove_items: In<tmlp_ids>,
    /// These are forgotten, and nothing of them is saved. The rows of the users after them move up.
    pub remove_users: In<tmlp_ids>,
}

// SAFETY: it holds only integers and pointers.
unsafe impl Growable for tmlp_update {
    const SMALLEST: usize = offset_of!(Self, remove_items);
}

/// Makes a model that knows of these changes, and shares its storage with `model`. Events move trends, histories and
/// links, and bring in the users and items that they are the first to name. Removals come last.
#[unsafe(no_mangle)]
pub extern "C" fn tmlp_model_update(
    model: In<tmlp_model>,
    update: In<tmlp_update>,
    options: In<tmlp_options>,
    out: Out<Out<tmlp_model>>,
    error: Out<Out<tmlp_error>>,
) -> tmlp_status {
    guard(error, || {
        out.create(|| {
            let model = &model.get("model")?.model;
            let given = update.load("update")?;
            let update = Update {
                dataset: given.dataset.optional("dataset")?.map(|handle| &handle.0),
                remove_items: given.remove_items.optional_list("remove_items")?,
                remove_users: given.remove_users.optional_list("remove_users")?,
            };
            model.update(&update, &*options.or_defaults()?).map(tmlp_model::from)
        })
    })
}

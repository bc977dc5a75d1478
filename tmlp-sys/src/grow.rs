//! New items, prices and stock without retraining.

use crate::{
    catalog::tmlp_catalog,
    error::{tmlp_error, tmlp_status},
    features::tmlp_features,
    ffi::{In, Out},
    guard::guard,
    model::tmlp_model,
    options::tmlp_options,
};
use tmlp::{Features, Result};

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

/// Makes a model with these items too, which shares its storage with `model`. The features must have ids. A known id is
/// replaced and keeps its row. One set of features named "vectors" is taken as the items' vectors themselves.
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

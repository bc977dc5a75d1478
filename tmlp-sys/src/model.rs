//! Making, storing and looking into models.

use crate::{
    dataset::tmlp_dataset,
    error::{c_string, tmlp_error, tmlp_status},
    features::tmlp_features,
    ffi::{In, Out, guard},
    graph::tmlp_graph,
    ids::{TMLP_NO_ROW, tmlp_ids, tmlp_text},
    options::tmlp_options,
};
use std::{
    ffi::{CString, c_char},
    sync::OnceLock,
};
use tmlp::{Id, Model, Result, ensure, error};

/// A trained model. It is immutable: any number of threads may use it at once, also in a forked child.
/// Its users and its items are numbered from zero, and those numbers are called rows.
pub struct tmlp_model {
    pub(crate) model: Model,
    description: OnceLock<CString>,
}

impl From<Model> for tmlp_model {
    fn from(model: Model) -> Self {
        Self { model, description: OnceLock::new() }
    }
}

/// Trains a model. If `graph` is NULL, it is pruned now. In libtmlp_serve this is TMLP_UNSUPPORTED.
#[unsafe(no_mangle)]
pub extern "C" fn tmlp_train(
    dataset: In<tmlp_dataset>,
    graph: In<tmlp_graph>,
    options: In<tmlp_options>,
    out: Out<Out<tmlp_model>>,
    error: Out<Out<tmlp_error>>,
) -> tmlp_status {
    guard(error, || {
        let graph = graph.optional("graph")?.map(|graph| &graph.0);
        out.create(|| Ok(tmlp::train(&dataset.get("dataset")?.0, graph, &*options.or_defaults()?)?.into()))
    })
}

/// Serves vectors that were trained elsewhere, by their dot product. `users` may be NULL. So may `seen`, whose
/// TMLP_TRAIN part gives the users' histories and the items' popularity.
#[unsafe(no_mangle)]
pub extern "C" fn tmlp_model_from_vectors(
    items: In<tmlp_features>,
    users: In<tmlp_features>,
    seen: In<tmlp_dataset>,
    options: In<tmlp_options>,
    out: Out<Out<tmlp_model>>,
    error: Out<Out<tmlp_error>>,
) -> tmlp_status {
    guard(error, || {
        let (users, seen) =
            (users.optional("users")?.map(|users| &*users.0), seen.optional("seen")?.map(|seen| &seen.0));
        out.create(|| Ok(Model::from_vectors(&items.get("items")?.0, users, seen, &*options.or_defaults()?)?.into()))
    })
}

/// Reads and checks the whole file, which is not needed afterwards.
#[unsafe(no_mangle)]
pub extern "C" fn tmlp_model_load(
    path: In<c_char>,
    options: In<tmlp_options>,
    out: Out<Out<tmlp_model>>,
    error: Out<Out<tmlp_error>>,
) -> tmlp_status {
    guard(error, || out.create(|| Ok(Model::load(path.path("path")?, &*options.or_defaults()?)?.into())))
}

/// Whatever happens meanwhile, `path` holds either the previous file or the whole new one.
#[unsafe(no_mangle)]
pub extern "C" fn tmlp_model_save(
    model: In<tmlp_model>,
    path: In<c_char>,
    options: In<tmlp_options>,
    error: Out<Out<tmlp_error>>,
) -> tmlp_status {
    guard(error, || model.get("model")?.model.save(path.path("path")?, &*options.or_defaults()?))
}

/// The numbers in a user's or an item's vector.
#[unsafe(no_mangle)]
pub extern "C" fn tmlp_model_width(model: In<tmlp_model>) -> usize {
    model.read(|handle| handle.model.width())
}

#[unsafe(no_mangle)]
pub extern "C" fn tmlp_model_item_count(model: In<tmlp_model>) -> usize {
    model.read(|handle| handle.model.item_count())
}

#[unsafe(no_mangle)]
pub extern "C" fn tmlp_model_user_count(model: In<tmlp_model>) -> usize {
    model.read(|handle| handle.model.user_count())
}

/// `data` is NULL if there is no such row.
#[unsafe(no_mangle)]
pub extern "C" fn tmlp_model_item_id(model: In<tmlp_model>, row: u32) -> tmlp_text {
    model.read(|handle| handle.model.item_id(row).into())
}

/// `data` is NULL if there is no such row.
#[unsafe(no_mangle)]
pub extern "C" fn tmlp_model_user_id(model: In<tmlp_model>, row: u32) -> tmlp_text {
    model.read(|handle| handle.model.user_id(row).into())
}

/// Writes each item's row, or TMLP_NO_ROW for an unknown one.
#[unsafe(no_mangle)]
pub extern "C" fn tmlp_model_item_rows(
    model: In<tmlp_model>,
    items: In<tmlp_ids>,
    out: Out<u32>,
    capacity: usize,
    error: Out<Out<tmlp_error>>,
) -> tmlp_status {
    guard(error, || {
        let (model, items) = (&model.get("model")?.model, items.list("items")?);
        ensure!(
            capacity >= items.len(),
            InvalidArgument,
            "capacity is {capacity}, but there are {} items",
            items.len()
        );
        out.slice(items.len(), "out")?
            .iter_mut()
            .zip(items.iter())
            .for_each(|(row, id)| *row = model.item_row(id).unwrap_or(TMLP_NO_ROW));
        Ok(())
    })
}

/// The place for `rows` × `width` floats, if the caller's buffer holds them.
pub(crate) fn room<'a>(out: Out<f32>, capacity: usize, rows: usize, width: usize) -> Result<&'a mut [f32]> {
    ensure!(
        capacity >= rows * width,
        InvalidArgument,
        "capacity is {capacity} floats, but {rows} × {width} are needed"
    );
    out.slice(rows * width, "out")
}

fn copy_vectors<'a>(
    ids: In<tmlp_ids>,
    [count, width]: [usize; 2],
    row_of: impl Fn(Id) -> Option<u32>,
    vector_of: impl Fn(u32) -> Option<&'a [f32]>,
    out: Out<f32>,
    capacity: usize,
) -> Result<()> {
    let rows: Vec<u32> = match ids.optional_list("ids")? {
        Some(ids) => ids
            .iter()
            .map(|id| row_of(id).ok_or_else(|| error!(NotFound, "\"{id}\" is not in the model")))
            .collect::<Result<_>>()?,
        None => (0..count as u32).collect(),
    };
    let places = room(out, capacity, rows.len(), width)?.chunks_exact_mut(width);
    places.zip(rows.into_iter().filter_map(vector_of)).for_each(|(place, vector)| place.copy_from_slice(vector));
    Ok(())
}

/// Writes the served vectors of some items, or of all by row if `ids` is NULL. `capacity` counts floats.
#[unsafe(no_mangle)]
pub extern "C" fn tmlp_model_item_vectors(
    model: In<tmlp_model>,
    ids: In<tmlp_ids>,
    out: Out<f32>,
    capacity: usize,
    error: Out<Out<tmlp_error>>,
) -> tmlp_status {
    guard(error, || {
        let model = &model.get("model")?.model;
        copy_vectors(
            ids,
            [model.item_count(), model.width()],
            |id| model.item_row(id),
            |row| model.item_vector(row),
            out,
            capacity,
        )
    })
}

/// The same for users.
#[unsafe(no_mangle)]
pub extern "C" fn tmlp_model_user_vectors(
    model: In<tmlp_model>,
    ids: In<tmlp_ids>,
    out: Out<f32>,
    capacity: usize,
    error: Out<Out<tmlp_error>>,
) -> tmlp_status {
    guard(error, || {
        let model = &model.get("model")?.model;
        copy_vectors(
            ids,
            [model.user_count(), model.width()],
            |id| model.user_row(id),
            |row| model.user_vector(row),
            out,
            capacity,
        )
    })
}

/// The value that the option meta.NAME had when the model was made; `data` is NULL if it had none.
#[unsafe(no_mangle)]
pub extern "C" fn tmlp_model_metadata(model: In<tmlp_model>, name: In<c_char>) -> tmlp_text {
    model.read(|handle| {
        name.text("name").ok().and_then(|name| handle.model.metadata().get(name)).map(String::as_bytes).into()
    })
}

/// JSON with the model's sizes, features, metadata, options, learning curve and figures, as `tmlp inspect --json` prints.
#[unsafe(no_mangle)]
pub extern "C" fn tmlp_model_describe(model: In<tmlp_model>) -> tmlp_text {
    model.read(|handle| {
        Some(handle.description.get_or_init(|| c_string(&handle.model.describe().to_string())).to_bytes()).into()
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn tmlp_model_free(model: Out<tmlp_model>) {
    model.free();
}

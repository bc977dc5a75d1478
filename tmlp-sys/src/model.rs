//! Making, storing and looking into models.

use crate::{
    dataset::tmlp_dataset,
    error::{c_string, tmlp_error, tmlp_status},
    features::tmlp_features,
    ffi::{In, Out},
    graph::tmlp_graph,
    guard::guard,
    ids::{TMLP_NO_ROW, tmlp_ids, tmlp_text},
    options::tmlp_options,
};
use std::{
    ffi::{CString, c_char},
    sync::OnceLock,
};
use tmlp::{Id, Model, Result, base::memory, ensure, error};

/// A trained model. It is immutable: any number of threads may use it at once, also in a forked child.
/// Its users and its items are numbered from zero, and those numbers are called rows.
pub struct tmlp_model {
    pub(crate) model: Model,
    /// Made by the first tmlp_model_describe, whose text must last as long as the model.
    description: OnceLock<CString>,
}

impl From<Model> for tmlp_model {
    fn from(model: Model) -> Self {
        Self { model, description: OnceLock::new() }
    }
}

/// Trains a model. If `graph` is NULL, the call builds and prunes one itself.
/// In libtmlp_serve this is TMLP_UNSUPPORTED.
#[unsafe(no_mangle)]
pub extern "C" fn tmlp_train(
    dataset: In<tmlp_dataset>,
    graph: In<tmlp_graph>,
    options: In<tmlp_options>,
    out: Out<Out<tmlp_model>>,
    error: Out<Out<tmlp_error>>,
) -> tmlp_status {
    guard(error, || {
        let graph = graph.optional("graph")?.map(|handle| &handle.0);
        out.create(|| {
            let dataset = &dataset.get("dataset")?.0;
            let options = options.or_defaults()?;
            tmlp::train(dataset, graph, &options).map(tmlp_model::from)
        })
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
        let users = users.optional("users")?.map(|handle| handle.0.as_ref());
        let seen = seen.optional("seen")?.map(|handle| &handle.0);
        out.create(|| {
            let items = &items.get("items")?.0;
            let options = options.or_defaults()?;
            Model::from_vectors(items, users, seen, &options).map(tmlp_model::from)
        })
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
    guard(error, || {
        out.create(|| {
            let path = path.path("path")?;
            let options = options.or_defaults()?;
            Model::load(path, &options).map(tmlp_model::from)
        })
    })
}

/// Saves atomically: even after a crash, `path` holds either the previous file or the whole new one.
#[unsafe(no_mangle)]
pub extern "C" fn tmlp_model_save(
    model: In<tmlp_model>,
    path: In<c_char>,
    options: In<tmlp_options>,
    error: Out<Out<tmlp_error>>,
) -> tmlp_status {
    guard(error, || {
        let model = &model.get("model")?.model;
        let path = path.path("path")?;
        let options = options.or_defaults()?;
        model.save(path, &options)
    })
}

/// The length of a user's or an item's vector.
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

/// The title that a catalog gave the item, which may be empty. `data` is NULL if there is no such row.
#[unsafe(no_mangle)]
pub extern "C" fn tmlp_model_item_title(model: In<tmlp_model>, row: u32) -> tmlp_text {
    model.read(|handle| handle.model.item_title(row).into())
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
        let model = &model.get("model")?.model;
        let items = items.list("items")?;
        let count = items.len();
        ensure!(capacity >= count, InvalidArgument, "capacity is {capacity}, but there are {count} items");
        let rows = out.slice(count, "out")?;
        for (row, id) in rows.iter_mut().zip(items.iter()) {
            *row = model.item_row(id).unwrap_or(TMLP_NO_ROW);
        }
        Ok(())
    })
}

/// The rows of `ids`, or all `row_count` rows if that is NULL.
fn selected_rows(ids: In<tmlp_ids>, row_count: usize, row_of: impl Fn(Id) -> Option<u32>) -> Result<Vec<u32>> {
    let Some(ids) = ids.optional_list("ids")? else {
        return memory::collect(0..row_count as u32);
    };
    let known_row = |id| row_of(id).ok_or_else(|| error!(NotFound, "\"{id}\" is not in the model"));
    memory::try_collect(ids.iter().map(known_row))
}

fn copy_vectors(vectors: impl Iterator<Item = Vec<f32>>, width: usize, out: &mut [f32]) {
    for (copy, vector) in out.chunks_exact_mut(width).zip(vectors) {
        copy.copy_from_slice(&vector);
    }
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
        let rows = selected_rows(ids, model.item_count(), |id| model.item_row(id))?;
        let out = out.matrix(capacity, rows.len(), model.width())?;
        let vectors = rows.iter().filter_map(|&row| model.item_vector(row));
        copy_vectors(vectors, model.width(), out);
        Ok(())
    })
}

/// As tmlp_model_item_vectors, for users.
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
        let rows = selected_rows(ids, model.user_count(), |id| model.user_row(id))?;
        let out = out.matrix(capacity, rows.len(), model.width())?;
        let vectors = rows.iter().filter_map(|&row| model.user_vector(row));
        copy_vectors(vectors, model.width(), out);
        Ok(())
    })
}

/// The value that the option meta.NAME had when the model was made; `data` is NULL if it had none.
#[unsafe(no_mangle)]
pub extern "C" fn tmlp_model_metadata(model: In<tmlp_model>, name: In<c_char>) -> tmlp_text {
    model.read(|handle| {
        let Ok(name) = name.text("name") else {
            return tmlp_text::default();
        };
        let value = handle.model.metadata().get(name);
        tmlp_text::from(value.map(String::as_bytes))
    })
}

/// JSON with the model's sizes, features, columns, metadata, options, learning curve and figures, as
/// `tmlp inspect --json` prints.
#[unsafe(no_mangle)]
pub extern "C" fn tmlp_model_describe(model: In<tmlp_model>) -> tmlp_text {
    model.read(|handle| {
        let json = handle.description.get_or_init(|| c_string(&handle.model.describe().to_string()));
        tmlp_text::from(Some(json.to_bytes()))
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn tmlp_model_free(model: Out<tmlp_model>) {
    model.free();
}

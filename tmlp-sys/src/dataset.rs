//! What training reads.

use crate::{
    error::{tmlp_error, tmlp_status},
    features::{read_ids, tmlp_features},
    ffi::{In, Out, guard},
    ids::tmlp_ids,
    options::tmlp_options,
};
use std::ffi::c_char;
use tmlp::{Dataset, Interactions, NeighborLists, Part, Result, base::memory, error};

/// Interactions, features and neighbour lists. Calls may share it while none changes it.
pub struct tmlp_dataset(pub(crate) Dataset);

/// The parts of a dataset. Without TMLP_VALID interactions, training holds some out itself.
pub const TMLP_TRAIN: i32 = 0;
pub const TMLP_VALID: i32 = 1;
pub const TMLP_TEST: i32 = 2;

fn part_of(part: i32) -> Result<Part> {
    match part {
        TMLP_TRAIN => Ok(Part::Train),
        TMLP_VALID => Ok(Part::Valid),
        TMLP_TEST => Ok(Part::Test),
        other => Err(error!(InvalidArgument, "part is {other}, not TMLP_TRAIN, TMLP_VALID or TMLP_TEST")),
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn tmlp_dataset_new(out: Out<Out<tmlp_dataset>>, error: Out<Out<tmlp_error>>) -> tmlp_status {
    guard(error, || out.create(|| Ok(tmlp_dataset(Dataset::new()))))
}

/// Adds to a part: users[i] chose items[i]. Repeats count once. `times` may be NULL; only their order matters, but if
/// you also read files, use their unit, microseconds since 1970.
#[unsafe(no_mangle)]
pub extern "C" fn tmlp_dataset_add_interactions(
    dataset: Out<tmlp_dataset>,
    part: i32,
    users: In<tmlp_ids>,
    items: In<tmlp_ids>,
    times: In<i64>,
    error: Out<Out<tmlp_error>>,
) -> tmlp_status {
    guard(error, || {
        let (dataset, users, items) = (dataset.get("dataset")?, users.list("users")?, items.list("items")?);
        let times = (!times.is_null()).then(|| times.slice(users.len(), "times")).transpose()?;
        dataset.0.add_interactions(part_of(part)?, Interactions::new(users, items, times)?)
    })
}

/// Adds a delimited or Parquet table to a part (docs/input.md).
#[unsafe(no_mangle)]
pub extern "C" fn tmlp_dataset_read_interactions(
    dataset: Out<tmlp_dataset>,
    part: i32,
    path: In<c_char>,
    options: In<tmlp_options>,
    error: Out<Out<tmlp_error>>,
) -> tmlp_status {
    guard(error, || {
        dataset.get("dataset")?.0.read_interactions(part_of(part)?, path.path("path")?, &*options.or_defaults()?)
    })
}

/// Adds a modality. The dataset shares the features' memory.
#[unsafe(no_mangle)]
pub extern "C" fn tmlp_dataset_add_features(
    dataset: Out<tmlp_dataset>,
    features: In<tmlp_features>,
    error: Out<Out<tmlp_error>>,
) -> tmlp_status {
    guard(error, || dataset.get("dataset")?.0.add_features(features.get("features")?.0.clone()))
}

/// Gives a modality's neighbours instead of having them searched: rows × width row numbers of this same table, negative
/// for padding. `ids` has one id for each row; if it is NULL, ids are row numbers.
#[unsafe(no_mangle)]
pub extern "C" fn tmlp_dataset_add_neighbors(
    dataset: Out<tmlp_dataset>,
    name: In<c_char>,
    ids: In<tmlp_ids>,
    neighbors: In<i64>,
    rows: usize,
    width: usize,
    error: Out<Out<tmlp_error>>,
) -> tmlp_status {
    guard(error, || {
        let neighbors = memory::collect(neighbors.slice(rows.saturating_mul(width), "neighbors")?.iter().copied())?;
        dataset.get("dataset")?.0.add_neighbors(NeighborLists::new(
            name.text("name")?,
            ids.optional_distinct("ids")?,
            neighbors,
            width,
        )?)
    })
}

/// The same from an integer .npy file. `items_path` may be NULL.
#[unsafe(no_mangle)]
pub extern "C" fn tmlp_dataset_read_neighbors(
    dataset: Out<tmlp_dataset>,
    name: In<c_char>,
    path: In<c_char>,
    items_path: In<c_char>,
    options: In<tmlp_options>,
    error: Out<Out<tmlp_error>>,
) -> tmlp_status {
    guard(error, || {
        let (dataset, options) = (dataset.get("dataset")?, options.or_defaults()?);
        dataset.0.add_neighbors(NeighborLists::read(
            name.text("name")?,
            path.path("path")?,
            read_ids(items_path, &options)?,
            &options,
        )?)
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn tmlp_dataset_free(dataset: Out<tmlp_dataset>) {
    dataset.free();
}

//! What training reads.

use crate::{
    catalog::tmlp_catalog,
    error::{tmlp_error, tmlp_status},
    features::{read_item_ids, tmlp_features},
    ffi::{Growable, In, Out},
    guard::guard,
    ids::tmlp_ids,
    options::tmlp_options,
};
use std::{ffi::c_char, mem::offset_of};
use tmlp::{Dataset, Interactions, NeighborLists, Part, Result, base::memory, error};

/// Interactions, a catalog, features and neighbour lists. Calls may share it while none changes it.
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

/// Events in columns: users[i] chose items[i]. The other columns are NULL, or have a value for each event.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct tmlp_interactions {
    pub struct_size: usize,
    pub users: In<tmlp_ids>,
    pub items: In<tmlp_ids>,
    /// Seconds, milliseconds, microseconds or nanoseconds since 1970; their size tells which.
    pub times: In<i64>,
    /// Quantities, ratings or weights. Zero means seen but not chosen, less takes back, and NaN means unknown.
    pub amounts: In<f32>,
    /// Names such as "view" and "purchase", whose strengths are learned, or set with the option strength.NAME.
    pub kinds: In<tmlp_ids>,
}

// SAFETY: it holds only integers and pointers.
unsafe impl Growable for tmlp_interactions {
    const SMALLEST: usize = offset_of!(Self, times);
}

impl tmlp_interactions {
    fn add_to(&self, dataset: Out<tmlp_dataset>, part: i32) -> Result<()> {
        let dataset = &mut dataset.get("dataset")?.0;
        let users = self.users.list("users")?;
        let items = self.items.list("items")?;
        let times = if self.times.is_null() { None } else { Some(self.times.slice(users.len(), "times")?) };
        let part = part_of(part)?;
        let mut interactions = Interactions::new(users, items, times)?;
        if !self.amounts.is_null() {
            interactions = interactions.with_amounts(self.amounts.slice(users.len(), "amounts")?)?;
        }
        if let Some(kinds) = self.kinds.optional_list("kinds")? {
            interactions = interactions.with_kinds(kinds)?;
        }
        dataset.add_interactions(part, interactions)
    }
}

/// Adds to a part.
#[unsafe(no_mangle)]
pub extern "C" fn tmlp_dataset_add(
    dataset: Out<tmlp_dataset>,
    part: i32,
    interactions: In<tmlp_interactions>,
    error: Out<Out<tmlp_error>>,
) -> tmlp_status {
    guard(error, || interactions.load("interactions")?.add_to(dataset, part))
}

/// tmlp_dataset_add for events without amounts and kinds. `times` may be NULL.
#[unsafe(no_mangle)]
pub extern "C" fn tmlp_dataset_add_interactions(
    dataset: Out<tmlp_dataset>,
    part: i32,
    users: In<tmlp_ids>,
    items: In<tmlp_ids>,
    times: In<i64>,
    error: Out<Out<tmlp_error>>,
) -> tmlp_status {
    let struct_size = size_of::<tmlp_interactions>();
    let interactions = tmlp_interactions { struct_size, users, items, times, amounts: In::NULL, kinds: In::NULL };
    guard(error, || interactions.add_to(dataset, part))
}

/// Adds a table, or a folder of its parts, to a part of the dataset (docs/input.md).
#[unsafe(no_mangle)]
pub extern "C" fn tmlp_dataset_read_interactions(
    dataset: Out<tmlp_dataset>,
    part: i32,
    path: In<c_char>,
    options: In<tmlp_options>,
    error: Out<Out<tmlp_error>>,
) -> tmlp_status {
    guard(error, || {
        let dataset = &mut dataset.get("dataset")?.0;
        let part = part_of(part)?;
        let path = path.path("path")?;
        let options = options.or_defaults()?;
        dataset.read_interactions(part, path, &options)
    })
}

/// Gives the dataset its one product table, whose columns become modalities and attributes. They share its memory.
#[unsafe(no_mangle)]
pub extern "C" fn tmlp_dataset_add_catalog(
    dataset: Out<tmlp_dataset>,
    catalog: In<tmlp_catalog>,
    error: Out<Out<tmlp_error>>,
) -> tmlp_status {
    guard(error, || dataset.get("dataset")?.0.add_catalog(catalog.get("catalog")?.0.clone()))
}

/// Adds a modality. The dataset shares the features' memory.
#[unsafe(no_mangle)]
pub extern "C" fn tmlp_dataset_add_features(
    dataset: Out<tmlp_dataset>,
    features: In<tmlp_features>,
    error: Out<Out<tmlp_error>>,
) -> tmlp_status {
    guard(error, || {
        let dataset = &mut dataset.get("dataset")?.0;
        let features = &features.get("features")?.0;
        dataset.add_features(features.clone())
    })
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
        let neighbors = neighbors.slice(rows.saturating_mul(width), "neighbors")?;
        let neighbors = memory::collect(neighbors.iter().copied())?;
        let dataset = &mut dataset.get("dataset")?.0;
        let name = name.text("name")?;
        let ids = ids.optional_distinct("ids")?;
        let lists = NeighborLists::new(name, ids, neighbors, width)?;
        dataset.add_neighbors(lists)
    })
}

/// As tmlp_dataset_add_neighbors, from an integer .npy file. `items_path` may be NULL.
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
        let dataset = &mut dataset.get("dataset")?.0;
        let options = options.or_defaults()?;
        let name = name.text("name")?;
        let path = path.path("path")?;
        let ids = read_item_ids(items_path, &options)?;
        let lists = NeighborLists::read(name, path, ids, &options)?;
        dataset.add_neighbors(lists)
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn tmlp_dataset_free(dataset: Out<tmlp_dataset>) {
    dataset.free();
}

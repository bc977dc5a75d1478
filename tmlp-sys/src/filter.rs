//! Reusable allow and deny sets.

use crate::{
    error::{tmlp_error, tmlp_status},
    ffi::{In, Out},
    guard::guard,
    ids::tmlp_ids,
    model::tmlp_model,
};
use tmlp::{Filter, FilterKind, Result, error};

/// A set of items by their ids. It is immutable, and threads may share it. It serves any model: the first query to a
/// newly trained one looks the ids up again.
pub struct tmlp_filter(Filter);

// A query casts pointers to handles into pointers to filters, which needs the filter to lie at the handle's start.
// It does if the sizes are equal. `repr(transparent)` would promise that, but cbindgen would then expose the field.
const _: () = assert!(size_of::<tmlp_filter>() == size_of::<Filter>());

/// Only the set's items pass.
pub const TMLP_ALLOW: i32 = 0;
/// All but the set's items pass.
pub const TMLP_DENY: i32 = 1;

fn kind_of(kind: i32) -> Result<FilterKind> {
    match kind {
        TMLP_ALLOW => Ok(FilterKind::Allow),
        TMLP_DENY => Ok(FilterKind::Deny),
        other => Err(error!(InvalidArgument, "kind is {other}, not TMLP_ALLOW or TMLP_DENY")),
    }
}

/// `kind` is TMLP_ALLOW or TMLP_DENY. Items that `model` doesn't know are counted.
#[unsafe(no_mangle)]
pub extern "C" fn tmlp_filter_new(
    model: In<tmlp_model>,
    kind: i32,
    items: In<tmlp_ids>,
    out: Out<Out<tmlp_filter>>,
    error: Out<Out<tmlp_error>>,
) -> tmlp_status {
    guard(error, || {
        let kind = kind_of(kind)?;
        out.create(|| {
            let model = &model.get("model")?.model;
            let items = items.list("items")?;
            Filter::new(model, kind, items).map(tmlp_filter)
        })
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn tmlp_filter_unknown_count(filter: In<tmlp_filter>) -> usize {
    filter.read(|filter| filter.0.unknown())
}

#[unsafe(no_mangle)]
pub extern "C" fn tmlp_filter_free(filter: Out<tmlp_filter>) {
    filter.free();
}

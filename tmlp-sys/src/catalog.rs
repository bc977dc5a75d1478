//! A shop's product table.

use crate::{
    error::{tmlp_error, tmlp_status},
    ffi::{In, Out},
    guard::guard,
    ids::tmlp_ids,
    options::tmlp_options,
};
use std::{ffi::c_char, sync::Arc};
use tmlp::{Catalog, Ids};

/// A row for each item, and any columns: titles, brands, categories, prices, stock (docs/catalog.md). Calls may share
/// it while none changes it.
pub struct tmlp_catalog(pub(crate) Arc<Catalog>);

/// A table of these distinct items, still without columns.
#[unsafe(no_mangle)]
pub extern "C" fn tmlp_catalog_new(
    items: In<tmlp_ids>,
    out: Out<Out<tmlp_catalog>>,
    error: Out<Out<tmlp_error>>,
) -> tmlp_status {
    guard(error, || {
        out.create(|| {
            let items = Ids::distinct(items.list("items")?.iter()).map_err(|cause| cause.at("items"))?;
            Ok(tmlp_catalog(Arc::new(Catalog::new(items)?)))
        })
    })
}

/// Reads any table of docs/input.md. libtmlp_serve doesn't read Parquet.
#[unsafe(no_mangle)]
pub extern "C" fn tmlp_catalog_read(
    path: In<c_char>,
    options: In<tmlp_options>,
    out: Out<Out<tmlp_catalog>>,
    error: Out<Out<tmlp_error>>,
) -> tmlp_status {
    guard(error, || {
        let options = options.or_defaults()?;
        out.create(|| Ok(tmlp_catalog(Arc::new(Catalog::read(path.path("path")?, &options)?))))
    })
}

/// Adds a column with a value for each item, as a table would hold it: text, labels, lists of labels such as a|b,
/// numbers, flags or dates. An empty value is a missing one.
#[unsafe(no_mangle)]
pub extern "C" fn tmlp_catalog_add_text(
    catalog: Out<tmlp_catalog>,
    name: In<c_char>,
    values: In<tmlp_ids>,
    error: Out<Out<tmlp_error>>,
) -> tmlp_status {
    guard(error, || Arc::make_mut(&mut catalog.get("catalog")?.0).add_text(name.text("name")?, values.list("values")?))
}

/// Adds a column with a number for each item. NaN is a missing value, and a flag is 0 or 1.
#[unsafe(no_mangle)]
pub extern "C" fn tmlp_catalog_add_numbers(
    catalog: Out<tmlp_catalog>,
    name: In<c_char>,
    values: In<f64>,
    count: usize,
    error: Out<Out<tmlp_error>>,
) -> tmlp_status {
    guard(error, || {
        let catalog = Arc::make_mut(&mut catalog.get("catalog")?.0);
        catalog.add_numbers(name.text("name")?, values.slice(count, "values")?)
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn tmlp_catalog_free(catalog: Out<tmlp_catalog>) {
    catalog.free();
}

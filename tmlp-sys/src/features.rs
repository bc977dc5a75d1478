//! Items' vectors in one modality.

use crate::{
    error::{tmlp_error, tmlp_status},
    ffi::{In, Out},
    guard::guard,
    ids::tmlp_ids,
    options::tmlp_options,
};
use std::{
    ffi::{c_char, c_void},
    sync::Arc,
};
use tmlp::{Features, Ids, Matrix, Options, Result, data::read, error};

/// A named matrix with a row for each item; a row of zeros means that the item has none. Threads may share it.
pub struct tmlp_features(pub(crate) Arc<Features>);

pub const TMLP_F32: i32 = 0;
pub const TMLP_F16: i32 = 1;
pub const TMLP_F64: i32 = 2;

/// The ids in the file at `items_path`, or none if that is NULL.
pub(crate) fn read_item_ids(items_path: In<c_char>, options: &Options) -> Result<Option<Ids>> {
    if items_path.is_null() {
        return Ok(None);
    }
    let path = items_path.path("items_path")?;
    Ok(Some(read::item_ids(path, options)?))
}

fn copy_matrix(values: In<c_void>, number_type: i32, rows: usize, width: usize) -> Result<Matrix> {
    match number_type {
        TMLP_F32 => convert(values, rows, width, |value: f32| value),
        TMLP_F16 => convert(values, rows, width, half::f16::to_f32),
        TMLP_F64 => convert(values, rows, width, |value: f64| value as f32),
        other => Err(error!(InvalidArgument, "number_type is {other}, not TMLP_F32, TMLP_F16 or TMLP_F64")),
    }
}

fn convert<T: Copy>(values: In<c_void>, rows: usize, width: usize, to_f32: impl Fn(T) -> f32) -> Result<Matrix> {
    let values = values.cast::<T>().slice(rows.saturating_mul(width), "values")?;
    let mut matrix = Matrix::zeros(rows, width)?;
    for (converted, &value) in matrix.values_mut().iter_mut().zip(values) {
        *converted = to_f32(value);
    }
    Ok(matrix)
}

/// Copies rows × width numbers, row by row, of `number_type` TMLP_F32, TMLP_F16 or TMLP_F64.
/// `ids` has one id for each row; if it is NULL, ids are row numbers.
#[unsafe(no_mangle)]
pub extern "C" fn tmlp_features_new(
    name: In<c_char>,
    ids: In<tmlp_ids>,
    values: In<c_void>,
    number_type: i32,
    rows: usize,
    width: usize,
    out: Out<Out<tmlp_features>>,
    error: Out<Out<tmlp_error>>,
) -> tmlp_status {
    guard(error, || {
        out.create(|| {
            let name = name.text("name")?;
            Features::check_shape(rows, width).map_err(|cause| cause.at(format_args!("features {name:?}")))?;
            let values = copy_matrix(values, number_type, rows, width)?;
            let ids = ids.optional_distinct("ids")?;
            let features = Features::new(name, ids, values)?;
            Ok(tmlp_features(Arc::new(features)))
        })
    })
}

/// Reads an array or a table (docs/input.md). `items_path` lists each row's id; if it is NULL, ids are row numbers or
/// the file's own. libtmlp_serve doesn't read Parquet or .npz.
#[unsafe(no_mangle)]
pub extern "C" fn tmlp_features_read(
    name: In<c_char>,
    path: In<c_char>,
    items_path: In<c_char>,
    options: In<tmlp_options>,
    out: Out<Out<tmlp_features>>,
    error: Out<Out<tmlp_error>>,
) -> tmlp_status {
    guard(error, || {
        let options = options.or_defaults()?;
        out.create(|| {
            let name = name.text("name")?;
            let path = path.path("path")?;
            let ids = read_item_ids(items_path, &options)?;
            let features = Features::read(name, path, ids, &options)?;
            Ok(tmlp_features(Arc::new(features)))
        })
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn tmlp_features_free(features: Out<tmlp_features>) {
    features.free();
}

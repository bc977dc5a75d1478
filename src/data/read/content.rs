//! What files say about items: their ids, titles, features and neighbours.

use super::{
    array::ArrayReader,
    columns::{CATALOG_ITEM, Column, LISTED_USER, TITLE},
    source::{self, InputFile},
    table::Table,
};
use crate::{
    Features, Id, Ids, NeighborLists, Options, Result,
    base::{job::Job, lists::Lists},
    error,
};
use std::path::Path;

/// The id of each feature row: one to a line, or the item column of a table.
pub fn item_ids(path: impl AsRef<Path>, options: &Options) -> Result<Ids> {
    let path = path.as_ref();
    run_on_file(path, options, |job| {
        let item = CATALOG_ITEM.named(&job.settings.item_column);
        let table = open_item_table(path, [item])?;
        let mut ids = Ids::default();
        table.read(job, |[id]| ids.push_distinct(Id::Bytes(id)))?;
        Ok(ids)
    })
}

/// The items of a list or a table, in which any may come more than once. An empty file has none.
pub fn listed_items(path: impl AsRef<Path>, options: &Options) -> Result<Lists<u8>> {
    let path = path.as_ref();
    run_on_file(path, options, |job| listed(path, CATALOG_ITEM.named(&job.settings.item_column), job))
}

/// The same for users.
pub fn listed_users(path: impl AsRef<Path>, options: &Options) -> Result<Lists<u8>> {
    let path = path.as_ref();
    run_on_file(path, options, |job| listed(path, LISTED_USER.named(&job.settings.user_column), job))
}

fn listed(path: &Path, column: Column, job: &Job) -> Result<Lists<u8>> {
    let mut ids = Lists::default();
    let metadata = std::fs::metadata(path)?;
    if metadata.len() > 0 || !metadata.is_file() {
        open_item_table(path, [column])?.read(job, |[id]| ids.push(id))?;
    }
    Ok(ids)
}

/// A table of items with their titles.
pub fn titles(path: impl AsRef<Path>, options: &Options) -> Result<(Ids, Vec<String>)> {
    let path = path.as_ref();
    run_on_file(path, options, |job| {
        let item = CATALOG_ITEM.named(&job.settings.item_column);
        let table = open_item_table(path, [item, TITLE])?;
        let mut ids = Ids::default();
        let mut titles = Vec::new();
        table.read(job, |[id, title]| {
            titles.push(String::from_utf8_lossy(title).into_owned());
            ids.push_distinct(Id::Bytes(id))
        })?;
        Ok((ids, titles))
    })
}

impl Features {
    /// Reads `.npy` or safetensors, whose rows `ids` names, or Parquet, which names its own.
    pub fn read(name: &str, path: impl AsRef<Path>, ids: Option<Ids>, options: &Options) -> Result<Self> {
        let path = path.as_ref();
        run_on_file(path, options, |job| match source::open(path)? {
            #[cfg(feature = "parquet")]
            InputFile::Parquet(file) => Self::read_parquet(name, file, ids.as_ref(), job),
            file => {
                let values = open_array(file, job)?.read_floats(job)?;
                Self::new(name, ids, values)
            }
        })
    }

    /// The rows follow `listed`, and those that it lacks come last, sorted by id. So the file's order changes nothing.
    #[cfg(feature = "parquet")]
    fn read_parquet(name: &str, file: std::fs::File, listed: Option<&Ids>, job: &Job) -> Result<Self> {
        let (file_ids, values) = super::parquet::read_features(file, job)?;
        let mut order = file_ids.sorted_rows(|_| true)?;
        if let Some(listed) = listed {
            order.sort_by_cached_key(|&row| listed.row(file_ids.id(row)).unwrap_or(u32::MAX));
        }
        let ids = Ids::distinct(order.iter().map(|&row| file_ids.id(row)))?;
        Self::new(name, Some(ids), values.select(&order)?)
    }
}

impl NeighborLists {
    /// Reads an integer array with a row for each of `ids`.
    pub fn read(name: &str, path: impl AsRef<Path>, ids: Option<Ids>, options: &Options) -> Result<Self> {
        let path = path.as_ref();
        run_on_file(path, options, |job| {
            let array = open_array(source::open(path)?, job)?;
            let width = array.width();
            let rows = array.read_integers(job)?;
            Self::new(name, ids, rows, width)
        })
    }
}

/// Runs `read` as a job whose errors name the file.
pub(super) fn run_on_file<T: Send>(
    path: &Path,
    options: &Options,
    read: impl FnOnce(&Job) -> Result<T> + Send,
) -> Result<T> {
    Job::run(options, |job| read(job).map_err(|error| error.in_file(path)))
}

/// The option `header` is for interactions, so a table of items always shows by its first rows whether it has one.
fn open_item_table<const N: usize>(path: &Path, columns: [Column; N]) -> Result<Table<N>> {
    let positional = N;
    let has_header = None;
    Table::open(path, columns, positional, has_header)
}

fn open_array(file: InputFile, job: &Job) -> Result<ArrayReader> {
    match file {
        InputFile::Npy(stream) => ArrayReader::npy(stream),
        InputFile::Safetensors(stream) => ArrayReader::safetensors(stream, job.settings.vector_column.0.as_deref()),
        InputFile::Parquet(_) | InputFile::Text(_) => Err(error!(
            BadInput,
            "this is not an array: features are .npy, safetensors or Parquet; neighbours .npy or safetensors"
        )),
    }
}

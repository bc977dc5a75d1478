//! What files say about items: their ids, titles, features and neighbours.

use super::{
    array::Array,
    columns::{CATALOG_ITEM, Column},
    source::{self, Source},
    table::Table,
};
use crate::{Features, Id, Ids, NeighborLists, Options, Result, base::job::Job, ensure, error};
use std::path::Path;

fn in_file<T: Send>(path: &Path, options: &Options, read: impl FnOnce(&Job) -> Result<T> + Send) -> Result<T> {
    Job::run(options, |job| read(job).map_err(|error| error.in_file(path)))
}

fn add_distinct(ids: &mut Ids, id: &[u8]) -> Result<()> {
    let row = ids.len();
    ensure!(ids.intern(Id::Bytes(id))? as usize == row, BadInput, "the id \"{}\" is listed twice", Id::Bytes(id));
    Ok(())
}

/// The id of each feature row: one to a line, or the item column of a table.
pub fn item_ids(path: impl AsRef<Path>, options: &Options) -> Result<Ids> {
    let path = path.as_ref();
    in_file(path, options, |job| {
        let mut ids = Ids::default();
        Table::open(path, [CATALOG_ITEM.named(&job.settings.item_column)], 1, None)?
            .read(job, |[id]| add_distinct(&mut ids, id))?;
        Ok(ids)
    })
}

/// A table of items with their titles.
pub fn titles(path: impl AsRef<Path>, options: &Options) -> Result<(Ids, Vec<String>)> {
    const TITLE: Column = Column::new("title", &[&["title"], &["name", "itemtitle", "productname", "movietitle"]]);
    let path = path.as_ref();
    in_file(path, options, |job| {
        let (mut ids, mut titles) = (Ids::default(), Vec::new());
        Table::open(path, [CATALOG_ITEM.named(&job.settings.item_column), TITLE], 2, None)?.read(
            job,
            |[id, title]| {
                titles.push(String::from_utf8_lossy(title).into_owned());
                add_distinct(&mut ids, id)
            },
        )?;
        Ok((ids, titles))
    })
}

fn array(source: Source, job: &Job) -> Result<Array> {
    match source {
        Source::Npy(stream) => Array::npy(stream),
        Source::Safetensors(stream) => Array::safetensors(stream, job.settings.vector_column.0.as_deref()),
        _ => Err(error!(
            BadInput,
            "this is not an array: features are .npy, safetensors or Parquet; neighbours .npy or safetensors"
        )),
    }
}

impl Features {
    /// Reads `.npy` or safetensors, whose rows `ids` names, or Parquet, which names its own.
    pub fn read(name: &str, path: impl AsRef<Path>, ids: Option<Ids>, options: &Options) -> Result<Self> {
        let path = path.as_ref();
        in_file(path, options, |job| match source::open(path)? {
            #[cfg(feature = "parquet")]
            Source::Parquet(file) => {
                let (own, values) = super::parquet::features(file, job)?;
                // Rows take the order of `ids`, or else of their own ids, so that the file's order changes nothing.
                let mut rows = own.sorted_rows(|_| true)?;
                rows.sort_by_cached_key(|&row| ids.as_ref().and_then(|ids| ids.row(own.id(row))).unwrap_or(u32::MAX));
                ensure!(values.rows() > 0, BadInput, "no row has a list of numbers");
                Self::new(name, Some(Ids::distinct(rows.iter().map(|&row| own.id(row)))?), values.select(&rows)?)
            }
            source => Self::new(name, ids, array(source, job)?.floats(job)?),
        })
    }
}

impl NeighborLists {
    /// Reads an integer array with a row for each of `ids`.
    pub fn read(name: &str, path: impl AsRef<Path>, ids: Option<Ids>, options: &Options) -> Result<Self> {
        let path = path.as_ref();
        in_file(path, options, |job| {
            let array = array(source::open(path)?, job)?;
            let width = array.width;
            Self::new(name, ids, array.integers(job)?, width)
        })
    }
}

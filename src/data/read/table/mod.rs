//! One interface to text and Parquet tables: the wanted columns of each row, as text.

#[cfg(feature = "parquet")]
use super::parquet::ParquetRows;
use super::{
    batch::{RowBatch, RowReader},
    columns::Column,
    delimited::DelimitedRows,
    source::{self, InputFile},
};
use crate::{Error, Result, base::job::Job, error};
use std::path::Path;

/// A table of which `N` columns are wanted. Errors name the line but not the file.
pub struct Table<const N: usize> {
    reader: Box<dyn RowReader>,
}

impl<const N: usize> Table<N> {
    /// In a file without a header, the first `positional` of `columns` are taken in their order and the rest are
    /// absent. If `has_header` is `None`, the first rows decide whether there is one.
    pub fn open(path: &Path, columns: [Column; N], positional: usize, has_header: Option<bool>) -> Result<Self> {
        let reader: Box<dyn RowReader> = match source::open(path)? {
            InputFile::Text(stream) => Box::new(DelimitedRows::open(stream, &columns, positional, has_header)?),
            #[cfg(feature = "parquet")]
            InputFile::Parquet(file) => Box::new(ParquetRows::open(file, &columns)?),
            _ => return Err(not_a_table()),
        };
        Ok(Self { reader })
    }

    /// Whether the file has each wanted column.
    pub fn has(&self) -> [bool; N] {
        let positions = self.reader.positions();
        std::array::from_fn(|column| positions[column].is_some())
    }

    /// Visits each row's cells, which are empty where there is no value, while another thread reads ahead.
    pub fn read(self, job: &Job, mut visit: impl FnMut([&[u8]; N]) -> Result<()> + Send) -> Result<()> {
        let row_noun = self.reader.row_noun();
        read_batches(self.reader, job, |batch| {
            for (number, cells) in batch.rows() {
                visit(cells).map_err(|error| error.at(format_args!("{row_noun} {number}")))?;
            }
            Ok(())
        })
    }
}

/// A table with a header, of which every column is wanted.
pub struct WholeTable {
    reader: Box<dyn RowReader>,
    names: Vec<String>,
    key_position: usize,
}

impl WholeTable {
    /// The header is the row that names the `key` column.
    pub fn open(path: &Path, key: Column) -> Result<Self> {
        let (reader, names): (Box<dyn RowReader>, _) = match source::open(path)? {
            InputFile::Text(stream) => {
                let mut rows = DelimitedRows::open(stream, &[key], 0, Some(true))?;
                let names = rows.want_all();
                (Box::new(rows), names)
            }
            #[cfg(feature = "parquet")]
            InputFile::Parquet(file) => {
                let (rows, names) = ParquetRows::open_all(file)?;
                (Box::new(rows), names)
            }
            _ => return Err(not_a_table()),
        };
        let key_position = key.find(&names)?.unwrap_or_default();
        Ok(Self { reader, names, key_position })
    }

    pub fn names(&self) -> &[String] {
        &self.names
    }

    pub fn key_position(&self) -> usize {
        self.key_position
    }

    /// Visits each cell with its column's position, row by row.
    pub fn read(self, job: &Job, mut visit: impl FnMut(usize, &[u8]) -> Result<()> + Send) -> Result<()> {
        let row_noun = self.reader.row_noun();
        read_batches(self.reader, job, |batch| {
            for (number, cells) in batch.wide_rows() {
                for (position, cell) in cells.enumerate() {
                    visit(position, cell).map_err(|error| error.at(format_args!("{row_noun} {number}")))?;
                }
            }
            Ok(())
        })
    }
}

fn not_a_table() -> Error {
    error!(BadInput, "this is an array of numbers, but a table is needed here")
}

fn read_batches(
    mut reader: Box<dyn RowReader>,
    job: &Job,
    mut visit: impl FnMut(&RowBatch) -> Result<()> + Send,
) -> Result<()> {
    let mut current = RowBatch::default();
    let mut next = RowBatch::default();

    // A reading error is held back until the rows before it have been visited, so that the earliest fault in the
    // file is the one reported.
    let mut read_result = reader.fill(&mut current);
    while !current.is_empty() {
        job.check()?;
        let read_next = || {
            read_result?;
            reader.fill(&mut next)
        };
        let (visit_result, next_result) = rayon::join(|| visit(&current), read_next);
        visit_result?;
        read_result = next_result;
        std::mem::swap(&mut current, &mut next);
        next.clear();
    }
    read_result
}

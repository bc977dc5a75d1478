//! One interface to text and Parquet tables: the wanted columns of each row, as text.

#[cfg(feature = "parquet")]
use super::parquet::ParquetRows;
use super::{
    batch::{RowBatch, RowReader},
    columns::Column,
    delimited::DelimitedRows,
    source::{self, InputFile},
};
use crate::{Result, base::job::Job, error};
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
            _ => return Err(error!(BadInput, "this is an array of numbers, but a table is needed here")),
        };
        Ok(Self { reader })
    }

    /// Whether the file has each wanted column.
    pub fn has(&self) -> [bool; N] {
        let positions = self.reader.positions();
        std::array::from_fn(|column| positions[column].is_some())
    }

    /// Visits each row's cells, which are empty where there is no value, while another thread reads ahead.
    pub fn read(mut self, job: &Job, mut visit: impl FnMut([&[u8]; N]) -> Result<()> + Send) -> Result<()> {
        let row_noun = self.reader.row_noun();
        let mut current = RowBatch::default();
        let mut next = RowBatch::default();

        // A reading error is held back until the rows before it have been visited, so that the earliest fault in the
        // file is the one reported.
        let mut read_result = self.reader.fill(&mut current);
        while !current.is_empty() {
            job.check()?;
            let visit_current = || visit_batch(&current, row_noun, &mut visit);
            let read_next = || {
                read_result?;
                self.reader.fill(&mut next)
            };
            let (visit_result, next_result) = rayon::join(visit_current, read_next);
            visit_result?;
            read_result = next_result;
            std::mem::swap(&mut current, &mut next);
            next.clear();
        }
        read_result
    }
}

fn visit_batch<const N: usize>(
    batch: &RowBatch,
    row_noun: &str,
    visit: &mut impl FnMut([&[u8]; N]) -> Result<()>,
) -> Result<()> {
    for (number, cells) in batch.rows() {
        visit(cells).map_err(|error| error.at(format_args!("{row_noun} {number}")))?;
    }
    Ok(())
}

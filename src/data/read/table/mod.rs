//! One interface to tables of every format: their columns, a sample of each, and the wanted cells of each row.

mod batch;
mod delimited;
mod file;
mod folder;
mod json;
mod layout;
#[cfg(feature = "parquet")]
mod parquet;
mod records;
mod text_sample;

pub use batch::{Content, Expected, Shape, Wanted};

use super::{
    columns::Header,
    reading::Reading,
    sample::Sample,
    source::{self, InputFile},
};
use crate::{Result, base::memory};
use batch::{RowBatch, TableFile};
use folder::Folder;

/// Its errors name the line, but not the file.
pub struct Table<'a> {
    file: Box<dyn TableFile + 'a>,
    reading: &'a Reading<'a>,
}

/// The wanted cells of one row, which are empty where there is no value.
#[derive(Clone, Copy)]
pub struct Row<'a> {
    batch: &'a RowBatch,
    first_cell: usize,
}

impl<'a> Row<'a> {
    #[inline]
    pub fn cell(self, column: usize) -> &'a [u8] {
        self.batch.cell(self.first_cell + column)
    }

    #[inline]
    pub fn cells<const N: usize>(self) -> [&'a [u8]; N] {
        std::array::from_fn(|column| self.cell(column))
    }
}

impl<'a> Table<'a> {
    pub fn open(reading: &'a Reading, expected: Expected) -> Result<Self> {
        Self::from_source(source::open(reading.path)?, reading, expected)
    }

    pub(super) fn from_source(source: InputFile, reading: &'a Reading, expected: Expected) -> Result<Self> {
        let file = match source {
            InputFile::Folder => Box::new(Folder::open(reading.path, expected)?),
            source => file::open(source, expected, None)?,
        };
        Ok(Self { file, reading })
    }

    pub fn header(&self) -> &Header {
        self.file.header()
    }

    pub(super) fn sample(&self, position: usize) -> Result<Sample> {
        Ok(Sample::new(self.file.first_cells(position)?))
    }

    /// One for each column.
    pub(super) fn samples(&self) -> Result<Vec<Sample>> {
        memory::try_collect((0..self.header().width()).map(|position| self.sample(position)))
    }

    pub fn is_adjacency(&self) -> bool {
        self.file.is_adjacency()
    }

    /// Such as `"sku" is the item, such as "A1"`.
    pub fn describe(&self, position: usize, role: &str) -> Result<String> {
        let label = self.header().label(position);
        let sample = self.sample(position)?;
        if sample.is_empty() {
            return Ok(format!("{label} is the {role}"));
        }
        Ok(format!("{label} is the {role}, such as {}", sample.example()))
    }

    /// Visits each row, while another thread reads ahead.
    pub fn read(self, wanted: &[Wanted], mut visit: impl FnMut(Row) -> Result<()> + Send) -> Result<()> {
        self.read_batches(wanted, &mut |batch| {
            for row in 0..batch.len() {
                visit(Row { batch, first_cell: row * wanted.len() }).map_err(|error| batch.at_row(row, error))?;
            }
            Ok(())
        })
    }

    fn read_batches(self, wanted: &[Wanted], visit: &mut (dyn FnMut(&RowBatch) -> Result<()> + Send)) -> Result<()> {
        let mut reader = self.file.into_rows(wanted.to_vec())?;
        let mut current = RowBatch::default();
        let mut next = RowBatch::default();

        // A reading error is held back until the rows before it have been visited, so that the earliest fault in the
        // file is the one reported.
        let mut read_result = reader.fill(&mut current);
        while !current.is_empty() {
            self.reading.job.check()?;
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
        read_result?;
        reader.warning().map_or(Ok(()), |warning| self.reading.warn(&warning))
    }
}

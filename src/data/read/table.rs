//! Text and Parquet tables behind one face: the wanted columns of each row, as text.

use super::{
    columns::Column,
    delimited::Delimited,
    source::{self, Source},
};
use crate::{
    Result,
    base::{job::Job, lists::Lists},
    error,
};
use std::path::Path;

#[derive(Debug, Default)]
pub struct Batch {
    cells: Lists<u8>,
    lines: Vec<u64>,
}

impl Batch {
    #[inline]
    pub(super) fn is_full(&self) -> bool {
        self.lines.len() >= 16_384 || self.cells.values().len() >= 1 << 22
    }

    #[inline]
    pub(super) fn push<'a>(&mut self, line: u64, mut cells: impl Iterator<Item = &'a [u8]>) -> Result<()> {
        self.lines.push(line);
        cells.try_for_each(|cell| self.cells.push(cell))
    }
}

pub(super) trait Rows: Send {
    /// Where the file has each wanted column.
    fn places(&self) -> &[Option<usize>];
    /// What messages call a row.
    fn unit(&self) -> &'static str;
    /// Adds rows until the batch is full or the file ends.
    fn fill(&mut self, batch: &mut Batch) -> Result<()>;
}

/// A table of which `N` columns are wanted. Errors name the line but not the file.
pub struct Table<const N: usize>(Box<dyn Rows>);

impl<const N: usize> Table<N> {
    /// Without a header, the first `positional` columns are taken in their order.
    pub fn open(path: &Path, columns: [Column; N], positional: usize, has_header: Option<bool>) -> Result<Self> {
        Ok(Self(match source::open(path)? {
            Source::Text(stream) => Box::new(Delimited::open(stream, &columns, positional, has_header)?),
            #[cfg(feature = "parquet")]
            Source::Parquet(file) => Box::new(super::parquet::Scalars::open(file, &columns)?),
            _ => return Err(error!(BadInput, "this is an array of numbers, but a table is needed here")),
        }))
    }

    pub fn has(&self) -> [bool; N] {
        std::array::from_fn(|column| self.0.places()[column].is_some())
    }

    /// Visits each row's cells, which are empty where there is no value, while another thread reads ahead.
    pub fn read(mut self, job: &Job, mut visit: impl FnMut([&[u8]; N]) -> Result<()> + Send) -> Result<()> {
        let (unit, mut ready, mut next) = (self.0.unit(), Batch::default(), Batch::default());
        let mut filled = self.0.fill(&mut ready);
        while !ready.lines.is_empty() {
            job.check()?;
            let mut visit_row = |(row, line)| {
                let cells = std::array::from_fn(|column| ready.cells.get(row * N + column));
                visit(cells).map_err(|error| error.at(format_args!("{unit} {line}")))
            };
            // The rows before a malformed one are visited first, so that the earliest fault is the one reported.
            let (visited, ahead) = rayon::join(
                || ready.lines.iter().enumerate().try_for_each(&mut visit_row),
                || filled.and_then(|()| self.0.fill(&mut next)),
            );
            visited?;
            filled = ahead;
            std::mem::swap(&mut ready, &mut next);
            next.cells.clear();
            next.lines.clear();
        }
        filled
    }
}

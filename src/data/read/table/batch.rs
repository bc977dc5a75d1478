//! What every table format delivers: the wanted cells of its rows, as text, a batch at a time.

use crate::{Result, base::lists::Lists};

/// Enough rows that handing a batch to another thread costs little beside reading it.
const MAX_ROWS: usize = 16_384;
/// Bounds a batch's memory when the cells are long.
const MAX_BYTES: usize = 4 << 20;

/// Consecutive rows of a table. The cells share one buffer, which is reused, so that a row allocates nothing.
#[derive(Debug, Default)]
pub struct RowBatch {
    /// Row after row, one cell for each wanted column.
    cells: Lists<u8>,
    /// Where each row is in the file, counted from one, for error messages.
    numbers: Vec<u64>,
}

impl RowBatch {
    pub fn is_empty(&self) -> bool {
        self.numbers.is_empty()
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        self.numbers.len() >= MAX_ROWS || self.cells.values().len() >= MAX_BYTES
    }

    pub fn clear(&mut self) {
        self.cells.clear();
        self.numbers.clear();
    }

    #[inline]
    pub fn push<'a>(&mut self, number: u64, cells: impl Iterator<Item = &'a [u8]>) -> Result<()> {
        self.numbers.push(number);
        for cell in cells {
            self.cells.push(cell)?;
        }
        Ok(())
    }

    /// Each row's number and cells. `N` is how many cells were pushed for each row.
    #[inline]
    pub fn rows<const N: usize>(&self) -> impl Iterator<Item = (u64, [&[u8]; N])> {
        self.numbers.iter().enumerate().map(|(row, &number)| {
            let cells = std::array::from_fn(|column| self.cells.get(row * N + column));
            (number, cells)
        })
    }

    /// Like [`Self::rows`], for a width that is known only at run time.
    pub fn wide_rows(&self) -> impl Iterator<Item = (u64, impl Iterator<Item = &[u8]>)> {
        let width = self.cells.len() / self.numbers.len().max(1);
        let cells_of = move |row: usize| (0..width).map(move |column| self.cells.get(row * width + column));
        self.numbers.iter().enumerate().map(move |(row, &number)| (number, cells_of(row)))
    }
}

/// A reader of one table format.
pub trait RowReader: Send {
    /// For each wanted column, its position in the file, or `None` if the file lacks it.
    fn positions(&self) -> &[Option<usize>];

    /// What error messages call a row: "line" or "row".
    fn row_noun(&self) -> &'static str;

    /// Adds rows until the batch is full or the file ends. On an error, the rows before it stay in the batch.
    fn fill(&mut self, batch: &mut RowBatch) -> Result<()>;
}

//! What every table format delivers: the wanted cells of its rows, as text, a batch at a time.

use crate::{
    Error, Result,
    base::lists::Lists,
    data::read::columns::{Column, Header},
};

/// Enough rows that handing a batch to another thread costs little beside reading it.
const MAX_ROWS: usize = 16_384;
/// Bounds a batch's memory when the cells are long.
const MAX_BYTES: usize = 4 << 20;
/// How many rows a table's layout and columns are judged by.
pub const SAMPLED_ROWS: usize = 200;

/// What kind of table a reader expects.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Shape {
    /// Users and items, in rows or as a line for each user.
    Log,
    /// One id to a line, or a table with a column of them.
    List,
    /// Any table of two columns or more.
    Wide,
}

/// What helps to find a table in a text file.
#[derive(Debug, Clone, Copy)]
pub struct Expected<'a> {
    pub shape: Shape,
    /// A row that names all of these is the header.
    pub named: &'a [Column<'a>],
    /// If it is `None`, the first rows decide.
    pub has_header: Option<bool>,
}

/// What a wanted column holds, and so how its cells are delivered. A missing value is an empty cell.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Content {
    /// Every row must reach this column.
    Id,
    /// The same, but `NULL` and the like are ids too.
    ExactId,
    Value,
    /// A list becomes `a|b`, and anything else that is nested an empty cell.
    Labels,
    /// The bytes of its numbers, as `f32`s.
    Vector,
}

#[derive(Debug, Clone, Copy)]
pub struct Wanted {
    /// `None` if the table lacks the column, whose cells are then empty.
    pub position: Option<usize>,
    pub content: Content,
}

impl Content {
    pub fn at(self, position: impl Into<Option<usize>>) -> Wanted {
        Wanted { position: position.into(), content: self }
    }

    pub fn is_id(self) -> bool {
        matches!(self, Self::Id | Self::ExactId)
    }
}

/// A table whose columns are known, and whose rows are yet to be read.
pub trait TableFile: Send {
    fn header(&self) -> &Header;

    /// A column's first cells, as text. A list is in brackets.
    fn first_cells(&self, position: usize) -> Result<Vec<String>>;

    /// Whether each line is a user and their items, which are delivered as rows of two columns.
    fn is_adjacency(&self) -> bool {
        false
    }

    fn into_rows(self: Box<Self>, wanted: Vec<Wanted>) -> Result<Box<dyn RowReader>>;
}

pub trait RowReader: Send {
    /// Adds rows to an empty batch until it is full, or the file or its part ends. On an error, the rows before it stay.
    fn fill(&mut self, batch: &mut RowBatch) -> Result<()>;

    /// What the caller should know once all rows are read.
    fn warning(&self) -> Option<String> {
        None
    }
}

/// Consecutive rows of a table. The cells share one buffer, which is reused, so that a row allocates nothing.
#[derive(Debug, Default)]
pub struct RowBatch {
    /// Row after row, one cell for each wanted column.
    cells: Lists<u8>,
    /// Where each row is in the file, counted from one, for error messages.
    numbers: Vec<u64>,
    /// What those numbers count: "line", "row", or "part-1.csv: line".
    pub row_noun: String,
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
    pub fn push_cell(&mut self, cell: &[u8]) -> Result<()> {
        self.cells.push(cell)
    }

    /// Makes a row of the cells since the last one.
    #[inline]
    pub fn end_row(&mut self, number: u64) {
        self.numbers.push(number);
    }

    pub fn len(&self) -> usize {
        self.numbers.len()
    }

    /// The cells are counted through all rows.
    #[inline]
    pub fn cell(&self, index: usize) -> &[u8] {
        self.cells.get(index)
    }

    pub fn number(&self, row: usize) -> u64 {
        self.numbers[row]
    }

    pub fn at_row(&self, row: usize, error: Error) -> Error {
        error.at(format_args!("{} {}", self.row_noun, self.numbers[row]))
    }
}

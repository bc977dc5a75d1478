//! What is known of items in one modality: feature vectors, or ready-made neighbour lists.

use super::ids::Ids;
use crate::{
    Matrix, Result,
    base::{limits, lists::Lists},
    ensure, error,
    search::Hit,
};

/// Keeps a modality's name short enough for option names (`weight.NAME`) and messages.
const MAX_NAME_BYTES: usize = 64;

fn check_name(name: &str) -> Result<()> {
    let is_plain = name.chars().all(|letter| letter.is_alphanumeric() || "_-.".contains(letter));
    let length_fits = (1..=MAX_NAME_BYTES).contains(&name.len());
    ensure!(
        is_plain && length_fits,
        InvalidArgument,
        "the modality name {name:?} must be 1 to {MAX_NAME_BYTES} letters, digits, dots, dashes or underscores"
    );
    Ok(())
}

fn check_id_count(ids: Option<&Ids>, rows: usize) -> Result<()> {
    if let Some(ids) = ids {
        let count = ids.len();
        ensure!(
            count != rows + 1,
            BadInput,
            "there are {rows} rows but {count} item ids; is the first, \"{}\", a header?",
            ids.id(0)
        );
        ensure!(count == rows, BadInput, "there are {rows} rows but {count} item ids");
    }
    Ok(())
}

/// One vector for each item. A row of zeros means that the item has none.
#[derive(Debug, Clone)]
pub struct Features {
    name: String,
    ids: Option<Ids>,
    values: Matrix,
    /// For features that were made from a catalog, the sparse vector that each row stands for.
    terms: Option<Lists<Hit>>,
}

impl Features {
    /// Lets a reader refuse a shape before it allocates.
    pub fn check_shape(rows: usize, width: usize) -> Result<()> {
        ensure!(rows > 0 && width > 0, BadInput, "the shape is {rows} × {width}, which is empty");
        ensure!(rows <= limits::ROWS, Limit, "there are {rows} rows; the limit is {}", limits::ROWS);
        ensure!(width <= limits::WIDTH, Limit, "the rows are {width} wide; the limit is {}", limits::WIDTH);
        Ok(())
    }

    /// Without `ids`, an item's id is its row number.
    pub fn new(name: &str, ids: Option<Ids>, values: Matrix) -> Result<Self> {
        check_name(name)?;
        Self::check_values(ids.as_ref(), &values).map_err(|error| error.at(format_args!("features {name:?}")))?;
        Ok(Self { name: name.to_owned(), ids, values, terms: None })
    }

    pub(crate) fn with_terms(self, terms: Lists<Hit>) -> Self {
        Self { terms: Some(terms), ..self }
    }

    pub(crate) fn terms(&self) -> Option<&Lists<Hit>> {
        self.terms.as_ref()
    }

    fn check_values(ids: Option<&Ids>, values: &Matrix) -> Result<()> {
        Self::check_shape(values.rows(), values.width())?;
        check_id_count(ids, values.rows())?;
        if let Some((row, column)) = values.first_not_finite() {
            let item = match ids {
                Some(ids) => format!(" (item \"{}\")", ids.id(row as u32)),
                None => String::new(),
            };
            let value = values.row(row)[column];
            return Err(error!(BadInput, "row {row}{item}, column {column} is {value}"));
        }
        Ok(())
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn ids(&self) -> Option<&Ids> {
        self.ids.as_ref()
    }

    pub fn values(&self) -> &Matrix {
        &self.values
    }
}

/// The same number of neighbours for each item, as row numbers of this table. A negative entry is padding.
#[derive(Debug)]
pub struct NeighborLists {
    name: String,
    ids: Option<Ids>,
    rows: Vec<i64>,
    width: usize,
}

impl NeighborLists {
    /// Without `ids`, an item's id is its row number.
    pub fn new(name: &str, ids: Option<Ids>, rows: Vec<i64>, width: usize) -> Result<Self> {
        check_name(name)?;
        Self::check_entries(ids.as_ref(), &rows, width)
            .map_err(|error| error.at(format_args!("neighbours {name:?}")))?;
        Ok(Self { name: name.to_owned(), ids, rows, width })
    }

    fn check_entries(ids: Option<&Ids>, entries: &[i64], width: usize) -> Result<()> {
        let is_rectangular = width > 0 && entries.len().is_multiple_of(width);
        ensure!(is_rectangular, BadInput, "{} entries are not rows of {width}", entries.len());
        ensure!(width <= limits::NEIGHBORS, Limit, "the lists are {width} long; the limit is {}", limits::NEIGHBORS);
        let count = entries.len() / width;
        Features::check_shape(count, width)?;
        check_id_count(ids, count)?;
        if let Some(index) = entries.iter().position(|&neighbor| neighbor >= count as i64) {
            let row = index / width;
            let neighbor = entries[index];
            return Err(error!(BadInput, "row {row} names row {neighbor}, but there are only {count} rows"));
        }
        Ok(())
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn ids(&self) -> Option<&Ids> {
        self.ids.as_ref()
    }

    pub fn width(&self) -> usize {
        self.width
    }

    /// Each item's list.
    pub fn iter(&self) -> std::slice::ChunksExact<'_, i64> {
        self.rows.chunks_exact(self.width)
    }
}

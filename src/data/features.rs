//! What is known of items in one modality: feature vectors, or ready-made neighbour lists.

use super::ids::Ids;
use crate::{Matrix, Result, base::limits, ensure, error};

fn check_name(name: &str) -> Result<()> {
    let plain = name.chars().all(|letter| letter.is_alphanumeric() || "_-.".contains(letter));
    ensure!(
        plain && (1..=64).contains(&name.len()),
        InvalidArgument,
        "the modality name {name:?} must be 1 to 64 letters, digits, dots, dashes or underscores"
    );
    Ok(())
}

fn check_ids(ids: Option<&Ids>, rows: usize) -> Result<()> {
    let listed = ids.map_or(rows, Ids::len);
    ensure!(listed == rows, BadInput, "there are {rows} rows but {listed} item ids");
    Ok(())
}

/// One vector an item. A row of zeros means that the item has none.
#[derive(Debug)]
pub struct Features {
    name: String,
    ids: Option<Ids>,
    values: Matrix,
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
        let check = || {
            Self::check_shape(values.rows(), values.width())?;
            check_ids(ids.as_ref(), values.rows())?;
            values.first_not_finite().map_or(Ok(()), |(row, column)| {
                let item = ids.as_ref().map_or(String::new(), |ids| format!(" (item \"{}\")", ids.id(row as u32)));
                Err(error!(BadInput, "row {row}{item}, column {column} is {}", values.row(row)[column]))
            })
        };
        check().map_err(|error| error.at(format_args!("features {name:?}")))?;
        Ok(Self { name: name.to_owned(), ids, values })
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
        let check = || {
            ensure!(
                width > 0 && rows.len().is_multiple_of(width),
                BadInput,
                "{} entries are not rows of {width}",
                rows.len()
            );
            ensure!(
                width <= limits::NEIGHBORS,
                Limit,
                "the lists are {width} long; the limit is {}",
                limits::NEIGHBORS
            );
            let count = rows.len() / width;
            Features::check_shape(count, width)?;
            check_ids(ids.as_ref(), count)?;
            rows.iter().position(|&row| row >= count as i64).map_or(Ok(()), |at| {
                Err(error!(BadInput, "row {} names row {}, but there are only {count} rows", at / width, rows[at]))
            })
        };
        check().map_err(|error| error.at(format_args!("neighbours {name:?}")))?;
        Ok(Self { name: name.to_owned(), ids, rows, width })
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

    pub fn iter(&self) -> std::slice::ChunksExact<'_, i64> {
        self.rows.chunks_exact(self.width)
    }
}

//! A shop's product table, as the caller gave it.

pub mod cell;
mod schema;

pub use schema::Schema;

use super::ids::{IdList, Ids};
use crate::{
    Result,
    base::{limits, lists::Lists},
    ensure,
};

/// A row for each item, and any columns: titles, brands, categories, prices, stock.
///
/// Training works out what each column is for, unless the option `column.NAME` says. An empty cell is a missing value.
#[derive(Debug, Clone, Default)]
pub struct Catalog {
    items: Ids,
    columns: Vec<CatalogColumn>,
}

#[derive(Debug, Clone)]
pub struct CatalogColumn {
    pub name: String,
    /// One for each item, as text, and empty where there is no value.
    pub cells: Lists<u8>,
}

impl CatalogColumn {
    pub fn filled_cells(&self) -> impl Iterator<Item = &[u8]> + Clone {
        self.cells.iter().filter(|cell| !cell.is_empty())
    }
}

/// Exports differ in how they capitalise a header, so a name in another case is the same name.
pub fn is_same_name(a: &str, b: &str) -> bool {
    a.chars().flat_map(char::to_lowercase).eq(b.chars().flat_map(char::to_lowercase))
}

impl Catalog {
    /// A table of these items, still without columns.
    pub fn new(items: Ids) -> Result<Self> {
        ensure!(!items.is_empty(), BadInput, "the catalog has no items");
        Ok(Self { items, columns: Vec::new() })
    }

    /// Adds a column as a table would hold it: text, labels, lists of labels such as `a|b`, numbers, flags or dates.
    pub fn add_text(&mut self, name: &str, values: IdList) -> Result<()> {
        let mut cells = Lists::default();
        for value in values.iter() {
            value.with_bytes(|bytes| cells.push(cell::cleaned(bytes)))?;
        }
        self.add_column(name, cells)
    }

    /// Adds a column of numbers, in which NaN is a missing value.
    pub fn add_numbers(&mut self, name: &str, values: &[f64]) -> Result<()> {
        let mut cells = Lists::default();
        for value in values {
            ensure!(!value.is_infinite(), BadInput, "the column {name:?} holds {value}");
            let text = if value.is_nan() { String::new() } else { value.to_string() };
            cells.push(text.as_bytes())?;
        }
        self.add_column(name, cells)
    }

    pub(crate) fn add_column(&mut self, name: &str, cells: Lists<u8>) -> Result<()> {
        let count = cells.len();
        let item_count = self.items.len();
        ensure!(!name.is_empty(), InvalidArgument, "a column needs a name");
        ensure!(count == item_count, InvalidArgument, "the column {name:?} has {count} values for {item_count} items");
        ensure!(self.column(name).is_none(), BadInput, "there are two columns named {name:?}");
        ensure!(self.columns.len() < limits::COLUMNS, Limit, "there are more than {} columns", limits::COLUMNS);
        self.columns.push(CatalogColumn { name: name.to_owned(), cells });
        Ok(())
    }

    pub fn items(&self) -> &Ids {
        &self.items
    }

    pub(crate) fn columns(&self) -> &[CatalogColumn] {
        &self.columns
    }

    pub(crate) fn column(&self, name: &str) -> Option<&CatalogColumn> {
        self.columns.iter().find(|column| is_same_name(&column.name, name))
    }
}

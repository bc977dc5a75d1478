//! What a model knows of its items from a catalog: their titles, and the attributes that rules test.
//!
//! An update makes new attributes, which share every column that it leaves alone.

mod titles;
mod values;

pub use titles::Titles;
pub use values::Values;

use crate::{
    Catalog, Result,
    base::{job::Job, settings::Role},
    data::catalog::{Schema, is_same_name},
    error,
};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// Tells apart all the columns, and sets of columns, that this process has made, so that what was worked out from one
/// can be kept for as long as it is in use.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Version(u64);

impl Version {
    fn next() -> Self {
        static LAST: AtomicU64 = AtomicU64::new(0);
        Self(LAST.fetch_add(1, Relaxed) + 1)
    }
}

#[derive(Debug, Clone)]
pub struct Attribute {
    pub name: String,
    pub role: Role,
    pub values: Values,
    pub version: Version,
}

impl Attribute {
    pub fn new(name: &str, role: Role, values: Values) -> Self {
        Self { name: name.to_owned(), role, values, version: Version::next() }
    }
}

#[derive(Debug, Clone, Default)]
pub struct Attributes {
    /// Of every column that the model has been given, also those that it keeps no values of.
    pub schema: Schema,
    pub columns: Vec<Attribute>,
    pub titles: Titles,
    pub version: Version,
}

impl Attributes {
    pub fn new(schema: Schema, columns: Vec<Attribute>, titles: Titles) -> Self {
        Self { schema, columns, titles, version: Version::next() }
    }

    pub fn find(&self, name: &str) -> Option<&Attribute> {
        self.columns.iter().find(|column| is_same_name(&column.name, name))
    }

    /// As [`Self::find`], with an error that says what there is.
    pub fn get(&self, name: &str) -> Result<&Attribute> {
        self.find(name).ok_or_else(|| {
            let names: Vec<&str> = self.columns.iter().map(|column| column.name.as_str()).collect();
            match self.schema.role_of(name) {
                Some(role) => error!(
                    InvalidArgument,
                    "{name:?} was taken as {role}, so it is no attribute; train with column.{name}=label"
                ),
                None if names.is_empty() => error!(
                    InvalidArgument,
                    "the model has no attribute {name:?}, nor any other: they come from a catalog"
                ),
                None => error!(InvalidArgument, "the model has no attribute {name:?}; it has {names:?}"),
            }
        })
    }

    /// With a catalog's values in place of these. `schema` is the catalog's, and `rows` has the model's row for each of
    /// its items, or `ABSENT` to skip one.
    pub fn updated(&self, catalog: &Catalog, schema: &Schema, rows: &[u32], job: &Job) -> Result<Self> {
        let mut updated = Self::new(self.schema.extended(schema)?, self.columns.clone(), self.titles.clone());
        for (column, described) in catalog.columns().iter().zip(&schema.columns) {
            job.check()?;
            let role = described.role;
            if role == Role::Title {
                updated.titles = self.titles.updated(rows, &column.cells)?;
            }
            let Some(empty) = Values::empty(role) else { continue };
            let position = match updated.columns.iter().position(|known| is_same_name(&known.name, &column.name)) {
                Some(position) => position,
                None => {
                    updated.columns.push(Attribute::new(&column.name, role, empty));
                    updated.columns.len() - 1
                }
            };
            let known = &mut updated.columns[position];
            let changed = known.values.updated(role, rows, column, catalog.items(), job);
            if let Some(values) = changed.map_err(|cause| cause.at(format_args!("the column {:?}", column.name)))? {
                *known = Attribute::new(&known.name, role, values);
            }
        }
        Ok(updated)
    }
}

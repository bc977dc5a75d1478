//! What each column of a catalog is for.

use super::{Catalog, CatalogColumn, cell, is_same_name};
use crate::{
    Result,
    base::{job::Job, limits, linalg, settings::Role},
    data::{
        read::{
            names::{TITLE, simplified},
            value,
        },
        text::words,
    },
    ensure, error,
};
use foldhash::HashSet;
use serde::{Deserialize, Serialize};

/// A column's role shows in this many of its cells.
const SAMPLE: usize = 20_000;
/// A column of numbers or dates may have a few cells such as "call us", which then count as missing.
const READABLE_SHARE: f64 = 0.95;
/// Labels repeat: there are at most this many distinct ones for each that is used.
const MOST_DISTINCT_SHARE: f64 = 0.5;
/// Longer cells, on average, are descriptions, even if a product's variants share them.
const LONGEST_MEAN_LABEL: usize = 64;
/// A column with one of these in its name holds labels, even in a catalog that is too small for them to repeat.
const LABEL_NAMES: [&str; 10] =
    ["brand", "categor", "color", "colour", "department", "genre", "manufacturer", "supplier", "tags", "vendor"];

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ColumnRole {
    pub name: String,
    pub role: Role,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Schema {
    pub columns: Vec<ColumnRole>,
}

impl Schema {
    pub fn role_of(&self, name: &str) -> Option<Role> {
        self.columns.iter().find(|column| is_same_name(&column.name, name)).map(|column| column.role)
    }

    pub fn names_with(&self, role: Role) -> impl Iterator<Item = &str> {
        self.columns.iter().filter(move |column| column.role == role).map(|column| column.name.as_str())
    }

    /// The roles of a catalog's columns: as the options give them, else as `known` has them, else as their cells show.
    /// It says what it took each column for that `known` lacks.
    pub fn of(catalog: &Catalog, known: &Self, job: &Job) -> Result<Self> {
        let given = &job.settings.roles;
        for (name, &role) in given {
            let exists = role == Role::Item || catalog.column(name).is_some() || known.role_of(name).is_some();
            let names: Vec<&str> = catalog.columns().iter().map(|column| column.name.as_str()).collect();
            ensure!(exists, InvalidArgument, "column.{name} is set, but the catalog's columns are {names:?}");
        }
        let mut schema = Self::default();
        for column in catalog.columns() {
            let given = given.iter().find(|(name, _)| is_same_name(name, &column.name)).map(|(_, &role)| role);
            let role = given.or(known.role_of(&column.name)).unwrap_or_else(|| infer(column));
            schema.columns.push(ColumnRole { name: column.name.clone(), role });
        }
        ensure!(schema.names_with(Role::Title).count() <= 1, InvalidArgument, "only one column can be the title");
        if schema.names_with(Role::Title).chain(known.names_with(Role::Title)).next().is_none() {
            schema
                .choose_title(|name| !given.keys().any(|set| is_same_name(set, name)) && known.role_of(name).is_none());
        }
        for (column, ColumnRole { name, role }) in catalog.columns().iter().zip(&schema.columns) {
            if known.role_of(name) != Some(*role) {
                job.note(describe(column, *role))?;
            }
        }
        Ok(schema)
    }

    /// Of the columns that are `free`, the one that is named like a title, or else the first with text.
    fn choose_title(&mut self, is_free: impl Fn(&str) -> bool) {
        let can_be_title = |column: &&mut ColumnRole| {
            is_free(&column.name) && [Role::Text, Role::Label, Role::Labels].contains(&column.role)
        };
        let mut free: Vec<&mut ColumnRole> = self.columns.iter_mut().filter(can_be_title).collect();
        let names: Vec<String> = free.iter().map(|column| column.name.clone()).collect();
        let first_text = free.iter().position(|column| column.role == Role::Text);
        if let Some(at) = TITLE.name_among(&names).or(first_text) {
            free[at].role = Role::Title;
        }
    }

    /// Adds the columns of a later catalog. One that is known keeps its role, since the model holds its values so.
    pub fn extended(&self, later: &Self) -> Result<Self> {
        let mut all = self.clone();
        for column in &later.columns {
            match self.role_of(&column.name) {
                None => all.columns.push(column.clone()),
                Some(role) if role == column.role => {}
                Some(role) => {
                    let name = &column.name;
                    return Err(error!(Mismatch, "the model has {name:?} as {role}; only training can change that"));
                }
            }
        }
        ensure!(all.names_with(Role::Title).count() <= 1, Mismatch, "the model has another column as its title");
        ensure!(all.columns.len() <= limits::COLUMNS, Limit, "there are more than {} columns", limits::COLUMNS);
        Ok(all)
    }
}

fn describe(column: &CatalogColumn, role: Role) -> String {
    let name = &column.name;
    let meaning = match role {
        Role::Title => "the title",
        Role::Text => "text",
        Role::Label => "a label",
        Role::Labels => "a list of labels",
        Role::Number => "a number",
        Role::Flag => "a flag",
        Role::Date => "a date",
        Role::Item | Role::Ignore => "not used",
    };
    match column.filled_cells().next() {
        Some(example) => format!("catalog: {name:?} is {meaning}, such as {}", value::quoted(example)),
        None => format!("catalog: {name:?} is {meaning}, and is empty"),
    }
}

fn infer(column: &CatalogColumn) -> Role {
    let mut sample = linalg::spread(column.filled_cells().count(), SAMPLE).into_iter().peekable();
    let sampled = (0..).zip(column.filled_cells()).filter(|(at, _)| sample.next_if_eq(at).is_some());
    let cells: Vec<&[u8]> = sampled.map(|(_, cell)| cell).collect();
    let share =
        |holds: &dyn Fn(&[u8]) -> bool| cells.iter().filter(|cell| holds(cell)).count() as f64 / cells.len() as f64;
    let is = |role: Role, cell: &[u8]| cell::as_number(cell, role).is_some();

    if cells.is_empty() {
        // Whatever a later catalog puts there can be held as a label.
        return Role::Label;
    }
    if share(&|cell| cell.starts_with(b"http://") || cell.starts_with(b"https://")) > 0.5 {
        return Role::Ignore;
    }
    if column.filled_cells().all(|cell| is(Role::Flag, cell)) {
        // A stock of zero or one today may be two tomorrow, and a number can be compared with `true` too.
        return if share(&|cell| is(Role::Number, cell)) == 1.0 { Role::Number } else { Role::Flag };
    }
    // A leading zero makes a code of it, such as a postcode.
    let has_codes = cells.iter().any(|cell| matches!(cell, [b'0', b'0'..=b'9', ..]));
    if !has_codes && share(&|cell| is(Role::Number, cell)) >= READABLE_SHARE {
        return Role::Number;
    }
    if share(&|cell| !is(Role::Number, cell) && is(Role::Date, cell)) >= READABLE_SHARE {
        return Role::Date;
    }

    let name = simplified(&column.name);
    let is_named_as_labels = LABEL_NAMES.iter().any(|word| name.contains(word));
    let parts: Vec<&[u8]> = cells.iter().flat_map(|cell| cell::labels(cell)).collect();
    let parts_fit = column.filled_cells().flat_map(cell::labels).all(|part| part.len() <= limits::ID_BYTES);
    // A bar in one cell of a hundred is part of a name.
    let has_lists = share(&|cell| cell.contains(&cell::SEPARATOR)) > 0.01;
    if has_lists && parts_fit && (is_named_as_labels || are_labels(&parts)) {
        return Role::Labels;
    }
    let cells_fit = column.filled_cells().all(|cell| cell.len() <= limits::ID_BYTES);
    let is_prose = share(&|cell| words::is_phrase(&String::from_utf8_lossy(cell))) > 0.5;
    if cells_fit && (is_named_as_labels || are_labels(&cells) || !is_prose) { Role::Label } else { Role::Text }
}

/// Whether the values are short, and repeat.
fn are_labels(values: &[&[u8]]) -> bool {
    let distinct: HashSet<&[u8]> = values.iter().copied().collect();
    let bytes: usize = values.iter().map(|value| value.len()).sum();
    distinct.len() as f64 <= MOST_DISTINCT_SHARE * values.len() as f64 && bytes <= LONGEST_MEAN_LABEL * values.len()
}

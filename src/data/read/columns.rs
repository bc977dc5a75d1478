//! Finding a column by its name or its position.

use super::names;
use crate::{Error, Result, base::settings::Auto, ensure, error};

/// The roles that have an option, such as `user_column`, to name their column.
const ROLES_WITH_AN_OPTION: [&str; 8] = ["user", "item", "rating", "time", "kind", "amount", "label", "title"];
/// The value of an option such as `time_column` that ignores the column.
const NONE: &str = "none";
/// An error message lists no more of a header than this, since the "header" may be any line of any file.
const LISTED_NAMES: usize = 20;
const LISTED_NAME_CHARS: usize = 40;

/// A table's columns.
#[derive(Debug, Clone, Default)]
pub struct Header {
    /// One for each column. They are empty in a table without a header, and numbers where pandas has made them up.
    pub names: Vec<String>,
    /// Whether the names say what the columns are.
    pub is_named: bool,
    /// Whether the first column holds the row names of pandas or R.
    pub has_index: bool,
}

impl Header {
    pub fn named(names: Vec<String>) -> Self {
        let has_index = names.len() > 1 && names::is_row_index(&names[0]);
        // A table that had no names gets `0`, `V1`, `_c0` or `column0` from the program that wrote it.
        let is_made_up = |name: &String| {
            let stem = names::stem(name);
            stem.len() < name.len() && ["", "V", "X", "_c", "column", "column_"].contains(&stem)
        };
        let is_named = !names[usize::from(has_index)..].iter().all(is_made_up);
        Self { names, is_named, has_index }
    }

    pub fn unnamed(width: usize) -> Self {
        Self { names: vec![String::new(); width], is_named: false, has_index: false }
    }

    pub fn width(&self) -> usize {
        self.names.len()
    }

    /// Whether the file has a header, even one that a program made up.
    pub fn is_written(&self) -> bool {
        self.names.iter().any(|name| !name.is_empty())
    }

    /// The positions after the index.
    pub fn data_columns(&self) -> std::ops::Range<usize> {
        usize::from(self.has_index)..self.width()
    }

    /// What messages call a column.
    pub fn label(&self, position: usize) -> String {
        match self.names[position].as_str() {
            "" => format!("column {}", position + 1),
            name => format!("{name:?}"),
        }
    }

    /// The columns, for the end of "there is no such column".
    pub fn listed(&self) -> String {
        if !self.is_written() {
            return format!("among the {} of this table, which has no header", self.width());
        }
        let shorten = |name: &String| name.chars().take(LISTED_NAME_CHARS).collect();
        let listed: Vec<String> = self.names.iter().take(LISTED_NAMES).map(shorten).collect();
        format!("among {listed:?}")
    }
}

/// Names that are equally likely for a column.
#[derive(Debug, Clone, Copy)]
pub enum Names {
    /// As [`names::simplified`] gives them.
    OneOf(&'static [&'static str]),
    /// It is given a name's [`names::words`].
    Rule(fn(&[String]) -> bool),
}

impl Names {
    fn accepts(self, words: &[String]) -> bool {
        match self {
            Self::OneOf(names) => names.contains(&words.concat().as_str()),
            Self::Rule(accepts) => accepts(words),
        }
    }
}

/// A column that a reader wants.
#[derive(Debug, Clone, Copy)]
pub struct Column<'a> {
    /// What messages call it.
    pub role: &'static str,
    /// Its usual names, the likeliest first. Two columns that are equally likely are ambiguous.
    pub names: &'static [Names],
    pub required: bool,
    /// The caller's own name for it, or its position from 1, which replaces `names`.
    pub chosen: Option<&'a str>,
    /// Whether the usual names count after all, in a table that has no column of the chosen name.
    pub falls_back: bool,
}

impl<'a> Column<'a> {
    /// A required column.
    pub const fn new(role: &'static str, names: &'static [Names]) -> Self {
        Self { role, names, required: true, chosen: None, falls_back: false }
    }

    pub const fn optional(self) -> Self {
        Self { required: false, ..self }
    }

    /// Applies an option such as `user_column`.
    pub fn named(self, option: &'a Auto<String>) -> Self {
        match option.0.as_deref() {
            Some(NONE) if !self.required => Self { names: &[], ..self },
            chosen => Self { chosen, ..self },
        }
    }

    /// Whether the caller has said to ignore it.
    pub fn is_ignored(&self) -> bool {
        self.names.is_empty() && self.chosen.is_none()
    }

    /// The caller's choice, if that is a number.
    pub fn chosen_number(&self) -> Option<usize> {
        self.chosen?.parse().ok()
    }

    /// The position of the first of `cells` that would name this column, if they were a header.
    pub fn name_among(&self, cells: &[String]) -> Option<usize> {
        if self.chosen.is_some() && self.chosen_number().is_none() {
            let chosen = self.chosen_among(cells);
            if !chosen.is_empty() || !self.falls_back {
                return chosen.first().copied();
            }
        }
        self.usual_among(cells).next().map(|positions| positions[0])
    }

    fn chosen_among(&self, header: &[String]) -> Vec<usize> {
        let Some(chosen) = self.chosen else { return Vec::new() };
        let exact = positions_where(header, |name| !name.is_empty() && name == chosen);
        let simple = names::simplified(chosen);
        if !exact.is_empty() || simple.is_empty() {
            return exact;
        }
        positions_where(header, |name| names::simplified(name) == simple)
    }

    /// The positions that have a usual name, in groups of equally likely ones, the likeliest first.
    pub fn usual_among(&self, header: &[String]) -> impl Iterator<Item = Vec<usize>> {
        let words: Vec<Vec<String>> = header.iter().map(|name| names::words(name)).collect();
        let groups = self.names.iter().map(move |names| positions_where(&words, |words| names.accepts(words)));
        groups.filter(|positions| !positions.is_empty())
    }

    /// The position that the caller chose, or else the one with the likeliest name.
    pub fn find(&self, header: &Header) -> Result<Option<usize>> {
        let mut found = self.chosen_among(&header.names);
        if found.is_empty() && (self.chosen.is_none() || self.falls_back) {
            found = self.usual_among(&header.names).next().unwrap_or_default();
        }
        if !found.is_empty() {
            return self.only_one(&found, header).map(Some);
        }
        match self.chosen_number() {
            Some(number @ 1..) if number <= header.width() => Ok(Some(number - 1)),
            _ if self.chosen.is_none() || self.falls_back => Ok(None),
            _ => Err(self.missing_from(header)),
        }
    }

    /// As [`Self::find`], for a column that must be there.
    pub fn require(&self, header: &Header) -> Result<usize> {
        self.find(header)?.ok_or_else(|| self.missing_from(header))
    }

    pub fn only_one(&self, positions: &[usize], header: &Header) -> Result<usize> {
        if let [first, second, ..] = *positions {
            let [first, second] = [first, second].map(|position| header.label(position));
            return Err(error!(
                BadInput,
                "both {first} and {second} could be the {} column{}",
                self.role,
                self.advice()
            ));
        }
        Ok(positions[0])
    }

    pub fn missing_from(&self, header: &Header) -> Error {
        let wanted = match self.chosen {
            Some(name) if !self.falls_back => format!("column {name:?}"),
            _ => format!("{} column", self.role),
        };
        error!(BadInput, "there is no {wanted} {}{}", header.listed(), self.advice())
    }

    /// The end of an error message: the option that would settle the matter, if there is one.
    fn advice(&self) -> String {
        if !ROLES_WITH_AN_OPTION.contains(&self.role) {
            return String::new();
        }
        format!("; set {}_column to its name, or to its position from 1", self.role)
    }
}

/// Fails if two roles have the same position.
pub fn check_distinct(positions: &[Option<usize>], header: &Header) -> Result<()> {
    let mut taken = Vec::new();
    for &position in positions.iter().flatten() {
        ensure!(!taken.contains(&position), BadInput, "{} is chosen for two roles", header.label(position));
        taken.push(position);
    }
    Ok(())
}

fn positions_where<T>(values: &[T], accepts: impl Fn(&T) -> bool) -> Vec<usize> {
    (0..values.len()).filter(|&position| accepts(&values[position])).collect()
}

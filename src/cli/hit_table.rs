//! The table of recommendations that `topn` writes, in each of its formats.

use serde_json::json;
use std::{io::Write, path::Path};
use tmlp::{
    Answer, Hit, Model, Result,
    data::write::{self, ColumnValues},
    error,
};

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    /// For programs, with every id exactly as it is.
    Tsv,
    JsonLines,
    /// For spreadsheets.
    Csv,
    Parquet,
}

impl Format {
    pub fn of_file(path: &Path) -> Result<Self> {
        match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
            Some("tsv" | "txt") => Ok(Self::Tsv),
            Some("jsonl") => Ok(Self::JsonLines),
            Some("csv") => Ok(Self::Csv),
            Some("parquet") => Ok(Self::Parquet),
            _ => Err(error!(InvalidArgument, "{}: end --out in .parquet, .csv, .tsv or .jsonl", path.display())),
        }
    }
}

/// One user's part of the table. Threads fill these in any order, and they are written in the users' order.
#[derive(Default)]
pub struct UserRows<'a> {
    pub user_id: &'a [u8],
    hits: Vec<Hit>,
    reasons: Vec<Option<u32>>,
    /// The rows as text, unless the format is Parquet.
    pub lines: Vec<u8>,
}

impl<'a> UserRows<'a> {
    pub fn new(user_id: &'a [u8]) -> Self {
        Self { user_id, ..Self::default() }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Column {
    UserId,
    ItemId,
    Rank,
    Score,
    Because,
    Title,
}

impl Column {
    fn name(self) -> &'static str {
        match self {
            Self::UserId => "user_id",
            Self::ItemId => "item_id",
            Self::Rank => "rank",
            Self::Score => "score",
            Self::Because => "because",
            Self::Title => "title",
        }
    }
}

enum Cell<'a> {
    Text(&'a [u8]),
    Rank(i32),
    Score(f32),
}

/// The columns that a table needn't have.
pub struct Extras {
    pub rank: bool,
    pub because: bool,
    pub title: bool,
}

pub struct HitTable<'a> {
    model: &'a Model,
    pub format: Format,
    columns: Vec<Column>,
    /// The best items that the query skips.
    offset: usize,
}

impl<'a> HitTable<'a> {
    pub fn new(model: &'a Model, format: Format, extras: Extras, offset: usize) -> Self {
        let mut columns = vec![Column::UserId, Column::ItemId];
        columns.extend(extras.rank.then_some(Column::Rank));
        columns.push(Column::Score);
        columns.extend(extras.because.then_some(Column::Because));
        columns.extend(extras.title.then_some(Column::Title));
        Self { model, format, columns, offset }
    }

    /// What comes before the first row of a text format.
    pub fn header(&self) -> Vec<u8> {
        let names: Vec<&str> = self.columns.iter().map(|column| column.name()).collect();
        match self.format {
            Format::Tsv => format!("{}\n", names.join("\t")).into_bytes(),
            Format::Csv => format!("{}{}\n", self.byte_order_mark(), names.join(",")).into_bytes(),
            Format::JsonLines | Format::Parquet => Vec::new(),
        }
    }

    /// Excel garbles UTF-8 without the mark, but some programs take it for part of the header. So plain ASCII gets none.
    fn byte_order_mark(&self) -> &'static str {
        let model = self.model;
        let items = 0..model.item_count() as u32;
        let titles =
            items.clone().filter_map(|row| model.item_title(row)).filter(|_| self.columns.contains(&Column::Title));
        let user_ids = (0..model.user_count() as u32).filter_map(|row| model.user_id(row));
        let mut texts = items.filter_map(|row| model.item_id(row)).chain(titles).chain(user_ids);
        if texts.all(<[u8]>::is_ascii) { "" } else { "\u{feff}" }
    }

    pub fn fill(&self, user: &mut UserRows<'a>, mut answer: Answer) -> Result<()> {
        user.hits.extend(answer.hits);
        if self.columns.contains(&Column::Because) {
            user.reasons.extend(answer.reasons()?);
        }
        let mut lines = Vec::new();
        for at in 0..user.hits.len() {
            match self.format {
                Format::Tsv => self.write_delimited(&mut lines, user, at, b'\t', write::cell)?,
                Format::Csv => self.write_delimited(&mut lines, user, at, b',', write::spreadsheet_cell)?,
                Format::JsonLines => self.write_json(&mut lines, user, at)?,
                Format::Parquet => break,
            }
        }
        user.lines = lines;
        Ok(())
    }

    fn cell(&self, user: &UserRows<'a>, at: usize, column: Column) -> Cell<'a> {
        let hit = user.hits[at];
        let item_id = |row: u32| self.model.item_id(row).unwrap_or_default();
        match column {
            Column::UserId => Cell::Text(user.user_id),
            Column::ItemId => Cell::Text(item_id(hit.row)),
            Column::Rank => Cell::Rank((self.offset + at + 1) as i32),
            Column::Score => Cell::Score(hit.score),
            Column::Because => Cell::Text(user.reasons[at].map(item_id).unwrap_or_default()),
            Column::Title => Cell::Text(self.model.item_title(hit.row).unwrap_or_default()),
        }
    }

    fn write_delimited(
        &self,
        out: &mut Vec<u8>,
        user: &UserRows<'a>,
        at: usize,
        delimiter: u8,
        write_text: fn(&mut dyn Write, &[u8]) -> std::io::Result<()>,
    ) -> Result<()> {
        for (position, &column) in self.columns.iter().enumerate() {
            if position > 0 {
                out.push(delimiter);
            }
            match self.cell(user, at, column) {
                Cell::Text(text) => write_text(out, text)?,
                Cell::Rank(rank) => write!(out, "{rank}")?,
                Cell::Score(score) => write!(out, "{score}")?,
            }
        }
        out.push(b'\n');
        Ok(())
    }

    fn write_json(&self, out: &mut Vec<u8>, user: &UserRows<'a>, at: usize) -> Result<()> {
        let mut line = json!({});
        for &column in &self.columns {
            line[column.name()] = match self.cell(user, at, column) {
                Cell::Text(text) => String::from_utf8_lossy(text).into(),
                Cell::Rank(rank) => rank.into(),
                Cell::Score(score) => score.into(),
            };
        }
        Ok(writeln!(out, "{line}")?)
    }

    /// The rows of some users, column by column.
    pub fn columns_of(&self, users: &[UserRows<'a>]) -> Vec<(&'static str, ColumnValues<'a>)> {
        let values_of = |column: Column| {
            let mut texts = Vec::new();
            let mut ranks = Vec::new();
            let mut scores = Vec::new();
            for user in users {
                for at in 0..user.hits.len() {
                    match self.cell(user, at, column) {
                        Cell::Text(text) => texts.push(text),
                        Cell::Rank(rank) => ranks.push(rank),
                        Cell::Score(score) => scores.push(score),
                    }
                }
            }
            match column {
                Column::Rank => ColumnValues::Integers(ranks),
                Column::Score => ColumnValues::Floats(scores),
                _ => ColumnValues::Texts(texts),
            }
        };
        self.columns.iter().map(|&column| (column.name(), values_of(column))).collect()
    }
}

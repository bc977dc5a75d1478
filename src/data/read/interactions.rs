//! Interactions from a table.

use super::{
    feedback::Feedback,
    log_columns::{COLUMNS, LogColumns, Occasion},
    reading::Reading,
    spelling,
    table::Table,
    times::TimeColumn,
    value,
};
use crate::{
    Dataset, Error, ErrorKind, Interactions, Options, Part, Result,
    base::settings::Auto,
    data::interactions::{Kinds, PairNumbering},
    ensure, error,
};
use std::path::Path;

/// In the order of `Part as usize`.
const PARTS: [Part; 3] = [Part::Train, Part::Valid, Part::Test];

impl Dataset {
    /// Adds a table of interactions to a part. As `Part::Train`, a file with an `x_label` column fills all three.
    pub fn read_interactions(&mut self, part: Part, path: impl AsRef<Path>, options: &Options) -> Result<()> {
        self.read_rated(part, path.as_ref(), None, options)
    }

    /// `usual_min_rating` applies if the file has ratings and the options set no other.
    pub(crate) fn read_rated(
        &mut self,
        part: Part,
        path: &Path,
        usual_min_rating: Option<f64>,
        options: &Options,
    ) -> Result<()> {
        let has_content = self.catalog().is_some() || !self.features().is_empty() || !self.neighbors().is_empty();
        let parts = Reading::run(path, options, |reading| {
            let (table, columns) = LogColumns::open(reading, Occasion { part, has_content })?;
            let mut collector = InteractionCollector::new(part, &table, &columns, reading)?;
            table.read(&columns.wanted(reading.settings.exact_ids), |row| collector.add_row(row.cells()))?;
            collector.report(reading)?;
            let parts = collector.into_parts(reading.settings.min_rating.0.or(usual_min_rating), reading)?;
            for (_, interactions) in &parts {
                columns.check_users_are_no_rows(&interactions.users, interactions.len())?;
            }
            Ok(parts)
        })?;
        self.add_parts(parts)
    }
}

/// A column that a log can do without.
struct OptionalColumn {
    role: &'static str,
    /// Whether the table has it, and every cell so far could be read.
    is_used: bool,
    /// Whether a cell that can't be read fails the call. Otherwise the file is read without the column.
    is_needed: bool,
    /// Why it was given up, if it was.
    error: Option<Error>,
}

impl OptionalColumn {
    fn new(role: &'static str, position: Option<usize>, option: &Auto<String>, is_needed: bool) -> Self {
        Self { role, is_used: position.is_some(), is_needed: is_needed || option.0.is_some(), error: None }
    }

    /// Calls `read` if the column is in use.
    #[inline]
    fn read(&mut self, read: impl FnOnce() -> Result<()>) -> Result<()> {
        if self.is_used
            && let Err(cause) = read()
        {
            if cause.kind() == ErrorKind::NoMemory {
                return Err(cause);
            }
            if self.is_needed {
                return Err(with_way_to_ignore(&cause, self.role));
            }
            self.is_used = false;
            self.error = Some(cause);
        }
        Ok(())
    }

    /// A column that has held a number is needed from then on.
    #[inline]
    fn read_number(&mut self, values: &mut Vec<f32>, cell: &[u8]) -> Result<()> {
        let role = self.role;
        self.read(|| push_number(values, cell, |cell| value::number(cell, role)))?;
        self.is_needed |= values.last().is_some_and(|number| !number.is_nan());
        Ok(())
    }

    fn keep<T>(&self, values: T) -> Option<T> {
        self.is_used.then_some(values)
    }
}

fn with_way_to_ignore(cause: &Error, role: &str) -> Error {
    Error::new(cause.kind(), format!("{cause}; {role}_column=none ignores the column"))
}

/// The rows of one part so far.
#[derive(Default)]
struct PartRows {
    pairs: PairNumbering,
    kinds: Kinds,
    ratings: Vec<f32>,
    quantities: Vec<f32>,
    labels: Vec<f32>,
}

#[inline]
fn push<T>(values: &mut Vec<T>, value: T) -> Result<()> {
    values.try_reserve(1)?;
    values.push(value);
    Ok(())
}

/// A missing value is NaN: views have no rating, in a log that also has ratings.
#[inline]
fn push_number(values: &mut Vec<f32>, cell: &[u8], parse: impl Fn(&[u8]) -> Result<f64>) -> Result<()> {
    let number = if value::is_missing(cell) { f32::NAN } else { (parse(cell)? as f32).clamp(f32::MIN, f32::MAX) };
    push(values, number)
}

/// Sorts a table's rows into parts.
struct InteractionCollector {
    /// The part that the caller is reading the file as.
    requested_part: Part,
    /// Whether each row's `x_label` decides its part instead.
    rows_choose_parts: bool,
    rating: OptionalColumn,
    time: OptionalColumn,
    kind: OptionalColumn,
    amount: OptionalColumn,
    label: OptionalColumn,
    parts: [PartRows; PARTS.len()],
    /// Of all parts together, since any row may settle how they are written.
    times: TimeColumn,
    /// The part of each of those, if the rows choose it.
    part_of_row: Vec<Part>,
    /// The rows that are left out, by what they lack.
    without_user: usize,
    without_item: usize,
    without_time: usize,
}

impl InteractionCollector {
    fn new(part: Part, table: &Table, columns: &LogColumns, reading: &Reading) -> Result<Self> {
        let settings = &reading.settings;
        let is_training_file = part == Part::Train;
        let filters_ratings = settings.min_rating.0.is_some();
        ensure!(
            columns.rating.is_some() || !filters_ratings || !is_training_file,
            BadInput,
            "min_rating is set, but there is no rating column; set rating_column"
        );
        // Doing without a column of numbers would turn dislikes into choices.
        let is_numeric = |position: Option<usize>| -> Result<bool> {
            position.map_or(Ok(false), |position| Ok(table.sample(position)?.is_mostly_numbers()))
        };
        let needs_ratings = filters_ratings || is_numeric(columns.rating)?;
        Ok(Self {
            requested_part: part,
            rows_choose_parts: columns.part.is_some() && is_training_file,
            rating: OptionalColumn::new("rating", columns.rating, &settings.rating_column, needs_ratings),
            time: OptionalColumn::new("time", columns.time, &settings.time_column, true),
            kind: OptionalColumn::new("kind", columns.kind, &settings.kind_column, !settings.strengths.is_empty()),
            amount: OptionalColumn::new("amount", columns.amount, &settings.amount_column, is_numeric(columns.amount)?),
            label: OptionalColumn::new("label", columns.label, &settings.label_column, false),
            parts: Default::default(),
            times: TimeColumn::new(settings.day_first.0),
            part_of_row: Vec::new(),
            without_user: 0,
            without_item: 0,
            without_time: 0,
        })
    }

    #[inline]
    fn add_row(&mut self, [user, item, rating, time, kind, amount, label, part]: [&[u8]; COLUMNS]) -> Result<()> {
        if user.is_empty() {
            self.without_user += 1;
            return Ok(());
        }
        if item.is_empty() {
            self.without_item += 1;
            return Ok(());
        }
        if self.time.is_used && value::is_missing(time) {
            self.without_time += 1;
            return Ok(());
        }
        let part = if self.rows_choose_parts { labelled_part(part)? } else { self.requested_part };
        if self.rows_choose_parts {
            push(&mut self.part_of_row, part)?;
        }
        let rows = &mut self.parts[part as usize];
        self.time.read(|| self.times.push(time))?;
        self.kind.read(|| rows.kinds.push(kind))?;
        self.rating.read_number(&mut rows.ratings, rating)?;
        self.amount.read_number(&mut rows.quantities, amount)?;
        self.label.read(|| push_number(&mut rows.labels, label, value::label))?;
        rows.pairs.push(user, item)
    }

    /// Says which rows and columns were left out.
    fn report(&self, reading: &Reading) -> Result<()> {
        let kept: usize = self.parts.iter().map(|part| part.pairs.len()).sum();
        let rows = kept + self.without_user + self.without_item + self.without_time;
        reading.report_left_out("user", self.without_user, rows)?;
        reading.report_left_out("item", self.without_item, rows - self.without_user)?;
        // Rows without a time are real choices, so most of a log mustn't be lost over it.
        if self.without_time > kept {
            let cause = error!(BadInput, "the time is missing in {} of the {rows} rows", self.without_time);
            return Err(with_way_to_ignore(&cause, "time"));
        }
        reading.report_left_out("time", self.without_time, rows)?;

        for column in [&self.kind, &self.rating, &self.amount, &self.label] {
            if let Some(cause) = &column.error {
                reading.warn(&format!("its {}s are not used: {cause}", column.role))?;
            }
        }
        Ok(())
    }

    /// The requested part, even if it is empty, and any other that has rows.
    fn into_parts(self, min_rating: Option<f64>, reading: &Reading) -> Result<Vec<(Part, Interactions)>> {
        let mut times_by_part: [Vec<i64>; PARTS.len()] = Default::default();
        let times = self.times.finish()?;
        if self.rows_choose_parts {
            for (time, part) in times.into_iter().zip(self.part_of_row) {
                push(&mut times_by_part[part as usize], time)?;
            }
        } else {
            times_by_part[self.requested_part as usize] = times;
        }

        let mut parts = Vec::new();
        for ((part, rows), times) in PARTS.into_iter().zip(self.parts).zip(times_by_part) {
            let mut interactions = rows.pairs.finish()?;
            respell_ids(&mut interactions, reading)?;
            interactions.times = self.time.keep(times);
            interactions.kinds = self.kind.keep(rows.kinds);
            interactions.min_rating = self.rating.keep(min_rating).flatten();
            let feedback = Feedback {
                ratings: self.rating.keep(rows.ratings),
                quantities: self.amount.keep(rows.quantities),
                labels: self.label.keep(rows.labels),
            };
            interactions.amounts = feedback.into_amounts(&interactions)?;
            if part == self.requested_part || !interactions.is_empty() {
                parts.push((part, interactions));
            }
        }
        Ok(parts)
    }
}

fn respell_ids(interactions: &mut Interactions, reading: &Reading) -> Result<()> {
    if let Some(users) = spelling::as_integers(&interactions.users, "user", reading)? {
        interactions.users = users.ids;
        for (user, _) in &mut interactions.pairs {
            *user = users.rows[*user as usize];
        }
    }
    if let Some(items) = spelling::as_integers(&interactions.items, "item", reading)? {
        interactions.items = items.ids;
        for (_, item) in &mut interactions.pairs {
            *item = items.rows[*item as usize];
        }
    }
    spelling::warn_of_odd_ids(&interactions.users, "user", reading)?;
    spelling::warn_of_odd_ids(&interactions.items, "item", reading)
}

#[inline]
fn labelled_part(label: &[u8]) -> Result<Part> {
    match label {
        b"0" => Ok(Part::Train),
        b"1" => Ok(Part::Valid),
        b"2" => Ok(Part::Test),
        _ => Err(error!(BadInput, "x_label is {}, not 0, 1 or 2", value::quoted(label))),
    }
}

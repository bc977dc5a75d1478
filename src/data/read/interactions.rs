//! Interactions from a table.

use super::{
    columns::{AMOUNT, Column, ITEM, KIND, LABEL, RATING, TIME, USER},
    feedback::Feedback,
    table::Table,
    value,
};
use crate::{
    Dataset, Error, ErrorKind, Id, Interactions, Options, Part, Result,
    base::{
        job::Job,
        settings::{Settings, Split},
    },
    data::interactions::Kinds,
    ensure, error,
};
use std::path::Path;

/// MMRec's files say which part each row is in.
const PART: Column = Column::new("x_label", &[&["xlabel"]]).optional();
const COLUMNS: usize = 8;
/// A file without a header has the user, the item, the rating and the time, in that order, and nothing else.
const POSITIONAL_COLUMNS: usize = 4;
/// If more than this share of the rows has no user, the column is hardly the user's.
const MOST_GUESTS: f64 = 0.95;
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
        let parts =
            Job::run(options, |job| read(path, part, usual_min_rating, job).map_err(|error| error.in_file(path)))?;
        self.add_parts(parts)
    }
}

fn read(path: &Path, part: Part, usual_min_rating: Option<f64>, job: &Job) -> Result<Vec<(Part, Interactions)>> {
    let settings = &job.settings;
    let columns = wanted_columns(settings);
    let table = Table::open(path, columns, POSITIONAL_COLUMNS, settings.header.0)?;
    let mut collector = InteractionCollector::new(part, &columns, table.has(), settings)?;
    table.read(job, |cells| collector.add_row(cells))?;
    collector.report_guests(path, job)?;

    let InteractionCollector { time, kind, rating, amount, label, .. } = &collector;
    for column in [time, kind, rating, amount, label] {
        if let Some(cause) = &column.error {
            job.warn(format!("{}: its {}s are not used: {cause}", path.display(), column.role))?;
        }
    }
    collector.into_parts(settings.min_rating.0.or(usual_min_rating))
}

fn wanted_columns(settings: &Settings) -> [Column<'_>; COLUMNS] {
    [
        USER.named(&settings.user_column),
        ITEM.named(&settings.item_column),
        RATING.named(&settings.rating_column),
        TIME.named(&settings.time_column),
        KIND.named(&settings.kind_column),
        AMOUNT.named(&settings.amount_column),
        LABEL.named(&settings.label_column),
        PART,
    ]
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
    fn new(column: &Column, is_present: bool, is_needed: bool) -> Self {
        Self { role: column.role, is_used: is_present, is_needed: is_needed || column.chosen.is_some(), error: None }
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
                return Err(Error::new(cause.kind(), format!("{cause}; {}_column=none ignores the column", self.role)));
            }
            self.is_used = false;
            self.error = Some(cause);
        }
        Ok(())
    }

    /// A column that has held a number is a column of numbers, and doing without it would turn dislikes into choices.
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

/// The rows of one part so far.
#[derive(Default)]
struct PartRows {
    interactions: Interactions,
    times: Vec<i64>,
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
    /// Rows without a user, which are left out.
    guest_rows: usize,
}

impl InteractionCollector {
    /// `has_column` says which of the `columns` the table has.
    fn new(part: Part, columns: &[Column; COLUMNS], has_column: [bool; COLUMNS], settings: &Settings) -> Result<Self> {
        let [_, _, rating, time, kind, amount, label, _] = columns;
        let [_, _, has_ratings, has_times, has_kinds, has_amounts, has_labels, has_parts] = has_column;
        let is_training_file = part == Part::Train;
        let filters_ratings = settings.min_rating.0.is_some();
        ensure!(
            has_ratings || !filters_ratings || !is_training_file,
            BadInput,
            "min_rating is set, but there is no rating column; set rating_column"
        );
        Ok(Self {
            requested_part: part,
            rows_choose_parts: has_parts && is_training_file,
            rating: OptionalColumn::new(rating, has_ratings, filters_ratings),
            time: OptionalColumn::new(time, has_times, matches!(settings.split, Split::Time | Split::Last)),
            kind: OptionalColumn::new(kind, has_kinds, !settings.strengths.is_empty()),
            amount: OptionalColumn::new(amount, has_amounts, false),
            label: OptionalColumn::new(label, has_labels, false),
            parts: Default::default(),
            guest_rows: 0,
        })
    }

    #[inline]
    fn add_row(&mut self, [user, item, rating, time, kind, amount, label, part]: [&[u8]; COLUMNS]) -> Result<()> {
        if user.is_empty() {
            self.guest_rows += 1;
            return Ok(());
        }
        ensure!(!item.is_empty(), BadInput, "the item is missing");
        let part = if self.rows_choose_parts { labelled_part(part)? } else { self.requested_part };
        let rows = &mut self.parts[part as usize];
        self.time.read(|| push(&mut rows.times, value::time(time)?))?;
        self.kind.read(|| rows.kinds.push(kind))?;
        self.rating.read_number(&mut rows.ratings, rating)?;
        self.amount.read_number(&mut rows.quantities, amount)?;
        self.label.read(|| push_number(&mut rows.labels, label, value::label))?;
        rows.interactions.push(Id::Bytes(user), Id::Bytes(item))
    }

    fn report_guests(&self, path: &Path, job: &Job) -> Result<()> {
        let guests = self.guest_rows;
        if guests == 0 {
            return Ok(());
        }
        let rows = guests + self.parts.iter().map(|part| part.interactions.len()).sum::<usize>();
        ensure!(
            guests as f64 <= MOST_GUESTS * rows as f64,
            BadInput,
            "the user is missing in {guests} of the {rows} rows"
        );
        job.note(format!("{}: {guests} of {rows} rows have no user, and are left out", path.display()))
    }

    /// The requested part, even if it is empty, and any other that has rows.
    fn into_parts(self, min_rating: Option<f64>) -> Result<Vec<(Part, Interactions)>> {
        let mut parts = Vec::new();
        for (part, rows) in PARTS.into_iter().zip(self.parts) {
            let mut interactions = rows.interactions;
            interactions.times = self.time.keep(rows.times);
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

#[inline]
fn labelled_part(label: &[u8]) -> Result<Part> {
    match label {
        b"0" => Ok(Part::Train),
        b"1" => Ok(Part::Valid),
        b"2" => Ok(Part::Test),
        _ => Err(error!(BadInput, "x_label is {}, not 0, 1 or 2", value::quoted(label))),
    }
}

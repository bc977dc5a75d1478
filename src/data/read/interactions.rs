//! Interactions from a table.

use super::{
    columns::{Column, ITEM, RATING, TIME, USER},
    table::Table,
    value,
};
use crate::{
    Dataset, Error, Id, Interactions, Options, Part, Result,
    base::{
        job::Job,
        settings::{Settings, Split},
    },
    ensure, error,
};
use std::path::Path;

/// MMRec's files say which part each row is in.
const LABEL: Column = Column::new("x_label", &[&["xlabel"]]).optional();
/// Matches no name, so a header can't make it missing or ambiguous.
const IGNORED: Column = Column::new("", &[]).optional();
/// A file without a header has the user, the item, the rating and the time, in that order, and never a label.
const POSITIONAL_COLUMNS: usize = 4;
/// In the order of `Part as usize`.
const PARTS: [Part; 3] = [Part::Train, Part::Valid, Part::Test];

impl Dataset {
    /// Adds a table of interactions to a part. As `Part::Train`, a file with an `x_label` column fills all three.
    pub fn read_interactions(&mut self, part: Part, path: impl AsRef<Path>, options: &Options) -> Result<()> {
        let path = path.as_ref();
        let parts = Job::run(options, |job| read(path, part, job).map_err(|error| error.in_file(path)))?;
        self.add_parts(parts)
    }
}

fn read(path: &Path, part: Part, job: &Job) -> Result<Vec<(Part, Interactions)>> {
    let settings = &job.settings;
    let table = Table::open(path, wanted_columns(settings), POSITIONAL_COLUMNS, settings.header.0)?;
    let mut collector = InteractionCollector::new(part, table.has(), settings)?;
    table.read(job, |cells| collector.add_row(cells))?;

    if let Some(cause) = &collector.time_error {
        job.warn(format!("{}: its times are not used: {cause}", path.display()))?;
    }
    let low_rated = collector.low_rated;
    if low_rated > 0 {
        job.note(format!("{}: {low_rated} interactions rated below min_rating are left out", path.display()))?;
    }
    Ok(collector.into_parts())
}

fn wanted_columns(settings: &Settings) -> [Column<'_>; 5] {
    let user = USER.named(&settings.user_column);
    let item = ITEM.named(&settings.item_column);
    // Only `min_rating` reads ratings. Without it, a doubtful rating column is no reason to refuse the file.
    let rating = if settings.min_rating.0.is_some() { RATING.named(&settings.rating_column) } else { IGNORED };
    let time = TIME.named(&settings.time_column);
    [user, item, rating, time, LABEL]
}

/// The rows of one part so far.
#[derive(Default)]
struct PartRows {
    interactions: Interactions,
    times: Vec<i64>,
}

/// Sorts a table's rows into parts.
struct InteractionCollector {
    /// The part that the caller is reading the file as.
    requested_part: Part,
    /// Whether each row's label decides its part instead.
    uses_labels: bool,
    min_rating: Option<f64>,
    /// Whether a time that can't be read fails the call. Otherwise the file is read without its times.
    needs_times: bool,
    /// Whether there is a time column, and every time so far could be read.
    has_times: bool,
    /// Why the times were given up, if they were.
    time_error: Option<Error>,
    /// How many rows `min_rating` has left out.
    low_rated: usize,
    parts: [PartRows; PARTS.len()],
}

impl InteractionCollector {
    /// `has_column` says which of [`wanted_columns`] the table has.
    fn new(requested_part: Part, has_column: [bool; 5], settings: &Settings) -> Result<Self> {
        let [_, _, has_ratings, has_times, has_labels] = has_column;
        let is_training_file = requested_part == Part::Train;
        let needs_ratings = is_training_file && settings.min_rating.0.is_some();
        ensure!(
            has_ratings || !needs_ratings,
            BadInput,
            "min_rating is set, but there is no rating column; set rating_column"
        );
        Ok(Self {
            requested_part,
            uses_labels: has_labels && is_training_file,
            min_rating: if has_ratings { settings.min_rating.0 } else { None },
            needs_times: settings.split == Split::Time || settings.time_column.0.is_some(),
            has_times,
            time_error: None,
            low_rated: 0,
            parts: Default::default(),
        })
    }

    #[inline]
    fn add_row(&mut self, [user, item, rating, time, label]: [&[u8]; 5]) -> Result<()> {
        ensure!(!user.is_empty(), BadInput, "the user is missing");
        ensure!(!item.is_empty(), BadInput, "the item is missing");
        if let Some(min_rating) = self.min_rating
            && value::number(rating, "rating")? < min_rating
        {
            self.low_rated += 1;
            return Ok(());
        }

        let part = if self.uses_labels { labelled_part(label)? } else { self.requested_part };
        let rows = &mut self.parts[part as usize];
        if self.has_times {
            rows.times.try_reserve(1)?;
            match value::time(time) {
                Ok(time) => rows.times.push(time),
                Err(cause) if self.needs_times => return Err(cause),
                Err(cause) => {
                    self.has_times = false;
                    self.time_error = Some(cause);
                }
            }
        }
        rows.interactions.push(Id::Bytes(user), Id::Bytes(item))
    }

    /// The requested part, even if it is empty, and any other that has rows.
    fn into_parts(self) -> Vec<(Part, Interactions)> {
        let mut parts = Vec::new();
        for (part, PartRows { mut interactions, times }) in PARTS.into_iter().zip(self.parts) {
            interactions.min_rating = self.min_rating;
            if self.has_times {
                interactions.times = Some(times);
            }
            if part == self.requested_part || !interactions.is_empty() {
                parts.push((part, interactions));
            }
        }
        parts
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

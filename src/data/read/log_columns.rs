//! Which column of a log is which, and refusing a guess that can't be right.

use super::{
    columns::{self, Column, Names},
    names::{self, AMOUNT, ITEM, KIND, LABEL, RATING, TIME, USER},
    not_ids::{has_event_words, why_no_ids},
    reading::Reading,
    sample::{FEWEST_TO_JUDGE, Sample},
    table::{Content, Expected, Shape, Table, Wanted},
    time_column,
};
use crate::{Id, Ids, Part, Result, ensure, error};

/// MMRec's files say which part each row is in.
const PART: Column = Column::new("x_label", &[Names::OneOf(&["xlabel"])]).optional();
pub const COLUMNS: usize = 8;
/// A table's index still shows after all but one in this many rows were dropped.
const SPARSEST_INDEX: usize = 10;
const SET_POSITIONS: &str = "set user_column and item_column to their positions from 1";

/// What the reader is told about the call, beside its options.
#[derive(Clone, Copy)]
pub struct Occasion {
    pub part: Part,
    /// Whether a catalog or features have been read, which `item_column` may have been meant for.
    pub has_content: bool,
}

/// The position of each column, or `None` if the log lacks it.
pub struct LogColumns {
    pub user: Option<usize>,
    pub item: Option<usize>,
    pub rating: Option<usize>,
    pub time: Option<usize>,
    pub kind: Option<usize>,
    pub amount: Option<usize>,
    pub label: Option<usize>,
    pub part: Option<usize>,
    /// Whether the user's column is a guess that could have been another.
    is_user_in_doubt: bool,
}

impl LogColumns {
    pub fn open<'a>(reading: &'a Reading, occasion: Occasion) -> Result<(Table<'a>, Self)> {
        let settings = &reading.settings;
        let user = USER.named(&settings.user_column);
        let mut item = ITEM.named(&settings.item_column);
        if occasion.has_content && item.chosen_number().is_none() && item.chosen.is_some() {
            // Only the plainest name may stand in for the chosen one.
            item = Column { names: &ITEM.names[..1], ..reading.shared(ITEM, &settings.item_column) };
        }
        let table =
            Table::open(reading, Expected { shape: Shape::Log, named: &[user, item], has_header: settings.header.0 })?;
        let header = table.header();

        let mut columns = Self {
            user: user.find(header)?,
            item: item.find(header)?,
            rating: RATING.named(&settings.rating_column).find(header)?,
            time: time_column::find(&table, TIME.named(&settings.time_column))?,
            kind: KIND.named(&settings.kind_column).find(header)?,
            amount: AMOUNT.named(&settings.amount_column).find(header)?,
            label: LABEL.named(&settings.label_column).find(header)?,
            part: PART.find(header)?,
            is_user_in_doubt: false,
        };
        if header.is_named {
            for (column, position) in [(user, columns.user), (Column { falls_back: false, ..item }, columns.item)] {
                let missing = column.missing_from(header);
                ensure!(position.is_some(), BadInput, "{missing} (or header=false, if the first row is data)");
            }
        } else if table.is_adjacency() {
            (columns.user, columns.item) = (Some(0), Some(1));
        } else {
            columns.guess_by_position(&table, occasion.part, reading)?;
        }
        if item.falls_back
            && let Some((chosen, position)) = item.chosen.zip(columns.item)
            && names::simplified(chosen) != names::simplified(&header.names[position])
        {
            let taken = header.label(position);
            reading.warn(&format!("there is no column {chosen:?}, so {taken} is taken for the item"))?;
        }
        columns::check_distinct(&columns.positions(), header)?;
        columns.check_ids_are_single(&table, reading)?;
        reading.note(&columns.describe(&table)?)?;
        Ok((table, columns))
    }

    fn positions(&self) -> [Option<usize>; COLUMNS] {
        [self.user, self.item, self.rating, self.time, self.kind, self.amount, self.label, self.part]
    }

    /// In the order of the fields.
    pub fn wanted(&self, has_exact_ids: bool) -> [Wanted; COLUMNS] {
        let mut wanted = self.positions().map(|position| Content::Value.at(position));
        for id in &mut wanted[..2] {
            id.content = if has_exact_ids { Content::ExactId } else { Content::Id };
        }
        wanted
    }

    /// The row numbers of a shuffled table show only in the whole file: each comes once, and few are missing.
    pub fn check_users_are_no_rows(&self, users: &Ids, rows: usize) -> Result<()> {
        let is_a_row_number = |user: Id| user.integer().is_some_and(|number| number < (SPARSEST_INDEX * rows) as u64);
        let are_rows = || users.len() == rows && rows >= FEWEST_TO_JUDGE && users.iter().all(is_a_row_number);
        ensure!(!(self.is_user_in_doubt && are_rows()), BadInput, "the users would be row numbers; {SET_POSITIONS}");
        Ok(())
    }

    fn describe(&self, table: &Table) -> Result<String> {
        let roles = [USER, ITEM, RATING, TIME, KIND, AMOUNT, LABEL, PART].map(|column| column.role);
        let mut parts = Vec::new();
        if table.is_adjacency() {
            parts.push("each line is a user and their items".to_owned());
        }
        for (role, position) in roles.into_iter().zip(self.positions()) {
            parts.extend(position.map(|position| table.describe(position, role)).transpose()?);
        }
        if !table.header().is_named && table.header().is_written() {
            parts.push("those names are taken for a header that a program made up".to_owned());
        }
        if self.time.is_none() {
            parts.push("there are no times".to_owned());
        }
        Ok(parts.join("; "))
    }

    fn check_ids_are_single(&self, table: &Table, reading: &Reading) -> Result<()> {
        for (role, position) in [("user", self.user), ("item", self.item)] {
            let Some(position) = position.filter(|_| !reading.settings.exact_ids) else { continue };
            let sample = table.sample(position)?;
            ensure!(
                !sample.is_lists(),
                BadInput,
                "{} holds lists, such as {}; a log needs a row for each {role} (or exact_ids=true, if that is one id)",
                table.header().label(position),
                sample.example()
            );
        }
        Ok(())
    }

    /// Fills in what the caller hasn't chosen: the user, the item and the rating come in that order, and the time and
    /// the kind show by their cells.
    fn guess_by_position(&mut self, table: &Table, part: Part, reading: &Reading) -> Result<()> {
        let settings = &reading.settings;
        let header = table.header();
        let samples = table.samples()?;
        let mut free: Vec<usize> = header.data_columns().collect();
        free.retain(|&position| !self.positions().contains(&Some(position)));
        free.retain(|&position| position < 2 || !samples[position].is_empty());

        self.is_user_in_doubt = self.user.is_none() && free.len() > 2 && part == Part::Train;
        let mut guessed = Vec::new();
        for (column, position) in [(USER, &mut self.user), (ITEM, &mut self.item)] {
            if position.is_none() {
                ensure!(!free.is_empty(), BadInput, "{}", column.missing_from(header));
                guessed.push((column.role, *position.insert(free.remove(0))));
            }
        }
        // `header=false` says that it is a row.
        if settings.header.0.is_none() && !header.is_written() && counts_columns(&samples) {
            reading.warn("the first row is taken for user 0 and item 1; if it is pandas' header, set header=true")?;
        }
        for (role, position) in guessed {
            if let Some(nature) = why_no_ids(&samples, position, &free, role == "user" && part == Part::Train) {
                return Err(error!(
                    BadInput,
                    "{} would be the {role}, but it holds {nature}, such as {}; {SET_POSITIONS}",
                    header.label(position),
                    samples[position].example()
                ));
            }
        }

        let after_ids: Vec<usize> =
            free.iter().copied().filter(|&position| Some(position) > self.user.max(self.item)).collect();
        if self.time.is_none() && !TIME.named(&settings.time_column).is_ignored() {
            self.time = time_column::guess(table, &samples, &free, &after_ids)?;
        }
        if self.kind.is_none() && !KIND.named(&settings.kind_column).is_ignored() {
            self.kind = free.iter().copied().find(|&position| has_event_words(&samples[position]));
        }
        // Where the ids lie apart, the columns follow no convention.
        let ids_are_adjacent = self.user.zip(self.item).is_some_and(|(user, item)| user.abs_diff(item) == 1);
        if ids_are_adjacent && self.rating.is_none() && !RATING.named(&settings.rating_column).is_ignored() {
            // In a wider table, that column is as often a category.
            let is_rating =
                |sample: &Sample| sample.is_ratings() || (after_ids.len() <= 2 && sample.is_mostly_numbers());
            let first = after_ids.iter().copied().find(|&position| !samples[position].is_times());
            self.rating = first.filter(|&position| Some(position) != self.time && is_rating(&samples[position]));
        }
        Ok(())
    }
}

/// Whether the first row is 0, 1, 2 and so on. Above ids that count from 0, that may be a row as well as a header.
fn counts_columns(samples: &[Sample]) -> bool {
    samples.iter().enumerate().all(|(position, sample)| sample.cells().first() == Some(&position.to_string()))
}

//! Which column of a log is which, and refusing a guess that can't be right.

use super::{
    columns::{self, Column, Names},
    names::{self, AMOUNT, ITEM, KIND, LABEL, RATING, TIME, USER},
    reading::Reading,
    sample::{FEWEST_TO_JUDGE, Sample},
    table::{Content, Expected, Shape, Table, Wanted},
};
use crate::{Id, Ids, Part, Result, base::memory, ensure, error};

/// MMRec's files say which part each row is in.
const PART: Column = Column::new("x_label", &[Names::OneOf(&["xlabel"])]).optional();
pub const COLUMNS: usize = 8;
/// A column of few words with one of these among them holds kinds of event.
const EVENT_WORDS: [&str; 12] =
    ["view", "pv", "click", "cart", "addtocart", "buy", "purchase", "transaction", "play", "read", "like", "rate"];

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
            time: find_time(&table, TIME.named(&settings.time_column))?,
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
        if let (Some(chosen), Some(position), true) = (item.chosen, columns.item, item.falls_back)
            && names::simplified(chosen) != names::simplified(&header.names[position])
        {
            reading
                .warn(&format!("there is no column {chosen:?}, so {} is taken for the item", header.label(position)))?;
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
        if !table.header().is_named && table.header().names.iter().any(|name| !name.is_empty()) {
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
        let samples = memory::try_collect((0..header.width()).map(|position| table.sample(position)))?;
        let mut free: Vec<usize> = header.data_columns().collect();
        free.retain(|&position| {
            !self.positions().contains(&Some(position)) && !(position > 1 && samples[position].is_empty())
        });

        self.is_user_in_doubt = self.user.is_none() && free.len() > 2 && part == Part::Train;
        let mut guessed = Vec::new();
        for (column, position) in [(USER, &mut self.user), (ITEM, &mut self.item)] {
            if position.is_none() {
                ensure!(!free.is_empty(), BadInput, "{}", column.missing_from(header));
                guessed.push((column.role, *position.insert(free.remove(0))));
            }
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
            self.time = guess_time(table, &samples, &free, &after_ids)?;
        }
        if self.kind.is_none() && !KIND.named(&settings.kind_column).is_ignored() {
            self.kind = free.iter().copied().find(|&position| has_event_words(&samples[position]));
        }
        if self.rating.is_none() && !RATING.named(&settings.rating_column).is_ignored() {
            // In a wider table, that column is as often a category.
            let is_rating =
                |sample: &Sample| sample.is_ratings() || (after_ids.len() <= 2 && sample.is_mostly_numbers());
            let first = after_ids.iter().copied().find(|&position| !samples[position].is_times());
            self.rating = first.filter(|&position| Some(position) != self.time && is_rating(&samples[position]));
        }
        Ok(())
    }
}

fn has_event_words(sample: &Sample) -> bool {
    let is_event = |cell: &String| EVENT_WORDS.contains(&names::simplified(cell).as_str());
    !sample.has_digits()
        && sample.cells().iter().any(is_event)
        && (sample.is_kinds() || sample.cells().iter().all(is_event))
}

/// What a column holds instead, if it can't hold users or items. `others` are the columns that are left.
fn why_no_ids(samples: &[Sample], position: usize, others: &[usize], must_repeat: bool) -> Option<&'static str> {
    let sample = &samples[position];
    if sample.is_dates() {
        return Some("dates");
    }
    if sample.is_numbers() && !sample.is_whole_numbers() && sample.is_ratings() {
        return Some("fractions");
    }
    // In a table of two columns, there is nothing else that they could be.
    let &next = others.first()?;
    let is_next_an_id = !samples[next].is_ratings() && !samples[next].is_times();
    if sample.is_recent_counts() && !others.iter().any(|&other| samples[other].is_times()) && is_next_an_id {
        return Some("times");
    }
    if has_event_words(sample) || (sample.is_kinds() && is_next_an_id) {
        return Some("a few words, as kinds of event are");
    }
    // A file of test interactions may well have one row for each user.
    (sample.is_increasing() && (must_repeat || others.len() > 2)).then_some("row numbers")
}

/// Without a header, the time is usually the second column after the ids.
fn guess_time(table: &Table, samples: &[Sample], free: &[usize], after_ids: &[usize]) -> Result<Option<usize>> {
    let usual = after_ids.get(1).copied();
    let is_plainly_times = |&position: &usize| samples[position].is_dates() || samples[position].is_recent_counts();
    let found: Vec<usize> = free.iter().copied().filter(is_plainly_times).collect();
    if !found.is_empty() && usual.is_none_or(|usual| !found.contains(&usual)) {
        return TIME.only_one(&found, table.header()).map(Some);
    }
    let Some(position) = usual.filter(|&position| samples[position].has_digits()) else { return Ok(None) };
    check_not_small(table, position, &samples[position])?;
    Ok(Some(position))
}

/// The column that the caller chose, or else the likeliest by name of those that hold times.
fn find_time(table: &Table, column: Column) -> Result<Option<usize>> {
    let header = table.header();
    if column.chosen.is_some() {
        return column.find(header);
    }
    let mut unreadable = None;
    for positions in column.usual_among(&header.names) {
        let mut readable = Vec::new();
        for position in positions {
            let sample = table.sample(position)?;
            let name = &header.names[position];
            let is_from_spreadsheet = names::is_surely_time(name) && sample.is_spreadsheet_days();
            if sample.is_times() || is_from_spreadsheet || (names::is_timestamp(name) && sample.is_numbers()) {
                readable.push(position);
            } else if names::is_surely_time(name) {
                unreadable.get_or_insert((position, sample));
            }
        }
        if !readable.is_empty() {
            return column.only_one(&readable, header).map(Some);
        }
    }
    // Reading it will say which cell is wrong.
    let Some((position, sample)) = unreadable else { return Ok(None) };
    check_not_small(table, position, &sample)?;
    Ok(Some(position))
}

/// Small numbers would be read as the first seconds of 1970.
fn check_not_small(table: &Table, position: usize, sample: &Sample) -> Result<()> {
    ensure!(
        sample.is_times() || !sample.is_mostly_numbers(),
        BadInput,
        "{} would be the time, but {} is neither a date nor a count since 1970; \
         set time_column={} if it gives the order of the events, or time_column=none to ignore it",
        table.header().label(position),
        sample.example(),
        position + 1
    );
    Ok(())
}

//! The histories that `topn` reads: a table for `--histories`, and the list of `--times`.

use std::{ops::Range, path::Path};
use tmlp::{
    Dataset, IdList, Ids, Model, Options, Part, Query, Result,
    base::lists::Lists,
    data::{clock::TimeUnit, read},
    error,
};

/// A table of interactions, grouped by user. Users are numbered in the order in which they first appear.
pub struct HistoryTable {
    pub users: Ids,
    /// For each user, the rows of the table that are theirs. The columns below are in the order of these values.
    rows_by_user: Lists<u32>,
    item_ids: Lists<u8>,
    kinds: Lists<u8>,
    times: Option<Vec<i64>>,
    amounts: Option<Vec<f32>>,
}

/// Counts from which a query arrives at these microseconds. Tiny ones came from seconds, and would pass for another unit.
fn as_counts(mut microseconds: Vec<i64>) -> Vec<i64> {
    if TimeUnit::of_all(&microseconds) != TimeUnit::Microseconds {
        for time in &mut microseconds {
            *time /= TimeUnit::Seconds.to_microseconds(1);
        }
    }
    microseconds
}

pub fn parse_times(texts: &[String]) -> Result<Vec<i64>> {
    let times = texts.iter().map(|text| read::time(text.as_bytes()).map_err(|cause| cause.at("--times")));
    times.collect::<Result<_>>().map(as_counts)
}

fn packed(texts: &Lists<u8>, range: Range<usize>) -> IdList<'_> {
    // One more offset than texts, for the end of the last one.
    IdList::Packed { bytes: texts.values(), offsets: &texts.offsets()[range.start..=range.end] }
}

fn in_order<T: Copy>(column: &[T], rows: &[u32]) -> Vec<T> {
    rows.iter().map(|&row| column[row as usize]).collect()
}

impl HistoryTable {
    pub fn read(path: &Path, model: &Model, options: &Options) -> Result<Self> {
        let mut dataset = Dataset::new();
        model.read_interactions(&mut dataset, Part::Test, path, options)?;
        let table =
            dataset.interactions(Part::Test).next().ok_or_else(|| error!(Internal, "the table was not added"))?;

        let mut users = Ids::default();
        let mut user_of_row = Vec::new();
        let mut item_of_row = Vec::new();
        for (user, item) in table.iter() {
            user_of_row.push(users.intern(user)?);
            item_of_row.push(item);
        }

        let rows_by_user = Lists::group(users.len(), user_of_row.iter().copied().zip(0u32..))?;
        let rows = rows_by_user.values();
        let mut item_ids = Lists::default();
        let mut kinds = Lists::default();
        for &row in rows {
            item_of_row[row as usize].with_bytes(|id| item_ids.push(id))?;
            kinds.push(table.kind(row as usize).as_bytes())?;
        }
        let times = table.times().map(|times| as_counts(in_order(times, rows)));
        let amounts = table.amounts().map(|amounts| in_order(amounts, rows));
        Ok(Self { users, rows_by_user, item_ids, kinds, times, amounts })
    }

    /// `query` with a user's rows as its history.
    pub fn with_history<'a>(&'a self, user: usize, query: Query<'a>) -> Query<'a> {
        let range = self.rows_by_user.range(user);
        Query {
            history: Some(packed(&self.item_ids, range.clone())),
            history_times: self.times.as_ref().map(|times| &times[range.clone()]),
            history_amounts: self.amounts.as_ref().map(|amounts| &amounts[range.clone()]),
            history_kinds: Some(packed(&self.kinds, range)),
            ..query
        }
    }
}

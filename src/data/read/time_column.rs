//! Which column of a log holds the times of its events.

use super::{
    columns::Column,
    names::{self, TIME},
    sample::Sample,
    table::Table,
};
use crate::{Result, ensure};

/// Without a header, the time is usually the second column after the ids.
pub fn guess(table: &Table, samples: &[Sample], free: &[usize], after_ids: &[usize]) -> Result<Option<usize>> {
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
pub fn find(table: &Table, column: Column) -> Result<Option<usize>> {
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

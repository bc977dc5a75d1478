//! Reading tables from text, for the tests of input.

use crate::common::*;
use std::path::Path;
use tmlp::{Dataset, ErrorKind, Ids, Options, Part, Result};

/// The interactions that most tables hold, as [`pairs_in`] shows them.
pub const CLEAN: &str = "1>007 1>b2 22>007";

/// The interactions of one part, each as `user>item`.
pub fn pairs_in(dataset: &Dataset, part: Part) -> String {
    let mut pairs = Vec::new();
    for source in dataset.interactions(part) {
        for (user, item) in source.iter() {
            pairs.push(format!("{user}>{item}"));
        }
    }
    pairs.join(" ")
}

pub fn read_log(path: impl AsRef<Path>, options: &Options) -> Result<Dataset> {
    let mut dataset = Dataset::new();
    dataset.read_interactions(Part::Train, path, options)?;
    Ok(dataset)
}

pub fn read_table(bytes: impl AsRef<[u8]>, settings: &str) -> Result<Dataset> {
    read_log(file_of(bytes), &options(settings))
}

#[track_caller]
pub fn read_pairs(bytes: impl AsRef<[u8]>, settings: &str) -> String {
    pairs_in(&read_table(bytes, settings).unwrap(), Part::Train)
}

/// [`read_pairs`] without the rows that are rated too low.
#[track_caller]
pub fn chosen_pairs(bytes: impl AsRef<[u8]>, settings: &str) -> String {
    let dataset = read_table(bytes, settings).unwrap();
    let source = dataset.interactions(Part::Train).next().unwrap();
    let chosen = source.iter().zip(source.amounts().unwrap()).filter(|&(_, &amount)| amount > 0.0);
    chosen.map(|((user, item), _)| format!("{user}>{item}")).collect::<Vec<_>>().join(" ")
}

/// What reading a log says.
#[track_caller]
pub fn said_of(bytes: impl AsRef<[u8]>, settings: &str) -> String {
    let listener = listening(settings, |_| false);
    read_log(file_of(bytes), &listener.options).unwrap();
    listener.remarks()
}

/// In seconds since 1970.
pub fn times_in(dataset: &Dataset) -> Option<Vec<i64>> {
    let times = dataset.interactions(Part::Train).next().unwrap().times()?;
    Some(times.iter().map(|time| time / 1_000_000).collect())
}

#[track_caller]
pub fn assert_reads_as_clean(bytes: impl AsRef<[u8]>) {
    assert_eq!(read_pairs(bytes, ""), CLEAN);
}

#[track_caller]
pub fn assert_table_refused(table: impl AsRef<[u8]>, settings: &str, words: &str) {
    assert_fails(read_table(table, settings), ErrorKind::BadInput, words);
}

pub fn as_texts(ids: &Ids) -> Vec<String> {
    ids.iter().map(|id| id.to_string()).collect()
}

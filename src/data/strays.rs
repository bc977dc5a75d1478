//! Wrong times. One event that is dated decades ahead would make everything else look ancient.

use super::clock;
use crate::{Result, base::job::Job};

/// At most one event in this many is taken for having a wrong time.
const EVENTS_PER_STRAY: usize = 1000;
/// With fewer events, a long pause before the last one is nothing unusual.
const FEWEST_EVENTS: usize = 100;

/// The latest time that is believed: past nearly all of `times` by as long as their second half took, or by `pause` if
/// that is more. It reorders them.
pub fn limit(times: &mut [i64], pause: i64) -> i64 {
    let count = times.len();
    if count < FEWEST_EVENTS {
        return i64::MAX;
    }
    let middle = *times.select_nth_unstable(count / 2).1;
    let nearly_last = *times.select_nth_unstable(count - 1 - count.div_ceil(EVENTS_PER_STRAY)).1;
    match nearly_last.saturating_sub(middle).max(pause) {
        0 => i64::MAX,
        margin => nearly_last.saturating_add(margin),
    }
}

/// Moves the times that are past `end` to it, with a warning.
pub fn pull_in<'a>(times: impl Iterator<Item = &'a mut i64>, end: i64, job: &Job) -> Result<()> {
    let mut strays = 0;
    for time in times.filter(|time| **time > end) {
        *time = end;
        strays += 1;
    }
    if strays == 0 {
        return Ok(());
    }
    let end = clock::date(end);
    job.warn(format!("{strays} interactions are dated long after the rest, which end at {end}; they count as of then"))
}

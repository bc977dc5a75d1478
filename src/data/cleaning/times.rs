//! Deciding whether a log's times can be used.

use super::event::RawEvent;
use crate::{
    Dataset, Part, Result,
    base::{job::Job, memory, settings::Split},
    data::clock,
    ensure,
};

/// At most one event in this many is taken for having a wrong time.
const EVENTS_PER_STRAY_TIME: usize = 1000;
/// With fewer events, a long pause before the last one is nothing unusual.
const FEWEST_EVENTS_FOR_STRAY_TIMES: usize = 100;

/// Returns whether the times are used. If not, it sets them all to zero.
pub fn check_times(dataset: &Dataset, events: &mut [RawEvent], job: &Job) -> Result<bool> {
    let split = job.settings.split;
    let sources = || dataset.interactions(Part::Train).filter(|source| !source.is_empty());
    let all_have_times = sources().all(|source| source.times.is_some());
    ensure!(
        all_have_times || !matches!(split, Split::Time | Split::Last),
        BadInput,
        "split={split} needs a time for every interaction; in a file, set time_column"
    );
    let are_all_equal = events.iter().all(|event| event.time == events[0].time);
    if all_have_times && !are_all_equal && split != Split::Random {
        pull_in_stray_times(events, job)?;
        return Ok(true);
    }
    if split != Split::Random && sources().any(|source| source.times.is_some()) {
        let reason = if all_have_times { "they are all the same" } else { "only some of the interactions have them" };
        job.warn(format!("the times are not used, because {reason}"))?;
    }
    for event in events {
        event.time = 0;
    }
    Ok(false)
}

/// One event dated decades ahead would make everything else look ancient. So times that are further past the rest than
/// the second half of the log is long are moved to the log's end.
fn pull_in_stray_times(events: &mut [RawEvent], job: &Job) -> Result<()> {
    let count = events.len();
    if count < FEWEST_EVENTS_FOR_STRAY_TIMES {
        return Ok(());
    }
    let mut times = memory::collect(events.iter().map(|event| event.time))?;
    let middle = *times.select_nth_unstable(count / 2).1;
    let nearly_last = *times.select_nth_unstable(count - 1 - count.div_ceil(EVENTS_PER_STRAY_TIME)).1;
    if nearly_last == middle {
        return Ok(());
    }
    let limit = nearly_last.saturating_add(nearly_last.saturating_sub(middle));
    let end = times.iter().copied().filter(|&time| time <= limit).max().unwrap_or(limit);
    let mut strays = 0;
    for event in events.iter_mut().filter(|event| event.time > limit) {
        event.time = end;
        strays += 1;
    }
    if strays > 0 {
        let end = clock::date(end);
        job.warn(format!(
            "{strays} interactions are dated long after the rest, which end at {end}; they count as of then"
        ))?;
    }
    Ok(())
}

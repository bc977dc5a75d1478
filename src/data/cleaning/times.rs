//! Deciding whether a log's times can be used.

use super::event::RawEvent;
use crate::{
    Dataset, Part, Result,
    base::{job::Job, memory, settings::Split},
    data::strays,
    ensure,
};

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

fn pull_in_stray_times(events: &mut [RawEvent], job: &Job) -> Result<()> {
    let mut times = memory::collect(events.iter().map(|event| event.time))?;
    let limit = strays::limit(&mut times, 0);
    let end = times.iter().copied().filter(|&time| time <= limit).max().unwrap_or(limit);
    strays::pull_in(events.iter_mut().map(|event| &mut event.time), end, job)
}

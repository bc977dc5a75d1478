//! From interactions as they were given, to events of a model's users and items.

use super::items::assign_rows;
use crate::{
    Ids, Interactions, Result,
    base::{job::Job, memory},
    data::{
        clock::{self, Clock},
        log::Event,
        strays,
    },
    model::artifact::Artifact,
};
use rayon::prelude::*;

/// In windows. A batch may be a few seconds' worth, so a time is never a stray for being less than this past the rest.
const LONGEST_PAUSE: i64 = 32;
/// Times that were written in a local zone are less than this many microseconds ahead.
const DAY: i64 = 86_400_000_000;

pub struct Arrivals {
    /// Each with its user's slot. They are sorted by user, and then by [`Event::by_item`].
    pub events: Vec<(u32, Event)>,
    /// The items that the model doesn't know. Their rows follow its own.
    pub new_items: Ids,
}

impl Arrivals {
    /// Adds the users that are new to `artifact`.
    pub fn read(artifact: &mut Artifact, sources: &[&Interactions], job: &Job) -> Result<Self> {
        let clock = artifact.demand.clock;
        let mut events = memory::with_capacity(sources.iter().map(|source| source.len()).sum())?;
        let mut new_items = Ids::default();
        for source in sources {
            let users = artifact.users.admit(&source.users)?;
            let items = assign_rows(artifact, &source.items, &mut new_items)?;
            if clock.has_times() && source.times().is_none() && !source.is_empty() {
                job.warn(format!(
                    "the events have no times, so they count as of the model's end, {}, and no trend fades",
                    clock::date(clock.now)
                ))?;
            }
            let strengths = source.strengths(&artifact.trained.dynamics.strengths);
            for (at, (&(user, item), strength)) in source.pairs.iter().zip(strengths).enumerate() {
                let time = match source.times() {
                    _ if !clock.has_times() => 0,
                    Some(times) => times[at],
                    // A microsecond apart, they have an order but no age.
                    None => clock.now.saturating_add(1 + events.len() as i64),
                };
                events.push((users[user as usize], Event { time, item: items[item as usize], strength }));
            }
        }
        if clock.has_times() {
            pull_in_strays(&mut events, clock, job)?;
        }
        events.par_sort_unstable_by_key(|(user, event)| (*user, event.by_item()));
        Ok(Self { events, new_items })
    }
}

/// A time is wrong if it is far past the others or, unless the model's own are too, past today.
fn pull_in_strays(events: &mut [(u32, Event)], clock: Clock, job: &Job) -> Result<()> {
    let pause = LONGEST_PAUSE.saturating_mul(clock.window);
    let mut times = memory::collect(events.iter().map(|(_, event)| event.time.max(clock.now)))?;
    let mut limit = strays::limit(&mut times, pause);
    let tomorrow = jiff::Timestamp::now().as_microsecond() + DAY;
    if clock.now <= tomorrow {
        limit = limit.min(tomorrow.max(clock.now.saturating_add(pause)));
    }
    let end = times.iter().copied().filter(|&time| time <= limit).max().unwrap_or(clock.now);
    strays::pull_in(events.iter_mut().map(|(_, event)| &mut event.time), end, job)
}

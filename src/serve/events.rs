//! The events that come with a query, and adding them to a user's history.

use super::Query;
use crate::{
    Result,
    data::{
        clock::{Clock, TimeUnit},
        log::Event,
    },
    ensure,
    model::{artifact::Artifact, recency::WeightedHistory},
    search::Hit,
};

#[derive(Debug, Default)]
pub(super) struct QueryEvents {
    /// Each with its position in the query's list.
    events: Vec<(Event, u32)>,
    newly_chosen: Vec<Hit>,
}

fn check_lengths(query: &Query) -> Result<()> {
    let count = query.history.map_or(0, |items| items.len());
    let lengths = [
        ("times", query.history_times.map(<[i64]>::len)),
        ("amounts", query.history_amounts.map(<[f32]>::len)),
        ("kinds", query.history_kinds.map(|kinds| kinds.len())),
    ];
    for (name, length) in lengths {
        let length = length.unwrap_or(count);
        ensure!(length == count, InvalidArgument, "the history has {count} items but {length} {name}");
    }
    Ok(())
}

impl QueryEvents {
    /// Takes the known items of the query's history, or the item to be like, and counts the unknown ones.
    #[inline]
    pub fn read(&mut self, query: &Query, artifact: &Artifact) -> Result<usize> {
        check_lengths(query)?;
        self.events.clear();
        let dynamics = &artifact.trained.dynamics;
        let clock = artifact.demand.clock;
        let unit = TimeUnit::of_all(query.history_times.unwrap_or_default());
        let listed = query.history.into_iter().flat_map(|list| list.iter()).chain(query.like);
        self.events.try_reserve(listed.size_hint().0)?;
        let mut unknown = 0;
        for (at, id) in listed.enumerate() {
            let Some(row) = artifact.item_row(id) else {
                unknown += 1;
                continue;
            };
            let time = match query.history_times {
                _ if !clock.has_times() => 0,
                Some(times) => unit.to_microseconds(times[at]),
                // A microsecond apart, they have an order but no age.
                None => clock.now.saturating_add(1 + at as i64),
            };
            let of_kind = query.history_kinds.map_or(1.0, |kinds| dynamics.strengths.of_kind(kinds.get(at)));
            let amount = query.history_amounts.map_or(f32::NAN, |amounts| amounts[at]);
            ensure!(!amount.is_infinite(), InvalidArgument, "the amount of history item {at} is infinite");
            let strength = dynamics.strengths.with_amount(of_kind, amount);
            self.events.push((Event { time, item: row, strength }, at as u32));
        }
        Ok(unknown)
    }

    pub fn is_empty(&self) -> bool {
        self.events.is_empty()
    }

    /// Adds the user's `stored` events since training, and then the query's.
    pub fn add_to(&mut self, history: &mut WeightedHistory, stored: &[Event], clock: Clock) -> Result<()> {
        self.events.sort_unstable_by_key(|&(event, position)| (event.item, event.time, position));
        self.newly_chosen.clear();
        history.add(stored.iter().copied(), clock, &mut self.newly_chosen)?;
        history.add(self.events.iter().map(|&(event, _)| event), clock, &mut self.newly_chosen)
    }

    /// After [`Self::add_to`], the items that the history had no choice of, with their strengths.
    pub fn newly_chosen(&self) -> &[Hit] {
        &self.newly_chosen
    }
}

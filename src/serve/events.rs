//! The events that come with a query, and adding them to a user's history.

use super::Query;
use crate::{
    Result,
    data::clock::{Clock, TimeUnit},
    ensure,
    model::{
        artifact::Artifact,
        histories::Tally,
        recency::{HistoryItem, WeightedHistory},
    },
    search::Hit,
};

#[derive(Debug, Clone, Copy)]
struct QueryEvent {
    row: u32,
    /// In the query's list.
    position: u32,
    time: i64,
    strength: f32,
}

#[derive(Debug, Default)]
pub(super) struct QueryEvents {
    events: Vec<QueryEvent>,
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
                _ if !dynamics.clock.has_times() => 0,
                Some(times) => unit.to_microseconds(times[at]),
                // A microsecond apart, they have an order but no age.
                None => dynamics.clock.now.saturating_add(1 + at as i64),
            };
            let of_kind = query.history_kinds.map_or(1.0, |kinds| dynamics.strengths.of_kind(kinds.get(at)));
            let amount = query.history_amounts.map_or(f32::NAN, |amounts| amounts[at]);
            ensure!(!amount.is_infinite(), InvalidArgument, "the amount of history item {at} is infinite");
            let strength = dynamics.strengths.with_amount(of_kind, amount);
            self.events.push(QueryEvent { row, position: at as u32, time, strength });
        }
        Ok(unknown)
    }

    pub fn is_empty(&self) -> bool {
        self.events.is_empty()
    }

    /// An event that is no later than the history's own with that item is one that the model has learned already.
    pub fn add_to(&mut self, history: &mut WeightedHistory, clock: Clock) -> Result<()> {
        self.events.sort_unstable_by_key(|event| (event.row, event.time, event.position));
        self.newly_chosen.clear();
        let items = &mut history.items;
        items.sort_unstable_by_key(|item| item.row);
        let stored_count = items.len();
        items.try_reserve(self.events.len())?;
        for same_item in self.events.chunk_by(|a, b| a.row == b.row) {
            let row = same_item[0].row;
            let stored = items[..stored_count].binary_search_by_key(&row, |item| item.row).ok();
            let known_until = stored.filter(|_| clock.has_times()).map(|at| items[at].tally.time);
            let at = stored.unwrap_or_else(|| {
                items.push(HistoryItem { row, weight: 0.0, tally: Tally::default() });
                items.len() - 1
            });
            let tally = &mut items[at].tally;
            let was_chosen = tally.is_chosen();
            for event in same_item.iter().filter(|event| Some(event.time) > known_until) {
                tally.add(event.time, event.strength, clock);
            }
            if tally.is_chosen() && !was_chosen {
                self.newly_chosen.push(Hit { row, score: tally.strength });
            }
        }
        items.sort_unstable_by_key(|item| (item.tally.time, item.row));
        Ok(())
    }

    /// After [`Self::add_to`], the items that the history had no choice of, with their strengths.
    pub fn newly_chosen(&self) -> &[Hit] {
        &self.newly_chosen
    }
}

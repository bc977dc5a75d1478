//! What a model remembers of each user's events.

use crate::{
    Result,
    base::{lists::Lists, memory},
    data::{
        clock::{self, Clock},
        log::Log,
    },
};
use bytemuck::{Pod, Zeroable};
use half::f16;
use rayon::prelude::*;

/// In windows. A habit shows over several of them.
const HABIT_HALF_LIFE: f32 = 8.0;

/// One user's events with one item, summed up.
#[derive(Debug, Clone, Copy, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Tally {
    /// Of the latest choice or, without any, of the latest event.
    pub time: i64,
    /// Of the strongest choice; zero if the user has only seen the item.
    pub strength: f32,
    pub count: u16,
    /// The count as of `time`, in which older choices have faded.
    recent_count: f16,
}

impl Tally {
    /// A single choice in a log without times.
    pub const PLAIN: Self = Self { time: 0, strength: 1.0, count: 1, recent_count: f16::ONE };

    pub fn is_chosen(&self) -> bool {
        self.strength > 0.0
    }

    /// Events are added oldest first.
    pub fn add(&mut self, time: i64, strength: f32, clock: Clock) {
        if strength > 0.0 {
            let recent_count = self.recent_count(Clock { now: time, ..clock }) + 1.0;
            self.recent_count = f16::from_f32(recent_count).min(f16::MAX);
            self.count = self.count.saturating_add(1);
            self.strength = self.strength.max(strength);
            self.time = time;
        } else if strength < 0.0 || !self.is_chosen() {
            *self = Self { time, ..Self::default() };
        }
    }

    /// As of the clock's end.
    #[inline]
    pub fn recent_count(&self, clock: Clock) -> f32 {
        self.recent_count.to_f32() * clock::decay(clock.age(self.time), HABIT_HALF_LIFE)
    }
}

/// The items that each user has seen, oldest first. Those of one time are sorted by row.
#[derive(Debug, Default, Clone)]
pub struct Histories {
    pub items: Lists<u32>,
    /// One for each value of `items`; empty if all are [`Tally::PLAIN`].
    pub tallies: Vec<Tally>,
}

impl Histories {
    pub fn of(log: &Log) -> Result<Self> {
        let mut items = Lists::default();
        let mut tallies = memory::with_capacity(log.events.values().len())?;
        let mut by_item = Vec::new();
        let mut own: Vec<(u32, Tally)> = Vec::new();
        let mut rows = Vec::new();
        for events in log.events.iter() {
            events.clone_into(&mut by_item);
            by_item.sort_by_key(|event| event.item);
            own.clear();
            for same_item in by_item.chunk_by(|a, b| a.item == b.item) {
                let mut tally = Tally::default();
                for event in same_item {
                    tally.add(event.time, event.strength, log.clock);
                }
                own.push((same_item[0].item, tally));
            }
            own.sort_by_key(|(_, tally)| tally.time);
            rows.clear();
            rows.extend(own.iter().map(|&(row, _)| row));
            items.push(&rows)?;
            tallies.extend(own.iter().map(|&(_, tally)| tally));
        }
        if tallies.par_iter().all(|&tally| tally == Tally::PLAIN) {
            tallies = Vec::new();
        }
        Ok(Self { items, tallies })
    }

    /// Each of a user's items with its tally.
    #[inline]
    pub fn of_user(&self, user: u32) -> impl ExactSizeIterator<Item = (u32, Tally)> {
        let tallies = self.tallies.get(self.items.range(user as usize)).unwrap_or_default();
        let items = self.items.get(user as usize).iter().enumerate();
        items.map(|(at, &row)| (row, tallies.get(at).copied().unwrap_or(Tally::PLAIN)))
    }
}

impl memory::TryClone for Histories {
    fn try_clone(&self) -> Result<Self> {
        Ok(Self { items: self.items.try_clone()?, tallies: memory::copy(&self.tallies)? })
    }
}

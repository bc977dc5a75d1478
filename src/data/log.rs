//! The events that a model learns from.

use super::clock::Clock;
use crate::{
    Result,
    base::{lists::Lists, memory},
};
use bytemuck::{Pod, Zeroable};

#[derive(Debug, Clone, Copy, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Event {
    pub time: i64,
    pub item: u32,
    /// Zero if the user has only seen the item. Outside a [`Log`], less takes back.
    pub strength: f32,
}

impl Event {
    /// Sorts by item and then by time. Of events at one time, those that take back come last, as their sign bit has it.
    #[inline]
    pub fn by_item(&self) -> (u32, i64, u32) {
        (self.item, self.time, self.strength.to_bits())
    }
}

pub struct Log {
    /// Each user's events, oldest first. Those of one time are sorted by item.
    pub events: Lists<Event>,
    pub item_count: usize,
    pub clock: Clock,
}

/// An event in which a user chose an item.
#[derive(Debug, Clone, Copy)]
pub struct Choice {
    pub user: u32,
    pub event: Event,
    /// Whether the user had not chosen the item before.
    pub is_first: bool,
}

/// The distinct items that each user chose.
#[derive(Clone)]
pub struct Choices {
    /// Sorted.
    pub items: Lists<u32>,
    /// For each value of `items`, the strength of its strongest event.
    pub strengths: Vec<f32>,
    /// For each value of `items`, the windows since its latest event.
    pub ages: Vec<f32>,
}

impl Log {
    /// Visits the choices user by user, oldest first.
    pub fn for_each_choice(&self, mut visit: impl FnMut(Choice)) -> Result<()> {
        // One more than the row of the last user who chose each item.
        let mut last_users = memory::zeroed::<u32>(self.item_count)?;
        for (user, events) in (0..).zip(self.events.iter()) {
            for &event in events.iter().filter(|event| event.strength > 0.0) {
                let last_user = std::mem::replace(&mut last_users[event.item as usize], user + 1);
                visit(Choice { user, event, is_first: last_user != user + 1 });
            }
        }
        Ok(())
    }

    pub fn choices(&self) -> Result<Choices> {
        let count = self.events.values().len();
        let mut choices = Choices {
            items: Lists::default(),
            strengths: memory::with_capacity(count)?,
            ages: memory::with_capacity(count)?,
        };
        let mut by_item: Vec<Event> = Vec::new();
        let mut items = Vec::new();
        for events in self.events.iter() {
            by_item.clear();
            by_item.extend(events.iter().filter(|event| event.strength > 0.0));
            by_item.sort_by_key(|event| event.item);
            items.clear();
            for same_item in by_item.chunk_by(|a, b| a.item == b.item) {
                let latest = same_item[same_item.len() - 1];
                items.push(latest.item);
                choices.strengths.push(same_item.iter().map(|event| event.strength).fold(0.0, f32::max));
                choices.ages.push(self.clock.age(latest.time));
            }
            choices.items.push(&items)?;
        }
        Ok(choices)
    }
}

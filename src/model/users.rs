//! A model's users: those that it was trained on, those who came later, and what each has done since training.
//!
//! A user's *slot* never changes: the trained users' come first, and a removed user's stays empty. Callers see *rows*,
//! which count only the users who are still there.

use super::{histories::Histories, recency::WeightedHistory};
use crate::{
    Id, Ids, Matrix, Result,
    base::{limits, lists::Lists, memory, memory::TryClone, paged::Paged},
    data::{clock::Clock, log::Event},
    ensure,
};
use std::sync::Arc;

/// Merging tables of ids hashes them again, so this bounds the time of one update.
const LARGEST_MERGE: usize = 65_536;

#[derive(Debug, Default)]
pub struct TrainedUsers {
    pub ids: Ids,
    pub vectors: Matrix,
    pub histories: Histories,
}

impl TrainedUsers {
    /// A copy of those in `slots`.
    pub fn select(&self, slots: &[u32]) -> Result<Self> {
        let mut histories = Histories::default();
        for &slot in slots {
            histories.items.push(self.histories.items.get(slot as usize))?;
            let tallies = self.histories.tallies.get(self.histories.items.range(slot as usize)).unwrap_or_default();
            histories.tallies.try_reserve(tallies.len())?;
            histories.tallies.extend(tallies);
        }
        let ids = Ids::distinct(slots.iter().map(|&slot| self.ids.id(slot)))?;
        Ok(Self { ids, vectors: self.vectors.select(slots)?, histories })
    }
}

/// What one user has done since training.
#[derive(Debug)]
pub struct LaterEvents {
    /// In the order of [`Event::by_item`].
    pub events: Vec<Event>,
    /// All items that the user has seen, in training too, oldest first.
    seen: Vec<u32>,
}

impl LaterEvents {
    /// `history` is the user's from training, and gains the events.
    pub fn new(history: &mut WeightedHistory, events: Vec<Event>, clock: Clock) -> Result<Self> {
        history.add(events.iter().copied(), clock, &mut Vec::new())?;
        Ok(Self { events, seen: memory::collect(history.items.iter().map(|item| item.row))? })
    }
}

#[derive(Debug, Clone, Default)]
pub struct Users {
    pub trained: Arc<TrainedUsers>,
    /// Whether the model must keep nothing about any user.
    pub are_unwanted: bool,
    /// Those of the slots after the trained ones, in a few tables so that an update needn't copy them all.
    later_ids: Vec<Arc<Ids>>,
    /// By slot.
    later_events: Paged<Option<Arc<LaterEvents>>>,
    /// Slots, in order.
    removed: Arc<Vec<u32>>,
}

impl From<TrainedUsers> for Users {
    fn from(trained: TrainedUsers) -> Self {
        Self { trained: trained.into(), ..Self::default() }
    }
}

impl Users {
    /// Those of a model with `store_users=false`.
    pub fn unwanted() -> Self {
        Self { are_unwanted: true, ..Self::default() }
    }

    /// Those who are still there.
    pub fn count(&self) -> usize {
        self.slot_count() - self.removed.len()
    }

    fn slot_count(&self) -> usize {
        self.trained.ids.len() + self.later_ids.iter().map(|ids| ids.len()).sum::<usize>()
    }

    /// The slot of each row.
    pub fn slots(&self) -> impl Iterator<Item = u32> + Clone {
        (0..self.slot_count() as u32).filter(|&slot| !self.is_removed(slot))
    }

    #[inline]
    pub fn is_trained(&self, slot: u32) -> bool {
        (slot as usize) < self.trained.ids.len()
    }

    #[inline]
    fn is_removed(&self, slot: u32) -> bool {
        self.removed.binary_search(&slot).is_ok()
    }

    /// Each table of later ids, with the slot of its first.
    fn later_tables(&self) -> impl Iterator<Item = (u32, &Ids)> {
        self.later_ids.iter().scan(self.trained.ids.len() as u32, |next, ids| {
            let first = *next;
            *next += ids.len() as u32;
            Some((first, &**ids))
        })
    }

    /// The user may have been removed.
    fn later_slot(&self, id: Id) -> Option<u32> {
        self.later_tables().find_map(|(first, ids)| Some(first + ids.row(id)?))
    }

    #[inline]
    pub fn slot(&self, id: Id) -> Option<u32> {
        let is_there = |&slot: &u32| !self.is_removed(slot);
        self.trained.ids.row(id).filter(is_there).or_else(|| self.later_slot(id).filter(is_there))
    }

    pub fn row_of(&self, slot: u32) -> u32 {
        slot - self.removed.partition_point(|&removed| removed < slot) as u32
    }

    pub fn slot_of(&self, row: u32) -> Option<u32> {
        // Each step allows for the removed slots that the one before has passed.
        let mut slot = row;
        while (slot as usize) < self.slot_count() {
            let next = row + self.removed.partition_point(|&removed| removed <= slot) as u32;
            if next == slot {
                return Some(slot);
            }
            slot = next;
        }
        None
    }

    pub fn id(&self, slot: u32) -> &[u8] {
        match self.later_tables().take_while(|&(first, _)| first <= slot).last() {
            Some((first, ids)) => ids.name(slot - first),
            None => self.trained.ids.name(slot),
        }
    }

    #[inline]
    fn later(&self, slot: u32) -> Option<&LaterEvents> {
        self.later_events.get(slot)?.as_deref()
    }

    /// In the order of [`Event::by_item`].
    #[inline]
    pub fn events_since_training(&self, slot: u32) -> &[Event] {
        self.later(slot).map_or(&[], |later| &later.events)
    }

    pub fn has_events_since_training(&self) -> bool {
        !self.later_events.is_empty()
    }

    /// The items that a user has seen, oldest first.
    pub fn seen(&self, slot: u32) -> &[u32] {
        self.later(slot).map_or(self.trained.histories.items.get_or_empty(slot as usize), |later| &later.seen)
    }

    /// Sets `history` to what training knew of a user, without weights.
    #[inline]
    pub fn load_trained(&self, slot: u32, history: &mut WeightedHistory) -> Result<()> {
        history.clear();
        if self.is_trained(slot) { history.load(&self.trained.histories, slot) } else { Ok(()) }
    }

    pub fn set_events(&mut self, slot: u32, events: LaterEvents) -> Result<()> {
        *self.later_events.get_mut(slot)? = Some(Arc::new(events));
        Ok(())
    }

    /// The slot of each of `ids`. One that is unknown, or was removed, becomes a new user.
    pub fn admit(&mut self, ids: &Ids) -> Result<Vec<u32>> {
        let first_new = self.slot_count();
        let mut new_ids = Ids::default();
        let mut slots = memory::with_capacity(ids.len())?;
        for id in ids.iter() {
            if let Some(slot) = self.slot(id) {
                slots.push(slot);
            } else if let Some(emptied) = self.later_slot(id) {
                Arc::make_mut(&mut self.removed).retain(|&slot| slot != emptied);
                slots.push(emptied);
            } else {
                slots.push(first_new as u32 + new_ids.intern(id)?);
            }
        }
        ensure!(first_new + new_ids.len() <= limits::ROWS, Limit, "a model holds at most {} users", limits::ROWS);
        if !new_ids.is_empty() {
            self.append(new_ids)?;
        }
        Ok(slots)
    }

    /// Merging only into a table at most twice as large keeps the number of tables logarithmic.
    fn append(&mut self, mut ids: Ids) -> Result<()> {
        while let Some(last) = self.later_ids.last()
            && last.len() <= 2 * ids.len()
            && last.len() + ids.len() <= LARGEST_MERGE
        {
            let mut merged = last.try_clone()?;
            merged.intern_all(&ids)?;
            ids = merged;
            self.later_ids.pop();
        }
        self.later_ids.push(Arc::new(ids));
        Ok(())
    }

    pub fn remove(&mut self, slots: &[u32]) -> Result<()> {
        let mut removed = memory::with_capacity(self.removed.len() + slots.len())?;
        removed.extend(self.removed.iter().chain(slots));
        removed.sort_unstable();
        removed.dedup();
        self.removed = removed.into();
        for &slot in slots {
            if self.later(slot).is_some() {
                *self.later_events.get_mut(slot)? = None;
            }
        }
        Ok(())
    }

    /// The trained users who are still there, or `None` if all are.
    pub fn remaining_trained(&self) -> Result<Option<Vec<u32>>> {
        if !self.removed.first().is_some_and(|&slot| self.is_trained(slot)) {
            return Ok(None);
        }
        let mut slots = memory::with_capacity(self.trained.ids.len())?;
        slots.extend(self.slots().take_while(|&slot| self.is_trained(slot)));
        Ok(Some(slots))
    }

    /// The ids of the rows after the trained ones.
    pub fn later_names(&self) -> Result<Lists<u8>> {
        let mut names = Lists::default();
        for slot in self.slots().filter(|&slot| !self.is_trained(slot)) {
            names.push(self.id(slot))?;
        }
        Ok(names)
    }
}

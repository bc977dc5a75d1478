//! Who has chosen each item since training, and what else they chose around it.
//!
//! An item keeps a bounded number of its users, picked by their times alone. So what is kept depends on which events
//! have come, but not on their order or on how they were cut into updates.

use super::{
    fresh_links::{self, FreshLink, FreshLinks},
    recency::WeightedHistory,
    users::Users,
};
use crate::{
    Result,
    base::{job::Job, memory, paged::Paged},
    data::{assortment::ABSENT, log::Event},
    kernels::float,
};
use rayon::prelude::*;
use std::{cmp::Reverse, sync::Arc};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

/// The choices on each side of one that count as its companions. Each more makes an event change another item's links.
const REACH: usize = 2;
/// An item's links are those of its latest users. Their number bounds an item's share of an update.
const LATEST_USERS: usize = fresh_links::MOST_COMPANIONS / (2 * REACH);
/// An item without features lies among this many of its first users. After them it stays put, and needs no new index.
const FIRST_USERS: usize = 16;

/// One user's choices of one item.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Visit {
    pub item: u32,
    /// The user's slot.
    user: u32,
    /// A hash of the user's id. It settles ties, since slots depend on who came first.
    user_hash: u64,
    first_time: i64,
    last_time: i64,
    /// The items that the user chose just before and just after, nearest first, or [`ABSENT`].
    before: [u32; REACH],
    after: [u32; REACH],
}

impl Visit {
    /// Sorts the latest first.
    fn recency(&self) -> (Reverse<i64>, u64) {
        (Reverse(self.last_time), self.user_hash)
    }
}

#[derive(Debug, Default)]
struct Audience {
    latest: Vec<Visit>,
    /// The time, the hash and the slot of each of its first trained users, if it was added after training.
    first: Vec<(i64, u64, u32)>,
    /// They lie in the audience itself, which spares a query a cache miss.
    links: FreshLinks,
}

#[derive(Debug, Clone, Default)]
pub struct Audiences(Paged<Option<Arc<Audience>>>);

/// The id of an item's row.
pub type ItemNames<'a> = &'a (dyn Fn(u32) -> &'a [u8] + Sync);

/// The visits of a user who has this `trained` history and these `events` since, in the order of their items. The last
/// few items from training have one too, since they lead to the first new ones.
pub fn visits(
    users: &Users,
    user: u32,
    trained: &WeightedHistory,
    events: &[Event],
    item_names: ItemNames,
) -> Result<Vec<Visit>> {
    let user_hash = xxh3_64(users.id(user));
    let visit = |item, first_time, last_time| {
        let none = [ABSENT; REACH];
        Visit { item, user, user_hash, first_time, last_time, before: none, after: none }
    };
    let mut later = memory::with_capacity(events.len())?;
    for same_item in events.chunk_by(|a, b| a.item == b.item) {
        let mut times = same_item.iter().filter(|event| event.strength > 0.0).map(|event| event.time);
        if let Some(first_time) = times.next() {
            later.push(visit(same_item[0].item, first_time, times.next_back().unwrap_or(first_time)));
        }
    }
    if later.is_empty() {
        return Ok(later);
    }

    let mut sequence = memory::with_capacity(REACH + later.len())?;
    for item in trained.chosen().rev().take(REACH) {
        if later.binary_search_by_key(&item.row, |visit| visit.item).is_err() {
            sequence.insert(0, visit(item.row, item.tally.time, item.tally.time));
        }
    }
    let trained_count = sequence.len();
    later.sort_unstable_by_key(|visit| visit.last_time);
    for tied in later.chunk_by_mut(|a, b| a.last_time == b.last_time) {
        tied.sort_by_cached_key(|visit| xxh3_64_with_seed(item_names(visit.item), user_hash));
    }
    sequence.append(&mut later);

    // Training has counted the pairs of its own items.
    for second in trained_count..sequence.len() {
        for first in second.saturating_sub(REACH)..second {
            let between = second - first - 1;
            sequence[first].after[between] = sequence[second].item;
            sequence[second].before[between] = sequence[first].item;
        }
    }
    sequence.sort_unstable_by_key(|visit| visit.item);
    Ok(sequence)
}

impl Audience {
    /// Each of `visits` replaces its user's earlier one.
    fn with(&self, visits: &[Visit], is_founder: impl Fn(&Visit) -> bool) -> Result<Self> {
        let is_replaced = |user: u32| visits.binary_search_by_key(&user, |visit| visit.user).is_ok();

        let mut latest = Vec::with_capacity(LATEST_USERS.min(self.latest.len() + visits.len()));
        latest.extend(self.latest.iter().filter(|visit| !is_replaced(visit.user)));
        for visit in visits {
            let place = latest.partition_point(|other: &Visit| other.recency() < visit.recency());
            if place < LATEST_USERS {
                latest.truncate(LATEST_USERS - 1);
                latest.insert(place, *visit);
            }
        }

        let mut first = self.first.clone();
        first.retain(|&(_, _, user)| !is_replaced(user));
        for visit in visits.iter().filter(|visit| is_founder(visit)) {
            let founder = (visit.first_time, visit.user_hash, visit.user);
            first.insert(first.partition_point(|&other| other < founder), founder);
            first.truncate(FIRST_USERS);
        }

        let links = fresh_links::strongest(latest.iter().map(|visit| (&visit.before[..], &visit.after[..])));
        Ok(Self { latest, first, links })
    }
}

impl Audiences {
    /// From all events since training. The first `trained_items` rows are those that training knew.
    pub fn of(users: &Users, trained_items: usize, item_names: ItemNames, job: &Job) -> Result<Self> {
        let mut audiences = Self::default();
        if users.has_events_since_training() {
            let mut all = Vec::new();
            let mut trained = WeightedHistory::default();
            for user in users.slots() {
                job.check()?;
                users.load_trained(user, &mut trained)?;
                let own = visits(users, user, &trained, users.events_since_training(user), item_names)?;
                all.try_reserve(own.len())?;
                all.extend(own);
            }
            audiences.add(&mut all, users, trained_items, job)?;
        }
        Ok(audiences)
    }

    /// `visits` are those that are new or have changed.
    pub fn add(&mut self, visits: &mut [Visit], users: &Users, trained_items: usize, job: &Job) -> Result<()> {
        visits.par_sort_unstable_by_key(|visit| (visit.item, visit.user));
        let is_founder = |visit: &Visit| visit.item as usize >= trained_items && users.is_trained(visit.user);
        let is_too_old = |visit: &Visit| {
            let last = self.get(visit.item).and_then(|audience| audience.latest.get(LATEST_USERS - 1));
            last.is_some_and(|last| last.recency() < visit.recency()) && !is_founder(visit)
        };
        let by_item = visits.chunk_by(|a, b| a.item == b.item).filter(|visits| !visits.iter().all(is_too_old));
        let by_item = memory::collect_all(by_item)?;
        let changed = memory::par_try_collect(by_item.par_iter().map(|visits| {
            job.check()?;
            let audience = self.get(visits[0].item).unwrap_or(&Audience::default()).with(visits, is_founder)?;
            Ok(Arc::new(audience))
        }))?;
        for (visits, audience) in by_item.iter().zip(changed) {
            job.check()?;
            *self.0.get_mut(visits[0].item)? = Some(audience);
        }
        Ok(())
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    #[inline]
    fn get(&self, item: u32) -> Option<&Audience> {
        self.0.get(item)?.as_deref()
    }

    /// Strongest first.
    #[inline]
    pub fn links(&self, item: u32) -> &[FreshLink] {
        self.get(item).map_or(&[], |audience| audience.links.as_slice())
    }

    #[inline]
    pub fn prefetch_links(&self, item: u32) {
        if let Some(audience) = self.get(item) {
            float::prefetch(std::slice::from_ref(&audience.links));
        }
    }

    /// The slots of the first trained users who chose an item that training didn't know.
    pub fn first_users(&self, item: u32) -> impl Iterator<Item = u32> {
        self.get(item).into_iter().flat_map(|audience| &audience.first).map(|&(_, _, user)| user)
    }
}

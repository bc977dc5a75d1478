//! What a warm start's earlier model has learned from. None of that may be held out, since it would score too well.

use crate::{
    Ids, Result,
    base::{lists::Lists, memory},
    data::{cleaning::RawEvent, clock::Clock, log::Event},
    ensure,
};

/// The log of an earlier model, as far as the model remembers it.
pub struct EarlierLog<'a> {
    /// Empty if it stores none.
    pub users: &'a Ids,
    pub items: &'a Ids,
    /// For each user, their latest event with each item.
    pub events: Lists<Event>,
    /// The distinct pairs of a user and a chosen item.
    pub pairs: usize,
    pub clock: Clock,
}

/// The same in the numbering of the log that is trained on now.
pub struct Learned {
    /// Each user's, sorted by item. `None` if the earlier model stores no users.
    events: Option<Lists<Event>>,
    /// The end of the earlier log, if both have times.
    end: Option<i64>,
}

impl EarlierLog<'_> {
    /// Fails if `events`, which are sorted by user, lack most of the earlier ones.
    pub fn within(&self, users: &Ids, items: &Ids, events: &[RawEvent], has_times: bool) -> Result<Learned> {
        let end = (has_times && self.clock.has_times()).then_some(self.clock.now);
        if self.users.is_empty() {
            check_keeps_most(events.len().min(self.pairs), self.pairs, "interactions")?;
            return Ok(Learned { events: None, end });
        }

        let item_rows = memory::collect(self.items.iter().map(|id| items.row(id)))?;
        let mut renumbered = Lists::default();
        let mut own = Vec::new();
        let mut kept_users = 0;
        for id in users.iter() {
            let earlier = self.users.row(id).map(|row| self.events.get(row as usize));
            kept_users += usize::from(earlier.is_some());
            let renumber = |event: &Event| Some(Event { item: item_rows[event.item as usize]?, ..*event });
            own.clear();
            own.extend(earlier.into_iter().flatten().filter_map(renumber));
            own.sort_unstable_by_key(|event| event.item);
            renumbered.push(&own)?;
        }
        check_keeps_most(kept_users, self.users.len(), "users")?;

        let learned = Learned { events: Some(renumbered), end };
        let choices = events.iter().filter(|event| event.is_choice && learned.has_pair(event.user, event.item));
        let kept_pairs = Lists::sets(users.len(), choices.map(|event| (event.user, event.item)))?.values().len();
        check_keeps_most(kept_pairs, self.pairs, "interactions")?;
        Ok(learned)
    }
}

fn check_keeps_most(kept: usize, earlier: usize, what: &str) -> Result<()> {
    ensure!(
        2 * kept >= earlier,
        Mismatch,
        "warm_start: these interactions have only {kept} of the earlier model's {earlier} {what}, and the rest would be \
         lost; give the whole log, or add new events to that model with `tmlp update`"
    );
    Ok(())
}

pub fn check_most_are_new(learned: usize, tested: usize) -> Result<()> {
    ensure!(
        2 * learned <= tested,
        BadInput,
        "warm_start: the earlier model has learned from {learned} of the {tested} test interactions; test on later ones, \
         or train afresh"
    );
    Ok(())
}

impl Learned {
    /// The items that a user had seen.
    pub fn items_of(&self, user: u32) -> impl Iterator<Item = u32> {
        self.events.iter().flat_map(move |events| events.get_or_empty(user as usize)).map(|event| event.item)
    }

    fn latest(&self, user: u32, item: u32) -> Option<i64> {
        let own = self.events.as_ref()?.get(user as usize);
        own.binary_search_by_key(&item, |event| event.item).ok().map(|at| own[at].time)
    }

    fn has_pair(&self, user: u32, item: u32) -> bool {
        self.latest(user, item).is_some()
    }

    /// Where that can't be told, it may have, which counts the same.
    pub fn has(&self, event: &RawEvent) -> bool {
        match (&self.events, self.end) {
            (Some(_), Some(_)) => self.latest(event.user, event.item).is_some_and(|latest| event.time <= latest),
            (Some(_), None) => self.has_pair(event.user, event.item),
            (None, Some(end)) => event.time <= end,
            (None, None) => true,
        }
    }
}

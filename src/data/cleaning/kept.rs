//! Which users and items a model gets.

use super::event::{RawEvent, chosen_pairs};
use crate::{
    Ids, Result,
    base::{job::Job, memory},
};

/// By row.
pub struct IsKept {
    pub users: Vec<bool>,
    pub items: Vec<bool>,
}

/// Finds the users and items with at least `core` choices and, if that is above one, drops the others' events.
/// Dropping a user may take an item below `core`, and the reverse, so this repeats until nothing changes.
pub fn keep_core(events: &mut Vec<RawEvent>, user_count: usize, item_count: usize, job: &Job) -> Result<IsKept> {
    let core = job.settings.core;
    loop {
        job.check()?;
        let mut of_user = memory::zeroed::<u32>(user_count)?;
        let mut of_item = memory::zeroed::<u32>(item_count)?;
        for event in chosen_pairs(events) {
            of_user[event.user as usize] += 1;
            of_item[event.item as usize] += 1;
        }
        let is_kept = IsKept {
            users: memory::collect(of_user.iter().map(|&count| count as usize >= core))?,
            items: memory::collect(of_item.iter().map(|&count| count as usize >= core))?,
        };
        let count_before = events.len();
        if core > 1 {
            events.retain(|event| is_kept.users[event.user as usize] && is_kept.items[event.item as usize]);
        }
        if events.len() == count_before {
            return Ok(is_kept);
        }
    }
}

/// Whatever can be recommended must be remembered as seen, even if nobody chose it, and even by a user who chose nothing.
pub fn keep_those_only_seen(events: &[RawEvent], raw_items: &Ids, with_content: &Ids, is_kept: &mut IsKept) {
    for event in events.iter().filter(|event| !event.is_choice) {
        let item_is_kept = &mut is_kept.items[event.item as usize];
        *item_is_kept = *item_is_kept || with_content.row(raw_items.id(event.item)).is_some();
        is_kept.users[event.user as usize] |= *item_is_kept;
    }
}

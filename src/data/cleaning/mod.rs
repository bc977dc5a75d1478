//! Cleaning the training interactions: merging their sources, settling what was taken back, applying `core`, and
//! numbering them.

mod event;
mod kept;
mod merge;
mod settle;
mod times;

pub use event::RawEvent;

use super::{assortment::ABSENT, ids::Ids};
use crate::{
    Dataset, Result,
    base::{job::Job, memory},
    ensure,
};
use event::chosen_pairs;
use kept::{keep_core, keep_those_only_seen};
use merge::MergedSources;
use rayon::prelude::*;
use settle::settle_pairs;
use times::check_times;

pub struct CleanLog {
    pub users: Ids,
    /// Sorted by user, time and item.
    pub events: Vec<RawEvent>,
    /// The names of the kinds of event, sorted. Events without a kind have the empty name.
    pub kinds: Vec<String>,
    pub has_times: bool,
}

impl CleanLog {
    /// `items` comes with the items that have content, and gains those that only the interactions name. Users and new
    /// items are numbered in the order of their ids, so the order of the input makes no difference.
    pub fn new(dataset: &Dataset, items: &mut Ids, job: &Job) -> Result<Self> {
        let MergedSources { users: raw_users, items: raw_items, kinds, mut events } = MergedSources::new(dataset)?;
        let given_count = events.len();
        let has_times = check_times(dataset, &mut events, job)?;
        settle_pairs(&mut events, &kinds, has_times, job)?;
        let choice_count = events.iter().filter(|event| event.is_choice).count();
        ensure!(
            choice_count > 0,
            BadInput,
            "none of the interactions is a choice: each has a rating, quantity, label or kind that says otherwise"
        );
        let unchosen_count = events.len() - choice_count;
        let pair_count = chosen_pairs(&events).count();

        let core = job.settings.core;
        let mut is_kept = keep_core(&mut events, raw_users.len(), raw_items.len(), job)?;
        let left_out = pair_count - chosen_pairs(&events).count();
        ensure!(left_out < pair_count, BadInput, "core={core} leaves no interactions");
        let item_count = is_kept.items.iter().filter(|&&is_kept| is_kept).count();
        if core == 1 {
            keep_those_only_seen(&events, &raw_items, items, &mut is_kept);
        }
        events.retain(|event| is_kept.users[event.user as usize] && is_kept.items[event.item as usize]);

        let mut users = Ids::default();
        let user_rows = renumber(&raw_users, &is_kept.users, &mut users)?;
        let item_rows = renumber(&raw_items, &is_kept.items, items)?;
        for event in &mut events {
            event.user = user_rows[event.user as usize];
            event.item = item_rows[event.item as usize];
        }
        events
            .par_sort_unstable_by_key(|event| (event.user, event.time, event.item, event.kind, event.amount.to_bits()));
        job.check()?;

        let user_count = users.len();
        let repeats = given_count - unchosen_count - pair_count;
        job.note(format!(
            "{given_count} interactions of {user_count} users with {item_count} items; {repeats} are repeats"
        ))?;
        if unchosen_count > 0 {
            job.note(format!(
                "{unchosen_count} interactions count as seen, but not as chosen: cancellations, dislikes, low ratings and the like"
            ))?;
        }
        if left_out > 0 {
            job.note(format!("core={core} leaves out {left_out} interactions"))?;
        }
        Ok(Self { users, events, kinds, has_times })
    }
}

/// Adds to `new`, in the order of their ids, those of `old` that are kept.
/// Returns for each row of `old` the row in `new`, or [`ABSENT`].
fn renumber(old: &Ids, is_kept: &[bool], new: &mut Ids) -> Result<Vec<u32>> {
    let mut new_rows = memory::collect(std::iter::repeat_n(ABSENT, old.len()))?;
    for row in old.sorted_rows(|row| is_kept[row as usize])? {
        new_rows[row as usize] = new.intern(old.id(row))?;
    }
    Ok(new_rows)
}

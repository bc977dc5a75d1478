//! Cleaning the training interactions: merging their sources, dropping repeats, applying `core`, and numbering them.

use super::{catalog::ABSENT, ids::Ids};
use crate::{
    Dataset, Part, Result,
    base::{job::Job, memory},
    ensure,
};
use rayon::prelude::*;

/// One interaction, by the rows of its user and item.
#[derive(Clone, Copy)]
pub struct Event {
    pub user: u32,
    pub item: u32,
    /// Zero if its source has no times.
    pub time: i64,
}

/// The users, and their training interactions without repeats, sorted by user and item, each with its first time.
///
/// `items` comes with the items that have content, and gains those that only the interactions name. Users and new items
/// are numbered in the order of their ids, so the order of the input makes no difference.
pub fn distinct_events(dataset: &Dataset, items: &mut Ids, job: &Job) -> Result<(Ids, Vec<Event>)> {
    let MergedSources { users: raw_users, items: raw_items, mut events } = MergedSources::new(dataset)?;
    let given_count = events.len();

    sort(&mut events, job)?;
    events.dedup_by_key(|event| (event.user, event.item));
    let distinct_count = events.len();

    let core = job.settings.core;
    let degrees = keep_core(&mut events, raw_users.len(), raw_items.len(), job)?;
    ensure!(!events.is_empty(), BadInput, "core={core} leaves no interactions");

    let content_item_count = items.len();
    let mut users = Ids::default();
    let user_rows = renumber(&raw_users, &degrees.of_user, &mut users)?;
    let item_rows = renumber(&raw_items, &degrees.of_item, items)?;
    for event in &mut events {
        event.user = user_rows[event.user as usize];
        event.item = item_rows[event.item as usize];
    }
    sort(&mut events, job)?;

    let user_count = users.len();
    let item_count = item_rows.iter().filter(|&&row| row != ABSENT).count();
    let repeats = given_count - distinct_count;
    job.note(format!(
        "{given_count} interactions of {user_count} users with {item_count} items; {repeats} are repeats"
    ))?;
    let left_out = distinct_count - events.len();
    if left_out > 0 {
        job.note(format!("core={core} leaves out {left_out} interactions"))?;
    }
    warn_if_ids_barely_overlap(items, content_item_count, item_count, job)?;
    Ok((users, events))
}

/// Every training interaction, with users and items numbered as they first appear.
struct MergedSources {
    users: Ids,
    items: Ids,
    events: Vec<Event>,
}

impl MergedSources {
    fn new(dataset: &Dataset) -> Result<Self> {
        let count: usize = dataset.interactions(Part::Train).map(|source| source.len()).sum();
        ensure!(count > 0, BadInput, "there are no interactions to train on");
        let mut users = Ids::default();
        let mut items = Ids::default();
        let mut events = memory::with_capacity(count)?;
        for source in dataset.interactions(Part::Train) {
            let user_rows = users.intern_all(&source.users)?;
            let item_rows = items.intern_all(&source.items)?;
            for (index, &(user, item)) in source.pairs.iter().enumerate() {
                events.push(Event {
                    user: user_rows[user as usize],
                    item: item_rows[item as usize],
                    time: source.times.as_ref().map_or(0, |times| times[index]),
                });
            }
        }
        Ok(Self { users, items, events })
    }
}

/// Sorts by user, then item, then time.
fn sort(events: &mut [Event], job: &Job) -> Result<()> {
    events.par_sort_unstable_by_key(|event| {
        // Packed into one integer, the two rows take a single comparison.
        let user_and_item = (u64::from(event.user) << 32) | u64::from(event.item);
        (user_and_item, event.time)
    });
    job.check()
}

/// The number of interactions of each user and of each item.
struct InteractionCounts {
    of_user: Vec<u32>,
    of_item: Vec<u32>,
}

/// Drops the users and items with fewer than `core` interactions, and returns the counts that remain.
/// Dropping a user may take an item below `core`, and the reverse, so this repeats until nothing changes.
fn keep_core(events: &mut Vec<Event>, user_count: usize, item_count: usize, job: &Job) -> Result<InteractionCounts> {
    let core = job.settings.core;
    loop {
        job.check()?;
        let mut of_user = memory::zeroed::<u32>(user_count)?;
        let mut of_item = memory::zeroed::<u32>(item_count)?;
        for event in events.iter() {
            of_user[event.user as usize] += 1;
            of_item[event.item as usize] += 1;
        }
        let count_before = events.len();
        events.retain(|event| {
            let lower_degree = of_user[event.user as usize].min(of_item[event.item as usize]);
            lower_degree as usize >= core
        });
        if events.len() == count_before {
            return Ok(InteractionCounts { of_user, of_item });
        }
    }
}

/// Adds to `new`, in the order of their ids, those of `old` that have interactions.
/// Returns for each row of `old` the row in `new`, or [`ABSENT`].
fn renumber(old: &Ids, degrees: &[u32], new: &mut Ids) -> Result<Vec<u32>> {
    let mut new_rows = memory::collect(std::iter::repeat_n(ABSENT, old.len()))?;
    for row in old.sorted_rows(|row| degrees[row as usize] > 0)? {
        new_rows[row as usize] = new.intern(old.id(row))?;
    }
    Ok(new_rows)
}

/// If the items with content and the items with interactions share less than half of the smaller set, the two were
/// probably given different kinds of id. The first `with_content` of `items` are those with content.
fn warn_if_ids_barely_overlap(items: &Ids, with_content: usize, with_interactions: usize, job: &Job) -> Result<()> {
    let without_content = items.len() - with_content;
    let shared = with_interactions - without_content;
    let smaller_set = with_interactions.min(with_content);
    if 2 * shared >= smaller_set {
        return Ok(());
    }
    let content_example = items.id(0);
    let interaction_example = items.id(with_content as u32);
    job.warn(format!(
        "only {shared} of the {with_interactions} items in the interactions have features: \
         the features have ids like \"{content_example}\", the interactions like \"{interaction_example}\". \
         Does the list of item ids belong to these features?"
    ))
}

//! Telling a model of new events: its users' histories, its items' demand, and the links between them.

use super::{arrivals::Arrivals, crowds, earned, featureless, merge::Merging};
use crate::{
    Interactions, Result,
    base::{job::Job, memory},
    data::{
        clock::Clock,
        log::{Choice, Event},
    },
    model::{
        artifact::Artifact,
        audiences::{self, ItemNames, Visit},
        demand::Demand,
        recency::WeightedHistory,
        users::{LaterEvents, Users},
    },
};
use rayon::prelude::*;
use std::sync::Arc;

/// A choice that the model didn't know.
#[derive(Clone, Copy)]
struct NewChoice {
    choice: Choice,
    /// If events have come out of order, the later time of the choice that has passed for the user's first.
    displaced: Option<i64>,
}

/// What one user's new events change.
struct UserChange {
    user: u32,
    /// The events that the model didn't know.
    new_count: usize,
    later: LaterEvents,
    choices: Vec<NewChoice>,
    visits: Vec<Visit>,
}

pub fn add(artifact: &mut Artifact, sources: &[&Interactions], job: &Job) -> Result<()> {
    if sources.is_empty() {
        return Ok(());
    }
    let user_count = artifact.users.count();
    let Arrivals { events, new_items } = Arrivals::read(artifact, sources, job)?;
    let first_new_item = artifact.item_count() as u32;
    let item_names =
        |row: u32| if row < first_new_item { artifact.item_id(row) } else { new_items.name(row - first_new_item) };
    let by_user = memory::collect_all(events.chunk_by(|a, b| a.0 == b.0))?;
    let changes = memory::par_try_collect(by_user.par_iter().map_init(WeightedHistory::default, |history, own| {
        job.check()?;
        UserChange::new(&artifact.users, own, artifact.demand.clock, &item_names, history)
    }))?;

    let new_count: usize = changes.iter().map(|change| change.new_count).sum();
    let mut choices = memory::collect_all(changes.iter().flat_map(|change| change.choices.iter().copied()))?;
    // Rounding makes a sum depend on its order, which this makes the same however the events were cut into updates.
    choices.par_sort_unstable_by_key(|new| (new.choice.event.by_item(), new.choice.is_first));
    let mut chosen = memory::collect(choices.iter().map(|new| new.choice.event.item))?;
    chosen.dedup();
    let is_added = |row: u32| row >= artifact.first_segment().end_row();
    let crowds_change = chosen.iter().any(|&row| is_added(row) && artifact.demand.popularity.users(row) == 0);

    // The users' side takes about as long as the items' side does in a large catalog.
    let mut items_side = artifact.clone();
    let item_count = artifact.item_count() + new_items.len();
    let (of_users, of_items) =
        rayon::join(|| remember(artifact, changes, job), || move_demand(&mut items_side, &choices, item_count, job));
    of_users.and(of_items)?;
    artifact.demand = items_side.demand;
    artifact.segments = items_side.segments;

    let items_move = featureless::place(artifact, &new_items, &chosen, Merging::Small, job)?;
    if crowds_change || items_move {
        crowds::recount(artifact)?;
    }
    earned::for_added(artifact)?;

    job.note(format!(
        "{new_count} events added, with {} new users and {} new items; {} were known already",
        artifact.users.count() - user_count,
        new_items.len(),
        events.len() - new_count
    ))
}

impl UserChange {
    /// `arrived` are one user's. `trained` is room for their history.
    fn new(
        users: &Users,
        arrived: &[(u32, Event)],
        clock: Clock,
        item_names: ItemNames,
        trained: &mut WeightedHistory,
    ) -> Result<Self> {
        let user = arrived[0].0;
        let earlier = users.events_since_training(user);
        users.load_trained(user, trained)?;
        trained.items.sort_unstable_by_key(|item| item.row);

        let mut events = memory::with_capacity(earlier.len() + arrived.len())?;
        events.extend(earlier);
        let mut choices = memory::with_capacity(arrived.len())?;
        for same_item in arrived.chunk_by(|a, b| a.1.item == b.1.item) {
            let item = same_item[0].1.item;
            let position = trained.items.binary_search_by_key(&item, |trained| trained.row);
            let tally = position.ok().map(|at| trained.items[at].tally);
            let from_item = &earlier[earlier.partition_point(|event| event.item < item)..];
            let of_item = &from_item[..from_item.partition_point(|event| event.item == item)];
            let mut first_choice = of_item.iter().find(|event| event.strength > 0.0).map(|event| event.time);
            for &(_, event) in same_item {
                // Only times tell an event that is sent again from a repeat.
                let is_trained = tally.is_some_and(|tally| event.time <= tally.time);
                let is_stored = of_item.binary_search_by_key(&event.by_item(), Event::by_item).is_ok();
                if clock.has_times() && (is_trained || is_stored || events.last() == Some(&event)) {
                    continue;
                }
                events.push(event);
                if event.strength <= 0.0 {
                    continue;
                }
                let is_new_to_user = tally.is_none_or(|tally| !tally.is_chosen());
                let is_first = is_new_to_user && first_choice.is_none_or(|time| event.time < time);
                let displaced = if is_first { first_choice.replace(event.time) } else { None };
                choices.push(NewChoice { choice: Choice { user, event, is_first }, displaced });
            }
        }
        events.sort_unstable_by_key(Event::by_item);

        users.load_trained(user, trained)?;
        let earlier_visits = audiences::visits(users, user, trained, earlier, item_names)?;
        let mut visits = audiences::visits(users, user, trained, &events, item_names)?;
        visits.retain(|visit| {
            let position = earlier_visits.binary_search_by_key(&visit.item, |earlier| earlier.item);
            !position.is_ok_and(|at| earlier_visits[at] == *visit)
        });
        let new_count = events.len() - earlier.len();
        Ok(Self { user, new_count, later: LaterEvents::new(trained, events, clock)?, choices, visits })
    }
}

/// Keeps the users' events, and puts the users into their items' audiences.
fn remember(artifact: &mut Artifact, changes: Vec<UserChange>, job: &Job) -> Result<()> {
    let mut visits = memory::collect_all(changes.iter().flat_map(|change| change.visits.iter().copied()))?;
    for change in changes.into_iter().filter(|change| change.new_count > 0) {
        job.check()?;
        artifact.users.set_events(change.user, change.later)?;
    }
    let trained_items = artifact.first_segment().ids.len();
    artifact.audiences.add(&mut visits, &artifact.users, trained_items, job)
}

/// Sets the demand of `item_count` items after `choices`, and the biases that it earns the trained ones.
fn move_demand(artifact: &mut Artifact, choices: &[NewChoice], item_count: usize, job: &Job) -> Result<()> {
    if choices.is_empty() {
        return Ok(());
    }
    let old = &artifact.demand;
    let now = choices.iter().map(|new| new.choice.event.time).fold(old.clock.now, i64::max);
    let clock = Clock { now, ..old.clock };
    let mut counts = memory::extended(&old.popularity.counts, item_count)?;
    let mut activity = old.activity.clone();
    for &NewChoice { choice, displaced } in choices {
        job.check()?;
        let item = choice.event.item;
        counts[item as usize] += u32::from(choice.is_first && displaced.is_none());
        if !old.activity.is_empty() {
            let of_item = activity.get_mut(item)?;
            of_item.add(choice, clock);
            if let Some(time) = displaced {
                of_item.forget_first_choice(time, clock);
            }
        }
    }
    let mut demand = Demand::new(clock, activity, counts, artifact.trained.forecasting(), Some(old))?;
    demand.has_moved = true;
    artifact.demand = Arc::new(demand);
    earned::for_trained(artifact)
}

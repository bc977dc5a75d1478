//! Dividing a dataset's interactions into histories for training, validation and testing.

use super::{
    events::{Event, distinct_events},
    ids::Ids,
    truth::Truth,
};
use crate::{
    Dataset, Part, Result,
    base::{
        job::Job,
        linalg,
        lists::Lists,
        memory, random,
        settings::{Settings, Split},
    },
    ensure,
};
use rand::{RngExt, seq::SliceRandom};
use rayon::prelude::*;

/// Nothing is held out for validation unless it would come to this many interactions: with fewer, the differences
/// between epochs would be mostly noise.
const MIN_HOLDOUT: usize = 200;
/// A validation set smaller than this is not used. It is below [`MIN_HOLDOUT`], because a holdout that was planned to
/// be just large enough can come out smaller, by chance or because a split by time drops some of it.
const MIN_VALIDATION_INTERACTIONS: usize = MIN_HOLDOUT / 2;
/// Validation ranks the whole catalog for each user, again and again in a training, so a sample bounds its cost.
const MAX_VALIDATION_USERS: usize = 20_000;
/// The LayerGCN paper tests on the latest fifth of the interactions.
const TIME_SPLIT_TEST_SHARE: f64 = 0.2;

pub struct Splits {
    pub users: Ids,
    /// Each user's items, for learning from.
    pub train: Lists<u32>,
    pub valid: Truth,
    /// The users that `valid` is measured on; none if it is too small to choose an epoch by.
    pub valid_users: Vec<u32>,
    pub test: Truth,
    /// Whether `test` was cut from the training interactions, and so is part of `whole`.
    pub test_is_held_out: bool,
    /// Every interaction given for training, if some of them are held out of `train`.
    pub whole: Option<Lists<u32>>,
}

impl Splits {
    /// Adds to `items` those that only the interactions name. The order of the rows given makes no difference.
    pub fn new(dataset: &Dataset, items: &mut Ids, job: &Job) -> Result<Self> {
        let settings = &job.settings;
        let (users, events) = distinct_events(dataset, items, job)?;
        let shares = HoldoutShares::choose(dataset, events.len(), settings);
        let partition = Partition::new(dataset, events, shares, settings)?;

        let train = Lists::group(users.len(), partition.pairs(Part::Train))?;
        let truth_of = |part| {
            if is_given(dataset, part) {
                Truth::with_ids(dataset.interactions(part), &users, items)
            } else {
                partition.held_out(part, &train, items.len())
            }
        };
        let valid = truth_of(Part::Valid)?;
        let test = truth_of(Part::Test)?;

        let train_count = train.values().len();
        let whole = if train_count < partition.events.len() {
            let all_pairs = partition.events.iter().map(|event| (event.user, event.item));
            Some(Lists::group(users.len(), all_pairs)?)
        } else {
            None
        };

        let valid_count = valid.pairs();
        let test_count = test.pairs();
        job.note(format!("{train_count} interactions to train on, {valid_count} to validate, {test_count} to test"))?;
        let valid_users = validation_users(&valid, users.len());
        if valid_users.is_empty() {
            job.note("there is too little to validate on, so training runs for a fixed number of epochs".into())?;
        }
        Ok(Self { users, train, valid, valid_users, test, test_is_held_out: shares.test > 0.0, whole })
    }
}

/// Whether the caller supplied this part, so that none of it has to be held out of the training interactions.
fn is_given(dataset: &Dataset, part: Part) -> bool {
    dataset.interactions(part).next().is_some()
}

/// The shares of the training interactions to hold out.
#[derive(Clone, Copy)]
struct HoldoutShares {
    valid: f64,
    test: f64,
}

impl HoldoutShares {
    fn choose(dataset: &Dataset, event_count: usize, settings: &Settings) -> Self {
        let valid_is_given = is_given(dataset, Part::Valid);
        // A warm start's earlier model has learned from most of what would be held out, so it would score too well.
        let is_warm_start = !settings.warm_start.is_empty();
        let is_too_small = event_count as f64 * settings.valid_share < MIN_HOLDOUT as f64;
        let valid = if valid_is_given || is_warm_start || is_too_small { 0.0 } else { settings.valid_share };

        let default_test = if settings.split == Split::Time && !valid_is_given { TIME_SPLIT_TEST_SHARE } else { 0.0 };
        let test = if is_given(dataset, Part::Test) { 0.0 } else { settings.test_share.0.unwrap_or(default_test) };
        Self { valid, test }
    }
}

/// The training interactions, each assigned to a part.
struct Partition {
    /// Sorted by user and item.
    events: Vec<Event>,
    /// One for each event.
    parts: Vec<Part>,
    by_time: bool,
}

impl Partition {
    fn new(dataset: &Dataset, events: Vec<Event>, shares: HoldoutShares, settings: &Settings) -> Result<Self> {
        let by_time = settings.split == Split::Time;
        let parts = if by_time {
            let has_times = dataset.interactions(Part::Train).all(|source| source.times.is_some());
            ensure!(has_times, BadInput, "split=time needs a time for every interaction; in a file, set time_column");
            split_by_time(&events, shares)?
        } else {
            split_at_random(&events, shares, settings.seed)?
        };
        Ok(Self { events, parts, by_time })
    }

    /// The user and item of each event in `part`.
    fn pairs(&self, part: Part) -> impl Iterator<Item = (u32, u32)> + Clone {
        let assigned = self.events.iter().zip(&self.parts);
        let in_part = assigned.filter(move |&(_, &event_part)| event_part == part);
        in_part.map(|(event, _)| (event.user, event.item))
    }

    fn held_out(&self, part: Part, train: &Lists<u32>, item_count: usize) -> Result<Truth> {
        let user_count = train.len();
        if !self.by_time {
            return Ok(Truth(Lists::group(user_count, self.pairs(part))?));
        }
        // As in the LayerGCN paper, a split by time leaves out the users and items that training never sees.
        let mut item_is_trained = memory::collect(std::iter::repeat_n(false, item_count))?;
        for &item in train.values() {
            item_is_trained[item as usize] = true;
        }
        let user_is_trained = |user: u32| !train.get(user as usize).is_empty();
        let pairs = self.pairs(part).filter(|&(user, item)| item_is_trained[item as usize] && user_is_trained(user));
        Ok(Truth(Lists::group(user_count, pairs)?))
    }
}

/// The latest events are for testing, and those just before them for validation.
fn split_by_time(events: &[Event], shares: HoldoutShares) -> Result<Vec<Part>> {
    let count = events.len();
    let mut by_time = memory::collect(0..count as u32)?;
    by_time.par_sort_unstable_by_key(|&index| (events[index as usize].time, index));

    let held_out_count = (count as f64 * (shares.valid + shares.test)) as usize;
    let test_count = (count as f64 * shares.test) as usize;
    let first_valid = count - held_out_count;
    let first_test = count - test_count;

    let mut parts = memory::collect(std::iter::repeat_n(Part::Train, count))?;
    for &index in &by_time[first_valid..first_test] {
        parts[index as usize] = Part::Valid;
    }
    for &index in &by_time[first_test..] {
        parts[index as usize] = Part::Test;
    }
    Ok(parts)
}

/// Holds out the shares from each user's history. Every user keeps at least one interaction for training.
fn split_at_random(events: &[Event], shares: HoldoutShares, seed: u64) -> Result<Vec<Part>> {
    let mut random = random::stream(seed, "split", 0);
    let mut parts = memory::with_capacity(events.len())?;
    for history in events.chunk_by(|a, b| a.user == b.user) {
        // Rounding up or down at random keeps the share right on average, even where histories are short.
        let mut draw_count = |share: f64| (history.len() as f64 * share + random.random::<f64>()) as usize;
        let most_held_out = history.len() - 1;
        let valid_count = draw_count(shares.valid).min(most_held_out);
        let test_count = draw_count(shares.test).min(most_held_out - valid_count);
        let train_count = history.len() - valid_count - test_count;

        let first = parts.len();
        parts.extend(std::iter::repeat_n(Part::Valid, valid_count));
        parts.extend(std::iter::repeat_n(Part::Test, test_count));
        parts.extend(std::iter::repeat_n(Part::Train, train_count));
        parts[first..].shuffle(&mut random);
    }
    Ok(parts)
}

/// An even sample of the users whom training knows, or none if they have too little to validate on.
fn validation_users(valid: &Truth, known_user_count: usize) -> Vec<u32> {
    let mut users = valid.users();
    users.retain(|&user| (user as usize) < known_user_count);
    let sampled = linalg::spread(users.len(), MAX_VALIDATION_USERS);
    let sample: Vec<u32> = sampled.into_iter().map(|index| users[index as usize]).collect();
    let interaction_count: usize = sample.iter().map(|&user| valid.items_of(user).len()).sum();
    if interaction_count >= MIN_VALIDATION_INTERACTIONS { sample } else { Vec::new() }
}

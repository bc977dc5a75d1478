//! From a dataset's raw interactions to histories for training, validation and testing.

use super::{catalog::ABSENT, ids::Ids, truth::Truth};
use crate::{
    Dataset, Part, Result,
    base::{job::Job, linalg, lists::Lists, memory, random, settings::Split},
    ensure,
};
use rand::{RngExt, seq::SliceRandom};
use rayon::prelude::*;

/// With fewer validation interactions, choosing by them would be choosing by noise.
const FEWEST_TO_VALIDATE: usize = 200;
/// Validation ranks for at most this many users.
const VALIDATED_USERS: usize = 20_000;

pub struct Splits {
    pub users: Ids,
    /// Each user's items, for learning from.
    pub train: Lists<u32>,
    pub valid: Truth,
    /// Those whom `valid` is measured on; none if it is too small to choose by.
    pub valid_users: Vec<u32>,
    pub test: Truth,
    /// Whether `test` was cut from the training interactions, and so is part of `whole`.
    pub test_is_held_out: bool,
    /// Every interaction given for training, if some of them are held out of `train`.
    pub whole: Option<Lists<u32>>,
}

#[derive(Clone, Copy)]
struct Event {
    user: u32,
    item: u32,
    time: i64,
}

impl Splits {
    /// Adds to `items` those that only the interactions name. The order of the rows given makes no difference.
    pub fn new(dataset: &Dataset, items: &mut Ids, job: &Job) -> Result<Self> {
        let settings = &job.settings;
        let (users, events) = distinct_events(dataset, items, job)?;
        let given = |part| {
            let sources = dataset.interactions(part);
            let truth =
                || Truth::new(sources.clone(), (users.len(), |id| users.row(id)), (items.len(), |id| items.row(id)));
            sources.clone().next().map(|_| truth()).transpose()
        };
        let (valid, test) = (given(Part::Valid)?, given(Part::Test)?);
        let by_time = settings.split == Split::Time;
        // An earlier model has already learned from most of what would be held out, which would flatter it.
        let useless =
            !settings.warm_start.is_empty() || events.len() as f64 * settings.valid_share < FEWEST_TO_VALIDATE as f64;
        let valid_share = if valid.is_some() || useless { 0.0 } else { settings.valid_share };
        let usual_test_share = if by_time && valid.is_none() { 0.2 } else { 0.0 };
        let test_share = if test.is_some() { 0.0 } else { settings.test_share.0.unwrap_or(usual_test_share) };
        let parts = if by_time {
            let timed = dataset.interactions(Part::Train).all(|source| source.times.is_some());
            ensure!(timed, BadInput, "split=time needs a time for every interaction; in a file, set time_column");
            split_by_time(&events, valid_share, test_share)?
        } else {
            split_at_random(&events, valid_share, test_share, settings.seed)?
        };

        let pairs = |part| {
            events.iter().zip(&parts).filter(move |(_, its)| **its == part).map(|(event, _)| (event.user, event.item))
        };
        let train = Lists::group(users.len(), pairs(Part::Train))?;
        let mut trained = memory::zeroed::<u8>(items.len())?;
        train.values().iter().for_each(|&item| trained[item as usize] = 1);
        // As in the LayerGCN paper, a split by time leaves out what training has never seen.
        let answerable =
            |&(user, item): &(u32, u32)| !by_time || trained[item as usize] > 0 && !train.get(user as usize).is_empty();
        let held_out = |part| Lists::group(users.len(), pairs(part).filter(answerable)).map(Truth);
        let (valid, test) =
            (valid.map_or_else(|| held_out(Part::Valid), Ok)?, test.map_or_else(|| held_out(Part::Test), Ok)?);
        let everything = || Lists::group(users.len(), events.iter().map(|event| (event.user, event.item)));
        let whole = (train.values().len() < events.len()).then(everything).transpose()?;
        job.note(format!(
            "{} interactions to train on, {} to validate, {} to test",
            train.values().len(),
            valid.pairs(),
            test.pairs()
        ))?;
        let valid_users = validated_users(&valid, users.len());
        if valid_users.is_empty() {
            job.note("there is too little to validate on, so training runs for a fixed number of epochs".into())?;
        }
        Ok(Self { users, train, valid, valid_users, test, test_is_held_out: test_share > 0.0, whole })
    }
}

fn validated_users(valid: &Truth, known: usize) -> Vec<u32> {
    let users: Vec<u32> = valid.users().into_iter().filter(|&user| (user as usize) < known).collect();
    let sample: Vec<u32> =
        linalg::spread(users.len(), VALIDATED_USERS).into_iter().map(|at| users[at as usize]).collect();
    // A holdout that was just large enough comes out smaller by chance, or by a split by time.
    let enough = sample.iter().map(|&user| valid.0.get(user as usize).len()).sum::<usize>() >= FEWEST_TO_VALIDATE / 2;
    if enough { sample } else { Vec::new() }
}

/// The training interactions without repeats, sorted by user and item, each with its first time.
fn distinct_events(dataset: &Dataset, items: &mut Ids, job: &Job) -> Result<(Ids, Vec<Event>)> {
    let given: usize = dataset.interactions(Part::Train).map(|source| source.len()).sum();
    ensure!(given > 0, BadInput, "there are no interactions to train on");
    let (mut all_users, mut all_items, mut events) = (Ids::default(), Ids::default(), memory::with_capacity(given)?);
    for source in dataset.interactions(Part::Train) {
        let users: Vec<u32> = source.users.iter().map(|id| all_users.intern(id)).collect::<Result<_>>()?;
        let items: Vec<u32> = source.items.iter().map(|id| all_items.intern(id)).collect::<Result<_>>()?;
        events.extend(source.pairs.iter().enumerate().map(|(at, &(user, item))| Event {
            user: users[user as usize],
            item: items[item as usize],
            time: source.times.as_ref().map_or(0, |times| times[at]),
        }));
    }
    let sort = |events: &mut Vec<Event>| {
        events.par_sort_unstable_by_key(|event| (u64::from(event.user) << 32 | u64::from(event.item), event.time));
        job.check()
    };
    sort(&mut events)?;
    events.dedup_by_key(|event| (event.user, event.item));
    let (distinct, core) = (events.len(), job.settings.core);
    let [user_degrees, item_degrees] = keep_core(&mut events, [all_users.len(), all_items.len()], job)?;
    ensure!(!events.is_empty(), BadInput, "core={core} leaves no interactions");

    let renumber = |old: &Ids, degrees: &[u32], new: &mut Ids| -> Result<Vec<u32>> {
        let mut rows = memory::collect(std::iter::repeat_n(ABSENT, old.len()))?;
        for row in old.sorted_rows(|row| degrees[row as usize] > 0)? {
            rows[row as usize] = new.intern(old.id(row))?;
        }
        Ok(rows)
    };
    let (mut users, described) = (Ids::default(), items.len());
    let (user_rows, item_rows) =
        (renumber(&all_users, &user_degrees, &mut users)?, renumber(&all_items, &item_degrees, items)?);
    events
        .iter_mut()
        .for_each(|event| (event.user, event.item) = (user_rows[event.user as usize], item_rows[event.item as usize]));
    sort(&mut events)?;

    let chosen = item_rows.iter().filter(|&&row| row != ABSENT).count();
    job.note(format!(
        "{given} interactions of {} users with {chosen} items; {} are repeats",
        users.len(),
        given - distinct
    ))?;
    if events.len() < distinct {
        job.note(format!("core={core} leaves out {} interactions", distinct - events.len()))?;
    }
    let shared = chosen - (items.len() - described);
    if described > 0 && 2 * shared < chosen.min(described) {
        job.warn(format!(
            "only {shared} of the {chosen} items in the interactions have features: the features have ids like \"{}\", \
             the interactions like \"{}\". Does the list of item ids belong to these features?",
            items.id(0),
            items.id(described as u32)
        ))?;
    }
    Ok((users, events))
}

/// Drops users and items below `core` until none is, and returns the users' and the items' counts.
fn keep_core(events: &mut Vec<Event>, [users, items]: [usize; 2], job: &Job) -> Result<[Vec<u32>; 2]> {
    loop {
        job.check()?;
        let (mut of_user, mut of_item) = (memory::zeroed::<u32>(users)?, memory::zeroed::<u32>(items)?);
        for event in events.iter() {
            of_user[event.user as usize] += 1;
            of_item[event.item as usize] += 1;
        }
        let before = events.len();
        events.retain(|event| {
            of_user[event.user as usize].min(of_item[event.item as usize]) as usize >= job.settings.core
        });
        if events.len() == before {
            return Ok([of_user, of_item]);
        }
    }
}

fn split_by_time(events: &[Event], valid_share: f64, test_share: f64) -> Result<Vec<Part>> {
    let mut order = memory::collect(0..events.len() as u32)?;
    order.par_sort_unstable_by_key(|&at| (events[at as usize].time, at));
    let from_end = |share: f64| events.len() - (events.len() as f64 * share) as usize;
    let mut parts = memory::collect(events.iter().map(|_| Part::Train))?;
    order[from_end(valid_share + test_share)..].iter().for_each(|&at| parts[at as usize] = Part::Valid);
    order[from_end(test_share)..].iter().for_each(|&at| parts[at as usize] = Part::Test);
    Ok(parts)
}

/// Every user keeps at least one interaction for training.
fn split_at_random(events: &[Event], valid_share: f64, test_share: f64, seed: u64) -> Result<Vec<Part>> {
    let (mut random, mut parts) = (random::stream(seed, "split", 0), memory::with_capacity(events.len())?);
    for history in events.chunk_by(|a, b| a.user == b.user) {
        let (first, count) = (parts.len(), history.len());
        for (part, share) in [(Part::Valid, valid_share), (Part::Test, test_share)] {
            let held = (count as f64 * share + random.random::<f64>()) as usize;
            parts.resize((parts.len() + held).min(first + count - 1), part);
        }
        parts.resize(first + count, Part::Train);
        parts[first..].shuffle(&mut random);
    }
    Ok(parts)
}

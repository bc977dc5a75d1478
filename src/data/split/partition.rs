//! Deciding which events are held out.

use super::{
    earlier::{Learned, check_most_are_new},
    window,
};
use crate::{
    Result,
    base::{
        memory,
        random::{self, Random},
        settings::{Settings, Split},
    },
    data::{cleaning::RawEvent, clock::Clock},
};
use rand::{RngExt, seq::SliceRandom};
use serde::{Deserialize, Serialize};

/// An event's *stage* is when it may be learned from: at once, after the validation fold of its number, or after the test.
pub const TRAIN: u8 = 0;
pub const FIRST_FOLD: u8 = 1;
pub const TEST: u8 = u8::MAX;

/// Nothing is held out for validation unless it would come to this many interactions: with fewer, the differences
/// between epochs would be mostly noise.
const MIN_HOLDOUT: usize = 200;
/// As in the papers.
const USUAL_VALID_SHARE: f64 = 0.1;
/// Only the few interactions that are new to a warm start's earlier model can be held out, so more of those are.
const WARM_START_VALID_SHARE: f64 = 0.3;
/// The LayerGCN paper tests on the latest fifth of the interactions.
const TIME_SPLIT_TEST_SHARE: f64 = 0.2;
/// With fewer returning users than this, windows say too little, and the log may be one of sessions.
const FEWEST_RETURNS: usize = 200;
/// A log is one of sessions if its latest users' last items give this many times the cases that windows do.
const SESSIONS_ADVANTAGE: usize = 5;
/// The latest users are those who are active in this share of the latest events.
const SHARE_OF_LATEST_USERS: f64 = 0.2;

/// What validation measures on.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Scheme {
    #[default]
    Nothing,
    /// The caller's own validation interactions.
    Given,
    Random,
    /// The latest windows, one after the other.
    Windows,
    /// Each user's last item.
    Last,
    /// The last item of each of the latest users, where hardly anyone comes back.
    Sessions,
    /// The LayerGCN paper's protocol.
    Time,
}

/// What the caller has supplied, so that it needn't be held out.
#[derive(Clone, Copy)]
pub struct Given {
    pub valid: bool,
    pub test: bool,
}

pub struct Partition {
    pub scheme: Scheme,
    /// One for each event.
    pub stages: Vec<u8>,
    /// The number of validation folds among the stages.
    pub folds: u8,
    /// The events that are not tested on after all, since a warm start's earlier model has learned from them.
    pub released_tests: usize,
}

impl Partition {
    /// The events are sorted by user, time and item.
    pub fn new(
        events: &[RawEvent],
        clock: Clock,
        item_count: usize,
        given: Given,
        learned: Option<&Learned>,
        settings: &Settings,
    ) -> Result<Self> {
        let usual_test = if settings.split == Split::Time && !given.valid { TIME_SPLIT_TEST_SHARE } else { 0.0 };
        let test_share = if given.test { 0.0 } else { settings.test_share.0.unwrap_or(usual_test) };
        let valid_share = settings.valid_share.0.unwrap_or(USUAL_VALID_SHARE);
        let is_too_small = events.len() as f64 * valid_share < MIN_HOLDOUT as f64;
        let valid_share = if given.valid || is_too_small { 0.0 } else { valid_share };

        let mut partition =
            Self { scheme: Scheme::Random, stages: memory::zeroed(events.len())?, folds: 1, released_tests: 0 };
        match settings.split {
            Split::Time => partition.by_rank_in_time(events, valid_share, test_share)?,
            Split::Last => partition.by_last_items(events, valid_share > 0.0, test_share > 0.0),
            Split::Auto if clock.has_times() => {
                let end = time_before_latest(events, test_share)?;
                partition.hold_out_after(events, end, TEST);
                if valid_share > 0.0 && learned.is_some() && settings.valid_share.0.is_none() {
                    // The earlier model has learned from all but the latest window, if not from most of that too.
                    partition.scheme = Scheme::Windows;
                    partition.hold_out_after(events, end.saturating_sub(clock.window), FIRST_FOLD);
                } else if valid_share > 0.0 {
                    partition.by_windows(events, Clock { now: end, ..clock }, item_count, settings.valid_share.0)?;
                }
            }
            Split::Auto | Split::Random => {
                let is_usual_warm_start = valid_share > 0.0 && learned.is_some() && settings.valid_share.0.is_none();
                let valid_share = if is_usual_warm_start { WARM_START_VALID_SHARE } else { valid_share };
                partition.at_random(events, valid_share, test_share, settings.seed);
            }
        }
        if let Some(learned) = learned {
            partition.release(events, learned)?;
        }
        if valid_share == 0.0 || partition.folds == 0 {
            partition.scheme = if given.valid { Scheme::Given } else { Scheme::Nothing };
            partition.folds = u8::from(given.valid);
        }
        Ok(partition)
    }

    /// Gives back to training what an earlier model has learned from.
    fn release(&mut self, events: &[RawEvent], learned: &Learned) -> Result<()> {
        let count_tested = |stages: &[u8]| stages.iter().filter(|&&stage| stage == TEST).count();
        let tested = count_tested(&self.stages);
        for (event, stage) in events.iter().zip(&mut self.stages) {
            if *stage != TRAIN && learned.has(event) {
                *stage = TRAIN;
            }
        }
        self.released_tests = tested - count_tested(&self.stages);
        check_most_are_new(self.released_tests, tested)
    }

    /// The latest events are for testing, and those just before them for validation.
    fn by_rank_in_time(&mut self, events: &[RawEvent], valid_share: f64, test_share: f64) -> Result<()> {
        self.scheme = Scheme::Time;
        let count = events.len();
        let mut order = memory::collect(0..count as u32)?;
        for (share, stage) in [(valid_share + test_share, FIRST_FOLD), (test_share, TEST)] {
            let first = count - (count as f64 * share) as usize;
            if first < count {
                order.select_nth_unstable_by_key(first, |&index| (events[index as usize].time, index));
            }
            for &index in &order[first..] {
                self.stages[index as usize] = stage;
            }
        }
        Ok(())
    }

    fn hold_out_after(&mut self, events: &[RawEvent], time: i64, stage: u8) {
        for (event, own_stage) in events.iter().zip(&mut self.stages) {
            if event.time > time && *own_stage == TRAIN {
                *own_stage = stage;
            }
        }
    }

    /// With a `share`, there is one fold of that size.
    fn by_windows(&mut self, events: &[RawEvent], clock: Clock, item_count: usize, share: Option<f64>) -> Result<()> {
        self.scheme = Scheme::Windows;
        let tested = self.stages.iter().filter(|&&stage| stage == TEST).count() as f64 / events.len() as f64;
        if let Some(share) = share {
            self.hold_out_after(events, time_before_latest(events, share + tested)?, FIRST_FOLD);
            return Ok(());
        }

        let windows = window::choose(events, clock, item_count);
        if windows.returns < FEWEST_RETURNS {
            let since = time_before_latest(events, SHARE_OF_LATEST_USERS + tested)?.min(clock.now.saturating_sub(1));
            let mut stages = memory::collect(self.stages.iter().copied())?;
            let sessions = hold_out_last_items(events, &mut stages, since, FIRST_FOLD);
            if sessions > SESSIONS_ADVANTAGE * windows.returns {
                self.scheme = Scheme::Sessions;
                self.stages = stages;
                return Ok(());
            }
        }
        self.folds = windows.count as u8;
        for (event, stage) in events.iter().zip(&mut self.stages) {
            if *stage == TRAIN {
                *stage = windows.count.saturating_sub(window::windows_back(clock, event.time)) as u8;
            }
        }
        Ok(())
    }

    fn by_last_items(&mut self, events: &[RawEvent], validates: bool, tests: bool) {
        self.scheme = Scheme::Last;
        if tests {
            hold_out_last_items(events, &mut self.stages, i64::MIN, TEST);
        }
        if validates {
            hold_out_last_items(events, &mut self.stages, i64::MIN, FIRST_FOLD);
        }
    }

    /// Holds out the shares from each user's items. Every user keeps at least one for training.
    fn at_random(&mut self, events: &[RawEvent], valid_share: f64, test_share: f64, seed: u64) {
        let mut random = random::stream(seed, "split", 0);
        let mut random_for_repeats = random::stream(seed, "repeats", 0);
        let mut own_stages = self.stages.iter_mut();
        for history in events.chunk_by(|a, b| a.user == b.user) {
            // Without times, an item's events lie together.
            let pairs = || history.chunk_by(|a, b| a.item == b.item);
            let is_chosen = |pair: &[RawEvent]| pair.iter().any(|event| event.is_choice);
            let chosen_count = pairs().filter(|pair| is_chosen(pair)).count();
            let mut drawn = draw_stages(chosen_count, valid_share, test_share, &mut random).into_iter();
            for pair in pairs() {
                let pair_stage = if is_chosen(pair) { drawn.next().unwrap_or(TRAIN) } else { TRAIN };
                let mut has_choice = false;
                for (event, stage) in pair.iter().zip(&mut own_stages) {
                    // The same share of the repeats is held out, so that they can be weighed against new items.
                    let is_repeat = pair_stage == TRAIN && has_choice && event.is_choice;
                    let is_held_out_repeat = is_repeat && random_for_repeats.random_bool(valid_share);
                    *stage = if is_held_out_repeat { FIRST_FOLD } else { pair_stage };
                    has_choice |= event.is_choice;
                }
            }
        }
    }
}

fn draw_stages(count: usize, valid_share: f64, test_share: f64, random: &mut Random) -> Vec<u8> {
    // Rounding up or down at random keeps the share right on average, even where histories are short.
    let mut draw_count = |share: f64| (count as f64 * share + random.random::<f64>()) as usize;
    let most_held_out = count.saturating_sub(1);
    let valid_count = draw_count(valid_share).min(most_held_out);
    let test_count = draw_count(test_share).min(most_held_out - valid_count);

    let mut stages = vec![FIRST_FOLD; valid_count];
    stages.resize(valid_count + test_count, TEST);
    stages.resize(count, TRAIN);
    stages.shuffle(random);
    stages
}

/// The time that at most this share of the choices come after.
fn time_before_latest(events: &[RawEvent], share: f64) -> Result<i64> {
    let mut times = memory::with_capacity(events.len())?;
    times.extend(events.iter().filter(|event| event.is_choice).map(|event| event.time));
    let later = (times.len() as f64 * share) as usize;
    let at = (times.len() - 1).saturating_sub(later);
    Ok(*times.select_nth_unstable(at).1)
}

/// Moves each user's last item in training to `stage`, if it came after `since` and they have another. Returns how many
/// it moved. The item's events go together from where the user turned to it, so that a view doesn't give away a purchase.
fn hold_out_last_items(events: &[RawEvent], stages: &mut [u8], since: i64, stage: u8) -> usize {
    let mut moved = 0;
    let mut start = 0;
    for history in events.chunk_by(|a, b| a.user == b.user) {
        let stages = &mut stages[start..][..history.len()];
        start += history.len();
        let mut latest_first = (0..history.len()).rev().filter(|&at| history[at].is_choice && stages[at] == TRAIN);
        let Some(last) = latest_first.next().filter(|&last| history[last].time > since) else { continue };
        let Some(before) = latest_first.find(|&at| history[at].item != history[last].item) else { continue };
        for own_stage in &mut stages[before + 1..=last] {
            *own_stage = stage.max(*own_stage);
        }
        moved += 1;
    }
    moved
}

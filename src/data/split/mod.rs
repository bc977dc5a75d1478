//! Dividing a dataset's interactions into what is learned from, and what is validated and tested on.

mod earlier;
mod partition;
mod window;

pub use super::cleaning::RawEvent;
pub use earlier::EarlierLog;
pub use partition::Scheme;

use super::{
    cleaning::CleanLog,
    clock::{self, Clock},
    ids::Ids,
    log::{Event, Log},
    strengths::Strengths,
    truth::Truth,
};
use crate::{
    Dataset, Part, Result,
    base::{job::Job, linalg, lists::Lists, memory},
    ensure,
};
use partition::{FIRST_FOLD, Given, Partition, TEST, TRAIN};
use std::ops::RangeInclusive;

/// A validation set smaller than this is not used. It is half of what is planned for, because a holdout can come out
/// smaller, by chance or because its users are new.
const MIN_VALIDATION_INTERACTIONS: usize = 100;
/// Validation ranks the whole catalog for each user, again and again in a training, so a sample bounds its cost.
const MAX_VALIDATION_USERS: usize = 20_000;

/// Held-out choices, to be predicted from what came before them.
#[derive(Default)]
pub struct Holdout {
    /// The items that were new to their users.
    pub truth: Truth,
    /// Those, and the repeats.
    pub with_repeats: Truth,
    /// The users to measure on. Each has something in `with_repeats`.
    pub users: Vec<u32>,
    /// For a window of time, the items that anyone chose for the first time in it, in order.
    pub launches: Vec<u32>,
}

impl Holdout {
    pub fn users_with_new_items(&self) -> Result<Vec<u32>> {
        memory::collect_all(self.users.iter().copied().filter(|&user| !self.truth.items_of(user).is_empty()))
    }

    pub fn has_repeats(&self) -> bool {
        self.with_repeats.pairs() > self.truth.pairs()
    }

    /// Leaves out the new items that an earlier model knows, and counts them.
    fn leave_out(&mut self, learned: &earlier::Learned) -> Result<usize> {
        let before = self.truth.pairs();
        self.truth = self.truth.without_repeats(|user, seen| seen.extend(learned.items_of(user)))?;
        let count = before - self.truth.pairs();
        earlier::check_most_are_new(count, before)?;
        Ok(count)
    }

    /// Keeps an even sample of the users whom training knows.
    fn sampled(mut self, known_user_count: usize) -> Self {
        self.users.retain(|&user| (user as usize) < known_user_count);
        let sample = linalg::spread(self.users.len(), MAX_VALIDATION_USERS);
        self.users = sample.into_iter().map(|index| self.users[index as usize]).collect();
        self
    }

    fn interactions_in(&self, truth: &Truth) -> usize {
        self.users.iter().map(|&user| truth.items_of(user).len()).sum()
    }
}

pub struct Splits {
    pub users: Ids,
    /// The names of the kinds of event, by [`RawEvent::kind`].
    pub kinds: Vec<String>,
    /// Of the whole log.
    pub clock: Clock,
    pub scheme: Scheme,
    /// What weighs the evidence, oldest first. Each is predicted from [`Self::log_before`] it. Empty if too little is held out.
    pub folds: Vec<Holdout>,
    /// What chooses the epoch: all folds, as the training interactions alone must predict them. It has no users if that is too little.
    pub valid: Holdout,
    pub test: Holdout,
    /// Sorted by user, time and item.
    events: Vec<RawEvent>,
    stages: Vec<u8>,
    item_count: usize,
}

impl Splits {
    /// Adds to `items` those that only the interactions name. The order of the rows given makes no difference.
    pub fn new(dataset: &Dataset, items: &mut Ids, earlier: Option<&EarlierLog>, job: &Job) -> Result<Self> {
        let CleanLog { users, events, kinds, has_times } = CleanLog::new(dataset, items, job)?;
        let item_count = items.len();
        let clock = if has_times { window::clock(&events, item_count)? } else { Clock::default() };
        let is_given = |part| dataset.interactions(part).next().is_some();
        let given = Given { valid: is_given(Part::Valid), test: is_given(Part::Test) };
        let learned = earlier.map(|earlier| earlier.within(&users, items, &events, has_times)).transpose()?;
        let Partition { scheme, stages, folds, released_tests } =
            Partition::new(&events, clock, item_count, given, learned.as_ref(), &job.settings)?;
        let mut splits = Self {
            users,
            kinds,
            clock,
            scheme,
            folds: Vec::new(),
            valid: Holdout::default(),
            test: Holdout::default(),
            events,
            stages,
            item_count,
        };
        let has_training = splits.training_events().any(|event| event.is_choice);
        ensure!(has_training, BadInput, "nothing is left to train on; lower valid_share or test_share");

        let strengths = Strengths::given(&job.settings);
        let given_truth = |part| Truth::with_ids(dataset.interactions(part), &splits.users, items, &strengths);
        let holdout = |is_given: bool, part, stages: RangeInclusive<u8>, known: u8| {
            if is_given { splits.holdout(given_truth(part)?, known) } else { splits.held_out(stages, known) }
        };
        let user_count = splits.users.len();
        let valid = holdout(given.valid, Part::Valid, FIRST_FOLD..=folds, TRAIN)?.sampled(user_count);
        // Given test data is for the final model, and the rest for the one of the last fold.
        let known_to_test = if given.test { TEST } else { folds.saturating_sub(1) };
        let mut test = holdout(given.test, Part::Test, TEST..=TEST, known_to_test)?;
        let mut learned_tests = released_tests;
        if let Some(learned) = learned.as_ref().filter(|_| given.test) {
            learned_tests = test.leave_out(learned)?;
        }
        if learned_tests > 0 {
            job.note(format!(
                "{learned_tests} test interactions that the earlier model has learned from are left out"
            ))?;
        }
        let fold = |fold: u8| Ok(holdout(given.valid, Part::Valid, fold..=fold, fold - 1)?.sampled(user_count));
        splits.folds = (FIRST_FOLD..=folds).map(fold).collect::<Result<_>>()?;
        splits.valid = valid;
        splits.test = test;
        splits.drop_what_is_too_small();
        splits.find_launches()?;
        splits.describe(job)?;
        Ok(splits)
    }

    fn drop_what_is_too_small(&mut self) {
        let in_folds: usize = self.folds.iter().map(|fold| fold.interactions_in(&fold.with_repeats)).sum();
        if in_folds < MIN_VALIDATION_INTERACTIONS {
            self.scheme = Scheme::Nothing;
            self.folds.clear();
            for stage in self.stages.iter_mut().filter(|stage| **stage != TEST) {
                *stage = TRAIN;
            }
        }
        let truth = &self.valid.truth;
        self.valid.users.retain(|&user| !truth.items_of(user).is_empty());
        if self.folds.is_empty() || self.valid.interactions_in(&self.valid.truth) < MIN_VALIDATION_INTERACTIONS {
            self.valid.users.clear();
        }
    }

    /// By item, the first stage in which it is chosen.
    fn first_stages(&self) -> Result<Vec<Option<u8>>> {
        let mut firsts = memory::collect(std::iter::repeat_n(None, self.item_count))?;
        for (event, stage) in self.staged().filter(|(event, _)| event.is_choice) {
            let first = &mut firsts[event.item as usize];
            *first = Some(first.map_or(stage, |earlier: u8| earlier.min(stage)));
        }
        Ok(firsts)
    }

    /// By item, whether it is chosen in [`Self::whole_log`].
    pub fn sold_items(&self) -> Result<Vec<bool>> {
        memory::collect(self.first_stages()?.iter().map(Option::is_some))
    }

    fn find_launches(&mut self) -> Result<()> {
        if self.scheme != Scheme::Windows {
            return Ok(());
        }
        let firsts = self.first_stages()?;
        for (stage, fold) in (FIRST_FOLD..).zip(&mut self.folds) {
            fold.launches =
                memory::collect_all((0..firsts.len() as u32).filter(|&item| firsts[item as usize] == Some(stage)))?;
        }
        Ok(())
    }

    fn describe(&self, job: &Job) -> Result<()> {
        if let Some([first, last]) = self.dates(TRAIN..=TEST) {
            job.note(format!(
                "the log runs from {first} to {last}; a window is {}",
                clock::duration(self.clock.window)
            ))?;
        }
        let train_count = self.training_events().filter(|event| event.is_choice).count();
        let valid_count: usize = self.folds.iter().map(|fold| fold.with_repeats.pairs()).sum();
        let test_count = self.test.with_repeats.pairs();
        job.note(format!("{train_count} interactions to train on, {valid_count} to validate, {test_count} to test"))?;
        if self.valid.users.is_empty() && job.settings.warm_start.is_empty() {
            job.note("there is too little to validate on, so training runs for a fixed number of epochs".into())?;
        }
        Ok(())
    }

    fn staged(&self) -> impl Iterator<Item = (&RawEvent, u8)> + Clone {
        self.events.iter().zip(self.stages.iter().copied())
    }

    /// The events that nothing is held out of, sorted by user.
    pub fn training_events(&self) -> impl Iterator<Item = &RawEvent> + Clone {
        self.staged().filter(|&(_, stage)| stage == TRAIN).map(|(event, _)| event)
    }

    pub fn holds_anything_out(&self) -> bool {
        self.stages.iter().any(|&stage| stage != TRAIN)
    }

    /// Whether `test` was cut from the training interactions, and so is part of [`Self::whole_log`].
    pub fn test_is_held_out(&self) -> bool {
        self.stages.contains(&TEST)
    }

    /// The dates of the first and the last event, if the log has times.
    pub fn all_dates(&self) -> Option<[String; 2]> {
        self.dates(TRAIN..=TEST)
    }

    /// The same for the events that are held out for validation.
    pub fn validation_dates(&self) -> Option<[String; 2]> {
        self.dates(FIRST_FOLD..=TEST - 1)
    }

    fn dates(&self, stages: RangeInclusive<u8>) -> Option<[String; 2]> {
        let times = self.staged().filter(|(_, stage)| stages.contains(stage)).map(|(event, _)| event.time);
        let ends = [times.clone().min()?, times.max()?];
        self.clock.has_times().then(|| ends.map(clock::date))
    }

    /// What is known before the fold of this position. Before the first, that is the training interactions.
    pub fn log_before(&self, fold: usize, strengths: &Strengths) -> Result<Log> {
        self.log_up_to(fold as u8, strengths)
    }

    pub fn whole_log(&self, strengths: &Strengths) -> Result<Log> {
        self.log_up_to(TEST, strengths)
    }

    fn log_up_to(&self, last_stage: u8, strengths: &Strengths) -> Result<Log> {
        let by_kind: Vec<f32> = self.kinds.iter().map(|name| strengths.of_kind(name.as_str().into())).collect();
        let known = self.staged().filter(|&(_, stage)| stage <= last_stage).map(|(event, _)| event);
        let with_strength = |event: &RawEvent| {
            let of_kind = by_kind[usize::from(event.kind)];
            let strength = if event.is_choice { strengths.with_amount(of_kind, event.amount) } else { 0.0 };
            (event.user, Event { time: event.time, item: event.item, strength })
        };
        let now = known.clone().filter(|event| event.is_choice).map(|event| event.time).max().unwrap_or(0);
        Ok(Log {
            events: Lists::group(self.users.len(), known.map(with_strength))?,
            item_count: self.item_count,
            clock: Clock { now, ..self.clock },
        })
    }

    /// The choices of some stages, by the users who are known once stage `known` has been learned.
    fn held_out(&self, stages: RangeInclusive<u8>, known: u8) -> Result<Holdout> {
        let mut user_is_known = memory::collect(std::iter::repeat_n(false, self.users.len()))?;
        // As in the LayerGCN paper, its protocol leaves out the items that training never sees. Otherwise they are misses.
        let mut item_counts = memory::collect(std::iter::repeat_n(self.scheme != Scheme::Time, self.item_count))?;
        let choices = self.staged().filter(|(event, _)| event.is_choice);
        for (event, _) in choices.clone().filter(|&(_, stage)| stage <= known) {
            user_is_known[event.user as usize] = true;
            item_counts[event.item as usize] = true;
        }
        let pairs = choices.filter(|(_, stage)| stages.contains(stage)).map(|(event, _)| (event.user, event.item));
        let pairs = pairs.filter(|&(user, item)| user_is_known[user as usize] && item_counts[item as usize]);
        self.holdout(Truth(Lists::sets(self.users.len(), pairs)?), known)
    }

    fn holdout(&self, with_repeats: Truth, known: u8) -> Result<Holdout> {
        let truth = with_repeats.without_repeats(|user, seen| {
            let start = self.events.partition_point(|event| event.user < user);
            let from_start = self.events[start..].iter().zip(&self.stages[start..]);
            let own = from_start.take_while(|(event, _)| event.user == user);
            seen.extend(own.filter(|&(_, &stage)| stage <= known).map(|(event, _)| event.item));
        })?;
        Ok(Holdout { truth, users: memory::collect_all(with_repeats.users())?, with_repeats, launches: Vec::new() })
    }
}

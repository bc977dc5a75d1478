//! A search for the options that validate best. It never looks at test data.
//!
//! The first trial is the options as given. Each later one redraws a few values of the best so far, and is stopped early
//! if it trails most of the finished ones.

mod space;

pub use space::Dimension;

use super::{
    history::History,
    prepare::{Cache, Prepared},
    session::Session,
};
use crate::{
    Dataset, ErrorKind, Options, Result,
    base::{
        job::Job,
        random::{self, Random},
    },
};
use rand::RngExt;
use std::{
    collections::{BTreeMap, HashSet},
    time::{Duration, Instant},
};

/// No trial is judged before this many epochs, since the first ones mostly show the learning rate.
const GRACE: usize = 4;
/// A trial is hopeless below this share of the median recall at the same epoch, which is well outside a seed's noise.
const LAG: f64 = 0.95;
/// Values redrawn for a trial, on average. With many more, a good change would be lost among bad ones.
const REDRAWN: f64 = 2.0;
/// If this many draws give nothing new, the space is used up.
const ATTEMPTS: usize = 1000;

type Changes = BTreeMap<String, String>;

#[derive(Debug, Clone)]
pub struct Trial {
    /// Counting from one.
    pub number: usize,
    /// What it sets beyond the options given.
    pub options: BTreeMap<String, String>,
    pub epochs: usize,
    /// Validation Recall@20 as served, or `None` for the reason in `remark`.
    pub recall: Option<f64>,
    pub remark: String,
}

/// Returns the best trial, and tells `observe` of each. The last trial may overrun `budget` by an epoch and its
/// evaluation. Without a `space`, it searches the options that matter most, except those that are set.
pub fn search(
    dataset: &Dataset,
    space: &[Dimension],
    budget: Duration,
    options: &Options,
    observe: impl Fn(&Trial) -> Result<()> + Sync,
) -> Result<Trial> {
    let started = Instant::now();
    Job::run(options, |job| {
        let space = if space.is_empty() { space::usual(&job.settings)? } else { space.to_vec() };
        let mut random = random::stream(job.settings.seed, "tuning", 0);
        let mut tuner = Tuner {
            dataset,
            options,
            job,
            is_out_of_time: &|| started.elapsed() >= budget,
            cache: Cache::default(),
            tried: HashSet::new(),
            finished: Vec::new(),
        };
        let mut best = tuner.run(Changes::new())?;
        observe(&best)?;
        while !(tuner.is_out_of_time)() {
            let mut variants = (0..ATTEMPTS).map(|attempt| vary(&best.options, &space, attempt, &mut random));
            let Some(changes) = variants.find(|changes| !tuner.tried.contains(changes)) else { break };
            let trial = tuner.run(changes)?;
            observe(&trial)?;
            if trial.recall > best.recall {
                best = trial;
            }
        }
        Ok(best)
    })
}

struct Tuner<'a> {
    dataset: &'a Dataset,
    options: &'a Options,
    job: &'a Job,
    is_out_of_time: &'a (dyn Fn() -> bool + Sync),
    cache: Cache,
    tried: HashSet<Changes>,
    /// The trials that weren't stopped for trailing.
    finished: Vec<History>,
}

impl Tuner<'_> {
    /// A later trial's failure, such as divergence, is its result; the first one's is the search's.
    fn run(&mut self, changes: Changes) -> Result<Trial> {
        self.tried.insert(changes.clone());
        let number = self.tried.len();
        let mut trial = Trial { number, options: changes, epochs: 0, recall: None, remark: String::new() };
        match self.train(&mut trial) {
            Ok(()) => {}
            Err(cause) if number > 1 && cause.kind() != ErrorKind::Cancelled => trial.remark = cause.to_string(),
            Err(cause) => return Err(cause),
        }
        Ok(trial)
    }

    fn train(&mut self, trial: &mut Trial) -> Result<()> {
        let mut options = self.options.clone();
        for (key, value) in &trial.options {
            options.set(key, value)?;
        }
        let quiet = self.job.quietly(options.settings()?);
        // Only the first trial says what it read.
        let preparing = if trial.number == 1 { self.job } else { &quiet };
        let prepared = Prepared::new(self.dataset, None, &mut self.cache, preparing)?;

        let is_hopeless = |history: &History| trails(history, &self.finished);
        let interrupt = |history: &History| (self.is_out_of_time)() || is_hopeless(history);
        let (history, figures) = Session { prepared: &prepared, job: &quiet }.trial(&interrupt, &is_hopeless)?;
        trial.epochs = history.epochs.len();
        match figures {
            Some(figures) => {
                trial.recall = Some(figures["recall@20"]);
                self.finished.push(history);
            }
            None => trial.remark = "it trails the others".into(),
        }
        Ok(())
    }
}

fn trails(history: &History, finished: &[History]) -> bool {
    let epochs = history.epochs.len();
    if epochs < GRACE {
        return false;
    }
    let recall_by_then = |other: &History| other.best_recall(epochs.min(other.epochs.len()));
    let mut others: Vec<f64> = finished.iter().filter_map(recall_by_then).collect();
    others.sort_by(f64::total_cmp);
    let Some(median) = others.get(others.len() / 2) else { return false };
    history.best_recall(epochs) < Some(LAG * median)
}

/// Redraws a few values, and one more for every ten attempts that have found nothing new.
fn vary(base: &Changes, space: &[Dimension], attempt: usize, random: &mut Random) -> Changes {
    let chance = (REDRAWN + attempt as f64 / 10.0) / space.len() as f64;
    let mut varied = base.clone();
    for dimension in space {
        if random.random::<f64>() < chance {
            varied.insert(dimension.key.clone(), dimension.draw(random));
        }
    }
    varied
}

//! A search for the options that validate best. It never looks at test data.
//!
//! The first trial is the options as given. Each later one redraws a few values of the best so far, and is stopped early
//! if it trails most of the finished ones.

use super::{
    fit::History,
    recipe::is_default_method,
    session::{Reuse, Session},
};
use crate::{
    Dataset, ErrorKind, Options, Result,
    base::{
        job::Job,
        random::{self, Random},
        settings::{Architecture, Settings},
    },
    ensure, error,
};
use rand::RngExt;
use std::{
    collections::{BTreeMap, HashSet},
    time::{Duration, Instant},
};

/// No trial is judged before this many epochs.
const GRACE: usize = 4;
/// A trial is hopeless below this share of the median recall at the same epoch.
const LAG: f64 = 0.95;

#[derive(Debug, Clone)]
enum Values {
    Listed(Vec<String>),
    Range { low: f64, high: f64, whole: bool },
}

/// An option, and the values to try for it.
#[derive(Debug, Clone)]
pub struct Dimension {
    key: String,
    values: Values,
}

impl Dimension {
    /// `values` is `a,b,c` or `low..high`.
    pub fn parse(key: &str, values: &str) -> Result<Self> {
        let takes = |value: &str| Settings::default().set(key, value);
        let values = match values.split_once("..") {
            Some((low, high)) => {
                takes(low).and_then(|()| takes(high))?;
                let ends = low.parse::<f64>().ok().zip(high.parse().ok()).filter(|(low, high)| low < high);
                let whole = takes(&format!("{low}.5")).is_err() && !low.contains(['.', 'e']);
                ends.map(|(low, high)| Values::Range { low, high, whole })
                    .ok_or_else(|| error!(InvalidArgument, "{key}={values} is not a rising range of numbers"))?
            }
            None => Values::Listed(
                values.split(',').map(|value| takes(value).map(|()| value.to_owned())).collect::<Result<_>>()?,
            ),
        };
        let changes_validation =
            key == "seed" || Settings::describe().iter().any(|option| option.key == key && option.group == "Input");
        ensure!(
            !changes_validation,
            InvalidArgument,
            "{key} changes the validation set, so its trials can't be compared"
        );
        Ok(Self { key: key.to_owned(), values })
    }

    fn draw(&self, random: &mut Random) -> String {
        match self.values {
            Values::Listed(ref values) => values[random.random_range(0..values.len())].clone(),
            Values::Range { low, high, whole } => {
                let spans_magnitudes = low > 0.0 && high >= 4.0 * low;
                let value = if spans_magnitudes {
                    random.random_range(low.ln()..high.ln()).exp()
                } else {
                    random.random_range(low..high)
                };
                let tidy = if whole { value.round() } else { format!("{value:.1e}").parse().unwrap_or(value) };
                tidy.clamp(low, high).to_string()
            }
        }
    }
}

fn usual_space(settings: &Settings) -> Result<Vec<Dimension>> {
    let space: &[_] = match (is_default_method(settings), settings.model) {
        (true, _) => &[
            ("alpha", "0.3..20"),
            ("temperature", "0.1..0.4"),
            ("lr", "0.005..0.05"),
            ("popularity", "0..1"),
            ("keep", "5,10,20"),
            ("layers", "1,2,3"),
            ("edge_dropout", "0,0.2,0.4"),
        ],
        (_, Architecture::Tmlp) => {
            &[("alpha", "0.2..2"), ("lr", "0.0005..0.01"), ("keep", "3..12"), ("depth", "2,3,4")]
        }
        (_, Architecture::Bpr) => &[("l2", "0.00001..0.1"), ("lr", "0.0005..0.01")],
        _ => &[("l2", "0.00001..0.01"), ("lr", "0.0005..0.01"), ("layers", "1..6"), ("edge_dropout", "0,0.1,0.2")],
    };
    space.iter().map(|(key, values)| Dimension::parse(key, values)).collect()
}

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

fn trails(history: &History, finished: &[History]) -> bool {
    let epochs = history.epochs.len();
    let mut others: Vec<f64> =
        finished.iter().filter_map(|other| other.best_recall(epochs.min(other.epochs.len()))).collect();
    others.sort_by(f64::total_cmp);
    epochs >= GRACE
        && others.get(others.len() / 2).is_some_and(|median| history.best_recall(epochs) < Some(LAG * median))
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
    let out_of_time = || started.elapsed() >= budget;
    Job::run(options, |job| {
        let mut space = space.to_vec();
        if space.is_empty() {
            space = usual_space(&job.settings)?;
            space.retain(|dimension| options.pairs().all(|(key, _)| key != dimension.key));
        }
        let (mut random, mut reuse) = (random::stream(job.settings.seed, "tuning", 0), Reuse::default());
        let (mut best, mut finished, mut tried, mut next) =
            (None::<Trial>, Vec::new(), HashSet::new(), Some(BTreeMap::<String, String>::new()));
        while let Some(chosen) = next.filter(|_| best.is_none() || !out_of_time()) {
            tried.insert(chosen.clone());
            let mut run = || {
                let mut options = options.clone();
                chosen.iter().try_for_each(|(key, value)| options.set(key, value))?;
                let quiet = job.quietly(options.settings()?);
                // The first trial says what it read.
                let session = Session::new(dataset, None, &mut reuse, if best.is_none() { job } else { &quiet })?;
                session.trial(
                    &|history| out_of_time() || trails(history, &finished),
                    &|history| trails(history, &finished),
                    &quiet,
                )
            };
            let mut trial = Trial {
                number: tried.len(),
                options: chosen.clone(),
                epochs: 0,
                recall: None,
                remark: "it trails the others".into(),
            };
            match run() {
                Ok((history, figures)) => {
                    (trial.epochs, trial.recall) = (history.epochs.len(), figures.map(|figures| figures["recall@20"]));
                    finished.extend(trial.recall.map(|_| history));
                }
                Err(cause) if best.is_some() && cause.kind() != ErrorKind::Cancelled => {
                    trial.remark = cause.to_string()
                }
                Err(cause) => return Err(cause),
            }
            observe(&trial)?;
            let champion = best.take().filter(|best| best.recall >= trial.recall).unwrap_or(trial);
            next = (0..1000)
                .map(|attempt| vary(&champion.options, &space, attempt, &mut random))
                .find(|options| !tried.contains(options));
            best = Some(champion);
        }
        best.ok_or_else(|| error!(Internal, "no trial ran"))
    })
}

/// Redraws about two values, and more as attempts to find something new fail.
fn vary(
    base: &BTreeMap<String, String>,
    space: &[Dimension],
    attempt: usize,
    random: &mut Random,
) -> BTreeMap<String, String> {
    let (mut varied, chance) = (base.clone(), (2.0 + attempt as f64 / 10.0) / space.len() as f64);
    for dimension in space {
        if random.random::<f64>() < chance {
            varied.insert(dimension.key.clone(), dimension.draw(random));
        }
    }
    varied
}

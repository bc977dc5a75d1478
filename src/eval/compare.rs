//! Comparing two models on the same users, to decide whether a new one should replace the old.

use super::{
    evaluate::check_any_are_left,
    learned::without_learned,
    metrics::{HEADLINE, Metrics},
    student_t,
    verdict::{Lost, Verdict},
};
use crate::{
    Dataset, Id, Ids, Model, Options, Part, Result,
    base::{job::Job, lists::Lists},
    data::{assortment::ABSENT, truth::Truth},
};
use serde::Serialize;
use std::ops::RangeInclusive;

// The slices of a comparison. The first of each holds what the model has never seen, and the others widen, because long
// histories and popular items are rare.
const HISTORY_LENGTH_RANGES: [RangeInclusive<usize>; 5] = [0..=0, 1..=4, 5..=9, 10..=29, 30..=usize::MAX];
const ITEM_POPULARITY_RANGES: [RangeInclusive<usize>; 5] = [0..=0, 1..=9, 10..=49, 50..=249, 250..=usize::MAX];

/// The means of one metric, and the 95% confidence interval of their difference, paired by user.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Difference {
    pub model: f64,
    pub baseline: f64,
    pub low: f64,
    pub high: f64,
}

impl Difference {
    /// The paired t interval. A metric lies between 0 and 1, so the interval is clipped to between -1 and 1.
    fn of(users: &[PairedMetrics], metric: fn(&Metrics) -> f64) -> Self {
        let count = users.len() as f64;
        let model = users.iter().map(|user| metric(&user.model)).sum::<f64>() / count;
        let baseline = users.iter().map(|user| metric(&user.baseline)).sum::<f64>() / count;
        if users.len() < 2 {
            // One user says nothing about the spread, so no difference is ruled out.
            return Self { model, baseline, low: -1.0, high: 1.0 };
        }

        let mean_difference = model - baseline;
        let differences = users.iter().map(|user| metric(&user.model) - metric(&user.baseline));
        let sum_of_squares: f64 = differences.map(|difference| (difference - mean_difference).powi(2)).sum();
        let degrees_of_freedom = users.len() - 1;
        let variance = sum_of_squares / degrees_of_freedom as f64;
        let standard_error = (variance / count).sqrt();
        let margin = student_t::quantile_975(degrees_of_freedom) * standard_error;
        let low = (mean_difference - margin).max(-1.0);
        let high = (mean_difference + margin).min(1.0);
        Self { model, baseline, low, high }
    }
}

/// Recall@20 and NDCG@20 on part of the test set.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Slice {
    pub name: String,
    pub users: usize,
    pub recall: Difference,
    pub ndcg: Difference,
}

impl Slice {
    fn new(name: String, users: &[PairedMetrics]) -> Self {
        let recall = Difference::of(users, |metrics| metrics.recall);
        let ndcg = Difference::of(users, |metrics| metrics.ndcg);
        Self { name, users: users.len(), recall, ndcg }
    }
}

/// History lengths and popularity are those that the model, not the baseline, knows.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Comparison {
    pub overall: Slice,
    pub by_history_length: Vec<Slice>,
    pub by_item_popularity: Vec<Slice>,
    /// The test interactions that either model has learned from. They are left out.
    pub learned: usize,
    pub lost_users: Lost,
    pub lost_items: Lost,
    pub verdict: Verdict,
}

impl Model {
    /// Measures both models on every user of the dataset's test part. A user or item that a model doesn't know counts
    /// as a miss for that model. What either model knows a user to have seen is left out, unless `include_seen` is set.
    pub fn compare(&self, baseline: &Model, dataset: &Dataset, options: &Options) -> Result<Comparison> {
        Job::run(options, |job| {
            let mut test = TestSet::new(dataset, self)?;
            for model in [self, baseline] {
                model.check_testable(test.truth.pairs())?;
            }
            let given = test.truth.pairs();
            let models = [("the model", self), ("the baseline", baseline)];
            let row_of = |user: Id, item: Id| test.users.row(user).zip(test.items.row(item));
            test.truth = without_learned(&test.truth, dataset.interactions(Part::Test), &models, row_of)?;
            let learned = given - test.truth.pairs();
            if !job.settings.include_seen {
                test.truth = test.without_repeats([self, baseline])?;
                check_any_are_left(&test.truth)?;
            }
            let rankings = PairedRankings {
                truth: &test.truth,
                model: test.rank_with(self, job)?,
                baseline: test.rank_with(baseline, job)?,
            };
            let overall = Slice::new("all".into(), &rankings.measure(|_, _| true)?);
            let is_known = |&user: &u32| models.iter().any(|(_, model)| model.user_row(test.users.id(user)).is_some());
            let known_users = test.truth.users().filter(is_known).count();
            let lost_users = Lost::users(self, baseline);
            let lost_items = Lost::items(self, baseline);
            let history_length = |user, _| history_length(self, test.users.id(user));
            let popularity = |_, item| popularity(self, test.items.id(item));
            Ok(Comparison {
                verdict: Verdict::of(&overall.recall, known_users, [lost_users, lost_items], &job.settings),
                overall,
                learned,
                lost_users,
                lost_items,
                by_history_length: rankings.slices(&HISTORY_LENGTH_RANGES, history_length)?,
                by_item_popularity: rankings.slices(&ITEM_POPULARITY_RANGES, popularity)?,
            })
        })
    }
}

/// How many items the model knows the user to have; zero for an unknown user.
fn history_length(model: &Model, user: Id) -> usize {
    let history = model.user_row(user).and_then(|row| model.user_history(row));
    history.unwrap_or_default().len()
}

/// How many users the model knows the item to have; zero for an unknown item.
fn popularity(model: &Model, item: Id) -> usize {
    let Some(row) = model.item_row(item) else { return 0 };
    model.artifact.demand.popularity.users(row) as usize
}

/// The test interactions. Two models number users and items differently, so these have a numbering of their own.
struct TestSet {
    users: Ids,
    items: Ids,
    truth: Truth,
}

impl TestSet {
    fn new(dataset: &Dataset, model: &Model) -> Result<Self> {
        let mut users = Ids::default();
        let mut items = Ids::default();
        for source in dataset.interactions(Part::Test) {
            users.intern_all(&source.users)?;
            items.intern_all(&source.items)?;
        }
        let strengths = &model.artifact.trained.dynamics.strengths;
        let truth = Truth::with_ids(dataset.interactions(Part::Test), &users, &items, strengths)?;
        Ok(Self { users, items, truth })
    }

    fn without_repeats(&self, models: [&Model; 2]) -> Result<Truth> {
        self.truth.without_repeats(|user, seen| {
            for model in models {
                let history = model.user_row(self.users.id(user)).and_then(|row| model.user_history(row));
                let ids = history.into_iter().flatten().map(|&row| Id::Bytes(model.artifact.item_id(row)));
                seen.extend(ids.filter_map(|id| self.items.row(id)));
            }
        })
    }

    /// The model's ranking for each user, in this numbering. An item that no test user chose is [`ABSENT`].
    fn rank_with(&self, model: &Model, job: &Job) -> Result<Lists<u32>> {
        let user_id = |user: usize| Some(self.users.name(user as u32));
        let rankings = model.rankings(self.users.len(), user_id, HEADLINE, job.settings.include_seen, job)?;
        let renumbered = rankings.pairs().map(|(user, row)| {
            let id = Id::Bytes(model.artifact.item_id(row));
            (user, self.items.row(id).unwrap_or(ABSENT))
        });
        Lists::group(self.users.len(), renumbered)
    }
}

/// One user's metrics under each model.
struct PairedMetrics {
    model: Metrics,
    baseline: Metrics,
}

/// Each test user's ranking by each model.
struct PairedRankings<'a> {
    truth: &'a Truth,
    model: Lists<u32>,
    baseline: Lists<u32>,
}

impl PairedRankings<'_> {
    /// Measures against just the test interactions for which `include(user, item)` holds. Users with none are left out.
    fn measure(&self, include: impl Fn(u32, u32) -> bool) -> Result<Vec<PairedMetrics>> {
        let mut measured = Vec::new();
        for user in self.truth.users() {
            let mut relevant = self.truth.items_of(user).to_vec();
            relevant.retain(|&item| include(user, item));
            if relevant.is_empty() {
                continue;
            }
            let metrics_of = |rankings: &Lists<u32>| {
                let ranking = rankings.get(user as usize);
                Metrics::of(ranking.iter().copied(), &relevant, HEADLINE)
            };
            measured.try_reserve(1)?;
            measured.push(PairedMetrics { model: metrics_of(&self.model), baseline: metrics_of(&self.baseline) });
        }
        Ok(measured)
    }

    /// For each range, a slice of the test interactions whose `key(user, item)` lies in it, unless there are none.
    fn slices(&self, ranges: &[RangeInclusive<usize>], key: impl Fn(u32, u32) -> usize) -> Result<Vec<Slice>> {
        let mut slices = Vec::new();
        for range in ranges {
            let users = self.measure(|user, item| range.contains(&key(user, item)))?;
            if !users.is_empty() {
                slices.push(Slice::new(range_name(range), &users));
            }
        }
        Ok(slices)
    }
}

/// Such as "0", "1-4" or "30+".
fn range_name(range: &RangeInclusive<usize>) -> String {
    let start = *range.start();
    let end = *range.end();
    if end == usize::MAX {
        format!("{start}+")
    } else if start == end {
        start.to_string()
    } else {
        format!("{start}-{end}")
    }
}

#[cfg(test)]
mod tests {
    use super::{Difference, Metrics, PairedMetrics};

    fn user_with_recalls(model: f64, baseline: f64) -> PairedMetrics {
        PairedMetrics {
            model: Metrics { recall: model, ..Metrics::default() },
            baseline: Metrics { recall: baseline, ..Metrics::default() },
        }
    }

    #[test]
    fn the_interval_of_two_users_has_one_degree_of_freedom() {
        // The differences are 0.09 and 0.11: their mean is 0.1, and its standard error 0.01.
        let users = [user_with_recalls(0.59, 0.5), user_with_recalls(0.31, 0.2)];
        let difference = Difference::of(&users, |metrics| metrics.recall);
        assert!((difference.low - (0.1 - 0.12706)).abs() < 1e-5, "{difference:?}");
        assert!((difference.high - (0.1 + 0.12706)).abs() < 1e-5, "{difference:?}");
    }

    #[test]
    fn one_user_rules_out_no_difference() {
        let difference = Difference::of(&[user_with_recalls(1.0, 0.0)], |metrics| metrics.recall);
        assert_eq!(difference, Difference { model: 1.0, baseline: 0.0, low: -1.0, high: 1.0 });
    }
}

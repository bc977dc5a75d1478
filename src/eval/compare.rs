//! Two models on the same users: the gate before shipping a new one.

use super::metrics::{HEADLINE, Metrics};
use crate::{
    Dataset, Ids, Model, Options, Part, Result,
    base::{job::Job, lists::Lists},
    data::{catalog::ABSENT, truth::Truth},
};
use serde::Serialize;
use std::ops::RangeInclusive;

const HISTORY_LENGTHS: [RangeInclusive<usize>; 5] = [0..=0, 1..=4, 5..=9, 10..=29, 30..=usize::MAX];
const ITEM_USERS: [RangeInclusive<usize>; 5] = [0..=0, 1..=9, 10..=49, 50..=249, 250..=usize::MAX];

/// The means of one metric, and the 95% confidence interval of their difference, paired by user.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Difference {
    pub model: f64,
    pub baseline: f64,
    pub low: f64,
    pub high: f64,
}

impl Difference {
    fn of(pairs: impl ExactSizeIterator<Item = [f64; 2]> + Clone) -> Self {
        let count = pairs.len() as f64;
        let [model, baseline] = [0, 1].map(|side| pairs.clone().map(|pair| pair[side]).sum::<f64>() / count);
        let variance = pairs.map(|[a, b]| (a - b - (model - baseline)).powi(2)).sum::<f64>() / (count - 1.0);
        // Student's t, to first order in 1/n. One user says nothing about the spread.
        let margin = if count > 1.0 { (1.96 + 2.4 / (count - 1.0)) * (variance / count).sqrt() } else { 2.0 };
        Self { model, baseline, low: (model - baseline - margin).max(-1.0), high: (model - baseline + margin).min(1.0) }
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

/// History lengths and popularity are those that the model, not the baseline, knows.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Comparison {
    pub overall: Slice,
    pub by_history_length: Vec<Slice>,
    pub by_item_popularity: Vec<Slice>,
}

fn slice(name: String, marks: Vec<[Metrics; 2]>) -> Slice {
    let difference = |metric: fn(Metrics) -> f64| Difference::of(marks.iter().map(move |pair| pair.map(metric)));
    Slice { name, users: marks.len(), recall: difference(|marks| marks.recall), ndcg: difference(|marks| marks.ndcg) }
}

fn label(range: &RangeInclusive<usize>) -> String {
    match (*range.start(), *range.end()) {
        (start, usize::MAX) => format!("{start}+"),
        (start, end) if start == end => start.to_string(),
        (start, end) => format!("{start}-{end}"),
    }
}

impl Model {
    /// Metrics both models on every user of the dataset's test part. What a model doesn't know counts as a miss for it.
    pub fn compare(&self, baseline: &Model, dataset: &Dataset, options: &Options) -> Result<Comparison> {
        Job::run(options, |job| {
            let (mut users, mut items) = (Ids::default(), Ids::default());
            for source in dataset.interactions(Part::Test) {
                source.users.iter().try_for_each(|id| users.intern(id).map(drop))?;
                source.items.iter().try_for_each(|id| items.intern(id).map(drop))?;
            }
            let Truth(wanted) = Truth::new(
                dataset.interactions(Part::Test),
                (users.len(), |id| users.row(id)),
                (items.len(), |id| items.row(id)),
            )?;
            let ranked_by = |model: &Model| {
                model.check_testable(wanted.values().len())?;
                let rows = model.rankings(users.len(), |user| Some(users.name(user as u32)), HEADLINE, job)?;
                let renumbered = |row| items.row(model.artifact.item_id(row).into()).unwrap_or(ABSENT);
                Lists::group(users.len(), rows.pairs().map(|(user, row)| (user, renumbered(row))))
            };
            let rankings = [ranked_by(self)?, ranked_by(baseline)?];
            let marks = |counts: &dyn Fn(u32, u32) -> bool| -> Vec<[Metrics; 2]> {
                let of_user = |user: usize| {
                    let wanted: Vec<u32> =
                        wanted.get(user).iter().copied().filter(|&item| counts(user as u32, item)).collect();
                    (!wanted.is_empty()).then(|| {
                        rankings.each_ref().map(|all| Metrics::of(all.get(user).iter().copied(), &wanted, HEADLINE))
                    })
                };
                (0..users.len()).filter_map(of_user).collect()
            };
            let slices = |ranges: &[RangeInclusive<usize>], measure: &dyn Fn(u32, u32) -> usize| {
                let all = ranges
                    .iter()
                    .map(|range| (label(range), marks(&|user, item| range.contains(&measure(user, item)))));
                all.filter(|(_, marks)| !marks.is_empty()).map(|(name, marks)| slice(name, marks)).collect()
            };
            let history =
                |user, _| self.user_row(users.id(user)).and_then(|row| self.user_history(row)).map_or(0, <[u32]>::len);
            let popularity = |_, item| {
                self.item_row(items.id(item)).map_or(0, |row| self.artifact.trained.popularity.hit(row).score as usize)
            };
            Ok(Comparison {
                overall: slice("all".into(), marks(&|_, _| true)),
                by_history_length: slices(&HISTORY_LENGTHS, &history),
                by_item_popularity: slices(&ITEM_USERS, &popularity),
            })
        })
    }
}

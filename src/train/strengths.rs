//! Learning the strengths of the kinds of event, and of amounts.
//!
//! An event is strong if it says much about its user's taste. So a class of events is judged by its *fit*: how far beyond
//! chance its items go with their users' other items, in everybody else's histories.

use super::overlap::Audiences;
use crate::{
    Result,
    base::{job::Job, linalg, lists::Lists, memory, random},
    data::{
        split::{RawEvent, Splits},
        strengths::{LEARNED_RANGE, Strengths},
    },
};
use rand::seq::IndexedRandom;
use rayon::prelude::*;

/// The pairs of a user and an item that are sampled of each class, and the user's other items that each is compared with.
/// That gives a fit to within a few percent.
const SAMPLED_PAIRS: usize = 3000;
const COMPARED_ITEMS: usize = 4;
/// The mean fit must be this many standard errors above zero for the classes to be told apart at all.
const SIGNIFICANCE: f64 = 3.0;
/// A class of this many pairs gets at most half of the difference that it shows.
const FEW_PAIRS: f64 = 30.0;
/// An amount counts at most as its square, which is about what five stars are to three.
const LARGEST_POWER: f64 = 2.0;

/// A user's choices of one item.
#[derive(Clone, Copy)]
struct Pair {
    user: u32,
    item: u32,
    /// The rarest of their kinds: a view that ends in a purchase is a purchase.
    kind: u8,
    /// The largest; NaN if none is known.
    amount: f32,
}

/// The mean fit of a class, and its variance.
struct Estimate {
    pairs: usize,
    mean: f64,
    variance: f64,
}

/// What the caller has set is kept.
pub fn learn(splits: &Splits, item_count: usize, job: &Job) -> Result<Strengths> {
    let mut strengths = Strengths::given(&job.settings);
    let choices = splits.training_events().filter(|event| event.is_choice);
    let has_amounts = choices.clone().any(|event| !event.amount.is_nan());
    if splits.kinds.len() == 1 && !has_amounts {
        return Ok(strengths);
    }
    let pairs = pairs_of(choices, splits.kinds.len())?;
    let histories = Lists::group(splits.users.len(), pairs.iter().map(|pair| (pair.user, pair.item)))?;
    let judge = Judge { pairs: &pairs, audiences: Audiences::new(&histories, item_count)?, histories, job };
    if has_amounts {
        judge.learn_amounts(&mut strengths)?;
    }
    if splits.kinds.len() > 1 {
        judge.learn_kinds(&splits.kinds, &mut strengths)?;
    }
    Ok(strengths)
}

/// Sorted by user and item.
fn pairs_of<'a>(choices: impl Iterator<Item = &'a RawEvent> + Clone, kind_count: usize) -> Result<Vec<Pair>> {
    let mut counts = vec![0usize; kind_count];
    let mut pairs = memory::with_capacity(choices.clone().count())?;
    for &RawEvent { user, item, kind, amount, .. } in choices {
        counts[usize::from(kind)] += 1;
        pairs.push(Pair { user, item, kind, amount });
    }
    pairs.par_sort_unstable_by_key(|pair| (pair.user, pair.item, counts[usize::from(pair.kind)], pair.kind));
    pairs.dedup_by(|next, kept| {
        let is_same = next.user == kept.user && next.item == kept.item;
        if is_same {
            kept.amount = kept.amount.max(next.amount);
        }
        is_same
    });
    Ok(pairs)
}

struct Judge<'a> {
    pairs: &'a [Pair],
    histories: Lists<u32>,
    audiences: Audiences,
    job: &'a Job,
}

impl Judge<'_> {
    fn learn_kinds(&self, names: &[String], strengths: &mut Strengths) -> Result<()> {
        let estimate = |kind: usize| self.estimate(|pair| usize::from(pair.kind) == kind);
        let estimates: Vec<Estimate> = (0..names.len()).map(estimate).collect::<Result<_>>()?;
        let mut listed = Vec::new();
        for (name, learned) in names.iter().zip(relative_fits(&estimates)) {
            let before = strengths.of_kind(name.as_str().into());
            let strength = *strengths.kinds.entry(name.clone()).or_insert(if before > 0.0 { learned } else { before });
            listed.push(format!("{name:?} {strength:.2}"));
        }
        self.job.note(format!("strengths of the kinds of event: {}", listed.join(", ")))
    }

    /// The power is the one that gives the larger amounts and the smaller ones their ratio of fits.
    fn learn_amounts(&self, strengths: &mut Strengths) -> Result<()> {
        let mean_log = |is_in: &dyn Fn(&Pair) -> bool| {
            let logs = self.pairs.iter().filter(|pair| is_in(pair)).map(|pair| f64::from(pair.amount).ln());
            logs.clone().sum::<f64>() / logs.count() as f64
        };
        let typical = mean_log(&|pair| !pair.amount.is_nan()).exp() as f32;
        strengths.typical_amount = typical;
        if self.job.settings.amount_power.0.is_some() {
            return Ok(());
        }
        let is_small = |pair: &Pair| pair.amount <= typical;
        let is_large = |pair: &Pair| pair.amount > typical;
        let spread = mean_log(&is_large) - mean_log(&is_small);
        // It is NaN if all amounts are equal.
        if spread > 0.0 {
            let fits = relative_fits(&[self.estimate(is_small)?, self.estimate(is_large)?]);
            strengths.amount_power = (f64::from(fits[1] / fits[0]).ln() / spread).clamp(0.0, LARGEST_POWER) as f32;
        }
        let power = strengths.amount_power;
        self.job.note(format!("an event's strength grows as its quantity or rating to the power {power:.2}"))
    }

    fn estimate(&self, is_in_class: impl Fn(&Pair) -> bool) -> Result<Estimate> {
        self.job.check()?;
        let usable_lengths = 2..=self.audiences.longest_history;
        let is_usable = |pair: &&Pair| usable_lengths.contains(&self.histories.get(pair.user as usize).len());
        let members: Vec<&Pair> = self.pairs.iter().filter(|pair| is_in_class(pair)).filter(is_usable).collect();
        let sample = linalg::spread(members.len(), SAMPLED_PAIRS);
        let fits: Vec<f64> = sample.par_iter().map(|&at| self.fit(members[at as usize], at)).collect();

        let count = fits.len() as f64;
        let mean = fits.iter().sum::<f64>() / count.max(1.0);
        let squares: f64 = fits.iter().map(|fit| (fit - mean).powi(2)).sum();
        Ok(Estimate { pairs: members.len(), mean, variance: squares / (count * count).max(1.0) })
    }

    fn fit(&self, pair: &Pair, number: u32) -> f64 {
        let mut random = random::stream(self.job.settings.seed, "strengths", number.into());
        let drawn = self.histories.get(pair.user as usize).sample(&mut random, COMPARED_ITEMS + 1);
        let mut total = 0.0;
        let mut count = 0.0;
        for &other in drawn.filter(|&&other| other != pair.item) {
            // The user has both, which proves nothing.
            let overlap = self.audiences.overlap(pair.item, other, 1);
            total += overlap.seen - overlap.expected;
            count += 1.0;
        }
        total / count
    }
}

/// Each class's fit over that of all. It is drawn towards one by how uncertain it is.
fn relative_fits(estimates: &[Estimate]) -> Vec<f32> {
    let pairs = estimates.iter().map(|estimate| estimate.pairs).sum::<usize>().max(1) as f64;
    let share = |estimate: &Estimate| estimate.pairs as f64 / pairs;
    let mean: f64 = estimates.iter().map(|estimate| share(estimate) * estimate.mean).sum();
    let variance: f64 = estimates.iter().map(|estimate| share(estimate).powi(2) * estimate.variance).sum();
    if mean <= SIGNIFICANCE * variance.sqrt() {
        return vec![1.0; estimates.len()];
    }
    let relative = |estimate: &Estimate| {
        // A few pairs can agree by accident, so their own variance is not trusted alone.
        let uncertainty = estimate.variance / mean.powi(2) + FEW_PAIRS / estimate.pairs as f64;
        let shrunk = 1.0 + (estimate.mean / mean - 1.0) / (1.0 + uncertainty);
        (shrunk as f32).clamp(*LEARNED_RANGE.start(), *LEARNED_RANGE.end())
    };
    estimates.iter().map(relative).collect()
}

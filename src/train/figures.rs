//! A model's figures on held-out choices, beside those of simple rules.

use super::{
    builder::{ModelBuilder, Purpose},
    weigh::{Fold, UserFilter},
    weighing::Weighing,
};
use crate::{
    Hit, Model, Result,
    base::{job::Job, lists::Lists},
    data::{split::Holdout, truth::Truth},
    eval::metrics::{self, LARGEST_CUTOFF},
    model::{
        activity::SELLING_NOW,
        record::{Figures, Record},
    },
};

/// The mean of several folds' figures, by their numbers of users.
#[derive(Default)]
struct Mean {
    sums: Figures,
    users: usize,
}

impl Mean {
    fn add(&mut self, figures: Figures, users: usize) {
        for (name, value) in figures {
            *self.sums.entry(name).or_default() += value * users as f64;
        }
        self.users += users;
    }

    fn figures(self) -> Figures {
        self.sums.into_iter().map(|(name, sum)| (name, sum / self.users as f64)).collect()
    }
}

/// Sets the record's validation figures, on the users that `is_measured` picks.
pub fn validate(
    folds: &[Fold],
    weighing: &Weighing,
    is_measured: UserFilter,
    record: &mut Record,
    job: &Job,
) -> Result<()> {
    let [mut own, mut popularity, mut trending, mut with_repeats, mut buy_again]: [Mean; 5] = Default::default();
    let has_repeats = folds.iter().any(|fold| fold.holdout.has_repeats());
    for &Fold { known, holdout } in folds {
        let all_users: Vec<u32> = holdout.users.iter().copied().filter(|&user| is_measured(user)).collect();
        let model = known.build(weighing, Purpose::Measuring(&all_users))?;
        let by_trend = if known.clock.has_times() || has_repeats { by_recent_users(known)? } else { Vec::new() };

        let mut users = holdout.users_with_new_items()?;
        users.retain(|&user| is_measured(user));
        own.add(model.figures(&holdout.truth, &users, false, job)?, users.len());
        popularity.add(of_order(known, &by_users(known)?, &holdout.truth, &users)?, users.len());
        if known.clock.has_times() {
            trending.add(of_order(known, &by_trend, &holdout.truth, &users)?, users.len());
        }
        if has_repeats {
            with_repeats.add(model.figures(&holdout.with_repeats, &all_users, true, job)?, all_users.len());
            buy_again.add(of_buying_again(known, &by_trend, &holdout.with_repeats, &all_users)?, all_users.len());
        }
    }
    record.validation.users = own.users;
    record.valid = own.figures();
    record.valid_popularity = popularity.figures();
    record.valid_trending = trending.figures();
    record.valid_with_repeats = with_repeats.figures();
    record.valid_buy_again = buy_again.figures();
    Ok(())
}

/// Sets the record's test figures. `model` was built from `known`.
pub fn test(model: &Model, known: &ModelBuilder, holdout: &Holdout, record: &mut Record, job: &Job) -> Result<()> {
    let users = holdout.users_with_new_items()?;
    if users.is_empty() {
        return Ok(());
    }
    record.test = model.figures(&holdout.truth, &users, false, job)?;
    record.test_popularity = of_order(known, &by_users(known)?, &holdout.truth, &users)?;
    Ok(())
}

fn by_users(known: &ModelBuilder) -> Result<Vec<Hit>> {
    Hit::ranking(known.popularity.counts.iter().map(|&count| count as f32))
}

fn by_recent_users(known: &ModelBuilder) -> Result<Vec<Hit>> {
    Hit::ranking(known.activities().map(|item| item.recent_users(known.clock)[SELLING_NOW]))
}

/// The rows of `order` that a user hasn't seen.
fn unseen(known: &ModelBuilder, order: &[Hit], user: u32) -> impl Iterator<Item = u32> {
    let is_known = (user as usize) < known.histories.items.len();
    let mut seen = if is_known { known.histories.items.get(user as usize).to_vec() } else { Vec::new() };
    seen.sort_unstable();
    order.iter().map(|hit| hit.row).filter(move |row| seen.binary_search(row).is_err())
}

/// The figures of recommending the same order to everyone.
fn of_order(known: &ModelBuilder, order: &[Hit], truth: &Truth, users: &[u32]) -> Result<Figures> {
    let mut rankings = Lists::default();
    for &user in users {
        rankings.push(&unseen(known, order, user).take(LARGEST_CUTOFF).collect::<Vec<_>>())?;
    }
    metrics::figures(truth, users, &rankings, order.len())
}

/// The figures of recommending each user's own items by their recent counts, and then those of `order`.
fn of_buying_again(known: &ModelBuilder, order: &[Hit], truth: &Truth, users: &[u32]) -> Result<Figures> {
    let mut rankings = Lists::default();
    for &user in users {
        let chosen = known.histories.of_user(user).filter(|(_, tally)| tally.is_chosen());
        let mut own: Vec<Hit> =
            chosen.map(|(row, tally)| Hit { row, score: tally.recent_count(known.clock) }).collect();
        Hit::sort(&mut own);
        let ranking = own.iter().map(|hit| hit.row).chain(unseen(known, order, user));
        rankings.push(&ranking.take(LARGEST_CUTOFF).collect::<Vec<_>>())?;
    }
    metrics::figures(truth, users, &rankings, order.len())
}

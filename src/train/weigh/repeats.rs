//! Fitting the scores of seen items against those of new ones, which stay as they are.

use super::{Fold, UserFilter, new_items::CANDIDATES};
use crate::{
    Model, Query, Result,
    base::job::Job,
    model::repeats::{RepeatWeights, SIGNALS, Signals},
    train::{
        builder::{ModelBuilder, Purpose},
        evidence::solver::{self, Case, Prior, Sign, Signal},
        weighing::Weighing,
    },
};
use rayon::prelude::*;

/// A user's latest seen items that are candidates. It bounds the cost of a crawler's history.
const SEEN_CANDIDATES: usize = 1000;
/// Each case has a row for each seen item, so at most this many users of a fold are fitted on.
const MOST_USERS: usize = 4000;

/// The weights without validation, or `None` if nothing can be said: a log without times or repeats may have had its
/// repeats taken out.
pub fn usual(known: &ModelBuilder) -> Option<RepeatWeights> {
    let users: f64 = known.activities().map(|item| f64::from(item.users)).sum();
    let choices: f64 = known.activities().map(|item| f64::from(item.choices)).sum();
    let repeats = choices - users;
    if repeats == 0.0 && !known.clock.has_times() {
        return None;
    }
    Some(RepeatWeights(SIGNALS.map(|name| match name {
        "score_if_new" => 1.0,
        // The odds of a repeat. Half a one keeps them finite where there are none.
        "constant" => ((repeats + 0.5) / users).ln() as f32,
        "count" => 1.0,
        // A hundredth of the odds.
        "only_seen" => -4.6,
        _ => 0.0,
    })))
}

/// `weighing` has the weights to start from.
pub fn fit(folds: &[Fold], weighing: &Weighing, users: UserFilter, job: &Job) -> Result<Option<RepeatWeights>> {
    let Some(usual) = weighing.repeats else { return Ok(None) };
    if !folds.iter().any(|fold| fold.holdout.has_repeats()) {
        return Ok(Some(usual));
    }
    let mut cases = Vec::new();
    for fold in folds {
        let step = fold.holdout.users.len().div_ceil(MOST_USERS).max(1);
        let users: Vec<u32> = fold.holdout.users.iter().copied().filter(|&user| users(user)).step_by(step).collect();
        let model = fold.known.build(weighing, Purpose::Measuring(&users))?;
        let case_of =
            |&user: &u32| job.check().and_then(|()| case(&model, user, fold.holdout.with_repeats.items_of(user)));
        let of_fold: Vec<Case> = users.par_iter().map(case_of).collect::<Result<_>>()?;
        cases.extend(of_fold.into_iter().filter(|case| !case.chosen.is_empty()));
    }

    let mut signals: Vec<Signal> = SIGNALS
        .iter()
        .zip(usual.0)
        .map(|(&name, usual)| Signal { name: name.into(), usual, sign: Sign::Any })
        .collect();
    signals.push(Signal { name: "new_items".into(), usual: 1.0, sign: Sign::Fixed });
    let weights = solver::solve(&cases, &signals, Prior::Users(solver::PRIOR_USERS), job)?.weights;
    Ok(Some(RepeatWeights(std::array::from_fn(|at| weights[at]))))
}

/// The first row stands for all of the user's new candidates together, and the others are their seen items.
fn case(model: &Model, user: u32, wanted: &[u32]) -> Result<Case> {
    let id = model.user_id(user).unwrap_or_default();
    let is_wanted = |row: u32| wanted.binary_search(&row).is_ok();
    let new_items = model.recommend(&Query::user(id), CANDIDATES)?;

    let mut values = Signals::default().to_vec();
    values.push(super::log_odds(&new_items));
    let mut chosen = vec![0; new_items.iter().filter(|hit| is_wanted(hit.row)).count()];
    let mut rows = 1;
    model.repeat_signals(id.into(), |row, signals| {
        if rows > SEEN_CANDIDATES {
            return;
        }
        if is_wanted(row) {
            chosen.push(rows);
        }
        values.extend(signals);
        values.push(0.0);
        rows += 1;
    })?;
    Ok(Case { values, chosen, worth: (wanted.len() as f32).recip() })
}

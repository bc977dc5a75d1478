//! Weighing the evidence on validation: the signals, what the latest items count for, and repeats.

mod new_items;
mod repeats;

use super::{builder::ModelBuilder, weighing::Weighing};
use crate::{Result, base::job::Job, data::split::Holdout, model::recency::Recency};
use new_items::Candidates;

/// For a log with times and nothing to fit on: an item counts by the root of its place, and turns the vector a little.
const USUAL_RECENCY: Recency = Recency { place_power: 0.5, time_rate: 0.0, lately: 0.4, overall: 0.0 };

/// Held-out choices, with what was known before them.
#[derive(Clone, Copy)]
pub struct Fold<'a> {
    pub known: &'a ModelBuilder<'a>,
    pub holdout: &'a Holdout,
}

/// Picks some of the users, by their rows.
pub type UserFilter<'a> = &'a (dyn Fn(u32) -> bool + Sync);

pub struct Weighings {
    /// Fitted on some of the users, so that it can be measured on the others.
    pub of_some: Weighing,
    pub of_all: Weighing,
}

/// The weighing without validation. `earlier` is that of a warm start's model.
pub fn usual(known: &ModelBuilder, earlier: Option<Weighing>) -> Weighing {
    if known.evidence().is_none() {
        return Weighing::default();
    }
    let has_times = known.clock.has_times();
    let usual_repeats = repeats::usual(known);
    match earlier {
        // Weights that were fitted without a trend would count popularity twice beside one, and the reverse not at all.
        Some(earlier) if earlier.signals.contains_key("trend") == has_times => {
            Weighing { repeats: usual_repeats.map(|usual| earlier.repeats.unwrap_or(usual)), ..earlier }
        }
        _ => {
            let recency = if has_times { USUAL_RECENCY } else { Recency::default() };
            Weighing { recency, repeats: usual_repeats, ..Weighing::default() }
        }
    }
}

/// `start` proposes the first candidates. `some` picks the users of [`Weighings::of_some`]; without it, that is all.
pub fn fit(folds: &[Fold], mut start: Weighing, some: Option<UserFilter>, job: &Job) -> Result<Weighings> {
    if folds.first().is_none_or(|fold| fold.known.evidence().is_none()) {
        return Ok(Weighings { of_some: start.clone(), of_all: start });
    }
    let all: UserFilter = &|_| true;
    let mut candidates = Candidates::propose(folds, &start, job)?;
    if folds[0].known.clock.has_times() {
        // Logs differ so much in time that the usual weights propose poor candidates, so the fitted ones propose again.
        start = candidates.fit_with_recency(&start, some.unwrap_or(all))?;
        candidates = Candidates::propose(folds, &start, job)?;
    }
    let fit_on = |users: UserFilter| -> Result<Weighing> {
        let mut weighing = candidates.fit(&start, users)?;
        weighing.repeats = repeats::fit(folds, &weighing, users, job)?;
        Ok(weighing)
    };
    let of_all = fit_on(all)?;
    let of_some = some.map_or_else(|| Ok(of_all.clone()), fit_on)?;
    Ok(Weighings { of_some, of_all })
}

//! Weighing the evidence on validation: the signals, what the latest items count for, unsold items, and repeats.

mod exposure;
mod new_items;
mod repeats;

use super::{builder::ModelBuilder, unsold, weighing::Weighing};
use crate::{
    Hit, Result,
    base::job::Job,
    data::split::Holdout,
    model::{exposure::Exposures, recency::Recency},
};
use new_items::Candidates;

/// For a log with times and nothing to fit on: an item counts by the root of its place, and turns the vector a little.
const USUAL_RECENCY: Recency = Recency { place_power: 0.5, time_rate: 0.0, lately: 0.4, overall: 0.0 };

/// With this many users who have chosen two items, the usual weights of taste count half.
const DOUBTING_USERS: f32 = 5.0;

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

/// The log of the hits' odds together. It is finite even for none, as when a user has seen everything.
fn log_odds(hits: &[Hit]) -> f32 {
    let odds: f64 = hits.iter().map(|hit| f64::from(hit.score).exp()).sum();
    odds.max(f32::MIN_POSITIVE.into()).ln() as f32
}

/// Weights that were fitted without a trend would count popularity twice beside one, and the reverse not at all.
pub fn suits(weighing: &Weighing, known: &ModelBuilder) -> bool {
    weighing.signals.contains_key("trend") == known.clock.has_times()
}

/// The weighing without validation. `earlier` is that of a warm start's model, if it [`suits`].
pub fn usual(known: &ModelBuilder, earlier: Option<Weighing>, job: &Job) -> Result<Weighing> {
    let exposures = unsold::usual_exposures(&known.popularity.counts);
    let Some(evidence) = known.evidence() else { return Ok(Weighing { exposures, ..Weighing::default() }) };
    let has_times = known.clock.has_times();
    let usual_repeats = repeats::usual(known);
    if let Some(mut earlier) = earlier {
        earlier.repeats = usual_repeats.map(|usual| earlier.repeats.unwrap_or(usual));
        // A model of format 1 has none.
        if earlier.exposures == Exposures::default() {
            earlier.exposures = exposures;
        }
        return Ok(earlier);
    }

    let has_two_choices =
        |&user: &u32| known.histories.of_user(user).filter(|(_, tally)| tally.is_chosen()).nth(1).is_some();
    let telling_users = (0..known.histories.items.len() as u32).filter(has_two_choices).count() as f32;
    if telling_users == 0.0 {
        job.warn(
            "no user has chosen two items, so the log doesn't show what goes together; lists follow popularity".into(),
        )?;
    }
    Ok(Weighing {
        signals: evidence.cautious_weights(telling_users / (telling_users + DOUBTING_USERS)),
        recency: if has_times { USUAL_RECENCY } else { Recency::default() },
        repeats: usual_repeats,
        exposures,
    })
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
        weighing.exposures = exposure::fit(folds, &weighing, users, job)?;
        weighing.repeats = repeats::fit(folds, &weighing, users, job)?;
        Ok(weighing)
    };
    let of_all = fit_on(all)?;
    let of_some = some.map_or_else(|| Ok(of_all.clone()), fit_on)?;
    Ok(Weighings { of_some, of_all })
}

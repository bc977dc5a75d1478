//! Fitting the scores of the items that are new to a user.

use super::{Fold, UserFilter};
use crate::{
    Result,
    base::{job::Job, linalg, lists::Lists, random},
    error,
    model::{
        exposure::{Exposure, Exposures},
        recency::{Recency, WeightedHistory},
    },
    train::{
        builder::Purpose,
        evidence::{
            self, Evidence, TURNS,
            solver::{self, Case, Prior, Sign, Signal, Solution},
        },
        weighing::Weighing,
    },
};
use rand::RngExt;
use rayon::prelude::*;

/// Each validation user's candidates. An item below these rarely reaches the top 20.
pub const CANDIDATES: usize = 128;
/// Unrelated items beside them. Over all users, these few show every level of popularity.
const STRANGERS: usize = 32;
/// Users whose cases one task builds, with one scratch.
const USERS_PER_TASK: usize = 256;
/// Each recency that is tried takes a fit of its own, so they are compared on at most this many users.
const USERS_FOR_RECENCY: usize = 3000;
/// The users of one window all meet the same few hits, so they say less than as many independent ones would.
const PRIOR_USERS_IN_A_WINDOW: f64 = 3.0 * solver::PRIOR_USERS;
/// From all items alike, to little but the last one. The first stays unless the data clearly favours another.
const PLACE_POWERS: [f32; 4] = [0.5, 0.0, 1.0, 2.0];
/// From a few windows, to a session.
const TIME_RATES: [f32; 3] = [0.25, 4.0, 64.0];
/// A recency must raise the log-likelihood of all users together by this much to displace an earlier one.
const CLEAR_GAIN: f64 = 1.0;
/// Larger shares come only from directions that are nearly the same, and would magnify their differences.
const LARGEST_SHARE: f32 = 1.5;

/// A validation user who went on to choose one of their candidates.
#[derive(Clone, Copy)]
struct Subject {
    fold: usize,
    user: u32,
    /// Of their list among the fold's candidates.
    list: usize,
}

pub struct Candidates<'a> {
    folds: &'a [Fold<'a>],
    /// For each fold.
    lists: Vec<Lists<u32>>,
    subjects: Vec<Subject>,
    job: &'a Job,
}

fn evidence_of<'a>(fold: &Fold<'a>) -> Result<&'a Evidence> {
    fold.known.evidence().ok_or_else(|| error!(Internal, "there is no evidence to weigh"))
}

/// Adds items that have nothing to do with the user, from the start of `order`, the best sellers, to its end.
///
/// In a large catalog, all of a user's best items suit them. Weights that are fitted on those alone can put every
/// popular item above them, since nothing shows what an unrelated one is worth.
fn add_strangers(order: &[u32], user: u32, seen: &[u32], items: &mut Vec<u32>) {
    let start: f64 = random::stream(0, "strangers", user.into()).random();
    for step in 0..STRANGERS {
        // Ranks are spread evenly in their logarithm, about as sales are.
        let rank = (order.len() as f64).powf((start + step as f64) / STRANGERS as f64) as usize;
        let item = order[rank - 1];
        if !items.contains(&item) && !seen.contains(&item) {
            items.push(item);
        }
    }
}

impl<'a> Candidates<'a> {
    /// The best items of each user under a draft.
    pub fn propose(folds: &'a [Fold<'a>], draft: &Weighing, job: &'a Job) -> Result<Self> {
        // Unsold items are fitted afterwards, against these.
        let draft = &Weighing { exposures: Exposures { unsold: Exposure::HIDDEN, ..draft.exposures }, ..draft.clone() };
        let mut candidates = Self { folds, lists: Vec::new(), subjects: Vec::new(), job };
        for (number, fold) in folds.iter().enumerate() {
            let users = fold.holdout.users_with_new_items()?;
            let model = fold.known.build(draft, Purpose::Measuring(&users))?;
            let ranked = model.rankings(users.len(), |at| model.user_id(users[at]), CANDIDATES, false, job)?;
            let mut lists = Lists::default();
            for (list, &user) in users.iter().enumerate() {
                let mut items = ranked.get(list).to_vec();
                add_strangers(
                    fold.known.popularity.order()?,
                    user,
                    fold.known.histories.items.get(user as usize),
                    &mut items,
                );
                items.retain(|&item| fold.known.popularity.users(item) > 0);
                lists.push(&items)?;
                let wanted = fold.holdout.truth.items_of(user);
                if items.iter().any(|item| wanted.binary_search(item).is_ok()) {
                    candidates.subjects.push(Subject { fold: number, user, list });
                }
            }
            candidates.lists.push(lists);
        }
        Ok(candidates)
    }

    /// Fits the signals' weights, and keeps the recency.
    pub fn fit(&self, start: &Weighing, users: UserFilter) -> Result<Weighing> {
        let solution = self.solve(&self.subjects_among(users), start.recency, Sign::Fixed)?;
        Ok(Weighing { signals: evidence_of(&self.folds[0])?.named(&solution.weights), ..start.clone() })
    }

    /// Tries each power of the place, then each rate of time, and turns the users' vectors as the best fit says.
    pub fn fit_with_recency(&self, start: &Weighing, users: UserFilter) -> Result<Weighing> {
        let all = self.subjects_among(users);
        if all.is_empty() {
            return Ok(start.clone());
        }
        let sample: Vec<Subject> =
            linalg::spread(all.len(), USERS_FOR_RECENCY).iter().map(|&at| all[at as usize]).collect();
        let mut recency = Recency { place_power: PLACE_POWERS[0], time_rate: 0.0, ..start.recency };
        let mut best = self.solve(&sample, recency, Sign::Any)?;
        let mut keep_if_better = |recency: &mut Recency, other: Recency| -> Result<()> {
            let solution = self.solve(&sample, other, Sign::Any)?;
            if solution.loss < best.loss - CLEAR_GAIN {
                *recency = other;
                best = solution;
            }
            Ok(())
        };
        for place_power in &PLACE_POWERS[1..] {
            let other = Recency { place_power: *place_power, ..recency };
            keep_if_better(&mut recency, other)?;
        }
        for time_rate in TIME_RATES {
            let other = Recency { time_rate, ..recency };
            keep_if_better(&mut recency, other)?;
        }

        let (weights, turns) = best.weights.split_at(best.weights.len() - TURNS);
        for (share, turn) in [&mut recency.lately, &mut recency.overall].into_iter().zip(turns) {
            *share = (*share + turn / evidence::cosine_weight(weights)).clamp(-LARGEST_SHARE, LARGEST_SHARE);
        }
        Ok(Weighing { signals: evidence_of(&self.folds[0])?.named(weights), recency, ..start.clone() })
    }

    fn subjects_among(&self, users: UserFilter) -> Vec<Subject> {
        self.subjects.iter().copied().filter(|subject| users(subject.user)).collect()
    }

    fn solve(&self, subjects: &[Subject], recency: Recency, turns: Sign) -> Result<Solution> {
        let mut signals = evidence_of(&self.folds[0])?.signals();
        signals.extend(std::iter::repeat_n(Signal { name: String::new(), usual: 0.0, sign: turns }, TURNS));
        let groups = subjects.par_chunks(USERS_PER_TASK).map(|subjects| self.cases(subjects, recency));
        let groups: Vec<Vec<Case>> = groups.collect::<Result<_>>()?;
        let cases: Vec<Case> = groups.into_iter().flatten().collect();
        let shares_trends = self.folds[0].known.clock.has_times();
        let prior_users = if shares_trends { PRIOR_USERS_IN_A_WINDOW } else { solver::PRIOR_USERS };
        solver::solve(&cases, &signals, Prior::Users(prior_users), self.job)
    }

    fn cases(&self, subjects: &[Subject], recency: Recency) -> Result<Vec<Case>> {
        self.job.check()?;
        let mut scratch = evidence_of(&self.folds[0])?.scratch()?;
        let mut history = WeightedHistory::default();
        let mut cases = Vec::new();
        for subject in subjects {
            let fold = &self.folds[subject.fold];
            history.load(&fold.known.histories, subject.user)?;
            recency.weigh(&mut history, fold.known.clock);
            let learned = fold.known.user_vectors.row(subject.user as usize);
            let candidates = self.lists[subject.fold].get(subject.list);
            let wanted = fold.holdout.truth.items_of(subject.user);
            cases.push(Case {
                values: evidence_of(fold)?.values(learned, &history, recency, candidates, &mut scratch),
                chosen: (0..candidates.len()).filter(|&at| wanted.binary_search(&candidates[at]).is_ok()).collect(),
                worth: (wanted.len() as f32).recip(),
            });
        }
        Ok(cases)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn strangers_come_from_every_level_of_popularity_and_are_new_to_the_user() {
        let order: Vec<u32> = (0..100_000).collect();
        for user in 0..50 {
            let mut items = vec![2];
            add_strangers(&order, user, &[0, 1], &mut items);
            for ranks in [3..10, 10..100, 100..1000, 1000..10_000, 10_000..100_000] {
                assert!(items.iter().any(|item| ranks.contains(item)), "{ranks:?}: {items:?}");
            }
            assert_eq!(items.iter().filter(|&&item| item <= 2).count(), 1, "{items:?}");
        }
    }
}

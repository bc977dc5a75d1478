//! Fitting the scores of unsold and of new items against those of the items that have sold, which stay as they are.

use super::{Fold, UserFilter, new_items::CANDIDATES};
use crate::{
    Filter, FilterKind, Hit, Id, IdList, Model, Query, Result,
    base::{job::Job, lists::Lists, random},
    kernels::float,
    model::{
        exposure::{self, Exposure, Exposures},
        placement,
    },
    train::{
        builder::Purpose,
        evidence::solver::{self, Case, Prior, Sign, Signal},
        weighing::Weighing,
    },
};
use rand::RngExt;
use rayon::prelude::*;

/// Each user's best items of a pool, and some others from it, which show what an unrelated one is worth.
const POOL_CANDIDATES: usize = 64;
const POOL_STRANGERS: usize = 16;
/// Each case takes a few queries, so at most this many users of a fold are fitted on.
const MOST_USERS: usize = 4000;
/// How far each weight may plausibly be from its usual value, in the order of [`weights_of`]. A few sales settle how
/// often such items sell, but it takes dozens to say which of them do.
const DEVIATIONS: [f64; 6] = [0.2, 0.3, 0.3, 1.0, 3.0, 1.0];
/// Showing such items too often costs far more than showing them too seldom, since they push out proven ones. So a
/// constant that the fit raises is believed by half once this many of their sales back it.
const CONVINCING_SALES: f32 = 100.0;
/// A vector keeps this share of its length, since it also says which items are alike.
const LEAST_TASTE: f32 = 0.25;

/// A shop that launches hardly anything may still add this many items at once without diluting them.
const LEAST_LAUNCHES: f32 = 10.0;

/// The row of a case that stands for all of the user's sold candidates together.
const SOLD_ROW: usize = 0;

/// Under this, an item's score is the plain sum of its first three signals.
const NEUTRAL: Exposure = Exposure { crowding: 0.0, ..Exposure::USUAL };

/// Which of a fold's unsold items are scored.
#[derive(Clone, Copy, PartialEq)]
enum Kind {
    All,
    /// Those that had their first sale in the fold, which is how a log shows that they were new.
    Launched,
}

/// The last is that of what is known already: the sold items' odds, and the pool's dilution.
fn weights_of(exposure: Exposure) -> [f32; 6] {
    [exposure.taste, exposure.links, exposure.standing, exposure.crowding, exposure.constant, 1.0]
}

/// `weighing` has the exposures to start from.
pub fn fit(folds: &[Fold], weighing: &Weighing, users: UserFilter, job: &Job) -> Result<Exposures> {
    let neutral = Weighing { exposures: Exposures { unsold: NEUTRAL, added: NEUTRAL }, ..weighing.clone() };
    let usual = with_room_for_launches(folds, weighing.exposures);
    let mut of_all = Vec::new();
    let mut of_launched = Vec::new();
    for fold in folds.iter().filter(|fold| !fold.known.unsold.rows.is_empty()) {
        let mut users: Vec<u32> =
            fold.holdout.users_with_new_items()?.into_iter().filter(|&user| users(user)).collect();
        users = users.iter().copied().step_by(users.len().div_ceil(MOST_USERS).max(1)).collect();
        let model = fold.known.build(&neutral, Purpose::Measuring(&users))?;
        let sold = filter_of(&model, FilterKind::Deny, &fold.known.unsold.rows)?;
        let best_sold = |&user: &u32| job.check().and_then(|()| best_among(&model, user, &sold, CANDIDATES));
        let best_sold: Vec<Vec<Hit>> = users.par_iter().map(best_sold).collect::<Result<_>>()?;

        let pools = [(Kind::All, usual.unsold, &mut of_all), (Kind::Launched, usual.added, &mut of_launched)];
        for (kind, usual, cases) in pools {
            let Some(pool) = Pool::new(fold, &model, kind, usual)? else { continue };
            let case_of = |(&user, sold): (&u32, &Vec<Hit>)| job.check().and_then(|()| pool.case(user, sold));
            let of_fold: Vec<Case> = users.par_iter().zip(&best_sold).map(case_of).collect::<Result<_>>()?;
            cases.extend(of_fold.into_iter().filter(|case| !case.chosen.is_empty()));
        }
    }
    Ok(Exposures {
        unsold: solve(&of_all, usual.unsold, Sign::Negative, job)?,
        // A log's own launches seldom crowd, and say nothing of a thousand variants that arrive at once.
        added: solve(&of_launched, usual.added, Sign::Fixed, job)?,
    })
}

/// A log with times shows how many new items a window has. However many are on offer, that is about how many will sell.
fn with_room_for_launches(folds: &[Fold], usual: Exposures) -> Exposures {
    let launches: usize = folds.iter().map(|fold| fold.holdout.launches.len()).sum();
    if launches == 0 {
        return usual;
    }
    let room = (launches as f32 / folds.len() as f32).max(LEAST_LAUNCHES);
    Exposures { unsold: Exposure { room, ..usual.unsold }, added: Exposure { room, ..usual.added } }
}

fn solve(cases: &[Case], usual: Exposure, crowding_sign: Sign, job: &Job) -> Result<Exposure> {
    let signs = [Sign::Positive, Sign::Positive, Sign::Positive, crowding_sign, Sign::Any, Sign::Fixed];
    let signal = |(usual, sign)| Signal { name: String::new(), usual, sign };
    let signals: Vec<Signal> = weights_of(usual).into_iter().zip(signs).map(signal).collect();
    let weights = solver::solve(cases, &signals, Prior::Deviations(&DEVIATIONS), job)?.weights;
    let sales = cases.iter().flat_map(|case| &case.chosen).filter(|&&row| row != SOLD_ROW).count() as f32;
    let believed = usual.constant + (weights[4] - usual.constant) * sales / (sales + CONVINCING_SALES);
    Ok(Exposure {
        taste: weights[0].max(LEAST_TASTE),
        links: weights[1],
        standing: weights[2],
        crowding: weights[3],
        constant: weights[4].min(believed),
        room: usual.room,
    })
}

fn filter_of(model: &Model, kind: FilterKind, rows: &[u32]) -> Result<Filter> {
    Filter::unbound(kind, rows.iter().map(|&row| Id::Bytes(model.artifact.item_id(row))))
}

fn query_for(model: &Model, user: u32) -> Query<'_> {
    Query::user(model.user_id(user).unwrap_or_default())
}

fn best_among(model: &Model, user: u32, items: &Filter, count: usize) -> Result<Vec<Hit>> {
    model.recommend(&Query { filters: &[items], ..query_for(model, user) }, count)
}

/// Some unsold items of one fold.
struct Pool<'a> {
    fold: &'a Fold<'a>,
    model: &'a Model,
    /// In order.
    rows: Vec<u32>,
    /// For each of `rows`, among those alone.
    crowding: Vec<f32>,
    dilution: f32,
    members: Filter,
}

impl<'a> Pool<'a> {
    /// `None` if it would be empty.
    fn new(fold: &'a Fold<'a>, model: &'a Model, kind: Kind, usual: Exposure) -> Result<Option<Self>> {
        let unsold = &fold.known.unsold;
        let is_member = |row: u32| kind == Kind::All || fold.holdout.launches.binary_search(&row).is_ok();
        let members = unsold.rows.iter().zip(unsold.anchors.iter()).filter(|&(&row, _)| is_member(row));
        let (rows, nearest): (Vec<u32>, Vec<u32>) =
            members.map(|(&row, anchors)| (row, placement::nearest_anchor(anchors))).unzip();
        if rows.is_empty() {
            return Ok(None);
        }
        let members = filter_of(model, FilterKind::Allow, &rows)?;
        let crowding = exposure::crowding(&nearest, model.item_count())?;
        Ok(Some(Self { fold, model, dilution: usual.dilution(rows.len()), rows, crowding, members }))
    }

    fn strangers(&self, user: u32) -> Result<Vec<Hit>> {
        let mut random = random::stream(0, "unsold strangers", user.into());
        let mut ids = Lists::default();
        for _ in 0..POOL_STRANGERS {
            ids.push(self.model.artifact.item_id(self.rows[random.random_range(0..self.rows.len())]))?;
        }
        let candidates = Some(IdList::Packed { bytes: ids.values(), offsets: ids.offsets() });
        self.model.recommend(&Query { candidates, ..query_for(self.model, user) }, POOL_STRANGERS)
    }

    /// After [`SOLD_ROW`], which is made of `sold`, its rows are items of the pool.
    fn case(&self, user: u32, sold: &[Hit]) -> Result<Case> {
        let wanted = self.fold.holdout.truth.items_of(user);
        let is_wanted = |hit: &&Hit| wanted.binary_search(&hit.row).is_ok();
        let mut values = vec![0.0, 0.0, 0.0, 0.0, 0.0, super::log_odds(sold)];
        let mut chosen = vec![SOLD_ROW; sold.iter().filter(is_wanted).count()];

        let mut hits = best_among(self.model, user, &self.members, POOL_CANDIDATES)?;
        hits.extend(self.strangers(user)?);
        hits.sort_unstable_by_key(|hit| hit.row);
        hits.dedup_by_key(|hit| hit.row);
        let artifact = &self.model.artifact;
        let user_vector = artifact.users.trained.vectors.row(user as usize);
        for (number, hit) in (1..).zip(&hits) {
            let taste = float::score(user_vector, artifact.vector(hit.row));
            let standing = artifact.bias(hit.row).unwrap_or_default();
            let crowding = self.rows.binary_search(&hit.row).map_or(0.0, |at| self.crowding[at]);
            values.extend([taste, hit.score - taste - standing, standing, crowding, 1.0, -self.dilution]);
            if is_wanted(&hit) {
                chosen.push(number);
            }
        }
        Ok(Case { values, chosen, worth: (wanted.len() as f32).recip() })
    }
}

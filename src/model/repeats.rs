//! Scoring the items that a user has seen, on the scale of those that they haven't.

use super::{activity::Activity, recency::WeightedHistory};
use crate::{
    base::paged::Paged,
    data::clock::Clock,
    kernels::{float, vectorized},
};
use serde::{Deserialize, Serialize};

/// What the score of a seen item is a weighted sum of. All but the first three are logarithms.
pub const SIGNALS: [&str; 13] = [
    "score_if_new",
    "constant",
    "only_seen",
    "count",
    "recent_count",
    "strength",
    "age",
    "place",
    "user.items",
    "user.choices_per_item",
    "item.repeats_per_user",
    "item.recent_choices",
    "item.users",
];

pub type Signals = [f32; SIGNALS.len()];

/// An item's rate of repeats starts from one repeat among this many users, so that a rare item's isn't extreme.
const PRIOR_USERS: f32 = 5.0;
/// In windows. Ages below this are all alike.
const MOMENT: f32 = 0.125;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct RepeatWeights(pub Signals);

impl RepeatWeights {
    #[inline]
    pub fn score(&self, signals: &Signals) -> f32 {
        signals.iter().zip(&self.0).map(|(signal, weight)| signal * weight).sum()
    }
}

/// Visits the row and the signals of each item of a history. `score_if_new` gives the first of them.
#[inline]
pub fn for_each_seen(
    history: &mut WeightedHistory,
    activity: &Paged<Activity>,
    clock: Clock,
    mut score_if_new: impl FnMut(u32) -> f32,
    mut visit: impl FnMut(u32, &Signals),
) {
    let item_count = history.chosen().count().max(1) as f32;
    let choice_count = history.chosen().map(|item| f32::from(item.tally.count)).sum::<f32>().max(1.0);
    // A query's own events may be later than the model's.
    let now = history.items.last().map_or(clock.now, |latest| latest.tally.time.max(clock.now));
    let user_clock = Clock { now, ..clock };
    history.for_each_place(|item, later| {
        let tally = item.tally;
        let of_item = activity.value(item.row);
        let repeats = of_item.choices.saturating_sub(of_item.users);
        let amounts = [
            f32::from(tally.count.max(1)),
            1.0 + tally.recent_count(user_clock),
            if tally.is_chosen() { tally.strength } else { 1.0 },
            MOMENT + user_clock.age(tally.time),
            1.0 + later,
            item_count,
            choice_count / item_count,
            (1.0 + repeats as f32) / (PRIOR_USERS + of_item.users as f32),
            1.0 + of_item.recent_choices(clock),
            1.0 + of_item.users as f32,
        ];
        let mut signals = [0.0; SIGNALS.len()];
        signals[..3].copy_from_slice(&[score_if_new(item.row), 1.0, f32::from(!tally.is_chosen())]);
        signals[3..].copy_from_slice(&logarithms(&amounts)[..amounts.len()]);
        visit(item.row, &signals);
    });
}

vectorized! {
    /// Padded to one AVX-512 register, in which all of them take about the time of one.
    fn logarithms(amounts: &[f32; SIGNALS.len() - 3]) -> [f32; 16] {
        let mut values = [1.0; 16];
        values[..amounts.len()].copy_from_slice(amounts);
        for value in &mut values {
            *value = float::ln(*value);
        }
        values
    }
}

//! How many users each item has and will have, and what is recommended to someone of whom nothing is known.

use crate::{
    Result,
    base::{lists::Lists, memory},
    kernels::{float, vectorized},
    search::Hit,
};
use once_cell::race::OnceBox;

/// About this many rows are put in order at once. Hardly any query reads further, and sorting a million would be most of an update.
const LEADING: usize = 2048;
/// The sample that finds those has every row at this step. It is prime, so that no pattern in the ids follows it.
const SAMPLE_STEP: usize = 61;
/// Numbers that are summed in single precision before the sum goes into a double.
const SUMMED_AT_ONCE: usize = 1024;

/// The new users that are expected in the next window.
#[derive(Debug, Default)]
pub struct Forecasts {
    /// By row, in proportion to each item's. Empty for a model that knows no times.
    pub odds: Vec<f32>,
    /// Of all items together.
    pub users: f64,
}

#[derive(Debug, Default)]
pub struct Popularity {
    /// By row. An item that was added since the latest event has none.
    pub counts: Vec<u32>,
    pub forecasts: Forecasts,
    /// The new users that odds of one stand for.
    users_per_odds: f32,
    pub typical: Typical,
    /// The first rows of `order`.
    leading: Vec<u32>,
    /// The rows, best [`Self::hit`] first.
    order: OnceBox<Vec<u32>>,
}

/// The logs of the users and of the odds of a typical interaction's item. Signals count from these, so that their
/// weights mean the same on any data.
#[derive(Debug, Clone, Copy, Default)]
pub struct Typical {
    pub users: f32,
    pub odds: f32,
}

impl Popularity {
    pub fn new(counts: Vec<u32>, forecasts: Forecasts) -> Result<Self> {
        let (typical_users, (typical_odds, total_odds)) = rayon::join(
            || typical_users(&counts),
            || mean_log(forecasts.odds.chunks(SUMMED_AT_ONCE).map(weighted_logs)),
        );
        let users_per_odds = (forecasts.users / total_odds).min(f32::MAX.into()) as f32;
        let leading = if forecasts.odds.is_empty() {
            leading_rows(&counts, |count| count as f32)?
        } else {
            leading_rows(&forecasts.odds, |odds| odds * users_per_odds)?
        };
        let typical = Typical { users: typical_users, odds: typical_odds };
        Ok(Self { counts, forecasts, users_per_odds, typical, leading, order: OnceBox::new() })
    }

    /// Each item's users, given each user's distinct items.
    pub fn count(choices: &Lists<u32>, items: usize) -> Result<Vec<u32>> {
        let mut counts = memory::zeroed::<u32>(items)?;
        for &item in choices.values() {
            counts[item as usize] += 1;
        }
        Ok(counts)
    }

    #[inline]
    pub fn users(&self, row: u32) -> u32 {
        self.counts.get(row as usize).copied().unwrap_or(0)
    }

    /// An item with its forecast, or else its number of users, as the score.
    #[inline]
    pub fn hit(&self, row: u32) -> Hit {
        let score = match self.forecasts.odds.get(row as usize) {
            Some(odds) => odds * self.users_per_odds,
            None => self.users(row) as f32,
        };
        Hit { row, score }
    }

    /// The first rows of [`Self::order`], which are at hand.
    pub fn leading(&self) -> &[u32] {
        &self.leading
    }

    /// The rows that have a count, best [`Self::hit`] first. The first call sorts them.
    pub fn order(&self) -> Result<&[u32]> {
        let sort = || -> Result<_> {
            let hits = Hit::ranking((0..self.counts.len() as u32).map(|row| self.hit(row).score))?;
            Ok(Box::new(memory::collect(hits.iter().map(|hit| hit.row))?))
        };
        Ok(self.order.get_or_try_init(sort)?)
    }
}

/// The log of the users of a typical interaction's item, given each item's.
pub fn typical_users(counts: &[u32]) -> f32 {
    let of_part = |counts: &[u32]| {
        let mut users = [0.0; SUMMED_AT_ONCE];
        for (users, &count) in users.iter_mut().zip(counts) {
            *users = count as f32;
        }
        weighted_logs(&users)
    };
    mean_log(counts.chunks(SUMMED_AT_ONCE).map(of_part)).0
}

/// About the best [`LEADING`] rows, in order: those that beat a score from a sample.
fn leading_rows<T: Copy>(values: &[T], score_of: impl Fn(T) -> f32) -> Result<Vec<u32>> {
    let mut sample = memory::collect(values.iter().step_by(SAMPLE_STEP).map(|&value| score_of(value)))?;
    let place = LEADING / SAMPLE_STEP;
    let least = if place < sample.len() {
        *sample.select_nth_unstable_by(place, |a, b| b.total_cmp(a)).1
    } else {
        f32::NEG_INFINITY
    };
    let mut best = Vec::new();
    for (row, &value) in values.iter().enumerate() {
        if score_of(value) > least {
            best.try_reserve(1)?;
            best.push(Hit { row: row as u32, score: score_of(value) });
        }
    }
    Hit::sort(&mut best);
    memory::collect(best.iter().map(|hit| hit.row))
}

/// The weighted mean of the logs, and the sum of the weights, given the [`weighted_logs`] of each part.
fn mean_log(parts: impl Iterator<Item = [f32; 2]>) -> (f32, f64) {
    let mut logs = 0.0;
    let mut weights = 0.0;
    for [part_logs, part_weights] in parts {
        logs += f64::from(part_logs);
        weights += f64::from(part_weights);
    }
    ((logs / weights.max(f64::MIN_POSITIVE)) as f32, weights)
}

vectorized! {
    /// The sum of each value times its log, and the sum of the values.
    fn weighted_logs(values: &[f32]) -> [f32; 2] {
        let term = |value: f32, _| value * float::ln(value + f32::MIN_POSITIVE);
        [float::sum_by(values, values, term), float::sum(values)]
    }
}

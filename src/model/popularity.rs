//! How many users each item has and will have, and what is recommended to someone of whom nothing is known.

use crate::{
    Result,
    base::{lists::Lists, memory},
    kernels::{float, vectorized},
    search::Hit,
};
use once_cell::race::OnceBox;

/// The rows that are put in order at once. Hardly any query reads further, and sorting a million would be most of an update.
const LEADING: usize = 4096;
/// Numbers that are summed in single precision before the sum goes into a double.
const SUMMED_AT_ONCE: usize = 1024;

#[derive(Debug, Default)]
pub struct Popularity {
    /// By row. An item that was added since the latest event has none.
    pub counts: Vec<u32>,
    /// By row, the new users expected in the next window. Empty for a model that knows no times.
    pub forecasts: Vec<f32>,
    /// The first rows of `order`.
    leading: Vec<u32>,
    /// The rows, best [`Self::hit`] first.
    order: OnceBox<Vec<u32>>,
}

/// The logs of the users and of the forecast of a typical interaction's item. Signals count from these, so that their
/// weights mean the same on any data.
#[derive(Debug, Clone, Copy)]
pub struct Typical {
    pub users: f32,
    pub forecast: f32,
}

impl Popularity {
    /// `levels` are the logs of the forecasts, or empty.
    pub fn new(counts: Vec<u32>, mut levels: Vec<f32>) -> Result<Self> {
        exponentiate(&mut levels, &counts);
        let mut popularity = Self { counts, forecasts: levels, ..Self::default() };
        popularity.leading = popularity.find_leading()?;
        Ok(popularity)
    }

    /// Keeps whatever beats the last of the best so far, which soon is hardly anything.
    fn find_leading(&self) -> Result<Vec<u32>> {
        let mut best = memory::with_capacity(2 * LEADING)?;
        let mut least = f32::NEG_INFINITY;
        for row in 0..self.counts.len() as u32 {
            let hit = self.hit(row);
            if hit.score > least {
                best.push(hit);
                if best.len() == 2 * LEADING {
                    Hit::keep_best(&mut best, LEADING);
                    least = best.iter().map(|hit| hit.score).fold(f32::INFINITY, f32::min);
                }
            }
        }
        Hit::keep_best(&mut best, LEADING);
        Hit::sort(&mut best);
        memory::collect(best.iter().map(|hit| hit.row))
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
        Hit { row, score: self.forecasts.get(row as usize).copied().unwrap_or_else(|| self.users(row) as f32) }
    }

    /// The first few thousand of [`Self::order`], which are at hand.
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

    pub fn typical(&self) -> Typical {
        let of_counts = |counts: &[u32]| {
            let mut users = [0.0; SUMMED_AT_ONCE];
            for (users, &count) in users.iter_mut().zip(counts) {
                *users = count as f32;
            }
            weighted_logs(&users)
        };
        Typical {
            users: ratio_of_sums(self.counts.chunks(SUMMED_AT_ONCE).map(of_counts)),
            forecast: ratio_of_sums(self.forecasts.chunks(SUMMED_AT_ONCE).map(weighted_logs)),
        }
    }
}

/// The sum of the first numbers over that of the second; zero if that is.
fn ratio_of_sums(pairs: impl Iterator<Item = [f32; 2]>) -> f32 {
    let mut above = 0.0;
    let mut below = 0.0;
    for [first, second] in pairs {
        above += f64::from(first);
        below += f64::from(second);
    }
    (above / below.max(f64::MIN_POSITIVE)) as f32
}

vectorized! {
    /// An item without users gets zero.
    fn exponentiate(levels: &mut [f32], counts: &[u32]) {
        for (level, &count) in levels.iter_mut().zip(counts) {
            let forecast = float::exp(*level);
            *level = if count > 0 { forecast } else { 0.0 };
        }
    }

    /// The sum of each value times its log, and the sum of the values.
    fn weighted_logs(values: &[f32]) -> [f32; 2] {
        let term = |value: f32, _| value * float::ln(value + f32::MIN_POSITIVE);
        [float::sum_by(values, values, term), float::sum(values)]
    }
}

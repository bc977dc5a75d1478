//! How many users each trained item has, and what is recommended to someone of whom nothing is known.

use crate::{
    Result,
    base::{lists::Lists, memory},
    kernels::float,
    search::Hit,
};

#[derive(Debug, Default, Clone)]
pub struct Popularity {
    /// By row.
    pub counts: Vec<u32>,
    /// By row, the new users expected in the next window. Empty for a model that knows no times.
    forecasts: Vec<f32>,
    /// The rows, best [`Self::hit`] first.
    pub order: Vec<u32>,
}

impl Popularity {
    /// `forecast_levels` are the logs of the forecasts, or empty.
    pub fn new(counts: Vec<u32>, forecast_levels: &[f32]) -> Result<Self> {
        let forecast = |(&level, &count): (&f32, &u32)| if count > 0 { float::exp(level) } else { 0.0 };
        let forecasts = memory::collect(forecast_levels.iter().zip(&counts).map(forecast))?;
        let mut popularity = Self { counts, forecasts, order: Vec::new() };
        let hits = Hit::ranking((0..popularity.counts.len() as u32).map(|row| popularity.hit(row).score))?;
        popularity.order = memory::collect(hits.iter().map(|hit| hit.row))?;
        Ok(popularity)
    }

    /// Each item's users, given each user's distinct items.
    pub fn count(choices: &Lists<u32>, items: usize) -> Result<Vec<u32>> {
        let mut counts = memory::zeroed::<u32>(items)?;
        for &item in choices.values() {
            counts[item as usize] += 1;
        }
        Ok(counts)
    }

    /// An item that was added after training has none.
    pub fn users(&self, row: u32) -> u32 {
        self.counts.get(row as usize).copied().unwrap_or(0)
    }

    /// An item with its forecast, or else its number of users, as the score.
    pub fn hit(&self, row: u32) -> Hit {
        Hit { row, score: self.forecasts.get(row as usize).copied().unwrap_or_else(|| self.users(row) as f32) }
    }
}

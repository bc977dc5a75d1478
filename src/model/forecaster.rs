//! Forecasting each item's new users in the next window, from its activity so far.
//!
//! A small network does it, because the rules differ from log to log and aren't linear: a burst may be the start of a hit
//! or the end of a promotion, and an article's age says more than a kettle's.

use super::activity::{Activity, HALF_LIVES, SELLING_NOW};
use crate::{
    Result,
    base::{
        memory,
        paged::{PAGE, Paged},
    },
    data::clock::Clock,
    kernels::{float, vectorized},
};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

/// The logs of: the recent users at each half-life, all users, the recent choices, the age, and the time since the last choice.
pub const INPUTS: usize = HALF_LIVES.len() + 4;
/// One AVX-512 register. It is also room for a direct weight for each input.
pub const HIDDEN: usize = 16;

/// The rows of [`Parameters`] after one for each input's weights.
pub const HIDDEN_BIASES: usize = INPUTS;
pub const OUTPUT_WEIGHTS: usize = INPUTS + 1;
pub const DIRECT_WEIGHTS: usize = INPUTS + 2;

pub type Inputs = [f32; INPUTS];
pub type Parameters = [[f32; HIDDEN]; INPUTS + 3];

/// Items that one task forecasts.
const BLOCK: usize = 128 * PAGE;

/// With the default's zeros, the forecast is [`rule_of_thumb`].
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Forecaster {
    /// These two bring the inputs to a mean of zero and a deviation of one.
    pub centers: Inputs,
    pub scales: Inputs,
    /// The range of each input that the network was fitted on. Beyond it, only the rule of thumb goes on moving, so a
    /// burst like none before still counts as one.
    #[serde(default = "lowest_tmp")]
    pub lowest: Inputs,
    #[serde(default = "highest_tmp")]
    pub highest: Inputs,
    pub parameters: Parameters,
}

fn lowest_tmp() -> Inputs {
    [-99.0; INPUTS]
}
fn highest_tmp() -> Inputs {
    [99.0; INPUTS]
}

#[inline(always)]
pub fn inputs(activity: &Activity, clock: Clock) -> Inputs {
    // Times shorter than the shortest half-life are all alike.
    let moment = HALF_LIVES[0];
    let mut inputs = [0.0; INPUTS];
    let (recent_users, others) = inputs.split_at_mut(HALF_LIVES.len());
    recent_users.copy_from_slice(&activity.recent_users(clock).map(|users| 1.0 + users));
    others.copy_from_slice(&[
        1.0 + activity.users as f32,
        1.0 + activity.recent_choices(clock),
        moment + clock.age(activity.first_time),
        moment + clock.age(activity.last_time),
    ]);
    inputs.map(float::ln)
}

/// Halfway between what sells now and what has sold for long. The network learns what to add to it.
#[inline(always)]
pub fn rule_of_thumb(inputs: &Inputs) -> f32 {
    (inputs[SELLING_NOW] + inputs[HALF_LIVES.len() - 1]) / 2.0
}

/// The hidden layer, with the softsign x / (1 + |x|), and the network's output.
#[inline(always)]
pub fn forward(parameters: &Parameters, standard_inputs: &Inputs) -> ([f32; HIDDEN], f32) {
    let mut hidden = parameters[HIDDEN_BIASES];
    let mut output = 0.0;
    for (at, &input) in standard_inputs.iter().enumerate() {
        float::add_scaled(&mut hidden, input, &parameters[at]);
        output += input * parameters[DIRECT_WEIGHTS][at];
    }
    for value in &mut hidden {
        *value /= 1.0 + value.abs();
    }
    (hidden, output + float::dot(&hidden, &parameters[OUTPUT_WEIGHTS]))
}

impl Forecaster {
    #[inline(always)]
    pub fn standardize(&self, inputs: &Inputs) -> Inputs {
        std::array::from_fn(|at| {
            (inputs[at].max(self.lowest[at]).min(self.highest[at]) - self.centers[at]) * self.scales[at]
        })
    }

    /// The log of each item's expected new users. `counts` are each item's users, and one that has none gets the lowest
    /// of the others'.
    pub fn forecast(&self, activity: &Paged<Activity>, counts: &[u32], clock: Clock) -> Result<Vec<f32>> {
        let mut levels = memory::zeroed::<f32>(counts.len())?;
        let blocks = levels.par_chunks_mut(BLOCK).enumerate();
        let forecast = |(block, levels)| forecast_block(self, activity, block * BLOCK / PAGE, clock, levels);
        let totals = memory::par_collect(blocks.map(forecast))?;

        // The network gives each item's share. Together they get as many users as a recent window had.
        let lowest = totals.iter().map(|totals| totals.lowest).fold(f32::MAX, f32::min);
        let odds: f64 = totals.iter().map(|totals| totals.odds).sum();
        let recent: f64 = totals.iter().map(|totals| totals.recent_users).sum();
        let per_window = recent * f64::from(std::f32::consts::LN_2 / HALF_LIVES[SELLING_NOW]);
        let shift = float::ln((per_window.max(1.0) / odds) as f32);
        for (level, &users) in levels.iter_mut().zip(counts) {
            *level = shift + if users > 0 { *level } else { lowest };
        }
        Ok(levels)
    }
}

/// Of the items of a block that have users.
struct Totals {
    lowest: f32,
    odds: f64,
    recent_users: f64,
}

vectorized! {
    fn forecast_block(
        forecaster: &Forecaster,
        activity: &Paged<Activity>,
        first_page: usize,
        clock: Clock,
        levels: &mut [f32],
    ) -> Totals {
        let mut totals = Totals { lowest: f32::MAX, odds: 0.0, recent_users: 0.0 };
        for (number, levels) in (first_page..).zip(levels.chunks_mut(PAGE)) {
            let Some(page) = activity.page(number) else { continue };
            for (level, activity) in levels.iter_mut().zip(page).filter(|(_, activity)| activity.users > 0) {
                let inputs = inputs(activity, clock);
                let (_, output) = forward(&forecaster.parameters, &forecaster.standardize(&inputs));
                *level = rule_of_thumb(&inputs) + output;
                totals.lowest = totals.lowest.min(*level);
                totals.odds += f64::from(float::exp(*level));
                totals.recent_users += f64::from(activity.recent_users(clock)[SELLING_NOW]);
            }
        }
        totals
    }
}

//! Forecasting each item's new users in the next window, from its activity so far.
//!
//! A small network does it, because the rules differ from log to log and aren't linear: a burst may be the start of a hit
//! or the end of a promotion, and an article's age says more than a kettle's.

use super::activity::{Activity, HALF_LIVES, SELLING_NOW};
use crate::{
    base::paged::PAGE,
    data::clock::Clock,
    kernels::{float, vectorized},
};
use serde::{Deserialize, Serialize};

/// The logs of: the recent users at each half-life, all users, the recent choices, the age, and the time since the last choice.
pub const INPUTS: usize = HALF_LIVES.len() + 4;
/// Positions among them.
pub const SELLING_LONG: usize = HALF_LIVES.len() - 1;
const ALL_USERS: usize = HALF_LIVES.len();
/// One AVX-512 register. It is also room for a direct weight for each input.
pub const HIDDEN: usize = 16;

/// The rows of [`Parameters`] after one for each input's weights.
pub const HIDDEN_BIASES: usize = INPUTS;
pub const OUTPUT_WEIGHTS: usize = INPUTS + 1;
pub const DIRECT_WEIGHTS: usize = INPUTS + 2;

pub type Inputs = [f32; INPUTS];
pub type Parameters = [[f32; HIDDEN]; INPUTS + 3];

/// Far above any real level, and low enough that a sum of the odds stays finite.
const HIGHEST_LEVEL: f32 = 60.0;

/// With the default's zeros, the forecast is [`rule_of_thumb`].
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Forecaster {
    /// These two bring the inputs to a mean of zero and a deviation of one.
    pub centers: Inputs,
    pub scales: Inputs,
    /// The range of each input that the network was fitted on. Beyond it, only the rule of thumb goes on moving, so a
    /// burst like none before still counts as one.
    pub lowest: Inputs,
    pub highest: Inputs,
    pub parameters: Parameters,
}

/// The inputs of `N` items, and their users that are selling now. Each item has a lane, so that a step is one SIMD
/// instruction for many.
#[inline(always)]
fn inputs_by_lane<const N: usize>(items: &[Activity; N], clock: Clock) -> ([[f32; N]; INPUTS], [f32; N]) {
    // Times shorter than the shortest half-life are all alike.
    let moment = HALF_LIVES[0];
    let now = Activity::by_lane(items, clock);
    let mut inputs = [[0.0; N]; INPUTS];
    let (recent_users, others) = inputs.split_at_mut(HALF_LIVES.len());
    for (input, users) in recent_users.iter_mut().zip(&now.recent_users) {
        set_logs(input, 1.0, users);
    }
    set_logs(&mut others[0], 1.0, &now.users);
    set_logs(&mut others[1], 1.0, &now.recent_choices);
    set_logs(&mut others[2], moment, &now.age);
    set_logs(&mut others[3], moment, &now.idle);
    (inputs, now.recent_users[SELLING_NOW])
}

#[inline(always)]
fn set_logs<const N: usize>(logs: &mut [f32; N], offset: f32, values: &[f32; N]) {
    for lane in 0..N {
        logs[lane] = float::ln(offset + values[lane]);
    }
}

pub fn inputs(activity: &Activity, clock: Clock) -> Inputs {
    inputs_by_lane(&[*activity], clock).0.map(|[input]| input)
}

/// Halfway between what sells now and what has sold for long. The network learns what to add to it.
#[inline(always)]
pub fn rule_of_thumb(selling_now: f32, selling_long: f32) -> f32 {
    (selling_now + selling_long) / 2.0
}

#[inline(always)]
fn softsign(value: f32) -> f32 {
    value / (1.0 + value.abs())
}

/// The hidden layer, and the network's output.
#[inline(always)]
pub fn forward(parameters: &Parameters, standard_inputs: &Inputs) -> ([f32; HIDDEN], f32) {
    let mut hidden = parameters[HIDDEN_BIASES];
    let mut output = 0.0;
    for (at, &input) in standard_inputs.iter().enumerate() {
        float::add_scaled(&mut hidden, input, &parameters[at]);
        output += input * parameters[DIRECT_WEIGHTS][at];
    }
    for value in &mut hidden {
        *value = softsign(*value);
    }
    (hidden, output + float::dot(&hidden, &parameters[OUTPUT_WEIGHTS]))
}

impl Forecaster {
    pub fn standardize(&self, inputs: &Inputs) -> Inputs {
        std::array::from_fn(|at| self.standard(at, inputs[at]))
    }

    #[inline(always)]
    fn standard(&self, input: usize, value: f32) -> f32 {
        // Each is one instruction, where `f32::clamp` needs more.
        let value = if value < self.lowest[input] { self.lowest[input] } else { value };
        let value = if value > self.highest[input] { self.highest[input] } else { value };
        (value - self.centers[input]) * self.scales[input]
    }

    /// The [`rule_of_thumb`] plus the output of [`forward`], with a lane for each item.
    #[inline(always)]
    fn levels(&self, mut inputs: [[f32; PAGE]; INPUTS]) -> [f32; PAGE] {
        let parameters = &self.parameters;
        let mut levels = [0.0; PAGE];
        for lane in 0..PAGE {
            levels[lane] = rule_of_thumb(inputs[SELLING_NOW][lane], inputs[SELLING_LONG][lane]);
        }
        for (at, input) in inputs.iter_mut().enumerate() {
            for value in input.iter_mut() {
                *value = self.standard(at, *value);
            }
            float::add_scaled(&mut levels, parameters[DIRECT_WEIGHTS][at], input);
        }
        for (unit, &bias) in parameters[HIDDEN_BIASES].iter().enumerate() {
            let mut hidden = [bias; PAGE];
            for (at, input) in inputs.iter().enumerate() {
                float::add_scaled(&mut hidden, parameters[at][unit], input);
            }
            for lane in 0..PAGE {
                levels[lane] += parameters[OUTPUT_WEIGHTS][unit] * softsign(hidden[lane]);
            }
        }
        levels
    }

    /// Sets the odds of each item's getting the next new user, which are zero for one that has had none. Returns the
    /// items' users that are selling now.
    pub fn set_odds(&self, page: &[Activity; PAGE], clock: Clock, odds: &mut [f32]) -> f32 {
        set_odds(self, page, clock, odds)
    }
}

vectorized! {
    fn set_odds(forecaster: &Forecaster, page: &[Activity; PAGE], clock: Clock, odds: &mut [f32]) -> f32 {
        let (inputs, recent_users) = inputs_by_lane(page, clock);
        let users = inputs[ALL_USERS];
        let levels = forecaster.levels(inputs);
        for ((odds, level), users) in odds.iter_mut().zip(levels).zip(users) {
            let if_chosen = float::exp(level.min(HIGHEST_LEVEL));
            *odds = if users > 0.0 { if_chosen } else { 0.0 };
        }
        float::sum(&recent_users)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_page_of_items_gets_the_levels_that_training_gives_each() {
        let parameters = std::array::from_fn(|row| std::array::from_fn(|unit| ((row * HIDDEN + unit) as f32).sin()));
        let forecaster = Forecaster {
            centers: [0.5; INPUTS],
            scales: [0.7; INPUTS],
            lowest: [-0.9; INPUTS],
            highest: [0.8; INPUTS],
            parameters,
        };
        let by_lane: [[f32; PAGE]; INPUTS] =
            std::array::from_fn(|at| std::array::from_fn(|lane| ((at * PAGE + lane) as f32).cos()));

        for (lane, level) in forecaster.levels(by_lane).into_iter().enumerate() {
            let inputs = by_lane.map(|input| input[lane]);
            let (_, output) = forward(&parameters, &forecaster.standardize(&inputs));
            let expected = rule_of_thumb(inputs[SELLING_NOW], inputs[SELLING_LONG]) + output;
            assert!((level - expected).abs() < 1e-4, "{level} is not {expected}");
        }
    }
}

//! Fitting the forecaster: at many moments of the log's past, which items got the new users of the next window?
//!
//! The loss is a softmax over the items of each moment, so it learns shares and needn't know the shop's growth.

use super::backend::{ADAM_BETA1, ADAM_BETA2, ADAM_EPSILON, Rates};
use crate::{
    Result,
    base::{job::Job, memory, random, random::Random},
    data::{
        clock::Clock,
        log::{Choice, Log},
    },
    kernels::{float, vectorized},
    model::{
        activity::{Activity, SELLING_NOW},
        forecaster::{self, DIRECT_WEIGHTS, Forecaster, HIDDEN_BIASES, INPUTS, Inputs, OUTPUT_WEIGHTS, Parameters},
    },
};
use rand::RngExt;
use rand_distr::StandardNormal;
use rayon::prelude::*;

/// Moments are half a window apart. They go back over this share of the choices, if that takes no more of them than this.
const SHARE_LOOKED_BACK: f64 = 0.4;
const MOST_MOMENTS: usize = 64;
/// A moment counts half as much for each such share of the choices since, because a shop's habits change.
const HALVING_SHARE: f64 = 0.1;
/// The items sampled over all moments. Some two hundred parameters need no more, and it bounds the time at any size.
const SAMPLED_ITEMS: usize = 50_000;
/// What an item without recent users counts for when sampling, in users: most such items stay idle, and the few that
/// are chosen next say the most.
const IDLE_IMPORTANCE: f32 = 0.3;
const CHOSEN_IMPORTANCE: f32 = 3.0;

/// Steps of Adam on the whole sample, with a rate that falls evenly to zero. The loss is level by then.
const STEPS: usize = 200;
const FIRST_RATE: f32 = 0.06;
/// Users' worth of pull of each parameter towards zero, so that a small log gets little more than the rule of thumb.
const PRIOR_USERS: f32 = 2.0;
/// Spreads the bends of the hidden units over the range of the inputs.
const BIAS_DEVIATION: f32 = 0.5;

/// One item at one moment.
struct Example {
    inputs: Inputs,
    /// The rule of thumb, and the log of the number of items that this sampled one stands for.
    offset: f32,
    /// Its new users in the next window. Each user counts once in all, as in recall.
    target: f32,
}

/// The examples of one moment.
type Moment = Vec<Example>;

pub fn fit(log: &Log, seed: u64, job: &Job) -> Result<Forecaster> {
    let mut random = random::stream(seed, "forecast", 0);
    let mut moments = sample_moments(log, &mut random, job)?;
    let total: f32 = moments.iter().flatten().map(|example| example.target).sum();
    let mut forecaster = Forecaster::default();
    if total == 0.0 {
        return Ok(forecaster);
    }
    set_standardization(&mut forecaster, &moments, total);
    for example in moments.iter_mut().flatten() {
        example.inputs = forecaster.standardize(&example.inputs);
    }
    forecaster.parameters = descend(&moments, total, &mut random, job)?;
    Ok(forecaster)
}

/// Replays the log, and stops at each moment.
fn sample_moments(log: &Log, random: &mut Random, job: &Job) -> Result<Vec<Moment>> {
    let mut choices = memory::with_capacity(log.events.values().len())?;
    log.for_each_choice(|choice| choices.push(choice))?;
    choices.par_sort_unstable_by_key(|choice| {
        (choice.event.time, choice.user, choice.event.item, !choice.is_first, choice.event.strength.to_bits())
    });
    let count_until = |time: i64| choices.partition_point(|choice| choice.event.time <= time);
    let share_since = |time: i64| 1.0 - count_until(time) as f64 / choices.len() as f64;

    let Clock { now, window } = log.clock;
    let times = (0..MOST_MOMENTS as i64)
        .map(|back| now.saturating_sub(window).saturating_sub((window / 2).saturating_mul(back)));
    let times: Vec<i64> = times.take_while(|&time| share_since(time) <= SHARE_LOOKED_BACK).collect();

    let mut activity = memory::zeroed::<Activity>(log.item_count)?;
    let mut choices_by_user = memory::zeroed::<u32>(log.events.len())?;
    let mut replayed = 0;
    let mut moments = Vec::new();
    for &time in times.iter().rev() {
        job.check()?;
        for &choice in &choices[replayed..count_until(time)] {
            activity[choice.event.item as usize].add(choice, log.clock);
        }
        replayed = count_until(time);
        let next_window = &choices[replayed..count_until(time.saturating_add(window))];
        let worth = 0.5f64.powf(share_since(time) / HALVING_SHARE) as f32;
        let targets = targets(next_window, worth, log.item_count, &mut choices_by_user)?;
        moments.push(sample(&activity, Clock { now: time, window }, &targets, SAMPLED_ITEMS / times.len(), random)?);
    }
    Ok(moments)
}

/// By item. `choices_by_user` is all zeros before and after.
fn targets(window: &[Choice], worth: f32, item_count: usize, choices_by_user: &mut [u32]) -> Result<Vec<f32>> {
    let firsts = || window.iter().filter(|choice| choice.is_first);
    for choice in firsts() {
        choices_by_user[choice.user as usize] += 1;
    }
    let mut targets = memory::zeroed::<f32>(item_count)?;
    for choice in firsts() {
        targets[choice.event.item as usize] += worth / choices_by_user[choice.user as usize] as f32;
    }
    for choice in firsts() {
        choices_by_user[choice.user as usize] = 0;
    }
    Ok(targets)
}

/// About `wanted` of the items that exist. Those that sell, or are about to, are the likeliest to be taken.
fn sample(activity: &[Activity], clock: Clock, targets: &[f32], wanted: usize, random: &mut Random) -> Result<Moment> {
    let importance = |(activity, &target): (&Activity, &f32)| {
        if activity.users == 0 {
            return 0.0;
        }
        let least = if target > 0.0 { CHOSEN_IMPORTANCE } else { IDLE_IMPORTANCE };
        least + activity.recent_users(clock)[SELLING_NOW]
    };
    let importances = memory::collect(activity.iter().zip(targets).map(importance))?;
    let existing = importances.iter().filter(|&&importance| importance > 0.0).count();
    let per_importance = if existing <= wanted { f32::MAX } else { wanted as f32 / importances.iter().sum::<f32>() };

    let mut examples = Vec::new();
    for (item, importance) in importances.into_iter().enumerate() {
        let chance = (importance * per_importance).min(1.0);
        if random.random::<f32>() < chance {
            let inputs = forecaster::inputs(&activity[item], clock);
            let offset = forecaster::rule_of_thumb(inputs[SELLING_NOW], inputs[forecaster::SELLING_LONG]) - chance.ln();
            examples.push(Example { inputs, offset, target: targets[item] / chance });
        }
    }
    Ok(examples)
}

/// By the items that were chosen, which are those that the forecast must tell apart.
fn set_standardization(forecaster: &mut Forecaster, moments: &[Moment], total: f32) {
    // An input that hardly varies is not magnified.
    const SMALLEST_DEVIATION: f32 = 0.05;
    let mean_of = |value: &dyn Fn(&Example) -> f32| {
        moments.iter().flatten().map(|example| example.target * value(example)).sum::<f32>() / total
    };
    for at in 0..INPUTS {
        let center = mean_of(&|example| example.inputs[at]);
        let deviation = mean_of(&|example| (example.inputs[at] - center).powi(2)).sqrt();
        let values = moments.iter().flatten().map(|example| example.inputs[at]);
        forecaster.lowest[at] = values.clone().fold(f32::MAX, f32::min);
        forecaster.highest[at] = values.fold(f32::MIN, f32::max);
        forecaster.centers[at] = center;
        forecaster.scales[at] = deviation.max(SMALLEST_DEVIATION).recip();
    }
}

/// The output weights start at zero, so the first forecast is the rule of thumb.
fn starting_parameters(random: &mut Random) -> Parameters {
    let mut parameters = Parameters::default();
    for (row, values) in parameters[..=HIDDEN_BIASES].iter_mut().enumerate() {
        let deviation = if row == HIDDEN_BIASES { BIAS_DEVIATION } else { (INPUTS as f32).sqrt().recip() };
        values.fill_with(|| deviation * random.sample::<f32, _>(StandardNormal));
    }
    parameters
}

fn descend(moments: &[Moment], total: f32, random: &mut Random, job: &Job) -> Result<Parameters> {
    let mut parameters = starting_parameters(random);
    let mut momenta = Parameters::default();
    let mut variances = Parameters::default();
    for step in 0..STEPS {
        job.check()?;
        let by_moment: Vec<Parameters> = moments.par_iter().map(|moment| gradient(&parameters, moment)).collect();
        let rates = Rates::new(step + 1, FIRST_RATE * (1.0 - step as f32 / STEPS as f32), 0.0, 0.0);
        let states = momenta.as_flattened_mut().iter_mut().zip(variances.as_flattened_mut());
        for (at, (value, (momentum, variance))) in parameters.as_flattened_mut().iter_mut().zip(states).enumerate() {
            let of_loss: f32 = by_moment.iter().map(|gradient| gradient.as_flattened()[at]).sum();
            let slope = (of_loss + PRIOR_USERS * *value) / total;
            *momentum += (1.0 - ADAM_BETA1) * (slope - *momentum);
            *variance += (1.0 - ADAM_BETA2) * (slope * slope - *variance);
            *value -= rates.step_size * *momentum / (variance.sqrt() * rates.variance_scale + ADAM_EPSILON);
        }
    }
    Ok(parameters)
}

vectorized! {
    /// Of one moment's negative log-likelihood.
    fn gradient(parameters: &Parameters, moment: &[Example]) -> Parameters {
        let mut passes = Vec::with_capacity(moment.len());
        let mut total_odds = 0.0;
        let mut total_target = 0.0;
        for example in moment {
            let (hidden, output) = forecaster::forward(parameters, &example.inputs);
            let odds = float::exp(example.offset + output);
            passes.push((hidden, odds));
            total_odds += odds;
            total_target += example.target;
        }

        let mut gradient = Parameters::default();
        for (example, (hidden, odds)) in moment.iter().zip(&passes) {
            let slope = total_target * (odds / total_odds) - example.target;
            let mut hidden_slopes = parameters[OUTPUT_WEIGHTS];
            for (hidden_slope, value) in hidden_slopes.iter_mut().zip(hidden) {
                // The softsign's derivative, from its value.
                *hidden_slope *= slope * (1.0 - value.abs()).powi(2);
            }
            for (at, &input) in example.inputs.iter().enumerate() {
                float::add_scaled(&mut gradient[at], input, &hidden_slopes);
            }
            float::add_scaled(&mut gradient[HIDDEN_BIASES], 1.0, &hidden_slopes);
            float::add_scaled(&mut gradient[OUTPUT_WEIGHTS], slope, hidden);
            float::add_scaled(&mut gradient[DIRECT_WEIGHTS][..INPUTS], slope, &example.inputs);
        }
        gradient
    }
}

//! A softmax regression: the weights under which each user's chosen items are likeliest among their candidates.

use crate::{
    Result,
    base::{job::Job, linalg},
    kernels::float,
};
use faer::{Accum, Mat, linalg::solvers::Solve};
use rayon::prelude::*;

/// Users' worth of pull towards the usual weights, which keeps a small validation set from choosing wild ones.
pub const PRIOR_USERS: f64 = 20.0;
/// Keeps the curvature invertible when a signal is zero in every case.
const SMALLEST_STIFFNESS: f64 = 1e-6;
/// The loss is convex, and Newton's method usually ends in half of these.
const NEWTON_STEPS: usize = 20;
/// The shares of a Newton step to try, until one lowers the loss.
const STEP_SIZES: [f64; 5] = [1.0, 0.5, 0.2, 0.05, 0.01];
/// A smaller gain in the log-likelihood of all users together changes no ranking that matters.
const SMALLEST_GAIN: f64 = 0.1;
/// Cases summed by one task. It is fixed, so that the sums don't depend on the threads.
const GROUP: usize = 128;

/// The weights that a signal may have.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Sign {
    Any,
    Positive,
    Negative,
    /// Only the usual one.
    Fixed,
}

impl Sign {
    fn allows(self, value: f64) -> bool {
        match self {
            Self::Any | Self::Fixed => true,
            Self::Positive => value >= 0.0,
            Self::Negative => value <= 0.0,
        }
    }
}

/// One term of a score.
#[derive(Debug, Clone)]
pub struct Signal {
    pub name: String,
    /// Its weight when there is nothing to fit on.
    pub usual: f32,
    pub sign: Sign,
}

/// One user's candidates.
pub struct Case {
    /// A row for each candidate, with a value for each signal.
    pub values: Vec<f32>,
    /// The candidates that the user went on to choose. A row that stands for several may be listed as often.
    pub chosen: Vec<usize>,
    /// What one of them adds to the user's recall.
    pub worth: f32,
}

/// The negative log-likelihood, with its gradient and Hessian.
struct Expansion {
    loss: f64,
    gradient: Vec<f64>,
    hessian: Vec<f32>,
}

/// Buffers for one case at a time.
#[derive(Default)]
struct CaseScratch {
    chances: Vec<f32>,
    mean: Vec<f32>,
    centred: Vec<f32>,
}

impl Expansion {
    fn zero(signals: usize) -> Self {
        Self { loss: 0.0, gradient: vec![0.0; signals], hessian: vec![0.0; signals * signals] }
    }

    fn at(weights: &[f32], cases: &[Case]) -> Self {
        let of_group = |cases: &[Case]| {
            let mut sum = Self::zero(weights.len());
            let mut scratch = CaseScratch::default();
            for case in cases {
                sum.add_case(case, weights, &mut scratch);
            }
            sum
        };
        let groups: Vec<Self> = cases.par_chunks(GROUP).map(of_group).collect();
        let mut total = Self::zero(weights.len());
        for group in groups {
            total.loss += group.loss;
            for (sum, part) in total.gradient.iter_mut().zip(group.gradient) {
                *sum += part;
            }
            float::add_scaled(&mut total.hessian, 1.0, &group.hessian);
        }
        total
    }

    fn add_case(&mut self, case: &Case, weights: &[f32], scratch: &mut CaseScratch) {
        let signals = weights.len();
        let CaseScratch { chances, mean, centred } = scratch;
        let rows = case.values.chunks_exact(signals);
        let mass = case.worth * case.chosen.len() as f32;

        chances.clear();
        chances.extend(rows.clone().map(|row| float::dot(row, weights)));
        let chosen_scores: f32 = case.chosen.iter().map(|&at| chances[at]).sum();
        let log_total = softmax(chances);
        self.loss += f64::from(mass * log_total - case.worth * chosen_scores);

        // The gradient is the signals' expected values less the chosen ones'.
        mean.resize(signals, 0.0);
        float::vector_times_matrix(mean, chances, &case.values);
        for (signal, slope) in self.gradient.iter_mut().enumerate() {
            let of_chosen: f32 = case.chosen.iter().map(|&at| case.values[at * signals + signal]).sum();
            *slope += f64::from(mass * mean[signal] - case.worth * of_chosen);
        }

        // The Hessian is their covariance.
        centred.clear();
        for (row, chance) in rows.zip(chances.iter()) {
            let root = (mass * chance).sqrt();
            centred.extend(row.iter().zip(mean.iter()).map(|(value, mean)| root * (value - mean)));
        }
        let centred = linalg::rows_of(centred, signals);
        linalg::multiply(&mut self.hessian, Accum::Add, centred.transpose(), centred);
    }
}

/// Turns scores into chances, and returns the log of the sum of their exponentials.
fn softmax(scores: &mut [f32]) -> f32 {
    let peak = float::max_by(scores, |score| score);
    for score in scores.iter_mut() {
        *score = float::exp(*score - peak);
    }
    let total = float::sum(scores);
    float::scale(scores, total.recip());
    peak + total.ln()
}

/// The loss, plus a quadratic pull of each weight towards its usual value.
struct Objective<'a> {
    cases: &'a [Case],
    signals: &'a [Signal],
    stiffness: Vec<f64>,
}

/// Some weights, and what the objective is like there.
struct Point {
    weights: Vec<f32>,
    expansion: Expansion,
}

impl Objective<'_> {
    fn offset(&self, point: &Point, signal: usize) -> f64 {
        f64::from(point.weights[signal] - self.signals[signal].usual)
    }

    fn value(&self, point: &Point) -> f64 {
        let pull = |signal: usize| self.stiffness[signal] * self.offset(point, signal).powi(2) / 2.0;
        point.expansion.loss + (0..self.signals.len()).map(pull).sum::<f64>()
    }

    fn slope(&self, point: &Point, signal: usize) -> f64 {
        point.expansion.gradient[signal] + self.stiffness[signal] * self.offset(point, signal)
    }

    /// Newton's step, which leaves alone each weight that is zero and would next take a forbidden sign.
    fn newton_step(&self, point: &Point) -> Vec<f64> {
        let count = self.signals.len();
        let is_free = |&at: &usize| {
            let sign = self.signals[at].sign;
            sign != Sign::Fixed && (point.weights[at] != 0.0 || sign.allows(-self.slope(point, at)))
        };
        let free: Vec<usize> = (0..count).filter(is_free).collect();
        let curvature = Mat::from_fn(free.len(), free.len(), |a, b| {
            let pull = if a == b { self.stiffness[free[a]] } else { 0.0 };
            f64::from(point.expansion.hessian[free[a] * count + free[b]]) + pull
        });
        let slopes = Mat::from_fn(free.len(), 1, |a, _| self.slope(point, free[a]));
        let solution = curvature.partial_piv_lu().solve(slopes);
        let mut step = vec![0.0; count];
        for (row, &signal) in free.iter().enumerate() {
            step[signal] = -solution[(row, 0)];
        }
        step
    }

    /// A weight that would take a forbidden sign stops at zero.
    fn moved(&self, point: &Point, step: &[f64], size: f64) -> Point {
        let mut weights = point.weights.clone();
        for ((weight, step), signal) in weights.iter_mut().zip(step).zip(self.signals) {
            let moved = f64::from(*weight) + size * step;
            *weight = if signal.sign.allows(moved) { moved as f32 } else { 0.0 };
        }
        Point { expansion: Expansion::at(&weights, self.cases), weights }
    }
}

/// How strongly the weights are pulled towards the usual ones.
#[derive(Clone, Copy)]
pub enum Prior<'a> {
    /// As by this many more users like those of the cases.
    Users(f64),
    /// As by a normal distribution with this standard deviation for each.
    Deviations(&'a [f64]),
}

pub struct Solution {
    /// One for each signal.
    pub weights: Vec<f32>,
    /// The negative log-likelihood, with the pull towards the usual weights.
    pub loss: f64,
}

pub fn solve(cases: &[Case], signals: &[Signal], prior: Prior, job: &Job) -> Result<Solution> {
    let usual: Vec<f32> = signals.iter().map(|signal| signal.usual).collect();
    if cases.is_empty() {
        return Ok(Solution { weights: usual, loss: 0.0 });
    }
    let mut point = Point { expansion: Expansion::at(&usual, cases), weights: usual };
    let curvature_per_case =
        |at: usize| f64::from(point.expansion.hessian[at * signals.len() + at]) / cases.len() as f64;
    let stiffness = match prior {
        Prior::Users(users) => {
            (0..signals.len()).map(|at| users * curvature_per_case(at) + SMALLEST_STIFFNESS).collect()
        }
        Prior::Deviations(deviations) => deviations.iter().map(|deviation| deviation.powi(-2)).collect(),
    };
    let objective = Objective { cases, signals, stiffness };
    for _ in 0..NEWTON_STEPS {
        job.check()?;
        let before = objective.value(&point);
        let step = objective.newton_step(&point);
        let mut attempts = STEP_SIZES.iter().map(|&size| objective.moved(&point, &step, size));
        let Some(better) = attempts.find(|moved| objective.value(moved) < before) else { break };
        point = better;
        if before - objective.value(&point) < SMALLEST_GAIN {
            break;
        }
    }
    Ok(Solution { loss: objective.value(&point), weights: point.weights })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Options, base::random};
    use rand::RngExt;

    const CANDIDATES: usize = 20;

    /// Users who each choose one of their candidates, with the chances that `truth` gives them.
    fn draw_cases(count: usize, truth: &[f32]) -> Vec<Case> {
        let mut random = random::stream(1, "cases", 0);
        let mut cases = Vec::new();
        for _ in 0..count {
            let values: Vec<f32> = (0..CANDIDATES * truth.len()).map(|_| random.random_range(-1.0..1.0)).collect();
            let odds: Vec<f32> = values.chunks(truth.len()).map(|row| float::dot(row, truth).exp()).collect();
            let chosen = random.sample(rand_distr::weighted::WeightedIndex::new(odds).unwrap());
            cases.push(Case { values, chosen: vec![chosen], worth: 1.0 });
        }
        cases
    }

    fn solve_from(usual: f32, signs: &[Sign], cases: &[Case]) -> Vec<f32> {
        let signals: Vec<Signal> = signs.iter().map(|&sign| Signal { name: String::new(), usual, sign }).collect();
        Job::run(&Options::new(), |job| solve(cases, &signals, Prior::Users(PRIOR_USERS), job)).unwrap().weights
    }

    #[track_caller]
    fn assert_near(found: &[f32], expected: &[f32], tolerance: f32) {
        let is_near = found.iter().zip(expected).all(|(found, expected)| (found - expected).abs() < tolerance);
        assert!(is_near, "{found:?} is not {expected:?}");
    }

    #[test]
    fn it_recovers_the_weights_that_made_the_choices() {
        let truth = [2.0, -1.0, 0.0, 0.5];
        let weights = solve_from(1.0, &[Sign::Any; 4], &draw_cases(20_000, &truth));
        assert_near(&weights, &truth, 0.05);
    }

    #[test]
    fn a_weight_stops_at_zero_instead_of_taking_a_forbidden_sign() {
        let cases = draw_cases(20_000, &[2.0, -1.0, 1.0, -1.0]);
        let weights = solve_from(0.0, &[Sign::Positive, Sign::Positive, Sign::Negative, Sign::Negative], &cases);
        assert_eq!(weights[1..3], [0.0, 0.0]);
        assert_near(&weights, &[2.0, 0.0, 0.0, -1.0], 0.15);
    }

    #[test]
    fn a_few_users_move_the_weights_only_a_little() {
        let weights = solve_from(1.0, &[Sign::Any], &draw_cases(5, &[-3.0]));
        assert!((0.0..0.9).contains(&weights[0]), "{weights:?}");
    }

    #[test]
    fn a_case_counts_by_its_worth() {
        // Two candidates that differ by one. The first is chosen with three times the worth, so the odds are 3 to 1.
        let case = |at: usize| Case { values: vec![1.0, 0.0], chosen: vec![at % 2], worth: [0.75, 0.25][at % 2] };
        let cases: Vec<Case> = (0..20_000).map(case).collect();
        assert_near(&solve_from(0.0, &[Sign::Any], &cases), &[3f32.ln()], 0.01);
    }
}

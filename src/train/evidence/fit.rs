//! The signals' weights: a softmax regression of each validation user's items on their best candidates.

use super::{Evidence, ITEM_SIGNALS, SCALING, Signal};
use crate::{
    Matrix, Result,
    base::{job::Job, linalg, lists::Lists, memory},
    data::catalog::ABSENT,
    kernels::float,
    train::fit::Validation,
};
use faer::{Accum, Mat, linalg::solvers::Solve};
use rayon::prelude::*;

/// Users' worth of pull towards the usual weights, which keeps a small validation set from choosing wild ones.
const PRIOR: f64 = 20.0;
const NEWTON_STEPS: usize = 12;
/// Cases summed by one task. It is fixed, so that the sums don't depend on the threads.
const GROUP: usize = 128;

/// One user's candidates.
struct Case {
    /// A row of signals for each.
    signals: Vec<f32>,
    /// Those that the user went on to choose.
    chosen: Vec<usize>,
    /// What one of them adds to the user's recall.
    worth: f32,
}

/// The negative log-likelihood, with its gradient and Hessian.
struct Sums {
    loss: f64,
    gradient: Vec<f64>,
    hessian: Vec<f64>,
}

fn sums(cases: &[Case], weights: &[f32]) -> Sums {
    let count = weights.len();
    let empty = || Sums { loss: 0.0, gradient: vec![0.0; count], hessian: vec![0.0; count * count] };
    let of_group = |cases: &[Case]| {
        let (mut sums, mut hessian, mut chances, mut centred) =
            (empty(), vec![0.0; count * count], Vec::new(), Vec::new());
        for Case { signals, chosen, worth } in cases {
            let (rows, mass, mut mean) = (signals.chunks_exact(count), worth * chosen.len() as f32, vec![0.0; count]);
            chances.clear();
            chances.extend(
                rows.clone().map(|row| row.iter().zip(weights).map(|(value, weight)| value * weight).sum::<f32>()),
            );
            let (peak, chosen_scores) =
                (float::max_by(&chances, |score| score), chosen.iter().map(|&at| chances[at]).sum::<f32>());
            chances.iter_mut().for_each(|score| *score = float::exp(*score - peak));
            let total = float::sum(&chances);
            sums.loss += f64::from(mass * (peak + total.ln()) - worth * chosen_scores);
            float::scale(&mut chances, total.recip());
            float::vector_times_matrix(&mut mean, &chances, signals);
            for (signal, slope) in sums.gradient.iter_mut().enumerate() {
                *slope += f64::from(
                    mass * mean[signal] - worth * chosen.iter().map(|&at| signals[at * count + signal]).sum::<f32>(),
                );
            }
            centred.clear();
            for (row, chance) in rows.zip(&chances) {
                let root = (mass * chance).sqrt();
                centred.extend(row.iter().zip(&mean).map(|(value, mean)| root * (value - mean)));
            }
            linalg::multiply(
                &mut hessian,
                Accum::Add,
                linalg::rows_of(&centred, count).transpose(),
                linalg::rows_of(&centred, count),
            );
        }
        Sums { hessian: hessian.into_iter().map(f64::from).collect(), ..sums }
    };
    cases.par_chunks(GROUP).map(of_group).collect::<Vec<_>>().into_iter().fold(empty(), |mut all, part| {
        all.loss += part.loss;
        all.gradient
            .iter_mut()
            .chain(&mut all.hessian)
            .zip(part.gradient.iter().chain(&part.hessian))
            .for_each(|(all, part)| *all += part);
        all
    })
}

/// Newton's method from the usual weights, holding at zero any weight that would take a forbidden sign.
fn minimize(cases: &[Case], signals: &[Signal], job: &Job) -> Result<Vec<f32>> {
    let (count, usual): (_, Vec<f32>) = (signals.len(), signals.iter().map(|signal| signal.usual).collect());
    let (mut weights, mut current) = (usual.clone(), sums(cases, &usual));
    let stiffness: Vec<f64> =
        (0..count).map(|at| PRIOR * current.hessian[at * count + at] / cases.len() as f64 + 1e-6).collect();
    let penalty = |weights: &[f32]| {
        (0..count).map(|at| stiffness[at] * f64::from(weights[at] - usual[at]).powi(2) / 2.0).sum::<f64>()
    };
    for _ in 0..NEWTON_STEPS {
        job.check()?;
        let slope = |at: usize| current.gradient[at] + stiffness[at] * f64::from(weights[at] - usual[at]);
        let free: Vec<usize> =
            (0..count).filter(|&at| weights[at] != 0.0 || slope(at) * f64::from(signals[at].sign) <= 0.0).collect();
        let curvature = Mat::from_fn(free.len(), free.len(), |a, b| {
            current.hessian[free[a] * count + free[b]] + f64::from(a == b) * stiffness[free[a]]
        });
        let step = curvature.partial_piv_lu().solve(Mat::from_fn(free.len(), 1, |a, _| slope(free[a])));
        let before = current.loss + penalty(&weights);
        let attempt = |size: f64| {
            let mut moved = weights.clone();
            for (row, &at) in free.iter().enumerate() {
                let weight = weights[at] - (size * step[(row, 0)]) as f32;
                moved[at] = if weight * signals[at].sign < 0.0 { 0.0 } else { weight };
            }
            let found = sums(cases, &moved);
            let gain = before - found.loss - penalty(&moved);
            (gain > 0.0).then_some((moved, found, gain))
        };
        let Some((moved, found, gain)) = [1.0, 0.5, 0.2, 0.05, 0.01].into_iter().find_map(attempt) else { break };
        (weights, current) = (moved, found);
        if gain < 0.1 {
            break;
        }
    }
    Ok(weights)
}

impl Evidence {
    /// `candidates` has a list for each validation user; `users` and `histories` have a row for every user.
    pub fn fit(
        &self,
        candidates: &Lists<u32>,
        validation: &Validation,
        users: &Matrix,
        histories: &Lists<u32>,
        job: &Job,
    ) -> Result<Vec<f32>> {
        let signals = self.signals();
        let case_of = |places: &mut Vec<u32>, user: usize, candidates: &[u32]| {
            let (wanted, history) = (validation.truth.0.get(user), histories.get(user));
            let chosen: Vec<usize> =
                (0..candidates.len()).filter(|&at| wanted.binary_search(&candidates[at]).is_ok()).collect();
            if chosen.is_empty() {
                return None;
            }
            let mut values = vec![0.0; candidates.len() * signals.len()];
            for ((place, &item), row) in (0..).zip(candidates).zip(values.chunks_exact_mut(signals.len())) {
                places[item as usize] = place;
                row[..ITEM_SIGNALS.len()].copy_from_slice(&self.items[item as usize]);
                float::scale(&mut row[..SCALING], float::score(users.row(user), self.units.row(item as usize)));
            }
            let scale = (history.len().max(1) as f32).sqrt().recip();
            for &item in history {
                self.links.each(
                    item,
                    |row| places[row as usize] != ABSENT,
                    |row, signal, value| {
                        values[places[row as usize] as usize * signals.len() + ITEM_SIGNALS.len() + signal] +=
                            scale * value;
                    },
                );
            }
            candidates.iter().for_each(|&item| places[item as usize] = ABSENT);
            Some(Case { signals: values, chosen, worth: (wanted.len() as f32).recip() })
        };
        let of_group = |(group, users): (usize, &[u32])| {
            job.check()?;
            let mut places = memory::collect(std::iter::repeat_n(ABSENT, self.items.len()))?;
            Ok((group * 8 * GROUP..)
                .zip(users)
                .filter_map(|(at, &user)| case_of(&mut places, user as usize, candidates.get(at)))
                .collect())
        };
        let groups =
            validation.users.par_chunks(8 * GROUP).enumerate().map(of_group).collect::<Result<Vec<Vec<Case>>>>()?;
        let cases: Vec<Case> = groups.into_iter().flatten().collect();
        if cases.is_empty() { Ok(self.weights(&Default::default())) } else { minimize(&cases, &signals, job) }
    }
}

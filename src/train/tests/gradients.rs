//! One step's loss against the definitions, and its gradient against their finite differences.

use super::{
    problems::{METHODS, ProblemSize, with_random_problem},
    reference,
};
use crate::{
    Matrix, Result,
    base::{job::Job, random},
    kernels::float,
    train::{
        backend::{Backend, ITEMS, TOWERS, USERS, Weights},
        fused::Fused,
        network::{self, Network},
        plan::Plan,
        problem::Problem,
    },
};
use rand::RngExt;

const DIRECTIONS: usize = 3;
/// Small enough that no ReLU changes side, and large enough for f64 to resolve the difference.
const DIFFERENCE_STEP: f64 = 1e-7;

pub struct FirstStep {
    loss: f64,
    gradients: Weights<Vec<f32>>,
}

pub fn first_step<B: Backend>(backend: B, problem: &Problem, start: &Weights<Matrix>, job: &Job) -> Result<FirstStep> {
    let weights = network::each(start.clone(), |matrix| backend.upload(matrix))?;
    let mut network = Network::new(backend, problem, start[TOWERS].width())?;
    network.set_plan(Plan::draw(problem, 0)?)?;
    network.compute_gradient(0, &weights, job)?;

    let loss = network.backend.take_loss()?;
    let nodes = network.backend.download(network.gradient)?;
    let (user_rows, item_rows) = nodes.values().split_at(problem.users * problem.width);
    let id_columns = item_rows.chunks(problem.width).flat_map(|row| &row[problem.encoder.width..]);
    let towers = network.backend.download(network.tower_gradient)?;
    Ok(FirstStep { loss, gradients: [user_rows.to_vec(), id_columns.copied().collect(), towers.values().to_vec()] })
}

/// `take_step` calls [`first_step`] with the backend under test.
pub fn assert_matches_the_definitions(
    take_step: impl Fn(&Problem, &Weights<Matrix>, &Job) -> Result<FirstStep> + Sync,
) {
    for method in METHODS {
        with_random_problem(method, ProblemSize { users: 24, items: 20 }, |problem, start, job| {
            let found = take_step(problem, start, job)?;
            let plan = Plan::draw(problem, 0)?;
            let weights = start.each_ref().map(|matrix| reference::widened(matrix.values()));

            let expected = reference::loss(problem, &plan, &weights);
            assert!((found.loss / expected - 1.0).abs() < 1e-4, "{method}: loss {}, not {expected}", found.loss);

            // The slope along a random direction checks every entry of a gradient at once.
            let mut random = random::stream(1, "directions", 0);
            for part in [USERS, ITEMS, TOWERS].repeat(DIRECTIONS) {
                let gradient = &found.gradients[part];
                let direction: Vec<f64> = weights[part].iter().map(|_| random.random_range(-1.0..1.0)).collect();
                let slope = reference::dot(&reference::widened(gradient), &direction);
                let expected = finite_difference(problem, &plan, &weights, part, &direction);
                let tolerance = 1e-3 * float::length(gradient) + 1e-7;
                assert!((slope - expected).abs() < tolerance, "{method}: part {part}: slope {slope}, not {expected}");
            }
            Ok(())
        });
    }
}

/// The slope of the loss and the penalty as one of the weights moves along `direction`.
fn finite_difference(
    problem: &Problem,
    plan: &Plan,
    weights: &Weights<Vec<f64>>,
    part: usize,
    direction: &[f64],
) -> f64 {
    let objective_at = |distance: f64| {
        let mut moved = weights.clone();
        reference::add_scaled(&mut moved[part], distance, direction);
        reference::loss(problem, plan, &moved) + reference::l2_penalty(problem, plan, &moved)
    };
    (objective_at(DIFFERENCE_STEP) - objective_at(-DIFFERENCE_STEP)) / (2.0 * DIFFERENCE_STEP)
}

#[test]
fn fused_losses_and_gradients_match_the_definitions() {
    assert_matches_the_definitions(|problem, start, job| first_step(Fused::new(problem)?, problem, start, job));
}

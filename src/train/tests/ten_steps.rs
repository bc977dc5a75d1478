//! Ten training steps beside PyTorch: each step's loss, and the weights that would be served after the last.
//!
//! `tests/data/ten_steps.py` has the PyTorch model, and writes the fixtures.

use super::problems::{self, with_job};
use crate::{
    Matrix, Result,
    base::{job::Job, lists::Lists, random},
    graph::sparse,
    train::{
        backend::{Backend, ITEMS, TOWERS, USERS, Weights},
        fused::Fused,
        network::{self, Network, State},
        plan::{self, BprStepBuilder, Plan},
        problem::Problem,
        recipe::Ranking,
    },
};
use serde::Deserialize;

pub const DEFAULT_PRESET: &str = include_str!("../../../tests/data/ten_steps_default.json");
pub const PAPER_PRESET: &str = include_str!("../../../tests/data/ten_steps_paper.json");

/// For losses and weights. It allows for f32 against PyTorch's f64; one step moves a weight hundreds of times as far.
const TOLERANCE: f64 = 1e-5;

type JsonMatrix = Vec<Vec<f32>>;

#[derive(Deserialize)]
pub struct StepsFixture {
    options: String,
    /// User and item.
    interactions: Vec<(u32, u32)>,
    /// Item, neighbour and weight.
    graph: Vec<(u32, u32, f64)>,
    inputs: Vec<JsonMatrix>,
    start: Weights<JsonMatrix>,
    epochs: Vec<Vec<RecordedStep>>,
    /// The moving average of the weights after the last step.
    averages: Weights<JsonMatrix>,
}

#[derive(Deserialize)]
struct RecordedStep {
    /// User and item, sorted.
    pairs: Vec<[u32; 2]>,
    negatives: Vec<u32>,
    loss: f64,
}

fn matrix(rows: &JsonMatrix) -> Result<Matrix> {
    Matrix::from_slice(&rows.concat(), rows[0].len())
}

/// Runs `check` on the problem that a fixture describes.
pub fn with_fixture(json: &str, check: impl Fn(&Problem, &StepsFixture, &Job) -> Result<()> + Sync) {
    let fixture: StepsFixture = serde_json::from_str(json).unwrap();
    with_job(&fixture.options, |job| {
        let users = fixture.start[USERS].len();
        let items = fixture.start[ITEMS].len();
        let histories = Lists::sets(users, fixture.interactions.iter().copied())?;
        let graph = sparse::from_edges(items, fixture.graph.iter().copied())?;
        let inputs = fixture.inputs.iter().map(matrix).collect::<Result<Vec<_>>>()?;
        let inputs: Vec<&Matrix> = inputs.iter().collect();
        let input_widths: Vec<usize> = inputs.iter().map(|input| input.width()).collect();

        let recipe = problems::recipe(job, &histories, items);
        let (encoder, parameters) = problems::encoder(&recipe, &input_widths, &mut random::stream(0, "towers", 0));
        assert_eq!(parameters.len(), fixture.start[TOWERS][0].len());
        let choices = problems::choices(histories.clone(), vec![1.0; histories.values().len()]);
        let problem = Problem::new(&recipe, &choices, &graph, &encoder, &inputs, job)?;
        check(&problem, &fixture, job)
    });
}

/// The plan of an epoch that takes the recorded steps instead of drawing its own.
fn recorded_plan(problem: &Problem, recorded: &[RecordedStep]) -> Result<Plan> {
    let mut labels = Vec::new();
    for (user, item) in problem.histories.pairs() {
        let step = recorded.iter().position(|step| step.pairs.contains(&[user, item])).unwrap();
        labels.push(step as u16);
    }
    let mut steps = Vec::new();
    for (label, step) in (0..).zip(recorded) {
        let negatives = step.negatives.clone();
        steps.push(match problem.recipe.ranking {
            Ranking::Softmax(_) => plan::softmax_step(label, &step.pairs, negatives)?,
            Ranking::Bpr(_) => BprStepBuilder::new(problem)?.step(&step.pairs, negatives)?,
        });
    }
    Plan::new(problem, labels, steps)
}

pub fn assert_follows<B: Backend>(backend: B, problem: &Problem, fixture: &StepsFixture, job: &Job) -> Result<()> {
    let start = network::each(fixture.start.each_ref(), matrix)?;
    let mut network = Network::new(backend, problem, start[TOWERS].width())?;
    let mut state = State::new(&network.backend, start)?;
    for recorded in &fixture.epochs {
        network.set_plan(recorded_plan(problem, recorded)?)?;
        for (step, expected) in recorded.iter().map(|step| step.loss).enumerate() {
            network.train_step(step, &mut state, job)?;
            let loss = network.backend.take_loss()?;
            assert!((loss - expected).abs() < TOLERANCE, "step {}: loss {loss}, not {expected}", state.steps);
        }
    }
    assert_eq!(state.steps, 10);

    for part in [USERS, ITEMS, TOWERS] {
        let found = network.backend.on_host(&state.averages[part])?;
        let expected = fixture.averages[part].concat();
        assert_eq!(found.values().len(), expected.len());
        for (position, (found, expected)) in found.values().iter().zip(&expected).enumerate() {
            let error = f64::from(found - expected).abs();
            assert!(error < TOLERANCE, "part {part}, weight {position}: {found}, not {expected}");
        }
    }
    Ok(())
}

#[test]
fn fused_follows_ten_steps_of_the_default_preset() {
    with_fixture(DEFAULT_PRESET, |problem, fixture, job| assert_follows(Fused::new(problem)?, problem, fixture, job));
}

#[test]
fn fused_follows_ten_steps_of_the_paper_preset() {
    with_fixture(PAPER_PRESET, |problem, fixture, job| assert_follows(Fused::new(problem)?, problem, fixture, job));
}

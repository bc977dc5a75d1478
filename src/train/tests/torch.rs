//! The libtorch backend: the checks that the fused one takes, and the two against each other.

use super::{
    gradients,
    problems::{METHODS, ProblemSize, with_job, with_random_problem},
    ten_steps,
};
use crate::{
    Matrix, Result,
    base::{job::Job, lists::Lists},
    kernels::float,
    model::tower::Trace,
    train::{
        backend::{Backend, ITEMS, TOWERS, USERS, Weights},
        fused::Fused,
        network::{self, Network, State},
        problem::Problem,
        torch::{Torch, device},
    },
};
use tch::Device;

/// The reference has no dropout, so only the comparison of the backends covers it.
const METHODS_WITH_DROPOUT: [&str; 2] = ["dropout=0.3 depth=3", "preset=paper dropout=0.2"];
const RANKED_USERS: u32 = 50;
const RANKING_LENGTH: usize = 10;
/// Of the 500 ranks. Rounding may swap a few items whose scores are nearly equal.
const MIN_AGREEING_RANKS: usize = 480;

fn cpu() -> Device {
    // libtorch's threads spin while they wait, which is very slow when other tests hold the cores.
    tch::set_num_threads(1);
    Device::Cpu
}

fn assert_matches_the_definitions(device: Device) {
    gradients::assert_matches_the_definitions(|problem, start, job| {
        gradients::first_step(Torch::new(problem, device)?, problem, start, job)
    });
}

fn assert_follows_ten_steps(device: Device) {
    for json in [ten_steps::DEFAULT_PRESET, ten_steps::PAPER_PRESET] {
        ten_steps::with_fixture(json, |problem, fixture, job| {
            ten_steps::assert_follows(Torch::new(problem, device)?, problem, fixture, job)
        });
    }
}

struct AfterAnEpoch {
    vectors: Matrix,
    rankings: Lists<u32>,
}

fn train_an_epoch<B: Backend>(
    backend: B,
    problem: &Problem,
    start: Weights<Matrix>,
    job: &Job,
) -> Result<AfterAnEpoch> {
    let mut network = Network::new(backend, problem, start[TOWERS].width())?;
    let mut state = State::new(&network.backend, start)?;
    network.epoch(0, &mut state, job)?;
    network.infer(&state.averages)?;
    let users: Vec<u32> = (0..RANKED_USERS).collect();
    let rankings = network.backend.rank(&network.vectors, &users, RANKING_LENGTH, job)?;
    let vectors = network.backend.download(network.vectors)?;
    Ok(AfterAnEpoch { vectors, rankings })
}

/// The fused backend ranks with the bias in the vectors' last column, so that column must start at zero.
fn zero_the_last_column(weights: &mut Weights<Matrix>) {
    for part in [USERS, ITEMS] {
        for row in weights[part].iter_mut() {
            row[row.len() - 1] = 0.0;
        }
    }
}

fn assert_trains_as_fused_does(device: Device) {
    for method in METHODS.into_iter().chain(METHODS_WITH_DROPOUT) {
        let options = format!("{method} batch=400 lr=0.0005");
        with_random_problem(&options, ProblemSize { users: 700, items: 600 }, |problem, start, job| {
            let mut start = start.clone();
            if problem.scores_by_cosine() {
                zero_the_last_column(&mut start);
            }
            let fused = train_an_epoch(Fused::new(problem)?, problem, start.clone(), job)?;
            let torch = train_an_epoch(Torch::new(problem, device)?, problem, start, job)?;

            let values = fused.vectors.values().iter().zip(torch.vectors.values());
            let mean_gap = values.map(|(a, b)| (a - b).abs()).sum::<f32>() / fused.vectors.values().len() as f32;
            assert!(mean_gap < 1e-4, "{method}: the vectors differ by {mean_gap}");

            let ranks = fused.rankings.values().iter().zip(torch.rankings.values());
            let agreeing = ranks.filter(|(a, b)| a == b).count();
            assert!(agreeing >= MIN_AGREEING_RANKS, "{method}: only {agreeing} ranks agree");
            Ok(())
        });
    }
}

#[test]
fn losses_and_gradients_match_the_definitions_on_the_cpu() {
    assert_matches_the_definitions(cpu());
}

#[test]
fn ten_steps_follow_pytorch_on_the_cpu() {
    assert_follows_ten_steps(cpu());
}

#[test]
fn the_backends_train_alike_on_the_cpu() {
    assert_trains_as_fused_does(cpu());
}

#[test]
#[ignore = "needs a GPU"]
fn cuda_matches_the_definitions_and_the_cpu() {
    let device = with_job("device=cuda", device::choose).unwrap();
    assert_matches_the_definitions(device);
    assert_follows_ten_steps(device);
    assert_trains_as_fused_does(device);
}

#[test]
fn faer_runs_the_towers_as_tch_does() {
    let device = cpu();
    let methods_with_towers = METHODS.into_iter().filter(|method| !method.contains("model="));
    for method in methods_with_towers {
        with_random_problem(method, ProblemSize { users: 5, items: 300 }, |problem, start, _| {
            let mut torch = Torch::new(problem, device)?;
            let weights = network::each(start.clone(), |matrix| torch.upload(matrix))?;
            let mut encoded = torch.zeros(problem.nodes(), problem.width)?;
            torch.encode(&weights, None, &mut encoded)?;
            let by_tch = torch.download(encoded)?;

            let inputs: Vec<&[f32]> = problem.inputs.iter().map(|input| input.values()).collect();
            let mut trace = Trace::default();
            let by_faer = problem.encoder.forward(start[TOWERS].values(), &inputs, problem.items, &mut trace, None);

            assert_eq!(by_faer.len(), problem.items * problem.encoder.width);
            for (item, tower_output) in by_faer.chunks(problem.encoder.width).enumerate() {
                let mut row = [tower_output, start[ITEMS].row(item)].concat();
                float::normalize(&mut row);
                for (found, expected) in row.iter().zip(by_tch.row(problem.users + item)) {
                    assert!((found - expected).abs() < 1e-5, "{method}: item {item}: {found}, not {expected}");
                }
            }
            Ok(())
        });
    }
}

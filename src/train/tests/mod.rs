//! Both backends against the definitions, and against each other.

mod reference;

use super::{
    backend::{Backend, Parameter, Rates, Weights},
    fused::Fused,
    network::{self, Network, State},
    plan::{DROPPED, Edges, Plan},
    problem::{self, Problem, Regime},
    torch::Torch,
};
use crate::{
    Matrix, Options, Result,
    base::{job::Job, lists::Lists, random, settings::Architecture},
    graph::sparse,
    model::tower::Encoder,
};
use rand::RngExt;
use tch::Device;

const METHODS: [&str; 9] = [
    "",
    "fuser=linear depth=3 activation=sigmoid tau=0.7 hops=2 l2=0.1 edge_dropout=0.2 layers=3",
    "aggregator=layergcn activation=relu epsilon=0.1",
    "preset=paper",
    "preset=paper tau=0.5 depth=4 activation=leaky_relu l2=0.01 aggregator=layergcn",
    "model=layergcn",
    "model=layergcn layers=1",
    "model=lightgcn alpha=0.5",
    "model=bpr",
];

/// Runs `check` on a random problem with the given options, and random weights.
fn with_problem(
    options: &str,
    [users, items]: [usize; 2],
    check: impl Fn(&Problem, &Weights<Matrix>, &Job) -> Result<()> + Sync,
) {
    // libtorch's threads spin, which crawls while other tests hold the cores.
    tch::set_num_threads(1);
    let options = format!("width=8 hidden=12 negatives=9 steps=3 batch=40 threads=3 {options}");
    let options = Options::from_pairs(options.split_whitespace().filter_map(|pair| pair.split_once('='))).unwrap();
    let run = |job: &Job| {
        let mut random = random::stream(5, "problem", 0);
        let mut pairs = |rows: usize, each: usize| {
            (0..rows * each)
                .map(|at| ((at / each) as u32, random.random_range(0..items as u32 - 1)))
                .collect::<Vec<_>>()
        };
        let histories = Lists::sets(users, pairs(users, 5).into_iter())?;
        let graph = sparse::from_edges(
            items,
            pairs(items, 3).into_iter().filter(|edge| edge.0 != edge.1).map(|(a, b)| (a, b, 0.1)),
        )?;
        let widths: &[usize] = if job.settings.model == Architecture::Tmlp { &[6, 10] } else { &[] };
        let (encoder, parameters) = Encoder::new(widths, &job.settings, &mut random);
        let mut matrix = |rows: usize, width: usize, start: &[f32], spread: f32| {
            let mut matrix = Matrix::zeros(rows, width)?;
            matrix.values_mut()[..start.len()].copy_from_slice(start);
            matrix.values_mut().iter_mut().for_each(|value| *value += random.random_range(-spread..spread));
            Ok::<_, crate::Error>(matrix)
        };
        let inputs = widths.iter().map(|&width| matrix(items, width, &[], 1.0)).collect::<Result<Vec<_>>>()?;
        let inputs: Vec<_> = inputs.iter().collect();
        let problem = Problem::new(&histories, &graph, &encoder, &inputs, job)?;
        let mut tables = [
            matrix(users, problem.width, &[], 0.5)?,
            matrix(items, problem::id_width(&job.settings, &encoder), &[], 0.5)?,
        ];
        if problem.regime == Regime::Softmax {
            tables.iter_mut().flat_map(Matrix::iter_mut).for_each(|row| row[row.len() - 1] = 0.0);
        }
        let [user_table, item_table] = tables;
        check(&problem, &[user_table, item_table, matrix(1, parameters.len(), &parameters, 0.05)?], job)
    };
    Job::run(&options, run).unwrap();
}

/// The first step's loss, and the gradient of each of the weights.
fn first_step<B: Backend>(backend: B, problem: &Problem, start: &Weights<Matrix>) -> Result<(f64, [Vec<f32>; 3])> {
    let (mut network, plan) = (Network::new(backend, problem, start[2].width())?, Plan::draw(problem, 0)?);
    let (weights, pairs) = (
        network::each(start.clone(), |matrix| network.backend.upload(matrix))?,
        plan.steps[0].positives.values().len(),
    );
    network.backend.set_plan(plan)?;
    network.backend.set_edges(if problem.regime == Regime::Softmax { Edges::Outside(0) } else { Edges::Kept })?;
    network.forward(&weights, Some(1))?;
    network.backward(0, pairs, &weights)?;
    let (rows, of_towers) = (network.backend.download(network.gradient)?, network.backend.download(network.of_towers)?);
    let of_items = rows.iter().skip(problem.users).flat_map(|row| row[problem.encoder.width..].to_vec()).collect();
    Ok((
        network.backend.take_loss()?,
        [rows.values()[..problem.users * problem.width].to_vec(), of_items, of_towers.values().to_vec()],
    ))
}

fn losses_and_gradients_match_the_definitions(device: Device) {
    for method in METHODS {
        with_problem(method, [24, 20], |problem, start, _| {
            let (plan, mut random) = (Plan::draw(problem, 0)?, random::stream(1, "directions", 0));
            let found = [
                first_step(Fused::new(problem)?, problem, start)?,
                first_step(Torch::new(problem, device)?, problem, start)?,
            ];
            let weights = start
                .each_ref()
                .map(|matrix| matrix.values().iter().map(|&value| f64::from(value)).collect::<Vec<_>>());
            let expected = reference::loss(problem, &plan, &weights).0;
            found.iter().for_each(|(loss, _)| {
                assert!((loss / expected - 1.0).abs() < 1e-4, "{method}: loss {loss}, not {expected}")
            });
            // A random direction checks every entry of a gradient at once.
            for part in [0, 1, 2].repeat(3) {
                let direction: Vec<f64> = weights[part].iter().map(|_| random.random_range(-1.0..1.0)).collect();
                let moved = |distance: f64| {
                    let mut weights = weights.clone();
                    weights[part].iter_mut().zip(&direction).for_each(|(value, step)| *value += distance * step);
                    let (loss, penalty) = reference::loss(problem, &plan, &weights);
                    loss + penalty
                };
                let expected = (moved(1e-7) - moved(-1e-7)) / 2e-7;
                for (backend, (_, gradients)) in found.iter().enumerate() {
                    let slope: f64 =
                        gradients[part].iter().zip(&direction).map(|(&value, step)| f64::from(value) * step).sum();
                    let tolerance = 1e-3 * crate::kernels::float::length(&gradients[part]) + 1e-7;
                    assert!(
                        (slope - expected).abs() < tolerance,
                        "{method}: backend {backend}, part {part}: slope {slope}, not {expected}"
                    );
                }
            }
            Ok(())
        });
    }
}

/// The vectors after an epoch, and some users' rankings.
fn after_an_epoch<B: Backend>(
    backend: B,
    problem: &Problem,
    start: &Weights<Matrix>,
    job: &Job,
) -> Result<(Matrix, Lists<u32>)> {
    let mut network = Network::new(backend, problem, start[2].width())?;
    let mut state = State::new(&network.backend, start.clone())?;
    network.epoch(0, &mut state, job)?;
    network.infer(&state.averages)?;
    let rankings = network.backend.rank(&network.vectors, &(0..50).collect::<Vec<_>>(), 10, job)?;
    Ok((network.backend.download(network.vectors)?, rankings))
}

fn the_backends_train_alike(device: Device) {
    for method in METHODS.into_iter().chain(["dropout=0.3 depth=3", "preset=paper dropout=0.2"]) {
        with_problem(&format!("{method} batch=400 lr=0.0005"), [700, 600], |problem, start, job| {
            let (fused, fused_rankings) = after_an_epoch(Fused::new(problem)?, problem, start, job)?;
            let (torch, torch_rankings) = after_an_epoch(Torch::new(problem, device)?, problem, start, job)?;
            let gap = fused.values().iter().zip(torch.values()).map(|(a, b)| (a - b).abs()).sum::<f32>()
                / fused.values().len() as f32;
            let agreeing = fused_rankings.values().iter().zip(torch_rankings.values()).filter(|(a, b)| a == b).count();
            assert!(
                gap < 1e-4 && agreeing >= 480,
                "{method}: the vectors differ by {gap}, and {agreeing} of 500 ranks agree"
            );
            Ok(())
        });
    }
}

#[test]
fn losses_and_gradients_match_the_definitions_on_the_cpu() {
    losses_and_gradients_match_the_definitions(Device::Cpu);
}

#[test]
fn the_backends_train_alike_on_the_cpu() {
    the_backends_train_alike(Device::Cpu);
}

#[test]
#[ignore = "needs a GPU"]
fn cuda_matches_the_definitions_and_the_cpu() {
    let options = Options::from_pairs([("device", "cuda")]).unwrap();
    let device = Job::run(&options, |job| super::torch::device::choose(&job.settings)).unwrap().unwrap();
    losses_and_gradients_match_the_definitions(device);
    the_backends_train_alike(device);
}

#[test]
fn faer_runs_the_towers_as_tch_does() {
    for method in METHODS.into_iter().filter(|method| !method.contains("model=")) {
        with_problem(method, [5, 300], |problem, start, _| {
            let mut torch = Torch::new(problem, Device::Cpu)?;
            let (weights, mut encoded) = (
                network::each(start.clone(), |matrix| torch.upload(matrix))?,
                torch.zeros(problem.nodes(), problem.width)?,
            );
            torch.encode(&weights, None, &mut encoded)?;
            let (inputs, mut trace): (Vec<_>, _) =
                (problem.inputs.iter().map(|input| input.values()).collect(), Default::default());
            let outputs = problem
                .encoder
                .forward(start[2].values(), &inputs, problem.items, &mut trace, None)
                .chunks(problem.encoder.width);
            for ((output, own), expected) in
                outputs.zip(start[1].iter()).zip(torch.download(encoded)?.iter().skip(problem.users))
            {
                let mut row = [output, own].concat();
                crate::kernels::float::normalize(&mut row);
                assert!(row.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-5), "{method}");
            }
            Ok(())
        });
    }
}

// p = torch.tensor([1., -2.], requires_grad=True); o = torch.optim.AdamW([p], lr=0.1, weight_decay=0.5)
// for g in [[0.5, -0.001], [-1., 3.]]: p.grad = torch.tensor(g); o.step()
#[test]
fn the_update_is_pytorchs_adamw() {
    with_problem("", [5, 5], |problem, _, _| {
        let [mut value, mut momentum, mut variance, mut average] =
            [[1.0, -2.0], [0.0; 2], [0.0; 2], [0.0; 2]].map(|row| Matrix::from_slice(&row, 2).unwrap());
        for (steps, gradient) in (1..).zip([[0.5, -0.001], [-1.0, 3.0]]) {
            let slot = Parameter {
                value: &mut value,
                momentum: &mut momentum,
                variance: &mut variance,
                average: &mut average,
            };
            Fused::new(problem)?.update(
                slot,
                &Matrix::from_slice(&gradient, 2)?,
                (0, 0),
                Rates::new(steps, 0.1, 0.5, 0.0),
            )?;
        }
        assert!(value.values().iter().zip([0.84411, -1.78439]).all(|(a, b)| (a - b).abs() < 1e-5), "{value:?}");
        Ok(())
    });
}

#[test]
fn degree_drop_spares_the_edges_of_rare_items_on_every_other_epoch() {
    with_problem("model=layergcn edge_dropout=0.5", [3000, 3000], |problem, _, _| {
        let dropped_degree = |epoch: usize| {
            let plan = Plan::draw(problem, epoch).unwrap();
            let dropped: Vec<_> =
                problem.histories.values().iter().zip(&plan.labels).filter(|(_, label)| **label >= DROPPED).collect();
            assert_eq!(dropped.len(), problem.twins.len().div_ceil(2));
            dropped
                .iter()
                .map(|(item, _)| problem.adjacency.get(problem.users + **item as usize).len() as f64)
                .sum::<f64>()
                / dropped.len() as f64
        };
        assert!(dropped_degree(0) > dropped_degree(1) + 0.2 && dropped_degree(2) > dropped_degree(3) + 0.2);
        Ok(())
    });
}

//! The losses written out from their definitions: dense, in f64, and sharing no code with either backend.

use crate::{
    base::settings::{Activation, Aggregator, Architecture},
    model::tower::{Layer, Tower},
    train::{
        plan::{DROPPED, Plan},
        problem::{Problem, Regime},
    },
};

type Rows = Vec<Vec<f64>>;

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn cosine(a: &[f64], b: &[f64]) -> f64 {
    dot(a, b) / (dot(a, a).sqrt().max(1e-8) * dot(b, b).sqrt().max(1e-8))
}

fn scaled(row: &[f64], factor: f64) -> Vec<f64> {
    row.iter().map(|value| value * factor).collect()
}

fn softplus(x: f64) -> f64 {
    x.exp().ln_1p()
}

fn run_tower(tower: &Tower, parameters: &[f64], input: Vec<f64>) -> Vec<f64> {
    tower.layers.iter().fold(input, |x, layer| match *layer {
        Layer::Linear { inputs, outputs, at } => {
            let weight = |input: usize, output: usize| parameters[at + input * outputs + output];
            (0..outputs)
                .map(|output| {
                    weight(inputs, output) + (0..inputs).map(|input| x[input] * weight(input, output)).sum::<f64>()
                })
                .collect()
        }
        Layer::Norm { width, epsilon, at } => {
            let mean = x.iter().sum::<f64>() / width as f64;
            let deviation =
                (x.iter().map(|x| (x - mean).powi(2)).sum::<f64>() / width as f64 + f64::from(epsilon)).sqrt();
            (0..width).map(|i| (x[i] - mean) / deviation * parameters[at + i] + parameters[at + width + i]).collect()
        }
        Layer::Activation(Activation::Tanh) => x.iter().map(|x| x.tanh()).collect(),
        Layer::Activation(Activation::Sigmoid) => x.iter().map(|x| 1.0 / (1.0 + (-x).exp())).collect(),
        Layer::Activation(Activation::Relu) => x.iter().map(|x| x.max(0.0)).collect(),
        Layer::Activation(Activation::LeakyRelu) => x.iter().map(|x| x.max(0.01 * x)).collect(),
        Layer::Dropout(_) => unreachable!("the reference has no dropout"),
    })
}

fn encode(problem: &Problem, [users, items, towers]: &[Vec<f64>; 3]) -> Rows {
    let item_row = |(item, own): (usize, &[f64])| {
        let each = problem.encoder.towers.iter().zip(problem.inputs);
        let mut row: Vec<f64> = each
            .flat_map(|(tower, input)| run_tower(tower, towers, input.row(item).iter().map(|&x| x.into()).collect()))
            .collect();
        if let Some(fuser) = &problem.encoder.fuser {
            row = run_tower(fuser, towers, row);
        }
        [&row, own].concat()
    };
    let rows = users
        .chunks(problem.width)
        .map(<[f64]>::to_vec)
        .chain(items.chunks(items.len() / problem.items).enumerate().map(item_row));
    rows.map(|row| if problem.unit_rows() { scaled(&row, dot(&row, &row).sqrt().recip()) } else { row }).collect()
}

fn aggregate(problem: &Problem, edges: &[(usize, usize)], ego: Rows) -> Rows {
    let settings = problem.settings;
    let degree = |node: usize| edges.iter().filter(|edge| edge.0 == node || edge.1 == node).count() as f64;
    let weights: Vec<f64> = edges.iter().map(|&(user, item)| (degree(user) * degree(item)).sqrt().recip()).collect();
    let (refines, zeros) = (settings.aggregator == Aggregator::LayerGcn, vec![vec![0.0; problem.width]; ego.len()]);
    let (mut layer, mut total) =
        (ego.clone(), if refines && !problem.unit_rows() { zeros.clone() } else { ego.clone() });
    let add = |target: &mut Vec<f64>, source: Vec<f64>| {
        target.iter_mut().zip(source).for_each(|(target, source)| *target += source)
    };
    for _ in 0..settings.layers {
        let mut next = zeros.clone();
        for (&(user, item), &weight) in edges.iter().zip(&weights) {
            add(&mut next[user], scaled(&layer[item], weight));
            add(&mut next[item], scaled(&layer[user], weight));
        }
        let factor =
            |row: &[f64], ego: &[f64]| if refines { cosine(row, ego) + f64::from(settings.epsilon) } else { 1.0 };
        layer = next.iter().zip(&ego).map(|(row, ego)| scaled(row, factor(row, ego))).collect();
        total.iter_mut().zip(layer.clone()).for_each(|(total, row)| add(total, row));
    }
    let takes_mean = !refines && !problem.unit_rows();
    total.iter().map(|row| scaled(row, if takes_mean { 1.0 / (settings.layers + 1) as f64 } else { 1.0 })).collect()
}

/// The first step's loss, and its L2 penalty.
pub fn loss(problem: &Problem, plan: &Plan, weights: &[Vec<f64>; 3]) -> (f64, f64) {
    let (settings, step, softmax) = (problem.settings, &plan.steps[0], problem.regime == Regime::Softmax);
    let shown =
        problem.histories.pairs().zip(&plan.labels).filter(|&(_, &label)| label < DROPPED && !(softmax && label == 0));
    let edges: Vec<_> = shown.map(|((user, item), _)| (user as usize, problem.users + item as usize)).collect();
    let vectors = aggregate(problem, &edges, encode(problem, weights));
    let (z_user, z_item) = vectors.split_at(problem.users);
    let pairs: Vec<_> =
        step.positives.pairs().map(|(at, item)| (step.users[at as usize] as usize, item as usize)).collect();
    let negatives: Vec<usize> = step.negatives.iter().map(|&item| item as usize).collect();
    let (tau, per_pair) = (
        f64::from(settings.tau),
        if settings.model == Architecture::LayerGcn { 1.0 } else { 1.0 / pairs.len() as f64 },
    );
    let link = |a: usize, b: usize| {
        problem.neighbors.get(a).iter().find(|link| link.row as usize == b).map_or(0.0, |link| f64::from(link.score))
    };
    let similarity = |a: usize, b: usize| cosine(&z_item[a], &z_item[b]) / tau;
    let drawn: Vec<usize> = pairs.iter().map(|pair| pair.1).chain(negatives.iter().copied()).collect();

    let ranking = |(at, &(user, item)): (usize, &(usize, usize))| {
        let users_of =
            |item: usize| problem.histories.values().iter().filter(|&&other| other as usize == item).count() as f64;
        let odds = |item: usize| {
            (cosine(&z_user[user], &z_item[item]) / f64::from(settings.temperature)).exp()
                * (users_of(item) + 1.0).powf(settings.popularity.into())
        };
        if softmax {
            (negatives.iter().map(|&other| odds(other)).sum::<f64>() / odds(item)).ln_1p()
        } else {
            softplus(dot(&z_user[user], &z_item[negatives[at]]) - dot(&z_user[user], &z_item[item]))
        }
    };
    let alignment = || {
        if softmax {
            let (all, count) = (0..problem.items, problem.items as f64);
            let to_second_order = |a| all.clone().map(move |b| 1.0 + similarity(a, b) + similarity(a, b).powi(2) / 2.0);
            let near = |a| (all.clone().map(|b| link(a, b) * similarity(a, b).exp()).sum::<f64>() / 2.0).ln_1p();
            return (all.clone().flat_map(to_second_order).sum::<f64>() / count.powi(2)).ln()
                - all.clone().map(near).sum::<f64>() / count;
        }
        let of_draw = |i: usize| {
            let affinity = |j: usize| if i == j { 1.0 } else { similarity(drawn[i], drawn[j]).exp() };
            let near: f64 = (0..drawn.len()).map(|j| affinity(j) * link(drawn[i], drawn[j])).sum();
            -(near / (0..drawn.len()).map(affinity).sum::<f64>() + 1e-8).ln()
        };
        (0..drawn.len()).map(of_draw).sum::<f64>() / drawn.len() as f64
    };
    let aligned = if problem.alpha > 0.0 { f64::from(problem.alpha) * alignment() } else { 0.0 };
    let squares = |table: &[f64], rows: usize, row: usize| {
        table.chunks(table.len() / rows).nth(row).map_or(0.0, |row| dot(row, row))
    };
    let penalty = pairs
        .iter()
        .map(|pair| squares(&weights[0], problem.users, pair.0))
        .chain(drawn.iter().map(|&item| squares(&weights[1], problem.items, item)));
    (
        per_pair * pairs.iter().enumerate().map(ranking).sum::<f64>() + aligned,
        per_pair * f64::from(settings.l2) * penalty.sum::<f64>() / 2.0,
    )
}

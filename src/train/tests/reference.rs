//! The first step's loss, written out from the definitions: dense, in f64, and sharing no code with either backend.

use crate::{
    base::settings::Activation,
    model::tower::{Layer, Tower},
    train::{
        backend::{ITEMS, TOWERS, USERS, Weights},
        plan::{DROPPED, Plan, Step},
        problem::Problem,
        recipe::{Aggregation, AlignmentScope, Ranking, Softmax},
    },
};

type Vector = Vec<f64>;

#[derive(Clone, Copy)]
struct UserItem {
    user: usize,
    item: usize,
}

pub fn widened(values: &[f32]) -> Vector {
    values.iter().map(|&value| f64::from(value)).collect()
}

pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

pub fn add_scaled(target: &mut [f64], factor: f64, source: &[f64]) {
    for (target, source) in target.iter_mut().zip(source) {
        *target += factor * source;
    }
}

fn scale(values: &mut [f64], factor: f64) {
    for value in values {
        *value *= factor;
    }
}

fn length(values: &[f64]) -> f64 {
    dot(values, values).sqrt()
}

fn cosine(a: &[f64], b: &[f64]) -> f64 {
    dot(a, b) / (length(a).max(1e-8) * length(b).max(1e-8))
}

fn mean(values: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = values.len() as f64;
    values.sum::<f64>() / count
}

fn table_row(table: &[f64], rows: usize, row: usize) -> &[f64] {
    let width = table.len() / rows;
    &table[row * width..][..width]
}

fn activate(kind: Activation, x: f64) -> f64 {
    match kind {
        Activation::Tanh => x.tanh(),
        Activation::Sigmoid => 1.0 / (1.0 + (-x).exp()),
        Activation::Relu => x.max(0.0),
        Activation::LeakyRelu => x.max(0.01 * x),
    }
}

fn run_layer(layer: Layer, parameters: &[f64], x: &[f64]) -> Vector {
    match layer {
        Layer::Linear { inputs, outputs, at } => {
            let (weights, biases) = parameters[at..].split_at(inputs * outputs);
            let mut y = biases[..outputs].to_vec();
            for (&input, row) in x.iter().zip(weights.chunks(outputs)) {
                add_scaled(&mut y, input, row);
            }
            y
        }
        Layer::Norm { width, epsilon, at } => {
            let (gains, biases) = parameters[at..].split_at(width);
            let center = mean(x.iter().copied());
            let variance = mean(x.iter().map(|x| (x - center).powi(2)));
            let deviation = (variance + f64::from(epsilon)).sqrt();
            (0..width).map(|i| (x[i] - center) / deviation * gains[i] + biases[i]).collect()
        }
        Layer::Activation(kind) => x.iter().map(|&x| activate(kind, x)).collect(),
        Layer::Dropout(_) => unreachable!("the reference has no dropout"),
    }
}

fn run_tower(tower: &Tower, parameters: &[f64], input: Vector) -> Vector {
    tower.layers.iter().fold(input, |x, &layer| run_layer(layer, parameters, &x))
}

/// Each node's vector before aggregation.
fn encode(problem: &Problem, weights: &Weights<Vector>) -> Vec<Vector> {
    let mut nodes: Vec<Vector> = weights[USERS].chunks(problem.width).map(<[f64]>::to_vec).collect();
    for item in 0..problem.items {
        let mut row = Vec::new();
        for (tower, input) in problem.encoder.towers.iter().zip(problem.inputs) {
            row.extend(run_tower(tower, &weights[TOWERS], widened(input.row(item))));
        }
        if let Some(fuser) = &problem.encoder.fuser {
            row = run_tower(fuser, &weights[TOWERS], row);
        }
        row.extend(table_row(&weights[ITEMS], problem.items, item));
        nodes.push(row);
    }
    if problem.recipe.unit_rows {
        for row in &mut nodes {
            let factor = length(row).recip();
            scale(row, factor);
        }
    }
    nodes
}

/// The interactions that aggregation sees in the first step.
fn visible_edges(problem: &Problem, plan: &Plan) -> Vec<UserItem> {
    let hides_own_edges = matches!(problem.recipe.ranking, Ranking::Softmax(_));
    let mut edges = Vec::new();
    for ((user, item), &label) in problem.histories.pairs().zip(&plan.labels) {
        let is_hidden = label >= DROPPED || (hides_own_edges && label == 0);
        if !is_hidden {
            edges.push(UserItem { user: user as usize, item: item as usize });
        }
    }
    edges
}

fn edge_weight(problem: &Problem, edge: &UserItem) -> f64 {
    let position = problem.histories.get(edge.user).binary_search(&(edge.item as u32)).unwrap();
    let interaction = problem.histories.range(edge.user).start + position;
    problem.edge_weights.get(interaction).map_or(1.0, |&weight| weight.into())
}

/// Â × `nodes`.
fn propagate(problem: &Problem, edges: &[UserItem], nodes: &[Vector]) -> Vec<Vector> {
    let mut product = vec![vec![0.0; problem.width]; nodes.len()];
    for edge in edges {
        let degree = |shares_end: &dyn Fn(&UserItem) -> bool| {
            edges
                .iter()
                .filter(|other| shares_end(other))
                .map(|other| edge_weight(problem, other))
                .sum::<f64>()
                .max(1.0)
        };
        let degrees = degree(&|other| other.user == edge.user) * degree(&|other| other.item == edge.item);
        let weight = edge_weight(problem, edge) / degrees.sqrt();
        let item_node = problem.users + edge.item;
        add_scaled(&mut product[edge.user], weight, &nodes[item_node]);
        add_scaled(&mut product[item_node], weight, &nodes[edge.user]);
    }
    product
}

/// The recipe's `includes_ego` and `score_scale` are not read here, so that the tests check them too.
fn aggregate(problem: &Problem, edges: &[UserItem], ego: Vec<Vector>) -> Vec<Vector> {
    let is_tmlp = problem.recipe.towers.is_some();
    let mut layers = vec![ego];
    match problem.recipe.aggregation {
        Aggregation::Sum { layers: hops } => {
            for hop in 0..hops {
                layers.push(propagate(problem, edges, &layers[hop]));
            }
            // TMLP sums its layers, and LightGCN takes their mean.
            let weight = if is_tmlp { 1.0 } else { 1.0 / layers.len() as f64 };
            weighted_sum(&layers, weight)
        }
        Aggregation::Refined { layers: hops, epsilon, .. } => {
            for hop in 0..hops {
                let mut layer = propagate(problem, edges, &layers[hop]);
                for (row, ego_row) in layer.iter_mut().zip(&layers[0]) {
                    let factor = cosine(row, ego_row) + f64::from(epsilon);
                    scale(row, factor);
                }
                layers.push(layer);
            }
            // TMLP keeps the ego layer, and LayerGCN leaves it out.
            let summed = if is_tmlp { &layers[..] } else { &layers[1..] };
            weighted_sum(summed, 1.0)
        }
    }
}

fn weighted_sum(layers: &[Vec<Vector>], weight: f64) -> Vec<Vector> {
    let mut total: Vec<Vector> = layers[0].iter().map(|row| vec![0.0; row.len()]).collect();
    for layer in layers {
        for (total, row) in total.iter_mut().zip(layer) {
            add_scaled(total, weight, row);
        }
    }
    total
}

fn interactions(step: &Step) -> Vec<UserItem> {
    let pairs = step.positives.pairs();
    pairs.map(|(index, item)| UserItem { user: step.users[index as usize] as usize, item: item as usize }).collect()
}

fn drawn_items(step: &Step) -> Vec<usize> {
    step.positives.values().iter().chain(&step.negatives).map(|&item| item as usize).collect()
}

fn interaction_weight(problem: &Problem, step: &Step) -> f64 {
    if problem.recipe.sums_over_batch { 1.0 } else { 1.0 / step.positives.values().len() as f64 }
}

/// Summed over the step's interactions.
fn softmax_loss(softmax: Softmax, problem: &Problem, step: &Step, users: &[Vector], items: &[Vector]) -> f64 {
    let odds = |user: usize, item: usize| {
        let own = (0..problem.interactions()).filter(|&at| problem.histories.values()[at] as usize == item);
        let expected_targets: f64 = own.map(|at| f64::from(problem.weights.target_chance(at))).sum();
        let popularity = (expected_targets + 1.0).powf(softmax.popularity.into());
        (cosine(&users[user], &items[item]) / f64::from(softmax.temperature)).exp() * popularity
    };
    let mut loss = 0.0;
    for UserItem { user, item } in interactions(step) {
        let negatives: f64 = step.negatives.iter().map(|&negative| odds(user, negative as usize)).sum();
        let probability = odds(user, item) / (odds(user, item) + negatives);
        loss -= probability.ln();
    }
    loss
}

/// Summed over the step's interactions.
fn bpr_loss(step: &Step, users: &[Vector], items: &[Vector]) -> f64 {
    let mut loss = 0.0;
    for (UserItem { user, item }, &negative) in interactions(step).into_iter().zip(&step.negatives) {
        let margin = dot(&users[user], &items[negative as usize]) - dot(&users[user], &items[item]);
        loss += margin.exp().ln_1p();
    }
    loss
}

/// Zero unless `other` is a neighbour of `item`.
fn neighbor_weight(problem: &Problem, item: usize, other: usize) -> f64 {
    let link = problem.neighbors.get(item).iter().find(|link| link.row as usize == other);
    link.map_or(0.0, |link| f64::from(link.score))
}

fn catalog_alignment_loss(tau: f64, problem: &Problem, items: &[Vector]) -> f64 {
    let count = items.len() as f64;
    let mut all_pairs = 0.0;
    let mut attraction = 0.0;
    for item in 0..items.len() {
        let mut near = 0.0;
        for other in 0..items.len() {
            let similarity = cosine(&items[item], &items[other]) / tau;
            all_pairs += 1.0 + similarity + similarity.powi(2) / 2.0;
            near += neighbor_weight(problem, item, other) * similarity.exp();
        }
        attraction += (near / 2.0).ln_1p();
    }
    (all_pairs / count.powi(2)).ln() - attraction / count
}

fn batch_alignment_loss(tau: f64, problem: &Problem, step: &Step, items: &[Vector]) -> f64 {
    let drawn = drawn_items(step);
    let mut loss = 0.0;
    for (draw, &item) in drawn.iter().enumerate() {
        let mut near = 0.0;
        let mut all = 0.0;
        for (other_draw, &other) in drawn.iter().enumerate() {
            let similarity = if draw == other_draw { 0.0 } else { cosine(&items[item], &items[other]) / tau };
            near += neighbor_weight(problem, item, other) * similarity.exp();
            all += similarity.exp();
        }
        loss -= (near / all + 1e-8).ln();
    }
    loss / drawn.len() as f64
}

/// Ranking and alignment, without the L2 penalty.
pub fn loss(problem: &Problem, plan: &Plan, weights: &Weights<Vector>) -> f64 {
    let step = &plan.steps[0];
    let nodes = aggregate(problem, &visible_edges(problem, plan), encode(problem, weights));
    let (users, items) = nodes.split_at(problem.users);

    let ranking = match problem.recipe.ranking {
        Ranking::Softmax(softmax) => softmax_loss(softmax, problem, step, users, items),
        Ranking::Bpr(_) => bpr_loss(step, users, items),
    };
    let mut loss = interaction_weight(problem, step) * ranking;
    if let Some(alignment) = problem.recipe.alignment {
        let tau = f64::from(alignment.tau);
        let unweighted = match alignment.scope {
            AlignmentScope::Catalog => catalog_alignment_loss(tau, problem, items),
            AlignmentScope::Batch => batch_alignment_loss(tau, problem, step, items),
        };
        loss += f64::from(alignment.alpha) * unweighted;
    }
    loss
}

pub fn l2_penalty(problem: &Problem, plan: &Plan, weights: &Weights<Vector>) -> f64 {
    let step = &plan.steps[0];
    let mut squares = 0.0;
    for interaction in interactions(step) {
        let row = table_row(&weights[USERS], problem.users, interaction.user);
        squares += dot(row, row);
    }
    for item in drawn_items(step) {
        let row = table_row(&weights[ITEMS], problem.items, item);
        squares += dot(row, row);
    }
    interaction_weight(problem, step) * f64::from(problem.recipe.l2) * squares / 2.0
}

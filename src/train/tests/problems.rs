//! Small problems to test on.

use crate::{
    Matrix, Options, Result,
    base::{
        job::Job,
        lists::Lists,
        random::{self, Random},
    },
    data::log::Choices,
    graph::sparse,
    model::tower::Encoder,
    train::{
        backend::Weights,
        problem::Problem,
        recipe::{Circumstances, Recipe},
    },
};
use rand::RngExt;

/// Options that, between them, use every loss, aggregation and activation.
pub const METHODS: [&str; 9] = [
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

const SMALL_MODEL: &str = "width=8 hidden=12 negatives=9 steps=3 batch=40";
const INPUT_WIDTHS: [usize; 2] = [6, 10];
const ITEMS_PER_USER: usize = 5;
const NEIGHBORS_PER_ITEM: usize = 3;
const NEIGHBOR_WEIGHT: f64 = 0.1;

#[derive(Clone, Copy)]
pub struct ProblemSize {
    pub users: usize,
    pub items: usize,
}

/// Runs `work` with options such as `"width=8 model=bpr"`, on three threads so that sums across threads are tested.
pub fn with_job<T: Send>(options: &str, work: impl FnOnce(&Job) -> Result<T> + Send) -> T {
    let text = format!("threads=3 {options}");
    let pairs = text.split_whitespace().map(|pair| pair.split_once('=').unwrap());
    let options = Options::from_pairs(pairs).unwrap();
    Job::run(&options, work).unwrap()
}

pub fn recipe(job: &Job, histories: &Lists<u32>, items: usize) -> Recipe {
    let interactions = histories.values().len();
    Recipe::resolve(
        &job.settings,
        Circumstances {
            holds_anything_out: false,
            items,
            interactions,
            has_validation: false,
            is_warm_start: false,
            holds_out_latest: false,
        },
    )
}

/// Without times.
pub fn choices(items: Lists<u32>, strengths: Vec<f32>) -> Choices {
    Choices { items, ages: vec![0.0; strengths.len()], strengths }
}

/// The layers that the recipe describes for these inputs, and their usual starting parameters.
pub fn encoder(recipe: &Recipe, input_widths: &[usize], random: &mut Random) -> (Encoder, Vec<f32>) {
    match &recipe.towers {
        Some(shape) => Encoder::new(input_widths, shape, random),
        None => Default::default(),
    }
}

/// Runs `check` on a random problem with the given options, and on random weights.
pub fn with_random_problem(
    options: &str,
    size: ProblemSize,
    check: impl Fn(&Problem, &Weights<Matrix>, &Job) -> Result<()> + Sync,
) {
    let ProblemSize { users, items } = size;
    with_job(&format!("{SMALL_MODEL} {options}"), |job| {
        let random = &mut random::stream(5, "problem", 0);
        let interactions = random_links(users, ITEMS_PER_USER, items, random);
        let histories = Lists::sets(users, interactions.into_iter())?;
        let mut links = random_links(items, NEIGHBORS_PER_ITEM, items, random);
        links.retain(|(item, neighbor)| item != neighbor);
        let graph = sparse::from_edges(items, links.iter().map(|&(item, neighbor)| (item, neighbor, NEIGHBOR_WEIGHT)))?;

        let recipe = recipe(job, &histories, items);
        let (encoder, parameters) = encoder(&recipe, &INPUT_WIDTHS, random);
        let mut inputs = Vec::new();
        for &width in &INPUT_WIDTHS[..encoder.towers.len()] {
            inputs.push(random_matrix(items, width, 1.0, random)?);
        }
        let inputs: Vec<&Matrix> = inputs.iter().collect();
        let strengths = histories.values().iter().map(|_| random.random_range(0.3..2.0)).collect();
        let choices = choices(histories, strengths);
        let problem = Problem::new(&recipe, &choices, &graph, &encoder, &inputs, job)?;

        let user_table = random_matrix(users, problem.width, 0.5, random)?;
        let item_table = random_matrix(items, recipe.id_width(&encoder), 0.5, random)?;
        // Gains of exactly one and biases of zero would hide faults, so the usual start gets some noise.
        let mut towers = random_matrix(1, parameters.len(), 0.05, random)?;
        for (value, usual) in towers.values_mut().iter_mut().zip(&parameters) {
            *value += usual;
        }
        check(&problem, &[user_table, item_table, towers], job)
    });
}

/// Links each of `sources` to `each` random items. The last item is never drawn, so that one has no interactions.
fn random_links(sources: usize, each: usize, items: usize, random: &mut Random) -> Vec<(u32, u32)> {
    let mut links = Vec::new();
    for source in 0..sources as u32 {
        for _ in 0..each {
            links.push((source, random.random_range(0..items as u32 - 1)));
        }
    }
    links
}

fn random_matrix(rows: usize, width: usize, bound: f32, random: &mut Random) -> Result<Matrix> {
    let mut matrix = Matrix::zeros(rows, width)?;
    matrix.values_mut().fill_with(|| random.random_range(-bound..bound));
    Ok(matrix)
}

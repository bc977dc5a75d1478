//! Every random choice of one epoch, drawn up front from the seed and the epoch's number.
//!
//! So both backends take the same steps, a GPU gets its whole epoch at once, and a resumed run repeats exactly.

use super::problem::{Problem, Regime};
use crate::{
    Result,
    base::{
        lists::Lists,
        memory,
        random::{self, Random},
        settings::EdgeSampling,
    },
    data::catalog::ABSENT,
    search::Hit,
};
use rand::{RngExt, seq::SliceRandom};

/// Set in the label of an edge that is dropped for the whole epoch.
pub const DROPPED: u16 = 0x8000;

/// Which interactions aggregation sees.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Edges {
    All,
    /// All but the dropped ones.
    Kept,
    /// Nor the step's own, so that the model learns to predict edges that it can't see.
    Outside(u16),
}

impl Edges {
    /// An edge is hidden if its label equals the first number or reaches the second.
    pub fn hides(self) -> (u32, u32) {
        match self {
            Self::All => (1 << 16, 1 << 16),
            Self::Kept => (DROPPED.into(), DROPPED.into()),
            Self::Outside(step) => (step.into(), DROPPED.into()),
        }
    }
}

#[derive(Debug, Default)]
pub struct Step {
    /// Distinct and rising for a softmax; one for each positive otherwise.
    pub users: Vec<u32>,
    /// The items of each of `users`.
    pub positives: Lists<u32>,
    /// Shared by a softmax; one for each positive otherwise.
    pub negatives: Vec<u32>,
    /// Only for alignment over the batch.
    pub batch: BatchItems,
    pub noise: u32,
}

/// The distinct items of a batch.
#[derive(Debug, Default)]
pub struct BatchItems {
    pub items: Vec<u32>,
    pub counts: Vec<f32>,
    /// Their neighbours within the batch, themselves included, as places in `items`.
    pub links: Lists<Hit>,
}

#[derive(Debug, Default)]
pub struct Plan {
    /// For each edge of the adjacency: its step, and perhaps [`DROPPED`].
    pub labels: Vec<u16>,
    pub steps: Vec<Step>,
}

impl Plan {
    pub fn draw(problem: &Problem, epoch: usize) -> Result<Self> {
        let mut random = random::stream(problem.settings.seed, "epoch", epoch as u64);
        let count = problem.twins.len();
        let mut labels = memory::zeroed::<u16>(2 * count)?;
        let (own, mirrored) = labels.split_at_mut(count);
        let mut steps = match problem.regime {
            Regime::Softmax => softmax_steps(problem, own, &mut random)?,
            Regime::Pairwise => pairwise_steps(problem, &mut random)?,
        };
        steps.iter_mut().for_each(|step| step.noise = random.random());
        drop_edges(problem, epoch, own, &mut random)?;
        mirrored.iter_mut().zip(&problem.twins).for_each(|(label, &twin)| *label = own[twin as usize]);
        Ok(Self { labels, steps })
    }
}

fn softmax_steps(problem: &Problem, labels: &mut [u16], random: &mut Random) -> Result<Vec<Step>> {
    let count = problem.settings.steps.min(labels.len());
    labels.iter_mut().enumerate().for_each(|(edge, label)| *label = (edge % count) as u16);
    labels.shuffle(random);
    let pairs = problem.histories.pairs().zip(labels.iter()).map(|((user, item), &step)| (step.into(), [user, item]));
    let mut items = Vec::new();
    let step_of = |pairs: &[[u32; 2]]| {
        let negatives = (0..problem.settings.negatives).map(|_| random.random_range(0..problem.items as u32)).collect();
        let mut step = Step { negatives, ..Step::default() };
        for own in pairs.chunk_by(|a, b| a[0] == b[0]) {
            items.clear();
            items.extend(own.iter().map(|pair| pair[1]));
            step.users.push(own[0][0]);
            step.positives.push(&items)?;
        }
        Ok(step)
    };
    Lists::group(count, pairs)?.iter().map(step_of).collect()
}

fn pairwise_steps(problem: &Problem, random: &mut Random) -> Result<Vec<Step>> {
    const TRIES: usize = 8;
    let mut pairs = memory::with_capacity(problem.twins.len())?;
    pairs.extend(problem.histories.pairs());
    pairs.shuffle(random);
    let mut places = memory::collect(std::iter::repeat_n(ABSENT, problem.items))?;
    let step_of = |pairs: &[(u32, u32)]| {
        let mut step = Step::default();
        for &(user, item) in pairs {
            let (seen, mut draw) =
                (problem.histories.get(user as usize), || random.random_range(0..problem.items as u32));
            let unseen = (0..TRIES).map(|_| draw()).find(|item| seen.binary_search(item).is_err());
            step.negatives.push(unseen.unwrap_or_else(draw));
            step.users.push(user);
            step.positives.push(&[item])?;
        }
        if problem.alpha > 0.0 {
            step.batch = batch_items(problem, step.positives.values().iter().chain(&step.negatives), &mut places)?;
        }
        Ok(step)
    };
    pairs.chunks(problem.settings.batch).map(step_of).collect()
}

/// `places` is all `ABSENT` before and after.
fn batch_items<'a>(problem: &Problem, drawn: impl Iterator<Item = &'a u32>, places: &mut [u32]) -> Result<BatchItems> {
    let mut batch = BatchItems::default();
    for &item in drawn {
        if places[item as usize] == ABSENT {
            places[item as usize] = batch.items.len() as u32;
            batch.items.push(item);
            batch.counts.push(0.0);
        }
        batch.counts[places[item as usize] as usize] += 1.0;
    }
    let links = (0..).zip(&batch.items).flat_map(|(place, &item)| {
        let places = &*places;
        problem
            .neighbors
            .get(item as usize)
            .iter()
            .map(move |link| (place, Hit { row: places[link.row as usize], ..*link }))
    });
    batch.links = Lists::group(batch.items.len(), links.filter(|(_, link)| link.row != ABSENT))?;
    batch.items.iter().for_each(|&item| places[item as usize] = ABSENT);
    Ok(batch)
}

/// Keeps a weighted sample without replacement: the edges with the smallest exponential keys.
fn drop_edges(problem: &Problem, epoch: usize, labels: &mut [u16], random: &mut Random) -> Result<()> {
    let kept = (labels.len() as f64 * (1.0 - problem.settings.edge_dropout)) as usize;
    if kept == labels.len() {
        return Ok(());
    }
    let by_degree = match problem.settings.edge_sampling {
        EdgeSampling::Alternating => epoch.is_multiple_of(2),
        sampling => sampling == EdgeSampling::Degree,
    };
    let degree = |node: usize| problem.adjacency.get(node).len() as f32;
    let mut keys = memory::with_capacity(labels.len())?;
    keys.extend(problem.histories.pairs().zip(0u32..).map(|((user, item), edge)| {
        let rarity =
            if by_degree { (degree(user as usize) * degree(problem.users + item as usize)).sqrt() } else { 1.0 };
        (random.sample::<f32, _>(rand_distr::Exp1) * rarity, edge)
    }));
    keys.select_nth_unstable_by(kept, |a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
    keys[kept..].iter().for_each(|&(_, edge)| labels[edge as usize] |= DROPPED);
    Ok(())
}

//! Every random choice of one epoch, drawn up front from the seed and the epoch's number.
//!
//! So both backends take the same steps, a GPU gets its whole epoch at once, and a resumed run repeats exactly.

use super::{
    problem::Problem,
    recipe::{Bpr, EdgeDropout, Ranking, Softmax},
};
use crate::{
    Result,
    base::{
        lists::Lists,
        memory,
        random::{self, Random},
        settings::EdgeSampling,
    },
    data::assortment::ABSENT,
    search::Hit,
};
use rand::{RngExt, seq::SliceRandom};
use std::iter;

/// The bit that is set in the label of an edge that is dropped for the whole epoch. Every step's number is below it.
pub const DROPPED: u16 = 0x8000;
/// The label of an edge that aggregation sees in every step of an epoch, and that is no step's target.
const NO_STEP: u16 = DROPPED - 1;
/// How often BPR draws for a negative that the user hasn't seen, before it takes any item. Without a limit, a user who
/// has seen everything would hang the epoch.
const NEGATIVE_TRIES: usize = 8;

/// Which interactions aggregation sees.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
pub enum Edges {
    #[default]
    All,
    /// All but the dropped ones.
    Kept,
    /// All but the dropped ones and those of this step, so that the model learns to predict edges that it can't see.
    Outside(u16),
}

/// [`Edges`] as two comparisons with an edge's label, which need no branch.
#[derive(Debug, Clone, Copy)]
pub struct LabelFilter {
    /// This label is hidden.
    pub hidden: u32,
    /// So are this one and all above it.
    pub limit: u32,
}

impl Edges {
    pub fn filter(self) -> LabelFilter {
        const ABOVE_EVERY_LABEL: u32 = 1 << u16::BITS;
        match self {
            Self::All => LabelFilter { hidden: ABOVE_EVERY_LABEL, limit: ABOVE_EVERY_LABEL },
            Self::Kept => LabelFilter { hidden: ABOVE_EVERY_LABEL, limit: DROPPED.into() },
            Self::Outside(step) => LabelFilter { hidden: step.into(), limit: DROPPED.into() },
        }
    }
}

impl LabelFilter {
    #[inline(always)]
    pub fn shows(self, label: u16) -> bool {
        let label = u32::from(label);
        (label != self.hidden) & (label < self.limit)
    }
}

#[derive(Debug, Default)]
pub struct Step {
    /// For a softmax, distinct and rising. For BPR, one for each interaction.
    pub users: Vec<u32>,
    /// For each of `users`, the items of the step's interactions.
    pub positives: Lists<u32>,
    /// For a softmax, shared by all users. For BPR, one for each interaction.
    pub negatives: Vec<u32>,
    pub edges: Edges,
    /// Empty without alignment over the batch.
    pub batch: BatchItems,
    pub dropout_seed: u32,
}

impl Step {
    pub fn interactions(&self) -> usize {
        self.positives.values().len()
    }

    /// The positives and then the negatives, repeats included.
    pub fn drawn_items(&self) -> impl Iterator<Item = u32> {
        self.positives.values().iter().chain(&self.negatives).copied()
    }
}

/// The distinct items of a step.
#[derive(Debug, Default)]
pub struct BatchItems {
    pub items: Vec<u32>,
    /// How often each was drawn.
    pub counts: Vec<f32>,
    /// Their neighbours within the batch, themselves included, as positions in `items`.
    pub links: Lists<Hit>,
}

#[derive(Debug, Default)]
pub struct Plan {
    /// For each edge of the adjacency: the step that it belongs to (for a softmax), and perhaps [`DROPPED`].
    pub labels: Vec<u16>,
    pub steps: Vec<Step>,
}

impl Plan {
    pub fn draw(problem: &Problem, epoch: usize) -> Result<Self> {
        let recipe = problem.recipe;
        let mut random = random::stream(recipe.seed, "epoch", epoch as u64);
        let mut labels = memory::zeroed::<u16>(problem.interactions())?;
        let mut steps = match recipe.ranking {
            Ranking::Softmax(softmax) => softmax_steps(problem, softmax, &mut labels, &mut random)?,
            Ranking::Bpr(bpr) => bpr_steps(problem, bpr, &mut random)?,
        };
        for step in &mut steps {
            step.dropout_seed = random.random();
        }
        if let Some(dropout) = recipe.edge_dropout {
            drop_edges(problem, dropout, epoch, &mut labels, &mut random)?;
        }
        Self::new(problem, labels, steps)
    }

    /// `labels` has one for each interaction. The reversed edges get the same.
    pub fn new(problem: &Problem, mut labels: Vec<u16>, steps: Vec<Step>) -> Result<Self> {
        labels.try_reserve_exact(problem.reversed_interactions.len())?;
        for &interaction in &problem.reversed_interactions {
            labels.push(labels[interaction as usize]);
        }
        Ok(Self { labels, steps })
    }
}

fn random_item(problem: &Problem, random: &mut Random) -> u32 {
    random.random_range(0..problem.items as u32)
}

/// Deals the interactions evenly among the steps, and labels each with its step.
fn softmax_steps(problem: &Problem, softmax: Softmax, labels: &mut [u16], random: &mut Random) -> Result<Vec<Step>> {
    let step_count = softmax.steps.min(labels.len());
    for (interaction, label) in labels.iter_mut().enumerate() {
        *label = (interaction % step_count) as u16;
    }
    labels.shuffle(random);
    let mut has_target = vec![false; step_count];
    for (interaction, label) in labels.iter_mut().enumerate() {
        let chance = problem.weights.target_chance(interaction);
        // A step's first interaction is always a target, so that no step is empty.
        let is_first = !std::mem::replace(&mut has_target[usize::from(*label)], true);
        if chance < 1.0 && !is_first && random.random::<f32>() >= chance {
            *label = NO_STEP;
        }
    }
    let labelled = labels.iter().zip(problem.histories.pairs()).filter(|&(&label, _)| label != NO_STEP);
    let pairs_by_step = Lists::group(step_count, labelled.map(|(&step, (user, item))| (step.into(), [user, item])))?;

    let mut steps = Vec::new();
    for (label, pairs) in (0..).zip(pairs_by_step.iter()) {
        let negatives = memory::collect((0..softmax.negatives).map(|_| random_item(problem, random)))?;
        steps.push(softmax_step(label, pairs, negatives)?);
    }
    Ok(steps)
}

/// `pairs` are the `[user, item]` of the interactions with this label, sorted by user.
pub fn softmax_step(label: u16, pairs: &[[u32; 2]], negatives: Vec<u32>) -> Result<Step> {
    let mut step = Step { negatives, edges: Edges::Outside(label), ..Step::default() };
    step.users.try_reserve(pairs.len())?;
    let mut items = Vec::new();
    for same_user in pairs.chunk_by(|[user, _], [next_user, _]| user == next_user) {
        let [user, _] = same_user[0];
        items.clear();
        items.extend(same_user.iter().map(|&[_, item]| item));
        step.users.push(user);
        step.positives.push(&items)?;
    }
    Ok(step)
}

/// Shuffles the interactions, and cuts them into batches.
fn bpr_steps(problem: &Problem, bpr: Bpr, random: &mut Random) -> Result<Vec<Step>> {
    let mut pairs = memory::with_capacity(problem.interactions())?;
    pairs.extend(problem.histories.pairs().map(|(user, item)| [user, item]));
    pairs.shuffle(random);

    let mut builder = BprStepBuilder::new(problem)?;
    let mut steps = Vec::new();
    for batch in pairs.chunks(bpr.batch) {
        let negatives = memory::collect(batch.iter().map(|&[user, _]| unseen_item(problem, user, random)))?;
        steps.push(builder.step(batch, negatives)?);
    }
    Ok(steps)
}

fn unseen_item(problem: &Problem, user: u32, random: &mut Random) -> u32 {
    let seen = problem.histories.get(user as usize);
    for _ in 0..NEGATIVE_TRIES {
        let item = random_item(problem, random);
        if seen.binary_search(&item).is_err() {
            return item;
        }
    }
    random_item(problem, random)
}

pub struct BprStepBuilder<'a> {
    problem: &'a Problem<'a>,
    /// Each item's position among the current step's distinct items. Between steps, all are `ABSENT`.
    positions: Vec<u32>,
}

impl<'a> BprStepBuilder<'a> {
    pub fn new(problem: &'a Problem<'a>) -> Result<Self> {
        let positions = memory::collect(iter::repeat_n(ABSENT, problem.items))?;
        Ok(Self { problem, positions })
    }

    /// `pairs` are the `[user, item]` of the step's interactions, and `negatives` has one item for each.
    pub fn step(&mut self, pairs: &[[u32; 2]], negatives: Vec<u32>) -> Result<Step> {
        let mut step = Step { negatives, edges: Edges::Kept, ..Step::default() };
        step.users.try_reserve(pairs.len())?;
        for &[user, item] in pairs {
            step.users.push(user);
            step.positives.push(&[item])?;
        }
        if self.problem.recipe.alignment.is_some() {
            step.batch = self.batch_items(&step)?;
        }
        Ok(step)
    }

    fn batch_items(&mut self, step: &Step) -> Result<BatchItems> {
        let mut batch = BatchItems::default();
        let most = self.problem.items.min(2 * step.interactions());
        batch.items.try_reserve(most)?;
        batch.counts.try_reserve(most)?;
        for item in step.drawn_items() {
            let position = &mut self.positions[item as usize];
            if *position == ABSENT {
                *position = batch.items.len() as u32;
                batch.items.push(item);
                batch.counts.push(0.0);
            }
            batch.counts[*position as usize] += 1.0;
        }

        let mut links = Vec::new();
        for &item in &batch.items {
            links.clear();
            for neighbor in self.problem.neighbors.get(item as usize) {
                let position = self.positions[neighbor.row as usize];
                if position != ABSENT {
                    links.push(Hit { row: position, score: neighbor.score });
                }
            }
            batch.links.push(&links)?;
        }

        for &item in &batch.items {
            self.positions[item as usize] = ABSENT;
        }
        Ok(batch)
    }
}

/// Marks a share of the interactions as [`DROPPED`].
///
/// Those that stay are a weighted sample without replacement: each draws an exponential key, divided by its weight, and
/// the smallest keys win. LayerGCN's DegreeDrop weighs an edge as Â does, so that edges of popular nodes go first.
fn drop_edges(
    problem: &Problem,
    dropout: EdgeDropout,
    epoch: usize,
    labels: &mut [u16],
    random: &mut Random,
) -> Result<()> {
    let kept = (labels.len() as f64 * (1.0 - dropout.share)) as usize;
    if kept == labels.len() {
        return Ok(());
    }
    let by_degree = match dropout.sampling {
        EdgeSampling::Alternating => epoch.is_multiple_of(2),
        EdgeSampling::Degree => true,
        EdgeSampling::Uniform => false,
    };
    let degree = |node: usize| problem.adjacency.get(node).len() as f32;

    let mut keys = memory::with_capacity(labels.len())?;
    for (interaction, (user, item)) in (0u32..).zip(problem.histories.pairs()) {
        let mut key: f32 = random.sample(rand_distr::Exp1);
        if by_degree {
            key *= (degree(user as usize) * degree(problem.item_node(item))).sqrt();
        }
        keys.push(SamplingKey { key, interaction });
    }
    keys.select_nth_unstable_by(kept, |a, b| a.key.total_cmp(&b.key).then(a.interaction.cmp(&b.interaction)));
    for dropped in &keys[kept..] {
        labels[dropped.interaction as usize] |= DROPPED;
    }
    Ok(())
}

struct SamplingKey {
    key: f32,
    interaction: u32,
}

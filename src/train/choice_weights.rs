//! How much each interaction counts while the vectors are learned.

use crate::{
    Result,
    base::memory,
    data::{clock, log::Choices},
};

/// In the graph, a choice fades by this half-life, in windows, down to this share of its weight. So a vector leans towards
/// what is recent, and an item that has stopped selling still has one.
const HALF_LIFE: f32 = 2.0;
const LASTING_SHARE: f32 = 0.2;
/// Choices fade only if their items explain this share of how much they would. With shuffled times that is none.
const LEAST_DRIFT: f64 = 0.02;

/// Each has a number for each interaction, or is empty if all are one.
#[derive(Default)]
pub struct ChoiceWeights {
    in_graph: Vec<f32>,
    /// The chance of being among an epoch's targets.
    target_chances: Vec<f32>,
}

fn unless_all_one(values: impl ExactSizeIterator<Item = f32> + Clone) -> Result<Vec<f32>> {
    if values.clone().all(|value| value == 1.0) { Ok(Vec::new()) } else { memory::collect(values) }
}

fn faded(age: f32) -> f32 {
    LASTING_SHARE + (1.0 - LASTING_SHARE) * clock::decay(age, HALF_LIFE)
}

/// Whether some items are chosen later than others, beyond chance. It compares the variance within items with that of all.
fn tastes_drift(choices: &Choices, item_count: usize) -> Result<bool> {
    let mut counts = memory::zeroed::<f64>(item_count)?;
    let mut sums = memory::zeroed::<f64>(item_count)?;
    let mut squares = 0.0;
    for (&item, &age) in choices.items.values().iter().zip(&choices.ages) {
        let value = f64::from(faded(age));
        counts[item as usize] += 1.0;
        sums[item as usize] += value;
        squares += value * value;
    }
    let count = choices.ages.len() as f64;
    let chosen_items = || counts.iter().zip(&sums).filter(|&(&count, _)| count > 0.0);
    let explained: f64 = chosen_items().map(|(count, sum)| sum * sum / count).sum();
    let within_items = (squares - explained) / (count - chosen_items().count() as f64);
    let of_all = (squares - sums.iter().sum::<f64>().powi(2) / count) / (count - 1.0);
    Ok(within_items < (1.0 - LEAST_DRIFT) * of_all)
}

impl ChoiceWeights {
    pub fn new(choices: &Choices, item_count: usize) -> Result<Self> {
        let fades = choices.ages.iter().any(|&age| age > 0.0) && tastes_drift(choices, item_count)?;
        let in_graph = |(&strength, &age): (&f32, &f32)| if fades { strength * faded(age) } else { strength };
        Ok(Self {
            in_graph: unless_all_one(choices.strengths.iter().zip(&choices.ages).map(in_graph))?,
            target_chances: unless_all_one(choices.strengths.iter().map(|strength| strength.min(1.0)))?,
        })
    }

    pub fn target_chance(&self, interaction: usize) -> f32 {
        self.target_chances.get(interaction).copied().unwrap_or(1.0)
    }

    /// For the interactions in order, and then for those in `reversed`.
    pub fn of_edges(&self, reversed: &[u32]) -> Result<Vec<f32>> {
        let mut weights = memory::with_capacity(2 * self.in_graph.len())?;
        weights.extend(&self.in_graph);
        weights.extend(reversed.iter().filter_map(|&interaction| self.in_graph.get(interaction as usize)));
        Ok(weights)
    }
}

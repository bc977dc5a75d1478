//! Everything that training reads, as the caller gave it.

use super::{
    features::{Features, NeighborLists},
    ids::{Id, IdList, Ids},
};
use crate::{
    Result,
    base::{limits, memory},
    ensure,
};
use std::sync::Arc;

/// Interactions from one source, which numbers its users and items by itself.
#[derive(Debug, Default)]
pub struct Interactions {
    pub(crate) users: Ids,
    pub(crate) items: Ids,
    /// Each interaction as a row of `users` and a row of `items`, in the order given and with any repeats.
    pub(crate) pairs: Vec<(u32, u32)>,
    /// One for each pair, if known. Only their order matters; files give microseconds since 1970.
    pub(crate) times: Option<Vec<i64>>,
    /// The least rating that was let in, if they came from a file whose ratings were filtered.
    pub(crate) min_rating: Option<f64>,
}

impl Interactions {
    /// The lists run in parallel: `users[i]` chose `items[i]` at `times[i]`.
    pub fn new(users: IdList, items: IdList, times: Option<&[i64]>) -> Result<Self> {
        let count = users.len();
        ensure!(items.len() == count, InvalidArgument, "there are {count} users but {} items", items.len());
        if let Some(times) = times {
            ensure!(times.len() == count, InvalidArgument, "there are {count} interactions but {} times", times.len());
        }
        check_interaction_count(count)?;

        let mut interactions = Self { pairs: memory::with_capacity(count)?, ..Self::default() };
        if let Some(times) = times {
            interactions.times = Some(memory::collect(times.iter().copied())?);
        }
        for (index, (user, item)) in users.iter().zip(items.iter()).enumerate() {
            interactions.push(user, item).map_err(|error| error.at(format_args!("interaction {index}")))?;
        }
        Ok(interactions)
    }

    pub fn len(&self) -> usize {
        self.pairs.len()
    }

    pub fn is_empty(&self) -> bool {
        self.pairs.is_empty()
    }

    /// Each user and item, in the order given.
    pub fn iter(&self) -> impl Iterator<Item = (Id<'_>, Id<'_>)> {
        self.pairs.iter().map(|&(user, item)| (self.users.id(user), self.items.id(item)))
    }

    #[inline]
    pub(crate) fn push(&mut self, user: Id, item: Id) -> Result<()> {
        ensure!(
            self.pairs.len() < limits::INTERACTIONS,
            Limit,
            "there are more than {} interactions",
            limits::INTERACTIONS
        );
        let user = self.users.intern(user).map_err(|error| error.at("user"))?;
        let item = self.items.intern(item).map_err(|error| error.at("item"))?;
        self.pairs.try_reserve(1)?;
        self.pairs.push((user, item));
        Ok(())
    }
}

fn check_interaction_count(count: usize) -> Result<()> {
    let limit = limits::INTERACTIONS;
    ensure!(count <= limit, Limit, "there are {count} interactions; the limit is {limit}");
    Ok(())
}

/// What a set of interactions is for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Part {
    Train,
    Valid,
    Test,
}

/// Interactions, features and neighbour lists, for pruning, training or evaluating.
#[derive(Debug, Default)]
pub struct Dataset {
    interactions: Vec<(Part, Interactions)>,
    features: Vec<Arc<Features>>,
    neighbors: Vec<Arc<NeighborLists>>,
}

impl Dataset {
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds to a part; it may be called many times.
    pub fn add_interactions(&mut self, part: Part, interactions: Interactions) -> Result<()> {
        self.add_parts(vec![(part, interactions)])
    }

    /// Adds all of `parts`, or on an error none.
    pub(crate) fn add_parts(&mut self, parts: Vec<(Part, Interactions)>) -> Result<()> {
        let total = self.interactions.iter().chain(&parts).map(|(_, interactions)| interactions.len()).sum();
        check_interaction_count(total)?;
        self.interactions.extend(parts);
        Ok(())
    }

    pub fn add_features(&mut self, features: impl Into<Arc<Features>>) -> Result<()> {
        let features = features.into();
        check_new_modality(features.name(), self.features.iter().map(|known| known.name()))?;
        self.features.push(features);
        Ok(())
    }

    /// Lists named like a set of features stand in for that modality's neighbour search.
    pub fn add_neighbors(&mut self, lists: impl Into<Arc<NeighborLists>>) -> Result<()> {
        let lists = lists.into();
        check_new_modality(lists.name(), self.neighbors.iter().map(|known| known.name()))?;
        self.neighbors.push(lists);
        Ok(())
    }

    /// Every source that was added to `part`, in the order added.
    pub fn interactions(&self, part: Part) -> impl Iterator<Item = &Interactions> + Clone {
        let in_part = self.interactions.iter().filter(move |(source_part, _)| *source_part == part);
        in_part.map(|(_, interactions)| interactions)
    }

    pub(crate) fn min_rating(&self) -> Option<f64> {
        self.interactions(Part::Train).find_map(|interactions| interactions.min_rating)
    }

    pub fn features(&self) -> &[Arc<Features>] {
        &self.features
    }

    pub fn neighbors(&self) -> &[Arc<NeighborLists>] {
        &self.neighbors
    }
}

/// Fails unless there is room for another modality, and its name is not among `taken`.
fn check_new_modality<'a>(name: &str, mut taken: impl ExactSizeIterator<Item = &'a str>) -> Result<()> {
    ensure!(taken.len() < limits::MODALITIES, Limit, "there are more than {} modalities", limits::MODALITIES);
    ensure!(taken.all(|known| known != name), InvalidArgument, "the modality {name:?} is given twice");
    Ok(())
}

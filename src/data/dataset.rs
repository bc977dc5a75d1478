//! Everything that training reads, as the caller gave it.

use super::{
    catalog::Catalog,
    features::{Features, NeighborLists},
    interactions::{Interactions, check_interaction_count},
};
use crate::{Result, base::limits, ensure};
use std::sync::Arc;

/// What a set of interactions is for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Part {
    Train,
    Valid,
    Test,
}

/// Interactions, a catalog, features and neighbour lists, for pruning, training or evaluating.
#[derive(Debug, Default)]
pub struct Dataset {
    interactions: Vec<(Part, Interactions)>,
    catalog: Option<Arc<Catalog>>,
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

    /// Gives the dataset its one product table, whose columns become modalities and attributes.
    pub fn add_catalog(&mut self, catalog: impl Into<Arc<Catalog>>) -> Result<()> {
        ensure!(self.catalog.is_none(), InvalidArgument, "the dataset has a catalog already");
        self.catalog = Some(catalog.into());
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

    pub fn catalog(&self) -> Option<&Catalog> {
        self.catalog.as_deref()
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

//! The pruned graph, with what it was made from.

use super::{
    Neighborhoods, neighbors, prune,
    sparse::{self, Sparse},
    weights,
};
use crate::{
    Dataset, Ids, Options, Result,
    base::{job::Job, memory, settings::Settings},
    data::assortment::{self, ABSENT, Assortment},
    ensure,
};
use std::collections::BTreeMap;

/// The options that say how neighbourhoods become a pruned graph, beside `weight.*`.
pub const PRUNING_OPTIONS: [&str; 4] = ["keep", "pruning", "marginals", "corruption"];

/// The graph before and after pruning. It is immutable, and threads may share it.
#[derive(Debug, Clone)]
pub struct ItemGraph {
    pub(crate) items: Ids,
    /// What the graph was fused from. Empty if only its edges were given.
    pub(crate) modalities: Vec<Neighborhoods>,
    /// The graph's options that the caller set, and always `neighbors`. Empty if only its edges were given.
    pub(crate) options: BTreeMap<String, String>,
    pub(crate) pruned: Sparse,
}

fn is_weight(key: &str) -> bool {
    key.starts_with("weight.")
}

fn own_options(settings: &Settings) -> BTreeMap<String, String> {
    let mut options = settings.given.clone();
    options.retain(|key, _| is_weight(key) || PRUNING_OPTIONS.contains(&key.as_str()));
    options.insert("neighbors".into(), settings.neighbors.to_string());
    options
}

impl ItemGraph {
    /// Fuses the neighbourhoods of `items` by their weights, and prunes the result.
    pub(crate) fn new(items: Ids, modalities: Vec<Neighborhoods>, job: &Job) -> Result<Self> {
        let mut fused = sparse::from_edges(items.len(), std::iter::empty())?;
        for modality in modalities.iter().filter(|modality| modality.weight > 0.0) {
            let weight = modality.weight / modality.size as f64;
            let edges = modality.lists.pairs().map(|(row, other)| (row, other.row, weight));
            fused = sparse::sum(&fused, &sparse::from_edges(items.len(), edges)?)?;
        }
        let pruned = prune::prune(&prune::corrupt(fused, job)?, job)?;
        Ok(Self { items, modalities, options: own_options(&job.settings), pruned })
    }

    /// The graph of a dataset's content alone, whose modalities can only have the weights that the caller gave.
    pub(crate) fn from_content(dataset: &Dataset, finder: &neighbors::Finder, job: &Job) -> Result<Self> {
        let assortment = Assortment::new(dataset, assortment::listed_items(dataset)?, Vec::new(), None, job)?;
        let has_content = !assortment.modalities.is_empty();
        ensure!(
            has_content,
            BadInput,
            "pruning needs features that differ between items, a catalog with text or labels, or neighbour lists"
        );
        weights::check_names(dataset, &assortment, &[], &job.settings)?;
        let mut modalities = neighbors::of_assortment(&assortment, job.settings.neighbors, None, finder, job)?;
        weights::set_given(&mut modalities, &job.settings)?;
        Self::new(assortment.items, modalities, job)
    }

    pub fn item_count(&self) -> usize {
        self.items.len()
    }

    pub fn item_id(&self, row: u32) -> Option<&[u8]> {
        ((row as usize) < self.items.len()).then(|| self.items.name(row))
    }

    pub fn edge_count(&self) -> usize {
        self.pruned.nnz()
    }

    /// The pruned edges as rows and a weight, by item and then by neighbour.
    pub fn edges(&self) -> impl Iterator<Item = (u32, u32, f64)> + Clone {
        sparse::edges(&self.pruned)
    }

    /// A training's options, and this graph's where the training sets none. The weights count as one option.
    pub(crate) fn complete(&self, options: &Options) -> Result<Options> {
        let sets_weights = options.pairs().any(|(key, _)| is_weight(key));
        let mut completed = options.clone();
        for (key, value) in &self.options {
            let is_set = if is_weight(key) { sets_weights } else { options.pairs().any(|(set, _)| set == key) };
            if !is_set {
                completed.set(key, value)?;
            }
        }
        Ok(completed)
    }

    /// The row in `items` of each of the graph's items, or [`ABSENT`].
    pub(crate) fn rows_in(&self, items: &Ids, job: &Job) -> Result<Vec<u32>> {
        let rows = memory::collect(self.items.iter().map(|id| items.row(id).unwrap_or(ABSENT)))?;
        let count = rows.len();
        let unknown = rows.iter().filter(|&&row| row == ABSENT).count();
        ensure!(count == 0 || unknown < count, Mismatch, "none of the graph's {count} items is in the dataset");
        if unknown > 0 {
            job.warn(format!(
                "{unknown} of the graph's {count} items are not in the dataset; their edges are left out"
            ))?;
        }
        Ok(rows)
    }

    /// Only the edges, among other items. `rows` gives each of this graph's items its row there, or [`ABSENT`].
    pub(crate) fn edges_among(&self, items: Ids, rows: &[u32]) -> Result<Self> {
        let pruned = sparse::renumbered(&self.pruned, rows, items.len())?;
        Ok(Self { items, modalities: Vec::new(), options: BTreeMap::new(), pruned })
    }

    /// A graph of only these edges.
    pub(crate) fn from_edges(items: Ids, edges: impl Iterator<Item = (u32, u32, f64)> + Clone) -> Result<Self> {
        let pruned = sparse::from_edges(items.len(), edges)?;
        Ok(Self { items, modalities: Vec::new(), options: BTreeMap::new(), pruned })
    }
}

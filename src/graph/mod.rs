//! The item graph: neighbours in each modality, their fusion, and its pruning. Also items' co-occurrence.

pub mod co_occurrence;
mod file;
pub mod neighbors;
mod prune;
pub mod sparse;

pub use neighbors::Neighborhoods;

use crate::{
    Id, Ids, Result,
    base::{job::Job, settings::Settings},
    data::catalog::{ABSENT, Catalog},
    ensure,
};
use sparse::Sparse;

/// The graph before and after pruning. It is immutable, and threads may share it.
#[derive(Debug, Clone)]
pub struct ItemGraph {
    pub(crate) items: Ids,
    /// What the graph was fused from; empty if it was read from a file.
    pub(crate) modalities: Vec<Neighborhoods>,
    /// The options that it was built with.
    pub(crate) settings: Settings,
    pub(crate) fused: Sparse,
    pub(crate) pruned: Sparse,
}

impl ItemGraph {
    /// Fuses and prunes the neighbourhoods of `items`.
    pub(crate) fn new(items: Ids, modalities: Vec<Neighborhoods>, job: &Job) -> Result<Self> {
        let total: f64 = modalities.iter().map(|modality| modality.weight).sum();
        let mut fused = Sparse::zero((items.len(), items.len()));
        for modality in modalities.iter().filter(|modality| modality.weight > 0.0) {
            let weight = modality.weight / total / modality.size as f64;
            fused = &fused
                + &sparse::from_edges(
                    items.len(),
                    modality.lists.pairs().map(|(row, other)| (row, other.row, weight)),
                )?;
        }
        let fused = prune::corrupt(fused, job)?;
        Ok(Self { pruned: prune::prune(&fused, job)?, items, modalities, settings: job.settings.clone(), fused })
    }

    pub(crate) fn build(catalog: &Catalog, finder: &neighbors::Finder, job: &Job) -> Result<Self> {
        Self::new(
            catalog.items.clone(),
            neighbors::of_catalog(&catalog.modalities, &catalog.items, None, finder, job)?,
            job,
        )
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

    /// The same graph over `items`, without the edges of items that aren't there.
    pub(crate) fn onto(&self, items: &Ids, job: &Job) -> Result<Self> {
        let rows: Vec<u32> = self.items.iter().map(|id: Id| items.row(id).unwrap_or(ABSENT)).collect();
        let unknown = rows.iter().filter(|&&row| row == ABSENT).count();
        ensure!(
            rows.is_empty() || unknown < rows.len(),
            Mismatch,
            "none of the graph's {unknown} items is in the dataset"
        );
        if unknown > 0 {
            job.warn(format!(
                "{unknown} of the graph's {} items are not in the dataset; their edges are left out",
                rows.len()
            ))?;
        }
        let moved = |graph: &Sparse| {
            let edges =
                sparse::edges(graph).map(|(row, other, weight)| (rows[row as usize], rows[other as usize], weight));
            sparse::from_edges(items.len(), edges.filter(|edge| edge.0 != ABSENT && edge.1 != ABSENT))
        };
        let modalities =
            self.modalities.iter().map(|modality| modality.renumbered(&rows, items.len())).collect::<Result<_>>()?;
        Ok(Self {
            items: items.clone(),
            modalities,
            settings: self.settings.clone(),
            fused: moved(&self.fused)?,
            pruned: moved(&self.pruned)?,
        })
    }
}

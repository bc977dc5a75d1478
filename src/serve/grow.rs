//! Adding items to a model without training.

use super::{
    Model,
    embed::NewItems,
    merge::{self, AddedItem},
};
use crate::{
    Features, Ids, Options, Result,
    base::{job::Job, limits, lists::Lists, memory},
    ensure,
    model::artifact::{Artifact, lineage_token},
    search::Hit,
};

impl Model {
    /// A new model with these items too, which shares its storage with this one. An id that is already there keeps its
    /// row, its popularity and the evidence of its interactions, and gets a new vector.
    pub fn add_items(&self, features: &[&Features], options: &Options) -> Result<Self> {
        for given in features {
            // Row numbers would silently replace the first items of a numbered catalog.
            let name = given.name();
            ensure!(
                given.ids().is_some(),
                InvalidArgument,
                "the features {name:?} have no item ids, which adding needs"
            );
        }
        Job::run(options, |job| {
            let artifact = self.grown(&NewItems::new(features)?, job)?;
            Ok(Self { artifact, isa: self.isa, spares: self.spares.clone() })
        })
    }

    fn grown(&self, items: &NewItems, job: &Job) -> Result<Artifact> {
        let old = &self.artifact;
        let count = items.ids.len();
        ensure!(old.item_count() + count <= limits::ROWS, Limit, "a model holds at most {} items", limits::ROWS);
        let placed = self.place(items, job)?;
        let (rows, new_ids) = assign_rows(old, &items.ids)?;
        let links = links_to_anchors(old, &rows, &placed.anchors)?;
        let added = (0..count).map(|at| AddedItem {
            row: rows[at],
            id: items.ids.id(at as u32),
            vector: placed.items.vectors.row(at),
            bias: placed.items.biases.get(at).copied(),
            links: links.get(at),
        });
        let segments = merge::with_items(old, memory::collect(added)?, job)?;

        let mut lineage = old.lineage.to_vec();
        if !new_ids.is_empty() {
            lineage.push(lineage_token(&new_ids, lineage[lineage.len() - 1]));
        }
        let mut metadata = old.metadata.clone();
        metadata.extend(job.settings.metadata.clone());
        job.note(format!("{} items added, {} replaced", new_ids.len(), count - new_ids.len()))?;
        Ok(Artifact::new(old.trained.clone(), segments, lineage.into(), metadata))
    }
}

/// Each item's row, and the ids that the model didn't have.
fn assign_rows(old: &Artifact, ids: &Ids) -> Result<(Vec<u32>, Ids)> {
    let mut rows = memory::with_capacity(ids.len())?;
    let mut new_ids = Ids::default();
    for id in ids.iter() {
        rows.push(match old.item_row(id) {
            Some(row) => row,
            None => old.item_count() as u32 + new_ids.intern(id)?,
        });
    }
    Ok((rows, new_ids))
}

fn links_to_anchors(old: &Artifact, rows: &[u32], anchors: &Lists<Hit>) -> Result<Lists<Hit>> {
    let weights = old.trained.placer.as_ref().map(|placer| placer.link_weights).unwrap_or_default();
    let mut all = Lists::default();
    let mut links = Vec::new();
    for (&row, anchors) in rows.iter().zip(anchors.iter()) {
        links.clear();
        // An item that is replaced finds itself among its anchors.
        for (rank, anchor) in anchors.iter().filter(|anchor| anchor.row != row).enumerate() {
            let score = weights.between(rank, old.trained.popularity.counts[anchor.row as usize]);
            if score > 0.0 {
                links.push(Hit { row: anchor.row, score });
            }
        }
        all.push(&links)?;
    }
    Ok(all)
}

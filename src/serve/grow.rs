//! Adding items to a model, and changing their attributes, without training.

use super::{
    Model, crowds,
    embed::NewItems,
    merge::{self, AddedItem},
};
use crate::{
    Catalog, Features, Id, Ids, Options, Result,
    base::{job::Job, limits, lists::Lists, memory},
    data::{assortment::ABSENT, catalog::Schema},
    ensure,
    kernels::float,
    model::{
        artifact::{Artifact, lineage_token},
        exposure::Exposure,
        placement,
        segment::Standing,
    },
};

impl Model {
    /// A new model with these items too, which shares its storage with this one. An id that is already there keeps its
    /// row, its popularity and the evidence of its interactions, and gets a new vector.
    pub fn add_items(&self, features: &[&Features], options: &Options) -> Result<Self> {
        check_ids(features)?;
        Job::run(options, |job| Ok(self.successor(self.grown(&NewItems::new(features)?, job)?, job)))
    }

    /// A new model that has the catalog's values, and shares its storage with this one.
    ///
    /// An item that the model knows gets the values of the columns that are given, and keeps its vector. Any other is
    /// added, if the catalog has the text or the labels that the model was trained on. `features` are as in
    /// [`Self::add_items`], and may be empty.
    pub fn add_catalog(&self, catalog: &Catalog, features: &[&Features], options: &Options) -> Result<Self> {
        check_ids(features)?;
        Job::run(options, |job| {
            let schema = Schema::of(catalog, &self.artifact.attributes.schema, job)?;
            let made = self.features_from(catalog, features, job)?;
            let all: Vec<&Features> = features.iter().copied().chain(&made).collect();
            let mut artifact =
                if all.is_empty() { self.artifact.clone() } else { self.grown(&NewItems::new(&all)?, job)? };

            let rows = memory::collect(catalog.items().iter().map(|id| artifact.item_row(id).unwrap_or(ABSENT)))?;
            report_skipped(catalog, &rows, job)?;
            artifact.attributes = artifact.attributes.updated(catalog, &schema, &rows, job)?;
            Ok(self.successor(artifact, job))
        })
    }

    fn successor(&self, mut artifact: Artifact, job: &Job) -> Self {
        artifact.metadata.extend(job.settings.metadata.clone());
        Self { artifact, isa: self.isa, spares: self.spares.clone() }
    }

    /// The modalities that the catalog has columns for, of those of its items that get a vector.
    fn features_from(&self, catalog: &Catalog, given: &[&Features], job: &Job) -> Result<Vec<Features>> {
        let is_given = |id: Id| given.iter().filter_map(|features| features.ids()).any(|ids| ids.row(id).is_some());
        let gets_a_vector = |id: Id| self.item_row(id).is_none() || is_given(id);
        let items = catalog.items();
        let rows: Vec<u32> = (0..items.len() as u32).filter(|&row| gets_a_vector(items.id(row))).collect();
        let mut made = Vec::new();
        for text in self.artifact.trained.placer.iter().flat_map(|placer| &placer.content.transforms.texts) {
            if !rows.is_empty() && text.sources.iter().any(|source| catalog.column(&source.column).is_some()) {
                made.push(text.apply(catalog, &rows, job)?);
            }
        }
        Ok(made)
    }

    fn grown(&self, items: &NewItems, job: &Job) -> Result<Artifact> {
        let old = &self.artifact;
        let count = items.ids.len();
        ensure!(old.item_count() + count <= limits::ROWS, Limit, "a model holds at most {} items", limits::ROWS);
        let mut placed = self.place(items, job)?;
        let (rows, new_ids) = assign_rows(old, &items.ids)?;

        let trained = &old.trained;
        let unit = trained.record.score_unit();
        let placer = trained.placer.as_ref().filter(|_| !placed.is_as_given);
        let link_weights = placer.map(|placer| placer.link_weights).unwrap_or_default();
        let mut links = Lists::default();
        let mut standings = memory::with_capacity(count)?;
        for (at, (&row, anchors)) in rows.iter().zip(placed.anchors.iter()).enumerate() {
            // An item that has sold has earned its place already.
            let newcomer = placer.filter(|_| trained.popularity.users(row) == 0);
            let exposure = newcomer.map_or_else(Exposure::default, |placer| placer.exposures.added);
            float::scale(placed.items.vectors.row_mut(at), exposure.taste);
            let anchor = newcomer.map_or(ABSENT, |_| placement::nearest_anchor(anchors));
            standings
                .extend(placed.items.biases.get(at).map(|&bias| Standing { anchor, bias: exposure.bias(bias, unit) }));
            // An item that is replaced finds itself among its anchors.
            let others = anchors.iter().map(|anchor| anchor.row).filter(|&anchor| anchor != row);
            links.push(&link_weights.links(others, &trained.popularity.counts, exposure.links).collect::<Vec<_>>())?;
        }
        let added = (0..count).map(|at| AddedItem {
            row: rows[at],
            id: items.ids.id(at as u32),
            vector: placed.items.vectors.row(at),
            standing: standings.get(at).copied(),
            links: links.get(at),
        });
        let segments = merge::with_items(old, memory::collect(added)?, job)?;

        let mut lineage = old.lineage.to_vec();
        if !new_ids.is_empty() {
            lineage.push(lineage_token(&new_ids, old.last_token()));
        }
        job.note(format!("{} items added, {} replaced", new_ids.len(), count - new_ids.len()))?;
        let mut artifact = Artifact::new(old.trained.clone(), segments, lineage.into(), old.metadata.clone());
        artifact.attributes = old.attributes.clone();
        crowds::recount(&mut artifact)?;
        Ok(artifact)
    }
}

/// Row numbers would silently replace the first items of a numbered catalog.
fn check_ids(features: &[&Features]) -> Result<()> {
    for given in features {
        let name = given.name();
        ensure!(given.ids().is_some(), InvalidArgument, "the features {name:?} have no item ids, which adding needs");
    }
    Ok(())
}

/// `rows` are the model's for the catalog's items.
fn report_skipped(catalog: &Catalog, rows: &[u32], job: &Job) -> Result<()> {
    let Some(first) = rows.iter().position(|&row| row == ABSENT) else { return Ok(()) };
    let skipped = rows.iter().filter(|&&row| row == ABSENT).count();
    let text = format!(
        "{skipped} of the catalog's {} items, such as \"{}\", are not in the model, and can't be added without the text, labels or features that it was trained on",
        rows.len(),
        catalog.items().id(first as u32)
    );
    ensure!(skipped < rows.len(), Mismatch, "{text}");
    job.warn(text)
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

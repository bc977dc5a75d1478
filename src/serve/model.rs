//! A model, and looking into it.

use super::{
    Query,
    scratch::{Scratch, Spares},
};
use crate::{
    Dataset, Id, Options, Part, Result,
    base::{job::Job, settings::Role},
    data::clock,
    kernels::Isa,
    model::{artifact::Artifact, dynamics::Dynamics, record::Record, repeats},
};
use std::{collections::BTreeMap, path::Path, sync::Arc};

/// A trained model. It is immutable, and any number of threads may query it at once.
#[derive(Debug)]
pub struct Model {
    pub(crate) artifact: Artifact,
    pub(super) isa: Isa,
    pub(super) spares: Arc<Spares>,
}

impl Model {
    pub(crate) fn new(artifact: Artifact, job: &Job) -> Result<Self> {
        Ok(Self { artifact, isa: job.settings.isa()?, spares: Arc::default() })
    }

    pub fn load(path: impl AsRef<Path>, options: &Options) -> Result<Self> {
        let path = path.as_ref();
        Job::run(options, |job| Self::new(Artifact::load(path, job)?, job))
    }

    /// Whatever happens meanwhile, `path` holds either the previous file or the whole new one.
    pub fn save(&self, path: impl AsRef<Path>, options: &Options) -> Result<()> {
        let path = path.as_ref();
        Job::run(options, |job| self.artifact.save(path, job))
    }

    /// As [`Dataset::read_interactions`], with ratings counting as they did in this model's training.
    pub fn read_interactions(&self, dataset: &mut Dataset, part: Part, path: &Path, options: &Options) -> Result<()> {
        let min_rating = self.record().options.get("min_rating").and_then(|least| least.parse().ok());
        dataset.read_rated(part, path, min_rating, options)
    }

    /// Runs `work` with one of the model's own scratches, for callers that keep none.
    pub fn with_scratch<T>(&self, work: impl FnOnce(&mut Scratch) -> T) -> T {
        self.spares.lend(work)
    }

    /// The length of a user's or an item's vector.
    pub fn width(&self) -> usize {
        self.artifact.served().width(self.artifact.width())
    }

    /// Removed items keep their rows, and so count too.
    pub fn item_count(&self) -> usize {
        self.artifact.item_count()
    }

    pub fn user_count(&self) -> usize {
        self.artifact.users.count()
    }

    pub fn item_row<'a>(&self, id: impl Into<Id<'a>>) -> Option<u32> {
        self.artifact.item_row(id.into())
    }

    pub fn user_row<'a>(&self, id: impl Into<Id<'a>>) -> Option<u32> {
        let users = &self.artifact.users;
        users.slot(id.into()).map(|slot| users.row_of(slot))
    }

    #[inline]
    pub fn item_id(&self, row: u32) -> Option<&[u8]> {
        ((row as usize) < self.item_count()).then(|| self.artifact.item_id(row))
    }

    /// Whether an update has removed the item.
    pub fn is_removed(&self, row: u32) -> bool {
        self.artifact.is_removed(row)
    }

    /// Whether a catalog has given the model a column of titles.
    pub fn has_titles(&self) -> bool {
        self.artifact.attributes.schema.names_with(Role::Title).next().is_some()
    }

    /// Empty if the catalog gave the item none.
    pub fn item_title(&self, row: u32) -> Option<&[u8]> {
        ((row as usize) < self.item_count()).then(|| self.artifact.attributes.titles.get(row))
    }

    pub fn user_id(&self, row: u32) -> Option<&[u8]> {
        let users = &self.artifact.users;
        users.slot_of(row).map(|slot| users.id(slot))
    }

    /// Its dot product with a user's vector is the item's score, but for the links from the user's history.
    pub fn item_vector(&self, row: u32) -> Option<Vec<f32>> {
        let artifact = &self.artifact;
        ((row as usize) < self.item_count()).then(|| artifact.served().item(artifact.vector(row), artifact.bias(row)))
    }

    pub fn user_vector(&self, row: u32) -> Option<Vec<f32>> {
        let query = Query::user(self.user_id(row)?);
        self.with_scratch(|scratch| {
            scratch.make_room(1);
            let state = &mut scratch.states[0];
            self.find_profile(&query, state).ok()?;
            Some(self.artifact.served().user(&state.search.probe.vector))
        })
    }

    /// The rows of the items that a user is known to have seen, oldest first.
    pub fn user_history(&self, row: u32) -> Option<&[u32]> {
        let users = &self.artifact.users;
        users.slot_of(row).map(|slot| users.seen(slot))
    }

    /// The caller's `meta.NAME` options, by name.
    pub fn metadata(&self) -> &BTreeMap<String, String> {
        &self.artifact.metadata
    }

    pub fn record(&self) -> &Record {
        &self.artifact.trained.record
    }

    /// The model's sizes, the features that it takes, what it learned about time, its metadata and its training record.
    pub fn describe(&self) -> serde_json::Value {
        let inputs = self.artifact.trained.placer.iter().flat_map(|placer| placer.content.inputs());
        let features = inputs.map(|(name, width)| (name.to_owned(), width.into()));
        let roles = self.artifact.attributes.schema.columns.iter();
        let columns = roles.map(|column| (column.name.clone(), column.role.to_string().into()));
        let Dynamics { clock, strengths, recency, repeats, .. } = &self.artifact.trained.dynamics;
        let repeats = repeats.iter().flat_map(|weights| repeats::SIGNALS.into_iter().zip(weights.0));
        let demand = &self.artifact.demand;
        serde_json::json!({
            "users": self.user_count(),
            "items": self.item_count(),
            "added_items": self.item_count() - self.artifact.first_segment().ids.len(),
            "removed_items": self.artifact.removed_items().count(),
            "updated_until": (demand.has_moved && clock.has_times()).then(|| clock::date(demand.clock.now)),
            "width": self.width(),
            "scanned_width": self.artifact.first_segment().index.head_width(),
            "simd": self.isa.name(),
            "features": features.collect::<serde_json::Map<_, _>>(),
            "columns": columns.collect::<serde_json::Map<_, _>>(),
            "exposure": self.artifact.trained.placer.as_ref().map(|placer| placer.exposures),
            "window_seconds": clock.has_times().then(|| clock.window as f64 / 1e6),
            "strengths": strengths,
            "recency": recency,
            "repeats": repeats.map(|(name, weight)| (name.to_owned(), weight.into())).collect::<serde_json::Map<_, _>>(),
            "metadata": self.metadata(),
            "training": self.record(),
        })
    }
}

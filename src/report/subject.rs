//! What the sections of the report read from a model, beyond its public methods.

use crate::{
    Id, Ids, Model, Result,
    base::job::Job,
    ensure,
    model::{attributes::Attribute, training_state::TrainingState},
};
use std::sync::Arc;

/// The model that the report is about, with the titles of its items.
pub struct Subject<'a> {
    pub model: &'a Model,
    /// The items that have a title, in the order of `titles`.
    titled_items: &'a Ids,
    titles: &'a [String],
    training_state: Arc<TrainingState>,
    by_popularity: Vec<u32>,
}

impl<'a> Subject<'a> {
    pub fn new(model: &'a Model, titled_items: &'a Ids, titles: &'a [String], job: &Job) -> Result<Self> {
        if let Some(first) = titled_items.iter().next() {
            let own = Id::Bytes(model.artifact.item_id(0));
            let any_matches = titled_items.iter().any(|id| model.item_row(id).is_some());
            ensure!(
                any_matches,
                Mismatch,
                "no item has a title: the titles have ids like \"{first}\", the model like \"{own}\""
            );
        }
        let training_state = model.artifact.trained.training_state.get_or_warn(job)?;
        let mut by_popularity = model.artifact.demand.popularity.order()?.to_vec();
        by_popularity.retain(|&item| item < model.artifact.first_segment().end_row());
        Ok(Self { model, titled_items, titles, training_state, by_popularity })
    }

    pub fn id(&self, item: u32) -> &[u8] {
        self.model.artifact.item_id(item)
    }

    /// An item's title as given or from the catalog, or else its id, cut to `max_chars` characters.
    pub fn name(&self, item: u32, max_chars: usize) -> String {
        let id = Id::Bytes(self.id(item));
        let title = self.titled_items.row(id).map(|row| &self.titles[row as usize]);
        let of_catalog = self.model.item_title(item).unwrap_or_default();
        let name = match title {
            Some(title) if !title.is_empty() => title.clone(),
            _ if !of_catalog.is_empty() => String::from_utf8_lossy(of_catalog).into_owned(),
            _ => id.to_string(),
        };
        match name.char_indices().nth(max_chars) {
            Some((end, _)) => format!("{}…", &name[..end]),
            None => name,
        }
    }

    pub fn attributes(&self) -> &[Attribute] {
        &self.model.artifact.attributes.columns
    }

    /// An item's vector without its popularity bias.
    pub fn vector(&self, item: u32) -> &[f32] {
        self.model.artifact.vector(item)
    }

    /// The number of an item's users.
    pub fn popularity(&self, item: u32) -> f32 {
        self.model.artifact.demand.popularity.users(item) as f32
    }

    /// The trained items, trending or most popular first.
    pub fn items_by_popularity(&self) -> &[u32] {
        &self.by_popularity
    }

    /// The first `count` of [`Self::items_by_popularity`], or all if there are fewer.
    pub fn most_popular(&self, count: usize) -> &[u32] {
        let items = self.items_by_popularity();
        &items[..items.len().min(count)]
    }

    /// Where the item graph is, before and after pruning.
    pub fn training_state(&self) -> &TrainingState {
        &self.training_state
    }
}

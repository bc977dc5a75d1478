//! Changing a model without training: new events, new and changed items, and removals.
//!
//! Each step changes a copy of the model's artifact, which shares all that the step leaves alone.

mod arrivals;
mod attributes;
mod crowds;
mod earned;
mod featureless;
mod interactions;
mod items;
mod merge;
mod removal;

use super::Model;
use crate::{
    Catalog, Dataset, Features, IdList, Interactions, Options, Part, Result,
    base::job::Job,
    ensure,
    model::{audiences::Audiences, users::Users},
};

/// What [`Model::update`] changes. Any of it may be left out.
#[derive(Debug, Clone, Copy, Default)]
pub struct Update<'a> {
    /// Its training interactions are the new events. Its catalog and features are as in [`Model::add_catalog`].
    pub dataset: Option<&'a Dataset>,
    /// These are never returned again, unless their features are sent anew.
    pub remove_items: Option<IdList<'a>>,
    /// These are forgotten, and nothing of them is saved.
    pub remove_users: Option<IdList<'a>>,
}

/// The parts of an [`Update`], which needn't come from a dataset.
#[derive(Default)]
struct Changes<'a> {
    interactions: &'a [&'a Interactions],
    catalog: Option<&'a Catalog>,
    features: &'a [&'a Features],
    remove_items: Option<IdList<'a>>,
    remove_users: Option<IdList<'a>>,
}

impl Model {
    /// A new model that knows of these changes, and shares its storage with this one.
    ///
    /// Events move trends, histories and links, and bring in the users and items that they are the first to name.
    /// Removals come last.
    pub fn update(&self, update: &Update, options: &Options) -> Result<Self> {
        let empty = Dataset::new();
        let dataset = update.dataset.unwrap_or(&empty);
        let has_held_out = dataset.interactions(Part::Valid).chain(dataset.interactions(Part::Test)).next().is_some();
        ensure!(
            !has_held_out && dataset.neighbors().is_empty(),
            InvalidArgument,
            "an update takes no validation or test interactions, and no neighbour lists"
        );
        let interactions: Vec<&Interactions> = dataset.interactions(Part::Train).collect();
        let features: Vec<&Features> = dataset.features().iter().map(|features| &**features).collect();
        let changes = Changes {
            interactions: &interactions,
            catalog: dataset.catalog(),
            features: &features,
            remove_items: update.remove_items,
            remove_users: update.remove_users,
        };
        self.changed(&changes, options)
    }

    /// A new model with these items too, which shares its storage with this one. An id that is already there keeps its
    /// row and all that was learned about it. Its vector moves only as far as its features have changed.
    pub fn add_items(&self, features: &[&Features], options: &Options) -> Result<Self> {
        ensure!(!features.is_empty(), InvalidArgument, "no features were given");
        self.changed(&Changes { features, ..Changes::default() }, options)
    }

    /// A new model that has the catalog's values, and shares its storage with this one.
    ///
    /// An item that the model knows gets the values of the columns that are given, and keeps its vector. Any other is
    /// added, if the catalog has the text or the labels that the model was trained on. `features` are as in
    /// [`Self::add_items`], and may be empty.
    pub fn add_catalog(&self, catalog: &Catalog, features: &[&Features], options: &Options) -> Result<Self> {
        self.changed(&Changes { catalog: Some(catalog), features, ..Changes::default() }, options)
    }

    fn changed(&self, changes: &Changes, options: &Options) -> Result<Self> {
        Job::run(options, |job| {
            let mut artifact = self.with_items(changes.catalog, changes.features, job)?;
            interactions::add(&mut artifact, changes.interactions, job)?;
            if let Some(catalog) = changes.catalog {
                attributes::set(&mut artifact, catalog, job)?;
            }
            if let Some(items) = changes.remove_items {
                removal::remove_items(&mut artifact, items, job)?;
            }
            if let Some(users) = changes.remove_users {
                removal::remove_users(&mut artifact, users, job)?;
            }
            if artifact.users.are_unwanted || !job.settings.store_users {
                artifact.users = Users::unwanted();
                artifact.audiences = Audiences::default();
            }
            artifact.metadata.extend(job.settings.metadata.clone());
            Ok(Self { artifact, isa: self.isa, spares: self.spares.clone() })
        })
    }
}

//! Serving vectors that were trained elsewhere.

use super::Model;
use crate::{
    Dataset, Features, Ids, Matrix, Options, Part, Result,
    base::{job::Job, limits, lists::Lists, memory, memory::TryClone, paged::Paged},
    data::{clock::Clock, truth::Truth},
    ensure, error,
    kernels::float,
    model::{
        artifact::{Artifact, Trained},
        demand::Demand,
        popularity::Popularity,
        record::Record,
        segment::Segment,
        users::{TrainedUsers, Users},
    },
    search::{Index, Usage},
};

/// A copy of given vectors, if no score of theirs can overflow.
pub(super) fn checked_vectors(given: &Features) -> Result<Matrix> {
    let values = given.values();
    match values.iter().position(|vector| float::length(vector) > limits::NORM) {
        Some(row) => Err(error!(Limit, "{:?}: row {row} is longer than {:e}", given.name(), limits::NORM)),
        None => Matrix::from_slice(values.values(), values.width()),
    }
}

fn ids_of(given: &Features) -> Result<Ids> {
    match given.ids() {
        Some(ids) => ids.try_clone(),
        None => Ids::numbered(given.values().rows()),
    }
}

/// The known items of each user in the training part of `seen`. Unknown users come after the known ones.
fn seen_items(seen: Option<&Dataset>, users: &Ids, items: &Ids) -> Result<Lists<u32>> {
    let sources = seen.into_iter().flat_map(|dataset| dataset.interactions(Part::Train));
    let Truth(all) = Truth::new(sources, (users.len(), |id| users.row(id)), (items.len(), |id| items.row(id)), None)?;
    Lists::group(all.len(), all.pairs().filter(|&(_, item)| (item as usize) < items.len()))
}

impl Model {
    /// A model that scores by the dot product alone. The training part of `seen` gives users' histories and items'
    /// popularity; its unknown users and items are ignored.
    pub fn from_vectors(
        items: &Features,
        users: Option<&Features>,
        seen: Option<&Dataset>,
        options: &Options,
    ) -> Result<Self> {
        Job::run(options, |job| {
            let mut stored = TrainedUsers::default();
            if let Some(users) = users {
                let width = items.values().width();
                let users_width = users.values().width();
                ensure!(
                    users_width == width,
                    InvalidArgument,
                    "the users' vectors are {users_width} wide, but the items' are {width}"
                );
                stored.ids = ids_of(users)?;
                stored.vectors = checked_vectors(users)?;
            }
            let item_ids = ids_of(items)?;
            let seen = seen_items(seen, &stored.ids, &item_ids)?;
            let user_count = stored.ids.len();
            stored.histories.items =
                Lists::group(user_count, seen.pairs().filter(|&(user, _)| (user as usize) < user_count))?;

            let index = Index::build(checked_vectors(items)?.into(), Usage::Serving { queries: &stored.vectors }, job)?;
            let counts = Popularity::count(&seen, item_ids.len())?;
            let record = Record { interactions: seen.values().len(), ..Record::default() };
            let trained = Trained { record, counts, ..Trained::default() };
            let counts = memory::copy(&trained.counts)?;
            let demand = Demand::new(Clock::default(), Paged::default(), counts, trained.forecasting(), None)?;
            let users = if job.settings.store_users { stored.into() } else { Users::unwanted() };
            let no_links = Lists::group(item_ids.len(), std::iter::empty())?;
            let catalog = Segment::first(item_ids, index, no_links);
            Self::new(Artifact::first(trained, catalog, users, demand.into(), job)?, job)
        })
    }
}

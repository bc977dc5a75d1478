//! Serving vectors that were trained elsewhere.

use super::Model;
use crate::{
    Dataset, Features, Ids, Matrix, Options, Part, Result,
    base::{job::Job, limits, lists::Lists},
    data::truth::Truth,
    ensure, error,
    kernels::float,
    model::{
        artifact::{Artifact, Popularity, Trained, Users},
        record::Record,
        segment::Segment,
    },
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
    given.ids().cloned().map_or_else(|| Ids::numbered(given.values().rows()), Ok)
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
            let (item_ids, width) = (ids_of(items)?, items.values().width());
            let (ids, vectors) = users.map_or(Ok(Default::default()), |users| {
                Ok::<_, crate::Error>((ids_of(users)?, checked_vectors(users)?))
            })?;
            ensure!(
                users.is_none() || vectors.width() == width,
                InvalidArgument,
                "the users' vectors are {} wide, but the items' are {width}",
                vectors.width()
            );
            let sources = seen.into_iter().flat_map(|dataset| dataset.interactions(Part::Train));
            let Truth(all) =
                Truth::new(sources, (ids.len(), |id| ids.row(id)), (item_ids.len(), |id| item_ids.row(id)))?;
            let known = Lists::group(all.len(), all.pairs().filter(|&(_, item)| (item as usize) < item_ids.len()))?;
            let popularity = Popularity::of(&known, item_ids.len())?;
            let histories = Lists::group(ids.len(), known.pairs().filter(|&(user, _)| (user as usize) < ids.len()))?;
            let record = Record { interactions: known.values().len(), ..Record::default() };
            let links = Lists::group(item_ids.len(), std::iter::empty())?;
            let catalog = Segment::build(0, item_ids, &[], checked_vectors(items)?, links, &vectors, job)?;
            let users = if job.settings.store_users { Users { ids, vectors, histories } } else { Users::default() };
            let trained = Trained { record, users, popularity, ..Trained::default() };
            Self::new(Artifact::found(trained, catalog, job.settings.metadata.clone()), job)
        })
    }
}

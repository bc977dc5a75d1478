//! Adding the items that come with features, and moving the known ones whose features have changed.

use super::{
    crowds, earned,
    merge::{self, AddedItem, Merging},
};
use crate::{
    Catalog, Features, Id, Ids, Model, Result,
    base::{job::Job, limits, lists::Lists, memory},
    data::assortment::ABSENT,
    ensure,
    kernels::float,
    model::{
        artifact::Artifact,
        origins::Source,
        placement::{self, Placer},
        segment::Standing,
    },
    search::Hit,
    serve::embed::{NewItems, Placed},
};

impl Model {
    /// The model's artifact with the items of the `given` features, and with those that are new in the catalog.
    pub(super) fn with_items(&self, catalog: Option<&Catalog>, given: &[&Features], job: &Job) -> Result<Artifact> {
        check_ids(given)?;
        let made = catalog.map_or(Ok(Vec::new()), |catalog| self.features_from(catalog, given, job))?;
        let all: Vec<&Features> = given.iter().copied().chain(&made).collect();
        let mut artifact = self.artifact.clone();
        if all.is_empty() {
            return Ok(artifact);
        }

        let sent = NewItems::new(&all)?;
        let fingerprints = self.fingerprints(&sent)?;
        let changed = sent.only(|at, id| self.item_row(id).is_none_or(|row| self.differs(row, &fingerprints, at)))?;
        let moved_count = self.place_changed(&mut artifact, &changed, job)?;

        let rows = memory::collect(sent.ids.iter().map(|id| artifact.item_row(id).unwrap_or(ABSENT)))?;
        remember(&mut artifact, &rows, &fingerprints)?;
        restore(&mut artifact, rows)?;
        let added_count = artifact.item_count() - self.item_count();
        let unchanged_count = sent.ids.len() - added_count - moved_count;
        job.note(format!("{added_count} items added, {moved_count} replaced, {unchanged_count} unchanged"))?;
        Ok(artifact)
    }

    /// The modalities that the catalog has columns for, of those of its items that get a vector.
    fn features_from(&self, catalog: &Catalog, given: &[&Features], job: &Job) -> Result<Vec<Features>> {
        let artifact = &self.artifact;
        let is_given = |id: Id| given.iter().filter_map(|features| features.ids()).any(|ids| ids.row(id).is_some());
        let is_wanting = |row| artifact.is_removed(row) || artifact.origins.sources.value(row) == Source::Choosers;
        let gets_a_vector = |id: Id| self.item_row(id).is_none_or(is_wanting) || is_given(id);
        let items = catalog.items();
        let rows = memory::collect_all((0..items.len() as u32).filter(|&row| gets_a_vector(items.id(row))))?;
        let mut made = Vec::new();
        for text in artifact.trained.placer.iter().flat_map(|placer| &placer.content.transforms.texts) {
            if !rows.is_empty() && text.sources.iter().any(|source| catalog.column(&source.column).is_some()) {
                made.push(text.apply(catalog, &rows, job)?);
            }
        }
        Ok(made)
    }

    /// Whether the features that were sent at position `at` may move the item in `row`. Ready vectors have no
    /// fingerprints, and always may.
    fn differs(&self, row: u32, fingerprints: &[Vec<u32>], at: u32) -> bool {
        let origins = &self.artifact.origins;
        let mut sent = fingerprints.iter().map(|of_modality| of_modality[at as usize]).enumerate();
        let is_news = |(modality, fingerprint)| {
            let was_overridden = origins.sources.value(row) == Source::Caller;
            fingerprint != 0 && (was_overridden || fingerprint != origins.fingerprint(modality, row))
        };
        fingerprints.is_empty() || sent.any(is_news)
    }

    /// Puts the items into `artifact`, and counts the known ones among them whose vector or bias has changed.
    fn place_changed(&self, artifact: &mut Artifact, items: &NewItems, job: &Job) -> Result<usize> {
        let old = &self.artifact;
        let mut new_ids = Ids::default();
        let rows = assign_rows(old, &items.ids, &mut new_ids)?;
        let mut placed = self.place(items, job)?;
        let mut standings = memory::with_capacity(rows.len())?;
        let mut links = Lists::default();
        if let Some(placer) = old.trained.placer.as_ref().filter(|_| !placed.is_as_given) {
            let novelties = self.novelties(items, &rows, job)?;
            for (at, &row) in rows.iter().enumerate() {
                let (standing, own_links) = settle(old, placer, &mut placed, at, row, novelties[at]);
                standings.push(standing);
                links.push(&own_links)?;
            }
        } else {
            let as_given = |at| placed.items.biases.get(at).map(|&bias| Standing { anchor: ABSENT, bias });
            standings.extend((0..rows.len()).map(as_given));
        }

        let all = rows.iter().enumerate().map(|(at, &row)| AddedItem {
            row,
            id: items.ids.id(at as u32),
            vector: placed.items.vectors.row(at),
            standing: standings[at],
            links: links.get_or_empty(at),
        });
        let is_as_it_was = |item: &AddedItem| {
            let has_same_bias = || !placed.is_as_given || item.standing.map(|given| given.bias) == old.bias(item.row);
            (item.row as usize) < old.item_count() && item.vector == old.vector(item.row) && has_same_bias()
        };
        let moved = memory::collect_all(all.filter(|item| !is_as_it_was(item)))?;
        let source = if placed.is_as_given { Source::Caller } else { Source::Model };
        for item in moved.iter().filter(|item| old.origins.sources.value(item.row) != source) {
            *artifact.origins.sources.get_mut(item.row)? = source;
        }
        let moved_count = moved.len() - new_ids.len();
        if !moved.is_empty() {
            artifact.set_segments(merge::with_items(old, moved, Merging::Small, job)?, &new_ids)?;
            crowds::recount(artifact)?;
            earned::for_added(artifact)?;
        }
        Ok(moved_count)
    }
}

/// Finishes the vector at position `at`, which is that of `row`, and gives the item's standing and its links.
///
/// An item that training saw sold has earned its place. It keeps its length and its bias, and turns towards its new
/// anchors by `novelty`, so an edit hardly moves it, and an id that now means another product moves all the way.
fn settle(
    old: &Artifact,
    placer: &Placer,
    placed: &mut Placed,
    at: usize,
    row: u32,
    novelty: f32,
) -> (Option<Standing>, Vec<Hit>) {
    let anchors = placed.anchors.get(at);
    let vector = placed.items.vectors.row_mut(at);
    let counts = &old.trained.counts;
    // An item that is replaced may find itself among its anchors.
    let others = anchors.iter().map(|anchor| anchor.row).filter(|&anchor| anchor != row);
    if counts.get(row as usize).is_some_and(|&users| users > 0) {
        let trained = &old.first_segment().index;
        let learned = trained.vectors().row(row as usize);
        if novelty == 0.0 {
            vector.copy_from_slice(learned);
        } else {
            float::normalize(vector);
            float::scale(vector, novelty);
            float::add_direction(vector, f64::from(1.0 - novelty), learned);
            float::normalize(vector);
            float::scale(vector, float::length(learned) as f32);
        }
        let standing = trained.bias(row).map(|bias| Standing { anchor: ABSENT, bias });
        return (standing, placer.link_weights.links(others, counts, novelty).collect());
    }

    let exposure = placer.exposures.added;
    float::scale(vector, exposure.taste);
    let unit = old.trained.record.score_unit();
    let anchor = placement::nearest_anchor(anchors);
    let standing = placed.items.biases.get(at).map(|&bias| Standing { anchor, bias: exposure.bias(bias, unit) });
    (standing, placer.link_weights.links(others, counts, exposure.links).collect())
}

/// Keeps the fingerprints of the features that were sent for `rows`.
fn remember(artifact: &mut Artifact, rows: &[u32], fingerprints: &[Vec<u32>]) -> Result<()> {
    let kept = &mut artifact.origins.fingerprints;
    kept.resize_with(kept.len().max(fingerprints.len()), Default::default);
    for (kept, sent) in kept.iter_mut().zip(fingerprints) {
        for (&row, &fingerprint) in rows.iter().zip(sent) {
            if fingerprint != 0 && fingerprint != kept.value(row) {
                *kept.get_mut(row)? = fingerprint;
            }
        }
    }
    Ok(())
}

/// Sending a removed item's features puts it on offer again.
fn restore(artifact: &mut Artifact, mut rows: Vec<u32>) -> Result<()> {
    rows.retain(|&row| artifact.is_removed(row));
    if rows.is_empty() {
        return Ok(());
    }
    rows.sort_unstable();
    let removed = memory::collect_all(artifact.removed_items().filter(|row| rows.binary_search(row).is_err()))?;
    artifact.set_removed_items(&removed)
}

/// Row numbers would silently replace the first items of a numbered catalog.
fn check_ids(features: &[&Features]) -> Result<()> {
    for given in features {
        let name = given.name();
        ensure!(given.ids().is_some(), InvalidArgument, "the features {name:?} have no item ids, which adding needs");
    }
    Ok(())
}

/// The row of each of `ids`. Those that the model doesn't have go into `new_ids`, whose rows follow the model's.
pub fn assign_rows(artifact: &Artifact, ids: &Ids, new_ids: &mut Ids) -> Result<Vec<u32>> {
    let mut rows = memory::with_capacity(ids.len())?;
    for id in ids.iter() {
        rows.push(match artifact.item_row(id) {
            Some(row) => row,
            None => artifact.item_count() as u32 + new_ids.intern(id)?,
        });
    }
    let count = artifact.item_count() + new_ids.len();
    ensure!(count <= limits::ROWS, Limit, "a model holds at most {} items", limits::ROWS);
    Ok(rows)
}

//! New items without retraining.

use super::{Model, import::checked_vectors};
use crate::{
    Features, Id, Ids, Matrix, Options, Result,
    base::{job::Job, limits, lists::Lists, settings::Space},
    data::catalog::{ItemFeatures, intern_rows},
    ensure, error,
    model::{
        artifact::{self, Artifact, Location},
        content::Placed,
        segment::Segment,
    },
    search::Hit,
};
use std::sync::Arc;

/// Features under this name are the items' vectors themselves.
const VECTORS: &str = "vectors";
/// Items embedded at a time, which bounds the working memory.
const CHUNK: usize = 16_384;
/// Added segments are merged while they hold no more than this, so that many small additions keep queries fast.
const MERGED: usize = 32_768;

/// The items of some features in the order first listed, and the item of each of their rows.
fn list_items(features: &[&Features]) -> Result<(Ids, Vec<Vec<u32>>)> {
    ensure!(!features.is_empty(), InvalidArgument, "no features were given");
    let mut ids = Ids::default();
    let item_rows =
        features.iter().map(|its| intern_rows(&mut ids, its.ids(), its.values().rows())).collect::<Result<_>>()?;
    Ok((ids, item_rows))
}

impl Model {
    /// The rows and width of what [`Self::embed_items`] returns for these arguments.
    pub fn embedding_shape(&self, features: &[&Features], options: &Options) -> Result<(usize, usize)> {
        Ok((list_items(features)?.0.len(), self.width_in(options.settings()?.space)))
    }

    fn width_in(&self, space: Space) -> usize {
        match space {
            Space::Served => self.width(),
            Space::Content => {
                self.artifact.trained.content.as_ref().map_or(0, |(content, _)| content.recipe.encoder.width)
            }
        }
    }

    /// Vectors for items known only by their features, in the order in which the items are first listed.
    ///
    /// Give features under the names that the model was trained with; any may be left out.
    pub fn embed_items(&self, features: &[&Features], options: &Options) -> Result<(Ids, Matrix)> {
        Job::run(options, |job| {
            self.embed(features, job.settings.space, job).map(|(ids, placed)| (ids, placed.vectors))
        })
    }

    fn embed(&self, given: &[&Features], space: Space, job: &Job) -> Result<(Ids, Placed)> {
        let (ids, item_rows) = list_items(given)?;
        let (content, count) = (self.artifact.trained.content.as_ref(), ids.len());
        let names: Vec<&str> =
            content.iter().flat_map(|(content, _)| &content.recipe.modalities).map(|(name, _)| name.as_str()).collect();
        if let [only] = given
            && only.name() == VECTORS
            && !names.contains(&VECTORS)
            && space == Space::Served
        {
            ensure!(
                only.values().width() == self.width(),
                InvalidArgument,
                "the vectors are {} wide, but the model's are {}",
                only.values().width(),
                self.width()
            );
            return Ok((
                ids,
                Placed { vectors: checked_vectors(only)?, anchors: Lists::group(count, std::iter::empty())? },
            ));
        }
        let (content, anchors) = content.ok_or_else(|| {
            error!(
                Unsupported,
                "this model was made without features, so it takes only ready vectors, named {VECTORS:?}"
            )
        })?;
        ensure!(
            self.width_in(space) > 0,
            Unsupported,
            "this model has no towers, so it has no content space: its method has none, or its features were found to be noise"
        );

        let mut features: Vec<Option<ItemFeatures>> = names.iter().map(|_| None).collect();
        for (source, item_of) in given.iter().zip(&item_rows) {
            let (name, width) = (source.name(), source.values().width());
            if self.record().unused_features.iter().any(|unused| unused == name) {
                continue;
            }
            let at = names.iter().position(|known| *known == name);
            let at = at
                .ok_or_else(|| error!(InvalidArgument, "the model has no features named {name:?}; it has {names:?}"))?;
            let expected = content.projections[at].input_width();
            ensure!(
                width == expected,
                InvalidArgument,
                "the features {name:?} are {width} wide, but the model was trained on {expected}"
            );
            ensure!(features[at].is_none(), InvalidArgument, "the features {name:?} are given twice");
            features[at] = Some(ItemFeatures::new(source, item_of, count)?);
        }
        let features: Vec<_> = features.iter().map(Option::as_ref).collect();
        let mut all = Placed { vectors: Matrix::zeros(count, self.width_in(space))?, anchors: Lists::default() };
        for first in (0..count).step_by(CHUNK) {
            job.phase("embedding", first, count)?;
            let items = first..count.min(first + CHUNK);
            let (rows, projected): (Vec<u32>, _) =
                ((0..items.len() as u32).collect(), content.project(&features, items, job)?);
            let vectors = if space == Space::Content {
                content.encode(&projected, &rows, job)?
            } else {
                let placed = content.place(
                    &projected,
                    &rows,
                    anchors,
                    self.artifact.segments[0].index.vectors(),
                    self.artifact.trained.biased,
                    job,
                )?;
                placed.anchors.iter().try_for_each(|list| all.anchors.push(list))?;
                placed.vectors
            };
            all.vectors.values_mut()[first * vectors.width()..][..vectors.values().len()]
                .copy_from_slice(vectors.values());
        }
        if let Some((row, _)) = all.vectors.first_not_finite() {
            return Err(error!(
                BadInput,
                "the features of item \"{}\" are too large for the towers",
                ids.id(row as u32)
            ));
        }
        let featureless = all.anchors.iter().filter(|list| list.is_empty()).count();
        if featureless > 0 {
            job.warn(format!("{featureless} of the {count} items have no features, so their vectors are zero"))?;
        }
        Ok((ids, all))
    }

    /// A new model with these items too, which shares its storage with this one. An id that is already there keeps its
    /// row, its popularity and the evidence of its interactions, and gets a new vector.
    pub fn add_items(&self, features: &[&Features], options: &Options) -> Result<Self> {
        if let Some(unnamed) = features.iter().find(|its| its.ids().is_none()) {
            // Row numbers would silently replace the first items of a numbered catalog.
            return Err(error!(
                InvalidArgument,
                "the features {:?} have no item ids, which adding needs",
                unnamed.name()
            ));
        }
        Job::run(options, |job| {
            let (ids, Placed { vectors, anchors }) = self.embed(features, Space::Served, job)?;
            let old = &self.artifact;
            let weights =
                old.trained.content.as_ref().map(|(content, _)| content.recipe.link_weights).unwrap_or_default();
            let mut entries = Vec::new();
            let (mut new_ids, mut links) = (Ids::default(), Lists::default());
            for (id, nearest) in ids.iter().zip(anchors.iter()) {
                let row =
                    old.item_row(id).map_or_else(|| new_ids.intern(id).map(|at| old.item_count() as u32 + at), Ok)?;
                let link = |(rank, anchor): (usize, &Hit)| Hit {
                    score: weights.between(rank, old.trained.popularity.counts[anchor.row as usize]),
                    ..*anchor
                };
                let others = nearest.iter().filter(|anchor| anchor.row != row).enumerate().map(link);
                links.push(&others.filter(|link| link.score > 0.0).collect::<Vec<_>>())?;
                entries.push(row);
            }
            ensure!(
                old.item_count() + ids.len() <= limits::ROWS,
                Limit,
                "a model holds at most {} items",
                limits::ROWS
            );
            let fresh = (0..ids.len()).map(|at| Entry {
                row: entries[at],
                id: ids.id(at as u32),
                vector: vectors.row(at),
                links: links.get(at),
            });
            let mut lineage = old.lineage.to_vec();
            lineage
                .extend((!new_ids.is_empty()).then(|| artifact::token(&new_ids, old.lineage[old.lineage.len() - 1])));
            let metadata = old.metadata.clone().into_iter().chain(job.settings.metadata.clone()).collect();
            let artifact =
                Artifact::new(old.trained.clone(), with_entries(old, fresh.collect(), job)?, lineage.into(), metadata);
            job.note(format!("{} items added, {} replaced", new_ids.len(), ids.len() - new_ids.len()))?;
            Ok(Self { artifact, isa: self.isa, spares: self.spares.clone() })
        })
    }
}

struct Entry<'a> {
    row: u32,
    id: Id<'a>,
    vector: &'a [f32],
    links: &'a [Hit],
}

/// The segments of `old` and one more, which takes over the last few if they are small.
fn with_entries<'a>(old: &'a Artifact, mut entries: Vec<Entry<'a>>, job: &Job) -> Result<Vec<Arc<Segment>>> {
    let (mut kept, mut first_row) = (old.segments.len(), old.item_count() as u32);
    let worth_merging = |size: usize, so_far: usize| size <= (2 * so_far).max(1024) && size + so_far <= MERGED;
    while kept > 1 && worth_merging(old.segments[kept - 1].index.len(), entries.len()) {
        kept -= 1;
        let segment = &old.segments[kept];
        let current = (0..segment.index.len() as u32)
            .filter(|&slot| old.is_current(Location { segment: kept as u32, slot }, segment.row(slot)));
        entries.extend(current.map(|slot| {
            let row = segment.row(slot);
            Entry {
                row,
                id: Id::Bytes(old.item_id(row)),
                vector: old.vector(row),
                links: segment.links.get(slot as usize),
            }
        }));
        first_row = segment.first_row;
    }
    // New rows first, in order. The sort is stable, so of two entries for a row, the fresh one stays.
    entries.sort_by_key(|entry| (entry.row < first_row, entry.row));
    entries.dedup_by_key(|entry| entry.row);
    let (new, replacing) = entries.split_at(entries.partition_point(|entry| entry.row >= first_row));
    let (mut vectors, mut links) = (Matrix::zeros(entries.len(), old.width())?, Lists::default());
    for (entry, vector) in entries.iter().zip(vectors.iter_mut()) {
        vector.copy_from_slice(entry.vector);
        links.push(entry.links)?;
    }
    let (ids, replaced): (_, Vec<_>) =
        (Ids::distinct(new.iter().map(|entry| entry.id))?, replacing.iter().map(|entry| entry.row).collect());
    let segment = Segment::build(first_row, ids, &replaced, vectors, links, &old.trained.users.vectors, job)?;
    Ok(old.segments[..kept].iter().cloned().chain([Arc::new(segment)]).collect())
}

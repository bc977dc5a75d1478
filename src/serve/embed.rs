//! Vectors for items that are known only by their features.

use super::{Model, import::checked_vectors};
use crate::{
    Features, Id, Ids, Matrix, Options, Result,
    base::{job::Job, lists::Lists, memory, settings::Space},
    data::assortment::{ABSENT, ItemFeatures, intern_rows},
    ensure, error,
    kernels::float,
    model::{
        content::Projected,
        placement::{self, Placer},
    },
    search::{Embeddings, Hit},
};

/// Features under this name are the items' served vectors themselves.
const VECTORS: &str = "vectors";
/// Items embedded at a time, which bounds the working memory.
const CHUNK: usize = 16_384;

/// New items, and the anchors that they came from, nearest first.
pub(super) struct Placed {
    pub items: Embeddings,
    pub anchors: Lists<Hit>,
    /// Whether the caller gave the vectors themselves.
    pub is_as_given: bool,
}

/// The items of some features, in the order first listed.
pub(super) struct NewItems<'a> {
    pub ids: Ids,
    given: &'a [&'a Features],
    /// For each of `given`, the item of each of its rows, or [`ABSENT`].
    item_rows: Vec<Vec<u32>>,
}

impl<'a> NewItems<'a> {
    pub fn new(given: &'a [&'a Features]) -> Result<Self> {
        ensure!(!given.is_empty(), InvalidArgument, "no features were given");
        let mut ids = Ids::default();
        let mut item_rows = Vec::new();
        for features in given {
            item_rows.push(intern_rows(&mut ids, features.ids(), features.values().rows())?);
        }
        Ok(Self { ids, given, item_rows })
    }

    /// Those that it `keeps`, given their position and their id.
    pub fn only(&self, keeps: impl Fn(u32, Id) -> bool) -> Result<Self> {
        let mut ids = Ids::default();
        let mut positions = memory::with_capacity(self.ids.len())?;
        for (at, id) in (0..).zip(self.ids.iter()) {
            positions.push(if keeps(at, id) { ids.intern(id)? } else { ABSENT });
        }
        let renumbered = |items: &Vec<u32>| memory::collect(items.iter().map(|&item| positions[item as usize]));
        Ok(Self { ids, given: self.given, item_rows: self.item_rows.iter().map(renumbered).collect::<Result<_>>()? })
    }

    /// Huge features can overflow in the towers.
    fn ensure_finite(&self, vectors: &Matrix) -> Result<()> {
        let Some((row, _)) = vectors.first_not_finite() else { return Ok(()) };
        Err(error!(BadInput, "the features of item \"{}\" are too large for the towers", self.ids.id(row as u32)))
    }
}

impl Model {
    /// The rows and width of what [`Self::embed_items`] returns for these arguments.
    pub fn embedding_shape(&self, features: &[&Features], options: &Options) -> Result<(usize, usize)> {
        let rows = NewItems::new(features)?.ids.len();
        let width = match options.settings()?.space {
            Space::Served => self.width(),
            Space::Content => self.placer().map_or(0, |placer| placer.content.layout.encoder.width),
        };
        Ok((rows, width))
    }

    /// Vectors for items known only by their features, in the order in which the items are first listed.
    ///
    /// Give features under the names that the model was trained with; any may be left out.
    pub fn embed_items(&self, features: &[&Features], options: &Options) -> Result<(Ids, Matrix)> {
        Job::run(options, |job| {
            let items = NewItems::new(features)?;
            let vectors = match job.settings.space {
                Space::Served => self.artifact.served().items(&self.as_added(self.place(&items, job)?))?,
                Space::Content => self.encode(&items, job)?,
            };
            Ok((items.ids, vectors))
        })
    }

    /// The vectors and biases that added items get, unless they are in a crowd.
    fn as_added(&self, placed: Placed) -> Embeddings {
        let mut items = placed.items;
        if let Some(placer) = self.artifact.trained.placer.as_ref().filter(|_| !placed.is_as_given) {
            let exposure = placer.exposures.added;
            let unit = self.record().score_unit();
            float::scale(items.vectors.values_mut(), exposure.taste);
            for bias in &mut items.biases {
                *bias = exposure.bias(*bias, unit);
            }
        }
        items
    }

    fn placer(&self) -> Result<&Placer> {
        self.artifact.trained.placer.as_ref().ok_or_else(|| {
            error!(
                Unsupported,
                "this model was made without features, so it takes only ready vectors, named {VECTORS:?}"
            )
        })
    }

    fn ready_vectors<'a>(&self, items: &NewItems<'a>) -> Option<&'a Features> {
        let is_modality = self.placer().is_ok_and(|placer| placer.content.inputs().any(|(name, _)| name == VECTORS));
        match items.given {
            [only] if only.name() == VECTORS && !is_modality => Some(only),
            _ => None,
        }
    }

    /// For each of the model's modalities, each item's fingerprint, which is zero if it has no such features.
    /// Ready vectors have no modalities.
    pub(super) fn fingerprints(&self, items: &NewItems) -> Result<Vec<Vec<u32>>> {
        if self.ready_vectors(items).is_some() {
            return Ok(Vec::new());
        }
        let count = items.ids.len();
        let of_modality = |features: Option<ItemFeatures>| match features {
            Some(features) => features.fingerprints(count),
            None => memory::zeroed(count),
        };
        self.match_modalities(items)?.into_iter().map(of_modality).collect()
    }

    /// How far each item's features are from those that the item in its row of `rows` was trained with.
    pub(super) fn novelties(&self, items: &NewItems, rows: &[u32], job: &Job) -> Result<Vec<f32>> {
        let placer = self.placer()?;
        let mut novelties = memory::zeroed(rows.len())?;
        if rows.iter().any(|&row| row < self.artifact.first_segment().end_row()) {
            self.project_in_chunks(items, job, |first, chunk, projected| {
                for (at, key) in (first..).zip(placer.content.keys(projected, chunk)?.iter()) {
                    novelties[at] = placer.anchors.novelty(rows[at], key);
                }
                Ok(())
            })?;
        }
        Ok(novelties)
    }

    /// The items among their anchors, before any exposure.
    pub(super) fn place(&self, items: &NewItems, job: &Job) -> Result<Placed> {
        if let Some(vectors) = self.ready_vectors(items) {
            return self.take_ready_vectors(vectors);
        }
        let placer = self.placer()?;
        let trained = &self.artifact.first_segment().index;
        let count = items.ids.len();
        let mut all = Embeddings::from(Matrix::zeros(count, self.artifact.width())?);
        let mut anchors = Lists::default();
        self.project_in_chunks(items, job, |first, rows, projected| {
            let nearest = placer.anchors.nearest(&placer.content, projected, rows, job)?;
            let mut placed = placement::among_anchors(&nearest, trained.vectors(), trained.biases())?;
            placement::turn_towards_towers(&mut placed.vectors, placer.blend, &placer.content, projected, rows, job)?;
            copy_rows(&placed.vectors, &mut all.vectors, first);
            all.biases.try_reserve(placed.biases.len())?;
            all.biases.extend(placed.biases);
            for list in nearest.iter() {
                anchors.push(list)?;
            }
            Ok(())
        })?;
        items.ensure_finite(&all.vectors)?;
        let featureless = anchors.iter().filter(|list| list.is_empty()).count();
        if featureless > 0 {
            job.warn(format!("{featureless} of the {count} items have no features, so their vectors are zero"))?;
        }
        Ok(Placed { items: all, anchors, is_as_given: false })
    }

    fn take_ready_vectors(&self, given: &Features) -> Result<Placed> {
        let width = self.width();
        let given_width = given.values().width();
        ensure!(
            given_width == width,
            InvalidArgument,
            "the vectors are {given_width} wide, but the model's are {width}"
        );
        let items = self.artifact.served().read_items(checked_vectors(given)?)?;
        let anchors = Lists::group(items.vectors.rows(), std::iter::empty())?;
        Ok(Placed { items, anchors, is_as_given: true })
    }

    /// The towers' own outputs.
    fn encode(&self, items: &NewItems, job: &Job) -> Result<Matrix> {
        let content = &self.placer()?.content;
        ensure!(
            content.layout.encoder.width > 0,
            Unsupported,
            "this model has no towers, so it has no content space: its method has none, or its features were found to be noise"
        );
        let mut all = Matrix::zeros(items.ids.len(), content.layout.encoder.width)?;
        self.project_in_chunks(items, job, |first, rows, projected| {
            copy_rows(&content.encode(projected, rows, job)?, &mut all, first);
            Ok(())
        })?;
        items.ensure_finite(&all)?;
        Ok(all)
    }

    /// `visit` gets the number of a chunk's first item, the chunk's rows counted from zero, and their features.
    fn project_in_chunks(
        &self,
        items: &NewItems,
        job: &Job,
        mut visit: impl FnMut(usize, &[u32], &Projected) -> Result<()>,
    ) -> Result<()> {
        let features = self.match_modalities(items)?;
        let features: Vec<_> = features.iter().map(Option::as_ref).collect();
        let count = items.ids.len();
        for first in (0..count).step_by(CHUNK) {
            job.phase("embedding", first, count)?;
            let chunk = first..count.min(first + CHUNK);
            let rows: Vec<u32> = (0..chunk.len() as u32).collect();
            visit(first, &rows, &self.placer()?.content.project(&features, chunk, job)?)?;
        }
        Ok(())
    }

    /// The given features in the order of the model's modalities.
    fn match_modalities<'a>(&self, items: &NewItems<'a>) -> Result<Vec<Option<ItemFeatures<'a>>>> {
        let (names, widths): (Vec<&str>, Vec<usize>) = self.placer()?.content.inputs().unzip();
        let mut matched: Vec<Option<ItemFeatures>> = names.iter().map(|_| None).collect();
        for (source, item_rows) in items.given.iter().zip(&items.item_rows) {
            let name = source.name();
            if self.record().unused_features.iter().any(|unused| unused == name) {
                continue;
            }
            let Some(at) = names.iter().position(|known| *known == name) else {
                return Err(error!(InvalidArgument, "the model has no features named {name:?}; it has {names:?}"));
            };
            let width = source.values().width();
            ensure!(
                width == widths[at],
                InvalidArgument,
                "the features {name:?} are {width} wide, but the model was trained on {}",
                widths[at]
            );
            ensure!(matched[at].is_none(), InvalidArgument, "the features {name:?} are given twice");
            matched[at] = Some(ItemFeatures::new(
                self.placer()?.content.transforms.calibrated(source)?,
                item_rows,
                items.ids.len(),
            )?);
        }
        Ok(matched)
    }
}

fn copy_rows(source: &Matrix, target: &mut Matrix, first_row: usize) {
    let start = first_row * source.width();
    target.values_mut()[start..][..source.values().len()].copy_from_slice(source.values());
}

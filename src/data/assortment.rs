//! The items of a dataset in one order, and what each modality says of them.

use super::{
    calibration::Calibration,
    catalog::{Catalog, Schema},
    dataset::Dataset,
    features::{Features, NeighborLists},
    ids::{Id, Ids},
    text::TextTransform,
    transforms::Transforms,
};
use crate::{
    Matrix, Result,
    base::{job::Job, limits, memory, memory::TryClone, settings::Preset},
    ensure,
    kernels::float,
    search::Hit,
};
use rayon::prelude::*;
use std::borrow::Cow;
use xxhash_rust::xxh3::xxh3_64;

/// Stands for the row of something that isn't there.
pub const ABSENT: u32 = u32::MAX;

/// One modality's features, by item row.
pub struct ItemFeatures<'a> {
    pub source: Cow<'a, Features>,
    /// Each item's row in `source`.
    rows: Vec<u32>,
}

impl<'a> ItemFeatures<'a> {
    /// `item_of` gives the item of each row of `source`, or [`ABSENT`] to skip it. Rows of zeros count as missing.
    pub fn new(source: Cow<'a, Features>, item_of: &[u32], items: usize) -> Result<Self> {
        let is_present = memory::par_collect(source.values().par_iter().map(|row| float::peak(row) > 0.0))?;
        let mut rows = memory::collect(std::iter::repeat_n(ABSENT, items))?;
        for (row, &item) in item_of.iter().enumerate() {
            if is_present[row] && item != ABSENT {
                rows[item as usize] = row as u32;
            }
        }
        Ok(Self { source, rows })
    }

    /// The same features, as if only the items that it `keeps` had any.
    pub fn only(&self, keeps: impl Fn(u32) -> bool) -> Result<ItemFeatures<'_>> {
        let kept = |(item, &row): (usize, &u32)| if keeps(item as u32) { row } else { ABSENT };
        let rows = memory::collect(self.rows.iter().enumerate().map(kept))?;
        Ok(ItemFeatures { source: Cow::Borrowed(&self.source), rows })
    }

    fn row(&self, item: u32) -> Option<usize> {
        let row = *self.rows.get(item as usize)?;
        (row != ABSENT).then_some(row as usize)
    }

    pub fn get(&self, item: u32) -> Option<&[f32]> {
        Some(self.source.values().row(self.row(item)?))
    }

    /// An item's sparse vector. It is empty unless the features were made from a catalog.
    pub fn terms(&self, item: u32) -> &[Hit] {
        self.source.terms().zip(self.row(item)).map_or(&[], |(terms, row)| terms.get(row))
    }

    /// For each of the first `items`, a hash of its features, to tell later whether they have changed. Zero for none.
    pub fn fingerprints(&self, items: usize) -> Result<Vec<u32>> {
        memory::par_collect((0..items as u32).into_par_iter().map(|item| {
            let Some(values) = self.get(item) else { return 0 };
            // A vector that is made from terms may round differently from one time to the next.
            let terms = self.terms(item);
            let bytes = if terms.is_empty() { bytemuck::cast_slice(values) } else { bytemuck::cast_slice(terms) };
            (xxh3_64(bytes) as u32).max(1)
        }))
    }

    /// The items that have features.
    pub fn present(&self) -> Result<Vec<u32>> {
        memory::collect_all((0..self.rows.len() as u32).filter(|&item| self.rows[item as usize] != ABSENT))
    }

    pub fn width(&self) -> usize {
        self.source.values().width()
    }

    /// The given items' features at length one; zeros for those without.
    pub fn unit_rows(&self, items: &[u32]) -> Result<Matrix> {
        let mut rows = Matrix::zeros(items.len(), self.width())?;
        rows.par_iter_mut().zip(items).for_each(|(row, &item)| {
            if let Some(values) = self.get(item) {
                float::add_direction(row, 1.0, values);
            }
        });
        Ok(rows)
    }

    fn are_all_alike(&self) -> Result<bool> {
        let present = self.present()?;
        Ok(present.iter().all(|&item| self.get(item) == self.get(present[0])))
    }
}

/// Neighbour lists from the caller.
pub struct GivenLists<'a> {
    pub source: &'a NeighborLists,
    /// The item of each of their rows.
    pub item_of: Vec<u32>,
}

pub struct Modality<'a> {
    pub name: String,
    pub features: Option<ItemFeatures<'a>>,
    pub lists: Option<GivenLists<'a>>,
}

/// Items that have content, in the order first listed. Training adds the items known only from interactions.
pub struct Assortment<'a> {
    pub items: Ids,
    pub modalities: Vec<Modality<'a>>,
    /// What the catalog's columns were taken for.
    pub schema: Schema,
    pub transforms: Transforms,
    /// By item, whether it is fitted and trained on. Empty if all are.
    is_learned: Vec<bool>,
}

/// What an earlier model made of the same input, which a warm start must make of it too.
#[derive(Clone, Copy)]
pub struct Precedent<'a> {
    pub schema: &'a Schema,
    pub transforms: &'a Transforms,
}

/// The item row of each row of a table whose ids may be implicit, adding the items that are new.
pub fn intern_rows(items: &mut Ids, ids: Option<&Ids>, rows: usize) -> Result<Vec<u32>> {
    let id_of = |row: u32| ids.map_or(Id::Integer(row.into()), |ids| ids.id(row));
    memory::try_collect((0..rows as u32).map(|row| items.intern(id_of(row))))
}

/// The items that a dataset has content for, in the order first listed.
pub fn listed_items(dataset: &Dataset) -> Result<Ids> {
    let mut items = Ids::default();
    for features in dataset.features() {
        intern_rows(&mut items, features.ids(), features.values().rows())?;
    }
    for lists in dataset.neighbors() {
        intern_rows(&mut items, lists.ids(), lists.iter().len())?;
    }
    if let Some(catalog) = dataset.catalog() {
        items.intern_all(catalog.items())?;
    }
    Ok(items)
}

impl<'a> Assortment<'a> {
    /// `items` starts with the [`listed_items`].
    pub fn new(
        dataset: &'a Dataset,
        items: Ids,
        is_learned: Vec<bool>,
        precedent: Option<Precedent>,
        job: &Job,
    ) -> Result<Self> {
        let transforms = precedent.map_or(Transforms::NONE, |precedent| precedent.transforms).try_clone()?;
        let mut assortment = Self { items, modalities: Vec::new(), schema: Schema::default(), transforms, is_learned };
        let calibrates = precedent.is_none() && job.settings.preset != Preset::Paper;
        for given in dataset.features() {
            if calibrates {
                assortment.fit_calibration(given, job)?;
            }
            assortment.add_features(assortment.transforms.calibrated(given)?, job)?;
        }
        if let Some(catalog) = dataset.catalog() {
            assortment.add_catalog(catalog, precedent, job)?;
        }
        for source in dataset.neighbors() {
            assortment.add_lists(source)?;
        }
        let count = assortment.modalities.len();
        ensure!(
            count <= limits::MODALITIES,
            Limit,
            "there are {count} modalities; the limit is {}",
            limits::MODALITIES
        );
        Ok(assortment)
    }

    pub fn is_learned(&self, item: u32) -> bool {
        self.is_learned.get(item as usize).copied().unwrap_or(true)
    }

    pub fn learns_all(&self) -> bool {
        !self.is_learned.contains(&false)
    }

    /// What to fit on and to search among: the features of the learned items or, if none of those has any, all.
    pub fn learned<'f>(&self, features: &'f ItemFeatures) -> Result<ItemFeatures<'f>> {
        let has_any = features.present()?.iter().any(|&item| self.is_learned(item));
        features.only(|item| !has_any || self.is_learned(item))
    }

    fn by_item<'f>(&mut self, source: Cow<'f, Features>) -> Result<ItemFeatures<'f>> {
        let item_of = intern_rows(&mut self.items, source.ids(), source.values().rows())?;
        ItemFeatures::new(source, &item_of, self.items.len())
    }

    fn fit_calibration(&mut self, given: &Features, job: &Job) -> Result<()> {
        let features = self.by_item(Cow::Borrowed(given))?;
        let rows: Vec<u32> = self.learned(&features)?.rows.into_iter().filter(|&row| row != ABSENT).collect();
        if let Some(calibration) = Calibration::fit(given.values(), &rows) {
            job.note(format!("{}: {}", given.name(), calibration.describe()))?;
            self.transforms.calibrations.insert(given.name().to_owned(), calibration);
        }
        Ok(())
    }

    fn add_catalog(&mut self, catalog: &Catalog, precedent: Option<Precedent>, job: &Job) -> Result<()> {
        let known = precedent.map(|precedent| precedent.schema.clone()).unwrap_or_default();
        self.schema = Schema::of(catalog, &known, job)?;
        if precedent.is_none() {
            let item_of = self.items.intern_all(catalog.items())?;
            let rows =
                memory::collect_all((0..item_of.len() as u32).filter(|&row| self.is_learned(item_of[row as usize])))?;
            self.transforms.texts = TextTransform::fit_all(catalog, &self.schema, &rows, job)?;
        }
        let rows = memory::collect(0..catalog.items().len() as u32)?;
        let made: Vec<Features> =
            self.transforms.texts.iter().map(|text| text.apply(catalog, &rows, job)).collect::<Result<_>>()?;
        for features in made {
            let name = features.name();
            let is_free = self.modalities.iter().all(|modality| modality.name != name);
            ensure!(is_free, InvalidArgument, "the name {name:?} is the catalog's; give the features another");
            self.add_features(Cow::Owned(features), job)?;
        }
        Ok(())
    }

    fn add_features(&mut self, source: Cow<'a, Features>, job: &Job) -> Result<()> {
        let name = source.name().to_owned();
        let features = self.by_item(source)?;
        if features.are_all_alike()? {
            return job.warn(format!("the features {name:?} are the same for every item, so they are not used"));
        }
        self.modalities.push(Modality { name, features: Some(features), lists: None });
        Ok(())
    }

    fn add_lists(&mut self, source: &'a NeighborLists) -> Result<()> {
        let name = source.name();
        let item_of = intern_rows(&mut self.items, source.ids(), source.iter().len())?;
        let lists = Some(GivenLists { source, item_of });
        match self.modalities.iter_mut().find(|modality| modality.name == name) {
            Some(modality) => modality.lists = lists,
            None => self.modalities.push(Modality { name: name.to_owned(), features: None, lists }),
        }
        Ok(())
    }

    /// The features of the modalities that have any.
    pub fn features(&self) -> impl Iterator<Item = &ItemFeatures<'a>> + Clone {
        self.modalities.iter().filter_map(|modality| modality.features.as_ref())
    }
}

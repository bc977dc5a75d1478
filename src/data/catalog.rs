//! The items of a dataset in one order, and what each modality says of them.

use super::{features::Features, ids::Ids};
use crate::{
    Dataset, Id, NeighborLists, Result,
    base::{job::Job, memory},
    ensure,
    kernels::float,
};
use rayon::prelude::*;

/// Stands for the row of something that isn't there.
pub const ABSENT: u32 = u32::MAX;

/// One modality's features, by item row.
pub struct ItemFeatures<'a> {
    pub source: &'a Features,
    /// Each item's row in `source`.
    rows: Vec<u32>,
}

impl<'a> ItemFeatures<'a> {
    /// `item_of` gives the item of each row of `source`. Rows of zeros count as missing.
    pub fn new(source: &'a Features, item_of: &[u32], items: usize) -> Result<Self> {
        let mut rows = memory::collect(std::iter::repeat_n(ABSENT, items))?;
        let present: Vec<bool> = source.values().par_iter().map(|row| float::peak(row) > 0.0).collect();
        (0..).zip(item_of).filter(|&(row, _)| present[row as usize]).for_each(|(row, &item)| rows[item as usize] = row);
        Ok(Self { source, rows })
    }

    pub fn get(&self, item: u32) -> Option<&'a [f32]> {
        self.rows.get(item as usize).filter(|&&row| row != ABSENT).map(|&row| self.source.values().row(row as usize))
    }

    /// The items that have features.
    pub fn present(&self) -> Vec<u32> {
        (0..).zip(&self.rows).filter(|(_, row)| **row != ABSENT).map(|(item, _)| item).collect()
    }

    pub fn width(&self) -> usize {
        self.source.values().width()
    }

    /// The given items' features at length one; zeros for those without.
    pub fn unit_rows(&self, items: &[u32]) -> Result<crate::Matrix> {
        let mut rows = crate::Matrix::zeros(items.len(), self.width())?;
        rows.par_iter_mut().zip(items).for_each(|(row, &item)| {
            self.get(item).inspect(|values| float::add_direction(row, 1.0, values));
        });
        Ok(rows)
    }
}

pub struct Modality<'a> {
    pub name: &'a str,
    /// Its share of the item graph; the shares sum to one.
    pub weight: f64,
    pub features: Option<ItemFeatures<'a>>,
    /// Given lists, with the item of each of their rows.
    pub lists: Option<(&'a NeighborLists, Vec<u32>)>,
}

/// Items that have content, in the order first listed. Training adds the items known only from interactions.
pub struct Catalog<'a> {
    pub items: Ids,
    pub modalities: Vec<Modality<'a>>,
}

/// The item row of each row of a table whose ids may be implicit, adding the items that are new.
pub fn intern_rows(items: &mut Ids, ids: Option<&Ids>, rows: usize) -> Result<Vec<u32>> {
    (0..rows as u32).map(|row| items.intern(ids.map_or(Id::Integer(row.into()), |ids| ids.id(row)))).collect()
}

impl<'a> Catalog<'a> {
    pub fn new(dataset: &'a Dataset, job: &Job) -> Result<Self> {
        let (mut items, mut modalities) = (Ids::default(), Vec::<Modality>::new());
        let mut item_rows = |ids, rows| intern_rows(&mut items, ids, rows);
        let feature_items: Vec<_> =
            dataset.features().iter().map(|its| item_rows(its.ids(), its.values().rows())).collect::<Result<_>>()?;
        let list_items: Vec<_> =
            dataset.neighbors().iter().map(|its| item_rows(its.ids(), its.iter().len())).collect::<Result<_>>()?;

        for (source, item_of) in dataset.features().iter().zip(&feature_items) {
            let (name, features) = (source.name(), ItemFeatures::new(source, item_of, items.len())?);
            let mut rows = features.present().into_iter().map(|item| features.get(item));
            if rows.next().is_none_or(|first| rows.all(|row| row == first)) {
                job.warn(format!("the features {name:?} are the same for every item, so they are not used"))?;
            } else {
                modalities.push(Modality { name, weight: 1.0, features: Some(features), lists: None });
            }
        }
        for (source, item_of) in dataset.neighbors().iter().zip(list_items) {
            let lists = Some((&**source, item_of));
            match modalities.iter_mut().find(|known| known.name == source.name()) {
                Some(known) => known.lists = lists,
                None => modalities.push(Modality { name: source.name(), weight: 1.0, features: None, lists }),
            }
        }

        let names: Vec<_> = dataset
            .features()
            .iter()
            .map(|its| its.name())
            .chain(dataset.neighbors().iter().map(|its| its.name()))
            .collect();
        for name in job.settings.weights.keys() {
            ensure!(
                names.contains(&name.as_str()),
                InvalidArgument,
                "weight.{name} is set, but the modalities are {names:?}"
            );
        }
        modalities.iter_mut().for_each(|its| its.weight = job.settings.weights.get(its.name).copied().unwrap_or(1.0));
        let total: f64 = modalities.iter().map(|its| its.weight).sum();
        ensure!(modalities.is_empty() || total > 0.0, InvalidArgument, "every modality has weight 0");
        modalities.iter_mut().for_each(|its| its.weight /= total);
        Ok(Self { items, modalities })
    }
}

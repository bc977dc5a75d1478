//! The items of a dataset in one order, and what each modality says of them.

use super::{
    dataset::Dataset,
    features::{Features, NeighborLists},
    ids::{Id, Ids},
};
use crate::{
    Matrix, Result,
    base::{job::Job, memory},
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
        let is_present: Vec<bool> = source.values().par_iter().map(|row| float::peak(row) > 0.0).collect();
        let mut rows = memory::collect(std::iter::repeat_n(ABSENT, items))?;
        for (row, &item) in item_of.iter().enumerate() {
            if is_present[row] {
                rows[item as usize] = row as u32;
            }
        }
        Ok(Self { source, rows })
    }

    pub fn get(&self, item: u32) -> Option<&'a [f32]> {
        let row = *self.rows.get(item as usize)?;
        (row != ABSENT).then(|| self.source.values().row(row as usize))
    }

    /// The items that have features.
    pub fn present(&self) -> Vec<u32> {
        (0..self.rows.len() as u32).filter(|&item| self.rows[item as usize] != ABSENT).collect()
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

    fn are_all_alike(&self) -> bool {
        let present = self.present();
        present.iter().all(|&item| self.get(item) == self.get(present[0]))
    }
}

/// Neighbour lists from the caller.
pub struct GivenLists<'a> {
    pub source: &'a NeighborLists,
    /// The item of each of their rows.
    pub item_of: Vec<u32>,
}

pub struct Modality<'a> {
    pub name: &'a str,
    pub features: Option<ItemFeatures<'a>>,
    pub lists: Option<GivenLists<'a>>,
}

/// Items that have content, in the order first listed. Training adds the items known only from interactions.
pub struct Catalog<'a> {
    pub items: Ids,
    pub modalities: Vec<Modality<'a>>,
}

/// The item row of each row of a table whose ids may be implicit, adding the items that are new.
pub fn intern_rows(items: &mut Ids, ids: Option<&Ids>, rows: usize) -> Result<Vec<u32>> {
    let id_of = |row: u32| ids.map_or(Id::Integer(row.into()), |ids| ids.id(row));
    (0..rows as u32).map(|row| items.intern(id_of(row))).collect()
}

impl<'a> Catalog<'a> {
    pub fn new(dataset: &'a Dataset, job: &Job) -> Result<Self> {
        let mut catalog = Self { items: Ids::default(), modalities: Vec::new() };
        for source in dataset.features() {
            catalog.add_features(source, job)?;
        }
        for source in dataset.neighbors() {
            catalog.add_lists(source)?;
        }
        Ok(catalog)
    }

    fn add_features(&mut self, source: &'a Features, job: &Job) -> Result<()> {
        let name = source.name();
        let item_of = intern_rows(&mut self.items, source.ids(), source.values().rows())?;
        let features = ItemFeatures::new(source, &item_of, self.items.len())?;
        if features.are_all_alike() {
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
            None => self.modalities.push(Modality { name, features: None, lists }),
        }
        Ok(())
    }

    /// The features of the modalities that have any.
    pub fn features(&self) -> impl Iterator<Item = &ItemFeatures<'a>> + Clone {
        self.modalities.iter().filter_map(|modality| modality.features.as_ref())
    }
}

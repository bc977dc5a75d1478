//! What each item's vector was made from, which says what may change it.

use crate::base::paged::Paged;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Source {
    /// Training, or the item's features.
    #[default]
    Model,
    /// The caller gave the vector and the bias.
    Caller,
    /// The item has no features, so it lies among the first users who chose it.
    Choosers,
}

impl Source {
    /// A file holds the position in this list.
    pub const ALL: [Self; 3] = [Self::Model, Self::Caller, Self::Choosers];
}

#[derive(Debug, Clone, Default)]
pub struct Origins {
    /// By row.
    pub sources: Paged<Source>,
    /// For each of the model's modalities, by row, a hash of the features that were last given. Zero for none.
    pub fingerprints: Vec<Paged<u32>>,
}

impl Origins {
    pub fn fingerprint(&self, modality: usize, row: u32) -> u32 {
        self.fingerprints.get(modality).map_or(0, |fingerprints| fingerprints.value(row))
    }
}

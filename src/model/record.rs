//! What a model remembers of its own training.

use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// Figures by name, such as `recall@20`.
pub type Figures = BTreeMap<String, f64>;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    /// The value of each option that shaped the model.
    pub options: BTreeMap<String, String>,
    pub interactions: usize,
    pub epochs: Vec<EpochRecord>,
    /// The epoch whose weights were kept, counting from one.
    pub best_epoch: usize,
    /// LayerGCN's mean cosine between each layer and the ego layer.
    pub layer_cosines: Vec<f64>,
    pub modalities: Vec<ModalityRecord>,
    /// Features that were the same for every item. New items may have them, to no effect.
    pub unused_features: Vec<String>,
    /// The weights of the kinds of evidence.
    pub evidence: Figures,
    /// Figures of the last model that had not learned from those interactions, and of ranking by popularity.
    pub valid: Figures,
    pub valid_popularity: Figures,
    pub test: Figures,
    pub test_popularity: Figures,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct EpochRecord {
    pub loss: f64,
    /// Without evidence, which is added after the last epoch.
    pub valid_recall: Option<f64>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ModalityRecord {
    pub name: String,
    pub weight: f64,
    /// Items that have edges in it.
    pub connected: usize,
    /// How many times more often than chance an item and its neighbours share a user.
    pub lift: f64,
}

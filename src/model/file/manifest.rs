//! What a model file says beside its arrays.

use super::catalog::TextManifest;
use crate::{
    container::Format,
    data::{calibration::Calibration, catalog::Schema},
    graph::NeighborhoodsInfo,
    model::{content::ContentLayout, dynamics::Dynamics, exposure::Exposures, placement::LinkWeights, record::Record},
};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

pub const FORMAT: Format = Format { name: "model", magic: *b"TMLPMODL", version: 2 };

/// The names in [`ModelManifest::requires`] that this release understands.
pub const KNOWN_REQUIREMENTS: [&str; 0] = [];

/// Unknown fields are skipped, and so are unknown arrays. A field that format 1 lacks has a default.
#[derive(Serialize, Deserialize)]
pub struct ModelManifest {
    /// Additions to the format that this file can't be served rightly without.
    #[serde(default)]
    pub requires: Vec<String>,
    /// The [`crate::search::Digest::VERSION`] of the saved indexes.
    #[serde(default)]
    pub index_version: u32,
    pub record: Record,
    #[serde(default)]
    pub dynamics: Dynamics,
    /// The time of the latest choice, if any have come since training.
    #[serde(default)]
    pub updated_until: Option<i64>,
    /// Whether updates must keep no users either.
    #[serde(default)]
    pub stores_no_users: bool,
    pub biased: bool,
    pub metadata: BTreeMap<String, String>,
    pub content: Option<ContentManifest>,
    #[serde(default)]
    pub catalog: Schema,
    pub segments: usize,
    pub neighborhoods: Vec<NeighborhoodsInfo>,
}

#[derive(Serialize, Deserialize)]
pub struct ContentManifest {
    #[serde(flatten)]
    pub layout: ContentLayout,
    pub blend: f32,
    pub link_weights: LinkWeights,
    #[serde(default)]
    pub exposures: Exposures,
    #[serde(default)]
    pub calibrations: BTreeMap<String, Calibration>,
    #[serde(default)]
    pub texts: Vec<TextManifest>,
}

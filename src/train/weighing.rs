//! All that validation decides about a model's scores.

use crate::model::{exposure::Exposures, recency::Recency, record::Figures, repeats::RepeatWeights};

#[derive(Debug, Clone, Default)]
pub struct Weighing {
    /// By the name of a signal of the evidence. One that is missing has its usual weight.
    pub signals: Figures,
    pub recency: Recency,
    pub repeats: Option<RepeatWeights>,
    pub exposures: Exposures,
}

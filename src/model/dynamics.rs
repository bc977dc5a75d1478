//! What a model has learned about time, order, repeats and kinds of event.

use super::{forecaster::Forecaster, recency::Recency, repeats::RepeatWeights};
use crate::data::{clock::Clock, strengths::Strengths};
use serde::{Deserialize, Serialize};

/// The default knows none of it: every choice counts once, in no order.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Dynamics {
    pub clock: Clock,
    pub strengths: Strengths,
    pub recency: Recency,
    /// Without them, a seen item is scored like any other.
    pub repeats: Option<RepeatWeights>,
    pub forecaster: Option<Forecaster>,
}

//! How much each item is chosen, as of the latest event that a model knows.

use super::{activity::Activity, forecaster::Forecaster, popularity::Popularity};
use crate::{Result, base::paged::Paged, data::clock::Clock};

#[derive(Debug, Default)]
pub struct Demand {
    pub clock: Clock,
    /// By row; empty unless the model has a forecaster or scores repeats.
    pub activity: Paged<Activity>,
    pub popularity: Popularity,
    /// Whether choices have come since training.
    pub has_moved: bool,
}

impl Demand {
    /// `counts` are each item's users.
    pub fn new(
        clock: Clock,
        activity: Paged<Activity>,
        counts: Vec<u32>,
        forecaster: Option<&Forecaster>,
    ) -> Result<Self> {
        let levels = match forecaster {
            Some(forecaster) => forecaster.forecast(&activity, &counts, clock)?,
            None => Vec::new(),
        };
        Ok(Self { clock, activity, popularity: Popularity::new(counts, levels)?, has_moved: false })
    }
}

//! The epochs so far, and when to stop.

use super::recipe::Stopping;
use crate::model::record::EpochRecord;
use serde::{Deserialize, Serialize};

#[derive(Debug, Default, Clone, Serialize, Deserialize)]
pub struct History {
    pub epochs: Vec<EpochRecord>,
    /// Counting from one; zero before the first.
    pub best_epoch: usize,
}

impl History {
    /// The best of the first `epochs`.
    pub fn best_recall(&self, epochs: usize) -> Option<f64> {
        self.epochs[..epochs].iter().filter_map(|epoch| epoch.valid_recall).reduce(f64::max)
    }

    /// Returns whether the epoch is the best so far. Without validation, the latest is.
    pub fn record(&mut self, epoch: EpochRecord) -> bool {
        let is_best = epoch.valid_recall.is_none() || epoch.valid_recall > self.best_recall(self.epochs.len());
        self.epochs.push(epoch);
        if is_best {
            self.best_epoch = self.epochs.len();
        }
        is_best
    }

    pub fn has_stalled(&self, stopping: &Stopping) -> bool {
        let now = self.best_recall(self.epochs.len());
        let before = self.best_recall(self.epochs.len().saturating_sub(stopping.patience));
        now.zip(before).is_some_and(|(now, before)| now <= before * (1.0 + stopping.tolerance))
    }
}

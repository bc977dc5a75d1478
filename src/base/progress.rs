//! How a long call reports to its caller, and how the caller stops it.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

/// Stops, from any thread, every call whose options hold a clone of it.
#[derive(Debug, Clone, Default)]
pub struct Cancel(Arc<AtomicBool>);

impl Cancel {
    pub fn cancel(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    pub fn is_cancelled(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

/// What a long call tells its progress callback.
#[derive(Debug, Clone, PartialEq)]
pub enum Progress {
    /// `done` of `total` units of a phase are finished.
    Phase { name: &'static str, done: u64, total: u64 },
    /// An epoch has ended. There is no recall without a validation set.
    Epoch { epoch: u32, limit: u32, loss: f64, valid_recall: Option<f64> },
    /// A fact about the input or the run.
    Note(String),
    /// Something that is probably a mistake, though the call goes on.
    Warning(String),
}

//! Measuring rankings against held-out interactions.

mod compare;
mod evaluate;
pub mod metrics;
mod student_t;

pub use compare::{Comparison, Difference, Slice};
pub use evaluate::Evaluation;

//! Measuring rankings against held-out interactions.

mod compare;
mod evaluate;
mod learned;
pub mod metrics;
mod student_t;
mod verdict;

pub use compare::{Comparison, Difference, Slice};
pub use evaluate::Evaluation;
pub use verdict::{Lost, Verdict};

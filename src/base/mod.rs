//! What every other module needs: errors, options, limits, memory and running long jobs.

pub mod error;
pub mod job;
pub mod limits;
pub mod linalg;
pub mod lists;
pub mod matrix;
pub mod memory;
pub mod options;
pub mod paged;
pub mod progress;
pub mod random;
pub mod save;
pub mod settings;
mod threads;

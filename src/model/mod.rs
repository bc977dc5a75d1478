//! What training produces, and how it is stored.

pub mod artifact;
pub mod content;
mod file;
pub mod placement;
pub mod popularity;
pub mod projection;
pub mod record;
pub mod segment;
pub mod served;
pub mod tower;
pub mod training_state;

//! What training produces, and how it is stored.

pub mod activity;
pub mod artifact;
pub mod content;
pub mod dynamics;
mod file;
pub mod forecaster;
pub mod histories;
pub mod placement;
pub mod popularity;
pub mod projection;
pub mod recency;
pub mod record;
pub mod repeats;
pub mod segment;
pub mod served;
pub mod tower;
pub mod training_state;

//! What training produces, and how it is stored.

pub mod activity;
pub mod anchors;
pub mod artifact;
pub mod attributes;
pub mod audiences;
pub mod content;
pub mod demand;
pub mod dynamics;
pub mod exposure;
mod file;
pub mod forecaster;
pub mod fresh_links;
pub mod histories;
pub mod origins;
pub mod placement;
pub mod popularity;
pub mod projection;
pub mod recency;
pub mod record;
pub mod repeats;
pub mod segment;
pub mod served;
pub mod signals;
pub mod tower;
pub mod training_state;
pub mod users;

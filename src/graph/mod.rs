//! The item graph: neighbours in each modality, their fusion, and its pruning. Also which items go together, and which follow which.

pub mod co_occurrence;
mod file;
mod item_graph;
mod neighborhoods;
pub mod neighbors;
mod prune;
pub mod sparse;
pub mod succession;
pub mod terms;
pub mod weights;

pub use item_graph::ItemGraph;
#[cfg(feature = "train")]
pub use item_graph::PRUNING_OPTIONS;
pub use neighborhoods::{Neighborhoods, NeighborhoodsInfo};

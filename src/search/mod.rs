//! Exact maximum-inner-product search, for neighbour graphs, queries and evaluation alike.
//!
//! Three stages narrow the items down, and each proves that what it drops can't be in the result:
//!
//! 1. a scan of 8-bit *heads*, which are the vectors or their leading principal components;
//! 2. 8-bit codes of the whole vectors, which bound each survivor's score from both sides;
//! 3. the canonical f32 score of the few whose upper bound reaches the N-th best lower bound.
//!
//! An item may have a bias, which is added to its score. Biases are in no code, so they can change without a new index.

mod bias;
mod build;
mod cells;
mod code;
mod digest;
mod embeddings;
mod head;
mod hit;
mod index;
mod leaders;
mod nearest;
mod pairs;
mod rows;
mod scan;
mod shaping;
mod threshold;
mod top;

pub use cells::FEWEST_FOR_CELLS;
pub use digest::Digest;
pub use embeddings::{Embeddings, Probe};
pub use head::Usage;
pub use hit::Hit;
pub use index::Index;
pub use nearest::Nearest;
pub use rows::RowBits;
pub use scan::{GROUP, each, each_with_bonuses, scan};
pub use shaping::{Boost, Cap, Shaping, UNGROUPED, Walk};
pub use top::Search;

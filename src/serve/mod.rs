//! Answering queries, and growing a model without training.

mod answer;
mod batch;
mod embed;
mod events;
mod filter;
mod grow;
mod import;
mod link_sums;
mod merge;
mod model;
mod profile;
mod query;
mod repeats;
mod row_set;
mod score;
mod scratch;
mod topn;

pub use answer::Answer;
pub use filter::{Filter, FilterKind};
pub use model::Model;
pub use query::{Outcome, Query};
pub use scratch::Scratch;

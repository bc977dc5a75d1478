//! Answering queries, and updating a model without training.

mod answer;
mod batch;
mod cache;
mod embed;
mod events;
mod fallback;
mod filter;
mod import;
mod link_sums;
mod model;
mod profile;
mod query;
mod repeats;
mod row_set;
mod rules;
mod score;
mod scratch;
mod selection;
mod topn;
mod update;

pub use answer::Answer;
pub use filter::{Filter, FilterKind};
pub use model::Model;
pub use query::{Outcome, Query};
pub use rules::Rules;
pub use scratch::Scratch;
pub use update::Update;

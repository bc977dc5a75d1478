//! Reading tables and arrays from files. docs/input.md lists the formats and the rules.

mod array;
mod batch;
mod catalog;
pub mod columns;
mod content;
mod delimited;
mod feedback;
mod interactions;
mod layout;
#[cfg(feature = "parquet")]
mod parquet;
mod source;
pub mod table;
pub mod value;

pub use content::{item_ids, listed_items, listed_users, titles};
pub use value::time;

//! Reading the files that people have. docs/input.md lists the formats and the rules.

mod array;
pub mod columns;
mod content;
mod delimited;
mod interactions;
mod layout;
#[cfg(feature = "parquet")]
mod parquet;
mod source;
pub mod table;
pub mod value;

pub use content::{item_ids, titles};

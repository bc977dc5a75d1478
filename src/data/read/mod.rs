//! Reading tables and arrays from files. docs/input.md lists the formats and the rules.

mod array;
mod catalog;
pub mod columns;
mod features;
mod feedback;
mod foreign;
mod id_column;
mod interactions;
mod lists;
mod log_columns;
pub mod names;
mod not_ids;
#[cfg(feature = "archives")]
mod npz;
pub mod reading;
mod sample;
mod source;
mod spelling;
pub mod table;
mod time_column;
mod times;
pub mod value;
mod vector_columns;

pub use lists::{item_ids, listed_items, listed_users, titles};
pub use times::time;

//! What training produces, and how it is stored.

pub mod artifact;
pub mod container;
pub mod content;
mod file;
pub mod projection;
pub mod record;
pub mod segment;
pub mod tower;

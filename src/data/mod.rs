//! Ids, interactions and features: from memory, from files, or synthetic.

pub mod catalog;
pub mod dataset;
mod events;
pub mod features;
pub mod ids;
pub mod read;
pub mod split;
pub mod synth;
pub mod truth;
pub mod write;

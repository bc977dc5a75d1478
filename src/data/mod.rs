//! Ids, interactions and features: from memory, from files, or synthetic.

pub mod assortment;
pub mod calibration;
pub mod catalog;
mod cleaning;
pub mod clock;
pub mod dataset;
pub mod features;
pub mod ids;
pub mod interactions;
pub mod log;
pub mod read;
pub mod split;
pub mod strays;
pub mod strengths;
pub mod synth;
pub mod text;
pub mod transforms;
pub mod truth;
pub mod write;

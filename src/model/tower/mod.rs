//! Towers: the MLPs that turn an item's features into a vector.
//!
//! A tower is described once, as layers over one flat array of parameters. This module runs that description with faer;
//! training runs it with tch or with the fused kernels.
//!
//! [`Layer`], [`Tower`] and [`Encoder`] are stored in model files, so their serde forms must not change.

mod encoder;
mod layer;
mod mlp;
mod noise;
mod shape;

pub use encoder::{Encoder, Trace};
pub use layer::{Layer, Moments, negative_slope};
pub use mlp::{Tape, Tower};
pub use noise::Noise;
pub use shape::TowerShape;

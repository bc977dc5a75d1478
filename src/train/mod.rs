//! Training, from a dataset to a model.

mod assemble;
mod backend;
mod budget;
mod checkpoint;
mod device;
mod evidence;
mod fit;
mod fused;
mod modalities;
mod network;
mod plan;
mod problem;
mod recipe;
mod session;
mod start;
#[cfg(all(test, feature = "torch"))]
mod tests;
#[cfg(feature = "torch")]
mod torch;
pub mod tune;
mod validation;

use crate::{Dataset, ItemGraph, Model, Result, base::job::Job};
pub use device::Processor;
use session::Session;

pub fn run(dataset: &Dataset, graph: Option<&ItemGraph>, job: &Job) -> Result<Model> {
    Session::new(dataset, graph, &mut Default::default(), job)?.train(job)
}

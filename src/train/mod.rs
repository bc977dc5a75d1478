//! Training, from a dataset to a model.

mod backend;
mod budget;
mod builder;
mod checkpoint;
mod choice_weights;
mod device;
mod effects;
mod evidence;
mod figures;
mod fit;
mod forecast;
mod fused;
mod history;
mod learned_items;
mod matching;
mod modalities;
mod network;
mod overlap;
mod plan;
mod prepare;
mod problem;
mod recipe;
mod session;
mod start;
mod strengths;
#[cfg(test)]
mod tests;
#[cfg(feature = "torch")]
mod torch;
pub mod tune;
mod unsold;
mod untrained;
mod validation;
mod warm_start;
mod weigh;
mod weighing;

use crate::{Dataset, ItemGraph, Model, Result, base::job::Job};
pub use device::Processor;
use prepare::{Cache, Prepared};
use session::Session;

pub fn run(dataset: &Dataset, graph: Option<&ItemGraph>, job: &Job) -> Result<Model> {
    let prepared = Prepared::new(dataset, graph, &mut Cache::default(), job)?;
    Session { prepared: &prepared, job }.train()
}

//! Training, from a dataset to a model. The only user of tch.

mod assemble;
mod backend;
mod budget;
mod checkpoint;
mod evidence;
mod fit;
mod fused;
mod modalities;
mod network;
mod plan;
mod problem;
mod session;
mod start;
#[cfg(test)]
mod tests;
mod torch;
pub mod tune;

use crate::{Dataset, ItemGraph, Model, Result, base::job::Job, graph::neighbors};
use session::Session;

/// The neighbour search for the chosen device.
pub fn neighbor_finder(job: &Job) -> Result<Box<neighbors::Finder>> {
    Ok(match torch::device::choose(&job.settings)? {
        Some(device) => {
            Box::new(move |rows, items, nearest, job| torch::search::neighbors(device, rows, items, nearest, job))
        }
        None => Box::new(neighbors::scan),
    })
}

pub fn run(dataset: &Dataset, graph: Option<&ItemGraph>, job: &Job) -> Result<Model> {
    Session::new(dataset, graph, &mut Default::default(), job)?.train(job)
}

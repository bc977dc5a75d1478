//! A multimodal recommender that lives inside your process.
//!
//! Build a [`Dataset`], [`prune`] its item graph, [`train`] a [`Model`], and ask it with a [`Query`].
//! `examples/quickstart.rs` does all four. Without the feature `train` the crate only serves; with `torch` it links
//! libtorch, and can train on a GPU.
#![deny(unsafe_code)]
#![cfg_attr(not(feature = "train"), allow(dead_code))]

// Each module uses only those above it.
pub mod kernels;

pub mod base;

pub mod search;

pub mod data;

mod container;

mod graph;

pub mod model;

mod serve;

pub mod eval;

#[cfg(feature = "train")]
mod train;

#[cfg(feature = "cli")]
pub mod report;

pub use base::{
    error::{Error, ErrorKind, Result},
    matrix::Matrix,
    options::Options,
    progress::{Cancel, Progress},
};
pub use data::{
    catalog::Catalog,
    dataset::{Dataset, Part},
    features::{Features, NeighborLists},
    ids::{Id, IdList, Ids},
    interactions::Interactions,
};
pub use graph::ItemGraph;
pub use search::Hit;
pub use serve::{Answer, Filter, FilterKind, Model, Outcome, Query, Rules, Scratch, Update};
#[cfg(feature = "train")]
pub use train::tune;

use base::job::Job;
use graph::neighbors::Finder;

/// Finds each item's neighbours in every modality, fuses them, and prunes the result. It reads no interactions.
pub fn prune(dataset: &Dataset, options: &Options) -> Result<ItemGraph> {
    Job::run(options, |job| ItemGraph::from_content(dataset, &*neighbor_finder(job)?, job))
}

#[cfg(feature = "train")]
fn neighbor_finder(job: &Job) -> Result<Box<Finder>> {
    Ok(train::Processor::choose(job)?.neighbor_finder())
}

#[cfg(not(feature = "train"))]
fn neighbor_finder(job: &Job) -> Result<Box<Finder>> {
    let wants_gpu = matches!(job.settings.device, base::settings::Device::Cuda(_));
    ensure!(
        !wants_gpu,
        Unsupported,
        "this build of tmlp only serves; `make CUDA=1` builds a libtmlp that can use a GPU"
    );
    Ok(Box::new(graph::neighbors::scan))
}

/// Trains a model. A `graph` from [`prune`] spares it the search for neighbours, and changes nothing else.
#[cfg(feature = "train")]
pub fn train(dataset: &Dataset, graph: Option<&ItemGraph>, options: &Options) -> Result<Model> {
    let options = match graph {
        Some(graph) => &graph.complete(options)?,
        None => options,
    };
    Job::run(options, |job| train::run(dataset, graph, job))
}

/// An error, since this build only serves.
#[cfg(not(feature = "train"))]
pub fn train(_dataset: &Dataset, _graph: Option<&ItemGraph>, _options: &Options) -> Result<Model> {
    Err(error!(Unsupported, "this build of tmlp only serves; train with libtmlp.so or the tmlp command"))
}

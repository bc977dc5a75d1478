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
    dataset::{Dataset, Interactions, Part},
    features::{Features, NeighborLists},
    ids::{Id, IdList, Ids},
};
pub use graph::ItemGraph;
pub use search::Hit;
pub use serve::{Answer, Filter, FilterKind, Model, Outcome, Query, Scratch};
#[cfg(feature = "train")]
pub use train::tune;

use base::job::Job;

/// Finds each item's neighbours in every modality, fuses them, and prunes the result. It reads no interactions.
pub fn prune(dataset: &Dataset, options: &Options) -> Result<ItemGraph> {
    Job::run(options, |job| {
        let catalog = data::catalog::Catalog::new(dataset, job)?;
        ensure!(
            !catalog.modalities.is_empty(),
            BadInput,
            "pruning needs features that differ between items, or neighbour lists"
        );
        #[cfg(feature = "train")]
        let finder = train::Processor::choose(&job.settings)?.neighbor_finder();
        #[cfg(not(feature = "train"))]
        let finder = {
            let on_gpu = matches!(job.settings.device, base::settings::Device::Cuda(_));
            ensure!(!on_gpu, Unsupported, "this build of tmlp has no libtorch, so it can't use a GPU");
            Box::new(graph::neighbors::scan)
        };
        ItemGraph::build(&catalog, &*finder, job)
    })
}

/// Trains a model. Without a `graph`, one is built from the dataset's features.
pub fn train(dataset: &Dataset, graph: Option<&ItemGraph>, options: &Options) -> Result<Model> {
    #[cfg(feature = "train")]
    return Job::run(options, |job| train::run(dataset, graph, job));
    #[cfg(not(feature = "train"))]
    {
        let _ = (dataset, graph, options);
        Err(error!(Unsupported, "this build of tmlp only serves; train with libtmlp.so or the tmlp command"))
    }
}

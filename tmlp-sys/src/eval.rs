//! Evaluating a model on held-out interactions.

use crate::{
    dataset::tmlp_dataset,
    error::{tmlp_error, tmlp_status},
    ffi::{Growable, In, Out},
    guard::guard,
    model::tmlp_model,
    options::tmlp_options,
};
use std::mem::offset_of;
use tmlp::eval::{Evaluation, metrics::CUTOFFS};

/// A model's figures. Each array holds the metric at 10, 20 and 50.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct tmlp_evaluation {
    pub struct_size: usize,
    pub users: usize,
    /// Test users, and test interactions' items, that the model doesn't know. They count as misses.
    pub unknown_users: usize,
    pub unknown_items: usize,
    pub recall: [f64; 3],
    pub ndcg: [f64; 3],
    pub precision: [f64; 3],
    pub map: [f64; 3],
    pub coverage: [f64; 3],
    /// Test interactions whose user the model knows to have seen the item. They count only with include_seen=true.
    pub repeats: usize,
    /// Test interactions that the model has learned from. They are left out, and it is an error if they are most.
    pub learned: usize,
}

// SAFETY: it holds only numbers.
unsafe impl Growable for tmlp_evaluation {
    const SMALLEST: usize = offset_of!(Self, repeats);
}

impl tmlp_evaluation {
    fn new(evaluation: &Evaluation, struct_size: usize) -> Self {
        let at_each_cutoff = |metric: &str| CUTOFFS.map(|cutoff| evaluation.figures[&format!("{metric}@{cutoff}")]);
        Self {
            struct_size,
            users: evaluation.users,
            unknown_users: evaluation.unknown_users,
            unknown_items: evaluation.unknown_items,
            recall: at_each_cutoff("recall"),
            ndcg: at_each_cutoff("ndcg"),
            precision: at_each_cutoff("precision"),
            map: at_each_cutoff("map"),
            coverage: at_each_cutoff("coverage"),
            repeats: evaluation.repeats,
            learned: evaluation.learned,
        }
    }
}

/// Ranks all items, as tmlp_topn does, for each user in the dataset's TMLP_TEST part.
#[unsafe(no_mangle)]
pub extern "C" fn tmlp_evaluate(
    model: In<tmlp_model>,
    dataset: In<tmlp_dataset>,
    options: In<tmlp_options>,
    out: Out<tmlp_evaluation>,
    error: Out<Out<tmlp_error>>,
) -> tmlp_status {
    guard(error, || {
        let struct_size = out.as_input().load("out")?.struct_size;
        let model = &model.get("model")?.model;
        let dataset = &dataset.get("dataset")?.0;
        let options = options.or_defaults()?;
        let evaluation = model.evaluate(dataset, &options)?;
        out.store(&tmlp_evaluation::new(&evaluation, struct_size), struct_size);
        Ok(())
    })
}

//! Marking a model.

use crate::{
    dataset::tmlp_dataset,
    error::{tmlp_error, tmlp_status},
    ffi::{Growable, In, Out, guard},
    model::tmlp_model,
    options::tmlp_options,
};
use tmlp::eval::metrics::CUTOFFS;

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
}

// SAFETY: it holds only numbers.
unsafe impl Growable for tmlp_evaluation {
    const SMALLEST: usize = size_of::<Self>();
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
        let tmlp::eval::Evaluation { figures, users, unknown_users, unknown_items } =
            model.get("model")?.model.evaluate(&dataset.get("dataset")?.0, &*options.or_defaults()?)?;
        let [recall, ndcg, precision, map, coverage] = ["recall", "ndcg", "precision", "map", "coverage"]
            .map(|metric| CUTOFFS.map(|cutoff| figures[&format!("{metric}@{cutoff}")]));
        out.store(
            &tmlp_evaluation {
                struct_size,
                users,
                unknown_users,
                unknown_items,
                recall,
                ndcg,
                precision,
                map,
                coverage,
            },
            struct_size,
        );
        Ok(())
    })
}

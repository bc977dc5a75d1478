//! Losses over the dot products of every query with every key.
//!
//! The products are computed, differentiated and multiplied back one tile at a time, so the whole table never exists.

use super::{
    parallel::{BLOCK_ROWS, per_thread, sum_parts},
    scratch::ScratchMatrix,
};
use crate::{Result, base::linalg::multiply};
use faer::Accum;
use rayon::prelude::*;

/// Products in a tile (256 KB), so that it stays in the cache between its three matrix products.
const TILE_PRODUCTS: usize = 1 << 16;
/// With very many keys a tile outgrows the cache instead: each tile passes over all keys and their gradient, and that
/// has to be shared among enough queries.
const MIN_TILE_ROWS: usize = 96;

/// One query's part of a tile.
pub struct QueryProducts<'a> {
    /// The query's row.
    pub index: usize,
    /// Its dot product with each key. A loss replaces these by their gradient.
    pub products: &'a mut [f32],
    /// Zero at first. A loss adds any gradient of the query that doesn't go through `products`.
    pub gradient: &'a mut [f32],
}

/// The results and the working space of [`loss`].
#[derive(Default)]
pub struct ContrastScratch {
    pub query_gradient: ScratchMatrix,
    pub key_gradient: ScratchMatrix,
    workers: Vec<ContrastWorker>,
}

/// One thread's working space, and its sums over its queries.
#[derive(Default)]
struct ContrastWorker {
    tile: ScratchMatrix,
    key_gradient: ScratchMatrix,
    loss: f64,
}

/// Returns the sum of `query_loss` over the queries, and leaves the gradients in `scratch`.
pub fn loss(
    queries: &ScratchMatrix,
    keys: &ScratchMatrix,
    query_loss: impl Fn(QueryProducts) -> f32 + Sync,
    scratch: &mut ContrastScratch,
) -> Result<f64> {
    let width = keys.width();
    let queries_per_thread = per_thread(queries.rows());
    let threads = queries.rows().div_ceil(queries_per_thread);
    if scratch.workers.len() < threads {
        scratch.workers.resize_with(threads, ContrastWorker::default);
    }
    let workers = &mut scratch.workers[..threads];
    scratch.query_gradient.reshape(queries.rows(), width)?;
    scratch.key_gradient.reshape(keys.rows(), width)?;

    let shares = scratch.query_gradient.values_mut().par_chunks_mut(queries_per_thread * width);
    shares.zip(&mut *workers).enumerate().try_for_each(|(thread, (query_gradient, worker))| {
        worker.run(queries, keys, &query_loss, thread * queries_per_thread, query_gradient)
    })?;

    sum_parts(scratch.key_gradient.values_mut(), workers.iter().map(|worker| worker.key_gradient.values()));
    Ok(workers.iter().map(|worker| worker.loss).sum())
}

impl ContrastWorker {
    /// Takes the queries from `first_query` on, as many as `query_gradient` has rows.
    fn run(
        &mut self,
        queries: &ScratchMatrix,
        keys: &ScratchMatrix,
        query_loss: impl Fn(QueryProducts) -> f32,
        first_query: usize,
        query_gradient: &mut [f32],
    ) -> Result<()> {
        let width = keys.width();
        let tile_rows = (TILE_PRODUCTS / keys.rows()).clamp(MIN_TILE_ROWS, BLOCK_ROWS);
        self.key_gradient.reshape(keys.rows(), width)?;
        self.key_gradient.values_mut().fill(0.0);
        let mut loss = 0.0;

        for (tile_index, query_gradient) in query_gradient.chunks_mut(tile_rows * width).enumerate() {
            let first = first_query + tile_index * tile_rows;
            let queries = queries.view().subrows(first, query_gradient.len() / width);
            self.tile.reshape(queries.nrows(), keys.rows())?;
            multiply(self.tile.values_mut(), Accum::Replace, queries, keys.view().transpose());

            query_gradient.fill(0.0);
            let product_rows = self.tile.values_mut().chunks_exact_mut(keys.rows());
            let gradient_rows = query_gradient.chunks_exact_mut(width);
            for (index, (products, gradient)) in (first..).zip(product_rows.zip(gradient_rows)) {
                loss += f64::from(query_loss(QueryProducts { index, products, gradient }));
            }

            let product_gradient = self.tile.view();
            multiply(query_gradient, Accum::Add, product_gradient, keys.view());
            multiply(self.key_gradient.values_mut(), Accum::Add, product_gradient.transpose(), queries);
        }
        self.loss = loss;
        Ok(())
    }
}

//! Losses over all products of some queries and some keys, a tile at a time, so that the whole table never exists.

use super::{BLOCK, blocks, encode, share_of, sum_parts};
use crate::{
    Matrix, Result,
    base::linalg::{multiply, rows_of},
    kernels::{float, vectorized},
};
use faer::Accum;
use rayon::prelude::*;

/// Products in a tile, so that it stays in the cache between its three uses.
const TILE: usize = 1 << 16;

/// Some nodes' vectors, gathered.
pub struct Gathered {
    pub rows: Matrix,
    /// What each was multiplied by, if they were brought to length one.
    pub scales: Vec<f32>,
}

impl Gathered {
    pub fn units(vectors: &Matrix, first_node: usize, chosen: &[u32]) -> Result<Self> {
        let mut gathered =
            Self { rows: Matrix::zeros(chosen.len(), vectors.width())?, scales: vec![0.0; chosen.len()] };
        let parts = blocks(gathered.rows.values_mut(), vectors.width()).zip(gathered.scales.par_chunks_mut(BLOCK));
        parts.for_each(|((first, rows), scales)| {
            let pairs = rows.chunks_exact_mut(vectors.width()).zip(&chosen[first..]);
            pairs.for_each(|(row, &node)| row.copy_from_slice(vectors.row(first_node + node as usize)));
            encode::to_unit(rows, scales);
        });
        Ok(gathered)
    }

    /// Turns the gradient of the unit rows into that of the vectors that they came from.
    pub fn backward(&self, gradient: &mut Matrix) {
        encode::all_from_unit(self.rows.values(), &self.scales, gradient.values_mut());
    }
}

pub struct Gradients {
    pub loss: f64,
    pub of_queries: Matrix,
    pub of_keys: Matrix,
}

/// `differentiate` gets a query's number, its products with the keys and its own gradient (zero). It replaces the
/// products by their gradient, may add to the query's, and returns the query's loss.
pub fn contrast(
    queries: &Matrix,
    keys: &Matrix,
    differentiate: impl Fn(usize, &mut [f32], &mut [f32]) -> f32 + Sync,
) -> Result<Gradients> {
    let (width, share, tile_rows) = (keys.width(), share_of(queries.rows()), (TILE / keys.rows()).clamp(96, BLOCK));
    let (mut of_queries, mut of_keys) = (Matrix::zeros(queries.rows(), width)?, Matrix::zeros(keys.rows(), width)?);
    let of_share = |(part, rows): (usize, &mut [f32])| {
        let (mut loss, mut of_keys, mut tile) = (0.0, vec![0.0; keys.values().len()], Vec::new());
        for (first, of_queries) in (part * share..).step_by(tile_rows).zip(rows.chunks_mut(tile_rows * width)) {
            let queries = queries.view().subrows(first, of_queries.len() / width);
            tile.resize(queries.nrows() * keys.rows(), 0.0);
            multiply(&mut tile, Accum::Replace, queries, keys.view().transpose());
            for (query, (products, own)) in
                (first..).zip(tile.chunks_exact_mut(keys.rows()).zip(of_queries.chunks_exact_mut(width)))
            {
                loss += f64::from(differentiate(query, products, own));
            }
            multiply(of_queries, Accum::Add, rows_of(&tile, keys.rows()), keys.view());
            multiply(&mut of_keys, Accum::Add, rows_of(&tile, keys.rows()).transpose(), queries);
        }
        (loss, of_keys)
    };
    let (losses, parts): (Vec<f64>, Vec<_>) =
        of_queries.values_mut().par_chunks_mut(share * width).enumerate().map(of_share).unzip();
    sum_parts(of_keys.values_mut(), &parts);
    Ok(Gradients { loss: losses.iter().sum(), of_queries, of_keys })
}

/// Adds `factor` × row `from` of `source` to node `to`, for each `(to, from, factor)`. Each thread owns some of `nodes`.
pub fn scatter(
    gradient: &mut Matrix,
    nodes: std::ops::Range<usize>,
    source: &Matrix,
    entries: impl Iterator<Item = (u32, usize, f32)> + Clone + Sync,
) {
    let (width, share) = (source.width(), share_of(nodes.len()));
    gradient.values_mut()[nodes.start * width..nodes.end * width].par_chunks_mut(share * width).enumerate().for_each(
        |(part, rows)| {
            for (to, from, factor) in entries.clone() {
                if let Some(own) =
                    (to as usize).checked_sub(part * share).and_then(|row| rows.get_mut(row * width..(row + 1) * width))
                {
                    add_scaled(own, factor, source.row(from));
                }
            }
        },
    );
}

vectorized! {
    pub fn add_scaled(target: &mut [f32], factor: f32, source: &[f32]) {
        float::add_scaled(target, factor, source);
    }
}

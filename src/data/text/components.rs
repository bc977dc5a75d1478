//! The leading components of sparse vectors: latent semantic analysis.

use crate::{
    Matrix, Result,
    base::{job::Job, linalg, lists::Lists},
    kernels::{float, vectorized},
    search::Hit,
};
use rayon::prelude::*;

/// With the one number that [`project`] adds, as many as the towers take by default.
const COMPONENTS: usize = 127;
/// Rarer terms hardly move the leading components, and this keeps the axes within 17 MB.
const MOST_TERMS: usize = 32_768;
/// Enough items to find the components of any catalog.
const SAMPLE: usize = 50_000;
/// A row of zeros would mean that an item has no terms. This is too small to matter in any other way.
const HAS_TERMS: f32 = 1e-3;

/// The axes, with a row for each of the commonest terms. Only the first `shared_count` are in more than one item.
pub fn fit(vectors: &Lists<Hit>, shared_count: usize, job: &Job) -> Result<Matrix> {
    let term_count = shared_count.min(MOST_TERMS);
    let mut by_item = Lists::default();
    for item in linalg::spread(vectors.len(), SAMPLE) {
        by_item.push(first_terms(vectors.get(item as usize), term_count))?;
    }
    let by_term =
        Lists::group(term_count, by_item.pairs().map(|(item, entry)| (entry.row, Hit { row: item, ..entry })))?;
    let data = linalg::Operator {
        width: term_count,
        times: &|right| product(&by_item, right),
        transposed_times: &|right| product(&by_term, right),
    };
    data.leading_axes(COMPONENTS.min(term_count), job)
}

/// Each vector's coordinates on the axes, and one more number that says whether it has any terms.
pub fn project(vectors: &Lists<Hit>, axes: &Matrix) -> Result<Matrix> {
    let mut projected = Matrix::zeros(vectors.len(), axes.width() + 1)?;
    projected.par_iter_mut().enumerate().for_each(|(item, row)| {
        let vector = vectors.get(item);
        add_rows(&mut row[..axes.width()], axes, first_terms(vector, axes.rows()));
        row[axes.width()] = if vector.is_empty() { 0.0 } else { HAS_TERMS };
    });
    Ok(projected)
}

fn first_terms(vector: &[Hit], count: usize) -> &[Hit] {
    &vector[..vector.partition_point(|entry| (entry.row as usize) < count)]
}

fn product(left: &Lists<Hit>, right: &Matrix) -> Result<Matrix> {
    let mut product = Matrix::zeros(left.len(), right.width())?;
    product.par_iter_mut().enumerate().for_each(|(row, sums)| add_rows(sums, right, left.get(row)));
    Ok(product)
}

vectorized! {
    fn add_rows(sums: &mut [f32], source: &Matrix, rows: &[Hit]) {
        float::add_rows(sums, source.values(), rows.iter().map(|entry| (entry.row, entry.score)));
    }
}

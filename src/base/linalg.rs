//! Dense products and principal axes, on faer.

use crate::{
    Matrix, Result,
    base::{job::Job, random},
    error,
};
use faer::{Accum, Mat, MatMut, MatRef, Par, Side, linalg::matmul::matmul};
use rand::RngExt;
use rayon::prelude::*;

/// Rows that one task multiplies at a time.
const BLOCK: usize = 256;
/// Up to this width the whole second-moment matrix is decomposed.
const EXACT_WIDTH: usize = 512;

pub fn rows_of(values: &[f32], width: usize) -> MatRef<'_, f32> {
    MatRef::from_row_major_slice(values, values.len() / width, width)
}

/// `product` = `left` × `right`, or += with `Accum::Add`, on this thread. `product` is row-major.
pub fn multiply(product: &mut [f32], accumulate: Accum, left: MatRef<f32>, right: MatRef<f32>) {
    let product = MatMut::from_row_major_slice_mut(product, left.nrows(), right.ncols());
    matmul(product, accumulate, left, right, 1.0, Par::Seq);
}

/// `left` × `right` on all threads.
pub fn product(left: MatRef<f32>, right: MatRef<f32>) -> Result<Matrix> {
    let width = right.ncols();
    let mut product = Matrix::zeros(left.nrows(), width)?;
    let size = left.nrows().div_ceil(rayon::current_num_threads()).clamp(1, BLOCK);
    product.values_mut().par_chunks_mut(size * width.max(1)).enumerate().for_each(|(block, rows)| {
        multiply(rows, Accum::Replace, left.subrows(block * size, rows.len() / width), right);
    });
    Ok(product)
}

/// The `count` orthonormal directions, as columns and strongest first, that hold most of the rows' energy.
pub fn principal_axes(rows: &Matrix, count: usize, job: &Job) -> Result<Matrix> {
    let (data, width) = (rows.view(), rows.width());
    let widened =
        |matrix: &Matrix| Mat::from_fn(matrix.rows(), matrix.width(), |row, column| f64::from(matrix.row(row)[column]));
    let narrowed =
        |matrix: MatRef<f64>| Mat::from_fn(matrix.nrows(), matrix.ncols(), |row, column| matrix[(row, column)] as f32);
    let eigenvectors = |data: MatRef<f32>| {
        let moments = widened(&product(data.transpose(), data)?);
        let decomposed = moments.self_adjoint_eigen(Side::Lower);
        let decomposed = decomposed.map_err(|cause| error!(Internal, "no principal axes were found: {cause:?}"))?;
        Ok::<_, crate::Error>(decomposed.U().reverse_cols().subcols(0, count).to_owned())
    };
    let spare = count + 32;
    let axes = if width <= EXACT_WIDTH.max(2 * spare) {
        eigenvectors(data)?
    } else {
        // Subspace iteration: the full decomposition would be cubic in the width.
        let mut random = random::stream(0, "principal axes", 0);
        let mut span = Mat::from_fn(width, spare, |_, _| random.random_range(-1.0..1.0));
        for _ in 0..3 {
            job.check()?;
            let scores = product(data, narrowed(span.as_ref()).as_ref())?;
            span = widened(&product(data.transpose(), scores.view())?).qr().compute_thin_Q();
        }
        &span * eigenvectors(product(data, narrowed(span.as_ref()).as_ref())?.view())?
    };
    let mut columns = Matrix::zeros(width, count)?;
    for (row, values) in columns.iter_mut().enumerate() {
        values.iter_mut().enumerate().for_each(|(column, value)| *value = axes[(row, column)] as f32);
    }
    Ok(columns)
}

/// At most `most` evenly spaced numbers below `count`.
pub fn spread(count: usize, most: usize) -> Vec<u32> {
    let taken = count.min(most);
    (0..taken).map(|at| (at * count / taken) as u32).collect()
}

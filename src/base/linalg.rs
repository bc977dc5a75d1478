//! Dense products and principal axes, on faer.

use crate::{
    Matrix, Result,
    base::{job::Job, memory, random},
    error,
};
use faer::{Accum, Mat, MatMut, MatRef, Par, Side, linalg::matmul::matmul};
use rand::RngExt;
use rayon::prelude::*;

/// The most rows that one task of [`product`] multiplies. Many small tasks let idle threads take over work.
const MAX_ROWS_PER_TASK: usize = 256;
/// Up to this width, principal axes come from a full eigendecomposition, whose cost is cubic in the width.
const EXACT_WIDTH: usize = 512;
/// Directions that subspace iteration follows beyond those asked for, so that the weakest of those converge sooner.
const OVERSAMPLING: usize = 32;
/// Rounds of subspace iteration. Each costs two passes over the data, and the axes need only be close.
const SUBSPACE_ROUNDS: usize = 3;

/// faer has no way to fail. A decomposition holds up to this many matrices of the size of its input.
const DENSE_COPIES: usize = 6;

/// Views row-major `values` as a matrix.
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
    let rows_per_thread = left.nrows().div_ceil(rayon::current_num_threads());
    let rows_per_task = rows_per_thread.clamp(1, MAX_ROWS_PER_TASK);
    let tasks = product.values_mut().par_chunks_mut(rows_per_task * width.max(1));
    tasks.enumerate().for_each(|(task, output)| {
        let left_rows = left.subrows(task * rows_per_task, output.len() / width);
        multiply(output, Accum::Replace, left_rows, right);
    });
    Ok(product)
}

/// The `count` orthonormal directions along which the rows have the largest sum of squares.
///
/// They are the columns of the result, the strongest first. The rows are not centred.
pub fn principal_axes(rows: &Matrix, count: usize, job: &Job) -> Result<Matrix> {
    let data = rows.view();
    // A subspace saves little unless it is much narrower than the data.
    if rows.width() <= EXACT_WIDTH.max(2 * (count + OVERSAMPLING)) {
        return to_f32(&exact_axes(data, count)?);
    }
    let operator = Operator {
        width: rows.width(),
        times: &|right| product(data, right.view()),
        transposed_times: &|right| product(data.transpose(), right.view()),
    };
    operator.leading_axes(count, job)
}

/// A matrix that is known only by its products, such as a sparse one.
pub struct Operator<'a> {
    pub width: usize,
    pub times: &'a dyn Fn(&Matrix) -> Result<Matrix>,
    pub transposed_times: &'a dyn Fn(&Matrix) -> Result<Matrix>,
}

impl Operator<'_> {
    /// Nearly what [`principal_axes`] gives, by randomised subspace iteration.
    pub fn leading_axes(&self, count: usize, job: &Job) -> Result<Matrix> {
        let mut random = random::stream(0, "principal axes", 0);
        let size = self.width.min(count + OVERSAMPLING);
        let dense_bytes = DENSE_COPIES * self.width * size * size_of::<f64>();
        memory::check_room(dense_bytes)?;
        let mut basis = Mat::from_fn(self.width, size, |_, _| random.random_range(-1.0..1.0));
        for _ in 0..SUBSPACE_ROUNDS {
            job.check()?;
            let projected = (self.times)(&to_f32(&basis)?)?;
            let amplified = (self.transposed_times)(&projected)?;
            memory::check_room(dense_bytes)?;
            basis = to_f64(&amplified).qr().compute_thin_Q();
        }
        let projected = (self.times)(&to_f32(&basis)?)?;
        to_f32(&(&basis * exact_axes(projected.view(), count)?))
    }
}

/// The `count` leading eigenvectors of dataᵀ × data, as columns.
fn exact_axes(data: MatRef<f32>, count: usize) -> Result<Mat<f64>> {
    memory::check_room(DENSE_COPIES * data.ncols() * data.ncols() * size_of::<f64>())?;
    let second_moments = to_f64(&product(data.transpose(), data)?);
    let decomposition = second_moments
        .self_adjoint_eigen(Side::Lower)
        .map_err(|cause| error!(Internal, "no principal axes were found: {cause:?}"))?;
    // faer puts the smallest eigenvalue first.
    let strongest_first = decomposition.U().reverse_cols();
    Ok(strongest_first.subcols(0, count).to_owned())
}

fn to_f64(matrix: &Matrix) -> Mat<f64> {
    Mat::from_fn(matrix.rows(), matrix.width(), |row, column| f64::from(matrix.row(row)[column]))
}

fn to_f32(matrix: &Mat<f64>) -> Result<Matrix> {
    let mut converted = Matrix::zeros(matrix.nrows(), matrix.ncols())?;
    for (row, values) in converted.iter_mut().enumerate() {
        for (column, value) in values.iter_mut().enumerate() {
            *value = matrix[(row, column)] as f32;
        }
    }
    Ok(converted)
}

/// At most `most` evenly spaced numbers below `count`.
pub fn spread(count: usize, most: usize) -> Vec<u32> {
    let taken = count.min(most);
    (0..taken).map(|index| (index * count / taken) as u32).collect()
}

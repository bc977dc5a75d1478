//! Small operations that several parts of this backend share.

use crate::{
    Matrix,
    kernels::{float, vectorized},
    train::problem::Problem,
};

/// The users' part of an array with a row for each node.
pub fn user_rows<'a>(problem: &Problem, nodes: &'a Matrix) -> &'a [f32] {
    &nodes.values()[..problem.users * problem.width]
}

pub fn user_rows_mut<'a>(problem: &Problem, nodes: &'a mut Matrix) -> &'a mut [f32] {
    &mut nodes.values_mut()[..problem.users * problem.width]
}

/// The items' part of an array with a row for each node.
pub fn item_rows<'a>(problem: &Problem, nodes: &'a Matrix) -> &'a [f32] {
    &nodes.values()[problem.users * problem.width..]
}

pub fn item_rows_mut<'a>(problem: &Problem, nodes: &'a mut Matrix) -> &'a mut [f32] {
    &mut nodes.values_mut()[problem.users * problem.width..]
}

/// log(1 + eˣ), in a form that can't overflow.
#[inline(always)]
pub fn softplus(x: f32) -> f32 {
    x.max(0.0) + (-x.abs()).exp().ln_1p()
}

vectorized! {
    /// [`float::scale`] for callers that aren't vectorised themselves.
    pub fn scale(values: &mut [f32], factor: f32) {
        float::scale(values, factor);
    }

    /// Adds each of `rows` to `sums`, which is one row wide.
    pub fn add_column_sums(sums: &mut [f32], rows: &[f32]) {
        let count = (rows.len() / sums.len()) as u32;
        float::add_rows(sums, rows, (0..count).map(|row| (row, 1.0)));
    }
}

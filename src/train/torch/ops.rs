//! Small operations on tensors that several parts of this backend share, and libtorch's errors as tmlp's.

use crate::{
    Error, ErrorKind, Result,
    train::{backend::MIN_LENGTH, problem::Problem},
};
use std::ops::Range;
use tch::{Device, Kind, TchError, Tensor, kind::Element};

/// How libtorch's CUDA and CPU allocators, cuBLAS and cuSPARSE report failure. It has no error type for it.
const OUT_OF_MEMORY_PHRASES: [&str; 3] = ["out of memory", "can't allocate memory", "_STATUS_ALLOC_FAILED"];

impl From<TchError> for Error {
    fn from(cause: TchError) -> Self {
        let text = cause.to_string();
        // The other lines are a C++ stack trace.
        let first_line = text.lines().next().unwrap_or_default();
        let is_out_of_memory = OUT_OF_MEMORY_PHRASES.iter().any(|phrase| first_line.contains(phrase));
        let kind = if is_out_of_memory { ErrorKind::NoMemory } else { ErrorKind::Device };
        Error::new(kind, format!("libtorch: {first_line}"))
    }
}

/// The two parts of an array with a row for each node. They share its memory, so writing to them changes it.
pub struct NodeViews {
    pub users: Tensor,
    pub items: Tensor,
}

impl NodeViews {
    pub fn of(problem: &Problem, nodes: &Tensor) -> Result<Self> {
        let users = slice(nodes, &(0..problem.users))?;
        let items = slice(nodes, &(problem.users..problem.nodes()))?;
        Ok(Self { users, items })
    }
}

/// A view of some rows of a matrix, or of some numbers of a vector.
pub fn slice(tensor: &Tensor, range: &Range<usize>) -> Result<Tensor> {
    Ok(tensor.f_narrow(0, range.start as i64, range.len() as i64)?)
}

/// A view of some columns of a matrix.
pub fn columns(matrix: &Tensor, range: Range<usize>) -> Result<Tensor> {
    Ok(matrix.f_narrow(1, range.start as i64, range.len() as i64)?)
}

pub fn download<T: Element + Copy>(tensor: &Tensor, target: &mut [T]) -> Result<()> {
    let on_host = tensor.f_to_device(Device::Cpu)?.f_contiguous()?;
    Ok(on_host.f_copy_data(target, target.len())?)
}

/// Adds each row of `source` to the row of `target` that `rows` names for it.
pub fn add_to_rows(target: &Tensor, rows: &Tensor, source: &Tensor) -> Result<()> {
    let _ = target.shallow_clone().f_index_add_(0, rows, source)?;
    Ok(())
}

pub fn sum(tensor: &Tensor) -> Result<Tensor> {
    Ok(tensor.f_sum(Kind::Float)?)
}

pub fn sum_of_scalars(scalars: &[Tensor]) -> Result<Tensor> {
    sum(&Tensor::f_stack(scalars, 0)?)
}

pub fn row_sums(matrix: &Tensor) -> Result<Tensor> {
    let keep_dimension = false;
    Ok(matrix.f_sum_dim_intlist(1, keep_dimension, Kind::Float)?)
}

pub fn row_dots(a: &Tensor, b: &Tensor) -> Result<Tensor> {
    row_sums(&a.f_mul(b)?)
}

/// A column of the rows' Euclidean lengths, each at least `min_length`.
pub fn row_lengths(matrix: &Tensor, min_length: f32) -> Result<Tensor> {
    let keep_dimension = true;
    let lengths = matrix.f_norm_scalaropt_dim(2.0, [1], keep_dimension)?;
    Ok(lengths.f_clamp_min(f64::from(min_length))?)
}

/// The rows at length one, in a form that autograd can follow.
pub fn normalized(rows: &Tensor) -> Result<Tensor> {
    Ok(rows.f_div(&row_lengths(rows, MIN_LENGTH)?)?)
}

/// Scales each row to length one, and returns the lengths before.
pub fn normalize_in_place(rows: &mut Tensor) -> Result<Tensor> {
    // A length that overflows must show as divergence, not as a row of zeros, so infinity becomes NaN.
    let lengths = row_lengths(rows, MIN_LENGTH)?.f_nan_to_num(f64::NAN, f64::NAN, None)?;
    let _ = rows.f_div_(&lengths)?;
    Ok(lengths)
}

/// The backward pass of [`normalize_in_place`], in place.
pub fn normalize_backward(units: &Tensor, lengths: &Tensor, gradient: &mut Tensor) -> Result<()> {
    // Moving a row along itself changes nothing after scaling, so that part of the gradient goes.
    let along = row_dots(gradient, units)?.f_unsqueeze(1)?;
    let _ = gradient.f_addcmul_(units, &along.f_neg()?)?;
    let _ = gradient.f_div_(lengths)?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::train::torch::factory::TensorFactory;

    #[test]
    fn libtorch_exceptions_become_errors() {
        let factory = TensorFactory { device: Device::Cpu };
        let narrow = factory.zeros(&[2, 3]).unwrap();
        let wide = factory.zeros(&[2, 4]).unwrap();
        let mismatched = row_dots(&narrow, &wide).unwrap_err();
        assert_eq!(mismatched.kind(), ErrorKind::Device);
        assert_eq!(mismatched.message().lines().count(), 1);

        let too_large = factory.zeros(&[1 << 30, 1 << 25]).unwrap_err();
        assert_eq!(too_large.kind(), ErrorKind::NoMemory);
    }
}

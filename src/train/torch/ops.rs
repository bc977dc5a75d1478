//! Small tensor helpers: moving data, and gradients at a cut of the graph.

use crate::{Error, ErrorKind, Matrix, Result, error, train::backend::SHORTEST};
use tch::{Device, Kind, TchError, Tensor, kind::Element};

impl From<TchError> for Error {
    fn from(cause: TchError) -> Self {
        // The rest is a C++ stack trace.
        let text = cause.to_string();
        let first_line = text.lines().next().unwrap_or_default();
        let exhausted = ["out of memory", "can't allocate memory"].iter().any(|words| first_line.contains(words));
        Error::new(if exhausted { ErrorKind::NoMemory } else { ErrorKind::Device }, format!("libtorch: {first_line}"))
    }
}

/// A device to put things on.
#[derive(Debug, Clone, Copy)]
pub struct Place(pub Device);

impl Place {
    pub fn zeros(self, shape: &[i64]) -> Result<Tensor> {
        Ok(Tensor::f_zeros(shape, (Kind::Float, self.0))?)
    }

    pub fn floats(self, values: &[f32]) -> Result<Tensor> {
        Ok(Tensor::f_from_slice(values)?.f_to_device(self.0)?)
    }

    pub fn matrix(self, matrix: &Matrix) -> Result<Tensor> {
        Ok(self.floats(matrix.values())?.f_view([matrix.rows() as i64, matrix.width() as i64])?)
    }

    pub fn integers(self, values: impl Iterator<Item = i32>) -> Result<Tensor> {
        Ok(Tensor::f_from_slice(&values.collect::<Vec<_>>())?.f_to_device(self.0)?)
    }

    pub fn indices(self, values: impl Iterator<Item = u32>) -> Result<Tensor> {
        Ok(Tensor::f_from_slice(&values.map(i64::from).collect::<Vec<_>>())?.f_to_device(self.0)?)
    }
}

pub fn download<T: Element + Copy>(tensor: &Tensor, target: &mut [T]) -> Result<()> {
    Ok(tensor.f_to_device(Device::Cpu)?.f_contiguous()?.f_copy_data(target, target.len())?)
}

/// The same numbers, as a new start for autograd.
pub fn leaf(tensor: &Tensor) -> Result<Tensor> {
    Ok(tensor.f_detach()?.f_set_requires_grad(true)?)
}

pub fn gradients<const N: usize>(loss: &Tensor, leaves: [&Tensor; N]) -> Result<[Tensor; N]> {
    Tensor::f_run_backward(&[loss], &leaves, false, false)?
        .try_into()
        .map_err(|_| error!(Internal, "autograd lost a gradient"))
}

pub fn row_sums(matrix: &Tensor) -> Result<Tensor> {
    Ok(matrix.f_sum_dim_intlist(1, false, Kind::Float)?)
}

pub fn row_dots(a: &Tensor, b: &Tensor) -> Result<Tensor> {
    row_sums(&a.f_mul(b)?)
}

/// A column of the rows' lengths.
pub fn lengths(matrix: &Tensor, shortest: f32) -> Result<Tensor> {
    Ok(matrix.f_norm_scalaropt_dim(2.0, [1], true)?.f_clamp_min(f64::from(shortest))?)
}

/// Scales each row to length one, in place, and returns the lengths.
pub fn to_unit(rows: &mut Tensor) -> Result<Tensor> {
    // A length that overflows must show as divergence, not as a row of zeros.
    let lengths = lengths(rows, SHORTEST)?.f_nan_to_num(f64::NAN, f64::NAN, None)?;
    Ok(rows.f_div_(&lengths).map(|_| lengths)?)
}

/// The backward pass of [`to_unit`], in place.
pub fn from_unit(units: &Tensor, lengths: &Tensor, gradient: &mut Tensor) -> Result<()> {
    let along = row_dots(gradient, units)?.f_unsqueeze(1)?.f_neg()?;
    Ok(gradient.f_addcmul_(units, &along)?.f_div_(lengths).map(drop)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn libtorch_exceptions_become_errors() {
        let place = Place(Device::Cpu);
        let mismatched = row_dots(&place.zeros(&[2, 3]).unwrap(), &place.zeros(&[2, 4]).unwrap()).unwrap_err();
        assert_eq!((mismatched.kind(), mismatched.message().lines().count()), (ErrorKind::Device, 1));
        assert_eq!(place.zeros(&[1 << 30, 1 << 25]).unwrap_err().kind(), ErrorKind::NoMemory);
    }
}

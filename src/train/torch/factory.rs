//! Making tensors on a device.

use crate::{Matrix, Result};
use tch::{Device, Kind, Tensor, kind::Element};

/// Makes tensors on one device, empty or from the host's numbers.
#[derive(Debug, Clone, Copy)]
pub struct TensorFactory {
    pub device: Device,
}

impl TensorFactory {
    /// For the device that `tensor` is on.
    pub fn beside(tensor: &Tensor) -> Self {
        Self { device: tensor.device() }
    }

    pub fn zeros(self, shape: &[i64]) -> Result<Tensor> {
        Ok(Tensor::f_zeros(shape, (Kind::Float, self.device))?)
    }

    pub fn floats(self, values: &[f32]) -> Result<Tensor> {
        self.upload(values)
    }

    pub fn matrix(self, matrix: &Matrix) -> Result<Tensor> {
        let shape = [matrix.rows() as i64, matrix.width() as i64];
        Ok(self.floats(matrix.values())?.f_view(shape)?)
    }

    pub fn integers(self, values: impl Iterator<Item = i32>) -> Result<Tensor> {
        self.upload(&values.collect::<Vec<_>>())
    }

    /// As the 64-bit integers that libtorch indexes with.
    pub fn indices(self, values: impl Iterator<Item = u32>) -> Result<Tensor> {
        self.upload(&values.map(i64::from).collect::<Vec<_>>())
    }

    fn upload<T: Element>(self, values: &[T]) -> Result<Tensor> {
        Ok(Tensor::f_from_slice(values)?.f_to_device(self.device)?)
    }
}

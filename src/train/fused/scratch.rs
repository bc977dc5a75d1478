//! A matrix whose shape changes from step to step, without a new allocation each time.

use crate::{Matrix, Result, base::linalg::rows_of};
use faer::MatRef;

#[derive(Default)]
pub struct ScratchMatrix {
    /// One row, as long as the largest shape so far.
    storage: Matrix,
    rows: usize,
    width: usize,
}

impl ScratchMatrix {
    /// Afterwards the values are arbitrary. It allocates only for a shape larger than any before.
    pub fn reshape(&mut self, rows: usize, width: usize) -> Result<()> {
        let length = rows.saturating_mul(width);
        if length > self.storage.width() {
            // Free the old storage first, so that the two never count towards the peak together.
            *self = Self::default();
            self.storage = Matrix::zeros(1, length)?;
        }
        self.rows = rows;
        self.width = width;
        Ok(())
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn width(&self) -> usize {
        self.width
    }

    pub fn values(&self) -> &[f32] {
        &self.storage.values()[..self.rows * self.width]
    }

    pub fn values_mut(&mut self) -> &mut [f32] {
        &mut self.storage.values_mut()[..self.rows * self.width]
    }

    #[inline]
    pub fn row(&self, row: usize) -> &[f32] {
        &self.values()[row * self.width..][..self.width]
    }

    pub fn view(&self) -> MatRef<'_, f32> {
        rows_of(self.values(), self.width)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shape_that_fits_reuses_the_storage() {
        let mut matrix = ScratchMatrix::default();
        matrix.reshape(4, 6).unwrap();
        matrix.values_mut().fill(1.0);

        matrix.reshape(5, 2).unwrap();
        assert_eq!(matrix.values(), [1.0; 10]);

        matrix.reshape(5, 6).unwrap();
        assert_eq!(matrix.values().len(), 30);
    }
}

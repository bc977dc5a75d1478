//! A dense, row-major f32 matrix.

use super::memory::Aligned;
use crate::{Result, base::memory, ensure};
use faer::MatRef;
use rayon::prelude::*;
use std::slice;

#[derive(Debug, Default, Clone)]
pub struct Matrix {
    values: Aligned<f32>,
    rows: usize,
    width: usize,
}

impl Matrix {
    pub fn zeros(rows: usize, width: usize) -> Result<Self> {
        // A size that overflows saturates, and then fails to allocate.
        let values = Aligned::zeroed(rows.saturating_mul(width))?;
        Ok(Self { values, rows, width })
    }

    pub fn from_slice(values: &[f32], width: usize) -> Result<Self> {
        let count = values.len();
        ensure!(width > 0 && count.is_multiple_of(width), InvalidArgument, "{count} numbers are not rows of {width}");
        let mut matrix = Self::zeros(count / width, width)?;
        matrix.values.copy_from_slice(values);
        Ok(matrix)
    }

    /// The given rows, in the given order.
    pub fn select(&self, rows: &[u32]) -> Result<Self> {
        let mut selected = Self::zeros(rows.len(), self.width)?;
        for (target, &row) in selected.iter_mut().zip(rows) {
            target.copy_from_slice(self.row(row as usize));
        }
        Ok(selected)
    }

    /// The inverse of [`Self::select`]: overwrites the given rows with those of `source`.
    pub fn set_rows(&mut self, rows: &[u32], source: &Self) {
        for (&row, values) in rows.iter().zip(source.iter()) {
            self.row_mut(row as usize).copy_from_slice(values);
        }
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn width(&self) -> usize {
        self.width
    }

    pub fn values(&self) -> &[f32] {
        &self.values
    }

    pub fn values_mut(&mut self) -> &mut [f32] {
        &mut self.values
    }

    #[inline]
    pub fn row(&self, row: usize) -> &[f32] {
        &self.values[row * self.width..][..self.width]
    }

    #[inline]
    pub fn row_mut(&mut self, row: usize) -> &mut [f32] {
        &mut self.values[row * self.width..][..self.width]
    }

    /// The rows. A matrix of width zero yields none.
    pub fn iter(&self) -> slice::ChunksExact<'_, f32> {
        self.values.chunks_exact(self.width.max(1))
    }

    pub fn iter_mut(&mut self) -> slice::ChunksExactMut<'_, f32> {
        self.values.chunks_exact_mut(self.width.max(1))
    }

    pub fn par_iter(&self) -> rayon::slice::ChunksExact<'_, f32> {
        self.values.par_chunks_exact(self.width.max(1))
    }

    pub fn par_iter_mut(&mut self) -> rayon::slice::ChunksExactMut<'_, f32> {
        self.values.par_chunks_exact_mut(self.width.max(1))
    }

    pub fn view(&self) -> MatRef<'_, f32> {
        MatRef::from_row_major_slice(&self.values, self.rows, self.width)
    }

    /// The row and column of the first NaN or infinity.
    pub fn first_not_finite(&self) -> Option<(usize, usize)> {
        let row = self.iter().position(|row| !all_finite(row))?;
        let column = self.row(row).iter().position(|value| !value.is_finite())?;
        Some((row, column))
    }
}

fn all_finite(values: &[f32]) -> bool {
    // Unlike `all`, this never leaves early, so it vectorises.
    values.iter().fold(true, |finite, value| finite & value.is_finite())
}

impl memory::TryClone for Matrix {
    fn try_clone(&self) -> Result<Self> {
        let mut copy = Self::zeros(self.rows, self.width)?;
        copy.values.copy_from_slice(&self.values);
        Ok(copy)
    }
}

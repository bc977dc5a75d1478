//! Features at unit length, centred, on their principal components.

use crate::{
    Matrix, Result,
    base::{job::Job, linalg, memory},
    data::assortment::ItemFeatures,
    kernels::float,
};
use faer::Accum;
use rayon::prelude::*;
use std::ops::Range;

/// Enough rows to find the components of any catalog.
const SAMPLE: usize = 30_000;
/// Rows that one task projects, which then fit in its cache.
const BLOCK: usize = 256;
/// Features that barely vary are not scaled up past this, which would only magnify rounding.
const SMALLEST_SPREAD: f64 = 1e-6;

/// The rows of [`Projection::means`].
const UNIT_MEAN: usize = 0;
const RAW_MEAN: usize = 1;

#[derive(Debug, Clone)]
pub struct Projection {
    /// Two rows: the mean of the features at unit length, and their mean as given.
    pub means: Matrix,
    /// A column for each component, scaled so that projected values have a mean square of one.
    pub axes: Matrix,
}

fn set_mean<'a>(mean: &mut [f32], rows: impl ExactSizeIterator<Item = &'a [f32]>) {
    let share = 1.0 / rows.len() as f32;
    for row in rows {
        float::add_scaled(mean, share, row);
    }
}

impl Projection {
    pub fn fit(features: &ItemFeatures, components: usize, job: &Job) -> Result<Self> {
        let present = features.present()?;
        let items: Vec<u32> = linalg::spread(present.len(), SAMPLE).iter().map(|&at| present[at as usize]).collect();
        let mut sample = features.unit_rows(&items)?;
        let mut means = Matrix::zeros(2, features.width())?;
        set_mean(means.row_mut(UNIT_MEAN), sample.iter());
        set_mean(means.row_mut(RAW_MEAN), items.iter().map(|&item| features.get(item).unwrap_or_default()));
        sample.par_iter_mut().for_each(|row| float::add_scaled(row, -1.0, means.row(UNIT_MEAN)));

        let mut axes = linalg::principal_axes(&sample, components.min(features.width()), job)?;
        let scores = linalg::product(sample.view(), axes.view())?;
        let spread = float::length(scores.values()) / (scores.values().len() as f64).sqrt();
        float::scale(axes.values_mut(), spread.max(SMALLEST_SPREAD).recip() as f32);
        Ok(Self { means, axes })
    }

    pub fn input_width(&self) -> usize {
        self.axes.rows()
    }

    /// The projections of `items`. An item without features gets zeros, which is the mean.
    pub fn apply(&self, features: Option<&ItemFeatures>, items: Range<usize>, job: &Job) -> Result<Matrix> {
        let mut projected = Matrix::zeros(items.len(), self.axes.width())?;
        let Some(features) = features else { return Ok(projected) };
        let blocks = projected.values_mut().par_chunks_mut(BLOCK * self.axes.width());
        blocks.enumerate().try_for_each(|(block, rows)| {
            self.apply_block(features, items.start + block * BLOCK, rows);
            job.check()
        })?;
        Ok(projected)
    }

    /// Projects the items from `first` on, into as many rows as `projected` has.
    fn apply_block(&self, features: &ItemFeatures, first: usize, projected: &mut [f32]) {
        let width = self.input_width();
        let rows = projected.len() / self.axes.width();
        let mut centred = vec![0.0; rows * width];
        for (item, row) in (first as u32..).zip(centred.chunks_exact_mut(width)) {
            if let Some(values) = features.get(item) {
                float::add_direction(row, 1.0, values);
                float::add_scaled(row, -1.0, self.means.row(UNIT_MEAN));
            }
        }
        linalg::multiply(projected, Accum::Replace, linalg::rows_of(&centred, width), self.axes.view());
    }

    /// The features of `items` as given, with the mean for those missing.
    pub fn raw(&self, features: Option<&ItemFeatures>, items: Range<usize>) -> Result<Matrix> {
        let mut raw = Matrix::zeros(items.len(), self.input_width())?;
        for (item, row) in items.zip(raw.iter_mut()) {
            let given = features.and_then(|features| features.get(item as u32));
            row.copy_from_slice(given.unwrap_or(self.means.row(RAW_MEAN)));
        }
        Ok(raw)
    }
}

impl memory::TryClone for Projection {
    fn try_clone(&self) -> Result<Self> {
        Ok(Self { means: self.means.try_clone()?, axes: self.axes.try_clone()? })
    }
}

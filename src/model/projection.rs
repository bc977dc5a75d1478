//! Features at unit length, centred, on their principal components.

use crate::{
    Matrix, Result,
    base::{job::Job, linalg},
    data::catalog::ItemFeatures,
    kernels::float,
};
use faer::Accum;
use rayon::prelude::*;

/// Enough rows to find the components of any catalog.
const SAMPLE: usize = 30_000;
const BLOCK: usize = 256;

#[derive(Debug, Clone)]
pub struct Projection {
    /// Two rows: the mean of the features at unit length, and their mean as given.
    pub means: Matrix,
    /// A column for each component, scaled so that projected values have a mean square of one.
    pub axes: Matrix,
}

fn mean_of<'a>(rows: impl ExactSizeIterator<Item = &'a [f32]>, mean: &mut [f32]) {
    let share = 1.0 / rows.len() as f32;
    rows.for_each(|row| float::add_scaled(mean, share, row));
}

impl Projection {
    pub fn fit(features: &ItemFeatures, components: usize, job: &Job) -> Result<Self> {
        let (present, width) = (features.present(), features.width());
        let items: Vec<u32> =
            linalg::spread(present.len(), SAMPLE).into_iter().map(|at| present[at as usize]).collect();
        let (mut sample, mut means) = (features.unit_rows(&items)?, Matrix::zeros(2, width)?);
        mean_of(sample.iter(), means.row_mut(0));
        mean_of(items.iter().map(|&item| features.get(item).unwrap_or_default()), means.row_mut(1));
        sample.par_iter_mut().for_each(|row| float::add_scaled(row, -1.0, means.row(0)));
        let mut axes = linalg::principal_axes(&sample, components.min(width), job)?;
        let scores = linalg::product(sample.view(), axes.view())?;
        let spread = float::length(scores.values()) / (scores.values().len() as f64).sqrt();
        float::scale(axes.values_mut(), spread.max(1e-6).recip() as f32);
        Ok(Self { means, axes })
    }

    pub fn input_width(&self) -> usize {
        self.axes.rows()
    }

    /// Projects the items from `first` on, into as many rows as `projected` has. Missing items get zeros: the mean.
    fn apply_block(&self, features: &ItemFeatures, first: usize, projected: &mut [f32]) {
        let width = self.input_width();
        let mut centred = vec![0.0; projected.len() / self.axes.width() * width];
        for (item, row) in (first as u32..).zip(centred.chunks_exact_mut(width)) {
            if let Some(values) = features.get(item) {
                float::add_direction(row, 1.0, values);
                float::add_scaled(row, -1.0, self.means.row(0));
            }
        }
        linalg::multiply(projected, Accum::Replace, linalg::rows_of(&centred, width), self.axes.view());
    }

    /// The projections of `items`, which are all zero if there are no features.
    pub fn apply(&self, features: Option<&ItemFeatures>, items: std::ops::Range<usize>, job: &Job) -> Result<Matrix> {
        let mut projected = Matrix::zeros(items.len(), self.axes.width())?;
        if let Some(features) = features {
            projected.values_mut().par_chunks_mut(BLOCK * self.axes.width()).enumerate().try_for_each(
                |(block, rows)| {
                    self.apply_block(features, items.start + block * BLOCK, rows);
                    job.check()
                },
            )?;
        }
        Ok(projected)
    }

    /// The features of `items` as given, with the mean for those missing.
    pub fn raw(&self, features: Option<&ItemFeatures>, items: std::ops::Range<usize>) -> Result<Matrix> {
        let mut raw = Matrix::zeros(items.len(), self.input_width())?;
        for (item, row) in items.zip(raw.iter_mut()) {
            row.copy_from_slice(features.and_then(|features| features.get(item as u32)).unwrap_or(self.means.row(1)));
        }
        Ok(raw)
    }
}

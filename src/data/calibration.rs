//! Mending features whose offset or scale would hide everything else from a cosine.
//!
//! People append a price or a timestamp to an encoder's output, or store values far from zero. Features without such a
//! fault are left exactly as they are.

use crate::{Matrix, Result, base::linalg};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

/// Enough rows to tell each column's mean and variance.
const SAMPLE: usize = 4096;
/// Columns whose variance is this many times that of all the others are of another unit. In an encoder's output or in
/// principal components, one column's is at most a few times the next one's.
const OUTSIZED_VARIANCE: f64 = 100.0;
/// At most one column in this many is an appended one. With more, it is the others that are nearly constant.
const COLUMNS_PER_OUTSIZED: usize = 8;
/// Features are centred if their mean's squared length is this many times their variance, which puts all cosines above
/// 0.9. The ratio of common encoders is below 5.
const OUTSIZED_MEAN: f64 = 10.0;

/// A value becomes (value − offset) × scale, by column.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Calibration {
    offsets: Vec<f32>,
    scales: Vec<f32>,
}

#[derive(Clone, Copy, Default)]
struct Moments {
    mean: f64,
    variance: f64,
}

fn moments_by_column(values: &Matrix, rows: &[u32]) -> Vec<Moments> {
    let sample = linalg::spread(rows.len(), SAMPLE);
    let sampled_rows = || sample.iter().map(|&at| values.row(rows[at as usize] as usize));
    let count = sample.len() as f64;
    let mut columns = vec![Moments::default(); values.width()];
    for row in sampled_rows() {
        for (column, &value) in columns.iter_mut().zip(row) {
            column.mean += f64::from(value);
        }
    }
    for column in &mut columns {
        column.mean /= count;
    }
    for row in sampled_rows() {
        for (column, &value) in columns.iter_mut().zip(row) {
            column.variance += (f64::from(value) - column.mean).powi(2) / count;
        }
    }
    columns
}

/// The highest variance among the columns that aren't outsized.
fn usual_variance(columns: &[Moments]) -> f64 {
    let mut variances: Vec<f64> =
        columns.iter().map(|column| column.variance).filter(|&variance| variance > 0.0).collect();
    variances.sort_unstable_by(|a, b| b.total_cmp(a));
    let most_outsized = (variances.len() / COLUMNS_PER_OUTSIZED).max(2);
    let mut steps = variances.windows(2).take(most_outsized);
    match steps.rfind(|pair| pair[0] > OUTSIZED_VARIANCE * pair[1]) {
        Some(pair) => pair[1],
        None => f64::INFINITY,
    }
}

impl Calibration {
    /// `None` if the given rows need none.
    pub fn fit(values: &Matrix, rows: &[u32]) -> Option<Self> {
        let columns = moments_by_column(values, rows);
        let usual = usual_variance(&columns);
        let ordinary = || columns.iter().filter(|column| column.variance <= usual);
        let squared_mean: f64 = ordinary().map(|column| column.mean.powi(2)).sum();
        let variance: f64 = ordinary().map(|column| column.variance).sum();
        let centres_all = variance > 0.0 && squared_mean > OUTSIZED_MEAN * variance;
        if !centres_all && usual.is_infinite() {
            return None;
        }
        let offset = |column: &Moments| if centres_all || column.variance > usual { column.mean as f32 } else { 0.0 };
        let scale = |column: &Moments| (usual / column.variance).min(1.0).sqrt() as f32;
        Some(Self { offsets: columns.iter().map(offset).collect(), scales: columns.iter().map(scale).collect() })
    }

    /// What it does, in words.
    pub fn describe(&self) -> String {
        let scaled: Vec<usize> = (0..self.scales.len()).filter(|&column| self.scales[column] < 1.0).collect();
        if scaled.is_empty() {
            return "the values are far from zero, so they are centred".into();
        }
        format!("the columns {scaled:?} vary far more than the others, so they are centred and scaled down")
    }

    /// A row of zeros stays one, since it means that the item has no features.
    pub fn apply(&self, values: &Matrix) -> Result<Matrix> {
        let mut calibrated = Matrix::from_slice(values.values(), values.width())?;
        calibrated.par_iter_mut().filter(|row| row.iter().any(|&value| value != 0.0)).for_each(|row| {
            for ((value, offset), scale) in row.iter_mut().zip(&self.offsets).zip(&self.scales) {
                *value = (*value - offset).clamp(f32::MIN, f32::MAX) * scale;
            }
        });
        Ok(calibrated)
    }
}

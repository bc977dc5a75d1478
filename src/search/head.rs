//! The short vectors that the first stage scans, and choosing how short.
//!
//! A head is a vector's coordinates on a few orthonormal axes, then the length of the rest. By Cauchy-Schwarz the
//! product of two heads is at least the product of their vectors.

use super::code;
use crate::{
    Matrix, Result,
    base::{job::Job, linalg},
    kernels::float,
};
use rayon::prelude::*;

/// The searches that an index should be fast for. It is exact for any.
#[derive(Debug, Clone, Copy)]
pub struct Usage<'a> {
    /// Typical queries; the items themselves if `None`.
    pub queries: Option<&'a Matrix>,
    /// How many times dearer a byte is in the second stage than in the scan.
    pub refine_cost: f32,
    /// Whether to order the scan by likeness instead of by length.
    pub clustered: bool,
}

impl<'a> Usage<'a> {
    pub fn serving(queries: Option<&'a Matrix>) -> Self {
        Self { queries, refine_cost: 12.0, clustered: false }
    }

    /// Many queries share each pass, which makes the scan cheaper still.
    pub fn batches() -> Self {
        Self { queries: None, refine_cost: 30.0, clustered: false }
    }

    /// When like items share a span, searching that span first leaves little to find in the others.
    pub fn all_pairs() -> Self {
        Self { clustered: true, ..Self::batches() }
    }
}

const WIDTHS: [usize; 10] = [16, 24, 32, 48, 64, 80, 96, 128, 192, 256];
const FEWEST_ITEMS: usize = 2048;
const SAMPLED_ITEMS: usize = 4096;
const SAMPLED_QUERIES: usize = 32;
/// The hits that a typical search wants.
const WANTED: usize = 20;

/// The rounding slack of heads on `axes`: each coordinate has a dot product's, and so do the axes themselves.
pub fn slack(width: usize, axes: &Matrix) -> f32 {
    code::slack(width) * (1.0 + (axes.width() as f32).sqrt())
}

/// Writes the last number of `head`, whose others are already the coordinates of `vector`.
pub fn finish(head: &mut [f32], vector: &[f32], slack: f32) {
    if let Some((rest, coordinates)) = head.split_last_mut() {
        let whole = float::length(vector).powi(2) * (1.0 + 3.0 * f64::from(slack));
        *rest = (whole - float::length(coordinates).powi(2)).max(0.0).sqrt() as f32;
    }
}

/// The axes, as columns, that make searches cheapest; the last column is zero and leaves room for the rest's length.
/// The matrix is empty if whole vectors are cheapest.
pub fn choose_axes(vectors: &Matrix, usage: Usage, job: &Job) -> Result<Matrix> {
    let width = vectors.width();
    let widths: Vec<usize> = WIDTHS.into_iter().filter(|head| 4 * head <= 3 * width).collect();
    // An index for all pairs is used once, so choosing must pay for itself at once.
    let fewest = if usage.clustered { 10 * FEWEST_ITEMS } else { FEWEST_ITEMS };
    let Some(&widest) = widths.last().filter(|_| vectors.rows() >= fewest) else {
        return Ok(Matrix::default());
    };
    let unit_sample = |source: &Matrix, count| {
        let mut sample = source.select(&linalg::spread(source.rows(), count))?;
        sample.iter_mut().for_each(|row| _ = float::normalize(row));
        Ok::<_, crate::Error>(sample)
    };
    let source = usage.queries.filter(|queries| queries.rows() > 0).unwrap_or(vectors);
    let both =
        [unit_sample(vectors, SAMPLED_ITEMS)?.values(), unit_sample(source, SAMPLED_ITEMS / 2)?.values()].concat();
    let axes = linalg::principal_axes(&Matrix::from_slice(&both, width)?, widest, job)?;

    let queries = unit_sample(source, SAMPLED_QUERIES)?;
    let items = vectors.select(&linalg::spread(vectors.rows(), SAMPLED_ITEMS))?;
    let scores = linalg::product(vectors.view(), queries.view().transpose())?;
    let (query_heads, item_heads) =
        (linalg::product(queries.view(), axes.view())?, linalg::product(items.view(), axes.view())?);
    let rests = |whole: &[f32], head: &[f32]| -> Vec<f32> {
        let total = float::length(whole).powi(2);
        let rest = |kept: usize| (total - float::length(&head[..kept]).powi(2)).max(0.0).sqrt() as f32;
        widths.iter().map(|head| rest(head - 1)).chain([total.sqrt() as f32]).collect()
    };
    let item_rests: Vec<_> = items.iter().zip(item_heads.iter()).map(|(item, head)| rests(item, head)).collect();
    // For each query: the survivors at each width, then the items that are long enough to be scanned at all.
    let counts: Vec<Vec<usize>> = (0..queries.rows())
        .into_par_iter()
        .map(|query| {
            let mut column: Vec<f32> = scores.iter().map(|row| row[query]).collect();
            let known = (WANTED * 64).min(column.len() - 1);
            column.select_nth_unstable_by(known, |a, b| b.total_cmp(a)).0.sort_unstable_by(|a, b| b.total_cmp(a));
            let (head, mut counts) = (query_heads.row(query), vec![0; widths.len() + 1]);
            let query_rests = rests(queries.row(query), head);
            for (seen, (item, item_rests)) in (1..).zip(item_heads.iter().zip(&item_rests)) {
                // A search that has seen a tenth of the items prunes against about the 10 × N-th best score of all.
                let threshold = column[(WANTED * if usage.clustered { 4 } else { items.rows() / seen }).min(known)];
                let kept = widths.iter().map(|width| width - 1).chain([0]);
                for (at, kept) in kept.enumerate() {
                    let bound = float::score(&head[..kept], &item[..kept]) + query_rests[at] * item_rests[at];
                    counts[at] += usize::from(bound >= threshold);
                }
            }
            counts
        })
        .collect();
    let total = |at: usize| counts.iter().map(|counts| counts[at]).sum::<usize>() as f32;
    let scanned = total(widths.len());
    let cost = |at: usize| scanned * widths[at] as f32 + total(at) * usage.refine_cost * (width + 64) as f32;
    let best =
        (0..widths.len()).min_by(|&a, &b| cost(a).total_cmp(&cost(b))).filter(|&at| cost(at) < scanned * width as f32);
    let Some(head_width) = best.map(|at| widths[at]) else { return Ok(Matrix::default()) };
    let mut chosen = Matrix::zeros(width, head_width)?;
    chosen
        .iter_mut()
        .zip(axes.iter())
        .for_each(|(to, from)| to[..head_width - 1].copy_from_slice(&from[..head_width - 1]));
    Ok(chosen)
}

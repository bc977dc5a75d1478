//! The short vectors that the first stage scans, and choosing how short.
//!
//! A head is a vector's coordinates on a few orthonormal axes, then the length of the rest. By Cauchy-Schwarz the
//! product of two heads is at least the product of their vectors.

use super::{Embeddings, code};
use crate::{
    Matrix, Result,
    base::{job::Job, linalg, memory},
    kernels::float,
};
use faer::Accum;
use rayon::prelude::*;

/// The head widths to choose from, each about a third more than the last.
const WIDTHS: [usize; 10] = [16, 24, 32, 48, 64, 80, 96, 128, 192, 256];
/// A scan of fewer items takes no longer than working out a query's head.
const FEWEST_ITEMS: usize = 2048;
/// The choice needs only rough counts of survivors, which samples of these sizes give.
const SAMPLED_ITEMS: usize = 4096;
const SAMPLED_QUERIES: usize = 32;
/// The hits that a typical search wants.
const WANTED: usize = 20;

/// The searches that an index should be fast for. It is exact for any.
#[derive(Debug, Clone, Copy)]
pub enum Usage<'a> {
    /// Too few to pay for choosing heads, so the scan reads whole vectors.
    Once,
    /// One at a time, with queries like these or, if there are none, like the items.
    Serving { queries: &'a Matrix },
    /// Many at once, with queries like the items.
    Batches,
    /// Every item's nearest others.
    AllPairs,
}

impl Usage<'_> {
    /// How many times dearer a byte is in the second stage, which reads at random, than in the scan.
    fn refine_cost(self) -> f32 {
        match self {
            Self::Serving { .. } => 12.0,
            // Many queries share each pass, which makes the scan cheaper still.
            _ => 30.0,
        }
    }

    /// With fewer items, choosing heads costs more than it saves.
    fn fewest_items(self) -> usize {
        match self {
            Self::Once => usize::MAX,
            // Such an index is used once, so the choice must pay for itself at once.
            Self::AllPairs => 10 * FEWEST_ITEMS,
            _ => FEWEST_ITEMS,
        }
    }

    /// The rank, among all scores, of a search's threshold after it has seen one in `fraction` of the items.
    fn threshold_rank(self, fraction: usize) -> usize {
        match self {
            // Each item's own span is searched first, and holds nearly its best neighbours.
            Self::AllPairs => 4 * WANTED,
            _ => fraction * WANTED,
        }
    }
}

/// The rounding slack of heads on `axes`: each coordinate has a dot product's, and so do the axes themselves.
pub fn slack(width: usize, axes: &Matrix) -> f32 {
    code::slack(width) * (1.0 + (axes.width() as f32).sqrt())
}

/// Writes the last number of `head`, whose others are already the coordinates of `vector`.
fn set_rest(head: &mut [f32], vector: &[f32], slack: f32) {
    if let Some((rest, coordinates)) = head.split_last_mut() {
        let whole = float::length(vector).powi(2) * (1.0 + 3.0 * f64::from(slack));
        *rest = (whole - float::length(coordinates).powi(2)).max(0.0).sqrt() as f32;
    }
}

pub fn of_query<'a>(query: &'a [f32], axes: &Matrix, buffer: &'a mut Vec<f32>) -> &'a [f32] {
    if axes.width() == 0 {
        return query;
    }
    buffer.resize(axes.width(), 0.0);
    float::vector_times_matrix(buffer, query, axes.values());
    set_rest(buffer, query, slack(query.len(), axes));
    buffer
}

pub fn of_vectors(vectors: Matrix, axes: &Matrix) -> Result<Matrix> {
    if axes.width() == 0 {
        return Ok(vectors);
    }
    let mut heads = Matrix::zeros(vectors.rows(), axes.width())?;
    linalg::multiply(heads.values_mut(), Accum::Replace, vectors.view(), axes.view());
    let slack = slack(vectors.width(), axes);
    for (head, vector) in heads.iter_mut().zip(vectors.iter()) {
        set_rest(head, vector, slack);
    }
    Ok(heads)
}

/// The axes, as columns, that make searches cheapest; the last column is zero and leaves room for the rest's length.
/// The matrix is empty if whole vectors are cheapest.
pub fn choose_axes(items: &Embeddings, usage: Usage, job: &Job) -> Result<Matrix> {
    let width = items.vectors.width();
    // A head that saves less than a quarter doesn't pay for being computed.
    let widths: Vec<usize> = WIDTHS.into_iter().filter(|head| 4 * head <= 3 * width).collect();
    if widths.is_empty() || items.vectors.rows() < usage.fewest_items() {
        return Ok(Matrix::default());
    }
    let queries = match usage {
        Usage::Serving { queries } if queries.rows() > 0 => queries,
        _ => &items.vectors,
    };
    let item_sample = unit_sample(&items.vectors, SAMPLED_ITEMS)?;
    let query_sample = unit_sample(queries, SAMPLED_ITEMS / 2)?;
    let both = memory::collect_all(item_sample.values().iter().chain(query_sample.values()).copied())?;
    let both = Matrix::from_slice(&both, width)?;
    let axes = linalg::principal_axes(&both, widths[widths.len() - 1], job)?;

    let counts = count_survivors(items, &unit_sample(queries, SAMPLED_QUERIES)?, &axes, &widths, usage)?;
    // A survivor costs its code, and a cache line for its fit.
    let survivor_cost = usage.refine_cost() * (width + 64) as f32;
    let mut best_cost = (counts.scanned * width) as f32;
    let mut best_width = None;
    for (&head_width, &survivors) in widths.iter().zip(&counts.survivors) {
        let cost = (counts.scanned * head_width) as f32 + survivors as f32 * survivor_cost;
        if cost < best_cost {
            best_cost = cost;
            best_width = Some(head_width);
        }
    }
    let Some(head_width) = best_width else { return Ok(Matrix::default()) };
    let mut chosen = Matrix::zeros(width, head_width)?;
    for (target, source) in chosen.iter_mut().zip(axes.iter()) {
        target[..head_width - 1].copy_from_slice(&source[..head_width - 1]);
    }
    Ok(chosen)
}

fn unit_sample(source: &Matrix, count: usize) -> Result<Matrix> {
    let mut sample = source.select(&linalg::spread(source.rows(), count))?;
    for row in sample.iter_mut() {
        float::normalize(row);
    }
    Ok(sample)
}

/// Vectors' coordinates on the axes, and the lengths of what heads of each width leave out.
struct Sample {
    coordinates: Matrix,
    lengths: Vec<f32>,
    rests: Matrix,
}

impl Sample {
    fn new(vectors: &Matrix, axes: &Matrix, widths: &[usize]) -> Result<Self> {
        let coordinates = linalg::product(vectors.view(), axes.view())?;
        let lengths: Vec<f32> = vectors.iter().map(|vector| float::length(vector) as f32).collect();
        let mut rests = Matrix::zeros(vectors.rows(), widths.len())?;
        for (row, &length) in lengths.iter().enumerate() {
            for (rest, width) in rests.row_mut(row).iter_mut().zip(widths) {
                let kept = float::length(&coordinates.row(row)[..width - 1]);
                *rest = (f64::from(length).powi(2) - kept.powi(2)).max(0.0).sqrt() as f32;
            }
        }
        Ok(Self { coordinates, lengths, rests })
    }
}

/// Pairs of a sampled query and a sampled item.
struct Counts {
    /// Those whose lengths alone don't rule them out.
    scanned: usize,
    /// Those that pass the scan, for each head width.
    survivors: Vec<usize>,
}

fn count_survivors(
    items: &Embeddings,
    queries: &Matrix,
    axes: &Matrix,
    widths: &[usize],
    usage: Usage,
) -> Result<Counts> {
    let slots = linalg::spread(items.vectors.rows(), SAMPLED_ITEMS);
    let sampled_items = Sample::new(&items.vectors.select(&slots)?, axes, widths)?;
    let sampled_queries = Sample::new(queries, axes, widths)?;
    let products = linalg::product(queries.view(), items.vectors.view().transpose())?;
    let bias = |slot: usize| items.biases.get(slot).copied().unwrap_or_default();

    let count_for_query = |query: usize| {
        let scores = products.row(query).iter().enumerate().map(|(slot, product)| product + bias(slot));
        let best_scores = best_of(memory::collect(scores)?);
        let head = sampled_queries.coordinates.row(query);
        let mut counts = Counts { scanned: 0, survivors: vec![0; widths.len()] };
        for (item, &slot) in slots.iter().enumerate() {
            // Items with biases are scanned best first, so the threshold is soon nearly final.
            let fraction = if items.biases.is_empty() { slots.len() / (item + 1) } else { 2 };
            let rank = usage.threshold_rank(fraction).min(best_scores.len() - 1);
            let needed = best_scores[rank] - bias(slot as usize);
            counts.scanned += usize::from(sampled_queries.lengths[query] * sampled_items.lengths[item] >= needed);
            for (at, width) in widths.iter().enumerate() {
                let known = float::score(&head[..width - 1], sampled_items.coordinates.row(item));
                let unknown = sampled_queries.rests.row(query)[at] * sampled_items.rests.row(item)[at];
                counts.survivors[at] += usize::from(known + unknown >= needed);
            }
        }
        Ok(counts)
    };
    let by_query = memory::par_try_collect((0..queries.rows()).into_par_iter().map(count_for_query))?;
    let survivors_at = |at: usize| by_query.iter().map(|counts| counts.survivors[at]).sum();
    Ok(Counts {
        scanned: by_query.iter().map(|counts| counts.scanned).sum(),
        survivors: (0..widths.len()).map(survivors_at).collect(),
    })
}

/// The highest scores, falling: enough for the threshold of a search that has seen a 64th of the items.
fn best_of(mut scores: Vec<f32>) -> Vec<f32> {
    let last = (64 * WANTED).min(scores.len() - 1);
    scores.select_nth_unstable_by(last, |a, b| b.total_cmp(a));
    scores.truncate(last + 1);
    scores.sort_unstable_by(|a, b| b.total_cmp(a));
    scores
}

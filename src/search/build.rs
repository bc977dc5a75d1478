//! Building an index.

use super::{
    Digest, Embeddings, Index,
    code::{self, Fit},
    digest::{self, SPAN, Span},
    head::{self, Usage},
    scan,
};
use crate::{
    Matrix, Result,
    base::{job::Job, linalg, memory, memory::Aligned},
    kernels::{
        float,
        int8::{self, BLOCK},
    },
};
use rayon::prelude::*;
use std::cmp::Reverse;

/// Items for each pivot of an order by likeness. A span then holds several whole clusters, and finding the pivots
/// costs a twentieth of the search that follows.
const CLUSTER: usize = 40;
/// The kernels take items' codes as unsigned bytes, which this bit turns a signed one into.
const SIGN_BIT: u8 = 0x80;

impl Index {
    /// Hits report slots as their rows, until [`Self::with_rows`] says otherwise.
    pub fn build(items: Embeddings, usage: Usage, job: &Job) -> Result<Self> {
        let (fits, codes) = encode_vectors(&items.vectors)?;
        job.check()?;
        let order = scan_order(&items, &fits, usage, job)?;
        Self::from_codes(items, (fits, codes), order, usage, job)
    }

    /// An index that scans its slots in the given `order`.
    pub(super) fn in_order(items: Embeddings, order: Vec<u32>, usage: Usage, job: &Job) -> Result<Self> {
        let encoded = encode_vectors(&items.vectors)?;
        Self::from_codes(items, encoded, order, usage, job)
    }

    fn from_codes(
        items: Embeddings,
        (fits, codes): (Vec<Fit>, Aligned<u8>),
        order: Vec<u32>,
        usage: Usage,
        job: &Job,
    ) -> Result<Self> {
        let axes = head::choose_axes(&items, usage, job)?;
        let (spans, heads) = encode_heads(&items.vectors, &fits, &order, &axes, job)?;
        Self::from_parts(items, Digest { fits, codes, order, axes, heads, spans })
    }
}

fn encode_vectors(vectors: &Matrix) -> Result<(Vec<Fit>, Aligned<u8>)> {
    let stride = digest::code_width(vectors.width());
    let slack = code::slack(vectors.width());
    let mut fits = memory::zeroed::<Fit>(vectors.rows())?;
    let mut codes = Aligned::<u8>::zeroed(vectors.rows() * stride)?;
    (&mut fits, codes.par_chunks_mut(stride), vectors.par_iter()).into_par_iter().for_each(|(fit, code, vector)| {
        let scale = code::scale_for(float::peak(vector), int8::ITEM_LEVELS);
        *fit = Fit::encode(vector, scale, slack, bytemuck::cast_slice_mut(code));
        for byte in code {
            *byte ^= SIGN_BIT;
        }
    });
    Ok((fits, codes))
}

/// The items that are likeliest to score high come first, so that a threshold rises early and the scan can stop.
fn scan_order(items: &Embeddings, fits: &[Fit], usage: Usage, job: &Job) -> Result<Vec<u32>> {
    let count = items.vectors.rows();
    let mut order = memory::collect(0..count as u32)?;
    if matches!(usage, Usage::AllPairs) && count > SPAN {
        // When like items share a span, searching that span first leaves little to find in the others.
        let pivots = items.vectors.select(&linalg::spread(count, count / CLUSTER))?;
        let pivots = Index::build(pivots.into(), Usage::Once, job)?;
        let nearest = scan::each(&pivots, &items.vectors, |_| 1, |_, _| true, job)?;
        order.par_sort_unstable_by_key(|&slot| (nearest.get(slot as usize)[0].row, slot));
    } else if items.biases.is_empty() {
        // Lengths are positive, so their bits sort as they do.
        order.par_sort_unstable_by_key(|&slot| (Reverse(fits[slot as usize].length.to_bits()), slot));
    } else {
        let bias = |slot: u32| items.biases[slot as usize];
        order.par_sort_unstable_by(|&a, &b| bias(b).total_cmp(&bias(a)).then(a.cmp(&b)));
    }
    Ok(order)
}

fn encode_heads(
    vectors: &Matrix,
    fits: &[Fit],
    order: &[u32],
    axes: &Matrix,
    job: &Job,
) -> Result<(Vec<Span>, Aligned<u8>)> {
    let width = digest::head_width(vectors.width(), axes);
    let slack = head::slack(vectors.width(), axes);
    let mut spans = memory::zeroed::<Span>(order.len().div_ceil(SPAN))?;
    let mut blocks = Aligned::<u8>::zeroed(spans.len() * SPAN * width)?;
    let parts = (&mut spans, blocks.par_chunks_mut(SPAN * width), order.par_chunks(SPAN));
    parts.into_par_iter().try_for_each(|(span, blocks, slots)| {
        let heads = head::of_vectors(vectors.select(slots)?, axes)?;
        span.fit = encode_span(&heads, width, slack, blocks);
        span.reach = slots.iter().map(|&slot| fits[slot as usize].length).fold(0.0, f32::max);
        job.check()
    })?;
    let mut reach = 0.0;
    for span in spans.iter_mut().rev() {
        reach = span.reach.max(reach);
        span.reach = reach;
    }
    Ok((spans, blocks))
}

/// Writes one span's heads at one scale, in the kernels' layout, and returns a fit that holds for all of them.
fn encode_span(heads: &Matrix, width: usize, slack: f32, blocks: &mut [u8]) -> Fit {
    let scale = code::scale_for(float::peak(heads.values()), int8::ITEM_LEVELS);
    let mut code = vec![0i8; width];
    let mut fit = Fit::default();
    for (item, head) in heads.iter().enumerate() {
        fit = fit.join(Fit::encode(head, scale, slack, &mut code));
        let block_start = item / BLOCK * BLOCK * width;
        let (block, _) = blocks[block_start..].as_chunks_mut::<4>();
        for (step, four) in code.as_chunks::<4>().0.iter().enumerate() {
            block[step * BLOCK + item % BLOCK] = four.map(|value| value as u8 ^ SIGN_BIT);
        }
    }
    fit
}

//! Vectors, with the codes that make searching them fast.

use super::{
    code::{self, Code, Fit},
    head::{self, Usage},
};
use crate::{
    Matrix, Result,
    base::{job::Job, linalg, memory, memory::Aligned},
    ensure,
    kernels::{
        Isa, float,
        int8::{self, BLOCK, Lane, TILE},
    },
};
use bytemuck::{Pod, Zeroable};
use faer::Accum;
use rayon::prelude::*;

/// Items whose heads share a scale, so that a score threshold is one integer for all of them.
pub(super) const SPAN: usize = 4 * BLOCK;
/// Items for each pivot of a clustered order.
const CLUSTER: usize = 40;
const CACHED_BYTES: usize = 1 << 22;
pub(super) type Masks = [[u64; TILE]; SPAN / BLOCK];

#[derive(Debug, Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Entry {
    pub(super) fit: Fit,
    pub(super) row: u32,
}

#[derive(Debug, Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Span {
    pub(super) fit: Fit,
    /// At least the length of every vector in this span and the later ones.
    pub(super) reach: f32,
}

/// All that is derived from the vectors. A vector's *slot* is its place among them; its *position* is its place in the scan.
#[derive(Debug)]
pub struct Digest {
    /// By slot.
    pub entries: Vec<Entry>,
    /// By slot, row-major.
    pub codes: Aligned<u8>,
    /// The slot at each position.
    pub order: Vec<u32>,
    pub axes: Matrix,
    /// By position, in blocks.
    pub heads: Aligned<u8>,
    pub spans: Vec<Span>,
}

#[derive(Debug)]
pub struct Index {
    vectors: Matrix,
    digest: Digest,
}

fn code_width(vectors: &Matrix) -> usize {
    vectors.width().next_multiple_of(int8::ROW_ALIGN)
}

fn head_width(vectors: &Matrix, axes: &Matrix) -> usize {
    if axes.width() > 0 { axes.width() } else { vectors.width().next_multiple_of(4) }
}

impl Index {
    /// `row_of` gives the row that hits report for each slot. Without a `usage`, building is quicker and heads are whole.
    pub fn build(
        vectors: Matrix,
        row_of: &(dyn Fn(usize) -> u32 + Sync),
        usage: Option<Usage>,
        job: &Job,
    ) -> Result<Self> {
        let (count, width, stride) = (vectors.rows(), vectors.width(), code_width(&vectors));
        let mut entries = memory::zeroed::<Entry>(count)?;
        let mut codes = Aligned::<u8>::zeroed(count * stride)?;
        (entries.par_iter_mut().zip(codes.par_chunks_mut(stride)).enumerate()).for_each(|(slot, (entry, code))| {
            let vector = vectors.row(slot);
            let scale = code::scale_for(float::peak(vector), int8::ITEM_LEVELS);
            let fit = Fit::encode(vector, scale, code::slack(width), bytemuck::cast_slice_mut(code));
            code.iter_mut().for_each(|value| *value ^= 0x80);
            *entry = Entry { fit, row: row_of(slot) };
        });
        job.check()?;
        let mut order = memory::collect(0..count as u32)?;
        if usage.is_some_and(|usage| usage.clustered) && count > SPAN {
            let pivots =
                Self::build(vectors.select(&linalg::spread(count, count / CLUSTER))?, &|slot| slot as u32, None, job)?;
            let nearest = super::each(job.settings.isa()?, &pivots, &vectors, |_| 1, |_, _| true, job)?;
            order.par_sort_unstable_by_key(|&slot| (nearest.get(slot as usize)[0].row, slot));
        } else {
            order.par_sort_unstable_by_key(|&slot| (!entries[slot as usize].fit.length.to_bits(), slot));
        }
        let axes = usage.map_or(Ok(Matrix::default()), |usage| head::choose_axes(&vectors, usage, job))?;

        let head_width = head_width(&vectors, &axes);
        let mut spans = memory::zeroed::<Span>(count.div_ceil(SPAN))?;
        let mut heads = Aligned::<u8>::zeroed(spans.len() * SPAN * head_width)?;
        let slack = head::slack(width, &axes);
        let parts = spans.par_iter_mut().zip(heads.par_chunks_mut(SPAN * head_width)).zip(order.par_chunks(SPAN));
        parts.try_for_each(|((span, blocks), slots)| {
            let reduced = heads_of(vectors.select(slots)?, &axes)?;
            let scale = code::scale_for(float::peak(reduced.values()), int8::ITEM_LEVELS);
            let mut code = vec![0i8; head_width];
            span.reach = slots.iter().map(|&slot| entries[slot as usize].fit.length).fold(0.0, f32::max);
            for (item, head) in reduced.iter().enumerate() {
                span.fit = span.fit.join(Fit::encode(head, scale, slack, &mut code));
                let block = &mut blocks[item / BLOCK * BLOCK * head_width..].as_chunks_mut::<4>().0[item % BLOCK..];
                for (step, four) in code.as_chunks::<4>().0.iter().enumerate() {
                    block[step * BLOCK] = four.map(|value| value as u8 ^ 0x80);
                }
            }
            job.check()
        })?;
        (1..spans.len())
            .rev()
            .for_each(|later| spans[later - 1].reach = spans[later - 1].reach.max(spans[later].reach));
        Ok(Self { vectors, digest: Digest { entries, codes, order, axes, heads, spans } })
    }

    /// Puts a saved index together again, checking all that memory safety and termination depend on.
    pub fn from_parts(vectors: Matrix, digest: Digest) -> Result<Self> {
        let (count, Digest { entries, codes, order, axes, heads, spans }) = (vectors.rows(), &digest);
        let fits = vectors.width() > 0
            && entries.len() == count
            && codes.len() == count * code_width(&vectors)
            && order.len() == count
            && order.iter().all(|&slot| (slot as usize) < count)
            && (axes.width() == 0 || axes.rows() == vectors.width() && axes.width().is_multiple_of(4))
            && spans.len() == count.div_ceil(SPAN)
            && heads.len() == spans.len() * SPAN * head_width(&vectors, axes);
        ensure!(fits, Corrupt, "a search index does not fit its vectors");
        Ok(Self { vectors, digest })
    }

    /// Asks for what the second stage reads of a slot.
    #[inline]
    fn prefetch(&self, slot: u32) {
        let (slot, stride) = (slot as usize, code_width(&self.vectors));
        float::prefetch(&self.digest.entries[slot..=slot]);
        float::prefetch(&self.digest.codes[slot * stride..][..stride]);
    }

    pub fn vectors(&self) -> &Matrix {
        &self.vectors
    }

    pub fn digest(&self) -> &Digest {
        &self.digest
    }

    pub fn len(&self) -> usize {
        self.vectors.rows()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline]
    pub fn row(&self, slot: u32) -> u32 {
        self.digest.entries[slot as usize].row
    }

    /// Bytes that the scan reads for each item.
    pub fn head_width(&self) -> usize {
        head_width(&self.vectors, &self.digest.axes)
    }

    /// Encodes a query for the second stage.
    pub(super) fn encode(isa: Isa, query: &[f32], code: &mut Code) {
        let scale = code::scale_for(float::peak(query), int8::query_levels(isa));
        code.set(query, query.len().next_multiple_of(int8::ROW_ALIGN), scale, code::slack(query.len()));
    }

    /// Encodes a head for the scan.
    pub(super) fn encode_head(&self, isa: Isa, head: &[f32], peak: f32, code: &mut Code) {
        let slack = head::slack(self.vectors.width(), &self.digest.axes);
        code.set(head, self.head_width(), code::scale_for(peak, int8::query_levels(isa)), slack);
    }

    pub(super) fn head_of<'a>(&self, query: &'a [f32], buffer: &'a mut Vec<f32>) -> &'a [f32] {
        let axes = &self.digest.axes;
        if axes.width() == 0 {
            return query;
        }
        buffer.resize(axes.width(), 0.0);
        float::vector_times_matrix(buffer, query, axes.values());
        head::finish(buffer, query, head::slack(query.len(), axes));
        buffer
    }

    /// The slots of a span, in scan order.
    #[inline]
    pub(super) fn slots(&self, span: usize) -> &[u32] {
        &self.digest.order[span * SPAN..((span + 1) * SPAN).min(self.len())]
    }

    /// The first stage, for one span.
    #[inline]
    pub(super) fn scan(&self, isa: Isa, span: usize, lanes: &[Lane], item_limits: Option<&[i32]>) -> Masks {
        let (size, mut masks) = (SPAN * lanes[0].code.len(), Masks::default());
        int8::scan(isa, &self.digest.heads[span * size..][..size], lanes, item_limits, &mut masks);
        masks
    }

    /// Calls `visit` with the place in its span of each item that passed the scan for `lane`.
    #[inline]
    pub(super) fn survivors(&self, span: usize, masks: &Masks, lane: usize, mut visit: impl FnMut(usize)) {
        if masks.iter().fold(0, |any, masks| any | masks[lane]) == 0 {
            return;
        }
        let count = self.len() - span * SPAN;
        for (block, masks) in masks.iter().enumerate() {
            let mut mask = masks[lane];
            while mask != 0 {
                let item = block * BLOCK + mask.trailing_zeros() as usize;
                mask &= mask - 1;
                if item < count {
                    visit(item);
                }
            }
        }
    }

    /// The second stage: the lower and upper bound of each slot's score.
    #[inline]
    pub(super) fn bounds<'a>(
        &'a self,
        isa: Isa,
        query: &Code,
        slots: &'a [u32],
        sums: &'a mut Vec<i32>,
    ) -> impl ExactSizeIterator<Item = (f32, f32)> + use<'a> {
        // In a large index these are far apart in memory, and asking for all at once overlaps the waits.
        if self.digest.codes.len() > CACHED_BYTES {
            slots.iter().for_each(|&slot| self.prefetch(slot));
        }
        sums.resize(slots.len(), 0);
        int8::dots(isa, &self.digest.codes, &query.values, slots, sums);
        let (start, fit, entries) = (query.start, query.fit, &self.digest.entries[..]);
        slots.iter().zip(sums.iter()).map(move |(&slot, sum)| {
            let item = entries[slot as usize].fit;
            let (estimate, radius) = ((sum + start) as f32 * fit.scale * item.scale, fit.radius(item));
            (estimate - radius, estimate + radius)
        })
    }
}

/// The heads of many vectors at once.
pub(super) fn heads_of(vectors: Matrix, axes: &Matrix) -> Result<Matrix> {
    if axes.width() == 0 {
        return Ok(vectors);
    }
    let mut heads = Matrix::zeros(vectors.rows(), axes.width())?;
    linalg::multiply(heads.values_mut(), Accum::Replace, vectors.view(), axes.view());
    let slack = head::slack(vectors.width(), axes);
    heads.iter_mut().zip(vectors.iter()).for_each(|(head, vector)| head::finish(head, vector, slack));
    Ok(heads)
}

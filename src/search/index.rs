//! Vectors and biases with their digest, and the first two stages of a search.

use super::{
    Digest, Embeddings,
    bias::Biases,
    code::{self, Code},
    digest::{self, SPAN},
    head,
};
use crate::{
    Matrix, Result,
    base::memory,
    ensure,
    kernels::{
        Isa, float,
        int8::{self, BLOCK, Lane, TILE},
    },
};
use std::sync::Arc;

/// Codes up to this size stay in a processor's cache, where prefetching them only costs time.
const CACHED_BYTES: usize = 1 << 22;

/// For each block of a span and each query of a tile, a bit for each item that passed the scan.
pub(super) type Masks = [[u64; TILE]; SPAN / BLOCK];

#[derive(Debug)]
pub struct Index {
    vectors: Arc<Matrix>,
    digest: Arc<Digest>,
    biases: Biases,
    /// The row that hits report for each slot; empty if it is the slot itself.
    rows: Arc<[u32]>,
}

impl Index {
    pub fn from_parts(items: Embeddings, digest: Digest) -> Result<Self> {
        let biases_fit = items.biases.is_empty() || items.biases.len() == items.vectors.rows();
        ensure!(biases_fit && digest.belongs_to(&items.vectors), Corrupt, "a search index does not fit its vectors");
        let biases = Biases::new(items.biases, &digest.order)?;
        Ok(Self { vectors: items.vectors.into(), digest: digest.into(), biases, rows: Arc::default() })
    }

    /// Makes hits report these rows, one for each slot.
    pub fn with_rows(self, rows: &[u32]) -> Result<Self> {
        assert_eq!(rows.len(), self.len());
        memory::check_room(size_of_val(rows))?;
        Ok(Self { rows: rows.into(), ..self })
    }

    /// The same index with other biases, one for each slot. It shares this one's vectors and codes.
    pub fn with_biases(&self, biases: Vec<f32>) -> Result<Self> {
        assert_eq!(biases.len(), self.len());
        Ok(Self {
            vectors: self.vectors.clone(),
            digest: self.digest.clone(),
            biases: Biases::new(biases, &self.digest.order)?,
            rows: self.rows.clone(),
        })
    }

    pub fn vectors(&self) -> &Matrix {
        &self.vectors
    }

    /// By slot; empty if the items have none.
    #[inline]
    pub fn biases(&self) -> &[f32] {
        self.biases.by_slot()
    }

    #[inline]
    pub fn bias(&self, slot: u32) -> Option<f32> {
        self.biases().get(slot as usize).copied()
    }

    pub(super) fn bias_bounds(&self) -> &Biases {
        &self.biases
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
        self.rows.get(slot as usize).copied().unwrap_or(slot)
    }

    /// What [`Self::with_rows`] was given.
    pub fn rows(&self) -> &[u32] {
        &self.rows
    }

    /// Bytes that the scan reads for each item.
    pub fn head_width(&self) -> usize {
        digest::head_width(self.vectors.width(), &self.digest.axes)
    }

    /// Encodes a query for the second stage.
    pub(super) fn encode(isa: Isa, query: &[f32], code: &mut Code) {
        let scale = code::scale_for(float::peak(query), int8::query_levels(isa));
        code.set(query, digest::code_width(query.len()), scale, code::slack(query.len()));
    }

    /// Encodes a head for the scan, at a scale that reaches `peak`.
    pub(super) fn encode_head(&self, isa: Isa, head: &[f32], peak: f32, code: &mut Code) {
        let scale = code::scale_for(peak, int8::query_levels(isa));
        let slack = head::slack(self.vectors.width(), &self.digest.axes);
        code.set(head, self.head_width(), scale, slack);
    }

    /// The slots of a span, in scan order.
    #[inline]
    pub(super) fn slots(&self, span: usize) -> &[u32] {
        let start = span * SPAN;
        &self.digest.order[start..self.len().min(start + SPAN)]
    }

    /// The first stage, for one span.
    #[inline]
    pub(super) fn scan(&self, isa: Isa, span: usize, lanes: &[Lane], item_limits: Option<&[i32]>) -> Masks {
        let span_bytes = SPAN * lanes[0].code.len();
        let heads = &self.digest.heads[span * span_bytes..][..span_bytes];
        let mut masks = Masks::default();
        int8::scan(isa, heads, lanes, item_limits, &mut masks);
        masks
    }

    /// Calls `visit` with the place in its span of each item that passed the scan for `lane`.
    #[inline]
    pub(super) fn survivors(&self, span: usize, masks: &Masks, lane: usize, mut visit: impl FnMut(usize)) {
        let any = masks.iter().fold(0, |any, block| any | block[lane]);
        if any == 0 {
            return;
        }
        // The last span is padded.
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

    /// The second stage: the lower and upper bound of each slot's dot product with the query.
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
            for &slot in slots {
                self.prefetch(slot as usize);
            }
        }
        sums.resize(slots.len(), 0);
        int8::dots(isa, &self.digest.codes, &query.values, slots, sums);
        let &Code { start, fit, .. } = query;
        let fits = &self.digest.fits[..];
        slots.iter().zip(sums.iter()).map(move |(&slot, sum)| {
            let item = fits[slot as usize];
            let estimate = (sum + start) as f32 * fit.scale * item.scale;
            let radius = fit.radius(item);
            (estimate - radius, estimate + radius)
        })
    }

    /// Asks for what the second stage reads of a slot.
    #[inline]
    fn prefetch(&self, slot: usize) {
        let stride = digest::code_width(self.vectors.width());
        float::prefetch(&self.digest.fits[slot..=slot]);
        float::prefetch(self.biases().get(slot..=slot).unwrap_or_default());
        float::prefetch(&self.digest.codes[slot * stride..][..stride]);
    }
}

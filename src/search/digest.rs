//! The codes that make searching fast. All of them are derived from the vectors, and can be made again.

use super::code::Fit;
use crate::{
    Matrix,
    base::memory::Aligned,
    kernels::int8::{self, BLOCK},
};
use bytemuck::{Pod, Zeroable};

/// Items whose heads share a scale, so that a score threshold is one integer for all of them.
pub(super) const SPAN: usize = 4 * BLOCK;

#[derive(Debug, Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Span {
    /// Holds for every head in the span.
    pub(super) fit: Fit,
    /// At least the length of every vector in this span and the later ones.
    pub(super) reach: f32,
}

/// A vector's *slot* is its place among the vectors; its *position* is its place in the scan.
#[derive(Debug)]
pub struct Digest {
    /// By slot: how well each code fits its vector.
    pub fits: Vec<Fit>,
    /// By slot, row-major.
    pub codes: Aligned<u8>,
    /// The slot at each position.
    pub order: Vec<u32>,
    /// What heads are coordinates on. Empty if they are the whole vectors.
    pub axes: Matrix,
    /// By position, in blocks.
    pub heads: Aligned<u8>,
    pub spans: Vec<Span>,
}

impl Digest {
    /// Raise this when the arrays' layout or meaning changes. A saved digest of another version is built again.
    pub const VERSION: u32 = 2;

    /// Whether a saved digest has all the sizes and ranges that memory safety and termination depend on.
    pub(super) fn belongs_to(&self, vectors: &Matrix) -> bool {
        let count = vectors.rows();
        let has_axes = self.axes.width() > 0;
        let axes_fit = !has_axes || self.axes.rows() == vectors.width() && self.axes.width().is_multiple_of(4);
        vectors.width() > 0
            && axes_fit
            && self.fits.len() == count
            && self.codes.len() == count * code_width(vectors.width())
            && self.order.len() == count
            && self.order.iter().all(|&slot| (slot as usize) < count)
            && self.spans.len() == count.div_ceil(SPAN)
            && self.heads.len() == self.spans.len() * SPAN * head_width(vectors.width(), &self.axes)
    }
}

/// Bytes in the code of a whole vector.
pub(super) fn code_width(width: usize) -> usize {
    width.next_multiple_of(int8::ROW_ALIGN)
}

/// Bytes in a head. The kernels take four at a time.
pub(super) fn head_width(width: usize, axes: &Matrix) -> usize {
    if axes.width() > 0 { axes.width() } else { width.next_multiple_of(4) }
}

//! How codes are laid out for the 8-bit kernels.

/// Neighbouring numbers of a code whose products one instruction adds into one 32-bit sum.
pub const GROUP: usize = 4;
/// Items in a block: one for each bit of a `u64` mask.
///
/// A block is laid out as `[width / GROUP][BLOCK][GROUP]`, so that one instruction serves many items.
pub const BLOCK: usize = 64;
/// Queries that one pass over a block serves. Their sums take 24 of the 32 AVX-512 registers, and the items 4 more.
pub const TILE: usize = 6;
/// Row-major codes are padded to a multiple of this, the bytes in an AVX-512 register.
pub const ROW_ALIGN: usize = 64;

/// One query of a scan.
#[derive(Debug, Clone, Copy, Default)]
pub struct Lane<'a> {
    pub code: &'a [i8],
    /// Where each sum starts: -128 × the sum of `code`, which cancels the items' offset.
    pub start: i32,
    /// Sums below this are of no interest.
    pub limit: i32,
}

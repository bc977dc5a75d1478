//! Dot products of 8-bit codes. Items are unsigned (value + 128) and queries signed, as the instructions want.

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
mod portable;

use super::{Isa, Level, float, vectorized};

/// Items in a block, which is laid out as `[width / 4][BLOCK][4]` so that one instruction serves many items.
pub const BLOCK: usize = 64;
/// Queries that one pass over a block serves.
pub const TILE: usize = 6;
/// Row-major codes are padded to a multiple of this.
pub const ROW_ALIGN: usize = 64;
pub const ITEM_LEVELS: f32 = 127.0;

/// The largest magnitude of a query's code. AVX2 adds pairs of products in 16 bits, which must not saturate.
pub fn query_levels(isa: Isa) -> f32 {
    if isa.level() == Level::Avx2 { 63.0 } else { 127.0 }
}

/// One query of a [`scan`].
#[derive(Debug, Clone, Copy, Default)]
pub struct Lane<'a> {
    pub code: &'a [i8],
    /// Where each sum starts: -128 × the sum of `code`, which cancels the items' offset.
    pub start: i32,
    /// Sums below this are of no interest.
    pub limit: i32,
}

/// For each block, sets `masks[block][lane]` to the items whose sum reaches the lane's limit or their own.
pub fn scan(isa: Isa, blocks: &[u8], lanes: &[Lane], item_limits: Option<&[i32]>, masks: &mut [[u64; TILE]]) {
    let width = lanes[0].code.len();
    assert!(lanes.len() <= TILE && width.is_multiple_of(4) && lanes.iter().all(|lane| lane.code.len() == width));
    assert!(
        blocks.len() == masks.len() * BLOCK * width && item_limits.is_none_or(|all| all.len() == masks.len() * BLOCK)
    );
    match isa.level() {
        // SAFETY: `isa` proves the features, and the lengths were checked above.
        #[cfg(target_arch = "x86_64")]
        Level::Avx512 => unsafe { avx512::scan(blocks, lanes, item_limits, masks) },
        // SAFETY: as above.
        #[cfg(target_arch = "x86_64")]
        Level::Avx2 => unsafe { avx2::scan(blocks, lanes, item_limits, masks) },
        _ => portable::scan(blocks, lanes, item_limits, masks),
    }
}

/// The sums of `query` with the chosen rows of row-major `codes`, still holding the items' offset.
pub fn dots(isa: Isa, codes: &[u8], query: &[i8], rows: &[u32], sums: &mut [i32]) {
    assert!(query.len().is_multiple_of(ROW_ALIGN) && rows.len() == sums.len());
    match isa.level() {
        // SAFETY: `isa` proves the features.
        #[cfg(target_arch = "x86_64")]
        Level::Avx512 => unsafe { avx512::dots(codes, query, rows, sums) },
        // SAFETY: as above.
        #[cfg(target_arch = "x86_64")]
        Level::Avx2 => unsafe { avx2::dots(codes, query, rows, sums) },
        _ => portable::dots(codes, query, rows, sums),
    }
}

vectorized! {
    /// Rounds `values` / `scale` into `code`, and returns the length of what was lost, in units of `scale`.
    pub fn round(values: &[f32], scale: f32, code: &mut [i8]) -> f32 {
        let factor = scale.recip();
        for (code, value) in code.iter_mut().zip(values) {
            *code = (value * factor + float::ROUNDER).to_bits() as i8;
        }
        let lost = |value: f32| value * factor - (value * factor + float::ROUNDER - float::ROUNDER);
        float::sum_by(values, values, |value, _| lost(value) * lost(value)).sqrt()
    }

    pub fn start_of(code: &[i8]) -> i32 {
        -128 * code.iter().map(|&value| i32::from(value)).sum::<i32>()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use rand::{RngExt, SeedableRng};

    #[test]
    fn every_kernel_equals_the_portable_one() {
        let mut random = rand_xoshiro::Xoshiro256PlusPlus::seed_from_u64(1);
        for (isa, round) in Isa::available().flat_map(|isa| (0..60).map(move |round| (isa, round))) {
            let (width, levels) = (64 * (1 + round % 4), query_levels(isa) as i8);
            // Some rounds use only the extremes, where a 16-bit sum would saturate.
            let extreme = round % 5 == 0;
            let items: Vec<u8> = (0..3 * BLOCK * width).map(|_| if extreme { 255 } else { random.random() }).collect();
            let mut value = || if extreme { levels } else { random.random_range(-levels..=levels) };
            let codes: Vec<Vec<i8>> = (0..1 + round % TILE).map(|_| (0..width).map(|_| value()).collect()).collect();
            let lanes: Vec<_> = codes.iter().map(|code| Lane { code, start: start_of(code), limit: 9000 }).collect();
            let limits: Vec<i32> = (0..3 * BLOCK).map(|_| random.random_range(-20_000..20_000)).collect();
            for item_limits in [None, Some(&limits[..])] {
                let (mut found, mut expected) = ([[0; TILE]; 3], [[0; TILE]; 3]);
                scan(isa, &items, &lanes, item_limits, &mut found);
                portable::scan(&items, &lanes, item_limits, &mut expected);
                assert_eq!(found, expected, "{isa:?}, round {round}");
            }
            let rows: Vec<u32> = (0..round).map(|_| random.random_range(0..3 * BLOCK as u32)).collect();
            let (mut found, mut expected) = (vec![0; round], vec![0; round]);
            dots(isa, &items, &codes[0], &rows, &mut found);
            portable::dots(&items, &codes[0], &rows, &mut expected);
            assert_eq!(found, expected, "{isa:?}, round {round}");
        }
    }
}

//! Dot products of 8-bit codes. Items are unsigned (value + 128) and queries signed, as the instructions require.

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
mod layout;
mod portable;

pub use layout::{BLOCK, Lane, ROW_ALIGN, TILE};

use super::{Isa, Level, float, vectorized};
use layout::GROUP;

/// The largest magnitude of an item's code.
pub const ITEM_LEVELS: f32 = 127.0;
/// What is added to an item's code to make it unsigned.
const ITEM_OFFSET: i32 = 128;

/// The largest magnitude of a query's code.
pub fn query_levels(isa: Isa) -> f32 {
    match isa.level() {
        // AVX2 adds pairs of products in 16 bits, which must not saturate: 2 × 255 × 63 is under 2¹⁵.
        Level::Avx2 => 63.0,
        Level::Avx512 | Level::Portable => 127.0,
    }
}

/// Finds the items whose sum with a query reaches the query's limit or their own entry in `item_limits`.
///
/// Bit `i` of `masks[block][lane]` tells whether item `i` of that block does so for that lane.
pub fn scan(isa: Isa, blocks: &[u8], lanes: &[Lane], item_limits: Option<&[i32]>, masks: &mut [[u64; TILE]]) {
    let width = lanes[0].code.len();
    let item_count = masks.len() * BLOCK;
    assert!(lanes.len() <= TILE);
    assert!(width.is_multiple_of(GROUP));
    assert!(lanes.iter().all(|lane| lane.code.len() == width));
    assert!(blocks.len() == item_count * width);
    assert!(item_limits.is_none_or(|limits| limits.len() == item_count));
    match isa.level() {
        // SAFETY: `isa` proves that the processor has AVX-512 VNNI, and every code is `width` long.
        #[cfg(target_arch = "x86_64")]
        Level::Avx512 => unsafe { avx512::scan(blocks, lanes, item_limits, masks) },
        // SAFETY: `isa` proves that the processor has AVX2.
        #[cfg(target_arch = "x86_64")]
        Level::Avx2 => unsafe { avx2::scan(blocks, lanes, item_limits, masks) },
        _ => portable::scan(blocks, lanes, item_limits, masks),
    }
}

/// The dot products of `query` with the chosen rows of row-major `codes`. Add [`start_of`] to cancel the items' offset.
pub fn dots(isa: Isa, codes: &[u8], query: &[i8], rows: &[u32], sums: &mut [i32]) {
    assert!(query.len().is_multiple_of(ROW_ALIGN));
    assert!(rows.len() == sums.len());
    match isa.level() {
        // SAFETY: `isa` proves that the processor has AVX-512 VNNI.
        #[cfg(target_arch = "x86_64")]
        Level::Avx512 => unsafe { avx512::dots(codes, query, rows, sums) },
        // SAFETY: `isa` proves that the processor has AVX2.
        #[cfg(target_arch = "x86_64")]
        Level::Avx2 => unsafe { avx2::dots(codes, query, rows, sums) },
        _ => portable::dots(codes, query, rows, sums),
    }
}

vectorized! {
    /// Rounds `values` / `scale` into `code`, and returns the length of the rounding error, in units of `scale`.
    pub fn round(values: &[f32], scale: f32, code: &mut [i8]) -> f32 {
        let factor = scale.recip();
        for (code, value) in code.iter_mut().zip(values) {
            *code = (value * factor + float::ROUNDER).to_bits() as i8;
        }

        let squared_error = |value: f32, _| {
            let scaled = value * factor;
            let rounded = scaled + float::ROUNDER - float::ROUNDER;
            let error = scaled - rounded;
            error * error
        };
        float::sum_by(values, values, squared_error).sqrt()
    }

    /// The [`Lane::start`] of a query's code.
    pub fn start_of(code: &[i8]) -> i32 {
        let sum: i32 = code.iter().map(|&value| i32::from(value)).sum();
        -ITEM_OFFSET * sum
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use rand::{RngExt, SeedableRng};
    use rand_xoshiro::Xoshiro256PlusPlus;

    const BLOCKS: usize = 3;
    const ITEMS: usize = BLOCKS * BLOCK;
    /// Enough for every width below to meet every number of queries.
    const ROUNDS: usize = 4 * TILE * 5;

    struct SampleCodes {
        items: Vec<u8>,
        queries: Vec<Vec<i8>>,
    }

    /// Codes whose width and number of queries vary with the round.
    fn sample_codes(isa: Isa, round: usize, random: &mut Xoshiro256PlusPlus) -> SampleCodes {
        let query_count = 1 + round % TILE;
        let width = ROW_ALIGN * (1 + round / TILE % 4);
        let levels = query_levels(isa) as i8;
        if round.is_multiple_of(5) {
            // The extremes, where a 16-bit sum would saturate.
            let items = vec![u8::MAX; ITEMS * width];
            let queries = vec![vec![levels; width]; query_count];
            return SampleCodes { items, queries };
        }
        let items = (0..ITEMS * width).map(|_| random.random()).collect();
        let mut queries = Vec::new();
        for _ in 0..query_count {
            queries.push((0..width).map(|_| random.random_range(-levels..=levels)).collect());
        }
        SampleCodes { items, queries }
    }

    #[test]
    fn every_scan_equals_the_portable_one() {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(1);
        for isa in Isa::available() {
            for round in 0..ROUNDS {
                let SampleCodes { items, queries } = sample_codes(isa, round, &mut random);
                let lanes: Vec<_> =
                    queries.iter().map(|code| Lane { code, start: start_of(code), limit: 9000 }).collect();
                let limits: Vec<i32> = (0..ITEMS).map(|_| random.random_range(-20_000..20_000)).collect();
                for item_limits in [None, Some(&limits[..])] {
                    let mut found = [[0; TILE]; BLOCKS];
                    scan(isa, &items, &lanes, item_limits, &mut found);
                    let mut expected = [[0; TILE]; BLOCKS];
                    portable::scan(&items, &lanes, item_limits, &mut expected);
                    assert_eq!(found, expected, "{isa:?}, round {round}");
                }
            }
        }
    }

    #[test]
    fn every_dot_product_equals_the_portable_one() {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(1);
        for isa in Isa::available() {
            for round in 0..ROUNDS {
                let SampleCodes { items, queries } = sample_codes(isa, round, &mut random);
                let rows: Vec<u32> = (0..round).map(|_| random.random_range(0..ITEMS as u32)).collect();
                let mut found = vec![0; rows.len()];
                dots(isa, &items, &queries[0], &rows, &mut found);
                let mut expected = vec![0; rows.len()];
                portable::dots(&items, &queries[0], &rows, &mut expected);
                assert_eq!(found, expected, "{isa:?}, round {round}");
            }
        }
    }
}

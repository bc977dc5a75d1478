//! AVX2: a register tile of up to 2 queries × 32 items, with 7-bit queries.

use super::layout::{BLOCK, GROUP, Lane, TILE};
use bytemuck::cast;
use std::arch::x86_64::*;

const REGISTER_BYTES: usize = size_of::<__m256i>();
const ITEMS_PER_REGISTER: usize = REGISTER_BYTES / GROUP;
/// There are only 16 registers, so a block is scanned in two halves, for two queries at a time. Their sums take 8.
const HALF_BLOCK: usize = BLOCK / 2;
/// The registers that half a block fills.
const PARTS: usize = HALF_BLOCK / ITEMS_PER_REGISTER;

/// Adds to each 32-bit sum the four products of the bytes in its place.
#[inline]
#[target_feature(enable = "avx2")]
fn add_products(sums: __m256i, items: __m256i, query: __m256i) -> __m256i {
    let sums_of_two = _mm256_maddubs_epi16(items, query);
    let sums_of_four = _mm256_madd_epi16(sums_of_two, _mm256_set1_epi16(1));
    _mm256_add_epi32(sums, sums_of_four)
}

/// One bit for each of the eight sums, set if it reaches its limit.
#[inline]
#[target_feature(enable = "avx2")]
fn reached_bits(sums: __m256i, limits: __m256i) -> u8 {
    // AVX2 has no "greater or equal" for integers.
    let below = _mm256_cmpgt_epi32(limits, sums);
    !_mm256_movemask_ps(_mm256_castsi256_ps(below)) as u8
}

#[target_feature(enable = "avx2")]
pub fn scan(blocks: &[u8], lanes: &[Lane], item_limits: Option<&[i32]>, masks: &mut [[u64; TILE]]) {
    let width = lanes[0].code.len();
    for (block_index, (block, masks)) in blocks.chunks_exact(BLOCK * width).zip(masks).enumerate() {
        let block_limits = match item_limits {
            Some(limits) => limits.as_chunks::<BLOCK>().0[block_index],
            None => [i32::MAX; BLOCK],
        };
        for (lanes, masks) in lanes.chunks(2).zip(masks.chunks_mut(2)) {
            if let [first, second] = *lanes {
                masks.copy_from_slice(&scan_block(block, [first, second], cast(block_limits)));
            } else {
                let [mask] = scan_block(block, [lanes[0]], cast(block_limits));
                masks[0] = mask;
            }
        }
    }
}

/// The masks of one block for `N` queries.
#[inline]
#[target_feature(enable = "avx2")]
fn scan_block<const N: usize>(block: &[u8], lanes: [Lane; N], item_limits: [[__m256i; PARTS]; 2]) -> [u64; N] {
    // A step is one group of numbers from every item of the block.
    let (half_steps, _) = block.as_chunks::<{ GROUP * HALF_BLOCK }>();
    let (steps, _) = half_steps.as_chunks::<2>();
    // Cutting the queries to length here spares the inner loop its bounds checks.
    let query_groups = lanes.map(|lane| &lane.code.as_chunks::<GROUP>().0[..steps.len()]);

    let mut masks = [0; N];
    for half in 0..2 {
        let mut sums = [[_mm256_setzero_si256(); PARTS]; N];
        for (step, halves) in steps.iter().enumerate() {
            let items: [__m256i; PARTS] = cast(halves[half]);
            for lane in 0..N {
                let query = _mm256_set1_epi32(cast(query_groups[lane][step]));
                for part in 0..PARTS {
                    sums[lane][part] = add_products(sums[lane][part], items[part], query);
                }
            }
        }

        for lane in 0..N {
            for part in 0..PARTS {
                let limits = _mm256_min_epi32(item_limits[half][part], _mm256_set1_epi32(lanes[lane].limit));
                let totals = _mm256_add_epi32(sums[lane][part], _mm256_set1_epi32(lanes[lane].start));
                let first_item = HALF_BLOCK * half + ITEMS_PER_REGISTER * part;
                masks[lane] |= u64::from(reached_bits(totals, limits)) << first_item;
            }
        }
    }
    masks
}

#[target_feature(enable = "avx2")]
pub fn dots(codes: &[u8], query: &[i8], rows: &[u32], sums: &mut [i32]) {
    let (codes, _) = codes.as_chunks::<REGISTER_BYTES>();
    let (query, _) = query.as_chunks::<REGISTER_BYTES>();
    for (sum, &row) in sums.iter_mut().zip(rows) {
        let item = &codes[row as usize * query.len()..];
        let mut partial_sums = _mm256_setzero_si256();
        for (&item, &query) in item.iter().zip(query) {
            partial_sums = add_products(partial_sums, cast(item), cast(query));
        }
        let partial_sums: [i32; 8] = cast(partial_sums);
        *sum = partial_sums.into_iter().sum();
    }
}

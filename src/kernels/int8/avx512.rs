//! AVX-512 VNNI: a register tile of up to 6 queries × 64 items.

use super::layout::{BLOCK, GROUP, Lane, TILE};
use bytemuck::cast;
use std::arch::x86_64::*;

const REGISTER_BYTES: usize = size_of::<__m512i>();
/// The registers that hold one group of numbers, or one sum, for every item of a block.
const PARTS: usize = BLOCK * GROUP / REGISTER_BYTES;
/// Rows that [`dots`] takes together, because adding up four registers at once shares most of the shuffles.
const ROWS_AT_ONCE: usize = 4;

/// # Safety
/// The codes of all lanes must be equally long.
#[target_feature(enable = "avx512f,avx512bw,avx512vnni")]
pub unsafe fn scan(blocks: &[u8], lanes: &[Lane], item_limits: Option<&[i32]>, masks: &mut [[u64; TILE]]) {
    // The sums stay in registers only if their number is known when compiling.
    let by_lane_count: [_; TILE] =
        [scan_lanes::<1>, scan_lanes::<2>, scan_lanes::<3>, scan_lanes::<4>, scan_lanes::<5>, scan_lanes::<6>];
    let kernel = by_lane_count[lanes.len() - 1];
    // SAFETY: the kernel needs the same features and the same promise as this function.
    unsafe { kernel(blocks, lanes, item_limits, masks) }
}

/// [`scan`] for exactly `N` lanes.
///
/// # Safety
/// The codes of all lanes must be equally long.
#[target_feature(enable = "avx512f,avx512bw,avx512vnni")]
unsafe fn scan_lanes<const N: usize>(
    blocks: &[u8],
    lanes: &[Lane],
    item_limits: Option<&[i32]>,
    masks: &mut [[u64; TILE]],
) {
    let lanes = &lanes[..N];
    let width = lanes[0].code.len();
    for (block_index, (block, masks)) in blocks.chunks_exact(BLOCK * width).zip(masks).enumerate() {
        let mut sums = [[_mm512_setzero_si512(); PARTS]; N];
        for lane in 0..N {
            sums[lane] = [_mm512_set1_epi32(lanes[lane].start); PARTS];
        }

        // A step is one group of numbers from every item of the block.
        let (steps, _) = block.as_chunks::<{ GROUP * BLOCK }>();
        for (step, items) in steps.iter().enumerate() {
            let items: [__m512i; PARTS] = cast(*items);
            for lane in 0..N {
                let query_groups = lanes[lane].code.as_ptr().cast::<i32>();
                // SAFETY: a block has `width / GROUP` steps, and every code is `width` long.
                let query_group = unsafe { query_groups.add(step).read_unaligned() };
                let query = _mm512_set1_epi32(query_group);
                for part in 0..PARTS {
                    sums[lane][part] = _mm512_dpbusd_epi32(sums[lane][part], items[part], query);
                }
            }
        }

        let block_limits: Option<[__m512i; PARTS]> =
            item_limits.map(|limits| cast(limits.as_chunks::<BLOCK>().0[block_index]));
        for lane in 0..N {
            let mut limits = [_mm512_set1_epi32(lanes[lane].limit); PARTS];
            let mut reached = [0u16; PARTS];
            for part in 0..PARTS {
                if let Some(block_limits) = block_limits {
                    limits[part] = _mm512_min_epi32(limits[part], block_limits[part]);
                }
                reached[part] = _mm512_cmpge_epi32_mask(sums[lane][part], limits[part]);
            }
            masks[lane] = cast(reached);
        }
    }
}

#[target_feature(enable = "avx512f,avx512bw,avx512vnni")]
pub fn dots(codes: &[u8], query: &[i8], rows: &[u32], sums: &mut [i32]) {
    let (codes, _) = codes.as_chunks::<REGISTER_BYTES>();
    let (query, _) = query.as_chunks::<REGISTER_BYTES>();
    for (rows, sums) in rows.chunks(ROWS_AT_ONCE).zip(sums.chunks_mut(ROWS_AT_ONCE)) {
        // A short last chunk is filled up by repeating its last row.
        let code_of = |index: usize| {
            let row = rows[index.min(rows.len() - 1)] as usize;
            &codes[row * query.len()..][..query.len()]
        };
        let items = [code_of(0), code_of(1), code_of(2), code_of(3)];

        let mut partial_sums = [_mm512_setzero_si512(); ROWS_AT_ONCE];
        for step in 0..query.len() {
            for index in 0..ROWS_AT_ONCE {
                let item = cast(items[index][step]);
                partial_sums[index] = _mm512_dpbusd_epi32(partial_sums[index], item, cast(query[step]));
            }
        }

        let totals = horizontal_sums(partial_sums);
        // A copy of fixed length is one store, where a copy of any length is a call.
        match sums.first_chunk_mut() {
            Some(sums) => *sums = totals,
            None => sums.copy_from_slice(&totals[..sums.len()]),
        }
    }
}

/// The sum of the sixteen numbers in each of four registers.
#[inline]
#[target_feature(enable = "avx512f,avx512bw,avx512vnni")]
fn horizontal_sums([a, b, c, d]: [__m512i; 4]) -> [i32; 4] {
    // Interleaving and adding leaves, in each 128-bit quarter, one partial sum of each register.
    let ab = _mm512_add_epi32(_mm512_unpacklo_epi32(a, b), _mm512_unpackhi_epi32(a, b));
    let cd = _mm512_add_epi32(_mm512_unpacklo_epi32(c, d), _mm512_unpackhi_epi32(c, d));
    let quarters = _mm512_add_epi32(_mm512_unpacklo_epi64(ab, cd), _mm512_unpackhi_epi64(ab, cd));

    let halves = _mm256_add_epi32(_mm512_castsi512_si256(quarters), _mm512_extracti64x4_epi64::<1>(quarters));
    let totals = _mm_add_epi32(_mm256_castsi256_si128(halves), _mm256_extracti128_si256::<1>(halves));
    cast(totals)
}

//! AVX-512 VNNI: a register tile of up to 6 queries × 64 items.

use super::{BLOCK, Lane, TILE};
use bytemuck::cast;
use std::arch::x86_64::*;

/// # Safety
/// The lengths must be those that [`super::scan`] checks.
#[target_feature(enable = "avx512f,avx512bw,avx512vnni")]
pub unsafe fn scan(blocks: &[u8], lanes: &[Lane], item_limits: Option<&[i32]>, masks: &mut [[u64; TILE]]) {
    let tile = [tile::<1>, tile::<2>, tile::<3>, tile::<4>, tile::<5>, tile::<6>][lanes.len() - 1];
    // SAFETY: the caller's promise is passed on.
    unsafe { tile(blocks, lanes, item_limits, masks) }
}

#[target_feature(enable = "avx512f,avx512bw,avx512vnni")]
unsafe fn tile<const N: usize>(blocks: &[u8], lanes: &[Lane], item_limits: Option<&[i32]>, masks: &mut [[u64; TILE]]) {
    let (lanes, width) = (&lanes[..N], lanes[0].code.len());
    for (at, (block, masks)) in blocks.chunks_exact(BLOCK * width).zip(masks).enumerate() {
        let mut sums = [[_mm512_setzero_si512(); 4]; N];
        for lane in 0..N {
            sums[lane] = [_mm512_set1_epi32(lanes[lane].start); 4];
        }
        for (step, items) in block.as_chunks::<{ 4 * BLOCK }>().0.iter().enumerate() {
            let items: [__m512i; 4] = cast(*items);
            for lane in 0..N {
                // SAFETY: a block has width / 4 steps, and every code is `width` long.
                let four =
                    _mm512_set1_epi32(unsafe { lanes[lane].code.as_ptr().cast::<i32>().add(step).read_unaligned() });
                for part in 0..4 {
                    sums[lane][part] = _mm512_dpbusd_epi32(sums[lane][part], items[part], four);
                }
            }
        }
        let own: Option<[__m512i; 4]> = item_limits.map(|all| cast(all.as_chunks::<BLOCK>().0[at]));
        for lane in 0..N {
            let mut limits = [_mm512_set1_epi32(lanes[lane].limit); 4];
            let mut parts = [0u16; 4];
            for part in 0..4 {
                if let Some(own) = own {
                    limits[part] = _mm512_min_epi32(limits[part], own[part]);
                }
                parts[part] = _mm512_cmpge_epi32_mask(sums[lane][part], limits[part]);
            }
            masks[lane] = cast(parts);
        }
    }
}

#[target_feature(enable = "avx512f,avx512bw,avx512vnni")]
pub fn dots(codes: &[u8], query: &[i8], rows: &[u32], sums: &mut [i32]) {
    let (codes, query) = (codes.as_chunks::<64>().0, query.as_chunks::<64>().0);
    // Four rows share one horizontal sum.
    for (rows, sums) in rows.chunks(4).zip(sums.chunks_mut(4)) {
        let row = |at: usize| &codes[rows[at.min(rows.len() - 1)] as usize * query.len()..][..query.len()];
        let (items, mut wide) = ([row(0), row(1), row(2), row(3)], [_mm512_setzero_si512(); 4]);
        for step in 0..query.len() {
            for at in 0..4 {
                wide[at] = _mm512_dpbusd_epi32(wide[at], cast(items[at][step]), cast(query[step]));
            }
        }
        let pair = |a, b| _mm512_add_epi32(_mm512_unpacklo_epi32(a, b), _mm512_unpackhi_epi32(a, b));
        let (low, high) = (pair(wide[0], wide[1]), pair(wide[2], wide[3]));
        let all = _mm512_add_epi32(_mm512_unpacklo_epi64(low, high), _mm512_unpackhi_epi64(low, high));
        let half = _mm256_add_epi32(_mm512_castsi512_si256(all), _mm512_extracti64x4_epi64::<1>(all));
        let four: [i32; 4] = cast(_mm_add_epi32(_mm256_castsi256_si128(half), _mm256_extracti128_si256::<1>(half)));
        match sums.first_chunk_mut() {
            Some(sums) => *sums = four,
            None => sums.copy_from_slice(&four[..sums.len()]),
        }
    }
}

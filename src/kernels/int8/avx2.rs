//! AVX2: a register tile of up to 2 queries × 32 items, with 7-bit queries.

use super::{BLOCK, Lane, TILE};
use bytemuck::cast;
use std::arch::x86_64::*;

#[inline]
#[target_feature(enable = "avx2")]
fn add_products(sums: __m256i, items: __m256i, query: __m256i) -> __m256i {
    _mm256_add_epi32(sums, _mm256_madd_epi16(_mm256_maddubs_epi16(items, query), _mm256_set1_epi16(1)))
}

#[target_feature(enable = "avx2")]
pub fn scan(blocks: &[u8], lanes: &[Lane], item_limits: Option<&[i32]>, masks: &mut [[u64; TILE]]) {
    for (at, (block, masks)) in blocks.chunks_exact(BLOCK * lanes[0].code.len()).zip(masks).enumerate() {
        let own = item_limits.map_or([i32::MAX; BLOCK], |all| all.as_chunks().0[at]);
        for (lanes, masks) in lanes.chunks(2).zip(masks.chunks_mut(2)) {
            match *lanes {
                [first, second] => masks.copy_from_slice(&tile(block, [first, second], cast(own))),
                _ => [masks[0]] = tile(block, [lanes[0]], cast(own)),
            }
        }
    }
}

#[inline]
#[target_feature(enable = "avx2")]
fn tile<const N: usize>(block: &[u8], lanes: [Lane; N], own: [[__m256i; 4]; 2]) -> [u64; N] {
    let steps = block.as_chunks::<128>().0.as_chunks::<2>().0;
    let codes = lanes.map(|lane| &lane.code.as_chunks::<4>().0[..steps.len()]);
    let mut masks = [0; N];
    for half in 0..2 {
        let mut sums = [[_mm256_setzero_si256(); 4]; N];
        for (step, items) in steps.iter().enumerate() {
            let items: [__m256i; 4] = cast(items[half]);
            for lane in 0..N {
                let four = _mm256_set1_epi32(cast(codes[lane][step]));
                for part in 0..4 {
                    sums[lane][part] = add_products(sums[lane][part], items[part], four);
                }
            }
        }
        for lane in 0..N {
            for part in 0..4 {
                let limits = _mm256_min_epi32(own[half][part], _mm256_set1_epi32(lanes[lane].limit));
                let short = _mm256_cmpgt_epi32(
                    limits,
                    _mm256_add_epi32(sums[lane][part], _mm256_set1_epi32(lanes[lane].start)),
                );
                masks[lane] |=
                    u64::from(!_mm256_movemask_ps(_mm256_castsi256_ps(short)) as u8) << (32 * half + 8 * part);
            }
        }
    }
    masks
}

#[target_feature(enable = "avx2")]
pub fn dots(codes: &[u8], query: &[i8], rows: &[u32], sums: &mut [i32]) {
    let (codes, query) = (codes.as_chunks::<32>().0, query.as_chunks::<32>().0);
    for (sum, &row) in sums.iter_mut().zip(rows) {
        let mut wide = _mm256_setzero_si256();
        for (&item, &query) in codes[row as usize * query.len()..].iter().zip(query) {
            wide = add_products(wide, cast(item), cast(query));
        }
        *sum = cast::<_, [i32; 8]>(wide).into_iter().sum();
    }
}

//! Plain loops for any processor, shaped so that the compiler can vectorise them.

use super::{BLOCK, Lane, TILE};

pub fn scan(blocks: &[u8], lanes: &[Lane], item_limits: Option<&[i32]>, masks: &mut [[u64; TILE]]) {
    for (at, (block, masks)) in blocks.chunks_exact(BLOCK * lanes[0].code.len()).zip(masks).enumerate() {
        for (lane, mask) in lanes.iter().zip(masks) {
            let mut sums = [lane.start; BLOCK];
            for (items, &four) in block.as_chunks::<{ 4 * BLOCK }>().0.iter().zip(lane.code.as_chunks::<4>().0) {
                for (sum, item) in sums.iter_mut().zip(items.as_chunks::<4>().0) {
                    let item = u32::from_le_bytes(*item);
                    *sum += (0..4).map(|at| i32::from((item >> (8 * at)) as u8) * i32::from(four[at])).sum::<i32>();
                }
            }
            let limit = |item: usize| item_limits.map_or(lane.limit, |all| all[at * BLOCK + item].min(lane.limit));
            *mask = (0..BLOCK).fold(0, |mask, item| mask | u64::from(sums[item] >= limit(item)) << item);
        }
    }
}

pub fn dots(codes: &[u8], query: &[i8], rows: &[u32], sums: &mut [i32]) {
    for (sum, &row) in sums.iter_mut().zip(rows) {
        let item = &codes[row as usize * query.len()..][..query.len()];
        *sum = item.iter().zip(query).map(|(&item, &query)| i32::from(item) * i32::from(query)).sum();
    }
}

//! Plain loops for any processor, shaped so that the compiler can vectorise them.

use super::layout::{BLOCK, GROUP, Lane, TILE};

pub fn scan(blocks: &[u8], lanes: &[Lane], item_limits: Option<&[i32]>, masks: &mut [[u64; TILE]]) {
    let width = lanes[0].code.len();
    for (block_index, (block, masks)) in blocks.chunks_exact(BLOCK * width).zip(masks).enumerate() {
        for (lane, mask) in lanes.iter().zip(masks) {
            let sums = block_sums(block, lane);
            let mut reached = 0;
            for (item, &sum) in sums.iter().enumerate() {
                let limit = match item_limits {
                    Some(limits) => limits[block_index * BLOCK + item].min(lane.limit),
                    None => lane.limit,
                };
                reached |= u64::from(sum >= limit) << item;
            }
            *mask = reached;
        }
    }
}

/// The sum of one query with each item of a block.
#[inline(always)]
fn block_sums(block: &[u8], lane: &Lane) -> [i32; BLOCK] {
    let (steps, _) = block.as_chunks::<{ GROUP * BLOCK }>();
    let (query_groups, _) = lane.code.as_chunks::<GROUP>();
    let mut sums = [lane.start; BLOCK];
    for (step, &query_group) in steps.iter().zip(query_groups) {
        let (item_groups, _) = step.as_chunks::<GROUP>();
        for (sum, &item_group) in sums.iter_mut().zip(item_groups) {
            *sum += group_dot(item_group, query_group);
        }
    }
    sums
}

#[inline(always)]
fn group_dot(item: [u8; GROUP], query: [i8; GROUP]) -> i32 {
    // Shifting the bytes out of one word lets the compiler give each item a 32-bit lane.
    let word = u32::from_le_bytes(item);
    let byte = |index: usize| (word >> (8 * index)) as u8;
    (0..GROUP).map(|index| i32::from(byte(index)) * i32::from(query[index])).sum()
}

pub fn dots(codes: &[u8], query: &[i8], rows: &[u32], sums: &mut [i32]) {
    let width = query.len();
    for (sum, &row) in sums.iter_mut().zip(rows) {
        let item = &codes[row as usize * width..][..width];
        *sum = item.iter().zip(query).map(|(&item, &query)| i32::from(item) * i32::from(query)).sum();
    }
}

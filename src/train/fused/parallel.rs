//! How work is cut up among threads.

use crate::kernels::float;
use rayon::prelude::*;

/// Rows in one task: enough for an efficient matrix product, and few enough to stay in a core's cache.
pub const BLOCK_ROWS: usize = 256;
/// Numbers that one task copies or zeroes (256 KB), so that scheduling costs little beside the work.
const COPY_CHUNK: usize = 1 << 16;
/// Numbers that one task sums (64 KB). It passes over them once for each thread, so they should stay in the cache.
const SUM_CHUNK: usize = 1 << 14;

/// Blocks of rows, each with the number of its first row.
pub fn blocks(values: &mut [f32], width: usize) -> impl IndexedParallelIterator<Item = (usize, &mut [f32])> {
    values.par_chunks_mut(BLOCK_ROWS * width).enumerate().map(|(block, rows)| (block * BLOCK_ROWS, rows))
}

/// How many of `count` things each thread takes, when each keeps a running sum of its own. Unlike rayon's own
/// splitting, this is the same in every run, and so is the rounding of the sums.
pub fn per_thread(count: usize) -> usize {
    count.div_ceil(rayon::current_num_threads()).max(1)
}

/// Sets `total` to the sum of `parts`, which are added in order.
pub fn sum_parts<'a>(total: &mut [f32], parts: impl Iterator<Item = &'a [f32]> + Clone + Sync) {
    total.par_chunks_mut(SUM_CHUNK).enumerate().for_each(|(chunk, total)| {
        total.fill(0.0);
        for part in parts.clone() {
            float::add_scaled(total, 1.0, &part[chunk * SUM_CHUNK..]);
        }
    });
}

pub fn copy(target: &mut [f32], source: &[f32]) {
    let chunks = target.par_chunks_mut(COPY_CHUNK).zip(source.par_chunks(COPY_CHUNK));
    chunks.for_each(|(target, source)| target.copy_from_slice(source));
}

pub fn set_to_zero(target: &mut [f32]) {
    target.par_chunks_mut(COPY_CHUNK).for_each(|chunk| chunk.fill(0.0));
}

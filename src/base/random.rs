//! Seeded random numbers. Nothing is process-wide, so jobs never disturb each other.

use rand::SeedableRng;
use xxhash_rust::xxh3::xxh3_64_with_seed;

pub type Random = rand_xoshiro::Xoshiro256PlusPlus;

/// An independent stream for each purpose and index, so that any stage can be replayed alone.
pub fn stream(seed: u64, purpose: &str, index: u64) -> Random {
    let purpose_seed = xxh3_64_with_seed(purpose.as_bytes(), seed);
    let stream_seed = xxh3_64_with_seed(&index.to_le_bytes(), purpose_seed);
    Random::seed_from_u64(stream_seed)
}

//! What the reader and the writer agree on.

use bytemuck::{Pod, Zeroable};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

#[cfg(target_endian = "big")]
compile_error!("model files hold little-endian arrays as they are in memory");

/// Arrays are hashed in pieces of this size, which threads check while each is still in their cache.
pub const PIECE: usize = 1 << 19;
/// A manifest is parsed whole, so this bounds the memory that a damaged length can ask for.
pub const LONGEST_MANIFEST: u64 = 1 << 28;
/// Each array starts at a multiple of this, so that a mapped file could be read in place with SIMD loads.
pub const ALIGNMENT: u64 = 64;
pub const HEADER_BYTES: u64 = size_of::<Header>() as u64;

/// What a file is.
#[derive(Debug, Clone, Copy)]
pub struct Format {
    pub name: &'static str,
    pub magic: [u8; 8],
    /// The version that is written. Earlier ones are read too.
    pub version: u64,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Header {
    pub magic: [u8; 8],
    pub version: u64,
    pub file_bytes: u64,
    pub manifest_bytes: u64,
    pub manifest_checksum: u64,
    /// Of the fields above.
    pub checksum: u64,
}

impl Header {
    pub fn expected_checksum(&self) -> u64 {
        xxh3_64(&bytemuck::bytes_of(self)[..std::mem::offset_of!(Self, checksum)])
    }

    /// Where an array starts that follows `end` bytes. Version 1 has no padding.
    pub fn start_after(&self, end: u64) -> u64 {
        if self.version == 1 { end } else { end.checked_next_multiple_of(ALIGNMENT).unwrap_or(u64::MAX) }
    }
}

#[derive(Serialize, Deserialize)]
pub struct Manifest<T> {
    pub about: T,
    pub arrays: Vec<ArrayInfo>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ArrayInfo {
    pub name: String,
    pub bytes: u64,
    /// A matrix's width; otherwise zero.
    pub width: usize,
    /// The wrapping sum of its pieces' checksums.
    pub checksum: u64,
}

pub fn piece_checksum(number: usize, piece: &[u8]) -> u64 {
    xxh3_64_with_seed(piece, number as u64)
}

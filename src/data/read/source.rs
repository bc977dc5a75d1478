//! Opening a file, or a pipe, and telling its format from its first bytes.

use crate::{Result, ensure};
use flate2::read::MultiGzDecoder;
use std::{
    fs::File,
    io::{Cursor, Read},
    path::Path,
};

pub const NPY_MAGIC: &[u8] = b"\x93NUMPY";
const PARQUET_MAGIC: &[u8] = b"PAR1";
const GZIP_MAGIC: &[u8] = b"\x1f\x8b";
const ZIP_MAGIC: &[u8] = b"PK\x03\x04";
/// The longest signature is that of safetensors: see [`is_safetensors`].
const SIGNATURE_BYTES: usize = 9;

pub type Stream = Box<dyn Read + Send>;

/// An open file, by format. A stream starts at the file's first byte, and is already decompressed.
pub enum InputFile {
    /// Parquet is read by seeking, so it can't be a stream.
    Parquet(#[cfg_attr(not(feature = "parquet"), allow(dead_code))] File),
    Npy(Stream),
    Safetensors(Stream),
    Text(Stream),
}

pub fn open(path: &Path) -> Result<InputFile> {
    let file = File::open(path)?;
    let (mut start, mut stream) = peek(Box::new(file.try_clone()?), SIGNATURE_BYTES)?;
    if start.starts_with(PARQUET_MAGIC) {
        ensure!(cfg!(feature = "parquet"), Unsupported, "this build of tmlp does not read Parquet");
        return Ok(InputFile::Parquet(file));
    }
    if start.starts_with(GZIP_MAGIC) {
        let decompressed = Box::new(MultiGzDecoder::new(stream));
        (start, stream) = peek(decompressed, SIGNATURE_BYTES)?;
    }
    ensure!(!start.is_empty(), BadInput, "the file is empty");
    ensure!(
        !start.starts_with(ZIP_MAGIC),
        BadInput,
        "this is a zip archive (.xlsx, .npz or .pt); save it as CSV or .npy"
    );
    if start.starts_with(NPY_MAGIC) {
        Ok(InputFile::Npy(stream))
    } else if is_safetensors(&start) {
        Ok(InputFile::Safetensors(stream))
    } else {
        Ok(InputFile::Text(stream))
    }
}

/// Up to `count` bytes from the start, and a stream that still begins with them. A pipe can't be rewound.
pub fn peek(mut stream: Stream, count: usize) -> Result<(Vec<u8>, Stream)> {
    let mut start = Vec::new();
    stream.by_ref().take(count as u64).read_to_end(&mut start)?;
    let whole = Cursor::new(start.clone()).chain(stream);
    Ok((start, Box::new(whole)))
}

/// The format has no magic number. It starts with the length of its JSON header as a little-endian u64, whose high
/// bytes are zero, and then the header's opening brace.
fn is_safetensors(start: &[u8]) -> bool {
    matches!(start, [_, _, _, _, 0, 0, 0, 0, b'{'])
}

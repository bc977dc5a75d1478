//! Opening a file, or a pipe, and telling its format from its first bytes.

use super::foreign::{self, SIGNATURE_BYTES};
use crate::{Result, ensure, error};
use flate2::read::MultiGzDecoder;
use std::{
    fs::File,
    io::{Cursor, Read},
    path::Path,
};

pub const NPY_MAGIC: &[u8] = b"\x93NUMPY";
const PARQUET_MAGIC: &[u8] = b"PAR1";
const GZIP_MAGIC: &[u8] = b"\x1f\x8b";
const ZSTD_MAGIC: &[u8] = b"\x28\xb5\x2f\xfd";
const ZIP_MAGIC: &[u8] = b"PK\x03\x04";
/// A zip archive starts with an entry, whose name has its length and its bytes at these offsets.
const ZIP_NAME_LENGTH: usize = 26;
const ZIP_NAME: usize = 30;

pub type Stream<'a> = Box<dyn Read + Send + 'a>;

/// An open file, by format. A stream starts at the file's first byte, and is already decompressed.
pub enum InputFile {
    Folder,
    /// These two are read by seeking, so they can't be streams.
    #[cfg(feature = "parquet")]
    Parquet(File),
    #[cfg(feature = "archives")]
    Npz(File),
    Npy(Stream<'static>),
    Safetensors(Stream<'static>),
    Text(Stream<'static>),
}

pub fn open(path: &Path) -> Result<InputFile> {
    if path.is_dir() {
        return Ok(InputFile::Folder);
    }
    let file = File::open(path)?;
    let (mut start, mut stream) = peek(Box::new(file.try_clone()?), SIGNATURE_BYTES)?;
    if start.starts_with(PARQUET_MAGIC) || is_npz(&start) {
        ensure!(file.metadata()?.is_file(), BadInput, "Parquet and .npz can't be read from a pipe; give a file");
        return match start.starts_with(PARQUET_MAGIC) {
            #[cfg(feature = "parquet")]
            true => Ok(InputFile::Parquet(file)),
            #[cfg(feature = "archives")]
            false => Ok(InputFile::Npz(file)),
            #[allow(unreachable_patterns, reason = "it is reached in a build without those features")]
            _ => Err(error!(Unsupported, "this build of tmlp does not read Parquet or .npz")),
        };
    }
    if start.starts_with(GZIP_MAGIC) {
        (start, stream) = peek(Box::new(MultiGzDecoder::new(stream)), SIGNATURE_BYTES)?;
    } else if start.starts_with(ZSTD_MAGIC) {
        (start, stream) = peek(zstd_decoder(stream)?, SIGNATURE_BYTES)?;
    }

    ensure!(!start.is_empty(), BadInput, "the file is empty");
    ensure!(!start.starts_with(ZIP_MAGIC), BadInput, "{}", foreign::describe_zip(&start));
    if start.starts_with(NPY_MAGIC) {
        return Ok(InputFile::Npy(stream));
    }
    if is_safetensors(&start) {
        return Ok(InputFile::Safetensors(stream));
    }
    match foreign::describe(&start) {
        Some(refusal) => Err(error!(BadInput, "{refusal}")),
        None => Ok(InputFile::Text(stream)),
    }
}

#[cfg(feature = "archives")]
fn zstd_decoder(stream: Stream) -> Result<Stream> {
    Ok(Box::new(zstd::Decoder::new(stream)?))
}

#[cfg(not(feature = "archives"))]
fn zstd_decoder(_: Stream) -> Result<Stream> {
    Err(error!(Unsupported, "this build of tmlp does not read zstd; use gzip"))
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
    matches!(start, [_, _, _, _, 0, 0, 0, 0, b'{', ..])
}

/// An `.npz` file is a zip archive of `.npy` files.
fn is_npz(start: &[u8]) -> bool {
    let name = start.get(ZIP_NAME_LENGTH).and_then(|&length| start.get(ZIP_NAME..ZIP_NAME + usize::from(length)));
    start.starts_with(ZIP_MAGIC) && name.is_some_and(|name| name.ends_with(b".npy"))
}

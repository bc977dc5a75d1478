//! Opening a file, or a pipe, and telling its format from its first bytes.

use crate::{Result, ensure};
use flate2::read::MultiGzDecoder;
use std::{
    fs::File,
    io::{Cursor, Read},
    path::Path,
};

pub type Stream = Box<dyn Read + Send>;

pub enum Source {
    Parquet(#[cfg_attr(not(feature = "parquet"), allow(dead_code))] File),
    Npy(Stream),
    Safetensors(Stream),
    Text(Stream),
}

/// Up to `count` bytes from the start, and a stream that still begins with them.
pub fn peek(mut stream: Stream, count: usize) -> Result<(Vec<u8>, Stream)> {
    let mut start = Vec::new();
    stream.by_ref().take(count as u64).read_to_end(&mut start)?;
    Ok((start.clone(), Box::new(Cursor::new(start).chain(stream))))
}

pub fn open(path: &Path) -> Result<Source> {
    const MAGIC: usize = 9;
    let file = File::open(path)?;
    let (mut start, mut stream) = peek(Box::new(file.try_clone()?), MAGIC)?;
    if start.starts_with(b"PAR1") {
        ensure!(cfg!(feature = "parquet"), Unsupported, "this build of tmlp does not read Parquet");
        return Ok(Source::Parquet(file));
    }
    if start.starts_with(&[0x1f, 0x8b]) {
        (start, stream) = peek(Box::new(MultiGzDecoder::new(stream)), MAGIC)?;
    }
    ensure!(!start.is_empty(), BadInput, "the file is empty");
    ensure!(
        !start.starts_with(b"PK\x03\x04"),
        BadInput,
        "this is a zip archive (.xlsx, .npz or .pt); save it as CSV or .npy"
    );
    Ok(match start[..] {
        [0x93, b'N', b'U', b'M', b'P', b'Y', ..] => Source::Npy(stream),
        [_, _, _, _, 0, 0, 0, 0, b'{'] => Source::Safetensors(stream),
        _ => Source::Text(stream),
    })
}

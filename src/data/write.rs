//! Writing tables and arrays.

use crate::{Id, Result};
use npyz::WriterBuilder;
use std::io::{self, Write};

/// One cell of a tab-separated table, quoted if a reader or a spreadsheet could take it for anything but its text.
pub fn cell(out: &mut dyn Write, text: &[u8]) -> io::Result<()> {
    let plain = !text.iter().any(|byte| b"\t\n\r\"".contains(byte))
        && !matches!(text, [b'=' | b'+' | b'-' | b'@' | b' ', ..] | [.., b' ']);
    if plain {
        return out.write_all(text);
    }
    out.write_all(b"\"")?;
    out.write_all(&text.split(|&byte| byte == b'"').collect::<Vec<_>>().join(&b"\"\""[..]))?;
    out.write_all(b"\"")
}

/// A row of two ids, a number, and perhaps one more id.
pub fn row(out: &mut dyn Write, ids: [&[u8]; 2], number: f32, last: Option<&[u8]>) -> io::Result<()> {
    for id in ids {
        cell(out, id)?;
        out.write_all(b"\t")?;
    }
    write!(out, "{number}")?;
    last.map_or(Ok(()), |id| out.write_all(b"\t").and_then(|()| cell(out, id)))?;
    out.write_all(b"\n")
}

/// One id to a line.
pub fn ids<'a>(out: &mut dyn Write, mut ids: impl Iterator<Item = Id<'a>>) -> Result<()> {
    Ok(ids.try_for_each(|id| id.with_bytes(|bytes| cell(out, bytes)).and_then(|()| out.write_all(b"\n")))?)
}

/// An f32 `.npy` file.
pub fn npy<'a>(out: &mut dyn Write, width: usize, mut rows: impl ExactSizeIterator<Item = &'a [f32]>) -> Result<()> {
    let options = npyz::WriteOptions::<f32>::new().default_dtype().shape(&[rows.len() as u64, width as u64]);
    let mut writer = options.writer(out).begin_nd()?;
    rows.try_for_each(|row| writer.extend(row.iter().copied()))?;
    Ok(writer.finish()?)
}

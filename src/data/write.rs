//! Writing tables and arrays.

use crate::{Id, Result};
use npyz::WriterBuilder;
use std::io::{self, Write};

/// One cell of a tab-separated table, quoted if a reader or a spreadsheet could take it for anything but its text.
///
/// The csv crate's writer has no way to quote just the cells that look like formulas or have spaces around them.
pub fn cell(out: &mut dyn Write, text: &[u8]) -> io::Result<()> {
    if !needs_quotes(text) {
        return out.write_all(text);
    }
    out.write_all(b"\"")?;
    for piece in text.split_inclusive(|&byte| byte == b'"') {
        out.write_all(piece)?;
        // A quote inside quotes is written twice.
        if piece.ends_with(b"\"") {
            out.write_all(b"\"")?;
        }
    }
    out.write_all(b"\"")
}

fn needs_quotes(text: &[u8]) -> bool {
    let has_special_byte = text.iter().any(|byte| b"\t\n\r\"".contains(byte));
    let starts_like_formula = matches!(text, [b'=' | b'+' | b'-' | b'@', ..]);
    let has_outer_space = text.starts_with(b" ") || text.ends_with(b" ");
    has_special_byte || starts_like_formula || has_outer_space
}

/// A row of two ids, a number, and any more cells.
pub fn row<'a>(
    out: &mut dyn Write,
    ids: [&[u8]; 2],
    number: f32,
    more: impl IntoIterator<Item = &'a [u8]>,
) -> io::Result<()> {
    for id in ids {
        cell(out, id)?;
        out.write_all(b"\t")?;
    }
    write!(out, "{number}")?;
    for text in more {
        out.write_all(b"\t")?;
        cell(out, text)?;
    }
    out.write_all(b"\n")
}

/// One id to a line.
pub fn ids<'a>(out: &mut dyn Write, ids: impl Iterator<Item = Id<'a>>) -> Result<()> {
    for id in ids {
        id.with_bytes(|bytes| cell(out, bytes))?;
        out.write_all(b"\n")?;
    }
    Ok(())
}

/// An f32 `.npy` file.
pub fn npy(out: &mut dyn Write, width: usize, rows: impl ExactSizeIterator<Item: AsRef<[f32]>>) -> Result<()> {
    let shape = [rows.len() as u64, width as u64];
    let mut writer = npyz::WriteOptions::<f32>::new().default_dtype().shape(&shape).writer(out).begin_nd()?;
    for row in rows {
        writer.extend(row.as_ref().iter().copied())?;
    }
    writer.finish()?;
    Ok(())
}

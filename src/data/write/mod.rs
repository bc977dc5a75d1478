//! Writing tables and arrays.

#[cfg(feature = "cli")]
mod parquet;

#[cfg(feature = "cli")]
pub use parquet::{ColumnValues, parquet};

use crate::{Id, Result};
use npyz::WriterBuilder;
use std::io::{self, Write};

/// One cell of a tab-separated table, for programs. It is exactly its text, unless no reader could tell where that ends.
pub fn cell(out: &mut dyn Write, text: &[u8]) -> io::Result<()> {
    let needs_quotes = text.starts_with(b"\"") || text.iter().any(|byte| b"\t\n\r".contains(byte));
    if needs_quotes { quoted(out, b"", text) } else { out.write_all(text) }
}

/// One cell of a CSV file, for spreadsheets. Quotes keep it one cell under any delimiter, but only an apostrophe in front
/// keeps it from being run as a formula.
pub fn spreadsheet_cell(out: &mut dyn Write, text: &[u8]) -> io::Result<()> {
    let first = String::from_utf8_lossy(text).trim_start_matches([' ', '\u{a0}']).chars().next();
    let could_be_a_formula = first.is_some_and(|first| "=+-@\t\r\n＝＋－＠".contains(first));
    quoted(out, if could_be_a_formula { b"'" } else { b"" }, text)
}

fn quoted(out: &mut dyn Write, prefix: &[u8], text: &[u8]) -> io::Result<()> {
    out.write_all(b"\"")?;
    out.write_all(prefix)?;
    for piece in text.split_inclusive(|&byte| byte == b'"') {
        out.write_all(piece)?;
        // A quote inside quotes is written twice.
        if piece.ends_with(b"\"") {
            out.write_all(b"\"")?;
        }
    }
    out.write_all(b"\"")
}

/// A row of two ids and a number.
pub fn row(out: &mut dyn Write, ids: [&[u8]; 2], number: f32) -> io::Result<()> {
    for id in ids {
        cell(out, id)?;
        out.write_all(b"\t")?;
    }
    writeln!(out, "{number}")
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

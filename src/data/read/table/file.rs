//! Choosing the reader for one file of a table.

use super::{
    batch::{Expected, TableFile},
    delimited::DelimitedFile,
    json::{self, JsonFile},
};
use crate::{
    Result,
    base::limits::LINE_BYTES,
    data::read::source::{self, InputFile},
    ensure, error,
};
use encoding_rs_io::DecodeReaderBytesBuilder;

/// `is_adjacency` is known for a part of a folder, from another part.
pub fn open(source: InputFile, expected: Expected, is_adjacency: Option<bool>) -> Result<Box<dyn TableFile>> {
    let stream = match source {
        InputFile::Text(stream) => stream,
        #[cfg(feature = "parquet")]
        InputFile::Parquet(file) => return Ok(Box::new(super::parquet::ParquetFile::open(file)?)),
        _ => return Err(error!(BadInput, "this is an array of numbers, but a table is needed here")),
    };
    // UTF-16 with a byte-order mark becomes UTF-8. Every other encoding passes through as bytes.
    let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(stream);
    let (mut start, stream) = source::peek(Box::new(text), LINE_BYTES + 1)?;
    ensure!(
        !start.contains(&0),
        BadInput,
        "this is not a text table, since it holds zero bytes; if it is UTF-16 or UTF-32, convert it to UTF-8"
    );
    let is_json = json::is_json(&start)?;
    if start.len() > LINE_BYTES {
        let last_line_end = start.iter().rposition(|byte| b"\n\r".contains(byte));
        let advice = if is_json { "; JSON needs one object to a line" } else { "" };
        let too_long = || error!(Limit, "line 1: the row is longer than {LINE_BYTES} bytes{advice}");
        start.truncate(last_line_end.ok_or_else(too_long)?);
    }

    if is_json {
        return Ok(Box::new(JsonFile::open(&start, stream)?));
    }
    Ok(Box::new(DelimitedFile::open(&start, stream, expected, is_adjacency)?))
}

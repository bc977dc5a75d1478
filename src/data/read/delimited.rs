//! The rows of a text table.

use super::{
    columns::Column,
    layout::{self, Layout, trimmed},
    source::{self, Stream},
    table::{Batch, Rows},
};
use crate::{Result, base::limits::LINE_BYTES, ensure, error};
use encoding_rs_io::DecodeReaderBytesBuilder;
use std::io::{Read, Take};

/// Put after the file. It reads as a row of its own, which is skipped, unless a quote is still open.
const END: &[u8] = b"\n\x1a";

pub struct Delimited {
    reader: csv::Reader<Take<Stream>>,
    layout: Layout,
    record: csv::ByteRecord,
}

impl Delimited {
    pub fn open(stream: Stream, columns: &[Column], positional: usize, has_header: Option<bool>) -> Result<Self> {
        let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(stream);
        let (start, stream) = source::peek(Box::new(text), LINE_BYTES + 1)?;
        let one_line = start.len() <= LINE_BYTES || start.iter().any(|byte| b"\n\r".contains(byte));
        ensure!(one_line, Limit, "line 1: the row is longer than {LINE_BYTES} bytes");
        let stream: Stream = Box::new(stream.chain(END));
        let layout = Layout::detect(&start, columns, positional, has_header)?;
        let mut table =
            Self { reader: layout::reader(layout.delimiter, stream.take(0)), layout, record: Default::default() };
        for _ in 0..table.layout.skipped {
            table.advance()?;
        }
        Ok(table)
    }

    /// Reads a record, and returns the line that it starts on.
    #[inline]
    fn advance(&mut self) -> Result<Option<u64>> {
        // A runaway row meets the end of this allowance instead of filling the memory.
        self.reader.get_mut().set_limit(2 * LINE_BYTES as u64);
        let found = self.reader.read_byte_record(&mut self.record);
        let (bytes, after) = (self.record.as_slice(), self.reader.position().line());
        let before = self.record.position().map_or(after, csv::Position::line);
        let found = found.map_err(|cause| error!(Io, "line {after}: {cause}"))?;
        let breaks = if after > before + 1 { bytes.iter().filter(|&&byte| byte == b'\n').count() as u64 } else { 0 };
        let open = bytes.ends_with(END) || self.reader.get_ref().limit() == 0;
        // The reader counts a record from before the empty lines above it, and a CRLF's LF with the next record.
        let line = (after - breaks - u64::from(after > before && !open && !self.layout.crlf)).max(before);
        let too_long = bytes.len() + self.record.len() > LINE_BYTES || self.reader.get_ref().limit() == 0;
        ensure!(!too_long, Limit, "line {line}: the row is longer than {LINE_BYTES} bytes; is a quote left open?");
        let swallowed = |cell: &[u8]| cell.contains(&b'\n') && self.layout.delimiter == b'\t' && cell.contains(&b'\t');
        let unclosed = open || breaks > 0 && self.record.iter().any(swallowed);
        ensure!(!unclosed, BadInput, "line {line}: a quote is opened and never closed, so it takes in the rows below");
        Ok(found.then_some(line))
    }

    fn repeats_header(&self) -> bool {
        let header = &self.layout.header;
        // Files joined end to end repeat their byte-order mark too.
        let same = |(cell, name): (&[u8], &String)| {
            trimmed(cell.strip_prefix(b"\xef\xbb\xbf").unwrap_or(cell)) == name.as_bytes()
        };
        !header.is_empty() && self.record.len() == header.len() && self.record.iter().zip(header).all(same)
    }
}

impl Rows for Delimited {
    fn places(&self) -> &[Option<usize>] {
        &self.layout.places
    }

    fn unit(&self) -> &'static str {
        "line"
    }

    fn fill(&mut self, batch: &mut Batch) -> Result<()> {
        while !batch.is_full() {
            let Some(line) = self.advance()? else { break };
            if self.record.iter().all(|cell| cell.trim_ascii().is_empty() || cell == &END[1..]) || self.repeats_header()
            {
                continue;
            }
            let (found, expected) = (self.record.len(), self.layout.fields);
            ensure!(
                found <= expected || self.record.iter().skip(expected).all(|cell| trimmed(cell).is_empty()),
                BadInput,
                "line {line}: there are {found} cells, but the table has {expected} columns; is a delimiter inside a cell unquoted?"
            );
            let cell = |place: &Option<usize>| place.and_then(|at| self.record.get(at)).map_or(&[][..], trimmed);
            batch.push(line, self.layout.places.iter().map(cell))?;
        }
        Ok(())
    }
}

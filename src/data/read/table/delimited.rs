//! The rows of a text table.

use super::{
    batch::{RowBatch, RowReader},
    columns::Column,
    layout::{self, Layout, trimmed},
    source::{self, Stream},
};
use crate::{Result, base::limits::LINE_BYTES, ensure, error};
use csv::ByteRecord;
use encoding_rs_io::DecodeReaderBytesBuilder;
use std::io::{Read, Take};

/// A line that is appended to the file, because the CSV reader accepts an unclosed quote without complaint.
/// Normally it reads as a row of its own, which is skipped. If a quote is still open, it ends up inside that cell.
const END_LINE: &[u8] = b"\n\x1a";
/// The cell that [`END_LINE`] normally reads as.
const END_CELL: &[u8] = b"\x1a";
const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";
/// How much input one record may consume, so that an unclosed quote can't fill the memory. It is more than the limit
/// on a row, because quotes and the CSV reader's buffer count too.
const RECORD_ALLOWANCE: u64 = 2 * LINE_BYTES as u64;

pub struct DelimitedRows {
    reader: csv::Reader<Take<Stream>>,
    layout: Layout,
    /// The record last read. Its buffer is reused.
    record: ByteRecord,
}

impl DelimitedRows {
    /// `positional` and `has_header` are as in [`Layout::detect`].
    pub fn open(stream: Stream, columns: &[Column], positional: usize, has_header: Option<bool>) -> Result<Self> {
        // UTF-16 with a byte-order mark becomes UTF-8. Every other encoding passes through as bytes.
        let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(stream);
        let (start, stream) = source::peek(Box::new(text), LINE_BYTES + 1)?;
        let first_line_fits = start.len() <= LINE_BYTES || start.iter().any(|byte| b"\n\r".contains(byte));
        ensure!(first_line_fits, Limit, "line 1: the row is longer than {LINE_BYTES} bytes");

        let layout = Layout::detect(&start, columns, positional, has_header)?;
        let stream: Stream = Box::new(stream.chain(END_LINE));
        let reader = layout::csv_reader(layout.delimiter, stream.take(RECORD_ALLOWANCE));
        let mut rows = Self { reader, layout, record: ByteRecord::new() };
        for _ in 0..rows.layout.skipped_records {
            rows.read_record()?;
        }
        Ok(rows)
    }

    /// From now on every column is wanted. It returns their names.
    pub fn want_all(&mut self) -> Vec<String> {
        self.layout.positions = (0..self.layout.column_count).map(Some).collect();
        self.layout.header.clone()
    }

    /// Reads the next record, and returns the line that it starts on, or `None` at the end of the file.
    #[inline]
    fn read_record(&mut self) -> Result<Option<u64>> {
        self.reader.get_mut().set_limit(RECORD_ALLOWANCE);
        let result = self.reader.read_byte_record(&mut self.record);
        let line_after = self.reader.position().line();
        let found = result.map_err(|cause| error!(Io, "line {line_after}: {cause}"))?;
        let line_before = self.record.position().map_or(line_after, csv::Position::line);

        let bytes = self.record.as_slice();
        let allowance_spent = self.reader.get_ref().limit() == 0;
        let quote_left_open = bytes.ends_with(END_LINE) || allowance_spent;

        // `line_before` is too early if empty lines precede the record, so count back from `line_after`: over the line
        // feeds inside cells, and the one that ended the record. With CRLF, that one is not yet consumed.
        let spans_lines = line_after > line_before + 1;
        let inner_line_feeds = if spans_lines { count_line_feeds(bytes) } else { 0 };
        let ended_by_line_feed = line_after > line_before && !quote_left_open && !self.layout.crlf;
        let line = (line_after - inner_line_feeds - u64::from(ended_by_line_feed)).max(line_before);

        // Each cell is followed by one delimiter or line ending.
        let row_bytes = bytes.len() + self.record.len();
        let too_long = row_bytes > LINE_BYTES || allowance_spent;
        ensure!(!too_long, Limit, "line {line}: the row is longer than {LINE_BYTES} bytes; is a quote left open?");

        let unclosed = quote_left_open || (inner_line_feeds > 0 && self.has_rows_inside_a_cell());
        ensure!(!unclosed, BadInput, "line {line}: a quote is opened and never closed, so it takes in the rows below");
        Ok(found.then_some(line))
    }

    /// Tab-separated files are often written without quoting, so two stray quotes can enclose whole rows.
    /// A cell that holds both a line feed and a tab is taken for such a case.
    fn has_rows_inside_a_cell(&self) -> bool {
        self.layout.delimiter == b'\t' && self.record.iter().any(|cell| cell.contains(&b'\n') && cell.contains(&b'\t'))
    }

    #[inline]
    fn is_blank(&self) -> bool {
        self.record.iter().all(|cell| cell.trim_ascii().is_empty() || cell == END_CELL)
    }

    /// Files that were joined end to end repeat their header, and their byte-order mark before it.
    fn repeats_header(&self) -> bool {
        let header = &self.layout.header;
        if header.is_empty() || self.record.len() != header.len() {
            return false;
        }
        self.record.iter().zip(header).all(|(cell, name)| {
            let cell = cell.strip_prefix(BYTE_ORDER_MARK).unwrap_or(cell);
            trimmed(cell) == name.as_bytes()
        })
    }

    /// A row may have more cells than the table has columns only if the extra ones are empty.
    #[inline]
    fn check_cell_count(&self, line: u64) -> Result<()> {
        let found = self.record.len();
        let expected = self.layout.column_count;
        let fits = found <= expected || self.record.iter().skip(expected).all(|cell| trimmed(cell).is_empty());
        ensure!(
            fits,
            BadInput,
            "line {line}: there are {found} cells, but the table has {expected} columns; \
             is a delimiter inside a cell unquoted?"
        );
        Ok(())
    }

    /// Empty if the table lacks the column, or the record ends before it.
    #[inline]
    fn cell(&self, position: Option<usize>) -> &[u8] {
        let cell = position.and_then(|position| self.record.get(position));
        trimmed(cell.unwrap_or_default())
    }
}

impl RowReader for DelimitedRows {
    fn positions(&self) -> &[Option<usize>] {
        &self.layout.positions
    }

    fn row_noun(&self) -> &'static str {
        "line"
    }

    fn fill(&mut self, batch: &mut RowBatch) -> Result<()> {
        while !batch.is_full() {
            let Some(line) = self.read_record()? else { break };
            if self.is_blank() || self.repeats_header() {
                continue;
            }
            self.check_cell_count(line)?;
            let cells = self.layout.positions.iter().map(|&position| self.cell(position));
            batch.push(line, cells)?;
        }
        Ok(())
    }
}

fn count_line_feeds(bytes: &[u8]) -> u64 {
    bytes.iter().filter(|&&byte| byte == b'\n').count() as u64
}

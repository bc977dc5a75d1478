//! Cutting text into records and cells. It keeps each record as written, which tells `"NA"` from `NA`.

use crate::{Result, base::limits::LINE_BYTES, ensure, error};
use csv_core::ReadRecordResult;
use std::io::{BufRead, BufReader, Chain, Read};

/// Larger than the default of 8 KiB, so that reading takes fewer system calls.
const BUFFER_BYTES: usize = 64 << 10;
/// The room for a record's bytes and cells at first. It doubles as needed.
const FIRST_ROOM: usize = 256;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Delimiter {
    Byte(u8),
    /// As in MovieLens, which quotes nothing.
    DoubleColon,
    /// One or more.
    Spaces,
}

#[derive(Debug, Clone, Copy)]
pub struct Dialect {
    pub delimiter: Delimiter,
    /// The byte that lines are counted by.
    pub line_end: u8,
    /// Spark writes a quote inside a cell as `\"`, where others double it.
    pub escape: Option<u8>,
}

impl Dialect {
    /// That of a file which begins with `start`.
    pub fn of(start: &[u8]) -> Self {
        let line_end = if start.contains(&b'\n') { b'\n' } else { b'\r' };
        let is_escaped_quote =
            |bytes: &[u8]| bytes.starts_with(b"\\\"") && (bytes[2].is_ascii_alphanumeric() || bytes[2] == b' ');
        let escape = start.windows(3).any(is_escaped_quote).then_some(b'\\');
        Self { delimiter: Delimiter::Byte(b'\t'), line_end, escape }
    }

    fn delimiter_byte(self) -> u8 {
        match self.delimiter {
            Delimiter::Byte(byte) => byte,
            Delimiter::DoubleColon => b':',
            Delimiter::Spaces => b' ',
        }
    }
}

/// A reader, and the record that it has read last.
pub struct Records<R> {
    /// It ends in a line feed, so that only an open quote makes a record reach the end.
    input: BufReader<Chain<R, &'static [u8]>>,
    parser: csv_core::Reader,
    dialect: Dialect,
    /// With the empty lines before it.
    written: Vec<u8>,
    bytes: Vec<u8>,
    /// Where each of the `len` cells ends in `bytes`.
    ends: Vec<usize>,
    len: usize,
    /// The line ends before `written`.
    lines_before: u64,
}

impl<R: Read> Records<R> {
    pub fn new(input: R, dialect: Dialect) -> Self {
        let parser = csv_core::ReaderBuilder::new()
            .delimiter(dialect.delimiter_byte())
            .quoting(dialect.delimiter != Delimiter::DoubleColon)
            .escape(dialect.escape)
            .build();
        Self {
            input: BufReader::with_capacity(BUFFER_BYTES, input.chain(&b"\n"[..])),
            parser,
            dialect,
            written: Vec::new(),
            bytes: vec![0; FIRST_ROOM],
            ends: vec![0; FIRST_ROOM],
            len: 0,
            lines_before: 0,
        }
    }

    /// Returns whether there was another record.
    #[inline]
    pub fn advance(&mut self) -> Result<bool> {
        self.lines_before = match self.dialect.line_end {
            b'\n' => self.parser.line() - 1,
            _ => self.lines_before + self.count_line_ends(&self.written),
        };
        self.written.clear();
        self.len = 0;
        let mut filled = 0;
        loop {
            let line = self.lines_before + 1;
            let input = self.input.fill_buf().map_err(|cause| error!(Io, "line {line}: {cause}"))?;
            let is_at_end = input.is_empty();
            let (result, read, added, ended) =
                self.parser.read_record(input, &mut self.bytes[filled..], &mut self.ends[self.len..]);
            self.written.extend_from_slice(&input[..read]);
            self.input.consume(read);
            filled += added;
            self.len += ended;
            ensure!(
                self.written.len() <= LINE_BYTES,
                Limit,
                "line {}: the row is longer than {LINE_BYTES} bytes; is a quote left open?",
                self.line()
            );
            match result {
                ReadRecordResult::InputEmpty => {}
                ReadRecordResult::OutputFull => self.bytes.resize(2 * self.bytes.len(), 0),
                ReadRecordResult::OutputEndsFull => self.ends.resize(2 * self.ends.len(), 0),
                ReadRecordResult::Record => return self.finish_record(is_at_end).map(|()| true),
                ReadRecordResult::End => return Ok(false),
            }
        }
    }

    #[inline]
    fn finish_record(&mut self, has_reached_the_end: bool) -> Result<()> {
        ensure!(
            !has_reached_the_end && !self.has_rows_inside_a_cell(),
            BadInput,
            "line {}: a quote is opened and never closed, so it takes in the rows below",
            self.line()
        );
        match self.dialect.delimiter {
            Delimiter::Byte(_) => {}
            Delimiter::DoubleColon => self.cut_at_double_colons(),
            Delimiter::Spaces => self.drop_empty_cells(),
        }
        Ok(())
    }

    /// Tab-separated files are often written without quoting, so two stray quotes can enclose whole rows.
    /// A cell that holds both a line feed and a tab is taken for such a case.
    #[inline]
    fn has_rows_inside_a_cell(&self) -> bool {
        let spans_lines = self.parser.line() > self.lines_before + 2;
        spans_lines
            && self.dialect.delimiter == Delimiter::Byte(b'\t')
            && self.cells().any(|cell| cell.contains(&b'\n') && cell.contains(&b'\t'))
    }

    fn cut_at_double_colons(&mut self) {
        self.bytes.clear();
        self.ends.clear();
        let mut rest = self.written.trim_ascii();
        while let Some(length) = rest.windows(2).position(|pair| pair == b"::") {
            self.bytes.extend_from_slice(&rest[..length]);
            self.ends.push(self.bytes.len());
            rest = &rest[length + 2..];
        }
        self.bytes.extend_from_slice(rest);
        self.ends.push(self.bytes.len());
        self.len = self.ends.len();
        // The parser needs room for the next record.
        self.bytes.resize(self.bytes.len() + FIRST_ROOM, 0);
        self.ends.resize(self.len + FIRST_ROOM, 0);
    }

    fn drop_empty_cells(&mut self) {
        let mut kept = 0;
        for position in 0..self.len {
            let start = if kept == 0 { 0 } else { self.ends[kept - 1] };
            if self.ends[position] > start {
                self.ends[kept] = self.ends[position];
                kept += 1;
            }
        }
        self.len = kept;
    }

    fn count_line_ends(&self, bytes: &[u8]) -> u64 {
        bytes.iter().filter(|&&byte| byte == self.dialect.line_end).count() as u64
    }

    /// The line that the record starts on.
    #[inline]
    pub fn line(&self) -> u64 {
        let empty_lines = self.written.iter().take_while(|byte| b"\r\n".contains(byte)).count();
        self.lines_before + self.count_line_ends(&self.written[..empty_lines]) + 1
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    /// Without the spaces around it. Empty if the record ends before it.
    #[inline]
    pub fn cell(&self, position: usize) -> &[u8] {
        if position >= self.len {
            return &[];
        }
        let start = if position == 0 { 0 } else { self.ends[position - 1] };
        trimmed(&self.bytes[start..self.ends[position]])
    }

    pub fn cells(&self) -> impl Iterator<Item = &[u8]> {
        (0..self.len).map(|position| self.cell(position))
    }

    pub fn is_quoted(&self, position: usize) -> bool {
        if !self.written.contains(&b'"') || self.dialect.delimiter == Delimiter::DoubleColon {
            return false;
        }
        let delimiter = self.dialect.delimiter_byte();
        let mut is_inside_quotes = false;
        let pieces = self.written.split(|&byte| {
            is_inside_quotes ^= byte == b'"';
            byte == delimiter && !is_inside_quotes
        });
        let is_cell = |piece: &&[u8]| self.dialect.delimiter != Delimiter::Spaces || !piece.trim_ascii().is_empty();
        pieces.filter(is_cell).nth(position).is_some_and(|cell| cell.trim_ascii().starts_with(b"\""))
    }

    /// A spreadsheet's last row. Anywhere else, it must have an empty cell to be told from an id.
    #[inline]
    fn is_total(&self) -> bool {
        matches!(self.cell(0), b"Total" | b"TOTAL" | b"Total:" | b"Totals" | b"Subtotal" | b"Grand Total")
            && self.len > 1
            && (self.cells().any(<[u8]>::is_empty) || self.input.buffer().trim_ascii().is_empty())
    }

    /// Whether the record is no row: blank, a line that a database's client draws, its count of the rows, or a total.
    #[inline]
    pub fn is_decoration(&self) -> bool {
        if self.cell(0).first().is_some_and(u8::is_ascii_alphanumeric) {
            return self.is_total();
        }
        let text = self.written.trim_ascii();
        let is_blank = self.cells().all(|cell| cell.trim_ascii().is_empty() || cell == b"\x1a");
        let is_rule = text.iter().all(|byte| b"-+|:,; \t".contains(byte)) && text.windows(3).any(|run| run == b"---");
        let count = text.strip_prefix(b"(").filter(|rest| rest.first().is_some_and(u8::is_ascii_digit));
        let endings: [&[u8]; 4] = [b" row)", b" rows)", b" row affected)", b" rows affected)"];
        is_blank || is_rule || count.is_some_and(|rest| endings.iter().any(|ending| rest.ends_with(ending)))
    }
}

/// A cell without the spaces and no-break spaces (C2 A0 in UTF-8) around it.
#[inline]
fn trimmed(mut cell: &[u8]) -> &[u8] {
    loop {
        cell = match cell {
            [b' ', rest @ ..] | [rest @ .., b' '] => rest,
            [0xc2, 0xa0, rest @ ..] | [rest @ .., 0xc2, 0xa0] => rest,
            _ => return cell,
        };
    }
}

//! The rows of a text table.

use super::{
    batch::{Content, Expected, RowBatch, RowReader, TableFile, Wanted},
    layout::Layout,
    records::Records,
    text_sample,
};
use crate::{
    Result,
    data::read::{columns::Header, source::Stream, value},
    ensure,
};

const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

pub struct DelimitedFile {
    records: Records<Stream<'static>>,
    layout: Layout,
    wanted: Vec<Wanted>,
    /// A row with fewer cells is cut short.
    fewest_cells: usize,
    vector: Vec<u8>,
}

impl DelimitedFile {
    /// `stream` begins with `start`.
    pub fn open(start: &[u8], stream: Stream<'static>, expected: Expected, is_adjacency: Option<bool>) -> Result<Self> {
        let layout = Layout::detect(start, expected, is_adjacency)?;
        let mut records = Records::new(stream, layout.dialect);
        for _ in 0..layout.skipped_records {
            records.advance()?;
        }
        Ok(Self { records, layout, wanted: Vec::new(), fewest_cells: 0, vector: Vec::new() })
    }

    /// Files that were joined end to end repeat their header, and their byte-order mark before it.
    #[inline]
    fn repeats_header(&self) -> bool {
        let header = &self.layout.written_header;
        if self.records.len() != header.len() {
            return false;
        }
        self.records.cells().zip(header).all(|(cell, name)| match cell.strip_prefix(BYTE_ORDER_MARK) {
            // After the mark, a quote no longer opens the cell.
            Some(rest) => rest == name.as_bytes() || rest == format!("\"{name}\"").as_bytes(),
            None => cell == name.as_bytes(),
        })
    }

    /// A row may have more cells than the table has columns only if the extra ones are empty.
    #[inline]
    fn check_cell_count(&self) -> Result<()> {
        let found = self.records.len();
        let expected = self.layout.header.width();
        let is_too_long = found > expected && self.records.cells().skip(expected).any(|cell| !cell.is_empty());
        let cause = if is_too_long { "is a delimiter inside a cell unquoted?" } else { "is the row cut short?" };
        ensure!(
            !is_too_long && found >= self.fewest_cells,
            BadInput,
            "there are {found} cells, but the table has {expected} columns; {cause}"
        );
        Ok(())
    }

    #[inline]
    fn push_row(&mut self, batch: &mut RowBatch) -> Result<()> {
        self.check_cell_count()?;
        for &Wanted { position, content } in &self.wanted {
            let Some(position) = position else {
                batch.push_cell(&[])?;
                continue;
            };
            let cell = self.records.cell(position);
            if content != Content::ExactId && value::is_missing(cell) && !self.records.is_quoted(position) {
                batch.push_cell(&[])?;
            } else if content == Content::Vector {
                self.vector.clear();
                value::push_vector(cell, &mut self.vector)?;
                batch.push_cell(&self.vector)?;
            } else {
                batch.push_cell(cell)?;
            }
        }
        batch.end_row(self.records.line());
        Ok(())
    }

    /// A row for each item of an adjacency list.
    fn push_pairs(&self, batch: &mut RowBatch) -> Result<()> {
        for item in self.records.cells().skip(1).filter(|item| !item.is_empty()) {
            let pair = [self.records.cell(0), item];
            for wanted in &self.wanted {
                batch.push_cell(wanted.position.map_or(&[], |position| pair[position]))?;
            }
            batch.end_row(self.records.line());
        }
        Ok(())
    }
}

impl TableFile for DelimitedFile {
    fn header(&self) -> &Header {
        &self.layout.header
    }

    fn first_cells(&self, position: usize) -> Result<Vec<String>> {
        let rows = self.layout.first_rows.iter().filter(|row| row.cells != self.layout.written_header);
        Ok(text_sample::column(rows, position))
    }

    fn is_adjacency(&self) -> bool {
        self.layout.is_adjacency
    }

    fn into_rows(mut self: Box<Self>, wanted: Vec<Wanted>) -> Result<Box<dyn RowReader>> {
        // Some programs leave out a row's last cells if they are empty, but only a header shows that those are the last.
        let has_header = !self.layout.written_header.is_empty();
        let needed = wanted.iter().filter(|wanted| wanted.content.is_id() || !has_header);
        self.fewest_cells = needed.filter_map(|wanted| wanted.position).max().map_or(0, |last| last + 1);
        // A line without any delimiter is a remark, and its text no id.
        self.fewest_cells =
            self.fewest_cells.max(self.layout.header.names.iter().filter(|name| !name.is_empty()).count().min(2));
        self.wanted = wanted;
        Ok(self)
    }
}

impl RowReader for DelimitedFile {
    fn fill(&mut self, batch: &mut RowBatch) -> Result<()> {
        "line".clone_into(&mut batch.row_noun);
        while !batch.is_full() && self.records.advance()? {
            if self.records.is_decoration() || self.repeats_header() {
                continue;
            }
            let pushed = if self.layout.is_adjacency { self.push_pairs(batch) } else { self.push_row(batch) };
            pushed.map_err(|error| error.at(format_args!("line {}", self.records.line())))?;
        }
        Ok(())
    }
}

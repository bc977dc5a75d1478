//! Working out a text table's delimiter, where it starts, and which column is which.

use super::columns::{self, Column};
use crate::{Result, ensure, error};

const DELIMITERS: [u8; 4] = [b'\t', b',', b';', b'|'];
const SAMPLED_ROWS: usize = 50;

#[derive(Debug)]
pub struct Layout {
    pub delimiter: u8,
    pub crlf: bool,
    /// Records before the first row of data, as the CSV reader counts them.
    pub skipped: usize,
    /// Empty if there is none.
    pub header: Vec<String>,
    pub fields: usize,
    pub places: Vec<Option<usize>>,
}

pub fn reader<R: std::io::Read>(delimiter: u8, input: R) -> csv::Reader<R> {
    csv::ReaderBuilder::new()
        .delimiter(delimiter)
        .has_headers(false)
        .flexible(true)
        .buffer_capacity(1 << 16)
        .from_reader(input)
}

/// A cell without the spaces around it.
#[inline]
pub fn trimmed(mut cell: &[u8]) -> &[u8] {
    while let [b' ', rest @ ..] | [rest @ .., b' '] | [0xc2, 0xa0, rest @ ..] | [rest @ .., 0xc2, 0xa0] = cell {
        cell = rest;
    }
    cell
}

struct Row {
    record: usize,
    cells: Vec<String>,
}

impl Row {
    fn filled(&self) -> usize {
        self.cells.iter().filter(|cell| !cell.is_empty()).count()
    }
}

fn sample(start: &[u8], delimiter: u8) -> Vec<Row> {
    let cells = |record: csv::ByteRecord| {
        record.iter().map(|cell| String::from_utf8_lossy(trimmed(cell)).into_owned()).collect()
    };
    let records = reader(delimiter, start).into_byte_records().map_while(Result::ok);
    let rows = records.enumerate().map(|(record, found)| Row { record, cells: cells(found) });
    rows.filter(|row| row.filled() > 0).take(SAMPLED_ROWS).collect()
}

impl Layout {
    /// Without a header, the first `positional` columns are taken in their order.
    pub fn detect(start: &[u8], columns: &[Column], positional: usize, has_header: Option<bool>) -> Result<Self> {
        ensure!(!start.contains(&0), BadInput, "this is not a text table: it holds zero bytes");
        let crlf = start.iter().find(|byte| b"\r\n".contains(byte)) == Some(&b'\r');
        let samples = DELIMITERS.map(|delimiter| (delimiter, sample(start, delimiter)));
        ensure!(!samples[0].1.is_empty(), BadInput, "the file is empty");
        let required = columns.iter().filter(|column| column.required).count();
        let named = |row: &Row| {
            columns.iter().filter(|column| column.required && !column.matches(&row.cells).is_empty()).count()
        };
        let under = |delimiter: u8, row: &Row| {
            let places = columns::locate(columns, &row.cells)?;
            Ok(Self {
                delimiter,
                crlf,
                skipped: row.record + 1,
                header: row.cells.clone(),
                fields: row.cells.len(),
                places,
            })
        };
        // With one column there is no telling a title from data, so a header must come first.
        let depth = if required == 1 { 1 } else { SAMPLED_ROWS };
        let headers = samples.iter().filter_map(|(delimiter, rows)| {
            rows.iter().take(depth).find(|row| named(row) == required).map(|row| (*delimiter, row))
        });
        if let Some((delimiter, row)) = headers.min_by_key(|(_, row)| row.record).filter(|_| has_header != Some(false))
        {
            return under(delimiter, row);
        }

        let (delimiter, rows) = if required == 1 { &samples[0] } else { most_regular(&samples)? };
        // Rows of one cell above the table are its title.
        let rows = &rows[rows.iter().position(|row| row.filled() >= required.min(2)).unwrap_or(0)..];
        let first = &rows[0];
        let chosen = columns.iter().any(|column| column.chosen.is_some());
        if has_header.unwrap_or(required > 1 && (chosen || named(first) > 0 || looks_like_header(rows))) {
            let hint = |cause: crate::Error| error!(BadInput, "{cause} (or header=false, if the first row is data)");
            return under(*delimiter, first).map_err(hint);
        }
        let fields = first.cells.len();
        let places: Vec<_> = (0..columns.len()).map(|at| (at < positional.min(fields)).then_some(at)).collect();
        let absent = columns.iter().zip(&places).find(|(column, place)| column.required && place.is_none());
        absent.map_or(Ok(()), |(column, _)| Err(error!(BadInput, "there is no {} column", column.role)))?;
        Ok(Self { delimiter: *delimiter, crlf, skipped: first.record, header: Vec::new(), fields, places })
    }
}

/// The delimiter that cuts most rows into the same number of cells.
fn most_regular(samples: &[(u8, Vec<Row>)]) -> Result<&(u8, Vec<Row>)> {
    let regular = |rows: &[Row]| {
        let alike =
            |model: &Row| rows.iter().filter(|row| row.filled() > 1 && row.cells.len() == model.cells.len()).count();
        rows.iter().map(alike).max().unwrap_or(0)
    };
    // On a tie a comma is likelier to be a decimal mark or part of an id than the other delimiters are.
    let best = samples.iter().rev().max_by_key(|(delimiter, rows)| (regular(rows), *delimiter != b','));
    let best = best.filter(|(_, rows)| regular(rows) > 0);
    best.ok_or_else(|| error!(BadInput, "no row has two columns separated by a tab, a comma, a semicolon or a bar"))
}

/// Whether some column has digits in every row but the first, which has none at all.
fn looks_like_header(rows: &[Row]) -> bool {
    let has_digit = |cell: &String| cell.bytes().any(|byte| byte.is_ascii_digit());
    let numeric_below = |column: usize| rows[1..].iter().all(|row| row.cells.get(column).is_some_and(has_digit));
    rows.len() > 1 && !rows[0].cells.iter().any(has_digit) && (0..rows[0].cells.len()).any(numeric_below)
}

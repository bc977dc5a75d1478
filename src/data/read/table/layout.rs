//! Working out a text table's delimiter, where it starts, and which column is which.

use super::columns::{self, Column};
use crate::{Result, ensure, error};
use std::io::Read;

/// In order of preference. The tab must stay first: a table of one column is read with it.
const DELIMITERS: [u8; 4] = [b'\t', b',', b';', b'|'];
/// How many rows the layout is judged by: enough to get past a title, and to tell a delimiter from punctuation.
const SAMPLED_ROWS: usize = 50;
/// Larger than the CSV reader's default of 8 KiB, so that it takes fewer system calls.
const BUFFER_BYTES: usize = 64 << 10;

#[derive(Debug)]
pub struct Layout {
    pub delimiter: u8,
    /// Whether the first line ends in a carriage return.
    pub crlf: bool,
    /// Records before the first row of data, as the CSV reader counts them.
    pub skipped_records: usize,
    /// Empty if there is none.
    pub header: Vec<String>,
    pub column_count: usize,
    /// For each wanted column, its position in the table, or `None` if the table lacks it.
    pub positions: Vec<Option<usize>>,
}

impl Layout {
    /// Judges a table by `start`, its first bytes.
    ///
    /// In a table without a header, the first `positional` of `columns` are taken in their order and the rest are
    /// absent. If `has_header` is `None`, the first rows decide whether there is one.
    pub fn detect(start: &[u8], columns: &[Column], positional: usize, has_header: Option<bool>) -> Result<Self> {
        ensure!(!start.contains(&0), BadInput, "this is not a text table: it holds zero bytes");
        let samples = DELIMITERS.map(|delimiter| TextSample::read(start, delimiter));
        let tab_sample = &samples[0];
        ensure!(!tab_sample.rows.is_empty(), BadInput, "the file is empty");

        // Without positions to go by, the table must have a header.
        let needs_header = positional == 0;
        if has_header != Some(false)
            && let Some((sample, header)) = find_named_header(&samples, columns, needs_header)
        {
            return Self::with_header(sample, header, columns);
        }

        if needs_header {
            let sample = most_regular(&samples).unwrap_or(tab_sample);
            return Self::with_header(sample, &sample.rows[0], columns);
        }

        let required = count_required(columns);
        let sample = if required == 1 { tab_sample } else { most_regular(&samples)? };
        // Rows of one cell above a wider table are its title.
        let fewest_cells = required.min(2);
        let title_rows = sample.rows.iter().position(|row| row.filled_cells() >= fewest_cells).unwrap_or(0);
        let rows = &sample.rows[title_rows..];
        let first_row = &rows[0];

        if has_header.unwrap_or_else(|| starts_with_header(rows, columns)) {
            Self::with_header(sample, first_row, columns)
                .map_err(|cause| error!(BadInput, "{cause} (or header=false, if the first row is data)"))
        } else {
            Self::without_header(sample, first_row, columns, positional)
        }
    }

    fn with_header(sample: &TextSample, header: &SampledRow, columns: &[Column]) -> Result<Self> {
        Ok(Self {
            delimiter: sample.delimiter,
            crlf: sample.crlf,
            skipped_records: header.record + 1,
            header: header.cells.clone(),
            column_count: header.cells.len(),
            positions: columns::locate(columns, &header.cells)?,
        })
    }

    fn without_header(
        sample: &TextSample,
        first_row: &SampledRow,
        columns: &[Column],
        positional: usize,
    ) -> Result<Self> {
        let column_count = first_row.cells.len();
        let present = positional.min(column_count);
        let mut positions = Vec::new();
        for (position, column) in columns.iter().enumerate() {
            if position < present && !column.is_ignored() {
                positions.push(Some(position));
            } else {
                ensure!(!column.required, BadInput, "there is no {} column", column.role);
                positions.push(None);
            }
        }
        Ok(Self {
            delimiter: sample.delimiter,
            crlf: sample.crlf,
            skipped_records: first_row.record,
            header: Vec::new(),
            column_count,
            positions,
        })
    }
}

/// A reader that treats the header as any other record, and allows records of any length.
pub fn csv_reader<R: Read>(delimiter: u8, input: R) -> csv::Reader<R> {
    csv::ReaderBuilder::new()
        .delimiter(delimiter)
        .has_headers(false)
        .flexible(true)
        .buffer_capacity(BUFFER_BYTES)
        .from_reader(input)
}

/// A cell without the spaces and no-break spaces (C2 A0 in UTF-8) around it.
#[inline]
pub fn trimmed(mut cell: &[u8]) -> &[u8] {
    loop {
        cell = match cell {
            [b' ', rest @ ..] | [rest @ .., b' '] => rest,
            [0xc2, 0xa0, rest @ ..] | [rest @ .., 0xc2, 0xa0] => rest,
            _ => return cell,
        };
    }
}

/// The first rows of a file that aren't blank, as one candidate delimiter cuts them.
struct TextSample {
    delimiter: u8,
    crlf: bool,
    rows: Vec<SampledRow>,
}

impl TextSample {
    fn read(start: &[u8], delimiter: u8) -> Self {
        let first_line_ending = start.iter().find(|byte| b"\r\n".contains(byte));
        let crlf = first_line_ending == Some(&b'\r');
        let rows = csv_reader(delimiter, start)
            .into_byte_records()
            .map_while(Result::ok)
            .enumerate()
            .map(|(record, cells)| SampledRow::new(record, &cells))
            .filter(|row| row.filled_cells() > 0)
            .take(SAMPLED_ROWS)
            .collect();
        Self { delimiter, crlf, rows }
    }

    /// The largest number of rows that have equally many cells, two or more of them filled.
    fn regularity(&self) -> usize {
        let rows_of_length =
            |length| self.rows.iter().filter(|row| row.filled_cells() > 1 && row.cells.len() == length).count();
        self.rows.iter().map(|row| rows_of_length(row.cells.len())).max().unwrap_or(0)
    }
}

struct SampledRow {
    /// How many records precede it, as the CSV reader counts them.
    record: usize,
    cells: Vec<String>,
}

impl SampledRow {
    fn new(record: usize, cells: &csv::ByteRecord) -> Self {
        let cells = cells.iter().map(|cell| String::from_utf8_lossy(trimmed(cell)).into_owned()).collect();
        Self { record, cells }
    }

    fn filled_cells(&self) -> usize {
        self.cells.iter().filter(|cell| !cell.is_empty()).count()
    }

    /// How many of the required columns this row would name, if it were the header.
    fn count_named(&self, columns: &[Column]) -> usize {
        columns.iter().filter(|column| column.required && !column.matches(&self.cells).is_empty()).count()
    }
}

fn count_required(columns: &[Column]) -> usize {
    columns.iter().filter(|column| column.required).count()
}

/// The earliest row, under any delimiter, that names every required column.
fn find_named_header<'a>(
    samples: &'a [TextSample],
    columns: &[Column],
    needs_header: bool,
) -> Option<(&'a TextSample, &'a SampledRow)> {
    let required = count_required(columns);
    // In a table of one column a title looks like data, so only the first row can be the header.
    let rows_searched = if required == 1 && !needs_header { 1 } else { SAMPLED_ROWS };
    let headers = samples.iter().filter_map(|sample| {
        let header = sample.rows.iter().take(rows_searched).find(|row| row.count_named(columns) == required)?;
        Some((sample, header))
    });
    // Under a wrong delimiter, a header such as `id:token;price` is one cell that still names the item.
    headers.min_by_key(|(_, header)| (header.record, needs_header && header.cells.len() == 1))
}

/// The sample whose delimiter cuts the most rows into the same number of cells.
fn most_regular(samples: &[TextSample]) -> Result<&TextSample> {
    // A comma loses a tie, since it may well be a decimal mark or part of an id. Other ties go to the earlier sample:
    // `max_by_key` returns the last maximum, hence the reversal.
    let best = samples.iter().rev().max_by_key(|sample| (sample.regularity(), sample.delimiter != b','));
    match best {
        Some(sample) if sample.regularity() > 0 => Ok(sample),
        _ => Err(error!(BadInput, "no row has two columns separated by a tab, a comma, a semicolon or a bar")),
    }
}

/// Guesses whether the first row is a header, although it doesn't name every required column.
fn starts_with_header(rows: &[SampledRow], columns: &[Column]) -> bool {
    if count_required(columns) <= 1 {
        return false;
    }
    let caller_named_a_column = columns.iter().any(|column| column.chosen.is_some());
    let row_names_a_column = rows[0].count_named(columns) > 0;
    caller_named_a_column || row_names_a_column || has_words_above_numbers(rows)
}

/// Whether the first row has no digits at all, and some column has digits in every other row.
fn has_words_above_numbers(rows: &[SampledRow]) -> bool {
    let [first_row, other_rows @ ..] = rows else { return false };
    let has_digit = |cell: &String| cell.bytes().any(|byte| byte.is_ascii_digit());
    if other_rows.is_empty() || first_row.cells.iter().any(has_digit) {
        return false;
    }
    let is_numeric = |column: usize| other_rows.iter().all(|row| row.cells.get(column).is_some_and(has_digit));
    (0..first_row.cells.len()).any(is_numeric)
}

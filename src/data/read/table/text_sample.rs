//! The first rows of a text table, as each delimiter would cut them, and which delimiter fits best.

use super::{
    batch::{SAMPLED_ROWS, Shape},
    records::{Delimiter, Dialect, Records},
};
use crate::data::read::sample::Sample;

const TAB: Delimiter = Delimiter::Byte(b'\t');
const BAR: Delimiter = Delimiter::Byte(b'|');
/// In order of preference. A comma may well be a decimal mark or part of an id. Hive's delimiter is the byte 1.
const DELIMITERS: [Delimiter; 7] = [
    TAB,
    Delimiter::DoubleColon,
    Delimiter::Byte(1),
    Delimiter::Byte(b';'),
    BAR,
    Delimiter::Byte(b','),
    Delimiter::Spaces,
];

pub struct TextSample {
    pub dialect: Dialect,
    pub rows: Vec<SampledRow>,
}

pub struct SampledRow {
    /// How many records precede it.
    pub record: usize,
    pub line: u64,
    pub cells: Vec<String>,
    pub starts_with_quote: bool,
}

impl SampledRow {
    pub fn filled_cells(&self) -> usize {
        self.cells.iter().filter(|cell| !cell.is_empty()).count()
    }
}

pub fn column<'a>(rows: impl IntoIterator<Item = &'a SampledRow>, position: usize) -> Vec<String> {
    rows.into_iter().filter_map(|row| row.cells.get(position).cloned()).collect()
}

/// The commonest number of cells, and how many rows have it.
pub fn usual_width<'a>(rows: impl Iterator<Item = &'a SampledRow>) -> (usize, usize) {
    let mut widths: Vec<usize> = rows.map(|row| row.cells.len()).collect();
    widths.sort_unstable();
    widths.chunk_by(usize::eq).max_by_key(|run| run.len()).map_or((0, 0), |run| (run[0], run.len()))
}

impl TextSample {
    /// One for each delimiter that the file may have.
    pub fn candidates(start: &[u8]) -> Vec<Self> {
        let dialect = Dialect::of(start);
        // Excel's way to name the delimiter.
        if let Some(&[delimiter, b'\r' | b'\n', ..]) = start.strip_prefix(b"sep=") {
            let mut sample = Self::read(start, Dialect { delimiter: Delimiter::Byte(delimiter), ..dialect });
            sample.rows.retain(|row| row.record > 0);
            return vec![sample];
        }
        let may_occur = |delimiter: &Delimiter| match *delimiter {
            Delimiter::Byte(byte) => byte == b'\t' || start.contains(&byte),
            Delimiter::DoubleColon => start.contains(&b':'),
            Delimiter::Spaces => start.contains(&b' '),
        };
        let delimiters = DELIMITERS.into_iter().filter(may_occur);
        delimiters.map(|delimiter| Self::read(start, Dialect { delimiter, ..dialect })).collect()
    }

    fn read(start: &[u8], dialect: Dialect) -> Self {
        let mut records = Records::new(start, dialect);
        let mut rows = Vec::new();
        for record in 0.. {
            // An error here may only mean that the delimiter is wrong. If it is right, reading the rows meets it again.
            if rows.len() == SAMPLED_ROWS || !records.advance().unwrap_or(false) {
                break;
            }
            if !records.is_decoration() {
                let cells = records.cells().map(|cell| String::from_utf8_lossy(cell).into_owned()).collect();
                rows.push(SampledRow { record, line: records.line(), cells, starts_with_quote: records.is_quoted(0) });
            }
        }
        Self { dialect, rows }
    }

    fn cut_rows(&self) -> impl Iterator<Item = &SampledRow> {
        self.rows.iter().filter(|row| row.filled_cells() > 1)
    }

    fn cuts_most_rows(&self) -> bool {
        2 * self.cut_rows().count() >= self.rows.len().max(1)
    }

    /// Whether the lines of a list are rows of a table, and not ids with this delimiter in them.
    fn makes_a_table_of_a_list(&self) -> bool {
        let [_, rows @ ..] = &self.rows[..] else { return false };
        let is_table = rows.iter().all(|row| row.cells.len() > 1) && Sample::new(column(rows, 0)).is_distinct();
        let (width, _) = usual_width(rows.iter());
        match self.dialect.delimiter {
            TAB => self.cuts_most_rows(),
            _ if rows.len() < 2 => false,
            // R quotes its row names.
            Delimiter::Spaces => is_table && rows.iter().all(|row| row.starts_with_quote),
            BAR => is_table && width > 2,
            _ => is_table,
        }
    }

    /// The position of the one whose delimiter cuts the most rows into equally many cells. `None` if no delimiter cuts any.
    pub fn most_regular(samples: &[Self], shape: Shape) -> Option<usize> {
        let cuts = |sample: &Self| match shape {
            Shape::List => sample.makes_a_table_of_a_list(),
            Shape::Log | Shape::Wide => sample.cut_rows().next().is_some(),
        };
        let merit = |sample: &Self| {
            // Spaces are in titles and times, so they count only where nothing else cuts the rows.
            let is_spaces = sample.dialect.delimiter == Delimiter::Spaces;
            (sample.cuts_most_rows(), !is_spaces, usual_width(sample.cut_rows()).1)
        };
        // `max_by_key` returns the last of equals.
        (0..samples.len()).rev().filter(|&at| cuts(&samples[at])).max_by_key(|&at| merit(&samples[at]))
    }
}

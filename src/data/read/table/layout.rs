//! Working out where a text table starts, and whether it has a header.

use super::{
    batch::{Expected, Shape},
    records::{Delimiter, Dialect},
    text_sample::{SampledRow, TextSample, column, usual_width},
};
use crate::{
    Result,
    data::read::{columns::Header, names, sample::Sample, value},
    ensure,
};
use std::cmp::Reverse;

/// A header is looked for in this many rows: enough to get past a report's title.
const SEARCHED_ROWS: usize = 50;
/// A log's rows have a user, an item, a rating and a time.
const USUAL_LOG_WIDTH: usize = 4;

pub struct Layout {
    pub dialect: Dialect,
    /// Records before the first row of data.
    pub skipped_records: usize,
    pub header: Header,
    /// The header's cells as they are in the file; empty if there is none.
    pub written_header: Vec<String>,
    pub is_adjacency: bool,
    pub first_rows: Vec<SampledRow>,
}

/// A table's place among the samples.
#[derive(Clone, Copy)]
struct Start {
    sample: usize,
    row: usize,
    is_header: bool,
}

impl Layout {
    /// Judges a table by `start`, its first lines.
    pub fn detect(start: &[u8], expected: Expected, is_adjacency: Option<bool>) -> Result<Self> {
        let mut samples = TextSample::candidates(start);
        let is_blank = samples.iter().all(|sample| sample.rows.is_empty());
        ensure!(!is_blank || !start.contains(&b'"'), BadInput, "line 1: a quote is opened and never closed");
        ensure!(!is_blank, BadInput, "the file is empty");
        let table = find_start(&samples, expected)?;
        let TextSample { dialect, mut rows } = samples.swap_remove(table.sample);
        rows.drain(..table.row);

        if table.is_header {
            let written = rows.remove(0);
            let header = Header::named(names_of(&written, &rows));
            let skipped_records = written.record + 1;
            let written_header = written.cells;
            return Ok(Self {
                dialect,
                skipped_records,
                header,
                written_header,
                is_adjacency: false,
                first_rows: rows,
            });
        }

        let is_chosen = expected.named.iter().any(|column| column.chosen.is_some());
        let may_be_adjacency = expected.shape == Shape::Log && !is_chosen;
        let is_adjacency = is_adjacency.unwrap_or_else(|| may_be_adjacency && are_adjacency_lists(&rows, dialect));
        if !is_adjacency {
            check_equal_widths(&rows)?;
        }
        let header = Header::unnamed(if is_adjacency { 2 } else { rows[0].cells.len() });
        Ok(Self {
            dialect,
            skipped_records: rows[0].record,
            header,
            written_header: Vec::new(),
            is_adjacency,
            first_rows: rows,
        })
    }
}

fn find_start(samples: &[TextSample], expected: Expected) -> Result<Start> {
    let regular = TextSample::most_regular(samples, expected.shape);
    if expected.has_header != Some(false)
        && !expected.named.is_empty()
        && let Some(start) = find_named_header(samples, regular, expected)
    {
        return Ok(start);
    }

    ensure!(
        regular.is_some() || expected.shape == Shape::List,
        BadInput,
        "no row has two columns separated by a tab, a comma, a semicolon, a bar, :: or spaces"
    );
    let sample = regular.unwrap_or(0);
    let rows = &samples[sample].rows;
    ensure!(!rows.is_empty(), BadInput, "line 1: a quote is opened and never closed");
    let row = title_rows(rows);
    let is_header = expected.has_header.unwrap_or_else(|| starts_with_header(&rows[row..], expected));
    Ok(Start { sample, row, is_header })
}

/// The row that names every expected column, under the delimiter that cuts it into the most names.
fn find_named_header(samples: &[TextSample], regular: Option<usize>, expected: Expected) -> Option<Start> {
    let mut found = Vec::new();
    for (number, sample) in samples.iter().enumerate() {
        // Spaces would find a header in the title "user and item data".
        if sample.dialect.delimiter == Delimiter::Spaces && regular != Some(number) {
            continue;
        }
        let rows = &sample.rows;
        if let Some(row) = (0..rows.len().min(SEARCHED_ROWS)).find(|&row| is_named_header(rows, row, expected)) {
            let width = names_of(&rows[row], &rows[row + 1..]).len();
            let usual = usual_width(rows[row + 1..].iter()).0;
            if sample.dialect.delimiter == Delimiter::Spaces && usual > 0 && usual != width {
                continue;
            }
            // Under a wrong delimiter, `,item_id` is one cell that still names the item.
            let fits = width == 1 || usual != 1;
            let merit = (fits, width, Reverse(rows[row].line), Reverse(number));
            found.push((merit, Start { sample: number, row, is_header: true }));
        }
    }
    let (_, start) = found.into_iter().max_by_key(|&(merit, _)| merit)?;
    // One cell above a table that has another delimiter is its title.
    let is_title = samples[start.sample].rows[start.row].cells.len() == 1
        && regular.is_some_and(|regular| regular != start.sample);
    (!is_title).then_some(start)
}

fn is_named_header(rows: &[SampledRow], at: usize, expected: Expected) -> bool {
    let row = &rows[at];
    let below = &rows[at + 1..];
    let is_name = |position: usize| {
        // A word that comes again in its column is a value, such as the type "Movie".
        let is_value =
            |other: &SampledRow| other.cells.get(position) == row.cells.get(position) && other.cells != row.cells;
        !below.iter().any(is_value)
    };
    if !expected.named.iter().all(|column| column.name_among(&row.cells).is_some_and(is_name)) {
        return false;
    }
    let is_above_wider_rows = 2 * below.iter().filter(|row| row.filled_cells() > 1).count() > below.len();
    if row.filled_cells() == 1 && !row.cells[0].is_empty() && is_above_wider_rows {
        return has_row_names(row, below);
    }
    // Further down, one name is too little to tell a header from an id such as "product".
    let is_plainly_a_name =
        || row.cells.iter().any(|cell| names::words(cell).ends_with(&["id".to_owned()]) && cell.len() > 2);
    expected.named.len() > 1 || title_rows(rows) >= at || is_plainly_a_name() || expected.has_header == Some(true)
}

/// Comments, and rows of one cell above a wider table.
fn title_rows(rows: &[SampledRow]) -> usize {
    let is_wide = usual_width(rows.iter()).0 > 1;
    let is_comment = |row: &SampledRow| ["#", "%"].contains(&row.cells[0].as_str()) || row.cells[0].starts_with("# ");
    let is_lone = |row: &SampledRow| {
        row.filled_cells() == 1 && row.cells.last().is_some_and(|last| row.cells.len() == 1 || last.is_empty())
    };
    let is_title = |at: usize| {
        is_comment(&rows[at]) || (is_wide && is_lone(&rows[at]) && !has_row_names(&rows[at], &rows[at + 1..]))
    };
    (0..rows.len()).find(|&at| !is_title(at)).unwrap_or(0)
}

/// A name for each column.
fn names_of(header: &SampledRow, rows: &[SampledRow]) -> Vec<String> {
    let mut names = header.cells.clone();
    if has_row_names(header, rows) {
        names.insert(0, String::new());
    } else if names.len() > 1 && names[0] == "#" && usual_width(rows.iter()).0 == names.len() - 1 {
        // NumPy writes its header as a comment.
        names.remove(0);
    }
    names
}

/// R's `write.table` starts each row with its name, for which the header has no cell.
fn has_row_names(header: &SampledRow, rows: &[SampledRow]) -> bool {
    let is_one_longer = |row: &SampledRow| row.cells.len() == header.cells.len() + 1;
    let has_trailing_delimiter = |row: &SampledRow| row.cells.last().is_some_and(String::is_empty);
    if rows.is_empty() || !rows.iter().all(is_one_longer) || rows.iter().all(has_trailing_delimiter) {
        return false;
    }
    let first = Sample::new(column(rows, 0));
    let is_quoted = header.starts_with_quote && rows.iter().all(|row| row.starts_with_quote);
    first.is_distinct() && (is_quoted || first.is_increasing())
}

/// Guesses whether the first row is a header, although it doesn't name every expected column.
fn starts_with_header(rows: &[SampledRow], expected: Expected) -> bool {
    let [first, others @ ..] = rows else { return false };
    let is_chosen_by_name = expected.named.iter().any(|column| {
        column.chosen.is_some() && !column.falls_back && matches!(column.chosen_number(), None | Some(0))
    });
    if is_chosen_by_name || has_made_up_names(first, others) || has_row_names(first, others) {
        return true;
    }
    if first.cells.len() == 1 {
        return false;
    }
    let names_a_column =
        expected.named.len() > 1 && expected.named.iter().any(|column| column.name_among(&first.cells).is_some());
    let has_empty_corner = first.cells[0].is_empty() && Sample::new(column(others, 0)).is_counter();
    names_a_column || has_empty_corner || has_words_above_numbers(first, others)
}

/// Such as pandas' `0,1,2`, or Spark's `_c0,_c1`.
fn has_made_up_names(first: &SampledRow, others: &[SampledRow]) -> bool {
    let header = Header::named(first.cells.clone());
    let names = &first.cells[header.data_columns()];
    let is_digit = |letter: char| letter.is_ascii_digit();
    let numbers =
        Sample::new(names.iter().map(|name| name.trim_start_matches(|letter| !is_digit(letter)).to_owned()).collect());
    if header.is_named || !numbers.is_counter() || first.cells.len() == 1 || others.is_empty() {
        return false;
    }
    let has_stem = |name: &String| name.starts_with(names::stem(&names[0]));
    if header.has_index || !names[0].starts_with(is_digit) {
        // As ids, `V1` and `V2` would have others like them below.
        return header.has_index || !others.iter().any(|row| has_stem(&row.cells[0]));
    }
    if names[0] != "0" || others.iter().any(|row| row.cells.len() != names.len()) {
        return false;
    }
    // The row could also be user 0 and item 1. Then 0 comes again, or each user has a single row.
    let has_zero = others.iter().any(|row| row.cells.iter().take(2).any(|cell| cell == "0"));
    names.len() >= USUAL_LOG_WIDTH || !(has_zero || Sample::new(column(others, 0)).is_counter())
}

fn has_words_above_numbers(first: &SampledRow, others: &[SampledRow]) -> bool {
    let has_digit = |cell: &String| value::has_digit(cell);
    let is_word = |cell: &String| !value::is_missing(cell.as_bytes());
    let has_no_digits = !first.cells.iter().any(has_digit);
    let has_no_numbers = first.cells.iter().all(|cell| value::parse_number(cell).is_none());
    let is_above_numbers = |position: usize| {
        let below = Sample::new(column(others, position));
        let all_have_digits = !below.is_empty() && below.cells().iter().all(has_digit);
        // Names such as `e0` and `e1` have digits too.
        let is_numbers = others.len() > 1 && position > 0 && below.is_numbers() && has_digit(&first.cells[position]);
        is_word(&first.cells[position]) && ((has_no_digits && all_have_digits) || (has_no_numbers && is_numbers))
    };
    (0..first.cells.len()).any(is_above_numbers)
}

/// LightGCN's format: each line is a user and then all of their items, as integers.
fn are_adjacency_lists(rows: &[SampledRow], dialect: Dialect) -> bool {
    let are_integers =
        rows.iter().flat_map(|row| &row.cells).all(|cell| cell.is_empty() || cell.parse::<u64>().is_ok());
    let has_times = (2..USUAL_LOG_WIDTH).any(|position| Sample::new(column(rows, position)).is_recent_counts());
    if rows.len() < 2 || !are_integers || has_times || !Sample::new(column(rows, 0)).is_distinct() {
        return false;
    }
    let width = rows[0].cells.len();
    if rows.iter().any(|row| row.cells.len() != width) {
        // Otherwise they could be rows of which some lack their rating.
        return rows.iter().any(|row| row.cells.len() > USUAL_LOG_WIDTH) || dialect.delimiter == Delimiter::Spaces;
    }
    // All are equally long, so the last column must show that it holds items too.
    let first_items = column(rows, 1);
    let has_shared_items = column(rows, width - 1).iter().any(|item| first_items.contains(item));
    let has_no_repeats = rows.iter().all(|row| Sample::new(row.cells[1..].to_vec()).is_distinct());
    width >= USUAL_LOG_WIDTH && has_shared_items && has_no_repeats
}

fn check_equal_widths(rows: &[SampledRow]) -> Result<()> {
    let width = rows[0].cells.len();
    for row in rows {
        let fits = row.cells.len() >= width && row.cells[width..].iter().all(String::is_empty);
        ensure!(
            fits,
            BadInput,
            "line {} has {} cells and line {} has {width}; without a header, all rows must be equally long",
            row.line,
            row.cells.len(),
            rows[0].line
        );
    }
    Ok(())
}

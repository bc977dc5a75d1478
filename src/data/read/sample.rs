//! What the first cells of a column look like.

use super::{times, value};
use foldhash::HashSet;

/// 1973 in seconds. Smaller numbers are steps, hours or ratings sooner than times.
const LEAST_TIME: f64 = 1e8;
/// The years 1995 to 2039, in seconds. Ids of this size are rare.
const RECENT_SECONDS: std::ops::Range<f64> = 7.9e8..2.2e9;
/// Fewer rows may be in order, or have few values, by chance.
pub const FEWEST_TO_JUDGE: usize = 8;
/// A log has no more kinds of event than this in its first rows.
const MOST_KINDS: usize = 10;
/// Ratings go up to 5 or 10.
const HIGHEST_RATING: f64 = 10.0;

/// A column's first cells, without the missing ones.
#[derive(Debug, Default)]
pub struct Sample {
    cells: Vec<String>,
}

impl Sample {
    pub fn new(mut cells: Vec<String>) -> Self {
        cells.retain(|cell| !value::is_missing(cell.as_bytes()));
        Self { cells }
    }

    pub fn cells(&self) -> &[String] {
        &self.cells
    }

    /// The first cell, for a message.
    pub fn example(&self) -> String {
        value::quoted(self.cells.first().map_or(&[], String::as_bytes))
    }

    pub fn is_empty(&self) -> bool {
        self.cells.is_empty()
    }

    /// An empty sample looks like nothing.
    fn all(&self, holds: impl Fn(&str) -> bool) -> bool {
        !self.is_empty() && self.cells.iter().all(|cell| holds(cell))
    }

    fn most(&self, holds: impl Fn(&str) -> bool) -> bool {
        2 * self.cells.iter().filter(|cell| holds(cell)).count() > self.cells.len()
    }

    fn all_numbers(&self, holds: impl Fn(f64) -> bool) -> bool {
        self.all(|cell| value::number(cell.as_bytes(), "").is_ok_and(&holds))
    }

    fn distinct_count(&self) -> usize {
        self.cells.iter().collect::<HashSet<_>>().len()
    }

    pub fn is_distinct(&self) -> bool {
        self.distinct_count() == self.cells.len()
    }

    pub fn is_numbers(&self) -> bool {
        self.all_numbers(|_| true)
    }

    pub fn is_mostly_numbers(&self) -> bool {
        self.most(|cell| value::number(cell.as_bytes(), "").is_ok())
    }

    pub fn is_whole_numbers(&self) -> bool {
        self.all_numbers(|number| number.fract() == 0.0)
    }

    pub fn is_ratings(&self) -> bool {
        self.all_numbers(|number| number.abs() <= HIGHEST_RATING)
    }

    pub fn has_digits(&self) -> bool {
        self.cells.iter().any(|cell| value::has_digit(cell))
    }

    /// Whether the cells are 0, 1, 2 and so on, or the same from 1.
    pub fn is_counter(&self) -> bool {
        let counts_from = |first: usize| (first..).zip(&self.cells).all(|(number, cell)| cell.parse() == Ok(number));
        !self.is_empty() && (counts_from(0) || counts_from(1))
    }

    /// As the row numbers of a table are, even after some rows were dropped.
    pub fn is_increasing(&self) -> bool {
        let numbers: Option<Vec<u64>> = self.cells.iter().map(|cell| cell.parse().ok()).collect();
        numbers.is_some_and(|numbers| numbers.len() >= FEWEST_TO_JUDGE && numbers.is_sorted_by(|a, b| a < b))
    }

    /// A few words that repeat, as the kinds of event do.
    pub fn is_kinds(&self) -> bool {
        self.cells.len() >= FEWEST_TO_JUDGE
            && !self.has_digits()
            && !self.is_numbers()
            && self.distinct_count() <= MOST_KINDS.min(self.cells.len() / 2)
    }

    pub fn is_dates(&self) -> bool {
        self.most(|cell| value::parse_number(cell).is_none() && times::is_time(cell.as_bytes()))
    }

    /// Dates, or numbers that are large enough to be counts since 1970.
    pub fn is_times(&self) -> bool {
        let microseconds = |cell: &str| times::time(cell.as_bytes()).unwrap_or(0) as f64;
        self.is_dates() || self.most(|cell| microseconds(cell) >= LEAST_TIME * 1e6)
    }

    pub fn is_spreadsheet_days(&self) -> bool {
        self.all_numbers(|days| times::SPREADSHEET_DAYS.contains(&days))
    }

    /// Seconds or milliseconds since 1970, of recent years.
    pub fn is_recent_counts(&self) -> bool {
        self.all_numbers(|count| RECENT_SECONDS.contains(&count) || RECENT_SECONDS.contains(&(count / 1e3)))
    }

    /// Lists in brackets, or several ids in a row.
    pub fn is_lists(&self) -> bool {
        let is_bracketed = |cell: &str| {
            value::inside_brackets(cell)
                .is_some_and(|inner| inner.contains([',', ' ', '\'', '"']) || inner.parse::<u64>().is_ok())
        };
        let id_count = |cell: &str| {
            let parts = cell.split([' ', ',', ';', '|']).filter(|part| !part.is_empty());
            if parts.clone().all(value::has_digit) { parts.count() } else { 1 }
        };
        // Two parts in every cell are rather one id, such as a shop's and a product's.
        let has_a_long_one = self.cells.iter().any(|cell| id_count(cell) > 2);
        self.most(is_bracketed) || (has_a_long_one && self.most(|cell| id_count(cell) > 1) && !self.is_dates())
    }

    /// The lengths of the cells, if they are all lists of numbers.
    pub fn vector_lengths(&self) -> Option<HashSet<usize>> {
        // A comma alone is rather a decimal mark.
        let is_list =
            |cell: &str| value::inside_brackets(cell).is_some() || cell.contains(' ') || cell.matches(',').count() > 1;
        if !self.all(is_list) {
            return None;
        }
        let mut lengths = HashSet::default();
        let mut bytes = Vec::new();
        for cell in &self.cells {
            bytes.clear();
            value::push_vector(cell.as_bytes(), &mut bytes).ok()?;
            if !bytes.is_empty() {
                lengths.insert(bytes.len() / size_of::<f32>());
            }
        }
        (!lengths.is_empty()).then_some(lengths)
    }
}

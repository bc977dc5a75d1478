//! Numbers and times in cells.

use crate::{Id, Result, data::clock::TimeUnit, error};
use jiff::{Timestamp, civil, tz::TimeZone};

/// Error messages quote no more of a cell than this, so that they stay readable.
const QUOTED_BYTES: usize = 60;

/// The start of a cell, quoted for an error message.
pub fn quoted(cell: &[u8]) -> String {
    let start = &cell[..cell.len().min(QUOTED_BYTES)];
    format!("{:?}", String::from_utf8_lossy(start))
}

/// Whether a cell is empty, or says so as databases, R and pandas do.
#[inline]
pub fn is_missing(cell: &[u8]) -> bool {
    ["", "\\N", "null", "na", "n/a", "nan"].iter().any(|word| cell.eq_ignore_ascii_case(word.as_bytes()))
}

/// A finite number. `role` is what an error message calls the cell.
pub fn number(cell: &[u8], role: &str) -> Result<f64> {
    // Most are small integers, which need neither a UTF-8 check nor the floating-point parser.
    if let Some(integer) = Id::Bytes(cell).integer() {
        return Ok(integer as f64);
    }
    let text = std::str::from_utf8(cell).unwrap_or_default();
    parse_number(text).ok_or_else(|| error!(BadInput, "the {role} {} is not a plain number", quoted(cell)))
}

/// Microseconds since 1970, from an ISO date or a count of seconds, milliseconds, microseconds or nanoseconds.
#[inline]
pub fn time(cell: &[u8]) -> Result<i64> {
    // Most logs hold plain integers, which need neither a UTF-8 check nor the floating-point parser.
    if let Some(count) = Id::Bytes(cell).integer() {
        let count = i64::try_from(count).unwrap_or(i64::MAX);
        return Ok(TimeUnit::of(count).to_microseconds(count));
    }
    let text = std::str::from_utf8(cell).unwrap_or_default();
    let starts_with_year = cell.get(4) == Some(&b'-');
    let parsed = if starts_with_year {
        parse_date(text).map(Timestamp::as_microsecond)
    } else {
        parse_number(text).map(count_to_microseconds)
    };
    parsed.ok_or_else(|| {
        error!(BadInput, "the time {} is neither a count since 1970 nor an ISO date like 2024-12-31", quoted(cell))
    })
}

pub fn parse_number(text: &str) -> Option<f64> {
    let number = text.parse().ok().or_else(|| parse_with_decimal_comma(text))?;
    number.is_finite().then_some(number)
}

/// Reads "4,5" as 4.5, but refuses "4,500", where the comma could be separating thousands.
fn parse_with_decimal_comma(text: &str) -> Option<f64> {
    let (whole, fraction) = text.split_once(',')?;
    let could_be_thousands = fraction.len() == 3 && whole != "0";
    if could_be_thousands {
        return None;
    }
    format!("{whole}.{fraction}").parse().ok()
}

/// An ISO date, with or without a time of day. It is in UTC unless it has an offset.
fn parse_date(text: &str) -> Option<Timestamp> {
    let text = text.strip_suffix(" UTC").unwrap_or(text);
    if let Ok(with_offset) = text.parse() {
        return Some(with_offset);
    }
    let without_offset: civil::DateTime = text.parse().ok()?;
    TimeZone::UTC.to_timestamp(without_offset).ok()
}

/// Keeps a fraction of a second or of a millisecond.
fn count_to_microseconds(count: f64) -> i64 {
    let unit = TimeUnit::of(count as i64);
    let whole = unit.to_microseconds(count as i64);
    let fraction = count.fract() * unit.to_microseconds(1) as f64;
    whole.saturating_add(fraction as i64)
}

/// 1 for a choice, 0 for an item that was only shown, and -1 for a dislike.
pub fn label(cell: &[u8]) -> Result<f64> {
    if cell.eq_ignore_ascii_case(b"true") || cell.eq_ignore_ascii_case(b"t") {
        return Ok(1.0);
    }
    if cell.eq_ignore_ascii_case(b"false") || cell.eq_ignore_ascii_case(b"f") {
        return Ok(0.0);
    }
    let label = number(cell, "label").ok().filter(|label| [1.0, 0.0, -1.0].contains(label));
    label.ok_or_else(|| error!(BadInput, "the label {} is not 1, 0, -1, true or false", quoted(cell)))
}

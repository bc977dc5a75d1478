//! Numbers and times in cells.

use crate::{Id, Result, error};
use jiff::{Timestamp, civil, tz::TimeZone};

/// Error messages quote no more of a cell than this, so that they stay readable.
const QUOTED_BYTES: usize = 60;

/// The start of a cell, quoted for an error message.
pub fn quoted(cell: &[u8]) -> String {
    let start = &cell[..cell.len().min(QUOTED_BYTES)];
    format!("{:?}", String::from_utf8_lossy(start))
}

/// A finite number. `role` is what an error message calls the cell.
pub fn number(cell: &[u8], role: &str) -> Result<f64> {
    let text = std::str::from_utf8(cell).unwrap_or_default();
    parse_number(text).ok_or_else(|| error!(BadInput, "the {role} {} is not a plain number", quoted(cell)))
}

/// Microseconds since 1970, from an ISO date or a count of seconds, milliseconds, microseconds or nanoseconds.
#[inline]
pub fn time(cell: &[u8]) -> Result<i64> {
    // Most logs hold plain integers, which need neither a UTF-8 check nor the floating-point parser.
    if let Some(count) = Id::Bytes(cell).integer() {
        return Ok(count_to_microseconds(count as f64));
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

fn parse_number(text: &str) -> Option<f64> {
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

/// Tells the unit of a count since 1970 by its size. Every date from 1973 to 5138 is between 1e8 and 1e11 seconds, so
/// the ranges of the four units don't overlap.
#[inline]
fn count_to_microseconds(count: f64) -> i64 {
    let microseconds = match count.abs() {
        ..1e11 => count * 1e6, // from seconds
        ..1e14 => count * 1e3, // from milliseconds
        ..1e17 => count,
        _ => count / 1e3, // from nanoseconds
    };
    microseconds as i64
}

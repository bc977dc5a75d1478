//! Numbers and times in cells.

use crate::{Id, Result, error};
use jiff::{Timestamp, civil, tz::TimeZone};

pub fn shown(cell: &[u8]) -> String {
    format!("{:?}", String::from_utf8_lossy(&cell[..cell.len().min(60)]))
}

/// A finite number. A comma is a decimal mark, unless it could be separating thousands.
pub fn number(cell: &[u8], role: &str) -> Result<f64> {
    let text = std::str::from_utf8(cell).unwrap_or_default();
    let with_comma = || {
        let (whole, fraction) =
            text.split_once(',').filter(|&(whole, fraction)| fraction.len() != 3 || whole == "0")?;
        format!("{whole}.{fraction}").parse().ok()
    };
    let parsed = text.parse().ok().or_else(with_comma).filter(|value: &f64| value.is_finite());
    parsed.ok_or_else(|| error!(BadInput, "the {role} {} is not a plain number", shown(cell)))
}

/// Microseconds since 1970, from an ISO date or a count of seconds, milliseconds, microseconds or nanoseconds.
#[inline]
pub fn time(cell: &[u8]) -> Result<i64> {
    // Dates from 1973 to 5138 have different numbers of digits in each unit.
    let from_count = |count: f64| match count.abs() {
        ..1e11 => (count * 1e6) as i64,
        ..1e14 => (count * 1e3) as i64,
        ..1e17 => count as i64,
        _ => (count / 1e3) as i64,
    };
    if let Some(count) = Id::Bytes(cell).integer() {
        return Ok(from_count(count as f64));
    }
    let text = std::str::from_utf8(cell).unwrap_or_default();
    let text = text.strip_suffix(" UTC").unwrap_or(text);
    let local = || TimeZone::UTC.to_timestamp(text.parse::<civil::DateTime>().ok()?).ok();
    let date = || text.parse::<Timestamp>().ok().or_else(local).map(Timestamp::as_microsecond);
    let parsed = if cell.get(4) == Some(&b'-') { date() } else { number(cell, "time").ok().map(from_count) };
    parsed.ok_or_else(|| {
        error!(BadInput, "the time {} is neither a count since 1970 nor an ISO date like 2024-12-31", shown(cell))
    })
}

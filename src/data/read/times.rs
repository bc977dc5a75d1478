//! Times in cells. Only a whole column can tell how they are written: 01/02/2024 is in February if 13/02/2024 follows.

use super::value;
use crate::{Id, Result, data::clock::TimeUnit, ensure, error};
use jiff::{
    civil::{DateTime, Time},
    fmt::{strtime::BrokenDownTime, temporal::Pieces},
    tz::Offset,
};
use std::ops::RangeInclusive;

/// `%Y` would also take the 25 of 01/02/25 for a year.
const YEARS: RangeInclusive<i16> = 1900..=9999;
/// As a count since 1970, a date of these years in digits alone would lie before 1977 or after 2500.
const YEARS_IN_DIGITS: RangeInclusive<i16> = 1970..=2099;

/// The years 1990 to 2099, as a spreadsheet counts its days.
pub const SPREADSHEET_DAYS: RangeInclusive<f64> = 32_874.0..=73_050.0;
const SPREADSHEET_DAY_OF_1970: f64 = 25_569.0;
const SECONDS_PER_DAY: f64 = 86_400.0;

/// One way to write times.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Style {
    /// Such as 20241231, or 20241231235959.
    Digits,
    /// Such as 45657.5, which a spreadsheet writes for a date that has lost its format.
    SpreadsheetDays,
    /// A count since 1970, or a date that starts as in ISO 8601.
    Standard,
    /// A date in this format, and perhaps a time of day and an offset.
    Date(&'static str),
}

/// Where several fit a column and none is swapped with another, the first is meant.
const STYLES: [Style; 23] = [
    Style::Digits,
    Style::SpreadsheetDays,
    Style::Standard,
    Style::Date("%Y/%m/%d"),
    Style::Date("%Y.%m.%d"),
    Style::Date("%d.%m.%Y"),
    Style::Date("%d.%m.%y"),
    Style::Date("%d/%m/%Y"),
    Style::Date("%m/%d/%Y"),
    Style::Date("%d/%m/%y"),
    Style::Date("%m/%d/%y"),
    Style::Date("%d-%m-%Y"),
    Style::Date("%m-%d-%Y"),
    Style::Date("%d-%m-%y"),
    Style::Date("%m-%d-%y"),
    Style::Date("%d %b %Y"),
    Style::Date("%d %B %Y"),
    Style::Date("%d-%b-%Y"),
    Style::Date("%d-%b-%y"),
    Style::Date("%b %d, %Y"),
    Style::Date("%B %d, %Y"),
    Style::Date("%a, %d %b %Y"),
    Style::Date("%a %b %d %H:%M:%S %z %Y"),
];

impl Style {
    /// `None` unless the day and the month are both numbers at the start.
    fn is_day_first(self) -> Option<bool> {
        let Self::Date(format) = self else { return None };
        match format.as_bytes() {
            [b'%', b'd', _, b'%', b'm', ..] => Some(true),
            [b'%', b'm', ..] => Some(false),
            _ => None,
        }
    }

    /// In microseconds since 1970. A time is in UTC unless it has an offset.
    #[inline]
    fn parse(self, cell: &[u8]) -> Option<i64> {
        match self {
            Self::Digits => parse_digits(cell),
            Self::SpreadsheetDays => parse_spreadsheet_days(cell),
            Self::Standard => parse_standard(cell),
            Self::Date(format) => parse_date(format, std::str::from_utf8(cell).ok()?),
        }
    }
}

/// The times of a column, in each style that has fitted every cell so far. After the first cell that is nearly always one.
pub struct TimeColumn {
    readings: Vec<(Style, Vec<i64>)>,
    first_cell: Vec<u8>,
}

impl TimeColumn {
    /// `day_first` is the caller's word on dates such as 01/02/2024.
    pub fn new(day_first: Option<bool>) -> Self {
        let is_allowed = |style: &Style| style.is_day_first().zip(day_first).is_none_or(|(own, said)| own == said);
        let readings = STYLES.into_iter().filter(is_allowed).map(|style| (style, Vec::new())).collect();
        Self { readings, first_cell: Vec::new() }
    }

    #[inline]
    pub fn push(&mut self, cell: &[u8]) -> Result<()> {
        for (_, times) in &mut self.readings {
            times.try_reserve(1)?;
        }
        self.readings.retain_mut(|(style, times)| {
            let time = style.parse(cell);
            times.extend(time);
            time.is_some()
        });
        if self.readings.is_empty() {
            let shown = value::quoted(cell);
            let follows_others = !self.first_cell.is_empty() && is_time(cell);
            ensure!(!follows_others, BadInput, "the time {shown} is not written like the earlier ones");
            return Err(error!(BadInput, "the time {shown} is neither a count since 1970 nor a date like 2024-12-31"));
        }
        if self.first_cell.is_empty() {
            self.first_cell = cell.to_vec();
        }
        Ok(())
    }

    /// In microseconds since 1970.
    pub fn finish(self) -> Result<Vec<i64>> {
        let mut readings = self.readings.into_iter();
        let Some((style, times)) = readings.next() else { return Ok(Vec::new()) };
        let is_swapped = |(other, others): (Style, Vec<i64>)| other.is_day_first() == Some(false) && others != times;
        ensure!(
            style.is_day_first() != Some(true) || !readings.any(is_swapped),
            BadInput,
            "the time {} could have the day or the month first, and no day above 12 settles it; \
             set day_first to true or false",
            value::quoted(&self.first_cell)
        );
        Ok(times)
    }
}

/// Microseconds since 1970, from a date or a count of seconds, milliseconds, microseconds or nanoseconds.
pub fn time(cell: &[u8]) -> Result<i64> {
    if let Some(time) = parse_digits(cell).or_else(|| parse_standard(cell)) {
        return Ok(time);
    }
    let mut column = TimeColumn::new(None);
    column.push(cell)?;
    Ok(column.finish()?[0])
}

/// Whether a cell is a time in any style.
pub fn is_time(cell: &[u8]) -> bool {
    STYLES.iter().any(|style| style.parse(cell).is_some())
}

/// Such as "2024-12-31T23:59:00Z".
pub fn iso(microseconds: i64) -> String {
    jiff::Timestamp::from_microsecond(microseconds).map(|time| time.to_string()).unwrap_or_default()
}

fn microseconds(time: DateTime, offset: Offset) -> Option<i64> {
    Some(offset.to_timestamp(time).ok()?.as_microsecond())
}

fn parse_digits(cell: &[u8]) -> Option<i64> {
    let format = match cell.len() {
        8 => "%Y%m%d",
        12 => "%Y%m%d%H%M",
        14 => "%Y%m%d%H%M%S",
        _ => return None,
    };
    Id::Bytes(cell).integer()?;
    let time = DateTime::strptime(format, cell).ok().filter(|time| YEARS_IN_DIGITS.contains(&time.year()))?;
    microseconds(time, Offset::UTC)
}

fn parse_spreadsheet_days(cell: &[u8]) -> Option<i64> {
    let days = value::parse_number(std::str::from_utf8(cell).ok()?).filter(|days| SPREADSHEET_DAYS.contains(days))?;
    let seconds = ((days - SPREADSHEET_DAY_OF_1970) * SECONDS_PER_DAY).round();
    Some(TimeUnit::Seconds.to_microseconds(seconds as i64))
}

#[inline]
fn parse_standard(cell: &[u8]) -> Option<i64> {
    // Most logs hold plain integers, which need neither a UTF-8 check nor the floating-point parser.
    if let Some(count) = Id::Bytes(cell).integer() {
        let count = i64::try_from(count).unwrap_or(i64::MAX);
        return Some(TimeUnit::of(count).to_microseconds(count));
    }
    let starts_with_year = cell.get(4) == Some(&b'-');
    if !starts_with_year {
        return value::parse_number(std::str::from_utf8(cell).ok()?).map(count_to_microseconds);
    }
    let Ok(pieces) = Pieces::parse(cell.strip_suffix(b" UTC").unwrap_or(cell)) else {
        return parse_date("%Y-%m-%d", std::str::from_utf8(cell).ok()?);
    };
    let time = pieces.date().to_datetime(pieces.time().unwrap_or(Time::midnight()));
    microseconds(time, pieces.to_numeric_offset().unwrap_or(Offset::UTC))
}

/// Keeps a fraction of a second or of a millisecond.
fn count_to_microseconds(count: f64) -> i64 {
    let unit = TimeUnit::of(count as i64);
    let whole = unit.to_microseconds(count as i64);
    let fraction = count.fract() * unit.to_microseconds(1) as f64;
    whole.saturating_add(fraction as i64)
}

fn parse_date(format: &str, text: &str) -> Option<i64> {
    let (fields, length) = BrokenDownTime::parse_prefix(format, text).ok()?;
    let start = fields.to_datetime().ok().filter(|time| YEARS.contains(&time.year()))?;
    let rest = text.get(length..)?;
    if rest.is_empty() {
        return microseconds(start, fields.offset().unwrap_or(Offset::UTC));
    }
    let (time, offset) = parse_time_of_day(rest.strip_prefix([' ', 'T', ','])?.trim_start())?;
    microseconds(start.date().to_datetime(time), offset)
}

/// Such as "8:26", "08:26:00.5 PM" or "08:26:00 +0000 UTC".
fn parse_time_of_day(text: &str) -> Option<(Time, Offset)> {
    let (clock, zone) = text.split_at(text.find(['+', '-']).unwrap_or(text.len()));
    let clock = ["UTC", "GMT", "Z"].iter().find_map(|name| clock.strip_suffix(name)).unwrap_or(clock).trim_end();
    let has_seconds = clock.matches(':').count() == 2;
    let format = match (has_seconds, clock.ends_with(['M', 'm'])) {
        (false, false) => "%H:%M",
        (true, false) => "%H:%M:%S%.f",
        (false, true) => "%I:%M %p",
        (true, true) => "%I:%M:%S%.f %p",
    };
    let time = Time::strptime(format, clock).ok()?;
    if zone.is_empty() {
        return Some((time, Offset::UTC));
    }
    // Go writes the zone's name after its offset.
    let offset = zone.split(' ').next()?;
    let format = if offset.len() == "+0100".len() { "%z" } else { "%:::z" };
    Some((time, BrokenDownTime::parse(format, offset).ok()?.offset()?))
}

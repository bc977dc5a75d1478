//! One spelling for each id. pandas, R and NumPy write a column of integers as floats: `17850.0`, or `1e+05`.

use super::{reading::Reading, value};
use crate::{Id, Ids, Result, base::memory, ensure};

/// A double holds every integer of this many digits, and not every longer one.
const EXACT_DIGITS: usize = 15;
/// A spreadsheet writes a number of this many digits or more as `1.23457E+11`, which has lost the rest.
const ROUNDED_BY_SPREADSHEETS: usize = 12;
/// No integer type has more.
const MOST_DIGITS: usize = 40;

pub const NOT_UTF_8: &str = "is not UTF-8; convert the file, for example with `iconv -f windows-1252 -t utf-8`";

/// Distinct ids, and for each row of the ids as they were written, its row among them.
pub struct Respelled {
    pub ids: Ids,
    pub rows: Vec<u32>,
}

struct WholeNumber {
    canonical: String,
    has_lost_digits: bool,
}

/// A column's ids as integers. `None` unless they are all whole numbers, and some are written as floats.
pub fn as_integers(ids: &Ids, role: &str, reading: &Reading) -> Result<Option<Respelled>> {
    let is_float = |id: &[u8]| id.contains(&b'.') || id.contains(&b'+');
    let Some(example) = ids.names().iter().find(|id| is_float(id)) else { return Ok(None) };
    if reading.settings.exact_ids || !ids.names().iter().all(|id| whole_number(id).is_some()) {
        return Ok(None);
    }

    let mut respelled = Respelled { ids: Ids::default(), rows: memory::with_capacity(ids.len())? };
    for (id, number) in ids.names().iter().filter_map(|id| Some((id, whole_number(id)?))) {
        ensure!(
            !number.has_lost_digits,
            BadInput,
            "the {role} {} has been rounded, so that different ones may have merged; export the ids as integers or text",
            value::quoted(id)
        );
        respelled.rows.push(respelled.ids.intern(number.canonical.as_str().into())?);
    }
    reading
        .note(&format!("its {role}s, such as {}, are whole numbers, and count as integers", value::quoted(example)))?;
    Ok(Some(respelled))
}

/// [`as_integers`] for ids that must stay distinct.
pub fn distinct_as_integers(ids: Ids, reading: &Reading) -> Result<Ids> {
    match as_integers(&ids, "item", reading)? {
        Some(respelled) => Ids::distinct(respelled.rows.iter().map(|&row| respelled.ids.id(row))),
        None => Ok(ids),
    }
}

/// Warns of ids that are kept as they are, but that a query will hardly spell so.
pub fn warn_of_odd_ids(ids: &Ids, role: &str, reading: &Reading) -> Result<()> {
    if reading.settings.exact_ids {
        return Ok(());
    }
    if let Some(id) = ids.names().iter().find(|id| value::is_missing(id)) {
        let id = value::quoted(id);
        reading
            .warn(&format!("the {role} {id} is quoted or typed as text, so it is an id, and not a missing value"))?;
    }
    if !ids.names().values().is_ascii()
        && let Some(id) = ids.names().iter().find(|id| std::str::from_utf8(id).is_err())
    {
        reading.warn(&format!("the {role} {} {NOT_UTF_8}", value::quoted(id)))?;
    }
    Ok(())
}

/// It moves the digits, since a double would round a long id. `007` and `12e3` are codes, and not numbers.
fn whole_number(id: &[u8]) -> Option<WholeNumber> {
    let text = std::str::from_utf8(id).ok()?;
    let (sign, unsigned) = text.strip_prefix('-').map_or(("", text), |rest| ("-", rest));
    let (mantissa, exponent) = unsigned.split_once(['e', 'E']).map_or((unsigned, None), |(a, b)| (a, Some(b)));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    Id::from(whole).integer()?;
    if !fraction.bytes().all(|digit| digit.is_ascii_digit()) || (exponent.is_some() && !text.contains(['.', '+'])) {
        return None;
    }

    let shift: usize = exponent.map_or(Some(0), |exponent| exponent.parse().ok())?;
    let significant = fraction.trim_end_matches('0');
    if significant.len() > shift || shift > MOST_DIGITS {
        return None;
    }
    let digits = format!("{whole}{significant:0<shift$}");
    let is_from_spreadsheet = text.contains("E+") && digits.len() >= ROUNDED_BY_SPREADSHEETS && fraction.len() < shift;
    let has_lost_digits = exponent.is_some() && (digits.len() > EXACT_DIGITS || is_from_spreadsheet);
    let canonical = match digits.trim_start_matches('0') {
        "" => "0".to_owned(),
        digits => format!("{sign}{digits}"),
    };
    Some(WholeNumber { canonical, has_lost_digits })
}

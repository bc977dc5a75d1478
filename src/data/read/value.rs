//! Numbers, labels and vectors in cells.

use crate::{Id, Result, base::limits, ensure, error};

/// Error messages quote no more of a cell than this, so that they stay readable.
const QUOTED_BYTES: usize = 60;

/// The start of a cell, quoted for a message.
pub fn quoted(cell: &[u8]) -> String {
    let start = &cell[..cell.len().min(QUOTED_BYTES)];
    format!("{:?}", String::from_utf8_lossy(start))
}

/// Whether a cell is empty, or says so as databases, R, pandas and spreadsheets do. Case counts, since Nan is a name.
#[inline]
pub fn is_missing(cell: &[u8]) -> bool {
    matches!(
        cell,
        b"" | b"\\N"
            | b"NULL"
            | b"null"
            | b"Null"
            | b"(null)"
            | b"NA"
            | b"<NA>"
            | b"N/A"
            | b"n/a"
            | b"#N/A"
            | b"nan"
            | b"NaN"
            | b"NaT"
            | b"None"
            | b"undefined"
    )
}

/// A finite number, or 1 and 0 for true and false. `role` is what an error message calls the cell.
#[inline]
pub fn number(cell: &[u8], role: &str) -> Result<f64> {
    // Most are small integers, which need neither a UTF-8 check nor the floating-point parser.
    if let Some(integer) = Id::Bytes(cell).integer() {
        return Ok(integer as f64);
    }
    let text = std::str::from_utf8(cell).unwrap_or_default();
    let number = parse_number(text).or_else(|| parse_truth(text));
    number.ok_or_else(|| error!(BadInput, "the {role} {} is not a plain number", quoted(cell)))
}

pub fn has_digit(text: &str) -> bool {
    text.bytes().any(|byte| byte.is_ascii_digit())
}

pub fn parse_number(text: &str) -> Option<f64> {
    let number = text.parse().ok().or_else(|| parse_with_decimal_comma(text))?;
    number.is_finite().then_some(number)
}

/// Reads "4,5" as 4.5, but refuses "4,500", where the comma could be separating thousands.
fn parse_with_decimal_comma(text: &str) -> Option<f64> {
    let (whole, fraction) = text.split_once(',')?;
    let could_be_thousands = fraction.len() == 3 && whole.trim_start_matches('-') != "0";
    if could_be_thousands {
        return None;
    }
    format!("{whole}.{fraction}").parse().ok()
}

fn parse_truth(text: &str) -> Option<f64> {
    let words = [("true", 1.0), ("t", 1.0), ("false", 0.0), ("f", 0.0)];
    words.into_iter().find(|(word, _)| text.eq_ignore_ascii_case(word)).map(|(_, number)| number)
}

/// 1 for a choice, 0 for an item that was only shown, and -1 for a dislike.
pub fn label(cell: &[u8]) -> Result<f64> {
    let label = number(cell, "label").ok().filter(|label| [1.0, 0.0, -1.0].contains(label));
    label.ok_or_else(|| error!(BadInput, "the label {} is not 1, 0, -1, true or false", quoted(cell)))
}

/// What is inside the brackets of a list, as Python, JSON, PostgreSQL and R write one.
pub fn inside_brackets(text: &str) -> Option<&str> {
    let brackets = [("[", "]"), ("{", "}"), ("(", ")"), ("c(", ")")];
    brackets.into_iter().find_map(|(open, close)| text.strip_prefix(open)?.strip_suffix(close))
}

/// Appends the bytes of the `f32`s of a list such as `[0.5, -1]` or `0.5 -1`.
pub fn push_vector(cell: &[u8], bytes: &mut Vec<u8>) -> Result<()> {
    let text = std::str::from_utf8(cell).map_err(|_| error!(BadInput, "{} is not a list of numbers", quoted(cell)))?;
    let mut list = text;
    while let Some(inner) = inside_brackets(list) {
        list = inner;
    }
    let parts = list.split([',', ' ', '\n', '\r', '\t']).filter(|part| !part.is_empty());
    for (count, part) in parts.enumerate() {
        ensure!(count < limits::WIDTH, Limit, "the list has more than {} numbers", limits::WIDTH);
        let number = part.parse().ok().or_else(|| parse_truth(part));
        let number =
            number.ok_or_else(|| error!(BadInput, "the list holds {}, not a number", quoted(part.as_bytes())))?;
        bytes.extend((number as f32).to_ne_bytes());
    }
    Ok(())
}

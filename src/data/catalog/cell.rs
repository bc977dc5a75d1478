//! The values in a catalog's cells, and in the conditions that are compared with them.

use crate::{
    base::settings::Role,
    data::read::{self, value},
};

/// What separates the labels of a list.
pub const SEPARATOR: u8 = b'|';

const TRUE_WORDS: [&str; 6] = ["true", "t", "yes", "y", "1", "1.0"];
const FALSE_WORDS: [&str; 6] = ["false", "f", "no", "n", "0", "0.0"];
/// They may stand before or after a price.
const CURRENCY_SIGNS: [char; 10] = ['$', '€', '£', '¥', '₹', '₩', '₽', '₺', '₫', '₪'];

/// A cell without the spaces around it, and empty if it says that there is no value.
pub fn cleaned(cell: &[u8]) -> &[u8] {
    let cell = cell.trim_ascii();
    if value::is_missing(cell) { &[] } else { cell }
}

pub fn labels(list: &[u8]) -> impl Iterator<Item = &[u8]> + Clone {
    list.split(|&byte| byte == SEPARATOR).map(<[u8]>::trim_ascii).filter(|label| !label.is_empty())
}

/// The number that a cell of this role is stored and compared as: a flag is 0 or 1, and a date is seconds since 1970.
pub fn as_number(cell: &[u8], role: Role) -> Option<f64> {
    match role {
        Role::Flag => flag(cell).map(f64::from),
        Role::Date => read::time(cell).ok().map(|microseconds| microseconds as f64 / 1e6),
        _ => amount(cell),
    }
}

fn flag(cell: &[u8]) -> Option<bool> {
    let is_among = |words: &[&str]| words.iter().any(|word| cell.eq_ignore_ascii_case(word.as_bytes()));
    if is_among(&TRUE_WORDS) {
        return Some(true);
    }
    is_among(&FALSE_WORDS).then_some(false)
}

/// A number as a shop writes it, such as `12.5`, `1 299,50 €` or `$1,299.00`.
fn amount(cell: &[u8]) -> Option<f64> {
    let is_around = |letter: char| letter.is_whitespace() || CURRENCY_SIGNS.contains(&letter);
    let text = str::from_utf8(cell).ok()?.trim_matches(is_around);
    if let Some(number) = value::parse_number(text) {
        return Some(number);
    }
    if let Some(joined) = without_group_spaces(text) {
        return amount(joined.as_bytes());
    }
    // Given both marks, the last is the decimal one and the other separates thousands.
    match (text.rfind(','), text.rfind('.')) {
        (Some(comma), Some(point)) if comma < point => value::parse_number(&text.replace(',', "")),
        (Some(_), Some(_)) => value::parse_number(&text.replace('.', "").replace(',', ".")),
        _ => None,
    }
}

/// Joins thousands that spaces or apostrophes set apart. `None` unless the text has such groups.
fn without_group_spaces(text: &str) -> Option<String> {
    let groups: Vec<&str> = text.split(|letter: char| letter.is_whitespace() || letter == '\'').collect();
    let has_three_digits = |group: &&str| group.bytes().take_while(u8::is_ascii_digit).count() == 3;
    (groups.len() > 1 && groups[1..].iter().all(has_three_digits)).then(|| groups.concat())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn prices_are_read_as_shops_write_them() {
        for (text, price) in [("12.5", 12.5), ("1\u{a0}299,50 €", 1299.5), ("$1,299.00", 1299.0), ("1.299,50", 1299.5)]
        {
            assert_eq!(amount(text.as_bytes()), Some(price), "{text}");
        }
        // The comma of the first could be either mark.
        for text in ["1,299", "12 kg", "12 50", "$", "inf"] {
            assert_eq!(amount(text.as_bytes()), None, "{text}");
        }
    }
}

//! Testing one comparison on every item.

use super::condition::{Comparison, Operator};
use crate::{
    Ids, Result,
    base::{lists::Lists, memory, settings::Role},
    data::catalog::cell,
    ensure, error,
    kernels::vectorized,
    model::attributes::{Attribute, Values},
    search::RowBits,
};

/// What a label says of an item that has it. An item's verdict is the OR of its labels'.
const HAS_A_LABEL: u32 = 1;
const HAS_A_LISTED_LABEL: u32 = 3;

/// The rows whose value meets the comparison. A missing value never does.
pub fn meeting(comparison: &Comparison, attribute: &Attribute) -> Result<RowBits> {
    let words_for = |rows: usize| memory::zeroed::<u64>(rows.div_ceil(64));
    let wanted_verdict = if comparison.operator == Operator::OneOf { HAS_A_LISTED_LABEL } else { HAS_A_LABEL };
    let mut words;
    match &attribute.values {
        Values::Numbers(numbers) => {
            words = words_for(numbers.len())?;
            mark_numbers(comparison, attribute, numbers, &mut words)?;
        }
        Values::Labels { names, codes } => {
            words = words_for(codes.len())?;
            mark_labels(codes, &verdicts(comparison, attribute, names)?, wanted_verdict, &mut words);
        }
        Values::LabelLists { names, codes } => {
            words = words_for(codes.len())?;
            mark_lists(codes, &verdicts(comparison, attribute, names)?, wanted_verdict, &mut words);
        }
    }
    Ok(RowBits::from_words(words))
}

fn mark_numbers(comparison: &Comparison, attribute: &Attribute, numbers: &[f64], words: &mut [u64]) -> Result<()> {
    let Attribute { name, role, .. } = attribute;
    let mut limits = Vec::new();
    for text in &comparison.values {
        // Flags that a catalog gave as 0 and 1 were taken for numbers.
        let limit = cell::as_number(text.as_bytes(), *role).or_else(|| cell::as_number(text.as_bytes(), Role::Flag));
        limits.push(limit.ok_or_else(|| error!(InvalidArgument, "{name:?} is a {role}, and {text:?} is not"))?);
    }
    match comparison.operator {
        Operator::Below => toggle_between(numbers, f64::NEG_INFINITY, limits[0].next_down(), words),
        Operator::AtMost => toggle_between(numbers, f64::NEG_INFINITY, limits[0], words),
        Operator::Above => toggle_between(numbers, limits[0].next_up(), f64::INFINITY, words),
        Operator::AtLeast => toggle_between(numbers, limits[0], f64::INFINITY, words),
        Operator::OneOf | Operator::NoneOf => {
            if comparison.operator == Operator::NoneOf {
                toggle_between(numbers, f64::NEG_INFINITY, f64::INFINITY, words);
            }
            // No row may be toggled twice.
            limits.sort_by(f64::total_cmp);
            limits.dedup();
            for limit in limits {
                toggle_between(numbers, limit, limit, words);
            }
        }
    }
    Ok(())
}

/// By code, with one more at the end for an item without a label. A label that the model doesn't know matches nothing.
fn verdicts(comparison: &Comparison, attribute: &Attribute, names: &Ids) -> Result<Vec<u32>> {
    let name = &attribute.name;
    ensure!(
        comparison.operator.takes_many(),
        InvalidArgument,
        "{name:?} holds labels, which only = and != compare; if they are numbers, train with column.{name}=number"
    );
    let mut verdicts = memory::collect(std::iter::repeat_n(HAS_A_LABEL, names.len() + 1))?;
    verdicts[names.len()] = 0;
    for code in comparison.values.iter().filter_map(|label| names.row(label.as_str().into())) {
        verdicts[code as usize] = HAS_A_LISTED_LABEL;
    }
    Ok(verdicts)
}

fn mark_lists(codes: &Lists<u32>, verdicts: &[u32], wanted: u32, words: &mut [u64]) {
    for (row, labels) in codes.iter().enumerate() {
        let verdict = labels.iter().fold(0, |verdict, &code| verdict | verdicts[code as usize]);
        words[row / 64] |= u64::from(verdict == wanted) << (row % 64);
    }
}

#[inline(always)]
fn bits<T: Copy>(values: &[T], holds: impl Fn(T) -> bool) -> u64 {
    values.iter().enumerate().fold(0, |word, (bit, &value)| word | u64::from(holds(value)) << bit)
}

/// Toggles the bit of each value that `holds`. Whole words have a loop of fixed length, which vectorises.
#[inline(always)]
fn toggle<T: Copy>(values: &[T], words: &mut [u64], holds: impl Fn(T) -> bool) {
    let (chunks, rest) = values.as_chunks::<64>();
    for (word, chunk) in words.iter_mut().zip(chunks) {
        *word ^= bits(chunk, &holds);
    }
    if let Some(last) = words.get_mut(chunks.len()) {
        *last ^= bits(rest, &holds);
    }
}

vectorized! {
    /// Both ends count. NaN is between nothing.
    fn toggle_between(numbers: &[f64], low: f64, high: f64, words: &mut [u64]) {
        toggle(numbers, words, |number| (number >= low) & (number <= high));
    }

    fn mark_labels(codes: &[u32], verdicts: &[u32], wanted: u32, words: &mut [u64]) {
        let Some(last) = verdicts.len().checked_sub(1) else { return };
        toggle(codes, words, |code| verdicts[last.min(code as usize)] == wanted);
    }
}

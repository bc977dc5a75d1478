//! Telling a column that can't hold users or items, in a log without a header.

use super::{names, sample::Sample};

/// A column of few words with one of these among them holds kinds of event.
const EVENT_WORDS: [&str; 12] =
    ["view", "pv", "click", "cart", "addtocart", "buy", "purchase", "transaction", "play", "read", "like", "rate"];

pub fn has_event_words(sample: &Sample) -> bool {
    let is_event = |cell: &String| EVENT_WORDS.contains(&names::simplified(cell).as_str());
    !sample.has_digits()
        && sample.cells().iter().any(is_event)
        && (sample.is_kinds() || sample.cells().iter().all(is_event))
}

/// What a column holds instead, if it can't hold users or items. `others` are the columns that are left.
pub fn why_no_ids(samples: &[Sample], position: usize, others: &[usize], must_repeat: bool) -> Option<&'static str> {
    let sample = &samples[position];
    if sample.is_dates() {
        return Some("dates");
    }
    if sample.is_numbers() && !sample.is_whole_numbers() && sample.is_ratings() {
        return Some("fractions");
    }
    // In a table of two columns, there is nothing else that they could be.
    let &next = others.first()?;
    let is_next_an_id = !samples[next].is_ratings() && !samples[next].is_times();
    if sample.is_recent_counts() && !others.iter().any(|&other| samples[other].is_times()) && is_next_an_id {
        return Some("times");
    }
    if has_event_words(sample) || (sample.is_kinds() && is_next_an_id) {
        return Some("a few words, as kinds of event are");
    }
    // A file of test interactions may well have one row for each user.
    (sample.is_increasing() && (must_repeat || others.len() > 2)).then_some("row numbers")
}

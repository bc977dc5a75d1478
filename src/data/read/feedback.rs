//! From a table's ratings, quantities and labels to one amount for each row.

use crate::{
    Interactions, Result,
    base::{limits, memory},
};

/// Each column has a number for each row, or NaN for an empty cell.
pub struct Feedback {
    pub ratings: Option<Vec<f32>>,
    pub quantities: Option<Vec<f32>>,
    pub labels: Option<Vec<f32>>,
}

impl Feedback {
    /// A row's amount is its quantity or, in a table without them, its rating. Any column can say that it is no choice.
    pub fn into_amounts(mut self, rows: &Interactions) -> Result<Option<Vec<f32>>> {
        if let Some(quantities) = &mut self.quantities {
            forget_placeholders(quantities, rows);
        }
        if let Some(ratings) = &mut self.ratings {
            match rows.min_rating {
                Some(least) => apply_min_rating(ratings, least as f32),
                None => forget_placeholders(ratings, rows),
            }
        }
        let mut columns = [self.quantities, self.ratings].into_iter().flatten();
        let mut amounts = match columns.next() {
            Some(first) => first,
            None if self.labels.is_some() => memory::collect(std::iter::repeat_n(f32::NAN, rows.len()))?,
            None => return Ok(None),
        };
        for verdicts in columns.chain(self.labels) {
            for (amount, verdict) in amounts.iter_mut().zip(verdicts) {
                if verdict == 0.0 {
                    *amount = amount.min(0.0);
                } else if verdict < 0.0 {
                    // It takes back everything, whatever the quantity.
                    *amount = f32::MIN;
                }
            }
        }
        Ok(Some(amounts))
    }
}

/// Exports fill a column with zeros where it doesn't apply, as a view's quantity. So if all events of a kind have
/// zero, they have no amount.
fn forget_placeholders(amounts: &mut [f32], rows: &Interactions) {
    let kind_of = |row: usize| rows.kinds.as_ref().map_or(0, |kinds| usize::from(kinds.numbers[row]));
    let mut has_amounts = [false; limits::EVENT_KINDS];
    for (row, amount) in amounts.iter().enumerate() {
        has_amounts[kind_of(row)] |= amount.abs() > 0.0;
    }
    for (row, amount) in amounts.iter_mut().enumerate() {
        if !has_amounts[kind_of(row)] {
            *amount = f32::NAN;
        }
    }
}

/// The caller's threshold alone decides what is a choice, even on a scale that goes below zero.
fn apply_min_rating(ratings: &mut [f32], least: f32) {
    for rating in ratings {
        if *rating < least {
            *rating = 0.0;
        } else if *rating <= 0.0 {
            *rating = f32::NAN;
        }
    }
}

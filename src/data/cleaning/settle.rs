//! Deciding which events are choices, once dislikes and returns are counted.

use super::event::{RawEvent, pair_of};
use crate::{Result, base::job::Job, data::strengths::Strengths};
use rayon::prelude::*;

/// Sorts by user and item, decides which events are choices, and drops the rows that are given twice.
pub fn settle_pairs(events: &mut Vec<RawEvent>, kinds: &[String], has_times: bool, job: &Job) -> Result<()> {
    let strengths = Strengths::given(&job.settings);
    let by_kind: Vec<f32> = kinds.iter().map(|name| strengths.of_kind(name.as_str().into())).collect();
    let takes_back = |event: &RawEvent| by_kind[usize::from(event.kind)] < 0.0 || event.amount < 0.0;
    // Of events at one time, those that take back come last.
    let tie_break = |event: &RawEvent| (event.time, takes_back(event), event.kind, !event.amount.to_bits());
    events.par_sort_unstable_by(|a, b| pair_of(a).cmp(&pair_of(b)).then_with(|| tie_break(a).cmp(&tie_break(b))));
    job.check()?;
    if has_times {
        events.dedup_by_key(|event| (pair_of(event), tie_break(event)));
    }
    for pair in events.chunk_by_mut(|a, b| pair_of(a) == pair_of(b)) {
        settle_pair(pair, &by_kind);
    }
    Ok(())
}

/// Choices stand until as much has been taken back as they add up to, so returning two of ten leaves a purchase.
fn settle_pair(events: &mut [RawEvent], strength_by_kind: &[f32]) {
    let mut balance = 0.0;
    let mut first_standing = 0;
    for at in 0..events.len() {
        let of_kind = strength_by_kind[usize::from(events[at].kind)];
        let amount = if events[at].amount.is_nan() { 1.0 } else { events[at].amount };
        events[at].is_choice = of_kind > 0.0 && amount > 0.0;
        if events[at].is_choice || amount < 0.0 {
            balance += amount;
        }
        if of_kind < 0.0 || balance <= 0.0 {
            for earlier in &mut events[first_standing..at] {
                earlier.is_choice = false;
            }
            balance = 0.0;
            first_standing = at;
        }
    }
}

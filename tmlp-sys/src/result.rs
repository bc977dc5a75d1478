//! Writing a query's answer into the caller's memory.

use crate::{
    ffi::{Growable, Out},
    ids::{TMLP_NO_ROW, tmlp_text},
};
use std::mem::offset_of;
use tmlp::{Answer, Hit, Id, Model, Outcome, Result, ensure};

/// Your columns, each NULL or `capacity` long, and what the call reports. It can be reused as it is.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct tmlp_result {
    pub struct_size: usize,
    /// The most hits to write: the N of top-N.
    pub capacity: usize,
    pub rows: Out<u32>,
    pub scores: Out<f32>,
    /// Out: the hits written, best first.
    pub count: usize,
    /// The hits' ids as integers; the call is TMLP_MISMATCH if one is not an integer.
    pub ids: Out<u64>,
    /// The hits' ids as text, which lasts as long as the model.
    pub names: Out<tmlp_text>,
    /// The row of the history item behind each hit, or TMLP_NO_ROW without a history.
    pub reasons: Out<u32>,
    /// Out: the unknown items of each list.
    pub unknown_history: usize,
    pub unknown_excluded: usize,
    pub unknown_candidates: usize,
    /// Out: 1 if the query named a user whom the model doesn't know.
    pub unknown_user: u32,
    /// Out: 1 if the hits are the fallback's. Their scores are then numbers of users: those expected in the next window
    /// or, in a model without times, all so far.
    pub fallback: u32,
}

// SAFETY: it holds only integers and pointers.
unsafe impl Growable for tmlp_result {
    const SMALLEST: usize = offset_of!(Self, ids);
}

/// A caller's result, checked. A column that the caller left NULL is empty, so nothing is written to it.
pub(crate) struct ResultWriter<'a> {
    destination: Out<tmlp_result>,
    /// The result as the caller passed it.
    given: tmlp_result,
    rows: &'a mut [u32],
    scores: &'a mut [f32],
    ids: &'a mut [u64],
    names: &'a mut [tmlp_text],
    reasons: &'a mut [u32],
}

impl ResultWriter<'_> {
    #[inline]
    pub(crate) fn new(destination: Out<tmlp_result>) -> Result<Self> {
        let given = destination.as_input().load("result")?;
        let capacity = given.capacity;
        let rows = given.rows.slice_or_empty(capacity, "rows")?;
        let scores = given.scores.slice_or_empty(capacity, "scores")?;
        let ids = given.ids.slice_or_empty(capacity, "ids")?;
        let names = given.names.slice_or_empty(capacity, "names")?;
        let all_null = rows.is_empty() && scores.is_empty() && ids.is_empty() && names.is_empty();
        ensure!(capacity == 0 || !all_null, InvalidArgument, "result: rows, scores, ids and names are all NULL");
        let reasons = given.reasons.slice_or_empty(capacity, "reasons")?;
        Ok(Self { destination, given, rows, scores, ids, names, reasons })
    }

    #[inline]
    pub(crate) fn capacity(&self) -> usize {
        self.given.capacity
    }

    #[inline]
    pub(crate) fn scores(&mut self) -> &mut [f32] {
        self.scores
    }

    /// Writes the columns and the summary. All that can fail comes first, so that a failed call changes nothing.
    #[inline]
    pub(crate) fn write_answer(&mut self, model: &Model, mut answer: Answer) -> Result<()> {
        let hits = answer.hits;
        for hit in hits.iter().take(self.ids.len()) {
            let id = item_id(model, hit);
            ensure!(
                id.integer().is_some(),
                Mismatch,
                "the item \"{id}\" has no integer id; ask for names instead of ids"
            );
        }
        // Finding the reasons is extra work, so it is done only if they are wanted.
        if !self.reasons.is_empty() {
            let reasons = answer.reasons()?;
            for (row, reason) in self.reasons.iter_mut().zip(reasons) {
                *row = reason.unwrap_or(TMLP_NO_ROW);
            }
        }
        for (row, hit) in self.rows.iter_mut().zip(hits) {
            *row = hit.row;
        }
        for (score, hit) in self.scores.iter_mut().zip(hits) {
            *score = hit.score;
        }
        for (id, hit) in self.ids.iter_mut().zip(hits) {
            *id = item_id(model, hit).integer().unwrap_or_default();
        }
        for (name, hit) in self.names.iter_mut().zip(hits) {
            *name = model.item_id(hit.row).into();
        }
        self.write_summary(hits.len(), answer.outcome);
        Ok(())
    }

    /// Writes the fields that are marked "Out".
    #[inline]
    pub(crate) fn write_summary(&self, count: usize, outcome: Outcome) {
        let result = tmlp_result {
            count,
            unknown_history: outcome.unknown_history,
            unknown_excluded: outcome.unknown_excluded,
            unknown_candidates: outcome.unknown_candidates,
            unknown_user: outcome.unknown_user.into(),
            fallback: outcome.fallback.into(),
            ..self.given
        };
        self.destination.store(&result, result.struct_size);
    }
}

#[inline]
fn item_id<'a>(model: &'a Model, hit: &Hit) -> Id<'a> {
    Id::Bytes(model.item_id(hit.row).unwrap_or_default())
}

//! What a query returns.

use super::{Model, scratch::Evidence};
use crate::{Result, data::catalog::ABSENT, kernels::float, search::Hit};

/// History items compared with a hit that no evidence explains.
const COMPARED: usize = 128;

/// What a query left aside.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Outcome {
    /// The hits are the most popular items, and their scores are numbers of users.
    pub fallback: bool,
    /// The query named a user whom the model doesn't know.
    pub unknown_user: bool,
    pub unknown_history: usize,
    pub unknown_excluded: usize,
    pub unknown_candidates: usize,
}

/// Hits, borrowed from the scratch that found them.
pub struct Answer<'a> {
    /// Best first; ties go to the lower row.
    pub hits: &'a [Hit],
    pub outcome: Outcome,
    pub(super) model: &'a Model,
    pub(super) history: &'a [u32],
    pub(super) evidence: &'a mut Evidence,
    pub(super) reasons: &'a mut Vec<Hit>,
}

impl Answer<'_> {
    /// For each hit, the row of the history item behind it: the one that gives the most evidence or, if none gives any,
    /// the most similar. `None` without a history.
    pub fn reasons(&mut self) -> Result<impl Iterator<Item = Option<u32>>> {
        let (artifact, reasons) = (&self.model.artifact, &mut *self.reasons);
        reasons.clear();
        reasons.resize(self.hits.len(), Hit { row: ABSENT, score: f32::NEG_INFINITY });
        let consider =
            |reason: &mut Hit, row, score| *reason = if score > reason.score { Hit { row, score } } else { *reason };
        let position = self.evidence.positions(self.hits, artifact.item_count())?;
        for &item in self.history {
            artifact.links(item, |links| {
                links
                    .iter()
                    .filter_map(|link| Some((position(link.row)?, link.score)))
                    .for_each(|(at, score)| consider(&mut reasons[at], item, score));
            });
        }
        for (hit, reason) in self.hits.iter().zip(reasons.iter_mut()).filter(|(_, reason)| reason.row == ABSENT) {
            for &item in self.history.iter().step_by(self.history.len().div_ceil(COMPARED).max(1)) {
                let vector = artifact.direction(artifact.vector(item));
                consider(
                    reason,
                    item,
                    float::score(vector, artifact.vector(hit.row))
                        / (float::length(vector) as f32).max(f32::MIN_POSITIVE),
                );
            }
        }
        Ok(reasons.iter().map(|reason| Some(reason.row).filter(|&row| row != ABSENT)))
    }
}

//! What a query returns.

use super::{Outcome, link_sums::LinkSums};
use crate::{
    Result,
    data::assortment::ABSENT,
    kernels::float,
    model::{
        artifact::{Artifact, LinkTable},
        recency::WeightedHistory,
    },
    search::Hit,
};

/// A hit that no link explains is compared with at most this many history items, which bounds the time.
const COMPARED: usize = 128;

/// Hits, borrowed from the scratch that found them.
pub struct Answer<'a> {
    /// Best first; ties go to the lower row.
    pub hits: &'a [Hit],
    pub outcome: Outcome,
    pub(super) artifact: &'a Artifact,
    pub(super) history: &'a WeightedHistory,
    pub(super) link_sums: &'a mut LinkSums,
    pub(super) reasons: &'a mut Vec<Hit>,
}

fn keep_stronger(reason: &mut Hit, other: Hit) {
    if other.score > reason.score {
        *reason = other;
    }
}

impl Answer<'_> {
    /// For each hit, the row of the history item behind it: the hit itself if it was chosen before, else the one that
    /// gives the most evidence or, if none gives any, the most similar. `None` without a history.
    pub fn reasons(&mut self) -> Result<impl Iterator<Item = Option<u32>>> {
        self.reasons.clear();
        self.reasons.try_reserve(self.hits.len())?;
        self.reasons.resize(self.hits.len(), Hit { row: ABSENT, score: f32::NEG_INFINITY });
        self.explain_by_links()?;
        self.explain_by_similarity();
        Ok(self.reasons.iter().map(|reason| (reason.row != ABSENT).then_some(reason.row)))
    }

    fn explain_by_links(&mut self) -> Result<()> {
        let position_of = self.link_sums.positions(self.hits, self.artifact.item_count())?;
        for item in self.history.chosen() {
            if let Some(position) = position_of(item.row) {
                self.reasons[position] = Hit { row: item.row, score: f32::INFINITY };
            }
        }
        self.artifact.links_of_history(LinkTable::Evidence, self.history, |item, links| {
            for link in links {
                if let Some(position) = position_of(link.row) {
                    keep_stronger(&mut self.reasons[position], Hit { row: item.row, score: item.weight * link.score });
                }
            }
        });
        Ok(())
    }

    fn explain_by_similarity(&mut self) {
        let step = self.history.chosen().count().div_ceil(COMPARED).max(1);
        for (hit, reason) in self.hits.iter().zip(self.reasons.iter_mut()) {
            if reason.row != ABSENT {
                continue;
            }
            for item in self.history.chosen().step_by(step) {
                let vector = self.artifact.vector(item.row);
                let length = (float::length(vector) as f32).max(f32::MIN_POSITIVE);
                let score = float::score(vector, self.artifact.vector(hit.row)) / length;
                keep_stronger(reason, Hit { row: item.row, score });
            }
        }
    }
}

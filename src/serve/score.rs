//! Scoring the caller's own candidates.

use super::{Model, Outcome, Query, Rules, Scratch, scratch::QueryState};
use crate::{Result, data::assortment::ABSENT, ensure, error, kernels::float, search::Hit};

/// Vectors asked for ahead of the one being scored: about a memory access's worth of dot products.
const PREFETCHED: usize = 6;

impl Model {
    /// Writes the score of each of the query's candidates, in their order, and NaN for an unknown or removed one.
    ///
    /// The scores are those of [`Self::topn`] with `include_seen`. Nothing is filtered, so `exclude`, `filters`, `offset` and `buy_again` must be unset, and `rules` may only boost.
    pub fn score(&self, query: &Query, scores: &mut [f32], scratch: &mut Scratch) -> Result<Outcome> {
        let candidates = query.candidates.ok_or_else(|| error!(InvalidArgument, "scoring needs candidates"))?;
        let count = candidates.len();
        let room = scores.len();
        ensure!(room >= count, InvalidArgument, "there are {count} candidates but room for {room} scores");
        let is_unfiltered = query.exclude.is_none()
            && query.filters.is_empty()
            && query.offset == 0
            && !query.buy_again
            && query.rules.is_none_or(Rules::only_boosts);
        ensure!(
            is_unfiltered,
            InvalidArgument,
            "scoring filters nothing, so it takes no exclusions, filters, conditions, caps, offset or buying again"
        );

        let artifact = &self.artifact;
        scratch.make_room(1);
        let Scratch { states, link_sums } = scratch;
        self.find_profile(query, &mut states[0])?;
        link_sums.gather(artifact, &states[0].history, query.link_table())?;
        // An item to be like is not a choice.
        if query.like.is_none() {
            self.score_repeats(&mut states[0], link_sums)?;
        }
        let QueryState { search, listed, outcome, selection, .. } = &mut states[0];
        selection.bind(query, artifact)?;
        let shaping = selection.shaping().map(|shaping| &**shaping);
        let row_on_offer = |id| artifact.item_row(id).filter(|&row| !artifact.is_removed(row));
        listed.clear();
        listed.try_reserve(count)?;
        listed.extend(candidates.iter().map(|id| Hit { row: row_on_offer(id).unwrap_or(ABSENT), score: 0.0 }));

        for (at, &Hit { row, .. }) in listed.iter().enumerate() {
            if let Some(later) = listed.get(at + PREFETCHED)
                && later.row != ABSENT
            {
                float::prefetch(artifact.vector(later.row));
            }
            scores[at] = if row == ABSENT {
                outcome.unknown_candidates += 1;
                f32::NAN
            } else if outcome.fallback {
                self.fallback_hit(row, shaping).score
            } else {
                let bonus = link_sums.of(row) + shaping.map_or(0.0, |shaping| shaping.gain(row));
                search.probe.score(artifact.vector(row), artifact.bias(row)) + bonus
            };
        }
        Ok(*outcome)
    }
}

//! Scoring the caller's own candidates.

use super::{Model, Outcome, Query, Scratch, scratch::QueryState};
use crate::{Result, data::catalog::ABSENT, ensure, error, kernels::float, search::Hit};

/// Vectors asked for ahead of the one being scored: about a memory access's worth of dot products.
const PREFETCHED: usize = 6;

impl Model {
    /// Writes the score of each of the query's candidates, in their order, and NaN for an unknown one.
    ///
    /// The scores are those of [`Self::topn`] with `include_seen`. Nothing is filtered, so `exclude`, `filters`, `offset` and `buy_again` must be unset.
    pub fn score(&self, query: &Query, scores: &mut [f32], scratch: &mut Scratch) -> Result<Outcome> {
        let candidates = query.candidates.ok_or_else(|| error!(InvalidArgument, "scoring needs candidates"))?;
        let count = candidates.len();
        let room = scores.len();
        ensure!(room >= count, InvalidArgument, "there are {count} candidates but room for {room} scores");
        let is_unfiltered =
            query.exclude.is_none() && query.filters.is_empty() && query.offset == 0 && !query.buy_again;
        ensure!(
            is_unfiltered,
            InvalidArgument,
            "scoring filters nothing, so it takes no exclusions, filters, offset or buying again"
        );

        let artifact = &self.artifact;
        scratch.make_room(1);
        let Scratch { states, link_sums } = scratch;
        self.find_profile(query, &mut states[0])?;
        link_sums.gather(artifact, &states[0].history)?;
        // An item to be like is not a choice.
        if query.like.is_none() {
            self.score_repeats(&mut states[0], link_sums);
        }
        let QueryState { search, listed, outcome, .. } = &mut states[0];
        listed.clear();
        listed.try_reserve(count)?;
        listed.extend(candidates.iter().map(|id| Hit { row: artifact.item_row(id).unwrap_or(ABSENT), score: 0.0 }));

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
                artifact.trained.popularity.hit(row).score
            } else {
                search.probe.score(artifact.vector(row), artifact.bias(row)) + link_sums.of(row)
            };
        }
        Ok(*outcome)
    }
}

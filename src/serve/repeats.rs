//! Giving the items of a query's history their scores as repeats.

use super::{Model, link_sums::LinkSums, scratch::QueryState};
use crate::{
    Result,
    model::repeats::{self, Signals},
    search::Hit,
};

impl Model {
    /// Changes each seen item's evidence, so that a search which adds it to the vectors' product arrives at that score.
    pub(super) fn score_repeats(&self, state: &mut QueryState, link_sums: &mut LinkSums) -> Result<()> {
        let Some(weights) = &self.artifact.trained.dynamics.repeats else { return Ok(()) };
        let mut gains = std::mem::take(&mut state.listed);
        gains.clear();
        gains.try_reserve(state.history.items.len())?;
        self.for_each_seen(state, link_sums, |row, signals| {
            let [score_if_new, ..] = signals;
            gains.push(Hit { row, score: weights.score(signals) - score_if_new });
        });
        for gain in &gains {
            link_sums.set(gain.row, link_sums.of(gain.row) + gain.score);
        }
        state.listed = gains;
        Ok(())
    }

    fn for_each_seen(&self, state: &mut QueryState, link_sums: &LinkSums, visit: impl FnMut(u32, &Signals)) {
        let artifact = &self.artifact;
        let QueryState { search, history, .. } = state;
        artifact.prefetch_vectors(history.items.iter().rev().map(|item| item.row));
        let score_if_new = |row| search.probe.score(artifact.vector(row), artifact.bias(row)) + link_sums.of(row);
        repeats::for_each_seen(history, &artifact.demand.activity, artifact.demand.clock, score_if_new, visit);
    }

    /// Visits each item that a stored user has seen, with the signals that its score as a repeat is made of.
    #[cfg(feature = "train")]
    pub(crate) fn repeat_signals(&self, user: crate::Id, visit: impl FnMut(u32, &Signals)) -> Result<()> {
        self.with_scratch(|scratch| {
            scratch.make_room(1);
            let state = &mut scratch.states[0];
            let query = super::Query::user(user);
            self.find_profile(&query, state)?;
            scratch.link_sums.gather(&self.artifact, &state.history, query.link_table())?;
            self.for_each_seen(state, &scratch.link_sums, visit);
            Ok(())
        })
    }
}

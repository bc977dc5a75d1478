//! The working memory of queries.

use super::{events::QueryEvents, link_sums::LinkSums, query::Outcome, row_set::RowSet, selection::Selection};
use crate::{
    model::recency::{Directions, WeightedHistory},
    search::{Hit, Search, Walk},
};
use std::sync::Mutex;

/// More than the threads that query one model at once on most machines. Any beyond allocate a scratch for each query.
const SPARES: usize = 64;

/// Memory for one thread's queries, to any model. Once it has grown to their size, they allocate nothing.
#[derive(Debug, Default)]
pub struct Scratch {
    pub(super) states: Vec<QueryState>,
    pub(super) link_sums: LinkSums,
}

impl Scratch {
    pub(super) fn make_room(&mut self, queries: usize) {
        if self.states.len() < queries {
            self.states.resize_with(queries, QueryState::default);
        }
    }
}

/// What one query needs from its preparation to its answer.
#[derive(Debug, Default)]
pub(super) struct QueryState {
    pub search: Search,
    pub history: WeightedHistory,
    /// The query's own events, and then the items that they add to the history.
    pub events: QueryEvents,
    pub directions: Directions,
    pub selection: Selection,
    /// For buying again, the rows that the user has chosen.
    pub chosen: RowSet,
    /// Rows that the scan must skip: left out by the query, or offered to the search already.
    pub skipped: RowSet,
    /// One for each segment.
    pub offers: Vec<Offers>,
    /// The query's place in its group.
    pub member: usize,
    /// Hits that need no search: the fallback's, or the candidates to score.
    pub listed: Vec<Hit>,
    pub walk: Walk,
    pub reasons: Vec<Hit>,
    pub outcome: Outcome,
}

/// Slots that a search considers apart from its scan, each with its evidence.
#[derive(Debug, Default)]
pub(super) struct Offers {
    pub slots: Vec<u32>,
    pub bonuses: Vec<f32>,
}

impl AsMut<Search> for QueryState {
    fn as_mut(&mut self) -> &mut Search {
        &mut self.search
    }
}

/// Scratches for callers that bring none. Taking one never waits.
#[derive(Debug)]
pub(super) struct Spares(Vec<Spare>);

/// Aligned so that two threads' locks never share a pair of cache lines.
#[derive(Debug, Default)]
#[repr(align(128))]
struct Spare(Mutex<Scratch>);

impl Default for Spares {
    fn default() -> Self {
        Self((0..SPARES).map(|_| Spare::default()).collect())
    }
}

impl Spares {
    pub fn lend<T>(&self, work: impl FnOnce(&mut Scratch) -> T) -> T {
        // Threads have different stacks, so hashing a stack address mostly gives each its own spare, warm in its cache.
        let stack = (&raw const work).addr() as u64 >> 16;
        let first = stack.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (u64::BITS - SPARES.ilog2());
        for Spare(spare) in self.0.iter().cycle().skip(first as usize).take(SPARES) {
            if let Ok(mut scratch) = spare.try_lock() {
                return work(&mut scratch);
            }
        }
        work(&mut Scratch::default())
    }
}

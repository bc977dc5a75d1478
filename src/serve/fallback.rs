//! The list for someone of whom nothing is known.

use super::{Model, scratch::QueryState, topn::Work};
use crate::search::{Hit, Shaping};

/// If caps or boosts leave a list undecided, the next attempt reads this many times as far down the order.
const WIDENING: usize = 4;

impl Model {
    /// The fallback's score is odds, not log-odds, so a boost multiplies it.
    pub(super) fn fallback_hit(&self, row: u32, shaping: Option<&Shaping>) -> Hit {
        let hit = self.artifact.trained.popularity.hit(row);
        Hit { row, score: hit.score * shaping.map_or(1.0, |shaping| shaping.factor(row)) }
    }

    /// Lists the best `wanted` of the offers, which are the state's skipped rows from `first_offer` on, and of the rest.
    pub(super) fn list_fallback(&self, state: &mut QueryState, first_offer: usize, work: Work, wanted: usize) {
        let QueryState { selection, skipped, listed, walk, .. } = state;
        let shaping = selection.shaping().map(|shaping| &**shaping);
        let caps = shaping.map_or(&[][..], |shaping| &shaping.caps);
        let mut depth = wanted;
        loop {
            listed.clear();
            listed.extend(skipped.members()[first_offer..].iter().map(|&row| self.fallback_hit(row, shaping)));
            let mut next = None;
            if work == Work::Scan {
                let mut rest = self.by_popularity().filter(|&row| !skipped.contains(row) && selection.passes(row));
                listed.extend(rest.by_ref().take(depth).map(|row| self.fallback_hit(row, shaping)));
                next = rest.next();
            }
            if caps.is_empty() {
                Hit::keep_best(listed, wanted);
            }
            Hit::sort(listed);
            walk.keep(caps, listed, wanted);

            let Some(next) = next else { return };
            let rival = self.best_from(next, shaping);
            if listed.get(wanted - 1).is_some_and(|last| Hit::best_first(last, &rival).is_lt()) {
                return;
            }
            depth = depth.saturating_mul(WIDENING);
        }
    }

    /// A hit that is at least as good as `row` and as every row after it in the order.
    fn best_from(&self, row: u32, shaping: Option<&Shaping>) -> Hit {
        let hit = self.artifact.trained.popularity.hit(row);
        match shaping {
            Some(shaping) if !shaping.boosts.is_empty() && hit.score > 0.0 => {
                Hit { row: 0, score: hit.score * shaping.largest_factor() }
            }
            _ => hit,
        }
    }

    /// Every row, with the added items last.
    fn by_popularity(&self) -> impl Iterator<Item = u32> {
        let trained = &self.artifact.trained.popularity.order;
        trained.iter().copied().chain(trained.len() as u32..self.item_count() as u32)
    }
}

//! The list for someone of whom nothing is known.

use super::{Model, scratch::QueryState, topn::Work};
use crate::{
    Result,
    search::{Hit, Shaping},
};

/// If caps or boosts leave a list undecided, the next attempt reads this many times as far down the order.
const WIDENING: usize = 4;

impl Model {
    /// The fallback's score is odds, not log-odds, so a boost multiplies it.
    pub(super) fn fallback_hit(&self, row: u32, shaping: Option<&Shaping>) -> Hit {
        let hit = self.artifact.demand.popularity.hit(row);
        Hit { row, score: hit.score * shaping.map_or(1.0, |shaping| shaping.factor(row)) }
    }

    /// Lists the best `wanted` of the offers, which are the state's skipped rows from `first_offer` on, and of the rest.
    pub(super) fn list_fallback(
        &self,
        state: &mut QueryState,
        first_offer: usize,
        work: Work,
        wanted: usize,
    ) -> Result<()> {
        let QueryState { selection, skipped, listed, walk, .. } = state;
        let shaping = selection.shaping().map(|shaping| &**shaping);
        let caps = shaping.map_or(&[][..], |shaping| &shaping.caps);
        let popularity = &self.artifact.demand.popularity;
        let mut order = popularity.leading();
        let mut depth = wanted;
        loop {
            listed.clear();
            listed.try_reserve(skipped.members().len())?;
            listed.extend(skipped.members()[first_offer..].iter().map(|&row| self.fallback_hit(row, shaping)));
            let mut next = None;
            if work == Work::Scan {
                let mut rest = self.continued(order).filter(|&row| !skipped.contains(row) && selection.passes(row));
                listed.try_reserve(depth.min(self.item_count()))?;
                listed.extend(rest.by_ref().take(depth).map(|row| self.fallback_hit(row, shaping)));
                next = rest.next();
                if next.is_none() && order.len() < popularity.counts.len() {
                    order = popularity.order()?;
                    continue;
                }
            }
            if caps.is_empty() {
                Hit::keep_best(listed, wanted);
            }
            Hit::sort(listed);
            walk.keep(caps, listed, wanted);

            let Some(next) = next else { return Ok(()) };
            let rival = self.best_from(next, shaping);
            if listed.get(wanted - 1).is_some_and(|last| Hit::best_first(last, &rival).is_lt()) {
                return Ok(());
            }
            depth = depth.saturating_mul(WIDENING);
        }
    }

    /// A hit that is at least as good as `row` and as every row after it in the order.
    fn best_from(&self, row: u32, shaping: Option<&Shaping>) -> Hit {
        let hit = self.artifact.demand.popularity.hit(row);
        match shaping {
            Some(shaping) if !shaping.boosts.is_empty() && hit.score > 0.0 => {
                Hit { row: 0, score: hit.score * shaping.largest_factor() }
            }
            _ => hit,
        }
    }

    /// The rows of `order` and, if that is the whole order, those of the items that were added since it was made.
    fn continued<'a>(&self, order: &'a [u32]) -> impl Iterator<Item = u32> + 'a {
        let is_whole = order.len() == self.artifact.demand.popularity.counts.len();
        let end = if is_whole { self.item_count() } else { order.len() };
        order.iter().copied().chain(order.len() as u32..end as u32)
    }
}

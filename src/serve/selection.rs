//! The filters and the rules of one query, as they apply to one model.

use super::{Query, rules::BoundRules};
use crate::{
    Result,
    model::artifact::Artifact,
    search::{RowBits, Shaping},
};
use std::sync::Arc;

/// Offering an item to a search costs about as much as scanning this many.
const SCANNED_PER_OFFER: usize = 32;
/// What starting a scan costs, in offers.
const SCAN_OVERHEAD: usize = 512;
/// One word in this many is enough to count by, since either way of searching gives the same result.
const SAMPLE_STEP: usize = 16;

#[derive(Debug, Default)]
pub(super) struct Selection {
    /// An item must be in all of them.
    sets: Vec<Arc<RowBits>>,
    rules: Option<Arc<BoundRules>>,
}

impl Selection {
    #[inline]
    pub fn bind(&mut self, query: &Query, artifact: &Artifact) -> Result<()> {
        self.sets.clear();
        self.rules = None;
        self.sets.extend(artifact.on_offer.clone());
        for filter in query.filters {
            self.sets.push(filter.rows(artifact)?);
        }
        if let Some(rules) = query.rules {
            let bound = rules.bound_to(artifact)?;
            self.sets.extend(bound.passing.clone());
            self.rules = Some(bound);
        }
        Ok(())
    }

    /// `None` without boosts and caps.
    pub fn shaping(&self) -> Option<&Arc<Shaping>> {
        self.rules.as_ref()?.shaping.as_ref()
    }

    /// The boosted items, if they are few enough to be offered to the search.
    pub fn raised_rows(&self) -> &[u32] {
        self.rules.as_ref().map_or(&[], |rules| &rules.raised_rows)
    }

    /// At least the length of any list that the caps allow.
    pub fn capacity(&self) -> usize {
        self.rules.as_ref().map_or(usize::MAX, |rules| rules.capacity)
    }

    #[inline]
    fn word(&self, at: usize) -> u64 {
        self.sets.iter().fold(u64::MAX, |word, set| word & set.word(at))
    }

    #[inline]
    pub fn passes(&self, row: u32) -> bool {
        self.word(row as usize / 64) >> (row % 64) & 1 == 1
    }

    /// Whether so few rows pass that looking at each beats a scan.
    pub fn passes_few(&self, items: usize) -> bool {
        let passing = match &self.sets[..] {
            [] => return false,
            [only] => only.len_among(items),
            _ => {
                let sampled = (0..items.div_ceil(64)).step_by(SAMPLE_STEP);
                SAMPLE_STEP * sampled.map(|at| self.word(at).count_ones() as usize).sum::<usize>()
            }
        };
        passing <= Self::few_of(items)
    }

    pub fn few_of(items: usize) -> usize {
        SCAN_OVERHEAD + items / SCANNED_PER_OFFER
    }

    pub fn passing_rows(&self, items: usize) -> impl Iterator<Item = u32> {
        RowBits::rows_in(items, |at| self.word(at))
    }
}

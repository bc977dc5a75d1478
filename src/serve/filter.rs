//! Reusable allow and deny sets.

use super::Model;
use crate::{IdList, Result, base::memory, ensure, model::artifact::Artifact};
use std::sync::Arc;

/// Offering an item to a search costs about as much as scanning this many.
const SCANNED_PER_OFFER: usize = 32;
/// What starting a scan costs, in offers.
const SCAN_OVERHEAD: usize = 512;
/// One word in this many is enough to count by, since either way of searching gives the same result.
const SAMPLE_STEP: usize = 16;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FilterKind {
    /// Only these items pass. Items added to the model later don't.
    Allow,
    /// All but these items pass, items added later too.
    Deny,
}

/// A set of items, for any model of one lineage. It is immutable, and threads may share it.
#[derive(Debug)]
pub struct Filter {
    /// A bit for each row that passes.
    words: Vec<u64>,
    /// The word for all later rows.
    beyond: u64,
    listed: usize,
    unknown: usize,
    lineage: Arc<[u64]>,
}

impl Filter {
    pub fn new(model: &Model, kind: FilterKind, items: IdList) -> Result<Self> {
        let mut words = memory::zeroed::<u64>(model.item_count().div_ceil(64))?;
        let mut unknown = 0;
        for id in items.iter() {
            match model.item_row(id) {
                Some(row) => words[row as usize / 64] |= 1 << (row % 64),
                None => unknown += 1,
            }
        }
        let listed = words.iter().map(|word| word.count_ones() as usize).sum();
        let beyond = if kind == FilterKind::Deny { u64::MAX } else { 0 };
        for word in &mut words {
            *word ^= beyond;
        }
        Ok(Self { words, beyond, listed, unknown, lineage: model.artifact.lineage.clone() })
    }

    /// How many of the ids given were not in the model.
    pub fn unknown(&self) -> usize {
        self.unknown
    }

    #[inline]
    fn word(&self, at: usize) -> u64 {
        self.words.get(at).copied().unwrap_or(self.beyond)
    }
}

/// The filters of one query.
#[derive(Clone, Copy)]
pub(super) struct Filters<'a>(pub &'a [&'a Filter]);

impl Filters<'_> {
    pub fn check(self, artifact: &Artifact) -> Result<()> {
        let lineage = &artifact.lineage;
        for (at, filter) in self.0.iter().enumerate() {
            let last_shared = filter.lineage.len().min(lineage.len()) - 1;
            ensure!(
                filter.lineage[last_shared] == lineage[last_shared],
                Mismatch,
                "filter {at} was made for another model"
            );
        }
        Ok(())
    }

    #[inline]
    fn word(self, at: usize) -> u64 {
        self.0.iter().fold(u64::MAX, |word, filter| word & filter.word(at))
    }

    #[inline]
    pub fn pass(self, row: u32) -> bool {
        self.word(row as usize / 64) >> (row % 64) & 1 == 1
    }

    /// Whether so few rows pass that looking at each beats a scan.
    pub fn pass_few(self, items: usize) -> bool {
        let passing = match self.0 {
            [] => return false,
            [only] if only.beyond == 0 => only.listed,
            [only] => items.saturating_sub(only.listed),
            _ => {
                let sampled = (0..items.div_ceil(64)).step_by(SAMPLE_STEP);
                SAMPLE_STEP * sampled.map(|at| self.word(at).count_ones() as usize).sum::<usize>()
            }
        };
        passing <= SCAN_OVERHEAD + items / SCANNED_PER_OFFER
    }

    pub fn visit_passing(self, items: usize, mut visit: impl FnMut(u32)) {
        for at in 0..items.div_ceil(64) {
            let mut word = self.word(at);
            while word != 0 {
                let row = at * 64 + word.trailing_zeros() as usize;
                word &= word - 1;
                if row < items {
                    visit(row as u32);
                }
            }
        }
    }
}

//! Reusable allow and deny sets.

use super::Model;
use crate::{IdList, Result, base::memory, ensure};
use std::sync::Arc;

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
        let (mut words, mut unknown) = (memory::zeroed::<u64>(model.item_count().div_ceil(64))?, 0);
        for id in items.iter() {
            match model.item_row(id) {
                Some(row) => words[row as usize / 64] |= 1 << (row % 64),
                None => unknown += 1,
            }
        }
        let listed = words.iter().map(|word| word.count_ones() as usize).sum();
        let beyond = if kind == FilterKind::Deny { u64::MAX } else { 0 };
        words.iter_mut().for_each(|word| *word ^= beyond);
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
    pub fn check(self, model: &Model) -> Result<()> {
        let lineage = &model.artifact.lineage;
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

    /// The rows that pass, if they are so few that looking at each beats a scan.
    pub fn few_passing(self, items: usize) -> Option<impl Iterator<Item = u32>> {
        let words = items.div_ceil(64);
        let passing = match self.0 {
            [] => return None,
            [only] if only.beyond == 0 => only.listed,
            [only] => items.saturating_sub(only.listed),
            // A sample is enough, since either way gives the same result.
            _ => (0..words).step_by(16).map(|at| 16 * self.word(at).count_ones() as usize).sum(),
        };
        let rows = (0..words).flat_map(move |at| {
            let rest = |word: u64| (word != 0).then_some(word);
            std::iter::successors(rest(self.word(at)), move |word| rest(word & (word - 1)))
                .map(move |word| at as u32 * 64 + word.trailing_zeros())
        });
        (passing <= 512 + items / 32).then(|| rows.take_while(move |&row| (row as usize) < items))
    }
}

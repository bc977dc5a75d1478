//! What shapes a list beside the items' own scores: boosts for sets of items, and caps on groups of them.

use super::{Hit, RowBits};
use foldhash::HashMap;
use std::sync::Arc;

/// The group of an item that no cap limits.
pub const UNGROUPED: u32 = u32::MAX;

#[derive(Debug)]
pub struct Boost {
    pub rows: Arc<RowBits>,
    /// What it multiplies their odds by, and what that adds to a score.
    pub factor: f32,
    pub gain: f32,
}

#[derive(Debug)]
pub struct Cap {
    /// By row. Later rows are [`UNGROUPED`].
    pub groups: Arc<Vec<u32>>,
    pub most: u32,
}

impl Cap {
    #[inline]
    fn group(&self, row: u32) -> u32 {
        self.groups.get(row as usize).copied().unwrap_or(UNGROUPED)
    }
}

#[derive(Debug, Default)]
pub struct Shaping {
    pub boosts: Vec<Boost>,
    pub caps: Vec<Cap>,
    /// Whether the caller offers every item that a boost raises, so that the scan needn't allow for them.
    pub raised_are_offered: bool,
}

impl Shaping {
    #[inline]
    fn boosts_of(&self, row: u32) -> impl Iterator<Item = &Boost> {
        self.boosts.iter().filter(move |boost| boost.rows.contains(row))
    }

    #[inline]
    pub fn gain(&self, row: u32) -> f32 {
        // Multiplying by the bit spares a branch that would go either way.
        self.boosts.iter().fold(0.0, |sum, boost| sum + boost.gain * f32::from(boost.rows.contains(row)))
    }

    #[inline]
    pub fn factor(&self, row: u32) -> f32 {
        self.boosts_of(row).fold(1.0, |product, boost| product * boost.factor)
    }

    #[inline]
    pub fn is_raised(&self, row: u32) -> bool {
        self.boosts_of(row).any(|boost| boost.factor > 1.0)
    }

    fn scanned_boosts(&self) -> &[Boost] {
        if self.raised_are_offered { &[] } else { &self.boosts }
    }

    /// At least the [`Self::gain`] of any item that is left to the scan. It adds in the same order, so also after rounding.
    pub fn largest_gain(&self) -> f32 {
        self.scanned_boosts().iter().fold(0.0, |sum, boost| sum + boost.gain.max(0.0))
    }

    /// The same for [`Self::factor`].
    pub fn largest_factor(&self) -> f32 {
        self.scanned_boosts().iter().fold(1.0, |product, boost| product * boost.factor.max(1.0))
    }
}

#[derive(Debug, Clone, Copy, Default)]
struct Taken {
    count: u32,
    last_score: f32,
}

/// Walks down a ranking, and takes each item whose groups all have room.
#[derive(Debug, Default)]
pub struct Walk {
    /// By the number of a cap, and a group.
    taken: HashMap<(u32, u32), Taken>,
}

impl Walk {
    pub fn restart(&mut self) {
        self.taken.clear();
    }

    /// Returns whether it took the item.
    #[inline]
    pub fn take(&mut self, caps: &[Cap], hit: Hit) -> bool {
        let groups = || (0..).zip(caps).map(|(number, cap)| ((number, cap.group(hit.row)), cap.most));
        let capped = || groups().filter(|&((_, group), _)| group != UNGROUPED);
        if capped().any(|(key, most)| self.taken.get(&key).is_some_and(|taken| taken.count >= most)) {
            return false;
        }
        for (key, _) in capped() {
            let taken = self.taken.entry(key).or_default();
            *taken = Taken { count: taken.count + 1, last_score: hit.score };
        }
        true
    }

    /// Keeps the first `wanted` that a new walk takes of `hits`, which are sorted.
    pub fn keep(&mut self, caps: &[Cap], hits: &mut Vec<Hit>, wanted: usize) {
        if caps.is_empty() {
            hits.truncate(wanted);
            return;
        }
        self.restart();
        let mut kept = 0;
        for at in 0..hits.len() {
            if kept == wanted {
                break;
            }
            if self.take(caps, hits[at]) {
                hits[kept] = hits[at];
                kept += 1;
            }
        }
        hits.truncate(kept);
    }

    /// Whether the last walk filled an item's group of the only cap with scores that are all above its own.
    #[inline]
    pub fn has_outdone(&self, cap: &Cap, hit: Hit) -> bool {
        let taken = self.taken.get(&(0, cap.group(hit.row)));
        taken.is_some_and(|taken| taken.count >= cap.most && taken.last_score > hit.score)
    }
}

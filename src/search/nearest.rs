//! Each row's best others so far, which many threads add to.

use super::Hit;
use crate::{
    Result,
    base::{lists::Lists, memory},
};
use std::sync::{
    Mutex, PoisonError,
    atomic::{AtomicU32, Ordering::Relaxed},
};

/// The result doesn't depend on the order of the offers.
pub struct Nearest {
    wanted: usize,
    lists: Vec<Mutex<Vec<Hit>>>,
    /// The bits of each full list's last score, so that most offers are turned down without a lock.
    thresholds: Vec<AtomicU32>,
}

impl Nearest {
    pub fn new(rows: usize, wanted: usize) -> Result<Self> {
        let mut lists = memory::with_capacity(rows)?;
        for _ in 0..rows {
            lists.push(Mutex::new(memory::with_capacity(wanted + 1)?));
        }
        let thresholds = memory::collect((0..rows).map(|_| AtomicU32::new(f32::NEG_INFINITY.to_bits())))?;
        Ok(Self { wanted, lists, thresholds })
    }

    pub fn wanted(&self) -> usize {
        self.wanted
    }

    #[inline]
    pub(super) fn threshold(&self, row: u32) -> f32 {
        f32::from_bits(self.thresholds[row as usize].load(Relaxed))
    }

    /// Offering the same hit again changes nothing.
    #[inline]
    pub fn offer(&self, row: u32, other: Hit) {
        if other.score >= self.threshold(row) {
            let mut list = self.lists[row as usize].lock().unwrap_or_else(PoisonError::into_inner);
            let place = list.iter().filter(|known| Hit::best_first(known, &other).is_lt()).count();
            if list.get(place).is_none_or(|known| known.row != other.row) {
                list.insert(place, other);
            }
            list.truncate(self.wanted);
            if let Some(last) = list.get(self.wanted - 1) {
                self.thresholds[row as usize].store(last.score.to_bits(), Relaxed);
            }
        }
    }

    /// Each row's others, best first.
    pub fn into_lists(self) -> Result<Lists<Hit>> {
        let mut all = Lists::default();
        for list in self.lists {
            all.push(&list.into_inner().unwrap_or_else(PoisonError::into_inner))?;
        }
        Ok(all)
    }
}

//! A search's threshold when caps limit the items of a group.
//!
//! With one cap, a walk down the ranking gives the best list that the cap allows. So if any N items that the cap allows
//! all reach a score, the list's last item reaches it too. With k caps, each item that the walk takes can block at most
//! k of some other allowed set, so the same holds for k × N items.

use super::{
    Hit,
    shaping::{Cap, Walk},
};
use crate::Result;

/// A first walk looks at this many of the best items for each one that it needs, and each later one at as many more.
const WIDENING: usize = 4;

/// Items that the caps allow together, by lower bounds of their scores.
#[derive(Debug, Default)]
pub struct Leaders {
    leaders: Vec<Hit>,
    /// The leaders, and the items that may displace them.
    contenders: Vec<Hit>,
    pub walk: Walk,
}

impl Leaders {
    pub fn reset(&mut self) {
        self.leaders.clear();
        self.contenders.clear();
        self.walk.restart();
    }

    pub fn reserve(&mut self, items: usize) -> Result<()> {
        self.reset();
        self.leaders.try_reserve(items)?;
        Ok(self.contenders.try_reserve(items)?)
    }

    /// Each item is added once.
    #[inline]
    pub fn add(&mut self, hit: Hit) {
        self.contenders.push(hit);
    }

    /// A score that the last of `wanted` items is known to reach, if the contenders have changed and give one.
    pub fn threshold(&mut self, caps: &[Cap], wanted: usize) -> Option<f32> {
        if self.contenders.len() == self.leaders.len() {
            return None;
        }
        let needed = wanted.saturating_mul(caps.len());
        let mut considered = needed;
        loop {
            considered = considered.saturating_mul(WIDENING);
            self.leaders.clone_from(&self.contenders);
            Hit::keep_best(&mut self.leaders, considered);
            Hit::sort(&mut self.leaders);
            self.walk.keep(caps, &mut self.leaders, needed);
            if self.leaders.len() == needed || considered >= self.contenders.len() {
                break;
            }
        }
        self.contenders.clone_from(&self.leaders);
        self.leaders.get(needed - 1).map(|last| last.score)
    }
}

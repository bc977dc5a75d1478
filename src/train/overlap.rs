//! How many users two items share, beside how many they would by chance.

use crate::{
    Result,
    base::{lists::Lists, memory},
};

/// A history this many times the median one says nothing about which items are alike.
const CRAWLER: usize = 100;

/// Each item's users, and what chance alone would make two items share.
pub struct Audiences {
    users: Lists<u32>,
    /// Items with a and b users share a × b × this many by chance, given how uneven the histories are.
    chance: f64,
    /// Longer histories are left out.
    pub longest_history: usize,
}

/// Shared users, in cosines, so that a few popular pairs don't decide.
#[derive(Default)]
pub struct Overlap {
    pub seen: f64,
    pub expected: f64,
}

impl Audiences {
    pub fn new(histories: &Lists<u32>, items: usize) -> Result<Self> {
        // One history that holds most of the catalog would join every pair of items, and make everything look like noise.
        let mut lengths = memory::collect(histories.iter().map(<[u32]>::len))?;
        let (_, &mut median, _) = lengths.select_nth_unstable(histories.len() / 2);
        let longest_history = CRAWLER * median.max(1);
        let ordinary = histories.pairs().filter(|&(user, _)| histories.get(user as usize).len() <= longest_history);
        let histories = Lists::group(histories.len(), ordinary)?;

        let pairs: f64 = histories.iter().map(|items| (items.len() * items.len().saturating_sub(1)) as f64).sum();
        let interactions = histories.values().len() as f64;
        Ok(Self { users: histories.transpose(items)?, chance: pairs / interactions.powi(2).max(1.0), longest_history })
    }

    pub fn any_share_a_user(&self) -> bool {
        self.chance > 0.0
    }

    /// `left_out` of the users that the two share don't count.
    pub fn overlap(&self, item: u32, other: u32, left_out: usize) -> Overlap {
        let own = self.users.get(item as usize);
        let theirs = self.users.get(other as usize);
        if own.len() <= left_out || theirs.len() <= left_out {
            return Overlap::default();
        }
        let size = (((own.len() - left_out) * (theirs.len() - left_out)) as f64).sqrt();
        Overlap { seen: (count_shared(own, theirs) - left_out) as f64 / size, expected: size * self.chance }
    }
}

fn count_shared(a: &[u32], b: &[u32]) -> usize {
    let (short, long) = if a.len() < b.len() { (a, b) } else { (b, a) };
    short.iter().filter(|user| long.binary_search(user).is_ok()).count()
}

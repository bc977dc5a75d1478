//! Items that the same users chose.

use super::sparse;
use crate::{
    Result,
    base::{job::Job, lists::Lists, memory},
    search::Hit,
};

/// The work is quadratic in a history's length, so longer ones are thinned to this many items.
const LONGEST_HISTORY: usize = 500;

pub struct CoOccurrence {
    histories: Lists<u32>,
    audiences: Lists<u32>,
}

impl CoOccurrence {
    pub fn new(histories: &Lists<u32>, items: usize) -> Result<Self> {
        let thinned = (0..).zip(histories.iter()).flat_map(|(user, history)| {
            history.iter().step_by(history.len().div_ceil(LONGEST_HISTORY).max(1)).map(move |&item| (user, item))
        });
        let histories = Lists::group(histories.len(), thinned)?;
        Ok(Self { audiences: histories.transpose(items)?, histories })
    }

    /// Each item's `keep` nearest by the cosine of their sets of users, among those that share `at_least` users.
    pub fn nearest(&self, keep: usize, at_least: u32, job: &Job) -> Result<Lists<Hit>> {
        let items = self.audiences.len();
        let scales = memory::collect(self.audiences.iter().map(|users| (users.len() as f32).sqrt().recip()))?;
        sparse::build_rows(
            items,
            || memory::zeroed::<u32>(items),
            |shared, item, nearest| {
                for &other in self.audiences.get(item).iter().flat_map(|&user| self.histories.get(user as usize)) {
                    if shared[other as usize] == 0 {
                        nearest.push(Hit { row: other, score: 0.0 });
                    }
                    shared[other as usize] += 1;
                }
                nearest.retain_mut(|other| {
                    let count = std::mem::take(&mut shared[other.row as usize]);
                    other.score = count as f32 * scales[item] * scales[other.row as usize];
                    count >= at_least && other.row as usize != item
                });
                Hit::keep_best(nearest, keep);
                nearest.sort_unstable_by_key(|other| other.row);
                job.check()
            },
        )
    }
}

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

    /// Each item's `keep` nearest by the cosine of their sets of users, among those that share at least two.
    pub fn nearest(&self, keep: usize, job: &Job) -> Result<Lists<Hit>> {
        self.best(keep, |_| 1.0, 2.0, 0.5, job)
    }

    /// Each item's `keep` most frequent companions, scored by their shared users, of whom a busy one counts for less.
    pub fn strongest(&self, keep: usize, job: &Job) -> Result<Lists<Hit>> {
        self.best(keep, |length| (length as f32).sqrt().recip(), 0.0, 0.25, job)
    }

    /// Sums each shared user's `vote`, and ranks the sums that reach `least` over the other item's users to a `power`.
    fn best(
        &self,
        keep: usize,
        vote: impl Fn(usize) -> f32 + Sync,
        least: f32,
        power: f32,
        job: &Job,
    ) -> Result<Lists<Hit>> {
        let items = self.audiences.len();
        let discounts = memory::collect(self.audiences.iter().map(|users| (users.len() as f32).powf(-power)))?;
        let of_item = |sums: &mut Vec<f32>, item: usize, others: &mut Vec<Hit>| {
            for history in self.audiences.get(item).iter().map(|&user| self.histories.get(user as usize)) {
                let vote = vote(history.len());
                for &other in history {
                    if sums[other as usize] == 0.0 {
                        others.push(Hit { row: other, score: 0.0 });
                    }
                    sums[other as usize] += vote;
                }
            }
            others.retain_mut(|other| {
                let sum = std::mem::take(&mut sums[other.row as usize]);
                other.score = sum * discounts[other.row as usize];
                sum >= least && other.row as usize != item
            });
            Hit::keep_best(others, keep);
            others.iter_mut().for_each(|other| other.score /= discounts[other.row as usize]);
            others.sort_unstable_by_key(|other| other.row);
            job.check()
        };
        sparse::build_rows(items, || memory::zeroed(items), of_item)
    }
}

//! Items that the same users chose.

use super::sparse::{self, Accumulator};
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
            let step = history.len().div_ceil(LONGEST_HISTORY).max(1);
            history.iter().step_by(step).map(move |&item| (user, item))
        });
        let histories = Lists::group(histories.len(), thinned)?;
        Ok(Self { audiences: histories.transpose(items)?, histories })
    }

    /// Each item's `keep` nearest by the cosine of their sets of users, among those that share at least two.
    pub fn nearest(&self, keep: usize, job: &Job) -> Result<Lists<Hit>> {
        self.best(keep, Measure { vote: |_| 1.0, least_sum: 2.0, discount: 0.5 }, job)
    }

    /// Each item's `keep` most frequent companions, scored by their shared users, of whom a busy one counts for less.
    pub fn strongest(&self, keep: usize, job: &Job) -> Result<Lists<Hit>> {
        // Half a cosine's discount: popular companions are often the right ones, but must not fill every list.
        self.best(keep, Measure { vote: |length| (length as f32).sqrt().recip(), least_sum: 0.0, discount: 0.25 }, job)
    }

    fn best(&self, keep: usize, measure: Measure, job: &Job) -> Result<Lists<Hit>> {
        let items = self.audiences.len();
        let factors = memory::collect(self.audiences.iter().map(|users| (users.len() as f32).powf(-measure.discount)))?;
        let companions = |sums: &mut Accumulator, item: usize, others: &mut Vec<Hit>| {
            for &user in self.audiences.get(item) {
                let history = self.histories.get(user as usize);
                let vote = (measure.vote)(history.len());
                for &other in history {
                    sums.add(other, vote);
                }
            }
            sums.drain_into(others);
            others.retain(|other| other.score >= measure.least_sum && other.row as usize != item);
            // The discount decides which are kept, but is no part of their scores.
            for other in others.iter_mut() {
                other.score *= factors[other.row as usize];
            }
            Hit::keep_best(others, keep);
            for other in others.iter_mut() {
                other.score /= factors[other.row as usize];
            }
            others.sort_unstable_by_key(|other| other.row);
            job.check()
        };
        sparse::build_rows(items, || Accumulator::new(items), companions)
    }
}

/// How companions are ranked.
struct Measure {
    /// What a shared user adds to a pair's sum, given the length of their history.
    vote: fn(usize) -> f32,
    least_sum: f32,
    /// A sum is ranked over the companion's number of users to this power.
    discount: f32,
}

//! Items that the same users chose.

use super::sparse::{self, Accumulator};
use crate::{
    Result,
    base::{job::Job, lists::Lists, memory},
    search::Hit,
};

/// The work is quadratic in a history's length, so longer ones are thinned to this many items.
const LONGEST_HISTORY: usize = 500;

/// A companion that counts for less than this is left out, which spares most of the work for a log's distant past.
const SMALLEST_WEIGHT: f32 = 0.01;

pub struct CoOccurrence {
    /// Each user's items, with their weights as companions.
    histories: Lists<Hit>,
    /// Each user's number of items, whatever their weights.
    lengths: Vec<u32>,
    /// Each item's users, with the item's weight in their histories.
    audiences: Lists<Hit>,
    /// The sum of each item's weights as a companion.
    pub sizes: Vec<f32>,
}

impl CoOccurrence {
    /// A shared user counts by the product of an item's `weight` and the other's `companion_weight`. Both take the
    /// position of a value of `histories`.
    pub fn new(
        histories: &Lists<u32>,
        items: usize,
        weight: impl Fn(usize) -> f32,
        companion_weight: impl Fn(usize) -> f32,
    ) -> Result<Self> {
        let thinned = |user: usize| {
            let range = histories.range(user);
            let step = range.len().div_ceil(LONGEST_HISTORY).max(1);
            range.step_by(step)
        };
        let kept = (0..histories.len()).flat_map(|user| thinned(user).map(move |at| (user as u32, at)));
        let item_at = |at: usize| histories.values()[at];
        let audiences =
            Lists::group(items, kept.clone().map(|(user, at)| (item_at(at), Hit { row: user, score: weight(at) })))?;
        let companions = kept.map(|(user, at)| (user, Hit { row: item_at(at), score: companion_weight(at) }));
        let companions = Lists::group(histories.len(), companions.filter(|(_, item)| item.score >= SMALLEST_WEIGHT))?;
        let mut sizes = memory::zeroed::<f32>(items)?;
        for companion in companions.values() {
            sizes[companion.row as usize] += companion.score;
        }
        let lengths = memory::collect((0..histories.len()).map(|user| thinned(user).len() as u32))?;
        Ok(Self { histories: companions, lengths, audiences, sizes })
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
        let factors = memory::collect(self.sizes.iter().map(|size| size.max(1.0).powf(-measure.discount)))?;
        let companions = |sums: &mut Accumulator, item: usize, others: &mut Vec<Hit>| {
            for user in self.audiences.get(item) {
                let vote = user.score * (measure.vote)(self.lengths[user.row as usize] as usize);
                for other in self.histories.get(user.row as usize) {
                    sums.add(other.row, vote * other.score);
                }
            }
            sums.drain_into(others);
            others.retain(|other| other.score >= measure.least_sum && other.row as usize != item);
            sparse::keep_best_by(others, keep, &factors);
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

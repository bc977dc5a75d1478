//! The best N items of one query.

use super::{
    Hit, Index, Probe, Shaping, bias,
    code::{Code, UNDERFLOW},
    head,
    index::Masks,
    leaders::Leaders,
    shaping::Cap,
    threshold::{Threshold, retain},
};
use crate::{
    Result,
    kernels::{
        Isa, float,
        int8::{BLOCK, Lane},
    },
};
use std::sync::Arc;

/// Survivors wait until there are this many, so that their cache misses overlap.
const PENDING: usize = 32;
/// Slots bounded at a time, which keeps the buffers in the first-level cache.
const CHUNK: usize = 512;
/// With more candidates than this for each hit that is wanted, they are scored exactly.
const CANDIDATES_PER_HIT: usize = 8;
/// Vectors asked for ahead of the one being scored: about a memory access's worth of dot products.
const PREFETCHED: usize = 4;
/// Scanning a span again costs about as much as bounding this many survivors.
const SURVIVORS_PER_RESCAN: u32 = 4;

#[derive(Debug, Clone, Copy, Default)]
struct Candidate {
    slot: u32,
    bonus: f32,
    /// At least its score.
    ceiling: f32,
}

/// One query's search. Its buffers are reused, so a warm one allocates nothing.
///
/// After [`Self::begin`], for each index: [`Self::offer`] any slots, [`super::scan`] for the others, and [`Self::settle`].
#[derive(Debug, Default)]
pub struct Search {
    /// Set by the caller before [`Self::begin`].
    pub probe: Probe,
    wanted: usize,
    shaping: Option<Arc<Shaping>>,
    /// The most that a boost adds to the score of an item that is left to the scan.
    headroom: f32,
    /// With caps, these set the threshold.
    leaders: Leaders,
    /// Offers' bonuses with their boosts.
    boosted: Vec<f32>,
    code: Code,
    head: Code,
    /// Whether the rest of the scan can be skipped.
    finished: bool,
    threshold: Threshold,
    pending: Vec<u32>,
    candidates: Vec<Candidate>,
    hits: Vec<Hit>,
    sums: Vec<i32>,
    floats: Vec<f32>,
}

impl Search {
    /// Starts looking for the `wanted` best items; `wanted` must not be zero.
    pub fn begin(&mut self, isa: Isa, wanted: usize, shaping: Option<&Arc<Shaping>>) {
        self.wanted = wanted;
        self.shaping = shaping.cloned();
        self.headroom = shaping.map_or(0.0, |shaping| shaping.largest_gain());
        self.leaders.reset();
        Index::encode(isa, &self.probe.vector, &mut self.code);
        self.threshold.reset(wanted);
        self.candidates.clear();
        self.pending.clear();
        self.hits.clear();
    }

    /// Makes room for a search among `items` for this many, which it would otherwise take as it goes, without a way to fail.
    pub fn reserve(&mut self, wanted: usize, items: usize) -> Result<()> {
        let candidates = items.min(2 * CHUNK + CANDIDATES_PER_HIT * wanted);
        self.candidates.clear();
        self.candidates.try_reserve(candidates)?;
        self.hits.clear();
        self.hits.try_reserve(items.min(wanted + candidates))?;
        self.leaders.reserve(items.min(wanted + CHUNK))?;
        self.threshold.floors.clear();
        self.threshold.floors.try_reserve(2 * (wanted + CHUNK))?;
        Ok(())
    }

    /// Considers distinct slots, each with a bonus on its score (zero if `bonuses` is empty).
    pub fn offer(&mut self, isa: Isa, index: &Index, slots: &[u32], bonuses: &[f32]) {
        const ZEROS: &[f32] = &[0.0; CHUNK];
        let bonuses = bonuses.chunks(CHUNK).chain(std::iter::repeat(ZEROS));
        for (slots, bonuses) in slots.chunks(CHUNK).zip(bonuses) {
            if self.shaping.is_some() {
                self.offer_shaped(isa, index, slots, bonuses);
            } else {
                self.bound(isa, index, slots, bonuses);
                self.threshold.raise();
                self.keep_candidates(slots, bonuses);
            }
            // Many ties can keep this list growing, which exact scores put a stop to.
            if self.candidates.len() > CHUNK + CANDIDATES_PER_HIT * self.wanted.max(self.hits.len()) {
                self.settle(index);
            }
        }
    }

    fn offer_shaped(&mut self, isa: Isa, index: &Index, slots: &[u32], bonuses: &[f32]) {
        let mut boosted = std::mem::take(&mut self.boosted);
        boosted.clear();
        if let Some(shaping) = &self.shaping {
            boosted.extend(slots.iter().zip(bonuses).map(|(&slot, bonus)| bonus + shaping.gain(index.row(slot))));
        }
        self.bound(isa, index, slots, &boosted);
        let caps = caps_of(&self.shaping);
        if caps.is_empty() {
            self.threshold.raise();
        } else {
            let threshold = &mut self.threshold;
            for (&slot, floor) in slots.iter().zip(threshold.floors.drain(..)) {
                if floor > threshold.value {
                    self.leaders.add(Hit { row: index.row(slot), score: floor });
                }
            }
            if let Some(reached) = self.leaders.threshold(caps, self.wanted) {
                threshold.value = threshold.value.max(reached);
            }
        }
        self.keep_candidates(slots, &boosted);
        self.boosted = boosted;
    }

    /// Adds each slot's floor to the threshold's, and leaves its ceiling in `floats`.
    #[inline]
    fn bound(&mut self, isa: Isa, index: &Index, slots: &[u32], bonuses: &[f32]) {
        let known = self.threshold.floors.len();
        self.threshold.floors.resize(known + slots.len(), 0.0);
        self.floats.resize(slots.len(), 0.0);
        let floors = &mut self.threshold.floors[known..];
        let ceilings = &mut self.floats[..];
        let biases = index.biases();
        let bias_weight = self.probe.bias_weight;
        let products = index.bounds(isa, &self.code, slots, &mut self.sums);
        for (at, (low, high)) in products.enumerate() {
            let bias = bias_weight * biases.get(slots[at] as usize).copied().unwrap_or_default();
            let margin = bias::ROUNDING * bias.abs();
            // Rounding is monotonic, so adding the bonus last, as the score does, keeps both bounds true.
            floors[at] = low + (bias - margin) + bonuses[at];
            ceilings[at] = high + (bias + margin) + bonuses[at];
        }
    }

    #[inline]
    fn keep_candidates(&mut self, slots: &[u32], bonuses: &[f32]) {
        let threshold = self.threshold.value;
        let mut count = self.candidates.len();
        self.candidates.resize(count + slots.len(), Candidate::default());
        let candidates = &mut self.candidates[..];
        // Whether one stays is unpredictable, so each is written, and only the count depends on it.
        for ((&slot, &bonus), &ceiling) in slots.iter().zip(bonuses).zip(&self.floats) {
            candidates[count] = Candidate { slot, bonus, ceiling };
            count += usize::from(ceiling >= threshold);
        }
        self.candidates.truncate(count);
    }

    pub(super) fn begin_scan(&mut self, isa: Isa, index: &Index) {
        let head = head::of_query(&self.probe.vector, &index.digest().axes, &mut self.floats);
        index.encode_head(isa, head, float::peak(head), &mut self.head);
        self.finished = false;
    }

    /// The query as the scan of a span takes it; `None` once nothing from that span on can enter the result.
    #[inline]
    pub(super) fn lane(&mut self, index: &Index, span: usize) -> Option<Lane<'_>> {
        let codes = &index.digest().spans[span];
        let biases = index.bias_bounds().of_span(span);
        let mut threshold = f64::from(self.threshold.value);
        if self.headroom > 0.0 {
            // Adding a boost rounds the score once more.
            threshold -= f64::from(self.headroom + bias::ROUNDING * (self.threshold.value.abs() + self.headroom));
        }
        let best_product = self.code.fit.length * codes.reach + UNDERFLOW;
        let best_bias = biases.onwards.ceiling(self.probe.bias_weight);
        self.finished |= f64::from(best_product) + f64::from(best_bias) < threshold;
        if self.finished {
            return None;
        }
        Some(self.lane_for(index, span, threshold))
    }

    /// The lane that passes every item of a span that may reach `threshold` without a boost.
    #[inline]
    fn lane_for(&self, index: &Index, span: usize, threshold: f64) -> Lane<'_> {
        let best_bias = index.bias_bounds().of_span(span).own.ceiling(self.probe.bias_weight);
        let limit_for = self.head.fit.limits(index.digest().spans[span].fit);
        self.head.lane(limit_for(threshold - f64::from(best_bias)))
    }

    /// Takes out of a span's survivors those that passed only by the allowance for a boost that they don't have.
    #[inline]
    pub(super) fn drop_unboosted(&self, isa: Isa, index: &Index, span: usize, masks: &mut Masks, lane: usize) {
        let Some(shaping) = self.shaping.as_ref().filter(|_| self.headroom > 0.0) else { return };
        if masks.iter().map(|block| block[lane].count_ones()).sum::<u32>() <= SURVIVORS_PER_RESCAN {
            return;
        }
        let strict = index.scan(isa, span, &[self.lane_for(index, span, self.threshold.value.into())], None);
        let mut doubtful = *masks;
        for ((doubtful, passed), strict) in doubtful.iter_mut().zip(masks.iter_mut()).zip(strict) {
            doubtful[lane] &= !strict[0];
            passed[lane] &= strict[0];
        }
        let slots = index.slots(span);
        index.survivors(span, &doubtful, lane, |item| {
            masks[item / BLOCK][lane] |= u64::from(shaping.is_raised(index.row(slots[item]))) << (item % BLOCK);
        });
    }

    #[inline]
    pub(super) fn add_survivor(&mut self, slot: u32) {
        self.pending.push(slot);
    }

    #[inline]
    pub(super) fn has_many_survivors(&self) -> bool {
        self.pending.len() >= PENDING
    }

    pub(super) fn offer_survivors(&mut self, isa: Isa, index: &Index) {
        let mut pending = std::mem::take(&mut self.pending);
        self.offer(isa, index, &pending, &[]);
        pending.clear();
        self.pending = pending;
    }

    /// The third stage: scores what is left of `index` exactly.
    pub fn settle(&mut self, index: &Index) {
        let threshold = self.threshold.value;
        retain(&mut self.candidates, |candidate| candidate.ceiling >= threshold);
        let caps = caps_of(&self.shaping);
        if let [cap] = caps {
            let at_best = |candidate: &Candidate| Hit { row: index.row(candidate.slot), score: candidate.ceiling };
            retain(&mut self.candidates, |candidate| !self.leaders.walk.has_outdone(cap, at_best(candidate)));
        }
        let vector = |candidate: &Candidate| index.vectors().row(candidate.slot as usize);
        for candidate in self.candidates.iter().take(PREFETCHED) {
            float::prefetch(vector(candidate));
        }
        for (at, candidate) in self.candidates.iter().enumerate() {
            if let Some(later) = self.candidates.get(at + PREFETCHED) {
                float::prefetch(vector(later));
            }
            let score = self.probe.score(vector(candidate), index.bias(candidate.slot)) + candidate.bonus;
            self.hits.push(Hit { row: index.row(candidate.slot), score });
        }
        self.candidates.clear();
        Hit::sort(&mut self.hits);
        if !caps.is_empty() {
            // Which of them the caps let in is decided at the end, since an item that comes later may change it.
            self.hits.truncate(self.hits.partition_point(|hit| hit.score >= threshold));
            return;
        }
        self.hits.truncate(self.wanted);
        self.threshold.reset(self.wanted);
        self.threshold.floors.extend(self.hits.iter().map(|hit| hit.score));
        self.threshold.value = self.hits.get(self.wanted - 1).map_or(threshold, |last| last.score);
    }

    /// The best items, best first. It comes after the last index has been settled.
    pub fn hits(&mut self) -> &[Hit] {
        self.leaders.walk.keep(caps_of(&self.shaping), &mut self.hits, self.wanted);
        &self.hits
    }
}

fn caps_of(shaping: &Option<Arc<Shaping>>) -> &[Cap] {
    shaping.as_ref().map_or(&[], |shaping| &shaping.caps)
}

impl AsMut<Search> for Search {
    fn as_mut(&mut self) -> &mut Search {
        self
    }
}

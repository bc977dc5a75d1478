//! The best N items of one query, and the scan that serves many such searches at once.

use super::{
    Hit, Index,
    code::{Code, UNDERFLOW},
    threshold::{Threshold, retain},
};
use crate::{
    Matrix, Result,
    base::{job::Job, lists::Lists},
    kernels::{
        Isa, float,
        int8::{Lane, TILE},
    },
};
use rayon::prelude::*;

/// Searches that share one pass over the heads.
pub const GROUP: usize = 16 * TILE;

/// Survivors wait until there are this many, so that their cache misses overlap.
const PENDING: usize = 32;
/// Slots bounded at a time, which keeps the buffers small.
const CHUNK: usize = 512;

#[derive(Debug, Clone, Copy, Default)]
struct Candidate {
    slot: u32,
    bonus: f32,
    ceiling: f32,
}

/// One query's search. Its buffers are reused, so a warm one allocates nothing.
///
/// After [`Self::begin`], for each index: [`Self::offer`] any slots, [`scan`] for the others, and [`Self::settle`].
#[derive(Debug, Default)]
pub struct Search {
    /// The query, set by the caller before [`Self::begin`].
    pub vector: Vec<f32>,
    wanted: usize,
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
    pub fn begin(&mut self, isa: Isa, wanted: usize) {
        self.wanted = wanted;
        Index::encode(isa, &self.vector, &mut self.code);
        self.threshold.reset(wanted);
        self.candidates.clear();
        self.pending.clear();
        self.hits.clear();
    }

    /// Considers distinct slots, each scored as its dot product plus its bonus (zero if `bonuses` is empty).
    pub fn offer(&mut self, isa: Isa, index: &Index, slots: &[u32], bonuses: &[f32]) {
        const NONE: &[f32] = &[0.0; CHUNK];
        for (slots, bonuses) in slots.chunks(CHUNK).zip(bonuses.chunks(CHUNK).chain(std::iter::repeat(NONE))) {
            let known = self.threshold.floors.len();
            self.threshold.floors.resize(known + slots.len(), 0.0);
            self.floats.resize(slots.len(), 0.0);
            let bounds = index.bounds(isa, &self.code, slots, &mut self.sums).zip(bonuses);
            let places = self.threshold.floors[known..].iter_mut().zip(&mut self.floats);
            // Rounding is monotonic, so adding the bonus as the score does keeps both bounds true.
            for ((floor, ceiling), ((low, high), bonus)) in places.zip(bounds) {
                (*floor, *ceiling) = (low + bonus, high + bonus);
            }
            self.threshold.raise();
            // Whether one stays is unpredictable, so each is written, and only the count depends on it.
            let (threshold, mut count) = (self.threshold.value, self.candidates.len());
            self.candidates.resize(count + slots.len(), Candidate::default());
            let candidates = &mut self.candidates[..];
            for ((&slot, &bonus), &ceiling) in slots.iter().zip(bonuses).zip(&self.floats) {
                candidates[count] = Candidate { slot, bonus, ceiling };
                count += usize::from(ceiling >= threshold);
            }
            self.candidates.truncate(count);
            if self.candidates.len() > CHUNK + 8 * self.wanted {
                self.settle(index);
            }
        }
    }

    fn flush(&mut self, isa: Isa, index: &Index) {
        let mut pending = std::mem::take(&mut self.pending);
        self.offer(isa, index, &pending, &[]);
        pending.clear();
        self.pending = pending;
    }

    /// The third stage: scores what is left of `index` exactly.
    pub fn settle(&mut self, index: &Index) {
        let threshold = self.threshold.value;
        retain(&mut self.candidates, |candidate| candidate.ceiling >= threshold);
        let vector = |candidate: &Candidate| index.vectors().row(candidate.slot as usize);
        const AHEAD: usize = 4;
        self.candidates.iter().take(AHEAD).for_each(|candidate| float::prefetch(vector(candidate)));
        for (at, candidate) in self.candidates.iter().enumerate() {
            self.candidates.get(at + AHEAD).inspect(|later| float::prefetch(vector(later)));
            let score = float::score(&self.vector, vector(candidate)) + candidate.bonus;
            self.hits.push(Hit { row: index.row(candidate.slot), score });
        }
        self.candidates.clear();
        Hit::sort(&mut self.hits);
        self.hits.truncate(self.wanted);
        self.threshold.reset(self.wanted);
        self.threshold.floors.extend(self.hits.iter().map(|hit| hit.score));
        self.threshold.value = self.hits.get(self.wanted - 1).map_or(threshold, |last| last.score);
    }

    /// The best items settled so far, best first.
    pub fn hits(&self) -> &[Hit] {
        &self.hits
    }
}

impl AsMut<Search> for Search {
    fn as_mut(&mut self) -> &mut Search {
        self
    }
}

/// Offers each search every slot of `index` that could enter its result and that `admits` lets in.
pub fn scan<S: AsMut<Search>>(isa: Isa, index: &Index, searches: &mut [S], admits: impl Fn(&S, usize, u32) -> bool) {
    for search in searches.iter_mut().map(S::as_mut) {
        let head = index.head_of(&search.vector, &mut search.floats);
        index.encode_head(isa, head, float::peak(head), &mut search.head);
        search.finished = false;
    }
    for (at, span) in index.digest().spans.iter().enumerate() {
        let (mut next, mut any) = (0, false);
        loop {
            let (mut members, mut lanes, mut count) = ([0; TILE], [Lane::default(); TILE], 0);
            for (member, search) in searches.iter_mut().enumerate().skip(next) {
                let search = search.as_mut();
                next = member + 1;
                search.finished |= search.code.fit.length * span.reach + UNDERFLOW < search.threshold.value;
                if !search.finished {
                    lanes[count] = search.head.lane(search.head.fit.limits(span.fit)(search.threshold.value));
                    members[count] = member;
                    count += 1;
                    if count == TILE {
                        break;
                    }
                }
            }
            if count == 0 {
                break;
            }
            any = true;
            let (masks, slots) = (index.scan(isa, at, &lanes[..count], None), index.slots(at));
            for (lane, &member) in members[..count].iter().enumerate() {
                let search = &mut searches[member];
                index.survivors(at, &masks, lane, |item| {
                    if admits(search, member, slots[item]) {
                        search.as_mut().pending.push(slots[item]);
                    }
                });
                if search.as_mut().pending.len() >= PENDING {
                    search.as_mut().flush(isa, index);
                }
            }
        }
        if !any {
            break;
        }
    }
    searches.iter_mut().for_each(|search| search.as_mut().flush(isa, index));
}

/// The `wanted(query)` best rows for each query among those that `admits(query, row)` lets in, on all threads.
pub fn each(
    isa: Isa,
    index: &Index,
    queries: &Matrix,
    wanted: impl Fn(usize) -> usize + Sync,
    admits: impl Fn(usize, u32) -> bool + Sync,
    job: &Job,
) -> Result<Lists<Hit>> {
    let asked: Vec<usize> = (0..queries.rows()).filter(|&query| wanted(query) > 0).collect();
    let of_group = |searches: &mut Vec<Search>, group: &[usize]| {
        job.check()?;
        searches.resize_with(group.len(), Search::default);
        for (search, &query) in searches.iter_mut().zip(group) {
            queries.row(query).clone_into(&mut search.vector);
            search.begin(isa, wanted(query));
        }
        scan(isa, index, searches, |_, member, slot| admits(group[member], index.row(slot)));
        searches.iter_mut().for_each(|search| search.settle(index));
        let found = searches.iter().zip(group);
        Ok(found.flat_map(|(search, &query)| search.hits.iter().map(move |&hit| (query as u32, hit))).collect())
    };
    let found = asked.par_chunks(GROUP).map_init(Vec::new, of_group).collect::<Result<Vec<Vec<_>>>>()?;
    Lists::group(queries.rows(), found.iter().flatten().copied())
}

//! Every item's nearest others. Similarity is symmetric, so each pair is scanned once and offered to both ends.

use super::{
    Hit, Index,
    code::{Code, Fit},
    index::{self, SPAN},
};
use crate::{
    Result,
    base::{job::Job, lists::Lists, memory},
    kernels::{Isa, float, int8::TILE},
};
use rayon::prelude::*;
use std::{
    ops::Range,
    sync::{
        Mutex, PoisonError,
        atomic::{AtomicU32, AtomicUsize, Ordering::Relaxed},
    },
};

/// The best others found so far for each row. The result doesn't depend on the order of the offers.
pub struct Nearest {
    wanted: usize,
    lists: Vec<Mutex<Vec<Hit>>>,
    /// The bits of each full list's last score.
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
    fn threshold(&self, row: u32) -> f32 {
        f32::from_bits(self.thresholds[row as usize].load(Relaxed))
    }

    /// Offering the same hit again changes nothing.
    #[inline]
    pub fn offer(&self, row: u32, other: Hit) {
        if other.score >= self.threshold(row) {
            let mut list = self.lists[row as usize].lock().unwrap_or_else(PoisonError::into_inner);
            let at = list.iter().filter(|known| Hit::best_first(known, &other).is_lt()).count();
            if list.get(at).is_none_or(|known| known.row != other.row) {
                list.insert(at, other);
            }
            list.truncate(self.wanted);
            if let Some(last) = list.get(self.wanted - 1) {
                self.thresholds[row as usize].store(last.score.to_bits(), Relaxed);
            }
        }
    }

    /// Offers every pair within `index` and, if there are `others`, every pair between the two.
    pub fn search(&self, isa: Isa, index: &Index, others: Option<&Index>, job: &Job) -> Result<()> {
        let (spans, other_spans) = (index.digest().spans.len(), others.map_or(0, |others| others.digest().spans.len()));
        // Pairs within spans come first, so that every row has a threshold before the long scans.
        (0..spans).into_par_iter().try_for_each(|span| self.scan(isa, (index, span), index, span..span + 1, job))?;
        let (done, total) = (AtomicUsize::new(0), spans * spans.saturating_sub(1) / 2 + spans * other_spans);
        (0..spans).par_bridge().try_for_each(|span| {
            self.scan(isa, (index, span), index, span + 1..spans, job)?;
            others.map_or(Ok(()), |others| self.scan(isa, (index, span), others, 0..other_spans, job))?;
            let scanned = spans - span - 1 + other_spans;
            job.phase("neighbours", done.fetch_add(scanned, Relaxed) + scanned, total)
        })
    }

    fn scan(
        &self,
        isa: Isa,
        (source, own): (&Index, usize),
        target: &Index,
        spans: Range<usize>,
        job: &Job,
    ) -> Result<()> {
        let queries = source.slots(own);
        let vectors = source.vectors().select(queries)?;
        let mut codes: Vec<[Code; 2]> = queries.iter().map(|_| Default::default()).collect();
        vectors.iter().zip(&mut codes).for_each(|(vector, [whole, _])| Index::encode(isa, vector, whole));
        // One scale for all these queries makes each target's threshold one integer too.
        let heads = index::heads_of(vectors, &target.digest().axes)?;
        let peak = float::peak(heads.values());
        heads.iter().zip(&mut codes).for_each(|(head, [_, code])| target.encode_head(isa, head, peak, code));
        let fit = codes.iter().fold(Fit::default(), |fit, [_, head]| fit.join(head.fit));

        let (mut slots, mut sums, mut lanes) = (Vec::new(), Vec::new(), Vec::new());
        for span in spans {
            job.check()?;
            let (items, limit) = (target.slots(span), fit.limits(target.digest().spans[span].fit));
            let mut item_limits = [i32::MAX; SPAN];
            item_limits.iter_mut().zip(items).for_each(|(own, &slot)| *own = limit(self.threshold(target.row(slot))));
            let within = span == own && std::ptr::eq(source, target);
            for (tile, (queries, codes)) in queries.chunks(TILE).zip(codes.chunks(TILE)).enumerate() {
                lanes.clear();
                lanes.extend(
                    queries
                        .iter()
                        .zip(codes)
                        .map(|(&slot, [_, head])| head.lane(limit(self.threshold(source.row(slot))))),
                );
                let masks = target.scan(isa, span, &lanes, Some(&item_limits));
                for (lane, (&query, [whole, _])) in queries.iter().zip(codes).enumerate() {
                    slots.clear();
                    let first = if within { tile * TILE + lane + 1 } else { 0 };
                    target.survivors(span, &masks, lane, |item| slots.extend((item >= first).then(|| items[item])));
                    if slots.is_empty() {
                        continue;
                    }
                    let (row, vector) = (source.row(query), source.vectors().row(query as usize));
                    for (&slot, (_, ceiling)) in slots.iter().zip(target.bounds(isa, whole, &slots, &mut sums)) {
                        let other = target.row(slot);
                        if ceiling >= self.threshold(row).min(self.threshold(other)) {
                            let score = float::score(vector, target.vectors().row(slot as usize));
                            self.offer(row, Hit { row: other, score });
                            self.offer(other, Hit { row, score });
                        }
                    }
                }
            }
        }
        Ok(())
    }

    /// Each row's others, best first.
    pub fn into_lists(self) -> Result<Lists<Hit>> {
        let mut all = Lists::default();
        self.lists
            .into_iter()
            .try_for_each(|list| all.push(&list.into_inner().unwrap_or_else(PoisonError::into_inner)))?;
        Ok(all)
    }
}

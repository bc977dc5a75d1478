//! Every item's nearest others. Similarity is symmetric, so each pair is scanned once and offered to both ends.

use super::{
    Hit, Index, Nearest,
    code::{Code, Fit},
    digest::SPAN,
    head,
};
use crate::{
    Result,
    base::job::Job,
    kernels::{Isa, float, int8::TILE},
};
use rayon::prelude::*;
use std::{
    ops::Range,
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
};

impl Nearest {
    /// Offers every pair within `index` and, if there are `others`, every pair between the two.
    pub fn search(&self, index: &Index, others: Option<&Index>, job: &Job) -> Result<()> {
        let isa = job.settings.isa()?;
        let scan = |span: usize, target: &Index, spans: Range<usize>| {
            PairSearch::new(self, isa, index, index.slots(span), target)?.run_all(spans, job)
        };
        let spans = index.digest().spans.len();
        let other_spans = others.map_or(0, |others| others.digest().spans.len());
        self.search_within_spans(index, job)?;

        let total = spans * spans.saturating_sub(1) / 2 + spans * other_spans;
        let done = AtomicUsize::new(0);
        (0..spans).par_bridge().try_for_each(|span| {
            scan(span, index, span + 1..spans)?;
            if let Some(others) = others {
                scan(span, others, 0..other_spans)?;
            }
            let scanned = spans - span - 1 + other_spans;
            job.phase("neighbours", done.fetch_add(scanned, Relaxed) + scanned, total)
        })
    }

    /// These pairs come first, so that every row has a threshold before the long scans.
    pub(super) fn search_within_spans(&self, index: &Index, job: &Job) -> Result<()> {
        let isa = job.settings.isa()?;
        (0..index.digest().spans.len()).into_par_iter().try_for_each(|span| {
            let search = PairSearch::new(self, isa, index, index.slots(span), index)?;
            PairSearch { is_within_a_span: true, ..search }.run_all(span..span + 1, job)
        })
    }
}

/// An item as a query.
#[derive(Default)]
struct Encoded {
    slot: u32,
    whole: Code,
    head: Code,
}

/// Some items of `source`, as queries to `target`.
pub(super) struct PairSearch<'a> {
    nearest: &'a Nearest,
    isa: Isa,
    source: &'a Index,
    /// Whether the queries are the very items that are scanned, in their order.
    is_within_a_span: bool,
    target: &'a Index,
    queries: Vec<Encoded>,
    /// Holds for all the queries' heads.
    fit: Fit,
}

impl<'a> PairSearch<'a> {
    pub fn new(nearest: &'a Nearest, isa: Isa, source: &'a Index, slots: &[u32], target: &'a Index) -> Result<Self> {
        let heads = head::of_vectors(source.vectors().select(slots)?, &target.digest().axes)?;
        // One scale for all these queries makes each target's threshold one integer too.
        let peak = float::peak(heads.values());
        let mut queries = Vec::new();
        let mut fit = Fit::default();
        for (&slot, head) in slots.iter().zip(heads.iter()) {
            let mut query = Encoded { slot, ..Encoded::default() };
            Index::encode(isa, source.vectors().row(slot as usize), &mut query.whole);
            target.encode_head(isa, head, peak, &mut query.head);
            fit = fit.join(query.head.fit);
            queries.push(query);
        }
        Ok(Self { nearest, isa, source, is_within_a_span: false, target, queries, fit })
    }

    fn run_all(&self, spans: Range<usize>, job: &Job) -> Result<()> {
        let all: Vec<u32> = (0..self.queries.len() as u32).collect();
        self.run(&all, spans, job)
    }

    /// Scans `spans` for the queries at the `chosen` positions.
    pub fn run(&self, chosen: &[u32], spans: Range<usize>, job: &Job) -> Result<()> {
        let Self { nearest, source, target, .. } = self;
        let mut lanes = Vec::new();
        let mut survivors = Vec::new();
        let mut sums = Vec::new();
        for span in spans {
            job.check()?;
            let items = target.slots(span);
            let limit = self.fit.limits(target.digest().spans[span].fit);
            let mut item_limits = [i32::MAX; SPAN];
            for (item_limit, &slot) in item_limits.iter_mut().zip(items) {
                *item_limit = limit(nearest.threshold(target.row(slot)).into());
            }
            for (tile, positions) in chosen.chunks(TILE).enumerate() {
                let queries = positions.iter().map(|&position| &self.queries[position as usize]);
                lanes.clear();
                for query in queries.clone() {
                    lanes.push(query.head.lane(limit(nearest.threshold(source.row(query.slot)).into())));
                }
                let masks = target.scan(self.isa, span, &lanes, Some(&item_limits));
                for (lane, query) in queries.enumerate() {
                    // Within one span, each pair is taken from its earlier item only.
                    let first = if self.is_within_a_span { tile * TILE + lane + 1 } else { 0 };
                    survivors.clear();
                    target.survivors(span, &masks, lane, |item| {
                        if item >= first {
                            survivors.push(items[item]);
                        }
                    });
                    if !survivors.is_empty() {
                        self.offer(query, &survivors, &mut sums);
                    }
                }
            }
        }
        Ok(())
    }

    /// The second and third stages.
    fn offer(&self, query: &Encoded, slots: &[u32], sums: &mut Vec<i32>) {
        let Self { nearest, source, target, .. } = self;
        let row = source.row(query.slot);
        let vector = source.vectors().row(query.slot as usize);
        for (&slot, (_, ceiling)) in slots.iter().zip(target.bounds(self.isa, &query.whole, slots, sums)) {
            let other = target.row(slot);
            if other != row && ceiling >= nearest.threshold(row).min(nearest.threshold(other)) {
                let score = float::score(vector, target.vectors().row(slot as usize));
                nearest.offer(row, Hit { row: other, score });
                nearest.offer(other, Hit { row, score });
            }
        }
    }
}

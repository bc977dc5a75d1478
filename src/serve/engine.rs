//! Top-N and scoring, for one query or many.

use super::{
    Answer, Model, Outcome, Query, Scratch,
    filter::Filters,
    scratch::{Evidence, QueryState},
};
use crate::{
    IdList, Options, Result,
    base::{job::Job, limits},
    data::catalog::ABSENT,
    ensure, error,
    kernels::float,
    model::artifact::Location,
    search::{self, GROUP, Hit},
};
use rayon::prelude::*;
use std::sync::atomic::{AtomicUsize, Ordering};

/// What is left to do for a query after its preparation.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Work {
    /// Its offers, and a scan for everything else.
    Scan,
    /// Its offers are all that is eligible.
    Offers,
    /// Its hits are in `popular`.
    Done,
}

impl Model {
    /// The best `n` eligible items: exactly what scoring every item would give.
    pub fn topn<'a>(&'a self, query: &Query, n: usize, scratch: &'a mut Scratch) -> Result<Answer<'a>> {
        let Scratch { slates, evidence } = scratch;
        if slates.is_empty() {
            slates.push(QueryState::default());
        }
        let work = self.prepare(query, n, &mut slates[0], evidence)?;
        self.search(&mut slates[..usize::from(work != Work::Done)], usize::from(work == Work::Scan), |_| query);
        Ok(self.answer(query, work, &mut slates[0], evidence))
    }

    /// Runs `work` with one of the model's own scratches, for callers that keep none.
    pub fn with_scratch<T>(&self, work: impl FnOnce(&mut Scratch) -> T) -> T {
        self.spares.lend(work)
    }

    /// [`Self::topn`] without a scratch of your own, returning only the hits.
    pub fn recommend(&self, query: &Query, n: usize) -> Result<Vec<Hit>> {
        self.with_scratch(|scratch| Ok(self.topn(query, n, scratch)?.hits.to_vec()))
    }

    /// Answers a query for each of `outputs`, on many threads. `ask` gives the query and N for a position, and
    /// `deliver` stores its answer or error; an error that it returns ends the batch.
    pub fn topn_batch<'q, T: Send>(
        &self,
        outputs: &mut [T],
        options: &Options,
        ask: impl Fn(usize) -> (Query<'q>, usize) + Sync,
        deliver: impl Fn(&mut T, Result<Answer>) -> Result<()> + Sync,
    ) -> Result<()> {
        Job::run(options, |job| self.topn_each(outputs, job, &ask, &deliver))
    }

    pub(crate) fn topn_each<'q, T: Send>(
        &self,
        outputs: &mut [T],
        job: &Job,
        ask: impl Fn(usize) -> (Query<'q>, usize) + Sync,
        deliver: impl Fn(&mut T, Result<Answer>) -> Result<()> + Sync,
    ) -> Result<()> {
        let (total, done) = (outputs.len(), AtomicUsize::new(0));
        let size = total.div_ceil(rayon::current_num_threads()).clamp(1, GROUP);
        outputs.par_chunks_mut(size).enumerate().try_for_each(|(group, outputs)| {
            let asked: Vec<_> = (0..outputs.len()).map(|member| ask(group * size + member)).collect();
            self.with_scratch(|scratch| {
                self.topn_group(&asked, scratch, |member, answer| deliver(&mut outputs[member], answer))
            })?;
            let finished = done.fetch_add(outputs.len(), Ordering::Relaxed) + outputs.len();
            if group % 64 == 0 || finished == total { job.phase("recommending", finished, total) } else { job.check() }
        })
    }

    fn topn_group(
        &self,
        asked: &[(Query, usize)],
        scratch: &mut Scratch,
        mut deliver: impl FnMut(usize, Result<Answer>) -> Result<()>,
    ) -> Result<()> {
        let Scratch { slates, evidence } = scratch;
        slates.resize_with(slates.len().max(asked.len()), QueryState::default);
        // Looking all the users up at once overlaps their cache misses.
        let users = &self.artifact.trained.users;
        for row in asked.iter().filter_map(|(query, _)| users.ids.row(query.user?)) {
            float::prefetch(&users.vectors.row(row as usize)[..1]);
            float::prefetch(users.histories.get(row as usize).get(..1).unwrap_or_default());
        }
        // Slates that need a scan gather at the front, then those with offers only; the others are answered at once.
        let (mut scanning, mut searching) = (0, 0);
        for (member, (query, n)) in asked.iter().enumerate() {
            slates[searching].member = member;
            match self.prepare(query, *n, &mut slates[searching], evidence) {
                Err(error) => deliver(member, Err(error))?,
                Ok(Work::Done) => {
                    deliver(member, Ok(self.answer(query, Work::Done, &mut slates[searching], evidence)))?
                }
                Ok(work) => {
                    if work == Work::Scan {
                        if scanning < searching {
                            slates.swap(scanning, searching);
                        }
                        scanning += 1;
                    }
                    searching += 1;
                }
            }
        }
        self.search(&mut slates[..searching], scanning, |slate| &asked[slate.member].0);
        slates[..searching].iter_mut().try_for_each(|slate| {
            deliver(slate.member, Ok(self.answer(&asked[slate.member].0, Work::Scan, slate, evidence)))
        })
    }

    /// The rows of a list's known items; the others are counted.
    fn known_rows<'a>(&'a self, list: IdList<'a>, unknown: &'a mut usize) -> impl Iterator<Item = u32> {
        list.iter().filter_map(|id| {
            let row = self.artifact.item_row(id);
            *unknown += usize::from(row.is_none());
            row
        })
    }

    fn prepare(&self, query: &Query, n: usize, slate: &mut QueryState, evidence: &mut Evidence) -> Result<Work> {
        let (filters, items, wanted) = (Filters(query.filters), self.item_count(), n.saturating_add(query.offset));
        ensure!(wanted <= limits::HITS, Limit, "N plus the offset is {wanted}; the limit is {}", limits::HITS);
        filters.check(self)?;
        self.find_taste(query, slate)?;
        let QueryState { search, history, marks, offers, popular, outcome, .. } = slate;
        marks.reset(items)?;
        if !query.include_seen || query.like.is_some() {
            marks.extend(history.iter().copied());
        }
        query.exclude.inspect(|&list| _ = marks.extend(self.known_rows(list, &mut outcome.unknown_excluded)));
        evidence.gather(&self.artifact, history)?;
        let passing = |row: &u32| filters.pass(*row);
        let (work, rows) = if let Some(list) = query.candidates {
            (Work::Offers, marks.extend(self.known_rows(list, &mut outcome.unknown_candidates).filter(passing)))
        } else if let Some(few) = filters.few_passing(items) {
            (Work::Offers, marks.extend(few))
        } else {
            // Evidence is never negative, so once these are offered, the dot product is the whole score of the rest.
            (Work::Scan, marks.extend_where(evidence.rows(), passing))
        };

        popular.clear();
        if n == 0 {
            return Ok(Work::Done);
        }
        if outcome.fallback {
            let popularity = &self.artifact.trained.popularity;
            popular.extend(rows.iter().map(|&row| popularity.hit(row)));
            if work == Work::Scan {
                let ranked = popularity.order.iter().copied().chain(popularity.order.len() as u32..items as u32);
                popular.extend(
                    ranked
                        .filter(|row| !marks.contains(*row) && passing(row))
                        .take(wanted)
                        .map(|row| popularity.hit(row)),
                );
            }
            Hit::keep_best(popular, wanted);
            Hit::sort(popular);
            return Ok(Work::Done);
        }

        search.begin(self.isa, wanted.min(items));
        let segments = self.artifact.segments.len();
        offers.resize_with(offers.len().max(segments), Default::default);
        for (slots, bonuses) in offers.iter_mut() {
            slots.clear();
            bonuses.clear();
        }
        if segments == 1 {
            offers[0].0.extend_from_slice(rows);
            offers[0].1.extend(rows.iter().map(|&row| evidence.of(row)));
        } else {
            for &row in rows {
                let Location { segment, slot } = self.artifact.place(row);
                offers[segment as usize].0.push(slot);
                offers[segment as usize].1.push(evidence.of(row));
            }
        }
        Ok(work)
    }

    /// Runs the slates' searches. The first `scanning` of them need a scan.
    fn search<'q>(&self, slates: &mut [QueryState], scanning: usize, query_of: impl Fn(&QueryState) -> &'q Query<'q>) {
        for (at, segment) in self.artifact.segments.iter().enumerate() {
            let index = &segment.index;
            for QueryState { search, offers, .. } in slates.iter_mut() {
                search.offer(self.isa, index, &offers[at].0, &offers[at].1);
            }
            search::scan(self.isa, index, &mut slates[..scanning], |slate, _, slot| {
                let row = segment.row(slot);
                !slate.marks.contains(row)
                    && Filters(query_of(slate).filters).pass(row)
                    && self.artifact.is_current(Location { segment: at as u32, slot }, row)
            });
            slates.iter_mut().for_each(|slate| slate.search.settle(index));
        }
    }

    fn answer<'a>(
        &'a self,
        query: &Query,
        work: Work,
        slate: &'a mut QueryState,
        evidence: &'a mut Evidence,
    ) -> Answer<'a> {
        let QueryState { search, history, popular, reasons, outcome, .. } = slate;
        let hits = if work == Work::Done { popular } else { search.hits() };
        Answer {
            hits: hits.get(query.offset..).unwrap_or_default(),
            outcome: *outcome,
            model: self,
            history,
            evidence,
            reasons,
        }
    }

    /// Writes the score of each of the query's candidates, in their order, and NaN for an unknown one.
    ///
    /// The scores are those of [`Self::topn`]. Nothing is filtered, so `exclude`, `filters` and `offset` must be unset.
    pub fn score(&self, query: &Query, scores: &mut [f32], scratch: &mut Scratch) -> Result<Outcome> {
        let candidates = query.candidates.ok_or_else(|| error!(InvalidArgument, "scoring needs candidates"))?;
        ensure!(
            scores.len() >= candidates.len(),
            InvalidArgument,
            "there are {} candidates but room for {} scores",
            candidates.len(),
            scores.len()
        );
        let unfiltered = query.exclude.is_none() && query.filters.is_empty() && query.offset == 0;
        ensure!(unfiltered, InvalidArgument, "scoring filters nothing, so it takes no exclusions, filters or offset");
        let Scratch { slates, evidence } = scratch;
        slates.resize_with(slates.len().max(1), QueryState::default);
        self.find_taste(query, &mut slates[0])?;
        let QueryState { search, history, popular: rows, outcome, .. } = &mut slates[0];
        evidence.gather(&self.artifact, history)?;
        rows.clear();
        rows.try_reserve(candidates.len())?;
        rows.extend(candidates.iter().map(|id| Hit { row: self.artifact.item_row(id).unwrap_or(ABSENT), score: 0.0 }));
        const AHEAD: usize = 6;
        for (at, (score, &Hit { row, .. })) in scores.iter_mut().zip(rows.iter()).enumerate() {
            rows.get(at + AHEAD)
                .filter(|later| later.row != ABSENT)
                .inspect(|later| float::prefetch(self.artifact.vector(later.row)));
            outcome.unknown_candidates += usize::from(row == ABSENT);
            *score = match row {
                ABSENT => f32::NAN,
                _ if outcome.fallback => self.artifact.trained.popularity.hit(row).score,
                _ => float::score(&search.vector, self.artifact.vector(row)) + evidence.of(row),
            };
        }
        Ok(*outcome)
    }
}

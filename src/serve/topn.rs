//! The best N items for one query: preparing it, searching, and answering.

use super::{
    Answer, Model, Query, Scratch,
    link_sums::LinkSums,
    row_set::RowSet,
    scratch::{Offers, QueryState},
    selection::Selection,
};
use crate::{
    IdList, Result,
    base::{limits, memory},
    ensure,
    model::artifact::{LinkTable, Location},
    search::{self, Hit},
};

/// What is left to do for a query after its preparation.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Work {
    /// Its offers, and a scan for everything else.
    Scan,
    /// Its offers are all that is eligible.
    Offers,
    /// Its hits are listed already.
    Done,
}

impl Model {
    /// The best `n` eligible items: exactly what scoring every item would give.
    pub fn topn<'a>(&'a self, query: &Query, n: usize, scratch: &'a mut Scratch) -> Result<Answer<'a>> {
        scratch.make_room(1);
        let Scratch { states, link_sums } = scratch;
        let work = self.prepare(query, n, &mut states[0], link_sums)?;
        if work != Work::Done {
            let scanning = usize::from(work == Work::Scan);
            self.search(&mut states[..1], scanning);
        }
        Ok(self.answer(query, work, &mut states[0], link_sums))
    }

    /// [`Self::topn`] without a scratch of your own, returning only the hits.
    pub fn recommend(&self, query: &Query, n: usize) -> Result<Vec<Hit>> {
        self.with_scratch(|scratch| memory::copy(self.topn(query, n, scratch)?.hits))
    }

    pub(super) fn prepare(
        &self,
        query: &Query,
        n: usize,
        state: &mut QueryState,
        link_sums: &mut LinkSums,
    ) -> Result<Work> {
        let wanted = n.saturating_add(query.offset);
        ensure!(wanted <= limits::HITS, Limit, "N plus the offset is {wanted}; the limit is {}", limits::HITS);
        state.selection.bind(query, &self.artifact)?;
        self.find_profile(query, state)?;
        link_sums.gather(&self.artifact, &state.history, query.link_table())?;
        if ranks_seen(query) {
            self.score_repeats(state, link_sums)?;
        }
        self.skip_ineligible(query, state)?;
        let ineligible = state.skipped.members().len();
        let work = self.choose_offers(query, state, link_sums)?;

        state.listed.clear();
        let wanted = wanted.min(self.item_count()).min(state.selection.capacity());
        if n == 0 || wanted == 0 {
            return Ok(Work::Done);
        }
        if state.outcome.fallback {
            self.list_fallback(state, ineligible, work, wanted)?;
            return Ok(Work::Done);
        }
        self.sort_into_segments(&state.skipped.members()[ineligible..], link_sums, &mut state.offers)?;
        state.search.reserve(wanted, self.item_count())?;
        state.search.begin(self.isa, wanted, state.selection.shaping());
        Ok(work)
    }

    fn skip_ineligible(&self, query: &Query, state: &mut QueryState) -> Result<()> {
        state.skipped.reset(self.item_count())?;
        state.skipped.reserve(state.history.items.len() + query.exclude.map_or(0, IdList::len))?;
        if !ranks_seen(query) {
            for item in &state.history.items {
                state.skipped.insert(item.row);
            }
        }
        if query.buy_again {
            state.chosen.reset(self.item_count())?;
            state.chosen.reserve(state.history.items.len())?;
            for item in state.history.chosen() {
                state.chosen.insert(item.row);
            }
        }
        if let Some(excluded) = query.exclude {
            state.outcome.unknown_excluded = self.insert_known(excluded, |_| true, &mut state.skipped);
        }
        Ok(())
    }

    /// Adds to `skipped` the rows that are offered to the search one by one.
    fn choose_offers(&self, query: &Query, state: &mut QueryState, link_sums: &LinkSums) -> Result<Work> {
        let selection = &state.selection;
        if let Some(candidates) = query.candidates {
            state.skipped.reserve(candidates.len())?;
            let passes = |row| selection.passes(row) && (!query.buy_again || state.chosen.contains(row));
            state.outcome.unknown_candidates = self.insert_known(candidates, passes, &mut state.skipped);
            return Ok(Work::Offers);
        }
        if query.buy_again {
            state.skipped.reserve(state.chosen.members().len())?;
            state.skipped.insert_where(state.chosen.members(), |row| selection.passes(row));
            return Ok(Work::Offers);
        }
        if selection.passes_few(self.item_count()) {
            state.skipped.reserve(Selection::few_of(self.item_count()))?;
            // Unlike `for`, this runs the nested iterators as nested loops.
            selection.passing_rows(self.item_count()).for_each(|row| state.skipped.insert(row));
            return Ok(Work::Offers);
        }
        // Once the items with evidence are offered, the index alone gives the whole score of the rest.
        state.skipped.reserve(link_sums.rows().len() + selection.raised_rows().len())?;
        state.skipped.insert_where(link_sums.rows(), |row| selection.passes(row));
        state.skipped.insert_where(selection.raised_rows(), |row| selection.passes(row));
        if query.like.is_some() {
            // Items that share its users mostly have similar vectors, so these raise the threshold before the scan.
            for item in &state.history.items {
                self.artifact.links(
                    LinkTable::Evidence,
                    item.row,
                    |count| count,
                    |links| {
                        for link in links.iter().filter(|link| selection.passes(link.row)) {
                            state.skipped.insert(link.row);
                        }
                    },
                );
            }
        }
        Ok(Work::Scan)
    }

    /// Inserts the known items that pass, and counts the unknown ones.
    fn insert_known(&self, items: IdList, passes: impl Fn(u32) -> bool, rows: &mut RowSet) -> usize {
        let mut unknown = 0;
        for id in items.iter() {
            match self.artifact.item_row(id) {
                Some(row) if passes(row) => rows.insert(row),
                Some(_) => {}
                None => unknown += 1,
            }
        }
        unknown
    }

    fn sort_into_segments(&self, rows: &[u32], link_sums: &LinkSums, offers: &mut Vec<Offers>) -> Result<()> {
        let segments = self.artifact.segments.len();
        offers.resize_with(offers.len().max(segments), Offers::default);
        for (offers, segment) in offers.iter_mut().zip(&self.artifact.segments) {
            let most = rows.len().min(segment.index.len());
            offers.slots.clear();
            offers.slots.try_reserve(most)?;
            offers.bonuses.clear();
            offers.bonuses.try_reserve(most)?;
        }
        if segments == 1 {
            offers[0].slots.extend_from_slice(rows);
            offers[0].bonuses.extend(rows.iter().map(|&row| link_sums.of(row)));
            return Ok(());
        }
        for &row in rows {
            let Location { segment, slot } = self.artifact.locate(row);
            offers[segment as usize].slots.push(slot);
            offers[segment as usize].bonuses.push(link_sums.of(row));
        }
        Ok(())
    }

    /// Runs the prepared searches. The first `scanning` of them need a scan.
    pub(super) fn search(&self, states: &mut [QueryState], scanning: usize) {
        for (number, segment) in self.artifact.segments.iter().enumerate() {
            let index = &segment.index;
            for QueryState { search, offers, .. } in states.iter_mut() {
                search.offer(self.isa, index, &offers[number].slots, &offers[number].bonuses);
            }
            search::scan(self.isa, index, &mut states[..scanning], |state, _, slot| {
                let row = segment.row(slot);
                let location = Location { segment: number as u32, slot };
                !state.skipped.contains(row) && state.selection.passes(row) && self.artifact.is_current(location, row)
            });
            for state in states.iter_mut() {
                state.search.settle(index);
            }
        }
    }

    pub(super) fn answer<'a>(
        &'a self,
        query: &Query,
        work: Work,
        state: &'a mut QueryState,
        link_sums: &'a mut LinkSums,
    ) -> Answer<'a> {
        let hits = if work == Work::Done { &state.listed } else { state.search.hits() };
        Answer {
            hits: hits.get(query.offset..).unwrap_or_default(),
            outcome: state.outcome,
            artifact: &self.artifact,
            history: &state.history,
            link_sums,
            reasons: &mut state.reasons,
        }
    }
}

/// An item is never like itself.
fn ranks_seen(query: &Query) -> bool {
    (query.include_seen || query.buy_again) && query.like.is_none()
}

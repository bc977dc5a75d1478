//! Top-N and scoring.

use crate::{
    error::{TMLP_OK, status_of, tmlp_error, tmlp_status},
    ffi::{Growable, In, Lent, Out, guard},
    filter::tmlp_filter,
    ids::{TMLP_NO_ROW, tmlp_ids, tmlp_text},
    model::tmlp_model,
    options::tmlp_options,
};
use std::mem::offset_of;
use tmlp::{Answer, ErrorKind, Id, Model, Outcome, Query, Result, Scratch, base::memory, ensure, error};

/// The working memory of queries, to any model. With one, a warm query allocates nothing. One thread at a time.
pub struct tmlp_scratch(Scratch);

/// Lets items of the history be recommended.
pub const TMLP_INCLUDE_SEEN: u64 = 1;
/// Answers with the most popular items, instead of TMLP_NOT_FOUND, when nothing in the query is known.
pub const TMLP_FALLBACK: u64 = 2;

/// Whom to recommend for: set `user`, `history`, both, `like` or `vector`. The rest is optional. A list that is NULL is
/// absent, while one with count 0 is empty. Unknown items in a list are skipped and counted.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct tmlp_query {
    pub struct_size: usize,
    /// One id.
    pub user: In<tmlp_ids>,
    /// A session's items, or what `user` has chosen since training.
    pub history: In<tmlp_ids>,
    /// One item to find similar ones to. It is never among them.
    pub like: In<tmlp_ids>,
    pub exclude: In<tmlp_ids>,
    /// The only items that may be recommended.
    pub candidates: In<tmlp_ids>,
    pub scratch: Out<tmlp_scratch>,
    /// vector_width numbers, which must be tmlp_model_width.
    pub vector: In<f32>,
    pub vector_width: usize,
    /// An item must pass all of these.
    pub filters: In<In<tmlp_filter>>,
    pub filter_count: usize,
    /// The number of best hits to skip, for paging.
    pub offset: usize,
    /// TMLP_INCLUDE_SEEN and TMLP_FALLBACK, ORed.
    pub flags: u64,
}

/// Your columns, each NULL or `capacity` long, and what the call reports. It can be reused as it is.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct tmlp_result {
    pub struct_size: usize,
    /// N.
    pub capacity: usize,
    pub rows: Out<u32>,
    pub scores: Out<f32>,
    /// Out: the hits written, best first.
    pub count: usize,
    /// The hits' ids as integers; the call is TMLP_MISMATCH if one is not an integer.
    pub ids: Out<u64>,
    /// The hits' ids as text, which lasts as long as the model.
    pub names: Out<tmlp_text>,
    /// The row of the history item behind each hit, or TMLP_NO_ROW without a history.
    pub reasons: Out<u32>,
    /// Out: the unknown items of each list.
    pub unknown_history: usize,
    pub unknown_excluded: usize,
    pub unknown_candidates: usize,
    /// Out: 1 if the query named a user whom the model doesn't know.
    pub unknown_user: u32,
    /// Out: 1 if the hits are the most popular items. Their scores are then numbers of users.
    pub fallback: u32,
}

// SAFETY: it holds only integers and pointers.
unsafe impl Growable for tmlp_query {
    const SMALLEST: usize = offset_of!(Self, history);
}

// SAFETY: as above.
unsafe impl Growable for tmlp_result {
    const SMALLEST: usize = offset_of!(Self, ids);
}

impl tmlp_query {
    #[inline]
    fn view<'a>(&self) -> Result<Query<'a>> {
        ensure!(
            self.flags & !(TMLP_INCLUDE_SEEN | TMLP_FALLBACK) == 0,
            Unsupported,
            "query: flags has a bit that this version of tmlp doesn't know"
        );
        let has_vector = !self.vector.is_null() || self.vector_width > 0;
        Ok(Query {
            user: self.user.optional_id("user")?,
            history: self.history.optional_list("history")?,
            like: self.like.optional_id("like")?,
            vector: has_vector.then(|| self.vector.slice(self.vector_width, "vector")).transpose()?,
            exclude: self.exclude.optional_list("exclude")?,
            candidates: self.candidates.optional_list("candidates")?,
            filters: self.filters.cast().handles(self.filter_count, "filters")?,
            offset: self.offset,
            include_seen: self.flags & TMLP_INCLUDE_SEEN != 0,
            fallback: self.flags & TMLP_FALLBACK != 0,
        })
    }

    #[inline]
    fn with_scratch(&self, model: &Model, work: impl FnOnce(&mut Scratch) -> Result<()>) -> Result<()> {
        match self.scratch.column(1, "scratch")? {
            [own] => work(&mut own.0),
            _ => model.with_scratch(work),
        }
    }
}

/// A caller's result, checked.
struct Columns<'a> {
    place: Out<tmlp_result>,
    result: tmlp_result,
    rows: &'a mut [u32],
    scores: &'a mut [f32],
    ids: &'a mut [u64],
    names: &'a mut [tmlp_text],
    reasons: &'a mut [u32],
}

impl Columns<'_> {
    #[inline]
    fn new(place: Out<tmlp_result>) -> Result<Self> {
        let result @ tmlp_result { capacity, .. } = place.as_input().load("result")?;
        let (rows, scores) = (result.rows.column(capacity, "rows")?, result.scores.column(capacity, "scores")?);
        let (ids, names) = (result.ids.column(capacity, "ids")?, result.names.column(capacity, "names")?);
        ensure!(
            capacity == 0 || rows.len() + scores.len() + ids.len() + names.len() > 0,
            InvalidArgument,
            "result: rows, scores, ids and names are all NULL"
        );
        Ok(Self { place, result, rows, scores, ids, names, reasons: result.reasons.column(capacity, "reasons")? })
    }

    #[inline]
    fn fill(&mut self, model: &Model, mut answer: Answer) -> Result<()> {
        let (hits, id) = (answer.hits, |row| Id::Bytes(model.item_id(row).unwrap_or_default()));
        if let Some(hit) = hits.iter().take(self.ids.len()).find(|hit| id(hit.row).integer().is_none()) {
            return Err(error!(
                Mismatch,
                "the item \"{}\" has no integer id; ask for names instead of ids",
                id(hit.row)
            ));
        }
        if !self.reasons.is_empty() {
            self.reasons
                .iter_mut()
                .zip(answer.reasons()?)
                .for_each(|(place, reason)| *place = reason.unwrap_or(TMLP_NO_ROW));
        }
        self.rows.iter_mut().zip(hits).for_each(|(place, hit)| *place = hit.row);
        self.scores.iter_mut().zip(hits).for_each(|(place, hit)| *place = hit.score);
        self.ids.iter_mut().zip(hits).for_each(|(place, hit)| *place = id(hit.row).integer().unwrap_or_default());
        self.names.iter_mut().zip(hits).for_each(|(place, hit)| *place = model.item_id(hit.row).into());
        self.report(hits.len(), answer.outcome);
        Ok(())
    }

    #[inline]
    fn report(
        &self,
        count: usize,
        Outcome { fallback, unknown_user, unknown_history, unknown_excluded, unknown_candidates }: Outcome,
    ) {
        let (fallback, unknown_user) = (fallback.into(), unknown_user.into());
        let result = tmlp_result {
            count,
            fallback,
            unknown_user,
            unknown_history,
            unknown_excluded,
            unknown_candidates,
            ..self.result
        };
        self.place.store(&result, result.struct_size);
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn tmlp_scratch_new(out: Out<Out<tmlp_scratch>>, error: Out<Out<tmlp_error>>) -> tmlp_status {
    guard(error, || out.create(|| Ok(tmlp_scratch(Scratch::default()))))
}

#[unsafe(no_mangle)]
pub extern "C" fn tmlp_scratch_free(scratch: Out<tmlp_scratch>) {
    scratch.free();
}

/// Writes the best min(N, eligible) items: exactly what scoring every item would give, with ties to the lower row.
/// It runs on the caller's thread and never waits for a lock.
#[unsafe(no_mangle)]
pub extern "C" fn tmlp_topn(
    model: In<tmlp_model>,
    query: In<tmlp_query>,
    result: Out<tmlp_result>,
    error: Out<Out<tmlp_error>>,
) -> tmlp_status {
    guard(error, || {
        let (model, query, mut columns) = (&model.get("model")?.model, query.load("query")?, Columns::new(result)?);
        query.with_scratch(model, |scratch| {
            columns.fill(model, model.topn(&query.view()?, columns.result.capacity, scratch)?)
        })
    })
}

/// Re-ranks: writes to `scores` the score that tmlp_topn would give each of the query's candidates, in their order, and
/// NaN for an unknown one. Nothing is filtered, so exclude, filters and offset must be unset. Other columns are left alone.
#[unsafe(no_mangle)]
pub extern "C" fn tmlp_score(
    model: In<tmlp_model>,
    query: In<tmlp_query>,
    result: Out<tmlp_result>,
    error: Out<Out<tmlp_error>>,
) -> tmlp_status {
    guard(error, || {
        let (model, query, columns) = (&model.get("model")?.model, query.load("query")?, Columns::new(result)?);
        query.with_scratch(model, |scratch| {
            let query = query.view()?;
            let outcome = model.score(&query, columns.scores, scratch)?;
            columns.report(query.candidates.map_or(0, |list| list.len()), outcome);
            Ok(())
        })
    })
}

/// Answers `count` queries on many threads, several times faster for each than tmlp_topn. Their scratches are not used.
/// statuses[i] is what tmlp_topn would have returned for query i, such as TMLP_NOT_FOUND, and such a failure leaves only
/// that result alone. If the call is cancelled, some results have been written.
#[unsafe(no_mangle)]
pub extern "C" fn tmlp_topn_batch(
    model: In<tmlp_model>,
    queries: In<In<tmlp_query>>,
    results: In<Out<tmlp_result>>,
    statuses: Out<tmlp_status>,
    count: usize,
    options: In<tmlp_options>,
    error: Out<Out<tmlp_error>>,
) -> tmlp_status {
    guard(error, || {
        let (model, queries, results) =
            (&model.get("model")?.model, queries.slice(count, "queries")?, results.slice(count, "results")?);
        let (mut asked, mut outputs) = (memory::with_capacity(count)?, memory::with_capacity(count)?);
        for (at, ((query, &result), status)) in
            queries.iter().zip(results).zip(statuses.slice(count, "statuses")?).enumerate()
        {
            let checked = query.load("query").and_then(|query| Ok((query.view()?, Columns::new(result)?)));
            let (query, columns) = checked.map_err(|cause| cause.at(format_args!("query {at}")))?;
            asked.push((query, columns.result.capacity));
            outputs.push(Lent((columns, status)));
        }
        model.topn_batch(
            &mut outputs,
            &*options.or_defaults()?,
            |at| asked[at],
            |Lent((columns, status)), answer| {
                match answer.and_then(|answer| columns.fill(model, answer)) {
                    Err(cause) if cause.kind() == ErrorKind::NoMemory => return Err(cause),
                    outcome => **status = outcome.map_or_else(|cause| status_of(&cause), |()| TMLP_OK),
                }
                Ok(())
            },
        )
    })
}

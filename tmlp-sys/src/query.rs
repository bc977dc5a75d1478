//! Top-N and scoring.

use crate::{
    error::{status_of, tmlp_error, tmlp_status},
    ffi::{Growable, In, Out},
    filter::tmlp_filter,
    guard::guard,
    ids::tmlp_ids,
    model::tmlp_model,
    options::tmlp_options,
    result::{ResultWriter, tmlp_result},
    rules::tmlp_rules,
};
use std::mem::offset_of;
use tmlp::{Answer, ErrorKind, Filter, Model, Query, Result, Scratch, base::memory, ensure};

/// The working memory of queries, to any model. With one, a warm query allocates nothing. One thread at a time.
pub struct tmlp_scratch(Scratch);

/// Ranks the items of the history too, by how likely they are to be chosen again.
pub const TMLP_INCLUDE_SEEN: u64 = 1;
/// Answers with the trending items, instead of TMLP_NOT_FOUND, when nothing in the query is known.
pub const TMLP_FALLBACK: u64 = 2;
/// Ranks only the items that the user has chosen before.
pub const TMLP_BUY_AGAIN: u64 = 4;

const KNOWN_FLAGS: u64 = TMLP_INCLUDE_SEEN | TMLP_FALLBACK | TMLP_BUY_AGAIN;

/// Whom to recommend for: set `user`, `history`, both, `like` or `vector`. The rest is optional. A list that is NULL is
/// absent, while one with count 0 is empty. Unknown items in a list are skipped and counted.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct tmlp_query {
    pub struct_size: usize,
    /// One id.
    pub user: In<tmlp_ids>,
    /// A session's items, or what `user` has chosen since training, oldest first. Repeats count.
    pub history: In<tmlp_ids>,
    /// One item to find similar ones to. It is never among them. For what is bought together with it, use `history`.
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
    /// TMLP_INCLUDE_SEEN, TMLP_FALLBACK and TMLP_BUY_AGAIN, ORed.
    pub flags: u64,
    /// Each is absent, or has a value for each item of `history`, as in tmlp_interactions. Without times, the items are
    /// taken to be of just now.
    pub history_times: In<i64>,
    pub history_time_count: usize,
    pub history_amounts: In<f32>,
    pub history_amount_count: usize,
    pub history_kinds: In<tmlp_ids>,
    /// Conditions on attributes, caps and boosts.
    pub rules: In<tmlp_rules>,
}

// SAFETY: it holds only integers and pointers.
unsafe impl Growable for tmlp_query {
    const SMALLEST: usize = offset_of!(Self, history);
}

impl tmlp_query {
    /// Checks the query, and borrows the caller's lists.
    #[inline]
    fn view<'a>(&self) -> Result<Query<'a>> {
        ensure!(
            self.flags & !KNOWN_FLAGS == 0,
            Unsupported,
            "query: flags has a bit that this version of tmlp doesn't know"
        );
        Ok(Query {
            user: self.user.optional_id("user")?,
            history: self.history.optional_list("history")?,
            history_times: optional_array(self.history_times, self.history_time_count, "history_times")?,
            history_amounts: optional_array(self.history_amounts, self.history_amount_count, "history_amounts")?,
            history_kinds: self.history_kinds.optional_list("history_kinds")?,
            like: self.like.optional_id("like")?,
            vector: optional_array(self.vector, self.vector_width, "vector")?,
            exclude: self.exclude.optional_list("exclude")?,
            candidates: self.candidates.optional_list("candidates")?,
            filters: self.filters.cast::<In<Filter>>().handles(self.filter_count, "filters")?,
            rules: self.rules.optional("rules")?.map(|handle| &handle.0),
            offset: self.offset,
            include_seen: self.flags & TMLP_INCLUDE_SEEN != 0,
            buy_again: self.flags & TMLP_BUY_AGAIN != 0,
            fallback: self.flags & TMLP_FALLBACK != 0,
        })
    }

    /// Runs `work` with the caller's scratch, or else with one of the model's.
    #[inline]
    fn with_scratch(&self, model: &Model, work: impl FnOnce(&mut Scratch) -> Result<()>) -> Result<()> {
        match self.scratch.optional("scratch")? {
            Some(handle) => work(&mut handle.0),
            None => model.with_scratch(work),
        }
    }
}

/// A pointer without a count, or a count without a pointer, counts as an array, so that the mistake is reported.
#[inline]
fn optional_array<'a, T>(values: In<T>, count: usize, name: &str) -> Result<Option<&'a [T]>> {
    if values.is_null() && count == 0 {
        return Ok(None);
    }
    Ok(Some(values.slice(count, name)?))
}

/// Where the answer to one query of a batch goes.
struct BatchOutput<'a> {
    writer: ResultWriter<'a>,
    status: &'a mut tmlp_status,
}

// SAFETY: the pointers in it lead to one query's result and columns, which are plain memory, and to ids that the
// immutable model owns. The caller gives each query its own result, only one worker thread is given it, and
// `tmlp_topn_batch` joins its workers before the caller can touch the result again.
unsafe impl Send for BatchOutput<'_> {}

impl BatchOutput<'_> {
    /// A query's failure goes into its own status. Only running out of memory fails the whole batch.
    fn deliver(&mut self, model: &Model, answer: Result<Answer>) -> Result<()> {
        let outcome = match answer {
            Ok(answer) => self.writer.write_answer(model, answer),
            Err(cause) => Err(cause),
        };
        if let Err(cause) = &outcome
            && cause.kind() == ErrorKind::NoMemory
        {
            return outcome;
        }
        *self.status = status_of(&outcome);
        Ok(())
    }
}

/// Checks one query of a batch, and its result.
fn check_batch_entry<'a>(query: In<tmlp_query>, result: Out<tmlp_result>) -> Result<(Query<'a>, ResultWriter<'a>)> {
    let query = query.load("query")?.view()?;
    let writer = ResultWriter::new(result)?;
    Ok((query, writer))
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
        let model = &model.get("model")?.model;
        let query = query.load("query")?;
        let mut writer = ResultWriter::new(result)?;
        query.with_scratch(model, |scratch| {
            let query = query.view()?;
            let answer = model.topn(&query, writer.capacity(), scratch)?;
            writer.write_answer(model, answer)
        })
    })
}

/// Re-ranks: writes to `scores` the score that tmlp_topn would give each of the query's candidates with
/// TMLP_INCLUDE_SEEN, in their order, and NaN for an unknown or removed one. Nothing is filtered, so exclude, filters,
/// offset and TMLP_BUY_AGAIN must be unset, and rules may only boost. Other columns are left alone.
#[unsafe(no_mangle)]
pub extern "C" fn tmlp_score(
    model: In<tmlp_model>,
    query: In<tmlp_query>,
    result: Out<tmlp_result>,
    error: Out<Out<tmlp_error>>,
) -> tmlp_status {
    guard(error, || {
        let model = &model.get("model")?.model;
        let query = query.load("query")?;
        let mut writer = ResultWriter::new(result)?;
        query.with_scratch(model, |scratch| {
            let query = query.view()?;
            let outcome = model.score(&query, writer.scores(), scratch)?;
            let count = query.candidates.map_or(0, |candidates| candidates.len());
            writer.write_summary(count, outcome);
            Ok(())
        })
    })
}

/// Answers `count` queries on many threads, several times faster for each than tmlp_topn. Their scratches are not used.
/// Each query needs a result of its own. statuses[i] is what tmlp_topn would have returned for query i, such as
/// TMLP_NOT_FOUND. A query that fails leaves its result unchanged and doesn't fail the call. If the call is cancelled,
/// some results may have been written.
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
        let model = &model.get("model")?.model;
        let queries = queries.slice(count, "queries")?;
        let results = results.slice(count, "results")?;
        let mut requests = memory::with_capacity(count)?;
        let mut outputs = memory::with_capacity(count)?;
        let statuses = statuses.slice(count, "statuses")?;
        for (index, status) in statuses.iter_mut().enumerate() {
            let entry = check_batch_entry(queries[index], results[index]);
            let (query, writer) = entry.map_err(|cause| cause.at(format_args!("query {index}")))?;
            requests.push((query, writer.capacity()));
            outputs.push(BatchOutput { writer, status });
        }

        let options = options.or_defaults()?;
        model.topn_batch(
            &mut outputs,
            &options,
            |index| requests[index],
            |output, answer| output.deliver(model, answer),
        )
    })
}

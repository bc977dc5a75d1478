//! Many queries at once, in groups that share each pass over the index.

use super::{Answer, Model, Query, Scratch, topn::Work};
use crate::{Options, Result, base::job::Job, kernels::float, search::GROUP};
use rayon::prelude::*;
use std::sync::atomic::{AtomicUsize, Ordering};

/// A report of progress waits for the caller's thread, so only one group in this many makes one.
const GROUPS_PER_REPORT: usize = 64;

impl Model {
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

    /// [`Self::topn_batch`] within a running job.
    pub(crate) fn topn_each<'q, T: Send>(
        &self,
        outputs: &mut [T],
        job: &Job,
        ask: impl Fn(usize) -> (Query<'q>, usize) + Sync,
        deliver: impl Fn(&mut T, Result<Answer>) -> Result<()> + Sync,
    ) -> Result<()> {
        let total = outputs.len();
        let group_size = total.div_ceil(rayon::current_num_threads()).clamp(1, GROUP);
        let done = AtomicUsize::new(0);
        outputs.par_chunks_mut(group_size).enumerate().try_for_each(|(group, outputs)| {
            let asked: Vec<_> = (0..outputs.len()).map(|member| ask(group * group_size + member)).collect();
            self.with_scratch(|scratch| {
                self.topn_group(&asked, scratch, |member, answer| deliver(&mut outputs[member], answer))
            })?;
            let finished = done.fetch_add(outputs.len(), Ordering::Relaxed) + outputs.len();
            if group % GROUPS_PER_REPORT == 0 || finished == total {
                job.phase("recommending", finished, total)?;
            }
            job.check()
        })
    }

    fn topn_group(
        &self,
        asked: &[(Query, usize)],
        scratch: &mut Scratch,
        mut deliver: impl FnMut(usize, Result<Answer>) -> Result<()>,
    ) -> Result<()> {
        scratch.make_room(asked.len());
        let Scratch { states, link_sums } = scratch;
        self.prefetch_users(asked);
        // The states that need a scan gather at the front, and those with offers only behind them.
        let mut scanning = 0;
        let mut searching = 0;
        for (member, (query, n)) in asked.iter().enumerate() {
            let state = &mut states[searching];
            state.member = member;
            match self.prepare(query, *n, state, link_sums) {
                Err(error) => deliver(member, Err(error))?,
                Ok(Work::Done) => deliver(member, Ok(self.answer(query, Work::Done, state, link_sums)))?,
                Ok(Work::Offers) => searching += 1,
                Ok(Work::Scan) => {
                    if scanning < searching {
                        states.swap(scanning, searching);
                    }
                    scanning += 1;
                    searching += 1;
                }
            }
        }
        let states = &mut states[..searching];
        self.search(states, scanning);
        for state in states {
            let member = state.member;
            deliver(member, Ok(self.answer(&asked[member].0, Work::Scan, state, link_sums)))?;
        }
        Ok(())
    }

    /// Looking all the users up at once overlaps their cache misses.
    fn prefetch_users(&self, asked: &[(Query, usize)]) {
        let users = &self.artifact.users.trained;
        for row in asked.iter().filter_map(|(query, _)| users.ids.row(query.user?)) {
            float::prefetch(&users.vectors.row(row as usize)[..1]);
            float::prefetch(users.histories.items.get(row as usize).get(..1).unwrap_or_default());
        }
    }
}

//! Ranking items for held-out users with one model, and measuring the result.

use super::{
    learned::without_learned,
    metrics::{self, LARGEST_CUTOFF},
};
use crate::{
    Answer, Dataset, ErrorKind, Id, Model, Options, Part, Query, Result,
    base::{job::Job, lists::Lists, memory},
    data::truth::Truth,
    ensure,
    model::record::Figures,
};

/// A model's figures on held-out interactions.
#[derive(Debug, Clone, PartialEq)]
pub struct Evaluation {
    /// `recall@K`, `ndcg@K`, `precision@K`, `map@K` and `coverage@K` for K of 10, 20 and 50.
    pub figures: Figures,
    /// The users in the test part, whom the figures are averaged over.
    pub users: usize,
    /// Those of them whom the model doesn't know. All their items count as misses.
    pub unknown_users: usize,
    /// The test interactions whose item the model doesn't know. They count as misses.
    pub unknown_items: usize,
    /// The test interactions whose user the model knows to have seen the item. They are left out, unless the option
    /// `include_seen` is set.
    pub repeats: usize,
    /// The test interactions that the model has learned from. They are left out.
    pub learned: usize,
}

impl Model {
    /// Ranks all items for each user in the dataset's test part, exactly as [`Self::topn`] does.
    pub fn evaluate(&self, dataset: &Dataset, options: &Options) -> Result<Evaluation> {
        Job::run(options, |job| {
            let known_users = (self.user_count(), |id: Id| self.user_row(id));
            let known_items = (self.item_count(), |id: Id| self.item_row(id));
            let strengths = &self.artifact.trained.dynamics.strengths;
            let given = Truth::new(dataset.interactions(Part::Test), known_users, known_items, Some(strengths))?;
            self.check_testable(given.pairs())?;
            let row_of = |user: Id, item: Id| self.user_row(user).zip(self.item_row(item));
            let all = without_learned(&given, dataset.interactions(Part::Test), &[("the model", self)], row_of)?;
            let learned = given.pairs() - all.pairs();
            let new_items =
                all.without_repeats(|user, seen| seen.extend(self.user_history(user).unwrap_or_default()))?;
            let repeats = all.pairs() - new_items.pairs();
            let include_seen = job.settings.include_seen;
            let truth = if include_seen { all } else { new_items };
            check_any_are_left(&truth)?;

            let users = memory::collect_all(truth.users())?;
            let figures = self.figures(&truth, &users, include_seen, job)?;
            // `Truth` numbers the unknown users and items after the model's own.
            let unknown_users = users.iter().filter(|&&user| user as usize >= self.user_count()).count();
            let unknown_items = truth.0.values().iter().filter(|&&item| item as usize >= self.item_count()).count();
            Ok(Evaluation { figures, users: users.len(), unknown_users, unknown_items, repeats, learned })
        })
    }

    pub(super) fn check_testable(&self, interaction_count: usize) -> Result<()> {
        ensure!(interaction_count > 0, BadInput, "there are no test interactions");
        ensure!(self.user_count() > 0, Unsupported, "the model stores no users, so it can't be evaluated by user");
        Ok(())
    }

    /// Every metric of the model's rankings for `users`.
    pub(crate) fn figures(&self, truth: &Truth, users: &[u32], include_seen: bool, job: &Job) -> Result<Figures> {
        let user_id = |index: usize| self.user_id(users[index]);
        let rankings = self.rankings(users.len(), user_id, LARGEST_CUTOFF, include_seen, job)?;
        metrics::figures(truth, users, &rankings, self.item_count())
    }

    /// The rows of the top `n` items for each of `user_count` users; none for a user whom the model doesn't know.
    pub(crate) fn rankings<'a>(
        &self,
        user_count: usize,
        user_id: impl Fn(usize) -> Option<&'a [u8]> + Sync,
        n: usize,
        include_seen: bool,
        job: &Job,
    ) -> Result<Lists<u32>> {
        let query_of = |index| {
            // No user has an empty id, so one without an id is not found.
            let id = user_id(index).unwrap_or_default();
            (Query { include_seen, ..Query::user(id) }, n)
        };
        let mut rows_by_user = memory::collect(std::iter::repeat_n(Vec::new(), user_count))?;
        self.topn_each(&mut rows_by_user, job, query_of, collect_rows)?;

        let mut rankings = Lists::default();
        for rows in &rows_by_user {
            rankings.push(rows)?;
        }
        Ok(rankings)
    }
}

pub(super) fn check_any_are_left(truth: &Truth) -> Result<()> {
    ensure!(
        truth.pairs() > 0,
        BadInput,
        "every test interaction repeats one that the model has learned from; to measure repeats, set include_seen"
    );
    Ok(())
}

/// Keeps the rows of an answer's hits. An unknown user is no error here, and has no hits.
fn collect_rows(rows: &mut Vec<u32>, answer: Result<Answer>) -> Result<()> {
    match answer {
        Ok(answer) => *rows = memory::collect(answer.hits.iter().map(|hit| hit.row))?,
        Err(error) if error.kind() == ErrorKind::NotFound => {}
        Err(error) => return Err(error),
    }
    Ok(())
}

//! Marking rankings against held-out interactions.

mod compare;
pub mod metrics;

pub use compare::{Comparison, Difference, Slice};

use crate::{
    Dataset, Model, Options, Part, Query, Result,
    base::{job::Job, lists::Lists},
    data::truth::Truth,
    ensure,
    model::record::Figures,
};
use metrics::CUTOFFS;

/// A model's figures on held-out interactions.
#[derive(Debug, Clone, PartialEq)]
pub struct Evaluation {
    /// `recall@K`, `ndcg@K`, `precision@K`, `map@K` and `coverage@K` for K of 10, 20 and 50.
    pub figures: Figures,
    pub users: usize,
    /// Users and interactions that the model can't serve. They count as misses.
    pub unknown_users: usize,
    pub unknown_items: usize,
}

impl Model {
    /// Ranks all items for each user in the dataset's test part, exactly as [`Self::topn`] does.
    pub fn evaluate(&self, dataset: &Dataset, options: &Options) -> Result<Evaluation> {
        Job::run(options, |job| {
            let items = (self.item_count(), |id: crate::Id| self.item_row(id));
            let truth =
                Truth::new(dataset.interactions(Part::Test), (self.user_count(), |id| self.user_row(id)), items)?;
            self.check_testable(truth.pairs())?;
            let users = truth.users();
            Ok(Evaluation {
                figures: self.figures(&truth, &users, job)?,
                users: users.len(),
                unknown_users: users.iter().filter(|&&user| user as usize >= self.user_count()).count(),
                unknown_items: truth.0.values().iter().filter(|&&item| item as usize >= self.item_count()).count(),
            })
        })
    }

    fn check_testable(&self, pairs: usize) -> Result<()> {
        ensure!(pairs > 0, BadInput, "there are no test interactions");
        ensure!(self.user_count() > 0, Unsupported, "the model stores no users, so it can't be evaluated by user");
        Ok(())
    }

    pub(crate) fn figures(&self, truth: &Truth, users: &[u32], job: &Job) -> Result<Figures> {
        let rankings = self.rankings(users.len(), |at| self.user_id(users[at]), CUTOFFS[CUTOFFS.len() - 1], job)?;
        metrics::figures(truth, users, &rankings, self.item_count())
    }

    /// The top `n` rows for each of `count` users; none for a user whom the model doesn't know.
    pub(crate) fn rankings<'a>(
        &self,
        count: usize,
        id_of: impl Fn(usize) -> Option<&'a [u8]> + Sync,
        n: usize,
        job: &Job,
    ) -> Result<Lists<u32>> {
        let (mut found, mut rankings) = (vec![Vec::new(); count], Lists::default());
        self.topn_each(
            &mut found,
            job,
            |at| (Query::user(id_of(at).unwrap_or_default()), n),
            |rows, answer| match answer {
                Err(error) if error.kind() == crate::ErrorKind::NotFound => Ok(()),
                answer => answer.map(|answer| rows.extend(answer.hits.iter().map(|hit| hit.row))),
            },
        )?;
        found.iter().try_for_each(|rows| rankings.push(rows))?;
        Ok(rankings)
    }

    /// The figures of recommending the most popular unseen items to everyone.
    #[cfg(feature = "train")]
    pub(crate) fn popularity_figures(&self, truth: &Truth, users: &[u32]) -> Result<Figures> {
        let mut rankings = Lists::default();
        for &user in users {
            let seen = self.user_history(user).unwrap_or_default();
            let unseen = self.artifact.trained.popularity.order.iter().filter(|item| seen.binary_search(item).is_err());
            rankings.push(&unseen.take(CUTOFFS[CUTOFFS.len() - 1]).copied().collect::<Vec<_>>())?;
        }
        metrics::figures(truth, users, &rankings, self.item_count())
    }
}

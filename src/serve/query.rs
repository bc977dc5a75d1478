//! What a caller asks.

use super::{Filter, Rules};
use crate::{Id, IdList, model::artifact::LinkTable};

/// Whom to recommend for, and what may be recommended.
///
/// Set `user`, `history`, both, `vector` or `like`. Unknown items in a list are skipped and counted.
#[derive(Debug, Clone, Copy, Default)]
pub struct Query<'a> {
    pub user: Option<Id<'a>>,
    /// A new user's or a session's items, or what a known user has chosen since training, oldest first. Repeats count.
    pub history: Option<IdList<'a>>,
    /// For each item of `history`, as in [`crate::Interactions`]. Without times, the items are taken to be of just now.
    pub history_times: Option<&'a [i64]>,
    pub history_amounts: Option<&'a [f32]>,
    pub history_kinds: Option<IdList<'a>>,
    /// An item to find similar ones to, by content and by audience. It is never among them. For what is bought
    /// together with an item, make it the history.
    pub like: Option<Id<'a>>,
    pub vector: Option<&'a [f32]>,
    pub exclude: Option<IdList<'a>>,
    /// If set, nothing else is recommended.
    pub candidates: Option<IdList<'a>>,
    /// An item must pass all of these.
    pub filters: &'a [&'a Filter],
    /// Conditions on attributes, caps and boosts.
    pub rules: Option<&'a Rules>,
    /// The number of best hits to skip, for paging.
    pub offset: usize,
    /// Ranks the items of the history too, by how likely they are to be chosen again.
    pub include_seen: bool,
    /// Ranks only the items that the user has chosen before.
    pub buy_again: bool,
    /// Answers with the trending items, instead of `NotFound`, when nothing in the query is known.
    pub fallback: bool,
}

impl<'a> Query<'a> {
    pub(super) fn link_table(&self) -> LinkTable {
        if self.like.is_some() { LinkTable::Likeness } else { LinkTable::Evidence }
    }

    pub fn user(id: impl Into<Id<'a>>) -> Self {
        Self { user: Some(id.into()), ..Self::default() }
    }

    pub fn history(items: IdList<'a>) -> Self {
        Self { history: Some(items), ..Self::default() }
    }

    pub fn like(item: impl Into<Id<'a>>) -> Self {
        Self { like: Some(item.into()), ..Self::default() }
    }

    pub fn vector(vector: &'a [f32]) -> Self {
        Self { vector: Some(vector), ..Self::default() }
    }
}

/// What a query left aside.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Outcome {
    /// The hits are the trending items, and their scores are the new users expected in the next window. In a model
    /// that knows no times, they are the most popular items, with their numbers of users.
    pub fallback: bool,
    /// The query named a user whom the model doesn't know.
    pub unknown_user: bool,
    pub unknown_history: usize,
    pub unknown_excluded: usize,
    pub unknown_candidates: usize,
}

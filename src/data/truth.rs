//! The ground truth: held-out interactions, which rankings are measured against.

use super::{ids::Ids, interactions::Interactions, strengths::Strengths};
use crate::{
    Id, Result,
    base::{lists::Lists, memory},
};

/// The items that each user went on to choose, sorted and without repeats.
///
/// Users and items that the model doesn't know are numbered after those that it does, and so count as misses.
#[derive(Debug, Clone, Default)]
pub struct Truth(pub Lists<u32>);

impl Truth {
    /// The model's users and its items are each given as their number, and a function from an id to its row.
    /// With `strengths`, only choices count.
    pub fn new<'a>(
        sources: impl Iterator<Item = &'a Interactions>,
        (user_count, user_row): (usize, impl Fn(Id) -> Option<u32>),
        (item_count, item_row): (usize, impl Fn(Id) -> Option<u32>),
        strengths: Option<&Strengths>,
    ) -> Result<Self> {
        let mut users = Numbering::new(user_count, user_row);
        let mut items = Numbering::new(item_count, item_row);
        let mut pairs = Vec::new();
        for source in sources {
            let user_rows = users.rows_of(&source.users)?;
            let item_rows = items.rows_of(&source.items)?;
            pairs.try_reserve(source.len())?;
            let mut choices = strengths.map(|strengths| source.choices(strengths));
            for &(user, item) in &source.pairs {
                if choices.as_mut().and_then(Iterator::next).unwrap_or(true) {
                    pairs.push((user_rows[user as usize], item_rows[item as usize]));
                }
            }
        }
        let items_by_user = Lists::sets(users.count(), pairs.iter().copied())?;
        Ok(Self(items_by_user))
    }

    /// As [`Self::new`], for users and items that are numbered by tables of ids.
    pub fn with_ids<'a>(
        sources: impl Iterator<Item = &'a Interactions>,
        users: &Ids,
        items: &Ids,
        strengths: &Strengths,
    ) -> Result<Self> {
        Self::new(sources, (users.len(), |id| users.row(id)), (items.len(), |id| items.row(id)), Some(strengths))
    }

    /// Keeps the items that are new to their user. `seen` puts a user's earlier items into an empty list.
    pub fn without_repeats(&self, mut seen: impl FnMut(u32, &mut Vec<u32>)) -> Result<Self> {
        let mut all = Lists::default();
        let mut earlier = Vec::new();
        let mut new_items = Vec::new();
        for (user, items) in (0..).zip(self.0.iter()) {
            earlier.clear();
            if !items.is_empty() {
                seen(user, &mut earlier);
                earlier.sort_unstable();
            }
            new_items.clear();
            new_items.extend(items.iter().filter(|item| earlier.binary_search(item).is_err()));
            all.push(&new_items)?;
        }
        Ok(Self(all))
    }

    pub fn items_of(&self, user: u32) -> &[u32] {
        self.0.get(user as usize)
    }

    /// The users who chose anything.
    pub fn users(&self) -> impl Iterator<Item = u32> {
        let all_users = 0..self.0.len() as u32;
        all_users.filter(|&user| !self.items_of(user).is_empty())
    }

    /// The number of interactions.
    pub fn pairs(&self) -> usize {
        self.0.values().len()
    }
}

/// A model's numbering of users or of items, continued for the ids that it doesn't know.
struct Numbering<F> {
    known_count: usize,
    known_row: F,
    unknown: Ids,
}

impl<F: Fn(Id) -> Option<u32>> Numbering<F> {
    fn new(known_count: usize, known_row: F) -> Self {
        Self { known_count, known_row, unknown: Ids::default() }
    }

    fn count(&self) -> usize {
        self.known_count + self.unknown.len()
    }

    fn row_of(&mut self, id: Id) -> Result<u32> {
        match (self.known_row)(id) {
            Some(row) => Ok(row),
            None => Ok(self.known_count as u32 + self.unknown.intern(id)?),
        }
    }

    fn rows_of(&mut self, ids: &Ids) -> Result<Vec<u32>> {
        memory::try_collect(ids.iter().map(|id| self.row_of(id)))
    }
}

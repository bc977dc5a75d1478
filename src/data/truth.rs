//! Held-out interactions, as the answers that a ranking is marked against.

use super::{dataset::Interactions, ids::Ids};
use crate::{Id, Result, base::lists::Lists};

/// The items that each user went on to choose.
///
/// Users and items that the model doesn't know are numbered after those that it does, and so count as misses.
#[derive(Debug, Clone, Default)]
pub struct Truth(pub Lists<u32>);

impl Truth {
    pub fn new<'a>(
        sources: impl Iterator<Item = &'a Interactions>,
        (user_count, user_row): (usize, impl Fn(Id) -> Option<u32>),
        (item_count, item_row): (usize, impl Fn(Id) -> Option<u32>),
    ) -> Result<Self> {
        let (mut new_users, mut new_items, mut pairs) = (Ids::default(), Ids::default(), Vec::new());
        let rows = |ids: &Ids, known: &dyn Fn(Id) -> Option<u32>, count: usize, new: &mut Ids| -> Result<Vec<u32>> {
            ids.iter().map(|id| known(id).map_or_else(|| Ok(count as u32 + new.intern(id)?), Ok)).collect()
        };
        for source in sources {
            let users = rows(&source.users, &user_row, user_count, &mut new_users)?;
            let items = rows(&source.items, &item_row, item_count, &mut new_items)?;
            pairs.try_reserve(source.len())?;
            pairs.extend(source.pairs.iter().map(|&(user, item)| (users[user as usize], items[item as usize])));
        }
        Lists::sets(user_count + new_users.len(), pairs.iter().copied()).map(Self)
    }

    /// The users who chose anything.
    pub fn users(&self) -> Vec<u32> {
        (0..).zip(self.0.iter()).filter(|(_, items)| !items.is_empty()).map(|(user, _)| user).collect()
    }

    pub fn pairs(&self) -> usize {
        self.0.values().len()
    }
}

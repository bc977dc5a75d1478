//! The table that `topn --histories` reads.

use std::path::Path;
use tmlp::{Dataset, IdList, Ids, Options, Part, Result, base::lists::Lists};

/// A table of interactions, grouped by user. Users are numbered in the order in which they first appear.
pub struct HistoryTable {
    pub users: Ids,
    /// For each user, the rows of the table that are theirs.
    rows_by_user: Lists<u32>,
    /// The item id of each of those rows, in the same order, so that one user's ids lie together.
    item_ids: Lists<u8>,
}

impl HistoryTable {
    pub fn read(path: &Path, options: &Options) -> Result<Self> {
        let mut dataset = Dataset::new();
        dataset.read_interactions(Part::Test, path, options)?;

        let mut users = Ids::default();
        let mut user_of_row = Vec::new();
        let mut item_of_row = Vec::new();
        for interactions in dataset.interactions(Part::Test) {
            for (user, item) in interactions.iter() {
                user_of_row.push(users.intern(user)?);
                item_of_row.push(item);
            }
        }

        let rows_by_user = Lists::group(users.len(), user_of_row.iter().copied().zip(0u32..))?;
        let mut item_ids = Lists::default();
        for &row in rows_by_user.values() {
            item_of_row[row as usize].with_bytes(|id| item_ids.push(id))?;
        }
        Ok(Self { users, rows_by_user, item_ids })
    }

    pub fn items_of(&self, user: usize) -> IdList<'_> {
        let range = self.rows_by_user.range(user);
        // One more offset than ids, for the end of the last one.
        let offsets = &self.item_ids.offsets()[range.start..=range.end];
        IdList::Packed { bytes: self.item_ids.values(), offsets }
    }
}

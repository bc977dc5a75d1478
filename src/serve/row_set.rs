//! A set of rows that is quick to empty however large the catalog is.

use crate::{Result, base::memory};

/// Clearing one word at random costs about as much as clearing this many in a row.
const SCATTERED_COST: usize = 8;

#[derive(Debug, Default)]
pub struct RowSet {
    /// A bit for each row.
    words: Vec<u64>,
    members: Vec<u32>,
}

impl RowSet {
    /// Empties the set and makes room for `rows` rows.
    pub fn reset(&mut self, rows: usize) -> Result<()> {
        if self.words.len() < rows.div_ceil(64) {
            self.words = memory::zeroed(rows.div_ceil(64))?;
        } else if self.words.len() < SCATTERED_COST * self.members.len() {
            self.words.fill(0);
        } else {
            for &row in &self.members {
                self.words[row as usize / 64] = 0;
            }
        }
        self.members.clear();
        Ok(())
    }

    #[inline]
    pub fn contains(&self, row: u32) -> bool {
        self.words[row as usize / 64] >> (row % 64) & 1 == 1
    }

    /// The rows in the order in which they were added.
    pub fn members(&self) -> &[u32] {
        &self.members
    }

    /// The inserts below take no memory for this many more rows.
    #[inline]
    pub fn reserve(&mut self, rows: usize) -> Result<()> {
        Ok(self.members.try_reserve(rows)?)
    }

    #[inline]
    pub fn insert(&mut self, row: u32) {
        if !self.contains(row) {
            self.words[row as usize / 64] |= 1 << (row % 64);
            self.members.push(row);
        }
    }

    /// Inserts the rows that pass. Which are new is unpredictable in a long list, so this has no branch for each.
    #[inline]
    pub fn insert_where(&mut self, rows: &[u32], passes: impl Fn(u32) -> bool) {
        let mut count = self.members.len();
        self.members.resize(count + rows.len(), 0);
        let words = &mut self.words[..];
        let members = &mut self.members[..];
        for &row in rows {
            let word = &mut words[row as usize / 64];
            let is_new = !*word >> (row % 64) & u64::from(passes(row));
            *word |= is_new << (row % 64);
            members[count] = row;
            count += is_new as usize;
        }
        self.members.truncate(count);
    }
}

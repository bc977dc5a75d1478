//! A set of rows that is quick to empty however large the catalog is.

use crate::{Result, base::memory};

#[derive(Debug, Default)]
pub struct RowSet {
    words: Vec<u64>,
    marked: Vec<u32>,
}

impl RowSet {
    /// Empties the set and makes room for `rows` rows.
    pub fn reset(&mut self, rows: usize) -> Result<()> {
        if self.words.len() < rows.div_ceil(64) {
            self.words = memory::zeroed(rows.div_ceil(64))?;
        } else if self.words.len() < 8 * self.marked.len() {
            self.words.fill(0);
        } else {
            self.marked.iter().for_each(|&row| self.words[row as usize / 64] = 0);
        }
        self.marked.clear();
        Ok(())
    }

    #[inline]
    pub fn contains(&self, row: u32) -> bool {
        self.words[row as usize / 64] >> (row % 64) & 1 == 1
    }

    /// [`Self::extend`] for the rows that pass, without a branch for each.
    #[inline]
    pub fn extend_where(&mut self, rows: &[u32], passes: impl Fn(&u32) -> bool) -> &[u32] {
        let (known, mut count) = (self.marked.len(), self.marked.len());
        self.marked.resize(known + rows.len(), 0);
        let (words, marked) = (&mut self.words[..], &mut self.marked[..]);
        for row in rows {
            let word = &mut words[*row as usize / 64];
            let new = !*word >> (row % 64) & u64::from(passes(row));
            *word |= new << (row % 64);
            marked[count] = *row;
            count += new as usize;
        }
        self.marked.truncate(count);
        &self.marked[known..]
    }

    /// Adds the rows, and returns those that weren't there.
    #[inline]
    pub fn extend(&mut self, rows: impl Iterator<Item = u32>) -> &[u32] {
        let (known, words) = (self.marked.len(), &mut self.words[..]);
        self.marked.extend(rows.filter(|&row| {
            let (word, bit) = (&mut words[row as usize / 64], 1 << (row % 64));
            std::mem::replace(word, *word | bit) & bit == 0
        }));
        &self.marked[known..]
    }
}

//! A set of rows that is quick to empty however large the catalog is.

use crate::{Result, base::memory};

#[derive(Debug, Default)]
pub struct Marks {
    words: Vec<u64>,
    marked: Vec<u32>,
}

impl Marks {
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

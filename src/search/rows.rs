//! A fixed set of rows, as one bit for each.

use crate::{Result, base::memory};

#[derive(Debug)]
pub struct RowBits {
    words: Vec<u64>,
    /// The word for all later rows: none of them, or all.
    beyond: u64,
    /// The rows whose bit differs from that of the later ones.
    exceptions: usize,
}

impl RowBits {
    /// Bit `row % 64` of word `row / 64` says whether a row is in the set. Later rows are not.
    pub fn from_words(words: Vec<u64>) -> Self {
        let exceptions = words.iter().map(|word| word.count_ones() as usize).sum();
        Self { words, beyond: 0, exceptions }
    }

    /// The given rows, which are below `count`.
    pub fn of(count: usize, rows: impl Iterator<Item = u32>) -> Result<Self> {
        let mut words = memory::zeroed::<u64>(count.div_ceil(64))?;
        for row in rows {
            words[row as usize / 64] |= 1 << (row % 64);
        }
        Ok(Self::from_words(words))
    }

    /// The rows below `count` that are in all of the sets.
    pub fn intersection(sets: &[&Self], count: usize) -> Result<Self> {
        let mut words = memory::collect(std::iter::repeat_n(u64::MAX, count.div_ceil(64)))?;
        if !count.is_multiple_of(64) {
            words[count / 64] = (1 << (count % 64)) - 1;
        }
        for set in sets {
            for (at, word) in words.iter_mut().enumerate() {
                *word &= set.word(at);
            }
        }
        Ok(Self::from_words(words))
    }

    /// All other rows, the later ones too.
    pub fn complement(mut self) -> Self {
        for word in &mut self.words {
            *word = !*word;
        }
        Self { beyond: !self.beyond, ..self }
    }

    #[inline]
    pub fn word(&self, at: usize) -> u64 {
        self.words.get(at).copied().unwrap_or(self.beyond)
    }

    #[inline]
    pub fn contains(&self, row: u32) -> bool {
        self.word(row as usize / 64) >> (row % 64) & 1 == 1
    }

    /// How many of the first `count` rows are in the set, if it was made for no more than those.
    pub fn len_among(&self, count: usize) -> usize {
        if self.beyond == 0 { self.exceptions } else { count.saturating_sub(self.exceptions) }
    }

    /// The rows below `count` whose bits are set in `word_at`.
    #[inline]
    pub fn rows_in(count: usize, word_at: impl Fn(usize) -> u64) -> impl Iterator<Item = u32> {
        let rows_of_word = move |at: usize| {
            let mut word = word_at(at);
            std::iter::from_fn(move || {
                let row = (word != 0).then(|| (at * 64) as u32 + word.trailing_zeros())?;
                word &= word - 1;
                Some(row)
            })
        };
        (0..count.div_ceil(64)).flat_map(rows_of_word).filter(move |&row| (row as usize) < count)
    }
}

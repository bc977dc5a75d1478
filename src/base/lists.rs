//! Many short lists in two flat arrays: histories, adjacency, ids.

use super::memory;
use crate::Result;
use bytemuck::Pod;
use std::ops::Range;

#[derive(Debug, Clone, PartialEq)]
pub struct Lists<T> {
    /// List `i` is `values[offsets[i]..offsets[i + 1]]`.
    offsets: Vec<u64>,
    values: Vec<T>,
}

impl<T> Default for Lists<T> {
    fn default() -> Self {
        Self { offsets: vec![0], values: Vec::new() }
    }
}

impl<T: Pod> Lists<T> {
    /// `None` unless the offsets rise from zero to the number of values.
    pub fn from_parts(offsets: Vec<u64>, values: Vec<T>) -> Option<Self> {
        let starts_at_zero = offsets.first() == Some(&0);
        let ends_with_values = offsets.last() == Some(&(values.len() as u64));
        if !(starts_at_zero && ends_with_values && offsets.is_sorted()) {
            return None;
        }
        Some(Self { offsets, values })
    }

    /// Groups `(list, value)` pairs into `count` lists, keeping their order.
    pub fn group(count: usize, pairs: impl Iterator<Item = (u32, T)> + Clone) -> Result<Self> {
        // A counting sort. Callers pass flattened iterators, which `for_each` runs as nested loops, unlike `for`.
        //
        // Each list's length is counted two places on, so that after summing, `offsets[list + 1]` is the list's start.
        let mut offsets = memory::zeroed::<u64>(count + 2)?;
        pairs.clone().for_each(|(list, _)| offsets[list as usize + 2] += 1);
        for index in 1..offsets.len() {
            offsets[index] += offsets[index - 1];
        }

        // Filling a list moves that entry from the list's start to its end, which is the next list's offset.
        let total = offsets[count + 1] as usize;
        let mut values = memory::zeroed(total)?;
        pairs.for_each(|(list, value)| {
            let cursor = &mut offsets[list as usize + 1];
            values[*cursor as usize] = value;
            *cursor += 1;
        });
        offsets.pop();
        Ok(Self { offsets, values })
    }

    pub fn clear(&mut self) {
        self.offsets.truncate(1);
        self.values.clear();
    }

    #[inline]
    pub fn push(&mut self, list: &[T]) -> Result<()> {
        self.offsets.try_reserve(1)?;
        self.values.try_reserve(list.len())?;
        self.values.extend_from_slice(list);
        self.offsets.push(self.values.len() as u64);
        Ok(())
    }

    pub fn len(&self) -> usize {
        self.offsets.len() - 1
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Where a list lies in [`Self::values`].
    #[inline]
    pub fn range(&self, list: usize) -> Range<usize> {
        self.offsets[list] as usize..self.offsets[list + 1] as usize
    }

    #[inline]
    pub fn get(&self, list: usize) -> &[T] {
        &self.values[self.range(list)]
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = &[T]> + Clone {
        (0..self.len()).map(|list| self.get(list))
    }

    /// Every value as `(list, value)`.
    pub fn pairs(&self) -> impl Iterator<Item = (u32, T)> + Clone {
        let numbered = self.iter().enumerate();
        numbered.flat_map(|(list, values)| values.iter().map(move |&value| (list as u32, value)))
    }

    pub fn offsets(&self) -> &[u64] {
        &self.offsets
    }

    pub fn values(&self) -> &[T] {
        &self.values
    }
}

impl Lists<u32> {
    /// Like [`Self::group`], with each list sorted and without repeats.
    pub fn sets(count: usize, pairs: impl Iterator<Item = (u32, u32)> + Clone) -> Result<Self> {
        let Self { mut offsets, mut values } = Self::group(count, pairs)?;
        let mut start = 0;
        let mut kept = 0;
        for offset in &mut offsets[1..] {
            let end = *offset as usize;
            values[start..end].sort_unstable();

            // Every value is copied down, and a repeat is overwritten by the next one, so that the loop has no branch.
            let mut previous = None;
            for index in start..end {
                let value = values[index];
                let is_new = previous != Some(value);
                values[kept] = value;
                kept += usize::from(is_new);
                previous = Some(value);
            }
            *offset = kept as u64;
            start = end;
        }
        values.truncate(kept);
        Ok(Self { offsets, values })
    }

    /// For each value below `count`, the lists that hold it.
    pub fn transpose(&self, count: usize) -> Result<Self> {
        Self::group(count, self.pairs().map(|(list, value)| (value, list)))
    }
}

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

    /// The lists of each part in turn.
    pub fn concat(parts: Vec<Self>) -> Result<Self> {
        let mut all = Self::default();
        for part in parts {
            for list in part.iter() {
                all.push(list)?;
            }
        }
        Ok(all)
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

    /// Empty past the last list.
    #[inline]
    pub fn get_or_empty(&self, list: usize) -> &[T] {
        if list < self.len() { self.get(list) } else { &[] }
    }

    /// A copy in which some distinct lists are replaced. It grows, with empty lists, to reach the last of them.
    pub fn with_replaced(&self, mut replacements: Vec<(u32, &[T])>) -> Result<Self> {
        replacements.sort_unstable_by_key(|&(list, _)| list);
        let count = replacements.last().map_or(0, |&(list, _)| list as usize + 1).max(self.len());
        let added: usize = replacements.iter().map(|(_, values)| values.len()).sum();
        let mut copy = Self {
            offsets: memory::with_capacity(count + 1)?,
            values: memory::with_capacity(self.values.len() + added)?,
        };
        copy.offsets.push(0);
        for (list, values) in replacements {
            copy.continue_from(self, list as usize);
            copy.push(values)?;
        }
        copy.continue_from(self, count);
        Ok(copy)
    }

    /// Appends the lists of `source` that have the next numbers, until there are `count`.
    fn continue_from(&mut self, source: &Self, count: usize) {
        let first = self.len().min(source.len());
        let end = count.min(source.len());
        let start = source.offsets[first];
        let base = self.values.len() as u64;
        self.values.extend_from_slice(&source.values[start as usize..source.offsets[end] as usize]);
        self.offsets.extend(source.offsets[first + 1..=end].iter().map(|offset| offset - start + base));
        self.offsets.resize(count + 1, self.values.len() as u64);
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

impl<T: Copy> memory::TryClone for Lists<T> {
    fn try_clone(&self) -> Result<Self> {
        Ok(Self { offsets: memory::copy(&self.offsets)?, values: memory::copy(&self.values)? })
    }
}

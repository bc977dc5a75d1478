//! Many short lists in two flat arrays: histories, adjacency, ids.

use super::memory;
use crate::Result;
use bytemuck::Pod;
use std::ops::Range;

#[derive(Debug, Clone, PartialEq)]
pub struct Lists<T> {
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
        let valid =
            offsets.first() == Some(&0) && offsets.last() == Some(&(values.len() as u64)) && offsets.is_sorted();
        valid.then_some(Self { offsets, values })
    }

    /// Groups `(list, value)` pairs into `count` lists, keeping their order.
    pub fn group(count: usize, pairs: impl Iterator<Item = (u32, T)> + Clone) -> Result<Self> {
        let mut offsets = memory::zeroed::<u64>(count + 2)?;
        pairs.clone().for_each(|(list, _)| offsets[list as usize + 2] += 1);
        (1..offsets.len()).for_each(|list| offsets[list] += offsets[list - 1]);
        let mut values = memory::zeroed(offsets[count + 1] as usize)?;
        pairs.for_each(|(list, value)| {
            let next = &mut offsets[list as usize + 1];
            values[*next as usize] = value;
            *next += 1;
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

    /// Every value with the number of its list.
    pub fn pairs(&self) -> impl Iterator<Item = (u32, T)> + Clone {
        self.iter().enumerate().flat_map(|(list, values)| values.iter().map(move |&value| (list as u32, value)))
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
        let (mut start, mut kept) = (0, 0);
        for end in &mut offsets[1..] {
            values[start..*end as usize].sort_unstable();
            let mut previous = None;
            for at in start..*end as usize {
                let value = values[at];
                values[kept] = value;
                kept += usize::from(previous.replace(value) != Some(value));
            }
            start = std::mem::replace(end, kept as u64) as usize;
        }
        values.truncate(kept);
        Ok(Self { offsets, values })
    }

    /// For each value below `count`, the lists that hold it.
    pub fn transpose(&self, count: usize) -> Result<Self> {
        Self::group(count, self.pairs().map(|(list, value)| (value, list)))
    }
}

//! An array whose copies share every page that neither of them has changed.

use super::memory;
use crate::Result;
use std::sync::Arc;

/// Changing a value copies its page, and the list of all pages once. With this many on a page, both are small for a
/// thousand changes among a million values.
pub const PAGE: usize = 32;

/// A value that was never set is the default, and takes no memory unless another on its page was.
#[derive(Debug, Clone, Default)]
pub struct Paged<T> {
    pages: Arc<Vec<Option<Arc<[T; PAGE]>>>>,
}

impl<T: Clone + Default> Paged<T> {
    pub fn from_slice(values: &[T]) -> Result<Self> {
        let mut pages = memory::with_capacity(values.len().div_ceil(PAGE))?;
        let watch = memory::Watch::start();
        for values in values.chunks(PAGE) {
            watch.check()?;
            pages.push(Some(Arc::new(std::array::from_fn(|at| values.get(at).cloned().unwrap_or_default()))));
        }
        Ok(Self { pages: pages.into() })
    }

    /// The first `count` values, or none if nothing was ever set.
    pub fn to_vec(&self, count: usize) -> Result<Vec<T>> {
        let count = if self.is_empty() { 0 } else { count };
        memory::collect((0..count as u32).map(|row| self.value(row)))
    }

    /// Whether nothing was ever set.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.pages.is_empty()
    }

    /// The values from `number * PAGE` on. `None` if they are all the default.
    #[inline]
    pub fn page(&self, number: usize) -> Option<&[T; PAGE]> {
        self.pages.get(number)?.as_deref()
    }

    /// `None` stands for the default.
    #[inline]
    pub fn get(&self, row: u32) -> Option<&T> {
        self.page(row as usize / PAGE).map(|page| &page[row as usize % PAGE])
    }

    #[inline]
    pub fn value(&self, row: u32) -> T {
        self.get(row).cloned().unwrap_or_default()
    }

    pub fn get_mut(&mut self, row: u32) -> Result<&mut T> {
        let number = row as usize / PAGE;
        let pages = Arc::make_mut(&mut self.pages);
        if number >= pages.len() {
            pages.try_reserve(number + 1 - pages.len())?;
            pages.resize(number + 1, None);
        }
        let page = pages[number].get_or_insert_with(|| Arc::new(std::array::from_fn(|_| T::default())));
        Ok(&mut Arc::make_mut(page)[row as usize % PAGE])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_copy_changes_alone_and_shares_the_other_pages() {
        let values: Vec<u32> = (1..=100).collect();
        let original = Paged::from_slice(&values).unwrap();
        let mut copy = original.clone();
        *copy.get_mut(40).unwrap() = 0;
        *copy.get_mut(1000).unwrap() = 7;

        assert_eq!(original.to_vec(100).unwrap(), values);
        assert_eq!([39, 40, 999, 1000].map(|row| copy.value(row)), [40, 0, 0, 7]);
        assert!(std::ptr::eq(original.page(0).unwrap(), copy.page(0).unwrap()));
        assert!(copy.page(10).is_none());
    }
}

//! The items' titles.

use crate::{
    Result,
    base::{lists::Lists, memory},
    data::assortment::ABSENT,
};
use std::sync::Arc;

/// Titles are kept in pages of this many, so that changing a few copies some tens of kilobytes for each.
const PAGE: usize = 256;

#[derive(Debug, Clone, Default)]
pub struct Titles {
    pages: Vec<Arc<Lists<u8>>>,
}

impl Titles {
    /// Empty if the item has none.
    pub fn get(&self, row: u32) -> &[u8] {
        let row = row as usize;
        self.pages.get(row / PAGE).map_or(&[], |page| page.get_or_empty(row % PAGE))
    }

    /// With `titles` at `rows`, of which any may be [`ABSENT`].
    pub fn updated(&self, rows: &[u32], titles: &Lists<u8>) -> Result<Self> {
        let is_change = |&(row, title): &(u32, &[u8])| row != ABSENT && title != self.get(row);
        let mut changes: Vec<(u32, &[u8])> =
            memory::collect_all(rows.iter().copied().zip(titles.iter()).filter(is_change))?;
        changes.sort_unstable_by_key(|&(row, _)| row);
        let page_of = |row: u32| row as usize / PAGE;
        let mut pages = self.pages.clone();
        for on_page in changes.chunk_by(|a, b| page_of(a.0) == page_of(b.0)) {
            let page = page_of(on_page[0].0);
            pages.resize_with(pages.len().max(page + 1), Arc::default);
            let within_page = on_page.iter().map(|&(row, title)| (row % PAGE as u32, title)).collect();
            pages[page] = Arc::new(pages[page].with_replaced(within_page)?);
        }
        Ok(Self { pages })
    }

    /// Those of the first `count` rows, or none if there are no titles at all.
    pub fn to_lists(&self, count: usize) -> Result<Lists<u8>> {
        let mut lists = Lists::default();
        if !self.pages.is_empty() {
            for row in 0..count as u32 {
                lists.push(self.get(row))?;
            }
        }
        Ok(lists)
    }

    pub fn from_lists(lists: &Lists<u8>) -> Result<Self> {
        let rows = memory::collect(0..lists.len() as u32)?;
        Self::default().updated(&rows, lists)
    }
}

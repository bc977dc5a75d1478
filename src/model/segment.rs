//! A run of items that is built once and then shared by every later model of a lineage.

use crate::{
    Ids, Matrix, Result,
    base::{job::Job, lists::Lists},
    search::{Hit, Index, Usage},
};

/// The first segment is the trained catalog; the others were added. Each slot holds a new row or replaces an older one.
#[derive(Debug)]
pub struct Segment {
    /// The row of `ids[0]`. The first `ids.len()` slots hold the new rows, in order.
    pub first_row: u32,
    pub ids: Ids,
    pub index: Index,
    /// For each slot, the evidence that having its item gives for items of the first segment.
    pub links: Lists<Hit>,
    /// In added segments, the reverse: the rows linked to, in order, and for each the slots that link to it.
    targets: Vec<u32>,
    backlinks: Lists<Hit>,
}

impl Segment {
    /// `replaced` gives the rows of the slots after the new ones.
    pub fn build(
        first_row: u32,
        ids: Ids,
        replaced: &[u32],
        vectors: Matrix,
        links: Lists<Hit>,
        queries: &Matrix,
        job: &Job,
    ) -> Result<Self> {
        let row_of = |slot: usize| slot.checked_sub(ids.len()).map_or(first_row + slot as u32, |later| replaced[later]);
        let index = Index::build(vectors, &row_of, Some(Usage::serving(Some(queries))), job)?;
        Self::new(first_row, ids, index, links)
    }

    pub fn new(first_row: u32, ids: Ids, index: Index, links: Lists<Hit>) -> Result<Self> {
        let (mut targets, mut backlinks) = (Vec::new(), Lists::default());
        if first_row > 0 {
            let bound = links.values().iter().map(|link| link.row as usize + 1).max().unwrap_or(0);
            let all = Lists::group(bound, links.pairs().map(|(slot, link)| (link.row, Hit { row: slot, ..link })))?;
            for (row, slots) in (0..).zip(all.iter()).filter(|(_, slots)| !slots.is_empty()) {
                targets.push(row);
                backlinks.push(slots)?;
            }
        }
        Ok(Self { first_row, ids, index, links, targets, backlinks })
    }

    /// One more than the last row that existed when this segment was built.
    pub fn end_row(&self) -> u32 {
        self.first_row + self.ids.len() as u32
    }

    /// The row of the item in a slot, without touching memory for a new one.
    #[inline]
    pub fn row(&self, slot: u32) -> u32 {
        if (slot as usize) < self.ids.len() { self.first_row + slot } else { self.index.row(slot) }
    }

    /// The slots that link to `row`, with the links' weights.
    #[inline]
    pub fn backlinks(&self, row: u32) -> &[Hit] {
        self.targets.binary_search(&row).map_or(&[], |at| self.backlinks.get(at))
    }
}

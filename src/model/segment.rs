//! A run of items that is built once and then shared by every later model of a lineage.

use crate::{
    Ids, Result,
    base::{lists::Lists, memory},
    search::{Hit, Index},
};
use bytemuck::{Pod, Zeroable};
use std::sync::Arc;

/// What an added item's bias is worked out from, since it changes as other items crowd in beside it.
#[derive(Debug, Clone, Copy, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Standing {
    /// Its nearest trained item, or `ABSENT` if it is in no crowd.
    pub anchor: u32,
    /// Its bias outside a crowd.
    pub bias: f32,
}

/// The first segment is the trained catalog; the others were added. Each slot holds a new row or replaces an older one.
#[derive(Debug)]
pub struct Segment {
    /// The row of `ids[0]`. The first `ids.len()` slots hold the new rows, in order.
    pub first_row: u32,
    pub ids: Arc<Ids>,
    pub index: Index,
    /// For each slot, the evidence that having its item gives for items of the first segment.
    pub links: Arc<Lists<Hit>>,
    /// For each slot of an added segment. Empty if the items have no biases, or came from format 1.
    pub standings: Arc<Vec<Standing>>,
    /// In added segments, the reverse: the rows linked to, in order, and for each the slots that link to it.
    targets: Arc<Vec<u32>>,
    backlinks: Arc<Lists<Hit>>,
}

impl Segment {
    /// The trained catalog, whose slots are its rows.
    pub fn first(ids: Ids, index: Index, links: Lists<Hit>) -> Self {
        Self {
            first_row: 0,
            ids: ids.into(),
            index,
            links: links.into(),
            standings: Arc::default(),
            targets: Arc::default(),
            backlinks: Arc::default(),
        }
    }

    /// `replaced` gives the rows of the slots after the new ones.
    pub fn added(
        first_row: u32,
        ids: Ids,
        replaced: &[u32],
        index: Index,
        links: Lists<Hit>,
        standings: Vec<Standing>,
    ) -> Result<Self> {
        let mut rows = memory::with_capacity(index.len())?;
        rows.extend(first_row..first_row + ids.len() as u32);
        rows.extend(replaced);

        let mut reversed = memory::with_capacity(links.values().len())?;
        reversed.extend(links.pairs().map(|(slot, link)| (link.row, Hit { row: slot, ..link })));
        reversed.sort_unstable_by_key(|&(target, link)| (target, link.row));
        let mut targets = Vec::new();
        let mut backlinks = Lists::default();
        for group in reversed.chunk_by(|a, b| a.0 == b.0) {
            targets.try_reserve(1)?;
            targets.push(group[0].0);
            backlinks.push(&group.iter().map(|&(_, link)| link).collect::<Vec<_>>())?;
        }
        Ok(Self {
            first_row,
            ids: ids.into(),
            index: index.with_rows(&rows)?,
            links: links.into(),
            standings: standings.into(),
            targets: targets.into(),
            backlinks: backlinks.into(),
        })
    }

    /// The same items with other biases. It shares everything else with this segment.
    pub fn with_biases(&self, biases: Vec<f32>) -> Result<Self> {
        Ok(Self {
            first_row: self.first_row,
            ids: self.ids.clone(),
            index: self.index.with_biases(biases)?,
            links: self.links.clone(),
            standings: self.standings.clone(),
            targets: self.targets.clone(),
            backlinks: self.backlinks.clone(),
        })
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

    /// The rows of the older items that this segment replaces.
    pub fn replaced(&self) -> &[u32] {
        self.index.rows().get(self.ids.len()..).unwrap_or_default()
    }

    /// The slots that link to `row`, with the links' weights.
    #[inline]
    pub fn backlinks(&self, row: u32) -> &[Hit] {
        self.targets.binary_search(&row).map_or(&[], |at| self.backlinks.get(at))
    }
}

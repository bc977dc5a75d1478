//! Everything in a model, and finding an item's data in it.

use super::{
    activity::Activity, attributes::Attributes, dynamics::Dynamics, histories::Histories, placement::Placer,
    popularity::Popularity, record::Record, segment::Segment, served::Served, training_state::StateSource,
};
use crate::{Id, Ids, Matrix, Result, base::lists::Lists, error, kernels::float, search::Hit};
use foldhash::HashMap;
use std::{collections::BTreeMap, sync::Arc};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

/// As many misses as a core keeps in flight.
const PREFETCHED_VECTORS: usize = 8;

#[derive(Debug, Default)]
pub struct Users {
    pub ids: Ids,
    pub vectors: Matrix,
    pub histories: Histories,
}

/// The part that adding items never changes.
#[derive(Debug, Default)]
pub struct Trained {
    pub record: Record,
    pub users: Users,
    pub popularity: Popularity,
    pub dynamics: Dynamics,
    /// By item; empty unless the dynamics have a forecaster or score repeats.
    pub activity: Vec<Activity>,
    /// For each item, those that are like it in content. Without the table, the evidence's links stand in for it.
    pub likeness: Option<Lists<Hit>>,
    /// `None` for a model without features.
    pub placer: Option<Placer>,
    pub training_state: StateSource,
}

/// Which links of the trained items a query follows.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LinkTable {
    /// To what is chosen together with an item.
    Evidence,
    /// To what is like it.
    Likeness,
}

/// Where an item's current vector is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Location {
    pub segment: u32,
    pub slot: u32,
}

#[derive(Debug, Clone)]
pub struct Artifact {
    pub trained: Arc<Trained>,
    pub segments: Vec<Arc<Segment>>,
    /// A token for the first model, then one for each time that rows were added. Two models give rows the same meaning
    /// if one's list starts with the other's.
    pub lineage: Arc<[u64]>,
    pub metadata: BTreeMap<String, String>,
    pub attributes: Attributes,
    /// The items that were replaced.
    moved: HashMap<u32, Location>,
}

/// A hash of some ids that also depends on `seed`.
pub fn lineage_token(ids: &Ids, seed: u64) -> u64 {
    let of_offsets = xxh3_64_with_seed(bytemuck::cast_slice(ids.names().offsets()), seed);
    xxh3_64_with_seed(ids.names().values(), of_offsets)
}

impl Artifact {
    pub fn new(
        trained: Arc<Trained>,
        segments: Vec<Arc<Segment>>,
        lineage: Arc<[u64]>,
        metadata: BTreeMap<String, String>,
    ) -> Self {
        let mut moved = HashMap::default();
        for (number, segment) in (0..).zip(&segments) {
            for slot in segment.ids.len() as u32..segment.index.len() as u32 {
                moved.insert(segment.row(slot), Location { segment: number, slot });
            }
        }
        Self { trained, segments, lineage, metadata, attributes: Attributes::default(), moved }
    }

    /// The first model of a lineage.
    pub fn first(trained: Trained, items: Segment, metadata: BTreeMap<String, String>) -> Self {
        let of_vectors = xxh3_64(bytemuck::cast_slice(items.index.vectors().values()));
        let lineage = Arc::new([lineage_token(&items.ids, of_vectors)]);
        Self::new(Arc::new(trained), vec![Arc::new(items)], lineage, metadata)
    }

    /// The same only for models that have the same items in the same rows, and the same trained vectors.
    pub fn last_token(&self) -> u64 {
        self.lineage[self.lineage.len() - 1]
    }

    /// The trained part of a model that no other shares yet.
    pub fn trained_mut(&mut self) -> Result<&mut Trained> {
        Arc::get_mut(&mut self.trained).ok_or_else(|| error!(Internal, "a model under construction is shared"))
    }

    /// The items that the model was trained with.
    pub fn first_segment(&self) -> &Segment {
        &self.segments[0]
    }

    pub fn served(&self) -> Served {
        Served { has_biases: !self.first_segment().index.biases().is_empty() }
    }

    /// Of the model's own vectors, which hold no bias.
    pub fn width(&self) -> usize {
        self.first_segment().index.vectors().width()
    }

    pub fn item_count(&self) -> usize {
        self.segments[self.segments.len() - 1].end_row() as usize
    }

    #[inline]
    pub fn item_row(&self, id: Id) -> Option<u32> {
        id.with_bytes(|name| {
            self.segments.iter().find_map(|segment| Some(segment.first_row + segment.ids.row(Id::Bytes(name))?))
        })
    }

    /// Where a row was first put.
    #[inline]
    fn origin(&self, row: u32) -> Location {
        let segment = self.segments.partition_point(|segment| segment.end_row() <= row);
        Location { segment: segment as u32, slot: row - self.segments[segment].first_row }
    }

    #[inline]
    pub fn item_id(&self, row: u32) -> &[u8] {
        let Location { segment, slot } = self.origin(row);
        self.segments[segment as usize].ids.name(slot)
    }

    #[inline]
    pub fn locate(&self, row: u32) -> Location {
        self.moved.get(&row).copied().unwrap_or_else(|| self.origin(row))
    }

    /// Whether `location`, which holds `row`, has not been replaced since.
    #[inline]
    pub fn is_current(&self, location: Location, row: u32) -> bool {
        self.moved.get(&row).is_none_or(|&current| current == location)
    }

    #[inline]
    pub fn vector(&self, row: u32) -> &[f32] {
        let Location { segment, slot } = self.locate(row);
        self.segments[segment as usize].index.vectors().row(slot as usize)
    }

    #[inline]
    pub fn bias(&self, row: u32) -> Option<f32> {
        let Location { segment, slot } = self.locate(row);
        self.segments[segment as usize].index.bias(slot)
    }

    /// Asks for the vectors of the first few rows.
    #[inline]
    pub fn prefetch_vectors(&self, rows: impl Iterator<Item = u32>) {
        for row in rows.take(PREFETCHED_VECTORS) {
            float::prefetch(self.vector(row));
        }
    }

    #[inline]
    fn trained_links(&self, table: LinkTable, row: u32) -> &[Hit] {
        let likeness = self.trained.likeness.as_ref().filter(|_| table == LinkTable::Likeness);
        likeness.unwrap_or(&self.first_segment().links).get_or_empty(row as usize)
    }

    #[inline]
    pub fn prefetch_links(&self, table: LinkTable, row: u32) {
        float::prefetch(self.trained_links(table, row));
    }

    /// Visits the evidence that having `row` gives for other items, always in the same order.
    /// `used` says how many of its trained links count, given their number.
    #[inline]
    pub fn links(&self, table: LinkTable, row: u32, used: impl FnOnce(usize) -> usize, mut visit: impl FnMut(&[Hit])) {
        let links = self.trained_links(table, row);
        visit(&links[..used(links.len())]);
        if self.segments.len() == 1 {
            return;
        }
        // From a trained item to the added ones that are anchored at it.
        for (number, segment) in (1..).zip(&self.segments[1..]) {
            for &Hit { row: slot, score } in segment.backlinks(row) {
                let other = segment.row(slot);
                if self.is_current(Location { segment: number, slot }, other) {
                    visit(&[Hit { row: other, score }]);
                }
            }
        }
        // From an added or replaced item to its anchors.
        let Location { segment, slot } = self.locate(row);
        if segment > 0 {
            visit(self.segments[segment as usize].links.get(slot as usize));
        }
    }
}

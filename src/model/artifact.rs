//! Everything in a model, and finding an item's data in it.

use super::{content::Content, record::Record, segment::Segment};
use crate::{
    Id, Ids, Matrix, Result,
    base::{lists::Lists, memory},
    graph::Neighborhoods,
    kernels::float,
    search::{Hit, Index},
};
use foldhash::HashMap;
use std::{collections::BTreeMap, sync::Arc};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

/// In a model with biases, the last number of every user's vector, which multiplies each item's bias.
pub const BIAS_INPUT: f32 = 0.5;

/// Gives a learned user vector, whose last number is zero, the form that a model with biases serves.
pub fn serve_user(vector: &mut [f32]) {
    float::normalize(vector);
    vector[vector.len() - 1] = BIAS_INPUT;
}

#[derive(Debug, Default)]
pub struct Users {
    pub ids: Ids,
    pub vectors: Matrix,
    /// Sorted item rows.
    pub histories: Lists<u32>,
}

/// What queries never read: a warm start and the report do.
#[derive(Debug, Default)]
pub struct TrainingState {
    pub neighborhoods: Vec<Neighborhoods>,
    pub pruned: Lists<Hit>,
    /// The learned embedding tables, before any aggregation.
    pub item_table: Matrix,
    pub user_table: Matrix,
}

/// The part that adding items never changes.
#[derive(Debug, Default)]
pub struct Trained {
    pub record: Record,
    /// Whether the last number of an item's vector is its bias, and no part of its direction.
    pub biased: bool,
    pub users: Users,
    pub popularity: Popularity,
    /// With the search keys of the items that have both features and interactions.
    pub content: Option<(Content, Index)>,
    pub training_state: TrainingState,
}

#[derive(Debug, Default)]
pub struct Popularity {
    /// The number of users of each item of the first segment.
    pub counts: Vec<u32>,
    /// Those items, most popular first.
    pub order: Vec<u32>,
}

impl Popularity {
    pub fn new(counts: Vec<u32>) -> Result<Self> {
        let mut order = memory::collect(0..counts.len() as u32)?;
        order.sort_by_key(|&row| !counts[row as usize]);
        Ok(Self { counts, order })
    }

    pub fn of(histories: &Lists<u32>, items: usize) -> Result<Self> {
        let mut counts = memory::zeroed::<u32>(items)?;
        histories.values().iter().for_each(|&item| counts[item as usize] += 1);
        Self::new(counts)
    }

    pub fn hit(&self, row: u32) -> Hit {
        Hit { row, score: self.counts.get(row as usize).map_or(0.0, |&count| count as f32) }
    }
}

/// Where an item's current vector is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Location {
    pub segment: u32,
    pub slot: u32,
}

#[derive(Debug)]
pub struct Artifact {
    pub trained: Arc<Trained>,
    pub segments: Vec<Arc<Segment>>,
    /// A token for the first model, then one for each time that rows were added. Two models give rows the same meaning
    /// if one's list starts with the other's.
    pub lineage: Arc<[u64]>,
    pub metadata: BTreeMap<String, String>,
    /// The items that were replaced.
    moved: HashMap<u32, Location>,
}

/// A hash of some ids that also depends on `seed`.
pub fn token(ids: &Ids, seed: u64) -> u64 {
    xxh3_64_with_seed(ids.names().values(), xxh3_64_with_seed(bytemuck::cast_slice(ids.names().offsets()), seed))
}

impl Artifact {
    pub fn new(
        trained: Arc<Trained>,
        segments: Vec<Arc<Segment>>,
        lineage: Arc<[u64]>,
        metadata: BTreeMap<String, String>,
    ) -> Self {
        let replacing = (0..).zip(&segments).flat_map(|(at, segment)| {
            let slots = segment.ids.len() as u32..segment.index.len() as u32;
            slots.map(move |slot| (segment.index.row(slot), Location { segment: at, slot }))
        });
        let moved = replacing.collect();
        Self { trained, segments, lineage, metadata, moved }
    }

    /// The first model of a lineage.
    pub fn found(trained: Trained, catalog: Segment, metadata: BTreeMap<String, String>) -> Self {
        let token = token(&catalog.ids, xxh3_64(bytemuck::cast_slice(catalog.index.vectors().values())));
        Self::new(Arc::new(trained), vec![Arc::new(catalog)], Arc::new([token]), metadata)
    }

    /// The trained part of a model that no other shares yet.
    pub fn trained_mut(&mut self) -> Result<&mut Trained> {
        Arc::get_mut(&mut self.trained).ok_or_else(|| crate::error!(Internal, "a model under construction is shared"))
    }

    pub fn into_trained(mut self) -> Result<Trained> {
        self.trained_mut().map(std::mem::take)
    }

    /// The numbers of a vector that give its direction.
    #[inline]
    pub fn direction<'a>(&self, vector: &'a [f32]) -> &'a [f32] {
        &vector[..vector.len() - usize::from(self.trained.biased)]
    }

    pub fn width(&self) -> usize {
        self.segments[0].index.vectors().width()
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
    pub fn place(&self, row: u32) -> Location {
        self.moved.get(&row).copied().unwrap_or_else(|| self.origin(row))
    }

    /// Whether `place`, which holds `row`, has not been replaced since.
    #[inline]
    pub fn is_current(&self, place: Location, row: u32) -> bool {
        self.moved.get(&row).is_none_or(|&current| current == place)
    }

    #[inline]
    pub fn vector(&self, row: u32) -> &[f32] {
        let Location { segment, slot } = self.place(row);
        self.segments[segment as usize].index.vectors().row(slot as usize)
    }

    #[inline]
    pub fn prefetch_links(&self, row: u32) {
        if row < self.segments[0].end_row() {
            float::prefetch(self.segments[0].links.get(row as usize));
        }
    }

    /// Visits the evidence that having `row` gives for other items, always in the same order.
    #[inline]
    pub fn links(&self, row: u32, mut visit: impl FnMut(&[Hit])) {
        let (catalog, added) = (&self.segments[0], &self.segments[1..]);
        if row < catalog.end_row() {
            visit(catalog.links.get(row as usize));
            for (at, segment) in (1..).zip(added) {
                for &Hit { row: slot, score } in segment.backlinks(row) {
                    let other = segment.row(slot);
                    if self.is_current(Location { segment: at, slot }, other) {
                        visit(&[Hit { row: other, score }]);
                    }
                }
            }
        }
        if !added.is_empty()
            && let Location { segment: segment @ 1.., slot } = self.place(row)
        {
            visit(self.segments[segment as usize].links.get(slot as usize));
        }
    }
}

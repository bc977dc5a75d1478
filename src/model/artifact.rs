//! Everything in a model, and finding an item's data in it.

use super::{
    attributes::Attributes,
    audiences::Audiences,
    demand::{Demand, Forecasting},
    dynamics::Dynamics,
    fresh_links::{self, FreshLinkWeights},
    origins::{Origins, Source},
    placement::Placer,
    recency::{HistoryItem, WeightedHistory},
    record::Record,
    segment::Segment,
    served::Served,
    signals,
    training_state::StateSource,
    users::Users,
};
use crate::{
    Id, Ids, Result,
    base::{job::Job, lists::Lists, memory},
    error,
    kernels::float,
    search::{Hit, RowBits},
};
use foldhash::HashMap;
use std::{
    collections::BTreeMap,
    path::PathBuf,
    sync::{Arc, Mutex},
};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

/// As many misses as a core keeps in flight.
const PREFETCHED_VECTORS: usize = 8;

/// Only this many of a history's latest items bring their fresh links, which bounds what those add to a query.
const FRESHLY_LINKED: usize = 4;

/// The part that no update changes.
#[derive(Debug, Default)]
pub struct Trained {
    pub record: Record,
    /// Each trained item's users in training.
    pub counts: Vec<u32>,
    pub dynamics: Dynamics,
    /// For each item, those that are like it in content. Without the table, the evidence's links stand in for it.
    pub likeness: Option<Lists<Hit>>,
    /// `None` for a model without features.
    pub placer: Option<Placer>,
    pub training_state: StateSource,
    /// The checkpoint of its training, until the first save that succeeds has removed it.
    pub checkpoint: Mutex<Option<PathBuf>>,
}

impl Trained {
    pub fn forecasting(&self) -> Forecasting<'_> {
        let Dynamics { forecaster, clock, .. } = &self.dynamics;
        Forecasting { forecaster: forecaster.as_ref(), trained_items: self.counts.len(), trained_until: clock.now }
    }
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
    pub users: Users,
    pub demand: Arc<Demand>,
    pub audiences: Audiences,
    pub origins: Origins,
    /// The items that may be returned. `None` if none has been removed.
    pub on_offer: Option<Arc<RowBits>>,
    /// `None` for a model without evidence.
    pub signal_weights: Option<signals::Weights>,
    fresh_link_weights: FreshLinkWeights,
    /// The items that were replaced.
    moved: Arc<HashMap<u32, Location>>,
}

/// A hash of some ids that also depends on `seed`.
fn lineage_token(ids: &Ids, seed: u64) -> u64 {
    let of_offsets = xxh3_64_with_seed(bytemuck::cast_slice(ids.names().offsets()), seed);
    xxh3_64_with_seed(ids.names().values(), of_offsets)
}

/// Where the items that `segments` replace are now.
fn moved_items(segments: &[Arc<Segment>]) -> Result<HashMap<u32, Location>> {
    let mut moved = HashMap::default();
    for (number, segment) in (0..).zip(segments) {
        moved.try_reserve(segment.replaced().len())?;
        for slot in segment.ids.len() as u32..segment.index.len() as u32 {
            moved.insert(segment.row(slot), Location { segment: number, slot });
        }
    }
    Ok(moved)
}

impl Artifact {
    /// It has no metadata, attributes, audiences, origins or removed items yet.
    pub fn new(
        trained: Trained,
        segments: Vec<Arc<Segment>>,
        lineage: Arc<[u64]>,
        users: Users,
        demand: Arc<Demand>,
    ) -> Result<Self> {
        Ok(Self {
            signal_weights: signals::Weights::of(&trained.record.evidence, &trained.counts),
            fresh_link_weights: FreshLinkWeights::of(&trained.record.evidence),
            moved: moved_items(&segments)?.into(),
            trained: trained.into(),
            segments,
            lineage,
            metadata: BTreeMap::new(),
            attributes: Attributes::default(),
            users,
            demand,
            audiences: Audiences::default(),
            origins: Origins::default(),
            on_offer: None,
        })
    }

    /// The first model of a lineage, with the job's metadata.
    pub fn first(trained: Trained, items: Segment, users: Users, demand: Arc<Demand>, job: &Job) -> Result<Self> {
        let of_vectors = xxh3_64(bytemuck::cast_slice(items.index.vectors().values()));
        let lineage = Arc::new([lineage_token(&items.ids, of_vectors)]);
        let artifact = Self::new(trained, vec![Arc::new(items)], lineage, users, demand)?;
        Ok(Self { metadata: job.settings.metadata.clone(), ..artifact })
    }

    /// `new_ids` are those of the rows that `segments` add.
    pub fn set_segments(&mut self, segments: Vec<Arc<Segment>>, new_ids: &Ids) -> Result<()> {
        self.moved = moved_items(&segments)?.into();
        self.segments = segments;
        if !new_ids.is_empty() {
            let token = lineage_token(new_ids, self.last_token());
            self.lineage = memory::collect_all(self.lineage.iter().copied().chain([token]))?.into();
        }
        Ok(())
    }

    /// Makes the audiences anew, from all events since training.
    pub fn recount_audiences(&mut self, job: &Job) -> Result<()> {
        self.audiences = Audiences::of(&self.users, self.first_segment().ids.len(), &|row| self.item_id(row), job)?;
        Ok(())
    }

    #[inline]
    pub fn is_removed(&self, row: u32) -> bool {
        self.on_offer.as_ref().is_some_and(|on_offer| !on_offer.contains(row))
    }

    /// In order.
    pub fn removed_items(&self) -> impl Iterator<Item = u32> {
        self.on_offer.iter().flat_map(|on_offer| RowBits::rows_in(self.item_count(), |at| !on_offer.word(at)))
    }

    pub fn set_removed_items(&mut self, rows: &[u32]) -> Result<()> {
        let removed = RowBits::of(self.item_count(), rows.iter().copied())?;
        self.on_offer = (!rows.is_empty()).then(|| removed.complement().into());
        Ok(())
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

    /// Visits the chosen items of a weighed history with their links, each in several parts, always in the same order.
    #[inline]
    pub fn links_of_history(
        &self,
        table: LinkTable,
        history: &WeightedHistory,
        mut visit: impl FnMut(&HistoryItem, &[Hit]),
    ) {
        let latest = history.chosen().rev().take(self.freshly_linked_count(history));
        for item in latest.clone() {
            self.audiences.prefetch_links(item.row);
        }
        for item in history.chosen() {
            self.links(table, item.row, |count| history.links_used(item, count), |links| visit(item, links));
        }
        for item in latest {
            // Nothing else says what an item without features is like.
            if table == LinkTable::Evidence || self.origins.sources.value(item.row) == Source::Choosers {
                let mut scored = [Hit::default(); fresh_links::MOST_LINKS];
                let links = self.audiences.links(item.row);
                visit(item, self.fresh_link_weights.score(item.row, links, &self.demand.popularity, &mut scored));
            }
        }
    }

    /// Items of one time are sorted by row, and added items' rows depend on which came first. So the cut never parts those.
    #[inline]
    fn freshly_linked_count(&self, history: &WeightedHistory) -> usize {
        if self.audiences.is_empty() {
            return 0;
        }
        let mut from_last = history.chosen().rev().skip(FRESHLY_LINKED - 1);
        let time = from_last.next().map(|last| last.tally.time);
        let is_tied = |item: &&HistoryItem| Some(item.tally.time) == time && item.row >= self.first_segment().end_row();
        FRESHLY_LINKED + from_last.take_while(is_tied).count()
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

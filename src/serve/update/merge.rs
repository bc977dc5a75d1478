//! Putting added items into segments, and merging small ones so that many additions keep queries fast.

use crate::{
    Id, Ids, Matrix, Result,
    base::{job::Job, lists::Lists, memory},
    data::assortment::ABSENT,
    model::{
        artifact::{Artifact, Location},
        segment::{Segment, Standing},
    },
    search::{Embeddings, Hit, Index, Usage},
};
use std::sync::Arc;

/// A merge indexes its items again, so this bounds the time of one addition.
const LARGEST_MERGE: usize = 32_768;
/// A segment up to this size is indexed again in about a millisecond, so it is always merged.
const SMALL_SEGMENT: usize = 1024;

pub struct AddedItem<'a> {
    pub row: u32,
    pub id: Id<'a>,
    pub vector: &'a [f32],
    /// `None` in a model without biases.
    pub standing: Option<Standing>,
    pub links: &'a [Hit],
}

/// Which of the added segments a new one takes over.
#[derive(Clone, Copy, PartialEq)]
pub enum Merging {
    /// The last few, if they are small.
    Small,
    /// All, so that no replaced vector of an added item is left.
    All,
}

/// Merging only into a segment at least half as large keeps the number of segments logarithmic.
fn is_worth_merging(older: usize, newer: usize) -> bool {
    older <= SMALL_SEGMENT.max(2 * newer) && older + newer <= LARGEST_MERGE
}

/// The segments of `old` and one more.
pub fn with_items<'a>(
    old: &'a Artifact,
    mut items: Vec<AddedItem<'a>>,
    merging: Merging,
    job: &Job,
) -> Result<Vec<Arc<Segment>>> {
    let mut segments = old.segments.clone();
    while let [_, .., last] = &segments[..]
        && (merging == Merging::All || is_worth_merging(last.index.len(), items.len()))
    {
        items.try_reserve(last.index.len())?;
        items.extend(current_items(old, segments.len() - 1));
        segments.pop();
    }
    let first_row = segments[segments.len() - 1].end_row();
    // New rows first, in order. The sort is stable, so of two versions of a row, the fresh one stays.
    memory::check_room(size_of_val(&items[..]))?;
    items.sort_by_key(|item| (item.row < first_row, item.row));
    items.dedup_by_key(|item| item.row);
    segments.push(Arc::new(build_segment(old, first_row, &items, job)?));
    Ok(segments)
}

/// The items of a segment that no later one replaces.
fn current_items(old: &Artifact, number: usize) -> impl Iterator<Item = AddedItem<'_>> {
    let segment = &old.segments[number];
    let is_current = move |&slot: &u32| old.is_current(Location { segment: number as u32, slot }, segment.row(slot));
    (0..segment.index.len() as u32).filter(is_current).map(|slot| AddedItem {
        row: segment.row(slot),
        id: Id::Bytes(old.item_id(segment.row(slot))),
        vector: segment.index.vectors().row(slot as usize),
        standing: standing_of(segment, slot),
        links: segment.links.get(slot as usize),
    })
}

/// An item that came from format 1 is in no crowd.
fn standing_of(segment: &Segment, slot: u32) -> Option<Standing> {
    let as_it_is = segment.index.bias(slot).map(|bias| Standing { anchor: ABSENT, bias });
    segment.standings.get(slot as usize).copied().or(as_it_is)
}

fn build_segment(old: &Artifact, first_row: u32, items: &[AddedItem], job: &Job) -> Result<Segment> {
    let mut embeddings = Embeddings::from(Matrix::zeros(items.len(), old.width())?);
    embeddings.biases.try_reserve(items.len())?;
    let mut links = Lists::default();
    for (item, vector) in items.iter().zip(embeddings.vectors.iter_mut()) {
        vector.copy_from_slice(item.vector);
        embeddings.biases.extend(item.standing.map(|standing| standing.bias));
        links.push(item.links)?;
    }
    let (new, replacing) = items.split_at(items.partition_point(|item| item.row >= first_row));
    let ids = Ids::distinct(new.iter().map(|item| item.id))?;
    let replaced = memory::collect(replacing.iter().map(|item| item.row))?;
    let index = Index::build(embeddings, Usage::Serving { queries: &old.users.trained.vectors }, job)?;
    Segment::added(
        first_row,
        ids,
        &replaced,
        index,
        links,
        memory::collect_all(items.iter().filter_map(|item| item.standing))?,
    )
}

//! Finding each item's neighbours: from given lists, from an earlier search, or by searching the features.

use super::{Neighborhoods, terms};
use crate::{
    Ids, Matrix, Result,
    base::{job::Job, lists::Lists, memory},
    data::assortment::{ABSENT, Assortment, GivenLists, ItemFeatures},
    search::{Hit, Index, Nearest, Usage},
};
use rayon::prelude::*;
use xxhash_rust::xxh3::xxh3_64;

/// Offers to `Nearest` enough pairs of unit rows, which belong to the given items, to include each one's nearest, or
/// as many of those as `neighbor_recall` asks for.
pub type Finder = dyn Fn(Matrix, &[u32], &Nearest, &Job) -> Result<()> + Sync;

/// An earlier run's neighbourhoods, which are reused where the features haven't changed.
#[derive(Clone, Copy)]
pub struct Earlier<'a> {
    pub items: &'a Ids,
    pub modalities: &'a [Neighborhoods],
}

impl Earlier<'_> {
    /// One modality's lists, by the rows of `items`.
    fn find(self, name: &str, items: &Ids) -> Result<Option<Neighborhoods>> {
        let Some(modality) = self.modalities.iter().find(|modality| modality.name == name) else { return Ok(None) };
        let rows = memory::collect(self.items.iter().map(|id| items.row(id).unwrap_or(ABSENT)))?;
        modality.renumbered(&rows, items.len()).map(Some)
    }
}

fn index_of(unit_rows: Matrix, items: &[u32], job: &Job) -> Result<Index> {
    Index::build(unit_rows.into(), Usage::AllPairs, job)?.with_rows(items)
}

/// The [`Finder`] that runs on the CPU.
pub fn scan(unit_rows: Matrix, items: &[u32], nearest: &Nearest, job: &Job) -> Result<()> {
    nearest.search_vectors(unit_rows, items, job)
}

/// Each modality's neighbourhoods among the learned items, still without weights. A searched one has `size` items.
pub fn of_assortment(
    assortment: &Assortment,
    size: usize,
    earlier: Option<Earlier>,
    finder: &Finder,
    job: &Job,
) -> Result<Vec<Neighborhoods>> {
    let items = &assortment.items;
    let mut all = Vec::new();
    for modality in &assortment.modalities {
        if let Some(given) = &modality.lists {
            all.push(from_given(&modality.name, given, items.len())?);
        } else if let Some(features) = &modality.features {
            let known = match earlier {
                Some(earlier) => earlier.find(&modality.name, items)?,
                None => None,
            };
            all.push(from_features(&assortment.learned(features)?, items.len(), size, known, finder, job)?);
        }
    }
    Ok(all)
}

/// The lists keep their order, since evidence weighs a neighbour by its rank. A repeat counts where it comes first.
fn from_given(name: &str, given: &GivenLists, items: usize) -> Result<Neighborhoods> {
    let mut links = Vec::new();
    let mut last_listed_by = memory::collect(std::iter::repeat_n(ABSENT, items))?;
    for (list, &item) in given.source.iter().zip(&given.item_of) {
        links.try_reserve(list.len())?;
        for &row in list.iter().filter(|&&row| row >= 0) {
            let neighbor = given.item_of[row as usize];
            if last_listed_by[neighbor as usize] != item {
                last_listed_by[neighbor as usize] = item;
                links.push((item, Hit { row: neighbor, score: 0.0 }));
            }
        }
    }
    Ok(Neighborhoods {
        name: name.to_owned(),
        weight: 0.0,
        size: given.source.width(),
        lists: Lists::group(items, links.iter().copied())?,
        fingerprints: memory::zeroed(items)?,
    })
}

fn from_features(
    features: &ItemFeatures,
    items: usize,
    size: usize,
    earlier: Option<Neighborhoods>,
    finder: &Finder,
    job: &Job,
) -> Result<Neighborhoods> {
    let fingerprints = fingerprint(features, items, size, job)?;
    let connected = memory::collect_all((0..items as u32).filter(|&item| fingerprints[item as usize] != 0))?;
    let size = size.min(connected.len()).max(2);
    let earlier = earlier.filter(|earlier| earlier.size == size);
    let others = if features.source.terms().is_none() {
        by_vectors(features, &connected, &fingerprints, size, earlier, finder, job)?
    } else if let Some(earlier) = earlier.filter(|earlier| earlier.fingerprints == fingerprints) {
        return Ok(Neighborhoods { weight: 0.0, ..earlier });
    } else {
        let terms_of = |item: u32| if fingerprints[item as usize] != 0 { features.terms(item) } else { &[] };
        terms::nearest(items, terms_of, size - 1, job)?
    };
    let selves = connected.iter().map(|&row| (row, Hit { row, score: 1.0 }));
    let lists = Lists::group(items, selves.chain(others.pairs()))?;
    Ok(Neighborhoods { name: features.source.name().to_owned(), weight: 0.0, size, lists, fingerprints })
}

/// The nearest others of each of the `connected` items.
fn by_vectors(
    features: &ItemFeatures,
    connected: &[u32],
    fingerprints: &[u64],
    size: usize,
    earlier: Option<Neighborhoods>,
    finder: &Finder,
    job: &Job,
) -> Result<Lists<Hit>> {
    let name = features.source.name();
    let nearest = Nearest::new(fingerprints.len(), size - 1)?;
    let mut kept = memory::with_capacity(connected.len())?;
    let mut fresh = memory::with_capacity(connected.len())?;
    for &item in connected {
        match earlier.as_ref().and_then(|earlier| unchanged_list(earlier, item, fingerprints)) {
            Some(others) => {
                for &other in others {
                    nearest.offer(item, other);
                }
                kept.push(item);
            }
            None => fresh.push(item),
        }
    }
    if kept.is_empty() {
        finder(features.unit_rows(&fresh)?, &fresh, &nearest, job)?;
    } else {
        job.note(format!("{name}: reusing the neighbours of {} items, searching for {}", kept.len(), fresh.len()))?;
        // Only a fresh item can displace a member of a kept list.
        if !fresh.is_empty() {
            let fresh_index = index_of(features.unit_rows(&fresh)?, &fresh, job)?;
            let kept_index = index_of(features.unit_rows(&kept)?, &kept, job)?;
            nearest.search(&fresh_index, Some(&kept_index), job)?;
        }
    }

    nearest.into_lists()
}

/// An item's earlier neighbours, if neither its features nor theirs have changed.
fn unchanged_list<'a>(earlier: &'a Neighborhoods, item: u32, fingerprints: &[u64]) -> Option<&'a [Hit]> {
    let is_unchanged = |row: u32| earlier.fingerprints[row as usize] == fingerprints[row as usize];
    let list = earlier.lists.get(item as usize);
    let stands = list.len() == earlier.size && is_unchanged(item) && list.iter().all(|link| is_unchanged(link.row));
    stands.then(|| &list[1..])
}

/// A hash of each item's features, or zero if it gets no edges: it has none, or is in a group of identical rows that is
/// larger than a neighbourhood. Such a group is a placeholder, whose edges would be noise.
fn fingerprint(features: &ItemFeatures, items: usize, size: usize, job: &Job) -> Result<Vec<u64>> {
    // The lowest bit is set, so that no hash is zero.
    let hash = |item: u32| match features.terms(item) {
        [] => xxh3_64(bytemuck::cast_slice(features.get(item).unwrap_or_default())) | 1,
        terms => xxh3_64(bytemuck::cast_slice(terms)) | 1,
    };
    let mut hashed = memory::par_collect(features.present()?.par_iter().map(|&item| (hash(item), item)))?;
    hashed.par_sort_unstable();
    let mut fingerprints = memory::zeroed(items)?;
    let mut repeats = 0;
    let mut placeholders = 0;
    for group in hashed.chunk_by(|a, b| a.0 == b.0) {
        repeats += group.len() - 1;
        if group.len() > size {
            placeholders += group.len();
            continue;
        }
        for &(hash, item) in group {
            fingerprints[item as usize] = hash;
        }
    }
    job.note(format!(
        "{}: {repeats} of {} rows repeat another; {placeholders} are in groups too large to get edges",
        features.source.name(),
        hashed.len()
    ))?;
    Ok(fingerprints)
}

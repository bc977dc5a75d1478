//! Each item's nearest items in one modality.

use crate::{
    Ids, Matrix, Result,
    base::{job::Job, lists::Lists, memory},
    data::catalog::{ABSENT, ItemFeatures, Modality},
    search::{Hit, Index, Nearest, Usage},
};
use rayon::prelude::*;
use xxhash_rust::xxh3::xxh3_64;

#[derive(Debug, Clone)]
pub struct Neighborhoods {
    pub name: String,
    pub weight: f64,
    /// The length of a full list; each edge weighs one over this.
    pub size: usize,
    /// Computed lists hold the item itself and then the others, nearest first, with their cosines.
    pub lists: Lists<Hit>,
    /// A hash of each item's features, to tell later which have changed. Zero for an item without a computed list.
    pub fingerprints: Vec<u64>,
}

impl Neighborhoods {
    /// `rows` gives each item's new row. A list that loses a member loses its fingerprint too.
    pub fn renumbered(&self, rows: &[u32], count: usize) -> Result<Self> {
        let links =
            self.lists.pairs().map(|(row, link)| (rows[row as usize], Hit { row: rows[link.row as usize], ..link }));
        let lists = Lists::group(count, links.filter(|(row, link)| *row != ABSENT && link.row != ABSENT))?;
        let mut fingerprints = memory::zeroed(count)?;
        for (old, &row) in rows.iter().enumerate().filter(|(_, row)| **row != ABSENT) {
            let whole = lists.get(row as usize).len() == self.lists.get(old).len();
            fingerprints[row as usize] = if whole { self.fingerprints[old] } else { 0 };
        }
        Ok(Self { name: self.name.clone(), lists, fingerprints, ..*self })
    }
}

/// Offers to `Nearest` enough pairs of unit rows, which belong to the given items, to include each one's nearest.
pub type Finder = dyn Fn(Matrix, &[u32], &Nearest, &Job) -> Result<()> + Sync;

fn index_of(unit_rows: Matrix, items: &[u32], job: &Job) -> Result<Index> {
    Index::build(unit_rows, &|slot| items[slot], Some(Usage::all_pairs()), job)
}

/// The [`Finder`] that runs on the CPU.
pub fn scan(unit_rows: Matrix, items: &[u32], nearest: &Nearest, job: &Job) -> Result<()> {
    nearest.search(job.settings.isa()?, &index_of(unit_rows, items, job)?, None, job)
}

/// `earlier` holds an earlier run's items and lists, which are reused where features haven't changed.
pub fn of_catalog(
    modalities: &[Modality],
    items: &Ids,
    earlier: Option<(&Ids, &[Neighborhoods])>,
    finder: &Finder,
    job: &Job,
) -> Result<Vec<Neighborhoods>> {
    let count = items.len();
    let of_modality = |Modality { name, weight, features, lists }: &Modality| {
        let mut found = Neighborhoods {
            name: (*name).to_owned(),
            weight: *weight,
            size: job.settings.neighbors,
            lists: Lists::group(count, std::iter::empty())?,
            fingerprints: memory::zeroed(count)?,
        };
        if let Some((given, item_of)) = lists {
            let pairs = given.iter().zip(item_of).flat_map(|(list, &item)| {
                list.iter().filter(|&&row| row >= 0).map(move |&row| (item, item_of[row as usize]))
            });
            let distinct = Lists::sets(count, pairs)?;
            found.lists = Lists::group(count, distinct.pairs().map(|(item, row)| (item, Hit { row, score: 0.0 })))?;
            found.size = given.width();
        } else if let Some(features) = features.as_ref().filter(|_| *weight > 0.0) {
            let known = earlier.and_then(|(items, all)| Some((items, all.iter().find(|its| its.name == *name)?)));
            let moved = |(old_items, lists): (&Ids, &Neighborhoods)| {
                lists.renumbered(&old_items.iter().map(|id| items.row(id).unwrap_or(ABSENT)).collect::<Vec<_>>(), count)
            };
            found.compute(features, known.map(moved).transpose()?, finder, job)?;
        }
        Ok(found)
    };
    modalities.iter().map(of_modality).collect()
}

impl Neighborhoods {
    fn compute(&mut self, features: &ItemFeatures, earlier: Option<Self>, finder: &Finder, job: &Job) -> Result<()> {
        let items = self.fingerprint(features, job)?;
        self.size = self.size.min(items.len()).max(2);
        let nearest = Nearest::new(self.fingerprints.len(), self.size - 1)?;
        // A list still stands if neither its item nor any member has changed; only changed items can displace a member.
        let earlier = earlier.filter(|earlier| earlier.size == self.size);
        let standing = |item: u32| {
            let earlier = earlier.as_ref()?;
            let same = |row: u32| earlier.fingerprints[row as usize] == self.fingerprints[row as usize];
            let list = earlier.lists.get(item as usize);
            (list.len() == self.size && same(item) && list.iter().all(|link| same(link.row))).then(|| &list[1..])
        };
        let (kept, fresh): (Vec<u32>, Vec<u32>) = items.iter().partition(|&&item| standing(item).is_some());
        if kept.is_empty() {
            finder(features.unit_rows(&fresh)?, &fresh, &nearest, job)?;
        } else {
            job.note(format!(
                "{}: reusing the neighbours of {} items, searching for {}",
                self.name,
                kept.len(),
                fresh.len()
            ))?;
            kept.iter()
                .for_each(|&item| standing(item).into_iter().flatten().for_each(|&link| nearest.offer(item, link)));
        }
        if !kept.is_empty() && !fresh.is_empty() {
            let index = |items: &[u32]| index_of(features.unit_rows(items)?, items, job);
            nearest.search(job.settings.isa()?, &index(&fresh)?, Some(&index(&kept)?), job)?;
        }
        let others = nearest.into_lists()?;
        let selves = items.iter().map(|&row| (row, Hit { row, score: 1.0 }));
        self.lists = Lists::group(others.len(), selves.chain(others.pairs()))?;
        Ok(())
    }

    /// Sets the fingerprints, and returns the items that get edges: those with features, outside any large group of
    /// identical rows. Such a group is a placeholder, whose edges would be noise.
    fn fingerprint(&mut self, features: &ItemFeatures, job: &Job) -> Result<Vec<u32>> {
        let mut items = features.present();
        let row = |item: u32| features.get(item).unwrap_or_default();
        let hashes: Vec<u64> = items.par_iter().map(|&item| xxh3_64(bytemuck::cast_slice(row(item))) | 1).collect();
        let mut order: Vec<(u64, u32)> = hashes.into_iter().zip(items.iter().copied()).collect();
        order.par_sort_unstable();
        let (present, mut duplicates) = (items.len(), 0);
        for group in order.chunk_by(|a, b| a.0 == b.0) {
            duplicates += group.len() - 1;
            if group.len() <= self.size {
                group.iter().for_each(|&(hash, item)| self.fingerprints[item as usize] = hash);
            }
        }
        items.retain(|&item| self.fingerprints[item as usize] != 0);
        job.note(format!(
            "{}: {duplicates} of {present} rows repeat another; {} are in groups too large to get edges",
            self.name,
            present - items.len()
        ))?;
        Ok(items)
    }
}

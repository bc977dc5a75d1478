//! Finding the items whose sparse vectors are nearest, through the items that have each term.

use super::sparse::{self, Accumulator};
use crate::{
    Result,
    base::{job::Job, lists::Lists, memory},
    search::Hit,
};

/// The entries of the lists that one search reads, from the rarest term on. It makes the time linear in the items. In
/// a catalog of some ten thousand it covers every term, and in a larger one all but the commonest.
const MOST_READ: usize = 40_000;
/// If that leaves terms unread, this many of the best candidates for each wanted one get their whole cosine.
const RESCORED: usize = 16;
/// Working out one item's whole cosine costs about as much as reading this many entries.
const ENTRIES_PER_COSINE: usize = 12;
/// More than the rounding error of a cosine.
const ROUNDING: f32 = 1e-5;

/// For each term, the rows that have it, with its weight in their vectors.
#[derive(Debug, Default)]
pub struct Postings(pub Lists<Hit>);

impl Postings {
    pub fn new<'a>(term_count: usize, vectors: impl Iterator<Item = (u32, &'a [Hit])> + Clone) -> Result<Self> {
        let entries = vectors.flat_map(|(row, vector)| vector.iter().map(move |term| (term.row, Hit { row, ..*term })));
        Ok(Self(Lists::group(term_count, entries)?))
    }

    /// Adds to `found` each row that shares a term with `query`, and its cosine as far as terms were read.
    pub fn search(&self, query: &[Hit], sums: &mut Accumulator, found: &mut Vec<Hit>) {
        self.read(query, 0, sums, |_, _| false);
        sums.drain_into(found);
    }

    /// Adds the terms' products to `sums`, from the rarest on, until `is_enough` says so of the terms that are left.
    /// Returns whether it read all. `spread` varies the part that is read of a term that is too common.
    fn read(
        &self,
        query: &[Hit],
        spread: usize,
        sums: &mut Accumulator,
        mut is_enough: impl FnMut(&[Hit], &Accumulator) -> bool,
    ) -> bool {
        let mut read = 0;
        // Terms are numbered from the commonest on.
        for (at, term) in query.iter().enumerate().rev() {
            let all = self.0.get_or_empty(term.row as usize);
            let room = MOST_READ - read;
            // Once rarer terms have found enough candidates, a part of a common one would only add noise.
            let is_too_common = all.len() > room && read > MOST_READ / 2;
            // Asking costs about as much as what has been read.
            if is_too_common || all.len() > read && is_enough(&query[..=at], sums) {
                return false;
            }
            let rows = if all.len() > room { &all[spread % (all.len() - room)..][..room] } else { all };
            for entry in rows {
                sums.add(entry.row, term.score * entry.score);
            }
            if rows.len() < all.len() {
                return false;
            }
            read += rows.len();
        }
        true
    }
}

/// Of two vectors that are sorted by term.
fn cosine(a: &[Hit], b: &[Hit]) -> f32 {
    let product = |term: &Hit| Some(term.score * b[b.binary_search_by_key(&term.row, |other| other.row).ok()?].score);
    a.iter().filter_map(product).sum()
}

/// For each of `count` items, its `wanted` nearest others, nearest first. An item without terms has an empty vector.
///
/// A search stops as soon as the commoner terms can't bring in an item that the rarer ones haven't found.
pub fn nearest<'a>(
    count: usize,
    vector_of: impl Fn(u32) -> &'a [Hit] + Sync,
    wanted: usize,
    job: &Job,
) -> Result<Lists<Hit>> {
    let vectors = (0..count as u32).map(|item| (item, vector_of(item)));
    let term_count = vectors.clone().filter_map(|(_, vector)| Some(vector.last()?.row as usize + 1)).max();
    let postings = Postings::new(term_count.unwrap_or(0), vectors)?;
    let peak_of = |rows: &[Hit]| rows.iter().map(|entry| entry.score).fold(0.0, f32::max);
    let peaks = memory::collect(postings.0.iter().map(peak_of))?;
    // An item finds itself too.
    let needed = wanted + 1;

    let search = |sums: &mut Accumulator, item: usize, found: &mut Vec<Hit>| {
        let query = vector_of(item as u32);
        let mut candidate_count = RESCORED * needed;
        let is_enough = |unread: &[Hit], sums: &Accumulator| {
            let most_gain: f32 = unread.iter().map(|term| term.score * peaks[term.row as usize]).sum();
            let entries: usize = unread.iter().map(|term| postings.0.get(term.row as usize).len()).sum();
            let cheap =
                count_contenders(sums, needed, most_gain, found).filter(|count| count * ENTRIES_PER_COSINE < entries);
            candidate_count = cheap.unwrap_or(candidate_count);
            cheap.is_some()
        };
        let has_read_all = postings.read(query, item, sums, is_enough);
        found.clear();
        sums.drain_into(found);
        if !has_read_all {
            Hit::keep_best(found, candidate_count);
            for other in found.iter_mut() {
                other.score = cosine(query, vector_of(other.row));
            }
        }
        Hit::keep_best(found, needed);
        found.retain(|other| other.row as usize != item);
        Hit::sort(found);
        found.truncate(wanted);
        job.check()
    };
    sparse::build_rows(count, || Accumulator::new(count), search)
}

/// How many rows may still be among the best `needed`, if each can gain `most_gain`. `None` if one that has no sum yet may.
fn count_contenders(sums: &Accumulator, needed: usize, most_gain: f32, buffer: &mut Vec<Hit>) -> Option<usize> {
    buffer.clear();
    buffer.extend(sums.iter());
    Hit::keep_best(buffer, needed);
    let least_sum = buffer.iter().map(|hit| hit.score).fold(f32::MAX, f32::min) - most_gain - ROUNDING;
    (buffer.len() == needed && least_sum > 0.0).then(|| sums.iter().filter(|hit| hit.score >= least_sum).count())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Options, base::random, data::text::Vocabulary};
    use rand::RngExt;

    #[test]
    fn the_nearest_items_are_those_of_brute_force() {
        let mut random = random::stream(1, "terms", 0);
        let mut items = Lists::default();
        for item in 0..3000 {
            // Words are about as uneven as in text, and some items have none.
            let mut terms: Vec<u64> = (0..item % 9).map(|_| 400f64.powf(random.random()) as u64).collect();
            terms.sort_unstable();
            items.push(&terms).unwrap();
        }
        let vectors = Vocabulary::fit(&items).unwrap().0.vectors(&items).unwrap();
        let vector_of = |item: u32| vectors.get(item as usize);

        let found = Job::run(&Options::new(), |job| nearest(3000, vector_of, 5, job)).unwrap();

        for item in 0..3000 {
            let others = (0..3000).filter(|&other| other != item);
            let mut cosines: Vec<f32> =
                others.map(|other| cosine(vector_of(item), vector_of(other))).filter(|&cosine| cosine > 0.0).collect();
            cosines.sort_by(|a, b| b.total_cmp(a));
            cosines.truncate(5);
            let list = found.get(item as usize);
            assert_eq!(list.len(), cosines.len(), "item {item}");
            for (hit, expected) in list.iter().zip(cosines) {
                assert!((cosine(vector_of(item), vector_of(hit.row)) - expected).abs() < 1e-5, "item {item}");
            }
        }
    }
}

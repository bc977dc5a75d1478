//! Finding the items whose sparse vectors are nearest, through the items that have each term.

use super::sparse::{self, Accumulator};
use crate::{
    Result,
    base::{job::Job, lists::Lists},
    search::Hit,
};

/// The entries of the lists that one search reads, from the rarest term on. It makes the time linear in the items. In
/// a catalog of some ten thousand it covers every term, and in a larger one all but the commonest.
const MOST_READ: usize = 40_000;
/// If terms were left unread, this many of the best candidates for each wanted one get their whole cosine.
const RESCORED: usize = 16;

/// For each term, the rows that have it, with its weight in their vectors.
#[derive(Debug, Default)]
pub struct Postings(pub Lists<Hit>);

impl Postings {
    pub fn new<'a>(term_count: usize, vectors: impl Iterator<Item = (u32, &'a [Hit])> + Clone) -> Result<Self> {
        let entries = vectors.flat_map(|(row, vector)| vector.iter().map(move |term| (term.row, Hit { row, ..*term })));
        Ok(Self(Lists::group(term_count, entries)?))
    }

    /// Adds to `found` each row that shares a term with `query`, and its cosine. Returns false if common terms were left
    /// unread, which the cosines then lack. `spread` varies the part that is read of a term that is too common alone.
    pub fn search(&self, query: &[Hit], spread: usize, sums: &mut Accumulator, found: &mut Vec<Hit>) -> bool {
        let mut read = 0;
        let mut is_complete = true;
        // Terms are numbered from the commonest on.
        for term in query.iter().rev().filter(|term| (term.row as usize) < self.0.len()) {
            let mut rows = self.0.get(term.row as usize);
            let room = MOST_READ - read;
            if rows.len() > room {
                is_complete = false;
                // Once rarer terms have found enough candidates, a part of a common one would only add noise.
                if read > MOST_READ / 2 {
                    break;
                }
                rows = &rows[spread % (rows.len() - room)..][..room];
            }
            for entry in rows {
                sums.add(entry.row, term.score * entry.score);
            }
            read += rows.len();
        }
        sums.drain_into(found);
        is_complete
    }
}

/// Of two vectors that are sorted by term.
fn cosine(a: &[Hit], b: &[Hit]) -> f32 {
    let product = |term: &Hit| Some(term.score * b[b.binary_search_by_key(&term.row, |other| other.row).ok()?].score);
    a.iter().filter_map(product).sum()
}

/// For each of `count` items, its `wanted` nearest others, nearest first. An item without terms has an empty vector.
pub fn nearest<'a>(
    count: usize,
    vector_of: impl Fn(u32) -> &'a [Hit] + Sync,
    wanted: usize,
    job: &Job,
) -> Result<Lists<Hit>> {
    let vectors = (0..count as u32).map(|item| (item, vector_of(item)));
    let term_count = vectors.clone().filter_map(|(_, vector)| Some(vector.last()?.row as usize + 1)).max();
    let postings = Postings::new(term_count.unwrap_or(0), vectors)?;
    let search = |sums: &mut Accumulator, item: usize, found: &mut Vec<Hit>| {
        let query = vector_of(item as u32);
        if !postings.search(query, item, sums, found) {
            Hit::keep_best(found, RESCORED * wanted);
            for other in found.iter_mut() {
                other.score = cosine(query, vector_of(other.row));
            }
        }
        Hit::keep_best(found, wanted + 1);
        found.retain(|other| other.row as usize != item);
        Hit::sort(found);
        found.truncate(wanted);
        job.check()
    };
    sparse::build_rows(count, || Accumulator::new(count), search)
}

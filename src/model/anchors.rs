//! Finding the trained items whose content is nearest to that of a new one: its *anchors*.

use super::content::{Content, Projected};
use crate::{
    Result,
    base::{job::Job, lists::Lists},
    graph::{
        sparse::{self, Accumulator},
        terms::Postings,
    },
    kernels::float,
    search::{self, Hit, Index, Usage},
};

/// As many as an item has content neighbours in training.
const ANCHORS: usize = 10;
/// The candidates that each modality's terms propose. Those further down share only common words.
const PROPOSED_BY_TERMS: usize = 32;

/// The same features can differ by this much when they are projected again, or were stored in half precision.
const ROUNDING_NOVELTY: f32 = 1e-4;

/// The items that have both features and interactions.
#[derive(Debug)]
pub struct Anchors {
    pub keys: Index,
    /// For each modality, the slots of `keys` that have each term. Empty for one that has no terms.
    pub postings: Vec<Postings>,
}

impl Anchors {
    pub fn new(content: &Content, projected: &Projected, rows: &[u32], job: &Job) -> Result<Self> {
        let keys = Index::build(content.keys(projected, rows)?.into(), Usage::Batches, job)?.with_rows(rows)?;
        let mut postings = Vec::new();
        for terms in &projected.terms {
            let term_count = terms.values().iter().map(|term| term.row as usize + 1).max().unwrap_or(0);
            let vectors = (0..).zip(rows).map(|(slot, &row)| (slot, terms.get(row as usize)));
            postings.push(Postings::new(term_count, vectors)?);
        }
        Ok(Self { keys, postings })
    }

    /// The anchors of each of `rows`, nearest first. An item without any features has none.
    ///
    /// Nearness is the keys' cosine, plus that of the terms, which know the rare words that the keys have lost.
    pub fn nearest(&self, content: &Content, projected: &Projected, rows: &[u32], job: &Job) -> Result<Lists<Hit>> {
        let keys = content.keys(projected, rows)?;
        let wanted = |row: usize| if float::peak(keys.row(row)) > 0.0 { ANCHORS } else { 0 };
        let by_terms = self.by_terms(content, projected, rows, job)?;
        search::each_with_bonuses(&self.keys, &keys, wanted, |query| by_terms.get(query), |_, _| true, job)
    }

    /// One less the cosine of `key` with the key that `row` was trained with, over the modalities that `key` has. It lies
    /// between zero and one, and is zero if there is nothing to compare.
    pub fn novelty(&self, row: u32, key: &[f32]) -> f32 {
        let Ok(slot) = self.keys.rows().binary_search(&row) else { return 0.0 };
        let trained = self.keys.vectors().row(slot);
        let shared_length = |a, b| float::sum_by(a, b, |a, b| if b == 0.0 { 0.0 } else { a * a }).sqrt();
        let novelty = 1.0 - float::dot(trained, key) / (shared_length(trained, key) * shared_length(key, trained));
        if novelty > ROUNDING_NOVELTY { novelty.min(1.0) } else { 0.0 }
    }

    /// For each of `rows`, some slots in order, with the weighted sum of their terms' cosines.
    fn by_terms(&self, content: &Content, projected: &Projected, rows: &[u32], job: &Job) -> Result<Lists<Hit>> {
        let has_terms = self.postings.iter().any(|postings| !postings.0.is_empty());
        let slots = if has_terms { self.keys.len() } else { 0 };
        let propose = |(sums, found): &mut (Accumulator, Vec<Hit>), at: usize, proposed: &mut Vec<Hit>| {
            for ((postings, terms), (_, share)) in
                self.postings.iter().zip(&projected.terms).zip(&content.layout.modalities)
            {
                found.clear();
                postings.search(terms.get(rows[at] as usize), sums, found);
                Hit::keep_best(found, PROPOSED_BY_TERMS);
                proposed.extend(found.iter().map(|hit| Hit { score: share * hit.score, ..*hit }));
            }
            for hit in proposed.drain(..) {
                sums.add(hit.row, hit.score);
            }
            sums.drain_into(proposed);
            proposed.sort_unstable_by_key(|hit| hit.row);
            job.check()
        };
        sparse::build_rows(rows.len(), || Ok((Accumulator::new(slots)?, Vec::new())), propose)
    }
}

//! The terms of a modality, and the TF-IDF vectors that they give.

use crate::{
    Result,
    base::{lists::Lists, memory},
    search::Hit,
};
use foldhash::HashMap;
use rayon::prelude::*;
use std::cmp::Reverse;

/// Terms are numbered from the commonest on.
#[derive(Debug, Clone)]
pub struct Vocabulary {
    pub hashes: Vec<u64>,
    /// Each term's inverse document frequency.
    pub weights: Vec<f32>,
    numbers: HashMap<u64, u32>,
}

impl Vocabulary {
    pub fn new(hashes: Vec<u64>, weights: Vec<f32>) -> Result<Self> {
        let mut numbers = HashMap::default();
        numbers.try_reserve(hashes.len())?;
        numbers.extend(hashes.iter().copied().zip(0..));
        Ok(Self { hashes, weights, numbers })
    }

    /// `items` has each item's sorted terms. It also returns how many of the terms are in more than one item.
    pub fn fit(items: &Lists<u64>) -> Result<(Self, usize)> {
        let mut uses = memory::with_capacity(items.values().len())?;
        for terms in items.iter() {
            uses.extend(terms.chunk_by(u64::eq).map(|repeats| repeats[0]));
        }
        uses.par_sort_unstable();
        let mut counted = memory::collect_all(uses.chunk_by(u64::eq).map(|uses| (Reverse(uses.len()), uses[0])))?;
        counted.par_sort_unstable();

        // Smoothed as if one more item had every term, and above zero even for a term that all have.
        let weight = |count: usize| 1.0 + ((1 + items.len()) as f32 / (1 + count) as f32).ln();
        let weights = memory::collect(counted.iter().map(|&(Reverse(count), _)| weight(count)))?;
        let hashes = memory::collect(counted.iter().map(|&(_, hash)| hash))?;
        let shared_count = counted.partition_point(|&(Reverse(count), _)| count > 1);
        Ok((Self::new(hashes, weights)?, shared_count))
    }

    pub fn len(&self) -> usize {
        self.hashes.len()
    }

    pub fn is_empty(&self) -> bool {
        self.hashes.is_empty()
    }

    /// Each item's vector at length one, sorted by term. Unknown terms are left out.
    pub fn vectors(&self, items: &Lists<u64>) -> Result<Lists<Hit>> {
        let mut vectors = Lists::default();
        let mut vector = Vec::new();
        for terms in items.iter() {
            vector.clear();
            for repeats in terms.chunk_by(u64::eq) {
                if let Some(&term) = self.numbers.get(&repeats[0]) {
                    // Saying a word again adds less and less.
                    let frequency = 1.0 + (repeats.len() as f32).ln();
                    vector.push(Hit { row: term, score: frequency * self.weights[term as usize] });
                }
            }
            vector.sort_unstable_by_key(|entry| entry.row);
            let length = vector.iter().map(|entry| entry.score * entry.score).sum::<f32>().sqrt();
            for entry in &mut vector {
                entry.score /= length;
            }
            vectors.push(&vector)?;
        }
        Ok(vectors)
    }
}

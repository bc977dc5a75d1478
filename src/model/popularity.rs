//! How many users each trained item has.

use crate::{
    Result,
    base::{lists::Lists, memory},
    search::Hit,
};
use std::cmp::Reverse;

#[derive(Debug, Default, Clone)]
pub struct Popularity {
    /// By row.
    pub counts: Vec<u32>,
    /// The rows, most popular first.
    pub order: Vec<u32>,
}

impl Popularity {
    pub fn new(counts: Vec<u32>) -> Result<Self> {
        let mut order = memory::collect(0..counts.len() as u32)?;
        order.sort_by_key(|&row| Reverse(counts[row as usize]));
        Ok(Self { counts, order })
    }

    pub fn of(histories: &Lists<u32>, items: usize) -> Result<Self> {
        let mut counts = memory::zeroed::<u32>(items)?;
        for &item in histories.values() {
            counts[item as usize] += 1;
        }
        Self::new(counts)
    }

    /// An item with its number of users as the score. One that was added after training has none.
    pub fn hit(&self, row: u32) -> Hit {
        Hit { row, score: self.counts.get(row as usize).map_or(0.0, |&count| count as f32) }
    }
}

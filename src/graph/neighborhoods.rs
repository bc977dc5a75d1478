//! Each item's nearest items in one modality.

use crate::{
    Result,
    base::{limits, lists::Lists, memory},
    container::{Reader, Writer},
    data::assortment::ABSENT,
    ensure,
    search::Hit,
};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone)]
pub struct Neighborhoods {
    pub name: String,
    /// The modality's share of the item graph.
    pub weight: f64,
    /// The length of a full list; each edge weighs one over this.
    pub size: usize,
    /// Nearest first. A searched list starts with the item itself and has cosines; a given one has zeros.
    pub lists: Lists<Hit>,
    /// A hash of each item's features, to tell later which have changed. Zero for an item without a searched list.
    pub fingerprints: Vec<u64>,
}

/// What a file's manifest says of them.
#[derive(Debug, Serialize, Deserialize)]
pub struct NeighborhoodsInfo {
    name: String,
    weight: f64,
    size: usize,
}

impl Neighborhoods {
    /// Whether the lists come from a search of features, and not from the caller.
    pub fn were_searched(&self) -> bool {
        self.fingerprints.iter().any(|&fingerprint| fingerprint != 0)
    }

    /// `rows` gives each item's new row among `count`. A list that loses a member loses its fingerprint too.
    pub fn renumbered(&self, rows: &[u32], count: usize) -> Result<Self> {
        let moved =
            self.lists.pairs().map(|(row, link)| (rows[row as usize], Hit { row: rows[link.row as usize], ..link }));
        let lists = Lists::group(count, moved.filter(|(row, link)| *row != ABSENT && link.row != ABSENT))?;
        let mut fingerprints = memory::zeroed(count)?;
        for (old, &row) in rows.iter().enumerate() {
            if row != ABSENT && lists.get(row as usize).len() == self.lists.get(old).len() {
                fingerprints[row as usize] = self.fingerprints[old];
            }
        }
        Ok(Self { name: self.name.clone(), lists, fingerprints, ..*self })
    }

    /// Adds them to a file as its modality of this `number`.
    pub fn write<'a>(&'a self, writer: &mut Writer<'a>, number: usize) -> NeighborhoodsInfo {
        writer.lists(&format!("neighbors{number}"), &self.lists);
        writer.array(&format!("neighbors{number}.fingerprints"), &self.fingerprints);
        NeighborhoodsInfo { name: self.name.clone(), weight: self.weight, size: self.size }
    }

    pub fn read(reader: Reader, number: usize, info: &NeighborhoodsInfo, items: usize) -> Result<Self> {
        let lists = reader.lists(&format!("neighbors{number}"), |link: &Hit| (link.row as usize) < items)?;
        let fingerprints = reader.array(&format!("neighbors{number}.fingerprints"))?;
        let fits = lists.len() == items && fingerprints.len() == items && (1..=limits::NEIGHBORS).contains(&info.size);
        ensure!(fits, Corrupt, "the file is corrupt: its neighbours don't fit the rest");
        Ok(Self { name: info.name.clone(), weight: info.weight, size: info.size, lists, fingerprints })
    }
}

impl memory::TryClone for Neighborhoods {
    fn try_clone(&self) -> Result<Self> {
        Ok(Self {
            name: self.name.clone(),
            lists: self.lists.try_clone()?,
            fingerprints: memory::copy(&self.fingerprints)?,
            ..*self
        })
    }
}

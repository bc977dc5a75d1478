//! The pruned graph as a table: item_id, neighbor_id, weight.

use super::{ItemGraph, sparse};
use crate::{
    Id, Ids, Options, Result,
    base::{job::Job, save},
    data::{
        read::{
            columns::{Column, ITEM},
            table::Table,
            value,
        },
        write,
    },
    ensure,
};
use std::path::Path;

const NEIGHBOR: Column = Column::new("neighbor", &[&["neighborid", "neighbourid"], &["neighbor", "neighbour"]]);
const WEIGHT: Column = Column::new("weight", &[&["weight"]]);

impl ItemGraph {
    pub fn save(&self, path: impl AsRef<Path>, options: &Options) -> Result<()> {
        let (path, name) = (path.as_ref(), |row| self.items.name(row));
        Job::run(options, |job| {
            save::atomically(path, |out| {
                writeln!(out, "item_id\tneighbor_id\tweight")?;
                self.edges().try_for_each(|(item, other, weight)| {
                    write::row(out, [name(item), name(other)], weight as f32, None)?;
                    job.check()
                })
            })
        })
    }

    /// The edges read serve as the graph both before and after pruning.
    pub fn load(path: impl AsRef<Path>, options: &Options) -> Result<Self> {
        let path = path.as_ref();
        let read = |job: &Job| {
            let (mut items, mut edges) = (Ids::default(), Vec::new());
            Table::open(path, [ITEM, NEIGHBOR, WEIGHT], 3, None)?.read(job, |[item, other, weight]| {
                let weight = value::number(weight, "weight")?;
                ensure!((0.0..=1e6).contains(&weight), BadInput, "the weight {weight} is not between 0 and 1000000");
                edges.try_reserve(1)?;
                edges.push((items.intern(Id::Bytes(item))?, items.intern(Id::Bytes(other))?, weight));
                Ok(())
            })?;
            let pruned =
                sparse::from_edges(items.len(), edges.iter().copied().filter(|edge| edge.0 != edge.1 && edge.2 > 0.0))?;
            Ok(Self { items, modalities: Vec::new(), settings: job.settings.clone(), fused: pruned.clone(), pruned })
        };
        Job::run(options, |job| read(job).map_err(|error: crate::Error| error.in_file(path)))
    }
}

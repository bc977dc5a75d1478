//! The graph in files: a table of the pruned edges, and beside it the neighbourhoods that they came from.
//!
//! The table is for people and other programs, who may edit it. Training needs the neighbourhoods to weigh the
//! modalities, and takes them only while the table still has the edges that were written with them.

use super::{ItemGraph, Neighborhoods, NeighborhoodsInfo};
use crate::{
    Id, Ids, Options, Result,
    base::{job::Job, memory, save},
    container::{Archive, Format, Writer},
    data::{
        read::{
            columns::{Column, Names},
            names::ITEM,
            reading::Reading,
            table::{Content, Expected, Shape, Table},
            value,
        },
        write,
    },
    ensure, error,
};
use serde::{Deserialize, Serialize};
use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};
use xxhash_rust::xxh3::xxh3_64_with_seed;

const NEIGHBOR: Column =
    Column::new("neighbor", &[Names::OneOf(&["neighborid", "neighbourid"]), Names::OneOf(&["neighbor", "neighbour"])]);
const WEIGHT: Column = Column::new("weight", &[Names::OneOf(&["weight"])]);
const FORMAT: Format = Format { name: "file of neighbours", magic: *b"TMLPNBRS", version: 2 };

#[derive(Serialize, Deserialize)]
struct NeighborsManifest {
    edges_hash: u64,
    options: BTreeMap<String, String>,
    neighborhoods: Vec<NeighborhoodsInfo>,
}

impl ItemGraph {
    /// The second file that [`Self::save`] writes.
    pub fn neighbors_path(table: &Path) -> PathBuf {
        table.with_added_extension("neighbors")
    }

    /// Writes the pruned edges as a table, and the neighbourhoods to [`Self::neighbors_path`].
    pub fn save(&self, path: impl AsRef<Path>, options: &Options) -> Result<()> {
        let path = path.as_ref();
        Job::run(options, |job| {
            self.save_edges(path, job)?;
            // A pipe or a link such as /dev/stdout is no place to put a file beside.
            let is_in_a_folder = path.is_file() && !path.starts_with("/dev");
            if is_in_a_folder && !self.modalities.is_empty() {
                self.save_neighbors(&Self::neighbors_path(path), job)?;
            }
            Ok(())
        })
    }

    /// Reads a table of edges, with its neighbourhoods if they are beside it and it hasn't been edited.
    pub fn load(path: impl AsRef<Path>, options: &Options) -> Result<Self> {
        let path = path.as_ref();
        Job::run(options, |job| {
            let graph = Self::load_edges(path, job).map_err(|error| error.in_file(path))?;
            let neighbors_path = Self::neighbors_path(path);
            if !neighbors_path.exists() {
                return Ok(graph);
            }
            graph.with_neighbors(&neighbors_path, job).map_err(|error| error.in_file(&neighbors_path))
        })
    }

    fn save_edges(&self, path: &Path, job: &Job) -> Result<()> {
        save::atomically(path, |out| {
            writeln!(out, "item_id\tneighbor_id\tweight")?;
            for (item, other, weight) in self.edges() {
                job.check()?;
                write::row(out, [self.items.name(item), self.items.name(other)], weight as f32)?;
            }
            Ok(())
        })
    }

    fn load_edges(path: &Path, job: &Job) -> Result<Self> {
        let mut items = Ids::default();
        let mut edges = Vec::new();
        let columns = [ITEM, NEIGHBOR, WEIGHT];
        let reading = Reading::new(path, job)?;
        let table = Table::open(&reading, Expected { shape: Shape::Wide, named: &columns, has_header: None })?;
        let mut wanted = Vec::new();
        for (usual, column) in columns.iter().enumerate() {
            let is_there = !table.header().is_named && usual < table.header().width();
            wanted.push(Content::ExactId.at(if is_there { usual } else { column.require(table.header())? }));
        }
        table.read(&wanted, |row| {
            let [item, other, weight] = row.cells();
            let weight = value::number(weight, "weight")?;
            ensure!((0.0..=1e6).contains(&weight), BadInput, "the weight {weight} is not between 0 and 1000000");
            edges.try_reserve(1)?;
            edges.push((items.intern(Id::Bytes(item))?, items.intern(Id::Bytes(other))?, weight));
            Ok(())
        })?;
        edges.retain(|&(item, other, weight)| item != other && weight > 0.0);
        Self::from_edges(items, edges.iter().copied())
    }

    /// The same for the same edges, however the rows of their table are ordered or formatted.
    fn edges_hash(&self) -> u64 {
        let hash = |(item, other, weight): (u32, u32, f64)| {
            let of_weight = (weight as f32).to_bits().into();
            xxh3_64_with_seed(self.items.name(other), xxh3_64_with_seed(self.items.name(item), of_weight))
        };
        self.edges().map(hash).fold(0, u64::wrapping_add)
    }

    fn save_neighbors(&self, path: &Path, job: &Job) -> Result<()> {
        let mut writer = Writer::default();
        writer.ids("items", &self.items);
        let modalities = self.modalities.iter().enumerate();
        let neighborhoods = modalities.map(|(number, modality)| modality.write(&mut writer, number)).collect();
        let manifest =
            NeighborsManifest { edges_hash: self.edges_hash(), options: self.options.clone(), neighborhoods };
        writer.save(path, FORMAT, manifest, job)
    }

    fn with_neighbors(self, path: &Path, job: &Job) -> Result<Self> {
        let (archive, manifest): (_, NeighborsManifest) = Archive::open(path, FORMAT)?;
        if manifest.edges_hash != self.edges_hash() {
            job.note(format!("{} is not used, since its table has been edited", path.display()))?;
            return Ok(self);
        }
        let reader = archive.reader(job);
        let items = reader.ids("items")?;
        let mut modalities = Vec::new();
        for (number, info) in manifest.neighborhoods.iter().enumerate() {
            modalities.push(Neighborhoods::read(reader, number, info, items.len())?);
        }
        let mut rows = memory::with_capacity(self.items.len())?;
        for id in self.items.iter() {
            rows.push(items.row(id).ok_or_else(|| error!(Mismatch, "it lacks the table's item \"{id}\""))?);
        }
        Ok(Self { modalities, options: manifest.options, ..self.edges_among(items, &rows)? })
    }
}

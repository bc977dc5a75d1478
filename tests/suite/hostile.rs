//! Feeds any bytes to a loader or parser, and uses whatever it accepts. An error is fine; a panic is a bug.
//!
//! The fuzz targets include this file, so it uses nothing else of the suite.

use serde_json::Value;
use std::{io::Write, sync::LazyLock};
use tempfile::NamedTempFile;
use tmlp::{
    Catalog, Dataset, Features, Ids, ItemGraph, Matrix, Model, NeighborLists, Options, Part, Query, Rules, Scratch,
    data::read,
};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

/// The length of a model file's header, as docs/model-file.md lays it out.
const HEADER_BYTES: usize = 48;
/// The header starts with the magic word and the format version, which no other byte of the file affects.
const MAGIC_AND_VERSION_BYTES: usize = 16;
pub const VERSION_OFFSET: usize = 8;
/// From version 2 on, each array starts at a multiple of this.
const ALIGNMENT: usize = 64;

static OPTIONS: LazyLock<Options> = LazyLock::new(|| Options::from_pairs([("threads", "1")]).unwrap());
/// With these, a time or a rating that can't be read is an error.
static OPTIONS_WITH_TIMES_AND_RATINGS: LazyLock<Options> =
    LazyLock::new(|| Options::from_pairs([("threads", "1"), ("split", "time"), ("min_rating", "2")]).unwrap());

fn file_of(bytes: &[u8]) -> NamedTempFile {
    let mut file = NamedTempFile::new().unwrap();
    file.write_all(bytes).unwrap();
    file
}

/// The checksum of an array of at most one piece (512 KiB).
fn array_checksum(bytes: &[u8]) -> u64 {
    if bytes.is_empty() { 0 } else { xxh3_64_with_seed(bytes, 0) }
}

/// The zeros between an array and what ends at `end`.
fn padding(version: u8, end: usize) -> usize {
    if version == 1 { 0 } else { end.next_multiple_of(ALIGNMENT) - end }
}

/// A model file taken apart, as docs/model-file.md lays it out.
pub struct ModelFile {
    magic_and_version: Vec<u8>,
    pub manifest: Value,
    /// One for each entry of the manifest's `arrays`.
    pub arrays: Vec<Vec<u8>>,
}

impl ModelFile {
    /// `None` if the manifest is too damaged to list the arrays.
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let mut parser = serde_json::Deserializer::from_slice(bytes.get(HEADER_BYTES..)?).into_iter::<Value>();
        let manifest = parser.next()?.ok()?;
        let mut end = HEADER_BYTES + parser.byte_offset();
        let mut arrays = Vec::new();
        for entry in manifest.get("arrays")?.as_array()? {
            let start = bytes.len().min(end + padding(bytes[VERSION_OFFSET], end));
            end = bytes.len().min(start.saturating_add(entry.get("bytes")?.as_u64()? as usize));
            arrays.push(bytes[start..end].to_vec());
        }
        Some(Self { magic_and_version: bytes[..MAGIC_AND_VERSION_BYTES].to_vec(), manifest, arrays })
    }

    /// The file, with right lengths and checksums.
    pub fn sealed(mut self) -> Vec<u8> {
        for (entry, array) in self.manifest["arrays"].as_array_mut().unwrap().iter_mut().zip(&self.arrays) {
            entry["bytes"] = array.len().into();
            entry["checksum"] = array_checksum(array).into();
        }
        let manifest = self.manifest.to_string().into_bytes();
        let mut body = manifest.clone();
        for array in &self.arrays {
            let zeros = padding(self.magic_and_version[VERSION_OFFSET], HEADER_BYTES + body.len());
            body.extend(std::iter::repeat_n(0, zeros));
            body.extend(array);
        }

        let mut file = self.magic_and_version;
        file.extend(((HEADER_BYTES + body.len()) as u64).to_le_bytes());
        file.extend((manifest.len() as u64).to_le_bytes());
        file.extend(xxh3_64(&manifest).to_le_bytes());
        let header_checksum = xxh3_64(&file);
        file.extend(header_checksum.to_le_bytes());
        file.extend(body);
        file
    }
}

/// The model file with its lengths and checksums made right, so that damage reaches the checks behind them.
pub fn resealed(bytes: &[u8]) -> Option<Vec<u8>> {
    ModelFile::parse(bytes).map(ModelFile::sealed)
}

/// One item's features, or `None` if a damaged model gave a name or width that features can't have.
fn one_item(name: &str, width: &Value) -> Option<Features> {
    let width = width.as_u64()? as usize;
    let values = Matrix::from_slice(&vec![0.5; width], width).ok()?;
    Features::new(name, Ids::numbered(1).ok(), values).ok()
}

/// The model with one more item, if it takes one.
fn try_to_grow(model: &Model) -> Option<Model> {
    let description = model.describe();
    let widths = description["features"].as_object().unwrap();
    let features = widths.iter().find_map(|(name, width)| one_item(name, width))?;
    model.add_items(&[&features], &OPTIONS).ok()
}

/// The model with one more item from a catalog, if it takes one.
fn try_to_update(model: &Model) -> Option<Model> {
    let catalog =
        Catalog::read(file_of(b"id,title,brand,categories,price\nnew,Classic tent,Brand1,tent|new,3\n"), &OPTIONS);
    model.add_catalog(&catalog.unwrap(), &[], &OPTIONS).ok()
}

/// Asks by user, by item and by popularity. Any query may fail, but an answer must name real items.
fn query_every_way(model: &Model, scratch: &mut Scratch) {
    let mut rules = Rules::new();
    rules.require("price>1").unwrap().require("categories!=rug").unwrap();
    rules.max_per("brand", 1).unwrap().boost("brand=Brand1", 2.0).unwrap();
    let mut queries: Vec<Query> = (0..4).filter_map(|row| model.user_id(row)).map(Query::user).collect();
    let last_row = model.item_count() as u32 - 1;
    queries.extend(model.user_id(0).map(|user| Query { include_seen: true, ..Query::user(user) }));
    queries.push(Query::like(model.item_id(0).unwrap()));
    queries.push(Query::like(model.item_id(last_row).unwrap()));
    queries.push(Query { fallback: true, ..Query::default() });
    let with_rules: Vec<Query> = queries.iter().map(|&query| Query { rules: Some(&rules), ..query }).collect();
    queries.extend(with_rules);

    for query in &queries {
        let Ok(mut answer) = model.topn(query, 3, scratch) else {
            continue;
        };
        for hit in answer.hits {
            assert!(model.item_id(hit.row).is_some(), "{hit:?} is no item");
        }
        assert_eq!(answer.reasons().unwrap().count(), answer.hits.len());
    }
}

/// Returns whether the model loaded.
pub fn model(bytes: &[u8]) -> bool {
    let resealed = resealed(bytes);
    let file = file_of(resealed.as_deref().unwrap_or(bytes));
    let Ok(model) = Model::load(file, &OPTIONS) else {
        return false;
    };
    let mut scratch = Scratch::default();
    for grown in try_to_grow(&model).into_iter().chain(try_to_update(&model)) {
        query_every_way(&grown, &mut scratch);
    }
    query_every_way(&model, &mut scratch);
    // Saving reads the arrays that loading left in the file.
    model.save(NamedTempFile::new().unwrap(), &OPTIONS).ok();
    true
}

/// Runs every reader of tables, and returns whether any accepted the bytes.
pub fn table(bytes: &[u8]) -> bool {
    let file = file_of(bytes);
    // The length picks the options, so that a fuzzer, which controls only the bytes, can reach both.
    let options = if bytes.len().is_multiple_of(2) { &OPTIONS } else { &OPTIONS_WITH_TIMES_AND_RATINGS };
    let interactions = Dataset::new().read_interactions(Part::Train, &file, options);
    let item_ids = read::item_ids(&file, options);
    let graph = ItemGraph::load(&file, options);
    let catalog = Catalog::read(&file, options);
    catalog.is_ok() || interactions.is_ok() || item_ids.is_ok() || graph.is_ok()
}

/// Runs every reader of arrays, and returns whether any accepted the bytes.
pub fn array(bytes: &[u8]) -> bool {
    let file = file_of(bytes);
    let features = Features::read("text", &file, None, &OPTIONS);
    let neighbors = NeighborLists::read("text", &file, None, &OPTIONS);
    features.is_ok() || neighbors.is_ok()
}

//! Feeds any bytes to a loader or parser, and uses whatever it accepts. An error is fine; a panic is a bug.
//! The fuzz targets call these too.

use std::{io::Write, sync::LazyLock};
use tmlp::{Dataset, Features, ItemGraph, Matrix, Model, NeighborLists, Options, Part, Query, Scratch, data::read};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

static OPTIONS: LazyLock<[Options; 2]> = LazyLock::new(|| {
    [&[("threads", "1")][..], &[("threads", "1"), ("split", "time"), ("min_rating", "2")]]
        .map(|pairs| Options::from_pairs(pairs.to_vec()).unwrap())
});

fn file_of(bytes: &[u8]) -> tempfile::NamedTempFile {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(bytes).unwrap();
    file
}

/// The model with its lengths and checksums made right, as docs/model-file.md describes them, so that damage reaches
/// the checks behind them. Arrays of more than one piece are not handled.
pub fn resealed(bytes: &[u8]) -> Option<Vec<u8>> {
    let mut values = serde_json::Deserializer::from_slice(bytes.get(48..)?).into_iter::<serde_json::Value>();
    let mut manifest = values.next()?.ok()?;
    let (mut rest, mut data) = (&bytes[48 + values.byte_offset()..], Vec::new());
    for array in manifest.get_mut("arrays")?.as_array_mut()? {
        let own = rest.split_off(..rest.len().min(array.get("bytes")?.as_u64()? as usize))?;
        (array["bytes"], array["checksum"]) =
            (own.len().into(), if own.is_empty() { 0 } else { xxh3_64_with_seed(own, 0) }.into());
        data.extend_from_slice(own);
    }
    let manifest = manifest.to_string().into_bytes();
    let numbers = [(48 + manifest.len() + data.len()) as u64, manifest.len() as u64, xxh3_64(&manifest)];
    let header = [&bytes[..16], numbers.map(u64::to_le_bytes).as_flattened()].concat();
    Some([&header[..], &xxh3_64(&header).to_le_bytes(), &manifest, &data].concat())
}

/// Returns whether it loaded.
pub fn model(bytes: &[u8]) -> bool {
    let Ok(model) = Model::load(file_of(resealed(bytes).as_deref().unwrap_or(bytes)), &OPTIONS[0]) else {
        return false;
    };
    let features = model.describe()["features"].as_object().unwrap().iter().find_map(|(name, width)| {
        let values = Matrix::from_slice(&vec![0.5; width.as_u64()? as usize], width.as_u64()? as usize).ok()?;
        Features::new(name, tmlp::Ids::numbered(1).ok(), values).ok()
    });
    let (grown, mut scratch) =
        (features.and_then(|features| model.add_items(&[&features], &OPTIONS[0]).ok()), Scratch::default());
    for model in grown.iter().chain([&model]) {
        let users = (0..4).filter_map(|row| model.user_id(row)).map(Query::user);
        let items = [0, model.item_count() as u32 - 1].map(|row| Query::like(model.item_id(row).unwrap()));
        for query in users.chain(items).chain([Query { fallback: true, ..Query::default() }]) {
            if let Ok(mut answer) = model.topn(&query, 3, &mut scratch) {
                assert!(answer.hits.iter().all(|hit| model.item_id(hit.row).is_some()));
                assert_eq!(answer.reasons().unwrap().count(), answer.hits.len());
            }
        }
    }
    true
}

/// Returns whether any reader took it.
pub fn table(bytes: &[u8]) -> bool {
    let (file, options) = (file_of(bytes), &OPTIONS[bytes.len() % 2]);
    let interactions = Dataset::new().read_interactions(Part::Train, &file, options).is_ok();
    interactions | read::item_ids(&file, options).is_ok() | ItemGraph::load(&file, options).is_ok()
}

/// Returns whether any reader took it.
pub fn array(bytes: &[u8]) -> bool {
    let file = file_of(bytes);
    Features::read("text", &file, None, &OPTIONS[0]).is_ok()
        | NeighborLists::read("text", &file, None, &OPTIONS[0]).is_ok()
}

//! The model file: old ones open, and damaged ones are refused.

use crate::{common::*, hostile};
use rand::RngExt;
use tmlp::{ErrorKind, Features, Id, IdList, Model, Options, Query, base::random};

/// Never regenerate this file or its snapshot: every release must open it and answer as the first did.
const VERSION_1: &str = "model-v1.tmlp";

fn load(bytes: &[u8]) -> tmlp::Result<Model> {
    Model::load(file_of(bytes), &Options::new())
}

/// The five best hits, each as `id:score `.
fn hits_as_text(model: &Model, query: &Query) -> String {
    let mut text = String::new();
    for hit in model.recommend(query, 5).unwrap() {
        let id = Id::Bytes(model.item_id(hit.row).unwrap());
        text += &format!("{id}:{} ", hit.score);
    }
    text
}

#[test]
fn a_model_of_format_version_1_opens_whole() {
    let queries = [
        Query::user(0),
        Query::user(7),
        Query::like(3),
        Query::like(900),
        Query::history(IdList::Integers(&[1, 2, 901])),
        Query { fallback: true, ..Query::default() },
    ];

    let model = Model::load(fixture(VERSION_1), &Options::new()).unwrap();

    let mut lines = vec![format!(
        "({}, {}) {:?} epoch {} alpha {}",
        model.user_count(),
        model.item_count(),
        model.metadata(),
        model.record().best_epoch,
        model.record().options["alpha"],
    )];
    for query in &queries {
        lines.push(hits_as_text(&model, query));
    }
    insta::assert_snapshot!(lines.join("\n"));
}

#[test]
fn a_model_of_format_version_1_embeds_new_items_as_its_release_did() {
    let model = Model::load(fixture(VERSION_1), &Options::new()).unwrap();
    // The model's items 900 and 901 were added from these same features.
    let features = Features::read("text", fixture("new_items.npy"), None, &Options::new()).unwrap();

    let (_, embedded) = model.embed_items(&[&features], &Options::new()).unwrap();

    let stored = model.item_vector(model.item_row(900).unwrap()).unwrap();
    assert_eq!(embedded.width(), stored.len());
    for (&found, &expected) in embedded.row(0).iter().zip(stored) {
        assert_close(found, expected, 1e-3);
    }
}

#[test]
fn another_kind_of_file_is_not_a_model() {
    assert_fails(load(b""), ErrorKind::NotAModel, "not a tmlp model");
    assert_fails(load(b"user_id\titem_id\n"), ErrorKind::NotAModel, "not a tmlp model");
}

#[test]
fn a_missing_file_is_named() {
    assert_fails(Model::load("/no/such/model", &Options::new()), ErrorKind::Io, "/no/such/model");
}

#[test]
fn a_newer_format_version_is_refused() {
    const VERSION_OFFSET: usize = 8;
    let mut bytes = fixture_bytes(VERSION_1);
    bytes[VERSION_OFFSET] = 2;
    assert_fails(load(&bytes), ErrorKind::NewerVersion, "format version 2");
}

#[test]
fn a_file_that_is_too_long_is_corrupt() {
    let mut bytes = fixture_bytes(VERSION_1);
    bytes.push(b'x');
    assert_fails(load(&bytes), ErrorKind::Corrupt, "length");
}

/// Every byte from the end of the version into the manifest, a sample of the rest, and the last.
fn offsets_to_damage(length: usize) -> impl Iterator<Item = usize> {
    // An odd stride meets every byte of the arrays' numbers in turn.
    let sample = (64..length).step_by(211);
    (16..64).chain(sample).chain([length - 1])
}

#[test]
fn a_file_that_is_cut_short_anywhere_is_truncated() {
    let whole = fixture_bytes(VERSION_1);
    for offset in offsets_to_damage(whole.len()) {
        assert_fails(load(&whole[..offset]), ErrorKind::Truncated, "truncated");
    }
}

#[test]
fn a_file_with_a_bit_flipped_anywhere_is_corrupt() {
    let whole = fixture_bytes(VERSION_1);
    for offset in offsets_to_damage(whole.len()) {
        let mut bytes = whole.clone();
        bytes[offset] ^= 1 << (offset % 8);
        assert_fails(load(&bytes), ErrorKind::Corrupt, "corrupt");
    }
}

/// A copy of `whole` with a few bytes replaced.
fn damaged(whole: &[u8], seed: u64) -> Vec<u8> {
    let mut random = random::stream(seed, "damage", 0);
    let mut bytes = whole.to_vec();
    for _ in 0..random.random_range(1..12) {
        let target = random.random_range(0..bytes.len());
        let source = random.random_range(0..bytes.len());
        // As a number's top byte, 0x7f and 0xff make it huge, negative or NaN.
        let replacements = [random.random(), bytes[source], 0x7f, 0xff, bytes[target] ^ 1];
        bytes[target] = replacements[random.random_range(0..replacements.len())];
    }
    bytes
}

/// Feeds damaged copies of `whole` to `accepts`, which must not panic.
#[track_caller]
fn assert_survives_damage(whole: &[u8], rounds: u64, accepts: fn(&[u8]) -> bool) {
    let mut accepted = 0;
    for seed in 0..rounds {
        if accepts(&damaged(whole, seed)) {
            accepted += 1;
        }
    }
    assert_ne!(accepted, 0, "every copy was refused, so nothing behind the checks was tested");
    assert_ne!(accepted, rounds, "every copy was accepted, so no check was tested");
}

#[test]
fn resealing_an_undamaged_model_changes_nothing() {
    let whole = fixture_bytes(VERSION_1);
    let resealed = hostile::resealed(&whole).unwrap();
    assert!(resealed == whole, "resealing disagrees with the file's own lengths or checksums");
}

#[test]
fn damage_behind_right_checksums_never_panics() {
    assert_survives_damage(&fixture_bytes(VERSION_1), 1500, hostile::model);
}

#[test]
fn damaged_tables_never_panic() {
    let table = b"Title\r\nuser;item;rating;time\r\n1;\"a\"\"\n\";4,5;2024-01-02\r\n\r\n2;b;3;17\r\n";
    assert_survives_damage(table, 1000, hostile::table);
}

#[test]
fn damaged_arrays_never_panic() {
    for name in ["f32.npy", "i32.npy", "bf16.safetensors", "features.parquet"] {
        assert_survives_damage(&fixture_bytes(name), 500, hostile::array);
    }
}

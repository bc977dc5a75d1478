//! The model file: old ones open, and damaged ones are refused.

use crate::{common::*, hostile};
use rand::RngExt;
use tmlp::{ErrorKind, Features, IdList, Model, Options, Query, base::random};

fn version_1() -> Vec<u8> {
    std::fs::read(fixture("model-v1.tmlp")).unwrap()
}

/// Never regenerate this file or its snapshot: every release must open it and answer as the first did.
#[test]
fn a_model_of_format_version_1_opens_whole() {
    let model = Model::load(fixture("model-v1.tmlp"), &Options::new()).unwrap();
    let queries = [
        Query::user(0),
        Query::user(7),
        Query::like(3),
        Query::like(900),
        Query::history(IdList::Integers(&[1, 2, 901])),
        Query { fallback: true, ..Query::default() },
    ];
    let shown = |query| {
        model
            .recommend(&query, 5)
            .unwrap()
            .iter()
            .map(|hit| format!("{}:{} ", tmlp::Id::Bytes(model.item_id(hit.row).unwrap()), hit.score))
            .collect::<String>()
    };
    let features = Features::read("text", fixture("new_items.npy"), None, &Options::new()).unwrap();
    let (_, embedded) = model.embed_items(&[&features], &Options::new()).unwrap();
    // The file holds these same features as items 900 and 901.
    assert!(
        embedded
            .row(0)
            .iter()
            .zip(model.item_vector(model.item_row(900).unwrap()).unwrap())
            .all(|(a, b)| (a - b).abs() < 1e-3)
    );
    let (record, counts) = (model.record(), (model.user_count(), model.item_count()));
    let about =
        format!("{counts:?} {:?} epoch {} alpha {}", model.metadata(), record.best_epoch, record.options["alpha"]);
    insta::assert_snapshot!([about].into_iter().chain(queries.map(shown)).collect::<Vec<_>>().join("\n"));
}

#[test]
fn each_kind_of_damage_has_its_own_error() {
    let (whole, load) = (version_1(), |bytes: &[u8]| Model::load(file_of(bytes), &Options::new()));
    assert_fails(load(b""), ErrorKind::NotAModel, "not a tmlp model");
    assert_fails(load(b"user_id\titem_id\n"), ErrorKind::NotAModel, "not a tmlp model");
    assert_fails(load(&[&whole[..8], &[2], &whole[9..]].concat()), ErrorKind::NewerVersion, "format version 2");
    assert_fails(load(&[&whole[..], b"x"].concat()), ErrorKind::Corrupt, "length");
    assert_fails(Model::load("/no/such/model", &Options::new()), ErrorKind::Io, "/no/such/model");
    for at in (16..64).chain((64..whole.len()).step_by(211)).chain([whole.len() - 1]) {
        assert_fails(load(&whole[..at]), ErrorKind::Truncated, "truncated");
        assert_fails(
            load(&[&whole[..at], &[whole[at] ^ 1 << (at % 8)], &whole[at + 1..]].concat()),
            ErrorKind::Corrupt,
            "corrupt",
        );
    }
}

/// Damages `whole` in a few places at a time, and checks that some results are accepted and some refused.
fn assert_survives(whole: &[u8], rounds: u64, feed: fn(&[u8]) -> bool) {
    let damaged = |round: u64| {
        let (mut bytes, mut random) = (whole.to_vec(), random::stream(round, "damage", 0));
        for _ in 0..random.random_range(1..12) {
            let (at, from) = (random.random_range(0..bytes.len()), random.random_range(0..bytes.len()));
            bytes[at] = [random.random(), bytes[from], 0x7f, 0xff, bytes[at] ^ 1][random.random_range(0..5)];
        }
        bytes
    };
    let accepted = (0..rounds).filter(|&round| feed(&damaged(round))).count() as u64;
    assert!(accepted > 0 && accepted < rounds, "{accepted} of {rounds} were accepted");
}

#[test]
fn damage_behind_right_checksums_never_panics() {
    assert_eq!(hostile::resealed(&version_1()), Some(version_1()));
    assert_survives(&version_1(), 1500, hostile::model);
}

#[test]
fn damaged_tables_and_arrays_never_panic() {
    assert_survives(
        b"Title\r\nuser;item;rating;time\r\n1;\"a\"\"\n\";4,5;2024-01-02\r\n\r\n2;b;3;17\r\n",
        1000,
        hostile::table,
    );
    for name in ["f32.npy", "i32.npy", "bf16.safetensors", "features.parquet"] {
        assert_survives(&std::fs::read(fixture(name)).unwrap(), 500, hostile::array);
    }
}

//! The model file: old ones open, and damaged ones are refused.

use crate::{
    common::*,
    hostile::{self, ModelFile, VERSION_OFFSET},
    logs, products,
};
use rand::RngExt;
use serde_json::json;
use std::fs;
use tmlp::{ErrorKind, Features, Id, IdList, Model, Options, Query, base::random};

/// Never regenerate this file or its snapshot: every release must open it and answer as the first did.
const VERSION_1: &str = "model-v1.tmlp";

fn load(bytes: &[u8]) -> tmlp::Result<Model> {
    Model::load(file_of(bytes), &Options::new())
}

fn version_1() -> Model {
    load(&fixture_bytes(VERSION_1)).unwrap()
}

/// One small model in each version of the format.
fn files_of_each_version() -> [Vec<u8>; 2] {
    [fixture_bytes(VERSION_1), saved(&version_1())]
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
    for (&found, expected) in embedded.row(0).iter().zip(stored) {
        assert_close(found, expected, 1e-3);
    }
}

#[test]
fn a_model_of_format_version_1_is_saved_as_version_2_with_the_same_answers() {
    let old = version_1();

    let bytes = saved(&old);
    let new = load(&bytes).unwrap();

    assert_eq!(bytes[VERSION_OFFSET], 2);
    assert_eq!(answers(&new), answers(&old));
    assert_eq!(new.describe(), old.describe());
    assert_eq!(new.item_vector(5), old.item_vector(5));
    assert_same_file(&new, &old);
}

#[test]
fn a_model_of_format_version_1_grows() {
    let features = Features::read("text", fixture("new_items.npy"), ids([2000, 2001]), &Options::new()).unwrap();

    let grown = reloaded(&add(&version_1(), &[features]));

    // Item 900 was added from the same features.
    let vector_of = |id: u64| grown.item_vector(grown.item_row(id).unwrap()).unwrap();
    for (found, expected) in vector_of(2000).into_iter().zip(vector_of(900)) {
        assert_close(found, expected, 1e-3);
    }
    assert_eq!(
        grown.recommend(&Query::user(0), 1000).unwrap().len() + grown.user_history(0).unwrap().len(),
        grown.item_count()
    );
}

/// The interactions that a model remembers, with made-up features of the widths that it takes.
fn dataset_like(model: &Model) -> tmlp::Dataset {
    let number = |id: Option<&[u8]>| str::from_utf8(id.unwrap()).unwrap().parse::<u64>().unwrap();
    let mut pairs = Vec::new();
    for user in 0..model.user_count() as u32 {
        for &item in model.user_history(user).unwrap() {
            pairs.push((number(model.user_id(user)), number(model.item_id(item))));
        }
    }
    let mut features = Vec::new();
    for (name, width) in model.describe()["features"].as_object().unwrap() {
        let items = ids((0..model.item_count() as u32).map(|row| number(model.item_id(row))));
        let values = noise(model.item_count(), width.as_u64().unwrap() as usize, name);
        features.push(Features::new(name, items, values).unwrap());
    }
    dataset_of(pairs, features)
}

#[test]
fn a_model_of_format_version_1_gives_a_warm_start_before_and_after_it_is_saved_again() {
    let old = version_1();
    let dataset = dataset_like(&old);
    let sizes = ["width", "hidden", "components"].map(|key| format!("{key}={}", old.record().options[key])).join(" ");

    let [from_1, from_2] = files_of_each_version().map(|bytes| {
        let file = file_of(bytes);
        let pairs = format!("{sizes} warm_start={}", file.path().display());
        assert_contains(&remarks(&dataset, &pairs), &format!("{0} of {0} users", old.user_count()));
        train(&dataset, &pairs)
    });

    assert_same_file(&from_1, &from_2);
}

/// Loads the small model after `change` has been made to its file.
fn load_changed(change: impl FnOnce(&mut ModelFile)) -> tmlp::Result<Model> {
    let mut file = ModelFile::parse(&saved(&version_1())).unwrap();
    change(&mut file);
    load(&file.sealed())
}

fn empty_arrays(file: &mut ModelFile, is_chosen: impl Fn(&str) -> bool) {
    let entries = file.manifest["arrays"].as_array().unwrap();
    for (entry, array) in entries.iter().zip(&mut file.arrays) {
        if is_chosen(entry["name"].as_str().unwrap()) {
            array.clear();
        }
    }
}

#[test]
fn an_index_of_another_version_is_built_again() {
    let empty_indexes = |file: &mut ModelFile| empty_arrays(file, |name| name.contains(".index."));
    assert_fails(load_changed(empty_indexes), ErrorKind::Corrupt, "index");

    let model = load_changed(|file| {
        empty_indexes(file);
        file.manifest["about"]["index_version"] = 999.into();
    });

    assert_same_file(&model.unwrap(), &version_1());
}

#[test]
fn what_a_later_release_adds_is_skipped_unless_the_file_requires_it() {
    let with_more = load_changed(|file| {
        file.manifest["about"]["weather"] = "fine".into();
        file.manifest["arrays"].as_array_mut().unwrap().push(json!({"name": "forecast", "width": 0}));
        file.arrays.push(vec![7; 100]);
    });
    let requiring = load_changed(|file| file.manifest["about"]["requires"] = json!(["weather"]));

    assert_eq!(answers(&with_more.unwrap()), answers(&version_1()));
    assert_fails(requiring, ErrorKind::NewerVersion, "weather");
}

#[test]
fn serving_does_not_read_what_only_warm_starts_need() {
    let model = load_changed(|file| empty_arrays(file, |name| name == "pruned.offsets")).unwrap();

    assert_eq!(answers(&model), answers(&version_1()));
}

#[test]
fn a_loaded_model_stays_whole_when_its_file_is_replaced_or_deleted() {
    let file = file_of(saved(&MODEL));
    let model = Model::load(&file, &Options::new()).unwrap();

    version_1().save(&file, &Options::new()).unwrap();
    assert_same_file(&model, &MODEL);
    fs::remove_file(&file).unwrap();
    assert_same_file(&model, &MODEL);
}

#[test]
fn a_loaded_model_serves_and_saves_with_a_warning_when_its_file_is_overwritten_in_place() {
    let file = file_of(saved(&MODEL));
    let model = Model::load(&file, &Options::new()).unwrap();
    let listener = listening("", |_| false);

    fs::write(&file, fixture_bytes(VERSION_1)).unwrap();
    model.save(&file, &listener.options).unwrap();

    assert_contains(&format!("{:?}", listener.reports()), "overwritten");
    assert_eq!(answers(&Model::load(&file, &Options::new()).unwrap()), answers(&MODEL));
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
    let mut bytes = fixture_bytes(VERSION_1);
    bytes[VERSION_OFFSET] = 3;
    assert_fails(load(&bytes), ErrorKind::NewerVersion, "format version 3");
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
    for whole in files_of_each_version() {
        for offset in offsets_to_damage(whole.len()) {
            assert_fails(load(&whole[..offset]), ErrorKind::Truncated, "truncated");
        }
    }
}

#[test]
fn a_file_with_a_bit_flipped_anywhere_is_corrupt() {
    for whole in files_of_each_version() {
        for offset in offsets_to_damage(whole.len()) {
            let mut bytes = whole.clone();
            bytes[offset] ^= 1 << (offset % 8);
            assert_fails(load(&bytes), ErrorKind::Corrupt, "corrupt");
        }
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
    for whole in files_of_each_version() {
        let resealed = hostile::resealed(&whole).unwrap();
        assert!(resealed == whole, "resealing disagrees with the file's own lengths or checksums");
    }
}

#[test]
fn damage_behind_right_checksums_never_panics() {
    let with_times = saved(&train(&logs::as_training(&logs::log_of_tastes()[..300]), "epochs=1 width=4"));
    let product = |item: u64| &SHOP.products[item as usize];
    let columns: [(&str, &dyn Fn(u64) -> String); 4] = [
        ("title", &|item| product(item).title.clone()),
        ("brand", &|item| product(item).brand.clone()),
        ("categories", &|item| product(item).categories.clone()),
        ("price", &|item| item.to_string()),
    ];
    let dataset =
        products::with_catalog((0..60).map(|row| (row % 11, row % 17)), products::catalog_of(0..20, &columns));
    let with_catalog = saved(&train(&dataset, "epochs=1 width=4 hidden=4 components=4"));
    for whole in files_of_each_version().into_iter().chain([with_times, with_catalog]) {
        assert_survives_damage(&whole, 700, hostile::model);
    }
}

#[test]
fn damaged_tables_never_panic() {
    let table = b"Title\r\nuser;item;rating;time\r\n1;\"a\"\"\n\";4,5;2024-01-02\r\n\r\n2;b;3;17\r\n";
    assert_survives_damage(table, 1000, hostile::table);
    let others = [
        "{\"user\": {\"id\": 1.0}, \"item\": \"a\", \"tags\": [[\"b\"]], \"ts\": \"13/01/24 8:00 PM\"}\n{\"item\": 2}\n",
        "\"user\" \"item\"\n\"1\" 1e+05 \"NA\"\n\"2\" NA 2\n(2 rows)\n",
        "1::2::3::978300760\n4::5::1::978300761\n",
        "0 1 2 3\n1 4\n2 5 6\n",
        ",0,1\n0,5,6\n1,7,8\n",
    ];
    for table in others {
        assert_survives_damage(table.as_bytes(), 500, hostile::table);
    }
}

#[test]
fn damaged_arrays_never_panic() {
    for name in ["f32.npy", "i32.npy", "bf16.safetensors", "features.parquet", "exports/csr.npz", "exports/two.npz"] {
        assert_survives_damage(&fixture_bytes(name), 500, hostile::array);
    }
    assert_survives_damage(b",id,e0,e1,v\n0,7,0.5,1,[1 2]\n1,8,2,-1,[3 4]\n", 500, hostile::array);
}

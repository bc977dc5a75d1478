//! What many tests need.

use std::{
    fmt::Debug,
    path::{Path, PathBuf},
    process::{Command, Output},
    sync::LazyLock,
};
use tmlp::{
    Dataset, ErrorKind, Features, IdList, Ids, Interactions, Matrix, Model, Options, Part, Query,
    data::synth::{Shape, Shop},
};

pub static SHOP: LazyLock<Shop> = LazyLock::new(|| {
    Shop::new(Shape { users: 900, items: 420, interactions: 10_000, seed: 3 }, &Options::new()).unwrap()
});
pub static DATASET: LazyLock<Dataset> = LazyLock::new(|| SHOP.dataset().unwrap());
pub static MODEL: LazyLock<Model> = LazyLock::new(|| train(&DATASET, "epochs=6"));

/// From `key=value key=value`.
pub fn options(pairs: &str) -> Options {
    Options::from_pairs(pairs.split_whitespace().map(|pair| pair.split_once('=').unwrap())).unwrap()
}

/// A narrow model, so that it is quick.
pub fn small(pairs: &str) -> Options {
    options(&format!("width=16 hidden=24 components=24 threads=2 device=cpu {pairs}"))
}

pub fn train(dataset: &Dataset, pairs: &str) -> Model {
    tmlp::train(dataset, None, &small(pairs)).unwrap()
}

pub fn interactions(pairs: impl IntoIterator<Item = (u64, u64)>) -> Interactions {
    let (users, items): (Vec<_>, Vec<_>) = pairs.into_iter().unzip();
    Interactions::new(IdList::Integers(&users), IdList::Integers(&items), None).unwrap()
}

pub fn dataset_of(
    pairs: impl IntoIterator<Item = (u64, u64)>,
    features: impl IntoIterator<Item = Features>,
) -> Dataset {
    let mut dataset = Dataset::new();
    dataset.add_interactions(Part::Train, interactions(pairs)).unwrap();
    features.into_iter().for_each(|features| dataset.add_features(features).unwrap());
    dataset
}

pub fn shop_pairs() -> impl Iterator<Item = (u64, u64)> + Clone {
    SHOP.users.iter().copied().zip(SHOP.items.iter().copied())
}

pub fn ids(numbers: impl IntoIterator<Item = u64>) -> Option<Ids> {
    Some(Ids::distinct(numbers.into_iter().collect::<Vec<_>>().into_iter().map(Into::into)).unwrap())
}

/// The shop's features of some `rows`, under the ids that `id_of` gives them.
pub fn shop_features(rows: impl IntoIterator<Item = u32>, id_of: impl Fn(u64) -> u64) -> Vec<Features> {
    let rows: Vec<u32> = rows.into_iter().collect();
    let named = |(name, values): &(&str, Matrix)| {
        Features::new(name, ids(rows.iter().map(|&row| id_of(row.into()))), values.select(&rows).unwrap()).unwrap()
    };
    SHOP.features.iter().map(named).collect()
}

pub fn add(model: &Model, features: &[Features]) -> Model {
    model.add_items(&features.iter().collect::<Vec<_>>(), &Options::new()).unwrap()
}

/// The ids and scores that the first users are recommended.
pub fn answers(model: &Model) -> Vec<(Vec<u8>, f32)> {
    let hits =
        (0..40).map_while(|row| model.user_id(row)).flat_map(|user| model.recommend(&Query::user(user), 10).unwrap());
    hits.map(|hit| (model.item_id(hit.row).unwrap().to_vec(), hit.score)).collect()
}

pub fn saved(model: &Model) -> Vec<u8> {
    let file = tempfile::NamedTempFile::new().unwrap();
    model.save(&file, &Options::new()).unwrap();
    std::fs::read(&file).unwrap()
}

pub fn file_of(bytes: impl AsRef<[u8]>) -> tempfile::NamedTempFile {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    file
}

pub fn reloaded(model: &Model) -> Model {
    Model::load(file_of(saved(model)), &Options::new()).unwrap()
}

#[track_caller]
pub fn assert_fails<T: Debug>(result: tmlp::Result<T>, kind: ErrorKind, words: &str) {
    let error = result.map(drop).expect_err(words);
    assert!(error.kind() == kind && error.message().contains(words), "{error:?} is not {kind:?} with {words:?}");
}

pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

pub fn fixture(name: &str) -> PathBuf {
    root().join("tests/data").join(name)
}

/// A shell command that finds the freshly built `tmlp`, with the checkout in `$ROOT`.
pub fn shell(folder: &Path, script: &str) -> Command {
    let built = Path::new(env!("CARGO_BIN_EXE_tmlp")).parent().unwrap();
    let mut command = Command::new("bash");
    command
        .args(["-eo", "pipefail", "-c", script])
        .current_dir(folder)
        .env("ROOT", root())
        .env_remove("LD_LIBRARY_PATH");
    command
        .env("PATH", format!("{}:{}/.tools/bin:{}", built.display(), root().display(), std::env::var("PATH").unwrap()));
    command
}

#[track_caller]
pub fn stdout_of(command: &mut Command) -> String {
    let Output { status, stdout, stderr } = command.output().unwrap();
    let [stdout, stderr] = [stdout, stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    assert!(status.success(), "{:?}: {status}\n{stdout}\n{stderr}", command.get_args());
    stdout
}

#[track_caller]
pub fn run(folder: &Path, script: &str) -> String {
    stdout_of(&mut shell(folder, script))
}

/// Runs a script that must exit with `code` and say `words`.
#[track_caller]
pub fn assert_exits(folder: &Path, script: &str, code: i32, words: &str) {
    let Output { status, stderr, .. } = shell(folder, script).output().unwrap();
    let stderr = String::from_utf8_lossy(&stderr);
    assert!(
        status.code() == Some(code) && stderr.contains(words),
        "{script}: {status}, not {code} with {words:?}:\n{stderr}"
    );
}

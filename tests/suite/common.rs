//! What many tests need.

use std::{
    env,
    fmt::Debug,
    fs,
    ops::ControlFlow,
    path::{Path, PathBuf},
    process::Command,
    sync::{Arc, LazyLock, Mutex},
    thread,
};
use tempfile::NamedTempFile;
use tmlp::{
    Dataset, ErrorKind, Features, Id, IdList, Ids, Interactions, Matrix, Model, Options, Part, Progress, Query,
    Scratch,
    data::synth::{Shape, Shop},
};

pub const SHOP_USERS: u64 = 900;
pub const SHOP_ITEMS: u32 = 420;
pub const SHOP_INTERACTIONS: usize = 10_000;

/// A made-up shop with the modalities `text` and `image`. Users and items are numbered from zero.
pub static SHOP: LazyLock<Shop> = LazyLock::new(|| {
    let shape =
        Shape { users: SHOP_USERS as usize, items: SHOP_ITEMS as usize, interactions: SHOP_INTERACTIONS, seed: 3 };
    Shop::new(shape, &Options::new()).unwrap()
});
pub static DATASET: LazyLock<Dataset> = LazyLock::new(|| SHOP.dataset().unwrap());

/// The options that [`MODEL`] is trained with, for tests that must arrive at the same model another way.
pub const MODEL_OPTIONS: &str = "epochs=6";
/// The shop's model, in which an item's id is also its row.
pub static MODEL: LazyLock<Model> = LazyLock::new(|| train(&DATASET, MODEL_OPTIONS));

/// Parses `key=value key=value`. Of two values for one key, the later counts.
pub fn options(pairs: &str) -> Options {
    let pairs = pairs.split_whitespace().map(|pair| pair.split_once('=').unwrap());
    Options::from_pairs(pairs).unwrap()
}

/// Options for a narrow model, which trains quickly.
pub fn small(pairs: &str) -> Options {
    options(&format!("width=16 hidden=24 components=24 threads=2 device=cpu {pairs}"))
}

pub fn try_train(dataset: &Dataset, pairs: &str) -> tmlp::Result<Model> {
    tmlp::train(dataset, None, &small(pairs))
}

#[track_caller]
pub fn train(dataset: &Dataset, pairs: &str) -> Model {
    try_train(dataset, pairs).unwrap()
}

/// Options with a progress callback, and what that callback has been told.
pub struct Listener {
    pub options: Options,
    reports: Arc<Mutex<Vec<Progress>>>,
}

impl Listener {
    pub fn reports(&self) -> Vec<Progress> {
        self.reports.lock().unwrap().clone()
    }

    /// The notes and warnings as the command prints them: one to a line, warnings after `warning: `.
    pub fn remarks(&self) -> String {
        let mut lines = Vec::new();
        for progress in self.reports() {
            match progress {
                Progress::Note(text) => lines.push(text),
                Progress::Warning(text) => lines.push(format!("warning: {text}")),
                Progress::Phase { .. } | Progress::Epoch { .. } => {}
            }
        }
        lines.join("\n")
    }
}

/// Collects every report, and cancels the call at the first one for which `should_cancel` holds.
///
/// It also checks that each report arrives on the thread that made the listener.
pub fn listening(pairs: &str, should_cancel: impl Fn(&Progress) -> bool + Send + Sync + 'static) -> Listener {
    let caller = thread::current().id();
    let reports = Arc::new(Mutex::new(Vec::new()));
    let collected = Arc::clone(&reports);
    let mut options = small(pairs);
    options.set_progress(move |progress| {
        assert_eq!(thread::current().id(), caller);
        collected.lock().unwrap().push(progress.clone());
        if should_cancel(progress) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });
    Listener { options, reports }
}

/// Trains, and returns the [`Listener::remarks`].
pub fn remarks(dataset: &Dataset, pairs: &str) -> String {
    let listener = listening(pairs, |_| false);
    tmlp::train(dataset, None, &listener.options).unwrap();
    listener.remarks()
}

/// The ids of a user, and of an item that the user chose.
pub type UserItem = (u64, u64);

pub fn interactions(pairs: impl IntoIterator<Item = UserItem>) -> Interactions {
    let (users, items): (Vec<_>, Vec<_>) = pairs.into_iter().unzip();
    Interactions::new(IdList::Integers(&users), IdList::Integers(&items), None).unwrap()
}

pub fn dataset_of(pairs: impl IntoIterator<Item = UserItem>, features: impl IntoIterator<Item = Features>) -> Dataset {
    let mut dataset = Dataset::new();
    dataset.add_interactions(Part::Train, interactions(pairs)).unwrap();
    for modality in features {
        dataset.add_features(modality).unwrap();
    }
    dataset
}

pub fn shop_pairs() -> impl Iterator<Item = UserItem> + Clone {
    SHOP.users.iter().copied().zip(SHOP.items.iter().copied())
}

/// Picks an eighth of the interactions to test on, spread over all users and items.
pub fn is_for_testing(&(user, item): &UserItem) -> bool {
    (user + item).is_multiple_of(8)
}

/// Ids in the form that [`Features::new`] takes.
pub fn ids(numbers: impl IntoIterator<Item = u64>) -> Option<Ids> {
    let ids: Vec<Id> = numbers.into_iter().map(Id::from).collect();
    Some(Ids::distinct(ids.into_iter()).unwrap())
}

/// The shop's features of some `rows`, under the ids that `id_of` gives them.
pub fn shop_features(rows: impl IntoIterator<Item = u32>, id_of: impl Fn(u64) -> u64) -> Vec<Features> {
    let rows: Vec<u32> = rows.into_iter().collect();
    let mut features = Vec::new();
    for (name, values) in &SHOP.features {
        let item_ids = ids(rows.iter().map(|&row| id_of(row.into())));
        let selected = values.select(&rows).unwrap();
        features.push(Features::new(name, item_ids, selected).unwrap());
    }
    features
}

/// Values drawn evenly from -1 to 1. `purpose` picks the random stream.
pub fn noise(rows: usize, width: usize, purpose: &str) -> Matrix {
    let mut random = tmlp::base::random::stream(1, purpose, 0);
    let mut values = Matrix::zeros(rows, width).unwrap();
    values.values_mut().fill_with(|| rand::RngExt::random_range(&mut random, -1.0..1.0));
    values
}

/// The model with more items.
pub fn add(model: &Model, features: &[Features]) -> Model {
    let modalities: Vec<&Features> = features.iter().collect();
    model.add_items(&modalities, &Options::new()).unwrap()
}

/// The ids and scores that the first users are recommended: enough to tell two models apart.
pub fn answers(model: &Model) -> Vec<(Vec<u8>, f32)> {
    let mut answers = Vec::new();
    for user in (0..40).map_while(|row| model.user_id(row)) {
        for hit in model.recommend(&Query::user(user), 10).unwrap() {
            let item = model.item_id(hit.row).unwrap();
            answers.push((item.to_vec(), hit.score));
        }
    }
    answers
}

/// Every item's score, in a model whose item ids are their rows.
pub fn all_scores(model: &Model, query: Query) -> Vec<f32> {
    let items: Vec<u64> = (0..model.item_count() as u64).collect();
    let query = Query { candidates: Some(IdList::Integers(&items)), ..query };
    let mut scores = vec![0.0; items.len()];
    model.score(&query, &mut scores, &mut Scratch::default()).unwrap();
    scores
}

/// The bytes of the model's file.
pub fn saved(model: &Model) -> Vec<u8> {
    let file = NamedTempFile::new().unwrap();
    model.save(&file, &Options::new()).unwrap();
    fs::read(&file).unwrap()
}

pub fn file_of(bytes: impl AsRef<[u8]>) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    fs::write(&file, bytes).unwrap();
    file
}

pub fn reloaded(model: &Model) -> Model {
    let file = file_of(saved(model));
    Model::load(file, &Options::new()).unwrap()
}

/// Compares the models' files, without printing them if they differ.
#[track_caller]
pub fn assert_same_file(model: &Model, expected: &Model) {
    assert!(saved(model) == saved(expected), "the models' files differ");
}

#[track_caller]
pub fn assert_contains(text: &str, words: &str) {
    assert!(text.contains(words), "{words:?} is not in:\n{text}");
}

#[track_caller]
pub fn assert_close(found: impl Into<f64>, expected: impl Into<f64>, tolerance: f64) {
    let found = found.into();
    let expected = expected.into();
    assert!((found - expected).abs() < tolerance, "{found} is not within {tolerance} of {expected}");
}

#[track_caller]
pub fn assert_fails<T: Debug>(result: tmlp::Result<T>, kind: ErrorKind, words: &str) {
    let Err(error) = result else {
        panic!("the call succeeded, but should fail as {kind:?} with {words:?}");
    };
    assert_eq!(error.kind(), kind, "{error}");
    assert_contains(error.message(), words);
}

pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

pub fn fixture(name: &str) -> PathBuf {
    root().join("tests/data").join(name)
}

pub fn fixture_bytes(name: &str) -> Vec<u8> {
    fs::read(fixture(name)).unwrap()
}

/// A shell command that finds the freshly built `tmlp`, with the checkout in `$ROOT`.
pub fn shell(folder: &Path, script: &str) -> Command {
    let built = Path::new(env!("CARGO_BIN_EXE_tmlp")).parent().unwrap();
    let tools = root().join(".tools/bin");
    let inherited = env::var("PATH").unwrap();

    let mut command = Command::new("bash");
    command.args(["-eo", "pipefail", "-c", script]);
    command.current_dir(folder);
    command.env("ROOT", root());
    command.env("PATH", format!("{}:{}:{inherited}", built.display(), tools.display()));
    // Cargo sets this for tests, which would hide a program that can't find its libraries by itself.
    command.env_remove("LD_LIBRARY_PATH");
    command
}

/// Runs a command that must succeed.
#[track_caller]
pub fn stdout_of(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let stdout = String::from_utf8_lossy(&output.stdout);
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{:?}: {}\n{stdout}\n{stderr}", command.get_args(), output.status);
    stdout.into_owned()
}

/// Runs a script that must succeed, and returns what it printed.
#[track_caller]
pub fn run(folder: &Path, script: &str) -> String {
    stdout_of(&mut shell(folder, script))
}

/// Runs a script that must exit with `code` and say `words`.
#[track_caller]
pub fn assert_exits(folder: &Path, script: &str, code: i32, words: &str) {
    let output = shell(folder, script).output().unwrap();
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert_eq!(output.status.code(), Some(code), "{script}: {}\n{stderr}", output.status);
    assert_contains(&stderr, words);
}

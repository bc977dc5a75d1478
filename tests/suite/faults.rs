//! Tiny data, divergence, full disks and signals.

use crate::common::*;
use std::{
    fs::{self, File},
    io::{self, BufRead, BufReader},
    os::unix::{fs::OpenOptionsExt, process::ExitStatusExt},
    path::Path,
    process::{Child, ExitStatus, Stdio},
    thread,
    time::{Duration, Instant},
};
use tempfile::TempDir;
use tmlp::{Dataset, ErrorKind, Options, Part, Query};

/// Trains on `pairs` over a catalog of `items` items, with features and without, and uses the model.
fn assert_trains(pairs: &[UserItem], items: u32, method: &str) {
    let seen = pairs.iter().filter(|&&(user, _)| user == 0).count();
    for features in [Vec::new(), shop_features(0..items, |row| row)] {
        let case = format!("{pairs:?} with {} modalities and {method:?}", features.len());
        let dataset = dataset_of(pairs.iter().copied(), features);

        let trained = try_train(&dataset, &format!("epochs=2 {method}")).expect(&case);
        let model = reloaded(&trained);

        let hits = model.recommend(&Query::user(0), 10).unwrap();
        assert_eq!(hits.len(), model.item_count() - seen, "{case}");
        assert!(hits.iter().all(|hit| hit.score.is_finite()), "{case}: {hits:?}");
        let page = tmlp::report::page(&model, &Default::default(), &Options::new()).unwrap();
        assert!(page.contains("</html>"), "{case}");
    }
}

fn assert_tiny_data_trains(method: &str) {
    let one_interaction = [(0, 0)];
    assert_trains(&one_interaction, 1, method);

    let one_item = [(0, 0), (1, 0)];
    assert_trains(&one_item, 1, method);

    let one_user = [(0, 0), (0, 1)];
    assert_trains(&one_user, 2, method);

    let items_without_users = [(0, 1)];
    assert_trains(&items_without_users, 3, method);

    let a_user_has_every_item = [(0, 0), (0, 1), (0, 2), (0, 3), (0, 4), (1, 0), (2, 4)];
    assert_trains(&a_user_has_every_item, 5, method);
}

#[test]
fn tiny_data_trains_with_every_method() {
    assert_tiny_data_trains("");
    assert_tiny_data_trains("preset=paper components=0");
    assert_tiny_data_trains("model=layergcn");
    assert_tiny_data_trains("model=lightgcn");
    assert_tiny_data_trains("model=bpr evidence=true");
}

#[test]
#[cfg(feature = "torch")]
fn tiny_data_trains_through_libtorch() {
    assert_tiny_data_trains("backend=torch threads=1");
    assert_tiny_data_trains("model=lightgcn backend=torch");
}

#[test]
fn without_validation_training_keeps_its_last_epoch() {
    let mut dataset = SHOP.dataset().unwrap();
    dataset.add_interactions(Part::Valid, interactions([])).unwrap();

    let model = train(&dataset, "");

    let record = model.record();
    assert!(record.valid.is_empty(), "{:?}", record.valid);
    assert_eq!(record.best_epoch, record.epochs.len());
}

#[test]
fn training_on_nothing_is_an_error() {
    assert_fails(tmlp::train(&Dataset::new(), None, &Options::new()), ErrorKind::BadInput, "no interactions");
}

#[test]
fn evaluating_without_test_data_is_an_error() {
    assert_fails(MODEL.evaluate(&DATASET, &Options::new()), ErrorKind::BadInput, "no test interactions");
}

#[track_caller]
fn assert_diverges(method: &str) {
    let result = try_train(&DATASET, &format!("lr=1e9 epochs=5 {method}"));
    assert_fails(result, ErrorKind::Diverged, "lower lr");
}

#[test]
fn divergence_is_an_error() {
    assert_diverges("");
    assert_diverges("preset=paper");
    assert_diverges("model=bpr");
    assert_diverges("model=layergcn");
}

#[test]
#[cfg(feature = "torch")]
fn divergence_is_an_error_through_libtorch() {
    assert_diverges("backend=torch threads=1");
}

/// Saves over the model in [`folder_with_model`].
const ADD_ITEMS: &str = "tmlp add-items model --items ids --features text=$ROOT/tests/data/new_items.npy --out model";

fn folder_with_model() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    MODEL.save(folder.path().join("model"), &Options::new()).unwrap();
    fs::write(folder.path().join("ids"), "1000\n1001\n").unwrap();
    folder
}

#[track_caller]
fn assert_model_is_untouched(folder: &Path) {
    let found = fs::read(folder.join("model")).unwrap();
    assert!(found == saved(&MODEL), "the previous model's file has changed");
}

/// The length of each file that a save has begun and not yet renamed into place.
fn temporary_file_lengths(folder: &Path) -> Vec<u64> {
    let mut lengths = Vec::new();
    for entry in fs::read_dir(folder).unwrap() {
        let entry = entry.unwrap();
        if entry.file_name().to_string_lossy().starts_with(".tmlp-") {
            lengths.push(entry.metadata().unwrap().len());
        }
    }
    lengths
}

#[test]
fn a_failed_write_leaves_the_previous_model_whole() {
    let folder = folder_with_model();

    // With its signal ignored, a limit on file size fails a write partway, as a full disk does.
    let script = format!("trap '' XFSZ; ulimit -f 100; {ADD_ITEMS}");
    assert_exits(folder.path(), &script, 2, "model: File too large");

    assert_model_is_untouched(folder.path());
    assert_eq!(run(folder.path(), "ls -A"), "ids\nmodel\n");
}

#[test]
fn saving_to_a_full_device_is_an_error() {
    assert_fails(MODEL.save("/dev/full", &Options::new()), ErrorKind::Io, "No space left");
}

/// The signal for a write past the limit on file size kills at a chosen byte, however the machine schedules.
#[test]
fn a_kill_during_a_save_leaves_the_previous_model_whole() {
    let undisturbed = folder_with_model();
    run(undisturbed.path(), ADD_ITEMS);
    let whole_kib = fs::metadata(undisturbed.path().join("model")).unwrap().len() / 1024;

    for limit_kib in [0, 1, whole_kib / 2, whole_kib - 1] {
        let folder = folder_with_model();

        let script = format!("ulimit -c 0 -f {limit_kib}; exec {ADD_ITEMS}");
        let output = shell(folder.path(), &script).output().unwrap();

        assert_eq!(output.status.signal(), Some(libc::SIGXFSZ), "at {limit_kib} KiB: {output:?}");
        assert_model_is_untouched(folder.path());
        assert_eq!(temporary_file_lengths(folder.path()), [limit_kib * 1024], "the save should stop at the limit");
    }
}

/// What docs/limits.md promises.
const CTRL_C_DEADLINE: Duration = Duration::from_secs(1);
/// A loaded machine can make any one attempt late. A command that is too slow, or never stops, is late in all.
const CTRL_C_ATTEMPTS: usize = 5;
/// Short beside the deadline, so that polling hardly adds to the time measured.
const POLL_INTERVAL: Duration = Duration::from_millis(5);

/// Sends SIGINT. If the command is still running at the deadline, kills it and returns `None`.
fn press_ctrl_c(command: &mut Child) -> Option<ExitStatus> {
    run(root(), &format!("kill -INT {}", command.id()));
    let deadline = Instant::now() + CTRL_C_DEADLINE;
    while Instant::now() < deadline {
        if let Some(status) = command.try_wait().unwrap() {
            return Some(status);
        }
        thread::sleep(POLL_INTERVAL);
    }
    command.kill().unwrap();
    command.wait().unwrap();
    None
}

/// `attempt` starts a command that would write `model` in the given folder, and returns what [`press_ctrl_c`] does.
#[track_caller]
fn assert_ctrl_c_stops(attempt: fn(&Path) -> Option<ExitStatus>) {
    for _ in 0..CTRL_C_ATTEMPTS {
        let folder = tempfile::tempdir().unwrap();
        let stopped = attempt(folder.path());
        assert!(!folder.path().join("model").exists(), "an interrupted command wrote a model");
        if let Some(status) = stopped {
            assert_eq!(status.code(), Some(130), "{status}");
            return;
        }
    }
    panic!("in all {CTRL_C_ATTEMPTS} attempts, the command was still running {CTRL_C_DEADLINE:?} after Ctrl-C");
}

fn interrupt_training(folder: &Path) -> Option<ExitStatus> {
    SHOP.write(folder).unwrap();
    let script =
        "exec tmlp train --interactions interactions.tsv --out model --json --set epochs=100000 --set patience=100000";
    let mut command = shell(folder, script).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();

    let mut stdout = BufReader::new(command.stdout.take().unwrap());
    let mut first_line = String::new();
    stdout.read_line(&mut first_line).unwrap();

    // Reading on keeps the command training, where a full pipe would stall it.
    let reader = thread::spawn(move || io::copy(&mut stdout, &mut io::sink()));
    let stopped = press_ctrl_c(&mut command);
    reader.join().unwrap().unwrap();
    assert_contains(&first_line, "\"epoch\":1");
    stopped
}

/// Opens the writing end of a named pipe, as soon as `reader` has opened the other.
fn open_for_writing(pipe: &Path, reader: &mut Child) -> File {
    loop {
        // Without O_NONBLOCK, this would wait for ever if the reader had failed.
        match File::options().write(true).custom_flags(libc::O_NONBLOCK).open(pipe) {
            Ok(file) => return file,
            Err(error) => assert_eq!(error.raw_os_error(), Some(libc::ENXIO), "{error}"),
        }
        assert_eq!(reader.try_wait().unwrap(), None, "the command ended before it opened the pipe");
        thread::sleep(POLL_INTERVAL);
    }
}

fn interrupt_a_blocked_read(folder: &Path) -> Option<ExitStatus> {
    run(folder, "mkfifo pipe");
    let script = "exec tmlp train --interactions pipe --out model";
    let mut command = shell(folder, script).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();

    // While this end stays open and silent, the command's first read can't return.
    let _writer = open_for_writing(&folder.join("pipe"), &mut command);
    press_ctrl_c(&mut command)
}

#[test]
fn ctrl_c_stops_training_within_a_second_and_writes_nothing() {
    assert_ctrl_c_stops(interrupt_training);
}

#[test]
fn ctrl_c_stops_a_read_that_is_blocked_on_a_pipe_within_a_second() {
    assert_ctrl_c_stops(interrupt_a_blocked_read);
}

//! Tiny data, divergence, limits, full disks and signals.

use crate::common::*;
use std::{
    io::{BufRead, BufReader},
    process::Stdio,
    time::Duration,
};
use tmlp::{Dataset, ErrorKind, Model, Options, Part, Query};

#[test]
fn tiny_data_trains_with_every_method() {
    let everything = (0..5).map(|item| (0, item)).chain([(1, 0), (2, 4)]).collect();
    let shapes: [(Vec<(u64, u64)>, u32); 5] =
        [(vec![(0, 0)], 1), (vec![(0, 0), (1, 0)], 1), (vec![(0, 0), (0, 1)], 2), (vec![(0, 1)], 3), (everything, 5)];
    for (pairs, items) in shapes {
        for method in [
            "",
            "backend=torch threads=1",
            "preset=paper components=0",
            "model=layergcn",
            "model=lightgcn backend=torch",
            "model=bpr evidence=true",
        ] {
            for features in [Vec::new(), shop_features(0..items, |row| row)] {
                let model = reloaded(&train(&dataset_of(pairs.clone(), features), &format!("epochs=2 {method}")));
                let (hits, seen) =
                    (model.recommend(&Query::user(0), 10).unwrap(), pairs.iter().filter(|pair| pair.0 == 0).count());
                assert!(
                    hits.len() == model.item_count() - seen && hits.iter().all(|hit| hit.score.is_finite()),
                    "{pairs:?} {method}"
                );
                assert!(tmlp::report::page(&model, &Default::default(), &Options::new()).unwrap().contains("</html>"));
            }
        }
    }
}

#[test]
fn without_validation_training_runs_a_fixed_number_of_epochs() {
    let mut dataset = SHOP.dataset().unwrap();
    dataset.add_interactions(Part::Valid, interactions([])).unwrap();
    let model = train(&dataset, "");
    assert!(model.record().valid.is_empty() && model.record().best_epoch == model.record().epochs.len());
    assert_fails(tmlp::train(&Dataset::new(), None, &Options::new()), ErrorKind::BadInput, "no interactions");
    assert_fails(model.evaluate(&dataset, &Options::new()), ErrorKind::BadInput, "no test interactions");
}

#[test]
fn divergence_is_an_error() {
    for method in ["", "backend=torch threads=1", "preset=paper", "model=bpr", "model=layergcn"] {
        assert_fails(
            tmlp::train(&DATASET, None, &small(&format!("lr=1e9 epochs=5 {method}"))),
            ErrorKind::Diverged,
            "lower lr",
        );
    }
}

#[test]
fn input_past_a_limit_is_refused_under_a_memory_cap() {
    let folder = tempfile::tempdir().unwrap();
    let npy = |shape: &str| {
        let header = format!("{:117}\n", format!("{{'descr': '<f4', 'fortran_order': False, 'shape': ({shape}), }}"));
        std::fs::write(folder.path().join("huge.npy"), [b"\x93NUMPY\x01\x00\x76\x00", header.as_bytes()].concat())
            .unwrap();
    };
    let capped = |command: &str, code, words| {
        assert_exits(folder.path(), &format!("ulimit -d 400000; {command} --set threads=2"), code, words)
    };
    capped(
        "tmlp train --out m --interactions <(echo user,item; echo 1,2; tr '\\0' x </dev/zero)",
        2,
        "line 3: the row is longer than 1048576 bytes",
    );
    capped("tmlp train --out m --interactions <(echo user,item; echo '1,\"'; yes 2,3)", 2, "line 2: the row is longer");
    capped(
        "tmlp train --out m --interactions <(printf '1,%01025d\\n' 1)",
        2,
        "line 1: item: an id is 1025 bytes long; the limit is 1024",
    );
    capped("tmlp synth --out shop --users 2000000000", 2, "past the limits");
    capped("tmlp topn $ROOT/tests/data/model-v1.tmlp --user 1 -n 10000001", 2, "the limit is 10000000");
    for (shape, code, words) in [
        ("5, 32769", 2, "the limit is 32768"),
        ("1000000001, 2", 2, "the limit is 1000000000"),
        ("9000000, 768", 1, "could not allocate 27.6 GB"),
    ] {
        npy(shape);
        capped("tmlp prune --out g --features text=huge.npy", code, words);
    }
}

const ADD_ITEMS: &str = "tmlp add-items model --items ids --features text=$ROOT/tests/data/new_items.npy --out model";

fn folder_with_model(model: &Model) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    model.save(folder.path().join("model"), &Options::new()).unwrap();
    std::fs::write(folder.path().join("ids"), "1000\n1001\n").unwrap();
    folder
}

#[test]
fn a_failed_write_leaves_the_previous_model_whole() {
    let folder = folder_with_model(&MODEL);
    // A limit on file size fails a write partway, as a full disk does.
    assert_exits(folder.path(), &format!("trap '' XFSZ; ulimit -f 100; {ADD_ITEMS}"), 2, "model: File too large");
    assert!(std::fs::read(folder.path().join("model")).unwrap() == saved(&MODEL));
    assert_eq!(run(folder.path(), "ls -A"), "ids\nmodel\n");
    assert_fails(MODEL.save("/dev/full", &Options::new()), ErrorKind::Io, "No space left");
}

#[test]
fn a_kill_at_any_moment_of_a_save_leaves_a_whole_model() {
    let mut interrupted = 0;
    let large = add(&MODEL, &shop_features((0..420).cycle().take(420), |row| 2000 + row));
    for delay in (0..12).map(|step| Duration::from_micros(step * step * 40)) {
        let folder = folder_with_model(&large);
        let mut child = shell(folder.path(), &format!("exec {ADD_ITEMS}"))
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let saving = || std::fs::read_dir(folder.path()).unwrap().count() > 2;
        while !saving() && child.try_wait().unwrap().is_none() {}
        std::thread::sleep(delay);
        child.kill().and_then(|()| child.wait()).unwrap();
        interrupted += usize::from(saving());
        assert!([840, 842].contains(&Model::load(folder.path().join("model"), &Options::new()).unwrap().item_count()));
    }
    // The signal for a write past the file size limit kills at a chosen byte, however the machine schedules.
    for blocks in [0, 1, 300, 600] {
        let folder = folder_with_model(&large);
        assert!(
            !shell(folder.path(), &format!("ulimit -c 0 -f {blocks}; exec {ADD_ITEMS}"))
                .output()
                .unwrap()
                .status
                .success()
        );
        assert!(
            std::fs::read(folder.path().join("model")).unwrap() == saved(&large),
            "after {interrupted} timed kills"
        );
    }
}

#[test]
fn ctrl_c_stops_training_and_writes_nothing() {
    let folder = tempfile::tempdir().unwrap();
    SHOP.write(folder.path()).unwrap();
    let script =
        "exec tmlp train --interactions interactions.tsv --out model --json --set epochs=100000 --set patience=100000";
    let mut child = shell(folder.path(), script).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    assert!(lines.next().unwrap().unwrap().contains("\"epoch\":1"));
    run(folder.path(), &format!("kill -INT {}", child.id()));
    assert!(
        lines.count() < 99_000 && child.wait().unwrap().code() == Some(130) && !folder.path().join("model").exists()
    );
}

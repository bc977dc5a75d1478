//! A night's job: the gate, warm starts, and the example script that ties them together.

use crate::{common::*, folder::*, logs::*};
use std::sync::LazyLock;
use tempfile::NamedTempFile;
use tmlp::{ErrorKind, Model, Options, Part};

const SMALL: &str = "--set width=16 --set epochs=4";

/// A year's log as `past.tsv` and `latest.tsv`, with last night's `model` in service.
fn folder_in_service() -> Folder {
    let folder = Folder::empty();
    folder.run(
        "tmlp synth --users 3000 --items 300 --interactions 24000 --out .
        tail -n +2 interactions.tsv | sort -n -k 3 > rows
        part() { { head -1 interactions.tsv; sed -n $1p rows; } > $2.tsv; }
        part 1,20000 older; part 20001,22000 yesterday; part 1,22000 past; part 22001,24000 latest; part 1,4000 ancient
        part 22001,22010 minute",
    );
    folder.run(&format!("$ROOT/examples/nightly.sh model older.tsv yesterday.tsv {SMALL}"));
    folder
}

#[test]
fn the_nightly_script_ships_a_good_model_that_knows_the_latest_events() {
    let folder = folder_in_service();
    // The service has been told of the day's events as they came.
    folder.run("tmlp update model --interactions latest.tsv --out model; cp model before");

    let output = folder.run(&format!("$ROOT/examples/nightly.sh model past.tsv latest.tsv {SMALL}"));

    assert_contains(&output, "It may ship.");
    assert_eq!(folder.run("cmp -s model before || ls model*"), "model\nmodel.trained\n");
    assert_eq!(folder.json("tmlp inspect model --json")["users"], 3000);
}

#[test]
fn the_nightly_script_stops_each_kind_of_bad_model() {
    let folder = folder_in_service();
    folder.run("cp model before; mkdir bin");
    let real = env!("CARGO_BIN_EXE_tmlp");
    folder.write(
        "bin/tmlp",
        &format!("#!/bin/bash\n{real} \"$@\" || exit\n[ $1 != train ] || truncate -s 9999 model.candidate.*\n"),
    );
    let script = "$ROOT/examples/nightly.sh model";
    let cases = [
        (format!("chmod +x bin/tmlp; PATH=bin:$PATH {script} past.tsv latest.tsv"), 2, "truncated"),
        (format!("{script} ancient.tsv latest.tsv"), 3, "must not ship"),
        (format!("{script} past.tsv latest.tsv --set model=bpr --set lr=0.00001"), 3, "worse"),
        (format!("{script} interactions.tsv latest.tsv"), 2, "the model has learned from"),
        (format!("{script} past.tsv minute.tsv"), 4, "too little data"),
        (format!("{script} yesterday.tsv latest.tsv --set warm_start=model.trained"), 2, "give the whole log"),
    ];

    for (script, code, words) in cases {
        folder.assert_exits(&format!("{script} {SMALL} >&2"), code, words);
        assert_eq!(folder.run("cmp model before && ls model*"), "model\nmodel.trained\n", "{script}");
    }
}

#[test]
fn the_drop_that_must_be_ruled_out_can_be_set() {
    let folder = folder_in_service();
    folder.run(&format!("tmlp train --interactions older.tsv {SMALL} --set seed=5 --out rival"));
    let verdict = |drop: &str| {
        let gates = ["rival --baseline model.trained", "model.trained --baseline rival"];
        let gate = |models| format!("tmlp eval {models} --test yesterday.tsv --set max_drop={drop} --json || true");
        gates.map(|models| folder.json(&gate(models))["may_ship"] == true)
    };

    assert!(verdict("1").contains(&true));
    assert!(verdict("0").contains(&false), "two models can't each be sure to be no worse");
}

#[test]
fn a_model_that_has_lost_users_is_stopped_even_if_the_test_has_none_of_them() {
    let folder = folder_in_service();
    folder.run("seq 0 599 > gone; tmlp update model.trained --remove-users gone --out fewer");
    folder.run("awk 'NR == 1 || $1 >= 600' yesterday.tsv > others.tsv");
    let gate = "tmlp eval fewer --baseline model.trained --test others.tsv";

    folder.assert_exits(&format!("{gate} >&2"), 3, "incomplete");
    folder.assert_exits(&format!("{gate} | true"), 3, "");
    assert_eq!(folder.json(&format!("{gate} --set max_lost=0.5 --json"))["may_ship"], true);
}

static LOG: LazyLock<Vec<Row>> = LazyLock::new(log_of_tastes);
static EARLIER: LazyLock<NamedTempFile> = LazyLock::new(|| file_of(saved(&train(&as_training(&days(0, 90)), ""))));

fn days(first: i64, end: i64) -> Vec<Row> {
    LOG.iter().copied().filter(|row| (START + first * DAY..START + end * DAY).contains(&row.time)).collect()
}

fn warm(pairs: &str) -> String {
    format!("warm_start={} {pairs}", EARLIER.path().display())
}

#[test]
fn test_interactions_that_a_model_has_learned_from_are_left_out_and_counted() {
    let model = Model::load(&*EARLIER, &Options::new()).unwrap();
    let evaluate = |first| model.evaluate(&as_part(Part::Test, &days(first, DAYS)), &options("include_seen=true"));

    let clean = evaluate(90).unwrap();
    let leaky = evaluate(88).unwrap();

    assert_eq!(clean.learned, 0);
    assert_close(leaky.learned as f64, days(88, 90).len() as f64, 5.0);
    assert_close(leaky.figures["recall@20"], clean.figures["recall@20"], 0.01);
    assert_fails(evaluate(50), ErrorKind::BadInput, "has learned from");
}

#[test]
fn a_warm_start_is_not_tested_on_what_its_earlier_model_has_learned() {
    let all = as_training(&LOG);
    let mut with_given_test = as_training(&days(0, 70));
    with_given_test.add_interactions(Part::Test, interactions_of(&days(70, DAYS))).unwrap();

    for (dataset, pairs) in
        [(&all, "split=time test_share=0.4"), (&all, "split=random test_share=0.1"), (&with_given_test, "")]
    {
        assert_fails(try_train(dataset, &warm(pairs)), ErrorKind::BadInput, "the earlier model has learned from");
    }
    assert_contains(&remarks(&all, &warm("test_share=0.12")), "has learned from are left out");
}

#[test]
fn a_warm_start_that_lacks_most_of_the_earlier_log_is_refused() {
    assert_fails(try_train(&as_training(&days(99, DAYS)), &warm("")), ErrorKind::Mismatch, "model's 1500 users");
    assert_fails(
        try_train(&as_training(&days(70, DAYS)), &warm("")),
        ErrorKind::Mismatch,
        " interactions, and the rest",
    );
}

#[test]
fn a_warm_start_reports_figures_like_those_of_a_cold_one() {
    let all = as_training(&LOG);
    let earlier = Model::load(&*EARLIER, &Options::new()).unwrap();

    let with_news = train(&all, &warm(""));
    let without_news = train(&as_training(&days(0, 90)), &warm(""));

    assert!(!with_news.record().validation.is_inherited);
    assert_close(with_news.record().valid["recall@20"], train(&all, "").record().valid["recall@20"], 0.08);
    assert_eq!(without_news.record().valid, earlier.record().valid);
    assert_contains(&without_news.record().validation_method(), "the earlier model's");
}

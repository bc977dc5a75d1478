//! Every option has an effect, and a wrong one is named.

use crate::common::*;
use std::{collections::BTreeSet, thread};
use tmlp::{
    ErrorKind, Options,
    base::{job::Job, settings::Settings},
};

/// Options that must each change a model's answers.
struct OptionGroup {
    /// What the runs with and without a change have in common, so that the change can matter.
    shared: &'static str,
    /// Each `key=value` is tried alone.
    changes: &'static str,
}

const GROUPS: &[OptionGroup] = &[
    OptionGroup {
        shared: "",
        changes: "seed=2 split=time split=last split=random valid_share=0.2 test_share=0.1 core=5",
    },
    OptionGroup { shared: "", changes: "weight.text=9 neighbors=5 keep=3 pruning=random pruning=none corruption=0.2" },
    OptionGroup { shared: "", changes: "model=bpr preset=paper width=8 aggregator=layergcn layers=1" },
    OptionGroup { shared: "", changes: "components=8 depth=3 hidden=8 activation=relu dropout=0.2 fuser=linear" },
    OptionGroup { shared: "", changes: "epochs=1 lr=0.001 decay=1 l2=1 steps=4 averaging=0 edge_dropout=0.3" },
    OptionGroup { shared: "", changes: "alpha=0 tau=0.5 hops=2 negatives=16 temperature=0.5 popularity=0" },
    OptionGroup { shared: "", changes: "evidence=false links=3 refit=0 store_users=false" },
    OptionGroup { shared: "keep=4", changes: "marginals=count" },
    OptionGroup {
        shared: "model=layergcn",
        changes: "epsilon=0.5 batch=100 edge_sampling=uniform edge_sampling=degree",
    },
    OptionGroup { shared: "model=bpr lr=0.05 epochs=40 patience=1", changes: "patience=40" },
    OptionGroup { shared: "lr=0.002 epochs=8 patience=1 tolerance=0", changes: "tolerance=1" },
];

/// These have tests of their own: they need libtorch, or change something other than a trained model's answers.
const TESTED_ELSEWHERE: &[&str] = &[
    "amount_column",
    "amount_power",
    "neighbor_recall",
    "backend",
    "checkpoint",
    "column",
    "device",
    "title_column",
    "header",
    "day_first",
    "exact_ids",
    "include_seen",
    "item_column",
    "kind_column",
    "label_column",
    "max_drop",
    "max_lost",
    "memory_gb",
    "meta",
    "min_rating",
    "rating_column",
    "simd",
    "space",
    "strength",
    "threads",
    "time_column",
    "user_column",
    "vector_column",
    "warm_start",
];

fn assert_each_changes_the_answers(group: &OptionGroup) {
    let answers_with = |change: &str| {
        let model = train(&DATASET, &format!("epochs=2 refit=1 {} {change}", group.shared));
        answers(&model)
    };
    let unchanged = answers_with("");
    for change in group.changes.split(' ') {
        assert!(answers_with(change) != unchanged, "{change} has no effect");
    }
}

/// The option that a text such as `keep=3`, `weight.text=9` or `weight.NAME` is about.
fn option_name(text: &str) -> &str {
    text.split(['=', '.']).next().unwrap()
}

#[test]
fn every_option_changes_the_result() {
    for group in GROUPS {
        assert_each_changes_the_answers(group);
    }
}

#[test]
#[cfg(feature = "torch")]
fn the_torch_backend_changes_the_result() {
    assert_each_changes_the_answers(&OptionGroup { shared: "threads=1", changes: "backend=torch" });
}

#[test]
fn no_option_goes_untested() {
    let changes = GROUPS.iter().flat_map(|group| group.changes.split(' '));
    let mut tested: BTreeSet<&str> = changes.map(option_name).collect();
    tested.extend(TESTED_ELSEWHERE);

    let all: BTreeSet<&str> = Settings::describe().iter().map(|option| option_name(option.key)).collect();

    assert_eq!(tested, all);
}

#[test]
fn a_wrong_key_or_value_is_refused_when_it_is_set() {
    let mut options = Options::new();
    assert_fails(options.set("epoch", "3"), ErrorKind::InvalidArgument, "did you mean \"epochs\"");
    assert_fails(options.set("depth", "9"), ErrorKind::InvalidArgument, "from 2 to 4");
    assert_fails(options.set("lr", "NaN"), ErrorKind::InvalidArgument, "lr can't be");
    assert_fails(options.set("model", "svd"), ErrorKind::InvalidArgument, "tmlp, layergcn, lightgcn, bpr");
}

#[test]
fn a_weight_for_an_unknown_modality_is_named() {
    assert_fails(try_train(&DATASET, "weight.txet=1"), ErrorKind::InvalidArgument, "weight.txet");
}

#[test]
fn training_that_needs_more_memory_than_allowed_is_refused() {
    assert_fails(try_train(&DATASET, "memory_gb=0.001"), ErrorKind::NoMemory, "needs about");
}

#[test]
fn a_job_gets_the_threads_that_it_asks_for() {
    let threads_with = |pairs| Job::run(&options(pairs), |_| Ok(rayon::current_num_threads())).unwrap();
    let cores = thread::available_parallelism().unwrap().get();

    assert_eq!(threads_with("threads=5"), 5);
    assert_eq!(threads_with(""), cores);
}

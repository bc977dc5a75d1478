//! Options, repeatability, progress, checkpoints, warm starts and tuning.

use crate::common::*;
use std::{
    collections::BTreeSet,
    ops::ControlFlow,
    sync::{Arc, Mutex},
    thread,
    time::Duration,
};
use tmlp::{
    Cancel, Dataset, ErrorKind, Features, IdList, Matrix, Options, Part, Progress, Query,
    base::{random, settings::Settings},
    tune::{self, Dimension},
};

#[test]
fn the_same_seed_gives_the_same_model_even_beside_another_training() {
    let alone = saved(&train(&DATASET, "epochs=3"));
    thread::scope(|scope| {
        let others = ["epochs=3", "epochs=3 seed=2", "epochs=1 backend=torch threads=1"]
            .map(|pairs| scope.spawn(move || saved(&train(&DATASET, pairs))));
        assert_eq!(others.map(|other| other.join().unwrap() == alone), [true, false, false]);
    });
}

#[test]
fn pruning_first_gives_the_model_that_training_alone_does() {
    let graph = tmlp::prune(&DATASET, &small("")).unwrap();
    assert_eq!(answers(&tmlp::train(&DATASET, Some(&graph), &small("epochs=6")).unwrap()), answers(&MODEL));
}

#[test]
fn every_option_changes_the_result() {
    // Each group: the options that both runs share, then changes of one option.
    let groups = [
        (
            "",
            "seed=2 split=time valid_share=0.2 test_share=0.1 core=5 weight.text=9 neighbors=5 keep=3 pruning=random pruning=none corruption=0.2",
        ),
        (
            "",
            "model=bpr preset=paper width=8 components=8 depth=3 hidden=8 activation=relu dropout=0.2 fuser=linear aggregator=layergcn layers=1",
        ),
        (
            "",
            "epochs=1 lr=0.001 decay=1 l2=1 alpha=0 tau=0.5 hops=2 steps=4 negatives=16 temperature=0.5 popularity=0 averaging=0",
        ),
        ("", "edge_dropout=0.3 evidence=false links=3 refit=0 store_users=false"),
        ("threads=1", "backend=torch"),
        ("keep=4", "marginals=count"),
        ("model=layergcn", "epsilon=0.5 batch=100 edge_sampling=uniform edge_sampling=degree"),
        ("model=bpr lr=0.05 epochs=40 patience=1", "patience=40"),
        ("lr=0.002 epochs=8 patience=1 tolerance=0", "tolerance=1"),
    ];
    let mut tried = BTreeSet::new();
    for (shared, changes) in groups {
        let result = |change: &str| answers(&train(&DATASET, &format!("epochs=2 refit=1 {shared} {change}")));
        let unchanged = result("");
        for change in changes.split(' ') {
            assert_ne!(result(change), unchanged, "{change}");
            tried.insert(change.split(['=', '.']).next().unwrap());
        }
    }
    // These have tests of their own, since they change something other than a trained model's answers.
    tried.extend("threads device simd memory_gb user_column item_column rating_column time_column vector_column header min_rating warm_start checkpoint meta space".split(' '));
    assert_eq!(tried, Settings::describe().iter().map(|option| option.key.trim_end_matches(".NAME")).collect());
}

#[test]
fn wrong_options_are_named() {
    let set = |key, value| Options::new().set(key, value);
    assert_fails(set("epoch", "3"), ErrorKind::InvalidArgument, "did you mean \"epochs\"");
    assert_fails(set("depth", "9"), ErrorKind::InvalidArgument, "from 2 to 4");
    assert_fails(set("lr", "NaN"), ErrorKind::InvalidArgument, "lr can't be");
    assert_fails(set("model", "svd"), ErrorKind::InvalidArgument, "tmlp, layergcn, lightgcn, bpr");
    let train = |pairs| tmlp::train(&DATASET, None, &small(pairs));
    assert_fails(train("weight.txet=1"), ErrorKind::InvalidArgument, "weight.txet");
    assert_fails(train("device=cuda:99"), ErrorKind::Device, "cuda:99");
    assert_fails(train("memory_gb=0.001"), ErrorKind::NoMemory, "needs about");
}

#[test]
fn a_job_gets_the_threads_that_it_asks_for() {
    let threads = |pairs| tmlp::base::job::Job::run(&options(pairs), |_| Ok(rayon::current_num_threads())).unwrap();
    assert_eq!([threads("threads=5"), threads("")], [5, thread::available_parallelism().unwrap().get()]);
}

#[test]
fn test_data_changes_nothing_but_the_test_figures() {
    let with_test = |item: u64| {
        let mut dataset = SHOP.dataset().unwrap();
        dataset.add_interactions(Part::Test, interactions((0..2000).map(|user| (user, item + user % 7)))).unwrap();
        answers(&train(&dataset, "epochs=6"))
    };
    assert!(with_test(1) == answers(&MODEL) && with_test(9000) == answers(&MODEL));
}

#[test]
fn a_split_by_time_tests_on_the_latest_interactions() {
    // Everyone's last item is one of two, so only a split by time has next to nothing else in its test part.
    let events = (0..3000u64).map(|at| (at % 300, if at < 2400 { at % 97 } else { 100 + at / 2700 }));
    let early = [(0, 100), (1, 101)].into_iter();
    let (users, items): (Vec<_>, Vec<_>) = early.chain(events).unzip();
    let (mut dataset, times): (_, Vec<i64>) = (Dataset::new(), (0..users.len() as i64).collect());
    dataset
        .add_interactions(
            Part::Train,
            tmlp::Interactions::new(IdList::Integers(&users), IdList::Integers(&items), Some(&times)).unwrap(),
        )
        .unwrap();
    let by_popularity = |split| {
        train(&dataset, &format!("epochs=1 test_share=0.2 split={split}")).record().test_popularity["recall@50"]
    };
    assert!(by_popularity("time") == 0.0 && by_popularity("random") > 0.3);
    assert_fails(
        tmlp::train(&dataset_of(shop_pairs(), []), None, &small("split=time")),
        ErrorKind::BadInput,
        "needs a time",
    );
}

#[test]
fn a_modality_of_noise_gets_no_weight() {
    let (mut dataset, mut noise, mut random) =
        (SHOP.dataset().unwrap(), Matrix::zeros(420, 30).unwrap(), random::stream(1, "noise", 0));
    noise.values_mut().fill_with(|| rand::RngExt::random_range(&mut random, -1.0..1.0));
    dataset.add_features(Features::new("noise", None, noise.clone()).unwrap()).unwrap();
    let model = train(&dataset, "epochs=1");
    assert_eq!(
        model.record().modalities.iter().map(|modality| modality.weight > 0.0).collect::<Vec<_>>(),
        [true, true, false]
    );
    assert_eq!(reloaded(&model).width(), MODEL.width());
    let by_noise_alone =
        reloaded(&train(&dataset_of(shop_pairs(), [Features::new("noise", None, noise).unwrap()]), "epochs=1"));
    let embed = |space| by_noise_alone.embed_items(&[&dataset.features()[2]], &options(space));
    assert_eq!(embed("space=served").unwrap().1.width(), 32);
    assert_fails(embed("space=content"), ErrorKind::Unsupported, "found to be noise");
}

#[test]
fn a_user_who_has_everything_does_not_make_the_features_look_like_noise() {
    let crawler = (0..30_000).map(|item| (5000, item));
    let model = train(
        &dataset_of(shop_pairs().chain(crawler), shop_features(0..420, |row| row)),
        "epochs=1 refit=0 evidence=false",
    );
    assert!(model.record().modalities.iter().all(|modality| modality.weight > 0.0), "{:?}", model.record().modalities);
}

#[test]
fn a_model_without_users_holds_nothing_of_them() {
    let names: Vec<String> = SHOP.users.iter().map(|user| format!("secret-{user}")).collect();
    let (names, mut dataset): (Vec<&str>, _) = (names.iter().map(String::as_str).collect(), Dataset::new());
    dataset
        .add_interactions(
            Part::Train,
            tmlp::Interactions::new(IdList::Texts(&names), IdList::Integers(&SHOP.items), None).unwrap(),
        )
        .unwrap();
    let [with, without] =
        [true, false].map(|stored| reloaded(&train(&dataset, &format!("epochs=2 store_users={stored} meta.build=42"))));
    assert_eq!([&with, &without].map(|model| saved(model).windows(6).any(|bytes| bytes == b"secret")), [true, false]);
    assert!(saved(&with).len() - saved(&without).len() > 900 * with.width() * 4 + 10_000 * 4);
    assert_fails(without.recommend(&Query::user("secret-1"), 5), ErrorKind::NotFound, "stores no users");
    let session = Query::history(IdList::Integers(&[1, 2, 3]));
    assert_eq!(without.recommend(&session, 5).unwrap(), with.recommend(&session, 5).unwrap());
    assert_eq!(without.metadata()["build"], "42");
}

/// Options whose callback collects every report, and cancels at the first that `stops`.
pub fn listening(
    pairs: &str,
    stops: impl Fn(&Progress) -> bool + Send + Sync + 'static,
) -> (Options, Arc<Mutex<Vec<Progress>>>) {
    let (mut options, heard, caller) = (small(pairs), Arc::new(Mutex::new(Vec::new())), thread::current().id());
    let collected = heard.clone();
    options.set_progress(move |progress| {
        assert_eq!(thread::current().id(), caller);
        collected.lock().unwrap().push(progress.clone());
        if stops(progress) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });
    (options, heard)
}

/// The notes and warnings of a training.
pub fn remarks(dataset: &Dataset, pairs: &str) -> String {
    let (options, heard) = listening(pairs, |_| false);
    tmlp::train(dataset, None, &options).unwrap();
    format!("{:?}", heard.lock().unwrap())
}

#[test]
fn progress_arrives_on_the_calling_thread_and_another_can_cancel() {
    let (sender, receiver) = std::sync::mpsc::channel();
    let (mut options, _) = listening("epochs=100000 patience=100000", move |progress| {
        matches!(progress, Progress::Epoch { .. }) && sender.send(()).is_err()
    });
    let cancel = Cancel::default();
    options.set_cancel(cancel.clone());
    let canceller = thread::spawn(move || (receiver.recv().map(|()| cancel.cancel()), receiver));
    assert_fails(tmlp::train(&DATASET, None, &options), ErrorKind::Cancelled, "cancelled");
    assert!(canceller.join().unwrap().0.is_ok());
    assert_fails(tmlp::prune(&DATASET, &options), ErrorKind::Cancelled, "cancelled");
}

#[test]
fn a_broken_run_resumes_to_the_model_of_an_unbroken_one() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("state");
    let pairs = format!("epochs=6 checkpoint={}", path.display());
    let (breaking, _) = listening(&pairs, |progress| matches!(progress, Progress::Epoch { epoch: 4, .. }));
    assert_fails(tmlp::train(&DATASET, None, &breaking), ErrorKind::Cancelled, "cancelled");
    assert_fails(
        tmlp::train(&DATASET, None, &small(&format!("{pairs} alpha=1"))),
        ErrorKind::Mismatch,
        "other data or options",
    );
    let (resuming, heard) = listening(&pairs, |_| false);
    assert!(saved(&tmlp::train(&DATASET, None, &resuming).unwrap()) == saved(&MODEL) && !path.exists());
    assert_eq!(heard.lock().unwrap().iter().filter(|progress| matches!(progress, Progress::Epoch { .. })).count(), 2);
}

#[test]
fn a_warm_start_takes_in_new_users_and_items_and_reuses_neighbours() {
    let (test, today): (Vec<_>, Vec<_>) = shop_pairs().partition(|(user, item)| (user + item) % 8 == 0);
    let yesterday = dataset_of(
        today.iter().copied().filter(|&(user, item)| user < 800 && item < 400),
        shop_features(0..400, |row| row),
    );
    let earlier = file_of(saved(&train(&yesterday, "")));
    let mut today = dataset_of(today, shop_features(0..420, |row| row));
    today.add_interactions(Part::Test, interactions(test)).unwrap();
    let pairs = format!("warm_start={}", earlier.path().display());
    let recall = |pairs: &str| train(&today, pairs).record().test["recall@20"];
    assert!(recall(&pairs) > 0.97 * recall(""));
    let first_loss = |pairs: &str| train(&today, &format!("{pairs} epochs=1 lr=0.001 alpha=0")).record().epochs[0].loss;
    assert!(first_loss(&pairs) < first_loss("") - 0.3, "{} and {}", first_loss(&pairs), first_loss(""));
    assert!(remarks(&today, &pairs).contains("reusing the neighbours of 400 items, searching for 20"));
    assert_fails(tmlp::train(&today, None, &small(&format!("{pairs} hidden=9"))), ErrorKind::Mismatch, "another shape");
}

#[test]
fn tuning_finds_the_better_value_and_stops_a_hopeless_trial() {
    let (trials, space) = (Mutex::new(Vec::new()), [Dimension::parse("lr", "0.00001,0.03").unwrap()]);
    let observe = |trial: &tune::Trial| {
        trials.lock().unwrap().push(trial.clone());
        Ok(())
    };
    let best = tune::search(
        &DATASET,
        &space,
        Duration::from_secs(3600),
        &small("lr=0.0005 epochs=8 evidence=false popularity=0"),
        observe,
    )
    .unwrap();
    let trials = trials.into_inner().unwrap();
    assert_eq!((best.options["lr"].as_str(), trials.len()), ("0.03", 3));
    assert!(trials.iter().any(|trial| trial.recall.is_none() && trial.epochs < 8));
    assert_eq!(tune::search(&DATASET, &[], Duration::ZERO, &small(""), |_| Ok(())).unwrap().epochs, 1);
    assert_fails(Dimension::parse("valid_share", "0.1,0.2"), ErrorKind::InvalidArgument, "can't be compared");
}

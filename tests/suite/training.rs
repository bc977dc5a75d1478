//! Repeatability, splits, modalities, progress, checkpoints, warm starts and tuning.

use crate::common::*;
use std::{
    path::Path,
    sync::{Mutex, mpsc},
    thread,
    time::Duration,
};
use tempfile::NamedTempFile;
use tmlp::{
    Cancel, Dataset, ErrorKind, Features, IdList, Interactions, Model, Options, Part, Progress, Query,
    tune::{self, Dimension, Trial},
};

/// Runs two trainings on the shop at the same time, and returns their models in that order.
fn train_side_by_side(first: &str, second: &str) -> (Model, Model) {
    thread::scope(|scope| {
        let first = scope.spawn(|| train(&DATASET, first));
        let second = scope.spawn(|| train(&DATASET, second));
        (first.join().unwrap(), second.join().unwrap())
    })
}

#[test]
fn the_same_seed_gives_the_same_model_even_beside_another_training() {
    let alone = train(&DATASET, "epochs=3");

    let (same_seed, other_seed) = train_side_by_side("epochs=3", "epochs=3 seed=2");

    assert_same_file(&same_seed, &alone);
    assert_ne!(answers(&other_seed), answers(&alone));
}

#[test]
#[cfg(feature = "torch")]
fn the_same_seed_gives_the_same_model_even_beside_a_training_through_libtorch() {
    let alone = train(&DATASET, "epochs=3");

    let (same_seed, through_libtorch) = train_side_by_side("epochs=3", "epochs=1 backend=torch threads=1");

    assert_same_file(&same_seed, &alone);
    assert_ne!(answers(&through_libtorch), answers(&alone));
}

#[test]
fn pruning_first_gives_the_model_that_training_alone_does() {
    let graph = tmlp::prune(&DATASET, &small("")).unwrap();
    let model = tmlp::train(&DATASET, Some(&graph), &small(MODEL_OPTIONS)).unwrap();
    assert_eq!(answers(&model), answers(&MODEL));
}

#[test]
fn test_data_changes_nothing_but_the_test_figures() {
    let known_item = 1;
    let unknown_item = 9000;
    for first_item in [known_item, unknown_item] {
        let test_pairs = (0..2000).map(|user| (user, first_item + user % 7));
        let mut dataset = SHOP.dataset().unwrap();
        dataset.add_interactions(Part::Test, interactions(test_pairs)).unwrap();

        let model = train(&dataset, MODEL_OPTIONS);

        assert_eq!(answers(&model), answers(&MODEL), "with test items from {first_item}");
    }
}

/// The last fifth of these interactions are all with items 100 and 101, which had one user each until then.
fn dataset_with_a_late_trend() -> Dataset {
    let mut users = vec![0, 1];
    let mut items = vec![100, 101];
    for event in 0..3000 {
        users.push(event % 300);
        items.push(match event {
            ..2400 => event % 97,
            2400..2700 => 100,
            _ => 101,
        });
    }
    let times: Vec<i64> = (0..users.len() as i64).collect();
    let timed = Interactions::new(IdList::Integers(&users), IdList::Integers(&items), Some(&times)).unwrap();

    let mut dataset = Dataset::new();
    dataset.add_interactions(Part::Train, timed).unwrap();
    dataset
}

#[test]
fn a_split_by_time_tests_on_the_latest_interactions() {
    let dataset = dataset_with_a_late_trend();

    let by_time = train(&dataset, "epochs=1 test_share=0.2 split=time");
    let at_random = train(&dataset, "epochs=1 test_share=0.2 split=random");

    // Ranking by popularity can find the trend only if the split leaks some of it into training.
    assert_eq!(by_time.record().test_popularity["recall@50"], 0.0);
    let leaked_recall = at_random.record().test_popularity["recall@50"];
    assert!(leaked_recall > 0.3, "{leaked_recall}");
}

#[test]
fn a_split_by_time_needs_times() {
    let without_times = dataset_of(shop_pairs(), []);
    assert_fails(try_train(&without_times, "split=time"), ErrorKind::BadInput, "needs a time");
}

fn noise_features() -> Features {
    Features::new("noise", None, noise(SHOP_ITEMS as usize, 30, "noise")).unwrap()
}

fn modalities_with_weight(model: &Model) -> Vec<&str> {
    let weighted = model.record().modalities.iter().filter(|modality| modality.weight > 0.0);
    weighted.map(|modality| modality.name.as_str()).collect()
}

#[test]
fn a_modality_of_noise_gets_no_weight_and_no_tower() {
    let mut dataset = SHOP.dataset().unwrap();
    dataset.add_features(noise_features()).unwrap();

    let model = train(&dataset, "epochs=1");

    assert_eq!(model.record().modalities.len(), 3);
    assert_eq!(modalities_with_weight(&model), ["text", "image"]);
    assert_eq!(reloaded(&model).width(), MODEL.width());
}

#[test]
fn a_model_with_only_noise_for_features_places_new_items_but_has_no_content_space() {
    let dataset = dataset_of(shop_pairs(), [noise_features()]);
    let model = reloaded(&train(&dataset, "epochs=1"));

    let (_, served) = model.embed_items(&[&noise_features()], &options("space=served")).unwrap();
    let content = model.embed_items(&[&noise_features()], &options("space=content"));

    assert_eq!(served.width(), model.width());
    assert_fails(content, ErrorKind::Unsupported, "found to be noise");
}

#[test]
fn a_user_who_has_everything_does_not_make_the_features_look_like_noise() {
    let crawler = (0..30_000).map(|item| (5000, item));
    let dataset = dataset_of(shop_pairs().chain(crawler), shop_features(0..SHOP_ITEMS, |row| row));

    let model = train(&dataset, "epochs=1 refit=0 evidence=false");

    assert_eq!(modalities_with_weight(&model), ["text", "image"]);
}

/// A model of the shop, read back from its file, in which every user id starts with `secret`.
fn model_of_secret_users(pairs: &str) -> Model {
    let names: Vec<String> = SHOP.users.iter().map(|user| format!("secret-{user}")).collect();
    let names: Vec<&str> = names.iter().map(String::as_str).collect();
    let interactions = Interactions::new(IdList::Texts(&names), IdList::Integers(&SHOP.items), None).unwrap();
    let mut dataset = Dataset::new();
    dataset.add_interactions(Part::Train, interactions).unwrap();
    reloaded(&train(&dataset, &format!("epochs=2 {pairs}")))
}

#[test]
fn a_model_without_users_holds_nothing_of_them() {
    let with_users = model_of_secret_users("store_users=true");
    let without_users = model_of_secret_users("store_users=false");

    let file_with = saved(&with_users);
    let file_without = saved(&without_users);

    let names_a_user = |file: &[u8]| file.windows(6).any(|bytes| bytes == b"secret");
    assert!(names_a_user(&file_with));
    assert!(!names_a_user(&file_without));
    let vector_bytes = SHOP_USERS as usize * with_users.width() * size_of::<f32>();
    let history_bytes = SHOP_INTERACTIONS * size_of::<u32>();
    let bytes_left_out = file_with.len() - file_without.len();
    assert!(bytes_left_out > vector_bytes + history_bytes, "only {bytes_left_out} bytes were left out");
}

#[test]
fn a_model_without_users_answers_by_history_only() {
    let with_users = model_of_secret_users("store_users=true");
    let without_users = model_of_secret_users("store_users=false");
    let by_history = Query::history(IdList::Integers(&[1, 2, 3]));

    assert_eq!(without_users.recommend(&by_history, 5).unwrap(), with_users.recommend(&by_history, 5).unwrap());
    assert_fails(without_users.recommend(&Query::user("secret-1"), 5), ErrorKind::NotFound, "stores no users");
}

#[test]
fn a_model_without_users_keeps_its_metadata() {
    let model = model_of_secret_users("store_users=false meta.build=42");
    assert_eq!(model.metadata()["build"], "42");
}

fn is_epoch(progress: &Progress) -> bool {
    matches!(progress, Progress::Epoch { .. })
}

#[test]
fn progress_arrives_on_the_calling_thread_and_another_can_cancel() {
    let (epoch_sender, epoch_receiver) = mpsc::channel();
    let mut listener = listening("epochs=100000 patience=100000", move |progress| {
        if is_epoch(progress) {
            epoch_sender.send(()).unwrap();
        }
        false
    });
    let cancel = Cancel::default();
    listener.options.set_cancel(cancel.clone());
    // The loop ends when the listener, which owns the sender, is dropped.
    let canceller = thread::spawn(move || {
        for () in epoch_receiver {
            cancel.cancel();
        }
    });

    let result = tmlp::train(&DATASET, None, &listener.options);

    assert_fails(result, ErrorKind::Cancelled, "cancelled");
    assert!(listener.reports().iter().any(is_epoch));
    drop(listener);
    canceller.join().unwrap();
}

#[test]
fn a_token_that_is_already_cancelled_stops_a_later_call() {
    let cancel = Cancel::default();
    let mut options = small("");
    options.set_cancel(cancel.clone());

    cancel.cancel();

    assert_fails(tmlp::prune(&DATASET, &options), ErrorKind::Cancelled, "cancelled");
}

/// Trains as [`MODEL`] was trained, but cancels after the fourth epoch of six. Returns the options that resume it.
fn interrupted_training(checkpoint: &Path) -> String {
    let pairs = format!("{MODEL_OPTIONS} checkpoint={}", checkpoint.display());
    let listener = listening(&pairs, |progress| matches!(progress, Progress::Epoch { epoch: 4, .. }));
    assert_fails(tmlp::train(&DATASET, None, &listener.options), ErrorKind::Cancelled, "cancelled");
    pairs
}

#[test]
fn a_broken_run_resumes_to_the_model_of_an_unbroken_one() {
    let folder = tempfile::tempdir().unwrap();
    let checkpoint = folder.path().join("checkpoint");
    let pairs = interrupted_training(&checkpoint);
    let listener = listening(&pairs, |_| false);

    let resumed = tmlp::train(&DATASET, None, &listener.options).unwrap();

    assert_fails(resumed.save("/dev/full", &Options::new()), ErrorKind::Io, "No space left");
    assert!(checkpoint.exists(), "until the model is saved, the checkpoint is all that there is");
    assert_same_file(&resumed, &MODEL);
    let epochs_run = listener.reports().into_iter().filter(is_epoch).count();
    assert_eq!(epochs_run, 2);
    assert!(!checkpoint.exists(), "saving the model should remove its checkpoint");
}

#[test]
fn the_checkpoint_of_a_model_that_was_never_saved_does_not_block_the_next_training() {
    let folder = tempfile::tempdir().unwrap();
    let checkpoint = format!("checkpoint={}", folder.path().join("checkpoint").display());
    train(&DATASET, &format!("epochs=1 alpha=1 {checkpoint}"));

    assert_same_file(&train(&DATASET, &format!("{MODEL_OPTIONS} {checkpoint}")), &MODEL);
}

#[test]
fn a_checkpoint_of_other_options_is_refused_and_left_as_it_is() {
    let folder = tempfile::tempdir().unwrap();
    let checkpoint = folder.path().join("checkpoint");
    let pairs = interrupted_training(&checkpoint);
    let before = std::fs::read(&checkpoint).unwrap();

    let result = try_train(&DATASET, &format!("{pairs} alpha=1"));

    assert_fails(result, ErrorKind::Mismatch, "other data or options");
    assert!(std::fs::read(&checkpoint).unwrap() == before, "the checkpoint has changed");
}

/// A shop that has gained 100 users and 20 items since its last model was trained.
struct GrownShop {
    dataset: Dataset,
    last_model: NamedTempFile,
}

impl GrownShop {
    fn new() -> Self {
        let (test_pairs, train_pairs): (Vec<_>, Vec<_>) = shop_pairs().partition(is_for_testing);

        let earlier_pairs = train_pairs.iter().copied().filter(|&(user, item)| user < 800 && item < 400);
        let earlier = dataset_of(earlier_pairs, shop_features(0..400, |row| row));
        let last_model = file_of(saved(&train(&earlier, "")));

        let mut dataset = dataset_of(train_pairs, shop_features(0..SHOP_ITEMS, |row| row));
        dataset.add_interactions(Part::Test, interactions(test_pairs)).unwrap();
        Self { dataset, last_model }
    }

    /// `pairs`, and the option that continues from the last model.
    fn warm_start(&self, pairs: &str) -> String {
        format!("warm_start={} {pairs}", self.last_model.path().display())
    }
}

#[test]
fn a_warm_start_with_new_users_and_items_is_as_accurate_as_a_cold_one() {
    let shop = GrownShop::new();

    let warm = train(&shop.dataset, &shop.warm_start(""));
    let cold = train(&shop.dataset, "");

    let warm_recall = warm.record().test["recall@20"];
    let cold_recall = cold.record().test["recall@20"];
    assert!(warm_recall > 0.97 * cold_recall, "{warm_recall} against {cold_recall}");
}

#[test]
fn a_warm_start_begins_with_a_lower_loss() {
    let shop = GrownShop::new();
    // One slow epoch of the ranking loss alone, so that the loss shows where the weights started.
    let barely_training = "epochs=1 lr=0.001 alpha=0";

    let warm = train(&shop.dataset, &shop.warm_start(barely_training));
    let cold = train(&shop.dataset, barely_training);

    let warm_loss = warm.record().epochs[0].loss;
    let cold_loss = cold.record().epochs[0].loss;
    assert!(warm_loss < cold_loss - 0.3, "{warm_loss} against {cold_loss}");
}

#[test]
fn a_warm_start_reuses_neighbours() {
    let shop = GrownShop::new();
    let remarks = remarks(&shop.dataset, &shop.warm_start(""));
    assert_contains(&remarks, "reusing the neighbours of 375 items, searching for 23");
}

#[test]
fn a_warm_start_from_a_model_of_another_shape_is_refused() {
    let shop = GrownShop::new();
    let result = try_train(&shop.dataset, &shop.warm_start("hidden=9"));
    assert_fails(result, ErrorKind::Mismatch, "another shape");
}

#[test]
fn tuning_finds_the_better_value_and_stops_a_hopeless_trial() {
    const EPOCHS: usize = 8;
    let options = small(&format!("lr=0.0005 epochs={EPOCHS} evidence=false popularity=0"));
    let space = [Dimension::parse("lr", "0.00001,0.03").unwrap()];
    let ample_budget = Duration::from_secs(3600);
    let trials = Mutex::new(Vec::new());
    let collect = |trial: &Trial| {
        trials.lock().unwrap().push(trial.clone());
        Ok(())
    };

    let best = tune::search(&DATASET, &space, ample_budget, &options, collect).unwrap();

    assert_eq!(best.options["lr"], "0.03");
    let trials = trials.into_inner().unwrap();
    assert_eq!(trials.len(), 3, "the options as given, and each of the two values");
    let stopped_early = |trial: &Trial| trial.recall.is_none() && trial.epochs < EPOCHS;
    assert!(trials.iter().any(stopped_early), "{trials:?}");
}

#[test]
fn tuning_without_time_still_runs_one_epoch() {
    let best = tune::search(&DATASET, &[], Duration::ZERO, &small(""), |_| Ok(())).unwrap();
    assert_eq!(best.epochs, 1);
}

#[test]
fn an_option_that_changes_the_validation_set_cannot_be_tuned() {
    assert_fails(Dimension::parse("valid_share", "0.1,0.2"), ErrorKind::InvalidArgument, "can't be compared");
}

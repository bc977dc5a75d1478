//! What a model records is what shaped it, by whichever calls it was made.

use crate::common::*;
use std::{fs, path::Path};
use tmlp::{Dataset, ItemGraph, Model, NeighborLists, Progress};

/// The model, and its training's notes and warnings.
fn train_with_graph(graph: &ItemGraph, pairs: &str) -> (Model, String) {
    let listener = listening(&format!("epochs=2 {pairs}"), |_| false);
    let model = tmlp::train(&DATASET, Some(graph), &listener.options).unwrap();
    let mut reports = listener.reports();
    reports.retain(|report| matches!(report, Progress::Note(_) | Progress::Warning(_)));
    (model, format!("{reports:?}"))
}

fn prune_into(path: &Path, pairs: &str) {
    tmlp::prune(&DATASET, &small(pairs)).unwrap().save(path, &small("")).unwrap();
}

#[test]
fn an_option_without_effect_is_named_in_a_warning_and_is_not_recorded() {
    for (pairs, key) in [
        ("batch=7", "batch"),
        ("model=bpr temperature=0.5", "temperature"),
        ("model=lightgcn depth=3", "depth"),
        ("alpha=0 tau=2", "tau"),
        ("evidence=false links=5", "links"),
        ("pruning=none keep=3", "keep"),
    ] {
        let pairs = format!("epochs=1 {pairs}");
        let value = pairs.rsplit('=').next().unwrap();
        assert_contains(&remarks(&DATASET, &pairs), &format!("warning: {key}={value} has no effect"));
        assert!(!train(&DATASET, &pairs).record().options.contains_key(key), "{pairs}");
    }
}

#[test]
fn options_with_an_effect_get_no_warning_and_are_recorded_as_resolved() {
    let pairs = "epochs=1 temperature=0.5 keep=3";

    let said = remarks(&DATASET, pairs);
    let recorded = train(&DATASET, pairs).record().options.clone();

    assert!(!said.contains("warning"), "{said}");
    assert_eq!(recorded["temperature"], "0.5");
    assert!(recorded["alpha"].parse::<f64>().unwrap() > 0.0);
}

#[test]
fn pruning_into_a_file_and_then_training_gives_the_model_of_one_training() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("graph.tsv");
    // The options go to the pruning, to the training, or nowhere.
    for (for_pruning, for_training) in
        [("", ""), ("keep=4 neighbors=6", ""), ("", "keep=4 weight.text=9 weight.image=1")]
    {
        prune_into(&path, for_pruning);

        let (model, _) = train_with_graph(&ItemGraph::load(&path, &small("")).unwrap(), for_training);

        assert_same_file(&model, &train(&DATASET, &format!("epochs=2 {for_pruning} {for_training}")));
    }
}

#[test]
fn an_edited_graph_is_used_as_it_is() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("graph.tsv");
    prune_into(&path, "");
    let table = fs::read_to_string(&path).unwrap();
    fs::write(&path, table.lines().take(500).collect::<Vec<_>>().join("\n")).unwrap();

    let graph = ItemGraph::load(&path, &small("")).unwrap();
    let (model, said) = train_with_graph(&graph, "keep=3");

    assert_eq!(graph.edge_count(), 499);
    assert_contains(&said, "keep=3 has no effect");
    assert!(!model.record().options.contains_key("keep"));
    assert!(model.record().evidence.contains_key("graph"));
}

/// The shop's interactions, in which each item's neighbours are those at these distances after it.
fn with_neighbors(distances: [u32; 4]) -> Dataset {
    let mut lists = Vec::new();
    for item in 0..SHOP_ITEMS {
        lists.extend(distances.map(|distance| i64::from((item + distance) % SHOP_ITEMS)));
    }
    let mut dataset = dataset_of(shop_pairs(), []);
    dataset.add_neighbors(NeighborLists::new("given", None, lists, distances.len()).unwrap()).unwrap();
    dataset
}

#[test]
fn given_neighbours_count_in_the_order_given() {
    let scores_after_item_0 = |distances| {
        let model = train(&with_neighbors(distances), "epochs=1 valid_share=0 weight.given=1");
        all_scores(&model, tmlp::Query::history(tmlp::IdList::Integers(&[0])))
    };

    let forwards = scores_after_item_0([10, 20, 30, 40]);
    let backwards = scores_after_item_0([40, 30, 20, 10]);

    assert!(forwards[10] > backwards[10]);
    assert!(forwards[40] < backwards[40]);
}

#[test]
fn the_paper_preset_weighs_the_modalities_equally() {
    let weights = |pairs| -> Vec<f64> {
        train(&DATASET, pairs).record().modalities.iter().map(|modality| modality.weight).collect()
    };

    assert_eq!(weights("epochs=1 preset=paper"), [0.5, 0.5]);
    assert_ne!(weights("epochs=1"), [0.5, 0.5]);
}

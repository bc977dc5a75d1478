//! Neighbours, fusion, pruning and the rules for dirty features.

use crate::{common::*, training::remarks};
use rand::RngExt;
use std::collections::{BTreeMap, BTreeSet};
use tmlp::{
    Dataset, ErrorKind, Features, ItemGraph, Matrix, NeighborLists, Options,
    base::random,
    data::synth::{Shape, Shop},
    kernels::{Isa, float},
};

type Edges = BTreeMap<(u32, u32), f64>;

fn content(features: impl IntoIterator<Item = (&'static str, Matrix)>) -> Dataset {
    let mut dataset = Dataset::new();
    features
        .into_iter()
        .for_each(|(name, values)| dataset.add_features(Features::new(name, None, values).unwrap()).unwrap());
    dataset
}

fn edges(dataset: &Dataset, pairs: &str) -> Edges {
    tmlp::prune(dataset, &options(pairs)).unwrap().edges().map(|(a, b, weight)| ((a, b), weight)).collect()
}

/// Every `step`-th row's nine nearest others, ties to the lower row.
fn nearest(values: &Matrix, step: usize) -> Vec<Vec<u32>> {
    let mut units = values.clone();
    units.iter_mut().for_each(|row| _ = float::normalize(row));
    let of_row = |(row, unit): (u32, &[f32])| {
        let mut others: Vec<_> = (0..)
            .zip(units.iter())
            .filter(|(other, _)| *other != row)
            .map(|(other, values)| (float::score(unit, values), other))
            .collect();
        others.sort_by(|a, b| b.0.total_cmp(&a.0));
        others.iter().take(9).map(|other| other.1).collect()
    };
    (0..).zip(units.iter()).step_by(step).map(of_row).collect()
}

#[test]
fn neighbours_are_exact_in_a_catalog_large_enough_to_scan_by_principal_components() {
    let (mut values, mut random) = (Matrix::zeros(21_000, 64).unwrap(), random::stream(2, "features", 0));
    values.iter_mut().for_each(|row| {
        (0..).zip(row).for_each(|(at, value)| *value = random.random_range(-1.0..1.0) / (1 + at * at) as f32)
    });
    let found = edges(&content([("text", values.clone())]), "pruning=none");
    for (row, mut others) in (0..).step_by(100).zip(nearest(&values, 100)) {
        others.sort_unstable();
        assert!(found.range((row, 0)..(row + 1, 0)).map(|(edge, _)| edge.1).eq(others));
    }
}

fn assert_neighbours_are_exact(devices: impl Iterator<Item = String> + Clone) {
    let mut random = random::stream(1, "features", 0);
    let mut isotropic = Matrix::zeros(900, 37).unwrap();
    isotropic.values_mut().fill_with(|| random.random_range(-1.0..1.0));
    let clustered = Shop::new(Shape { users: 1, items: 2600, interactions: 1, seed: 1 }, &Options::new())
        .unwrap()
        .features
        .remove(0)
        .1;
    let with_twins =
        isotropic.select(&(0..900).map(|row| if row < 400 { row / 4 } else { row }).collect::<Vec<_>>()).unwrap();
    for values in [isotropic, clustered, with_twins] {
        let expected: BTreeSet<_> = (0..)
            .zip(nearest(&values, 1))
            .flat_map(|(row, others)| others.into_iter().map(move |other| (row, other)))
            .collect();
        let dataset = content([("text", values)]);
        for device in devices.clone() {
            assert!(
                edges(&dataset, &format!("pruning=none {device}")).into_keys().eq(expected.iter().copied()),
                "{device}"
            );
        }
    }
}

#[test]
fn neighbours_are_exact_with_every_kernel_and_through_libtorch() {
    let kernels: Vec<_> = Isa::available().map(|isa| format!("device=cpu simd={}", isa.name())).collect();
    assert_neighbours_are_exact(kernels.into_iter().chain(["device=cpu backend=torch".into()]));
}

#[test]
#[ignore = "needs a GPU"]
fn neighbours_are_exact_on_cuda() {
    assert_neighbours_are_exact(std::iter::once("device=cuda".into()));
}

#[test]
fn pruning_keeps_the_edges_of_highest_mutual_information() {
    let mut fused: Vec<BTreeMap<u32, f64>> = (0..420).map(|row| [(row, 0.1)].into()).collect();
    for ((_, values), weight) in SHOP.features.iter().zip([0.075, 0.025]) {
        fused
            .iter_mut()
            .zip(nearest(values, 1))
            .for_each(|(row, others)| others.into_iter().for_each(|other| *row.entry(other).or_default() += weight));
    }
    for marginals in ["weighted", "count"] {
        let chance =
            |row: u32| if marginals == "count" { fused[row as usize].len() as f64 / 420.0 } else { 1.0 / 420.0 };
        let information = |a: u32, b: u32| {
            let cell = |(in_a, in_b): (bool, bool)| {
                let joint = (0..420)
                    .filter(|item| [a, b].map(|row| fused[row as usize].contains_key(item)) == [in_a, in_b])
                    .count() as f64
                    / 420.0;
                let side = |row, inside| if inside { chance(row) } else { 1.0 - chance(row) };
                if joint > 0.0 { joint * (joint / side(a, in_a) / side(b, in_b)).ln() } else { 0.0 }
            };
            ([(true, true), (true, false), (false, true), (false, false)].map(cell).iter().sum::<f64>() * 1e10).round()
                as i64
        };
        let found = edges(&DATASET, &format!("keep=4 weight.text=3 weight.image=1 marginals={marginals}"));
        assert_eq!(found.len(), 4 * 420);
        for (row, others) in (0..).zip(&fused) {
            let mut ranked: Vec<_> = others.iter().filter(|(other, _)| **other != row).collect();
            ranked.sort_by_cached_key(|(other, _)| -information(row, **other));
            assert!(
                ranked[..4].iter().all(|&(&other, weight)| found
                    .get(&(row, other))
                    .is_some_and(|kept| (kept - weight).abs() < 1e-12)),
                "{marginals}, row {row}"
            );
        }
    }
}

#[test]
fn given_lists_stand_in_for_the_search() {
    let lists = (0..)
        .zip(nearest(&SHOP.features[0].1, 1))
        .flat_map(|(row, others)| [vec![row], others].concat())
        .map(i64::from)
        .collect();
    let mut given = Dataset::new();
    given.add_neighbors(NeighborLists::new("text", None, lists, 10).unwrap()).unwrap();
    assert_eq!(edges(&given, "keep=5"), edges(&content([SHOP.features[0].clone()]), "keep=5"));
    assert_fails(NeighborLists::new("text", None, vec![0, 1, 2, -1], 2), ErrorKind::BadInput, "row 1 names row 2");
}

#[test]
fn missing_rows_and_placeholders_get_no_edges_and_still_train() {
    let mut values = SHOP.features[0]
        .1
        .select(
            &(0..420)
                .map(|row| {
                    if row < 11 {
                        0
                    } else if row < 21 {
                        11
                    } else {
                        row
                    }
                })
                .collect::<Vec<_>>(),
        )
        .unwrap();
    values.row_mut(30).fill(0.0);
    let mut dataset = content([("text", values), ("constant", Matrix::from_slice(&[0.5; 840], 2).unwrap())]);
    let connected: BTreeSet<u32> = edges(&dataset, "").into_keys().flat_map(|(a, b)| [a, b]).collect();
    assert!(connected.into_iter().eq((11..420).filter(|&row| row != 30)));

    dataset.add_interactions(tmlp::Part::Train, interactions(shop_pairs().chain([(0, 5000), (0, 5000)]))).unwrap();
    let said = remarks(&dataset, "epochs=1");
    for words in [
        "\\\"constant\\\" are the same for every item",
        "missing for 2 of 421 items",
        "19 of 419 rows repeat another; 11 are in groups",
        "1 are repeats",
    ] {
        assert!(said.contains(words), "{words} is not in {said}");
    }
}

#[test]
fn features_whose_ids_barely_overlap_the_interactions_get_a_warning() {
    let warns = |shift: u64| {
        remarks(&dataset_of(shop_pairs(), shop_features(0..420, |row| row + shift)), "epochs=1").contains("Warning")
    };
    assert_eq!([warns(0), warns(400), warns(5000)], [false, true, true]);
}

#[test]
fn bad_features_are_named() {
    let values = |value| Matrix::from_slice(&[1.0, 2.0, 3.0, value], 2).unwrap();
    assert_fails(
        Features::new("text", ids([8, 9]), values(f32::NAN)),
        ErrorKind::BadInput,
        "row 1 (item \"9\"), column 1 is NaN",
    );
    assert_fails(Features::new("text", ids([8]), values(4.0)), ErrorKind::BadInput, "2 rows but 1 item ids");
    assert_fails(tmlp::prune(&Dataset::new(), &Options::new()), ErrorKind::BadInput, "needs features");
}

#[test]
fn a_graph_file_trains_only_its_own_items() {
    let (file, options) = (file_of(""), small("epochs=1"));
    let graph = tmlp::prune(&DATASET, &options).unwrap();
    graph.save(&file, &options).unwrap();
    let loaded = ItemGraph::load(&file, &options).unwrap();
    assert_eq!(loaded.edge_count(), graph.edge_count());
    assert!(tmlp::train(&DATASET, Some(&loaded), &options).unwrap().record().evidence.contains_key("graph"));
    assert_fails(
        tmlp::train(&dataset_of([(1, 7000)], []), Some(&loaded), &options),
        ErrorKind::Mismatch,
        "none of the graph's",
    );
}

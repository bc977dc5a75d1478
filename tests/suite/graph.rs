//! Neighbours, fusion, pruning and the rules for dirty features.

use crate::common::*;
use rand::RngExt;
use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};
use tmlp::{
    Dataset, ErrorKind, Features, ItemGraph, Matrix, NeighborLists, Options, Part,
    base::random,
    data::synth::{Shape, Shop},
    kernels::{Isa, float},
};

/// The default of the option `neighbors`, which counts the item itself.
const NEIGHBORHOOD_SIZE: usize = 10;

/// An item's neighbours by row, each with the weight of the edge to it.
type WeightedNeighbors = BTreeMap<u32, f64>;

/// A dataset without interactions, whose item ids are the rows.
fn dataset_of_features(features: impl IntoIterator<Item = (&'static str, Matrix)>) -> Dataset {
    let mut dataset = Dataset::new();
    for (name, values) in features {
        dataset.add_features(Features::new(name, None, values).unwrap()).unwrap();
    }
    dataset
}

fn shop_text() -> &'static Matrix {
    let (_, values) = &SHOP.features[0];
    values
}

/// The neighbours of each item that has any.
fn pruned(dataset: &Dataset, pairs: &str) -> BTreeMap<u32, WeightedNeighbors> {
    let graph = tmlp::prune(dataset, &options(pairs)).unwrap();
    let mut neighbors: BTreeMap<u32, WeightedNeighbors> = BTreeMap::new();
    for (item, neighbor, weight) in graph.edges() {
        neighbors.entry(item).or_default().insert(neighbor, weight);
    }
    neighbors
}

fn normalized(values: &Matrix) -> Matrix {
    let mut units = values.clone();
    for row in units.iter_mut() {
        float::normalize(row);
    }
    units
}

/// By brute force, the other rows in a row's neighbourhood: nearest first, and ties to the lower row.
fn nearest_to(units: &Matrix, row: u32) -> Vec<u32> {
    let target = units.row(row as usize);
    let cosines: Vec<f32> = units.iter().map(|unit| float::score(target, unit)).collect();
    let mut others: Vec<u32> = (0..units.rows() as u32).filter(|&other| other != row).collect();
    others.sort_by(|&a, &b| cosines[b as usize].total_cmp(&cosines[a as usize]));
    others.truncate(NEIGHBORHOOD_SIZE - 1);
    others
}

fn nearest_to_each(values: &Matrix) -> Vec<Vec<u32>> {
    let units = normalized(values);
    (0..units.rows() as u32).map(|row| nearest_to(&units, row)).collect()
}

#[track_caller]
fn assert_same_rows(found: &WeightedNeighbors, expected: &[u32], case: &str) {
    let found: BTreeSet<_> = found.keys().collect();
    let expected: BTreeSet<_> = expected.iter().collect();
    assert_eq!(found, expected, "{case}");
}

#[test]
fn neighbours_are_exact_in_a_catalog_large_enough_to_scan_by_principal_components() {
    // The columns shrink quickly, so that a few principal components hold nearly all of the variance.
    let mut random = random::stream(2, "features", 0);
    let mut values = Matrix::zeros(21_000, 64).unwrap();
    for row in values.iter_mut() {
        for (column, value) in row.iter_mut().enumerate() {
            *value = random.random_range(-1.0..1.0) / (1 + column * column) as f32;
        }
    }
    let units = normalized(&values);

    let found = pruned(&dataset_of_features([("text", values)]), "pruning=none");

    for row in (0..units.rows() as u32).step_by(100) {
        assert_same_rows(&found[&row], &nearest_to(&units, row), &format!("row {row}"));
    }
}

/// The share of every hundredth row's nearest that pruning finds.
fn neighbor_recall(values: &Matrix, pairs: &str) -> f64 {
    let units = normalized(values);
    let found = pruned(&dataset_of_features([("text", values.clone())]), &format!("pruning=none {pairs}"));
    let mut hits = 0;
    let rows = (7..units.rows() as u32).step_by(100);
    for row in rows.clone() {
        hits += nearest_to(&units, row).iter().filter(|other| found[&row].contains_key(other)).count();
    }
    hits as f64 / (rows.len() * (NEIGHBORHOOD_SIZE - 1)) as f64
}

#[test]
fn a_large_catalog_gets_as_many_of_its_neighbours_as_are_asked_for() {
    let values = noise(50_000, 12, "features");

    let [few, usual, all] =
        ["neighbor_recall=0.5", "", "neighbor_recall=1"].map(|pairs| neighbor_recall(&values, pairs));

    assert!((0.5..0.95).contains(&few), "{few}");
    assert!((0.95..1.0).contains(&usual), "{usual}");
    assert_eq!(all, 1.0);
}

#[test]
fn a_large_catalogs_graph_does_not_depend_on_the_threads_or_the_kernels() {
    let dataset = dataset_of_features([("text", noise(50_000, 12, "features"))]);
    assert!(pruned(&dataset, "threads=1 simd=portable") == pruned(&dataset, "threads=3"));
}

/// Features that are hard on a search in different ways: without structure, in clusters, and with few or many exact ties.
fn features_to_search() -> [Matrix; 4] {
    let isotropic = noise(900, 37, "features");

    let shape = Shape { users: 1, items: 2600, interactions: 1, seed: 1 };
    let mut shop = Shop::new(shape, &Options::new()).unwrap();
    let (_, clustered) = shop.features.remove(0);

    // The first 400 rows come in identical groups of four.
    let source_rows: Vec<u32> = (0..900).map(|row| if row < 400 { row / 4 } else { row }).collect();
    let with_ties = isotropic.select(&source_rows).unwrap();

    // Each row has another three of 20 tags, so 51 others tie for its nearest.
    let mut tags = Vec::new();
    for chosen in (0u32..1 << 20).filter(|chosen| chosen.count_ones() == 3) {
        tags.extend((0..20).map(|tag| (chosen >> tag & 1) as f32));
    }

    [isotropic, clustered, with_ties, Matrix::from_slice(&tags, 20).unwrap()]
}

/// Each of `searches` is the options that choose one implementation.
fn assert_neighbours_are_exact(searches: &[String]) {
    for values in features_to_search() {
        let expected = nearest_to_each(&values);
        let dataset = dataset_of_features([("text", values)]);
        for search in searches {
            let found = pruned(&dataset, &format!("pruning=none {search}"));

            assert_eq!(found.len(), expected.len(), "{search}");
            for (row, nearest) in (0..).zip(&expected) {
                assert_same_rows(&found[&row], nearest, &format!("{search}, row {row}"));
            }
        }
    }
}

#[test]
fn neighbours_are_exact_with_every_kernel() {
    let kernels: Vec<_> = Isa::available().map(|isa| format!("device=cpu simd={}", isa.name())).collect();
    assert_neighbours_are_exact(&kernels);
}

#[test]
#[cfg(feature = "torch")]
fn neighbours_are_exact_through_libtorch() {
    assert_neighbours_are_exact(&["device=cpu backend=torch".into()]);
}

#[test]
#[cfg(feature = "torch")]
#[ignore = "needs a GPU"]
fn neighbours_are_exact_on_cuda() {
    assert_neighbours_are_exact(&["device=cuda".into()]);
}

/// The shop's graph before pruning. Each modality spreads its share evenly over an item and the item's neighbours.
fn fused_shop_graph(shares: [f64; 2]) -> Vec<WeightedNeighbors> {
    let mut fused = vec![WeightedNeighbors::new(); SHOP_ITEMS as usize];
    for ((_, values), share) in SHOP.features.iter().zip(shares) {
        for (item, nearest) in (0..).zip(nearest_to_each(values)) {
            for member in nearest.into_iter().chain([item]) {
                *fused[item as usize].entry(member).or_default() += share / NEIGHBORHOOD_SIZE as f64;
            }
        }
    }
    fused
}

/// The chance that a random item is in a neighbourhood, as one value of the option `marginals` reckons it.
type Marginal = fn(&WeightedNeighbors) -> f64;

/// The mutual information between a random item's being in `a` and its being in `b`.
fn mutual_information(a: &WeightedNeighbors, b: &WeightedNeighbors, marginal: Marginal) -> f64 {
    let mut information = 0.0;
    for in_a in [true, false] {
        for in_b in [true, false] {
            let is_in_cell = |item: &u32| a.contains_key(item) == in_a && b.contains_key(item) == in_b;
            let joint = (0..SHOP_ITEMS).filter(is_in_cell).count() as f64 / f64::from(SHOP_ITEMS);
            let chance_a = if in_a { marginal(a) } else { 1.0 - marginal(a) };
            let chance_b = if in_b { marginal(b) } else { 1.0 - marginal(b) };
            if joint > 0.0 {
                information += joint * (joint / chance_a / chance_b).ln();
            }
        }
    }
    information
}

fn assert_keeps_the_most_informative_edges(marginals: &str, marginal: Marginal) {
    const KEEP: usize = 4;
    let fused = fused_shop_graph([0.75, 0.25]);

    let found = pruned(&DATASET, &format!("keep={KEEP} weight.text=3 weight.image=1 marginals={marginals}"));

    assert_eq!(found.len(), fused.len());
    for (item, neighbors) in (0..).zip(&fused) {
        let mut ranked: Vec<u32> = neighbors.keys().copied().filter(|&other| other != item).collect();
        ranked.sort_by_cached_key(|&other| {
            let information = mutual_information(neighbors, &fused[other as usize], marginal);
            // Rounded, so that values that differ only by rounding error tie, and the lower row wins.
            Reverse((information * 1e10).round() as i64)
        });
        assert_same_rows(&found[&item], &ranked[..KEEP], &format!("item {item}"));
        for (neighbor, &weight) in &found[&item] {
            assert_close(weight, neighbors[neighbor], 1e-12);
        }
    }
}

#[test]
fn pruning_keeps_the_edges_of_highest_mutual_information_with_weighted_marginals() {
    // Every item's weights sum to one.
    assert_keeps_the_most_informative_edges("weighted", |_| 1.0 / f64::from(SHOP_ITEMS));
}

#[test]
fn pruning_keeps_the_edges_of_highest_mutual_information_with_counted_marginals() {
    assert_keeps_the_most_informative_edges("count", |neighbors| neighbors.len() as f64 / f64::from(SHOP_ITEMS));
}

#[test]
fn given_lists_stand_in_for_the_search() {
    let mut lists: Vec<i64> = Vec::new();
    for (item, nearest) in (0..).zip(nearest_to_each(shop_text())) {
        lists.push(item);
        lists.extend(nearest.into_iter().map(i64::from));
    }
    let mut with_lists = Dataset::new();
    with_lists.add_neighbors(NeighborLists::new("text", None, lists, NEIGHBORHOOD_SIZE).unwrap()).unwrap();
    let with_features = dataset_of_features([("text", shop_text().clone())]);

    assert_eq!(pruned(&with_lists, "keep=5"), pruned(&with_features, "keep=5"));
}

#[test]
fn a_given_list_may_not_name_a_row_past_the_last() {
    let lists = NeighborLists::new("text", None, vec![0, 1, 2, -1], 2);
    assert_fails(lists, ErrorKind::BadInput, "row 1 names row 2");
}

/// More identical rows than a neighbourhood holds, which marks them as a placeholder such as "no image".
const PLACEHOLDER_ROWS: u32 = 11;
/// A row of zeros, which marks the features as missing.
const MISSING_ROW: u32 = 30;

/// The shop's text with a placeholder, a missing row and ten true duplicates, and a modality that never varies.
fn dirty_features() -> Dataset {
    let mut source_rows: Vec<u32> = (0..SHOP_ITEMS).collect();
    let (placeholders, rest) = source_rows.split_at_mut(PLACEHOLDER_ROWS as usize);
    placeholders.fill(0);
    rest[..NEIGHBORHOOD_SIZE].fill(PLACEHOLDER_ROWS);
    let mut text = shop_text().select(&source_rows).unwrap();
    text.row_mut(MISSING_ROW as usize).fill(0.0);

    let constant = Matrix::from_slice(&[0.5; 2 * SHOP_ITEMS as usize], 2).unwrap();
    dataset_of_features([("text", text), ("constant", constant)])
}

#[test]
fn missing_rows_and_placeholders_get_no_edges() {
    let graph = pruned(&dirty_features(), "");

    let mut connected = BTreeSet::new();
    for (item, neighbors) in graph {
        connected.insert(item);
        connected.extend(neighbors.into_keys());
    }
    let expected: BTreeSet<u32> = (PLACEHOLDER_ROWS..SHOP_ITEMS).filter(|&row| row != MISSING_ROW).collect();
    assert_eq!(connected, expected);
}

#[test]
fn dirty_data_trains_and_is_remarked_on() {
    let mut dataset = dirty_features();
    let twice_without_features = [(0, 5000), (0, 5000)];
    dataset.add_interactions(Part::Train, interactions(shop_pairs().chain(twice_without_features))).unwrap();

    let remarks = remarks(&dataset, "epochs=1");

    assert_contains(&remarks, "\"constant\" are the same for every item");
    assert_contains(&remarks, "missing for 2 of 421 items");
    // Only the items that have sold are searched.
    assert_contains(&remarks, "19 of 400 rows repeat another; 11 are in groups");
    let shop_repeats = SHOP_INTERACTIONS - shop_pairs().collect::<BTreeSet<_>>().len();
    assert_contains(&remarks, &format!("{} are repeats", shop_repeats + 1));
}

#[test]
fn features_whose_ids_barely_overlap_the_interactions_get_a_warning() {
    let remarks_with_ids_from = |first_id: u64| {
        let features = shop_features(0..SHOP_ITEMS, |row| first_id + row);
        remarks(&dataset_of(shop_pairs(), features), "epochs=1")
    };

    let all_overlap = remarks_with_ids_from(0);
    let twenty_overlap = remarks_with_ids_from(400);

    assert!(!all_overlap.contains("warning: "), "{all_overlap}");
    assert_contains(&twenty_overlap, "warning: ");
}

#[test]
fn a_nan_in_the_features_is_located() {
    let values = Matrix::from_slice(&[1.0, 2.0, 3.0, f32::NAN], 2).unwrap();
    let features = Features::new("text", ids([8, 9]), values);
    assert_fails(features, ErrorKind::BadInput, "row 1 (item \"9\"), column 1 is NaN");
}

#[test]
fn features_need_an_id_for_each_row() {
    let values = Matrix::from_slice(&[1.0, 2.0, 3.0, 4.0], 2).unwrap();
    let features = Features::new("text", ids([8]), values);
    assert_fails(features, ErrorKind::BadInput, "2 rows but 1 item ids");
}

#[test]
fn pruning_needs_features() {
    assert_fails(tmlp::prune(&Dataset::new(), &Options::new()), ErrorKind::BadInput, "needs features");
}

fn reloaded_graph(graph: &ItemGraph) -> ItemGraph {
    let file = file_of("");
    graph.save(&file, &Options::new()).unwrap();
    ItemGraph::load(&file, &Options::new()).unwrap()
}

#[test]
fn a_graph_file_keeps_every_edge() {
    let options = small("epochs=1");
    let graph = tmlp::prune(&DATASET, &options).unwrap();

    let loaded = reloaded_graph(&graph);

    assert_eq!(loaded.edges().collect::<Vec<_>>(), graph.edges().collect::<Vec<_>>());
}

#[test]
fn a_graph_file_of_other_items_is_refused() {
    let options = small("epochs=1");
    let graph = reloaded_graph(&tmlp::prune(&DATASET, &options).unwrap());
    let other_items = dataset_of([(1, 7000)], []);

    let result = tmlp::train(&other_items, Some(&graph), &options);

    assert_fails(result, ErrorKind::Mismatch, "none of the graph's");
}

//! Items without sales get the exposure that they earn, and features count however they are scaled.

use crate::{common::*, logs, logs::Row};
use rand::RngExt;
use std::ops::Range;
use tmlp::{Dataset, Features, Matrix, Model, Options, Part, Query, kernels::float, model::popularity::Popularity};

const FIRST_UNSOLD: u64 = 10_000;

fn shop_with(features: Features) -> Dataset {
    let mut dataset = dataset_of(shop_pairs().filter(|pair| !is_for_testing(pair)), [features]);
    dataset.add_interactions(Part::Test, interactions(shop_pairs().filter(is_for_testing))).unwrap();
    dataset
}

fn text() -> &'static Matrix {
    &SHOP.features[0].1
}

fn recall(model: &Model) -> f64 {
    model.evaluate(&logs::as_part(Part::Test, &test_rows()), &Options::new()).unwrap().figures["recall@20"]
}

fn test_rows() -> Vec<Row> {
    shop_pairs().filter(is_for_testing).map(|(user, item)| Row::new(user, item, logs::START)).collect()
}

/// The text of each of the `originals`, with some noise, under ids of their own.
fn lookalikes(originals: &[u32], noise_share: f32) -> Features {
    let mut values = text().select(originals).unwrap();
    let noise = noise(originals.len(), values.width(), "lookalikes");
    for (row, noise) in values.iter_mut().zip(noise.iter()) {
        let length = float::length(row) * f64::from(noise_share);
        float::add_direction(row, length, noise);
    }
    Features::new("text", ids((FIRST_UNSOLD..).take(originals.len())), values).unwrap()
}

fn after_the_shops_own(others: &Features) -> Features {
    let values = Matrix::from_slice(&[text().values(), others.values().values()].concat(), text().width()).unwrap();
    let all = (0..u64::from(SHOP_ITEMS)).chain((FIRST_UNSOLD..).take(others.values().rows()));
    Features::new("text", ids(all), values).unwrap()
}

fn copies_of_best_sellers() -> Features {
    let mut counts = vec![0; SHOP_ITEMS as usize];
    for (_, item) in shop_pairs() {
        counts[item as usize] += 1;
    }
    let best_sellers = &Popularity::new(counts, Default::default()).unwrap().order().unwrap().to_vec()[..20];
    lookalikes(&best_sellers.repeat(30), 0.1)
}

#[test]
fn unsold_items_cost_little_however_many_they_are() {
    let alone = train(&shop_with(Features::new("text", None, text().clone()).unwrap()), MODEL_OPTIONS);
    let every_item: Vec<u32> = (0..SHOP_ITEMS).collect();
    let dead_stock = lookalikes(&every_item.repeat(19), 0.8);

    for unsold in [dead_stock, copies_of_best_sellers()] {
        let trained = train(&shop_with(after_the_shops_own(&unsold)), MODEL_OPTIONS);
        let added = add(&alone, &[unsold]);
        for model in [trained, added] {
            assert!(model.item_count() > 1000);
            assert!(recall(&model) > 0.95 * recall(&alone), "{} against {}", recall(&model), recall(&alone));
        }
    }
}

#[test]
fn a_crowd_counts_the_same_whether_it_comes_at_once_or_bit_by_bit() {
    let copies = copies_of_best_sellers();
    let part = |rows: Range<u32>| {
        let values = copies.values().select(&rows.clone().collect::<Vec<_>>()).unwrap();
        Features::new("text", ids(rows.map(|row| FIRST_UNSOLD + u64::from(row))), values).unwrap()
    };
    let mut bit_by_bit = add(&MODEL, &[part(0..20)]);
    let uncrowded = *bit_by_bit.item_vector(SHOP_ITEMS).unwrap().last().unwrap();
    for first in (20..600).step_by(20) {
        bit_by_bit = reloaded(&add(&bit_by_bit, &[part(first..first + 20)]));
    }
    let at_once = add(&MODEL, &[part(0..600)]);

    assert!(*at_once.item_vector(SHOP_ITEMS).unwrap().last().unwrap() < uncrowded - 5.0);
    let scores = |model: &Model| model.recommend(&Query::user(3), 1020).unwrap();
    for (one, other) in scores(&bit_by_bit).iter().zip(scores(&at_once)) {
        assert_close(one.score, other.score, 1e-3);
    }
}

/// An item's group, as in `logs`, with some noise.
fn group_features(items: impl Iterator<Item = u64> + Clone) -> Features {
    let mut values = noise(items.clone().count(), 16, "groups");
    for (row, item) in values.iter_mut().zip(items.clone()) {
        row[(item % logs::GROUPS) as usize] += 4.0;
    }
    Features::new("text", ids(items), values).unwrap()
}

/// The ten items, one of each group, that are launched on a day.
fn launched_on(day: i64) -> Range<u64> {
    let first = logs::ITEMS + day as u64 / 5 * logs::GROUPS;
    first..first + logs::GROUPS
}

/// The share of the top five that the next launch takes, after a log in which launches had this share of the sales.
fn exposure_of_new_items(share_of_sales: f64, is_known_in_training: bool) -> f64 {
    let rows = logs::log(|user, time, _, random| {
        let newest = launched_on((time - logs::START) / logs::DAY).start + user % logs::GROUPS;
        Row::new(
            user,
            if random.random_bool(share_of_sales) { newest } else { logs::item_of_group(user, random) },
            time,
        )
    });
    let next = launched_on(logs::DAYS);
    let mut dataset = logs::as_training(&rows);
    dataset.add_features(group_features(0..if is_known_in_training { next.end } else { next.start })).unwrap();
    let mut model = train(&dataset, "");
    if !is_known_in_training {
        model = add(&model, &[group_features(next.clone())]);
    }
    logs::share_of_users(|user| logs::top(&model, Query::user(user), 5).iter().any(|item| next.contains(item)))
}

#[test]
fn new_items_are_shown_as_much_as_the_logs_own_launches_sold() {
    for is_known_in_training in [true, false] {
        let where_they_sell = exposure_of_new_items(0.4, is_known_in_training);
        let where_they_dont = exposure_of_new_items(0.01, is_known_in_training);
        assert!(where_they_sell > 0.9 && where_they_dont < 0.2, "{where_they_sell} and {where_they_dont}");
    }
}

#[test]
fn epochs_are_validated_with_the_unsold_items_in_their_places() {
    // The validation users choose only items that nobody has chosen before, of their own group.
    let mut dataset =
        dataset_of(logs::log_of_tastes().iter().map(|row| (row.user, row.item)).step_by(30), [group_features(0..400)]);
    let new_choices = (0..logs::USERS).step_by(3).map(|user| (user, 300 + user % 100));
    dataset.add_interactions(Part::Valid, interactions(new_choices)).unwrap();

    let model = train(&dataset, "epochs=5 weight.text=1");

    let best = model.record().epochs[model.record().best_epoch - 1].valid_recall.unwrap();
    // Unplaced, they would have no vectors, and would never be found.
    assert!(best > 0.08, "{best}");
    assert!(model.record().valid["recall@20"] > 0.8, "{:?}", model.record().valid);
}

#[test]
fn an_offset_or_an_appended_timestamp_does_no_harm() {
    let width = text().width();
    let shifted = |values: &Matrix| {
        Matrix::from_slice(&values.values().iter().map(|value| value + 1000.0).collect::<Vec<_>>(), width).unwrap()
    };
    let with_time = |values: &Matrix| {
        let rows = values
            .iter()
            .enumerate()
            .map(|(row, values)| [values, &[1.7e9 + (row * 7919 % 1000) as f32 * 1e5]].concat());
        Matrix::from_slice(&rows.flatten().collect::<Vec<_>>(), width + 1).unwrap()
    };
    let trained_on = |values: Matrix| train(&shop_with(Features::new("text", None, values).unwrap()), MODEL_OPTIONS);
    let lift = |model: &Model| model.record().modalities[0].lift.unwrap();
    let clean = trained_on(text().clone());

    let changes: [&dyn Fn(&Matrix) -> Matrix; 2] = [&shifted, &with_time];
    for change in changes {
        let model = reloaded(&trained_on(change(text())));
        assert_close(lift(&model) / lift(&clean), 1.0, 0.05);
        assert_close(recall(&model) / recall(&clean), 1.0, 0.03);
        // A new item goes through the same correction.
        let copy = Features::new("text", ids([FIRST_UNSOLD]), change(&text().select(&[17]).unwrap())).unwrap();
        assert_eq!(logs::top(&add(&model, &[copy]), Query::like(FIRST_UNSOLD), 1), [17]);
    }
}

#[test]
fn a_log_in_which_no_two_items_share_a_user_ranks_by_popularity() {
    // Item k has 10 × (k + 1) users.
    let items = (0..30u64).flat_map(|item| std::iter::repeat_n(item, 10 * (item as usize + 1)));
    let dataset = dataset_of((0..).zip(items), [Features::new("text", None, noise(30, 8, "lone")).unwrap()]);

    let model = train(&dataset, "");

    assert_eq!(model.record().modalities[0].lift, None);
    assert_contains(&remarks(&dataset, ""), "warning: no user has chosen two items");
    for user in 0..100 {
        let best = logs::top(&model, Query::user(user), 5);
        assert!(best.iter().all(|&item| item >= 22), "{best:?}");
    }
}

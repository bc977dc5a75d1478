//! Trends, order and habits are learned, and validation is on what came last.

use crate::{common::*, logs::*};
use rand::{RngExt, seq::SliceRandom};
use std::sync::LazyLock;
use tmlp::{ErrorKind, IdList, Interactions, Model, Options, Part, Query, Scratch, base::random, data::split::Scheme};

fn fallback() -> Query<'static> {
    Query { fallback: true, ..Query::default() }
}

/// Every five days another item is the hit, with a third of the choices. Item 0 was the hit for the first month.
fn hit_at(time: i64) -> u64 {
    let day = (time - START) / DAY;
    if day < 30 { 0 } else { (day as u64 + 2) / 5 }
}

fn log_of_hits() -> Vec<Row> {
    log(|user, time, _, random| {
        Row::new(user, if random.random_bool(0.3) { hit_at(time) } else { any_item(random) }, time)
    })
}

#[test]
fn a_trend_is_learned() {
    let rows = log_of_hits();
    let latest_hit = hit_at(START + DAYS * DAY - 1);

    let timed = reloaded(&train(&as_training(&rows), ""));
    let timeless = train(&as_training(&rows), "split=random");

    assert_eq!(top(&timed, fallback(), 1), [latest_hit]);
    assert_eq!(top(&timeless, fallback(), 1), [0]);
    let has_latest_hit = |user| rows.iter().any(|row| row.user == user && row.item == latest_hit);
    let share = share_of_users(|user| has_latest_hit(user) || top(&timed, Query::user(user), 2).contains(&latest_hit));
    assert!(share > 0.95, "{share}");
}

#[test]
fn the_window_follows_how_long_items_last() {
    let window_in_days = |rows: &[Row]| {
        train(&as_training(rows), "epochs=1").describe()["window_seconds"].as_f64().unwrap() / DAY as f64
    };
    // Each article is read for one day.
    let feed = log(|user, time, _, random| Row::new(user, (time / DAY) as u64 * 3 + random.random_range(0..3), time));

    assert_close(window_in_days(&log_of_tastes()), 5.0, 0.5);
    assert_close(window_in_days(&feed), 0.7, 0.3);
}

fn follower_of(item: u64) -> u64 {
    (item + 7) % ITEMS
}

/// Most choices follow from the one before.
static SEQUENCES: LazyLock<Vec<Row>> = LazyLock::new(|| {
    log(|user, time, earlier, random| match earlier.last() {
        Some(last) if random.random_bool(0.6) => Row::new(user, follower_of(last.item), time),
        _ => Row::new(user, any_item(random), time),
    })
});
static SEQUENCE_MODEL: LazyLock<Model> = LazyLock::new(|| reloaded(&train(&as_training(&SEQUENCES), "")));

#[test]
fn a_sequence_is_learned() {
    let gets_follower = |user: u64| {
        let last = SEQUENCES.iter().rfind(|row| row.user == user).unwrap();
        top(&SEQUENCE_MODEL, Query::user(user), 1) == [follower_of(last.item)]
    };
    let share = share_of_users(gets_follower);
    assert!(share > 0.9, "{share}");
}

#[test]
fn a_history_is_oldest_first() {
    let next_after = |items: &[u64]| top(&SEQUENCE_MODEL, Query::history(IdList::Integers(items)), 1);

    assert_eq!(next_after(&[10, 100, 200]), [207]);
    assert_eq!(next_after(&[200, 100, 10]), [17]);
    assert_eq!(next_after(&[10, 100, 200, 10]), [17]);
}

#[test]
fn a_users_new_items_come_after_their_stored_ones() {
    let with_new_item = |user| Query { history: Some(IdList::Integers(&[150])), ..Query::user(user) };
    let share = share_of_users(|user| top(&SEQUENCE_MODEL, with_new_item(user), 1) == [157]);
    assert!(share > 0.9, "{share}");
}

#[test]
fn times_in_any_unit_put_a_history_in_order() {
    for per_second in [1, 1000, 1_000_000, 1_000_000_000] {
        let times = [3, 1, 2].map(|day| (START + day * DAY) * per_second);
        let query = Query { history_times: Some(&times), ..Query::history(IdList::Integers(&[10, 100, 200])) };
        assert_eq!(top(&SEQUENCE_MODEL, query, 1), [17], "{per_second}");
    }
}

#[test]
fn events_that_the_model_has_learned_change_nothing_when_sent_again() {
    let own: Vec<Row> = SEQUENCES.iter().copied().filter(|row| row.user == 3).collect();
    let items: Vec<u64> = own.iter().map(|row| row.item).collect();
    let times: Vec<i64> = own.iter().map(|row| row.time).collect();

    let again = Query { history: Some(IdList::Integers(&items)), history_times: Some(&times), ..Query::user(3) };

    let expected = all_scores(&SEQUENCE_MODEL, Query::user(3));
    for (found, expected) in all_scores(&SEQUENCE_MODEL, again).into_iter().zip(expected) {
        assert_close(found, expected, 1e-3);
    }
}

#[test]
fn a_history_needs_as_many_times_as_items() {
    let query = Query { history_times: Some(&[1]), ..Query::history(IdList::Integers(&[1, 2])) };
    assert_fails(SEQUENCE_MODEL.recommend(&query, 1), ErrorKind::InvalidArgument, "2 items but 1 times");
}

#[test]
fn each_users_last_item_can_be_held_out() {
    let model = train(&as_training(&SEQUENCES), "split=last");

    let record = model.record();
    assert_eq!(record.validation.scheme, Scheme::Last);
    assert!(record.validation.users as f64 > 0.9 * USERS as f64, "{:?}", record.validation);
    assert_close(record.valid["recall@10"], 0.62, 0.06);
    assert_fails(try_train(&dataset_of(shop_pairs(), []), "split=last"), ErrorKind::BadInput, "needs a time");
}

#[test]
fn a_log_of_sessions_is_validated_on_their_last_items() {
    // Each user's rows move into a few minutes, so that nobody comes back.
    let squeezed = |(at, row): (usize, &Row)| Row { time: START + row.user as i64 * DAY / 15 + at as i64 % 10, ..*row };
    let rows: Vec<Row> = SEQUENCES.iter().enumerate().map(squeezed).collect();

    let model = train(&as_training(&rows), "");

    assert_eq!(model.record().validation.scheme, Scheme::Sessions);
    assert_eq!(top(&model, Query::history(IdList::Integers(&[10, 100, 200])), 1), [207]);
}

/// Half of a user's choices are their staple. Everything else is chosen once.
fn staple_of(user: u64) -> u64 {
    user % 50
}

fn log_of_habits() -> Vec<Row> {
    log(|user, time, _, random| {
        Row::new(user, if random.random() { staple_of(user) } else { random.random_range(50..ITEMS) }, time)
    })
}

#[test]
fn a_habit_is_learned_with_times_and_without() {
    for pairs in ["", "split=random"] {
        let model = reloaded(&train(&as_training(&log_of_habits()), pairs));
        let with_seen = |user| Query { include_seen: true, ..Query::user(user) };

        let staple_is_first = share_of_users(|user| top(&model, with_seen(user), 1) == [staple_of(user)]);
        let staple_is_left_out = share_of_users(|user| !top(&model, Query::user(user), 20).contains(&staple_of(user)));

        assert!(staple_is_first > 0.97, "{pairs}: {staple_is_first}");
        assert!(staple_is_left_out > 0.99, "{pairs}: {staple_is_left_out}");
        let record = model.record();
        assert!(record.valid_with_repeats["recall@20"] > 0.95 * record.valid_buy_again["recall@20"], "{pairs}");
    }
}

#[test]
fn where_nobody_repeats_seen_items_rank_below_new_ones() {
    let mut rows = log_of_tastes();
    rows.sort_by_key(|row| (row.user, row.item));
    rows.dedup_by_key(|row| (row.user, row.item));

    let model = train(&as_training(&rows), "");

    let with_seen = |user| top(&model, Query { include_seen: true, ..Query::user(user) }, 10);
    assert!(share_of_users(|user| with_seen(user) == top(&model, Query::user(user), 10)) > 0.99);
}

#[test]
fn buying_again_is_the_seen_part_of_the_ranking_with_each_item_as_its_own_reason() {
    let model = train(&as_training(&log_of_habits()), "");
    let seen = model.user_history(4).unwrap();
    let mut expected = model.recommend(&Query { include_seen: true, ..Query::user(4) }, 1000).unwrap();
    expected.retain(|hit| seen.contains(&hit.row));
    let mut scratch = Scratch::default();

    let mut answer = model.topn(&Query { buy_again: true, ..Query::user(4) }, 1000, &mut scratch).unwrap();

    assert_eq!(answer.hits, expected);
    assert!(answer.reasons().unwrap().eq(expected.iter().map(|hit| Some(hit.row))));
    assert_fails(
        model.recommend(&Query { buy_again: true, ..Query::like(4) }, 1),
        ErrorKind::InvalidArgument,
        "needs a user",
    );
}

/// The rows before the last five days, and the rest.
fn past_and_future(rows: Vec<Row>) -> (Vec<Row>, Vec<Row>) {
    rows.into_iter().partition(|row| row.time < START + (DAYS - 5) * DAY)
}

fn recall_on(model: &Model, future: &[Row]) -> f64 {
    model.evaluate(&as_part(Part::Test, future), &Options::new()).unwrap().figures["recall@20"]
}

#[test]
fn evaluation_leaves_repeats_out_unless_it_is_to_count_them() {
    let (past, future) = past_and_future(log_of_habits());
    let model = train(&as_training(&past), "");
    let test = as_part(Part::Test, &future);

    let of_new_items = model.evaluate(&test, &Options::new()).unwrap();
    let of_all = model.evaluate(&test, &options("include_seen=true")).unwrap();

    assert!(of_new_items.repeats > future.len() / 3, "{of_new_items:?}");
    assert!(of_new_items.users < of_all.users);
    assert!(of_all.figures["recall@10"] > 0.45 && of_new_items.figures["recall@10"] < 0.1, "{of_all:?}");
    assert_fails(model.evaluate(&as_part(Part::Test, &past), &Options::new()), ErrorKind::BadInput, "has learned from");
}

#[test]
fn the_validation_figure_foretells_the_next_window_and_everything_is_learned_from() {
    let (past, future) = past_and_future(log_of_hits());

    let model = train(&as_training(&past), "");

    let record = model.record();
    assert_eq!(record.validation.scheme, Scheme::Windows);
    assert_eq!(record.dates.as_ref().unwrap()[0][..10], *"2024-01-01");
    assert_close(record.valid["recall@20"] / recall_on(&model, &future), 1.0, 0.35);
    assert!(record.valid_trending["recall@10"] > 1.2 * record.valid_popularity["recall@10"], "{record:?}");
    let latest = past.iter().max_by_key(|row| row.time).unwrap();
    let history = model.user_history(model.user_row(latest.user).unwrap()).unwrap();
    assert_eq!(history.last().copied(), model.item_row(latest.item));
}

#[test]
fn times_that_are_all_equal_give_the_model_of_no_times() {
    let rows: Vec<Row> = log_of_tastes().into_iter().map(|row| Row { time: START, ..row }).collect();
    let without_times = dataset_of(rows.iter().map(|row| (row.user, row.item)), []);

    let model = train(&as_training(&rows), "epochs=3");

    assert_same_file(&model, &train(&without_times, "epochs=3"));
    assert_contains(&model.record().validation_method(), "random split");
}

#[test]
fn shuffled_times_cost_next_to_nothing() {
    let (test_pairs, mut pairs): (Vec<_>, Vec<_>) = shop_pairs().partition(is_for_testing);
    pairs.shuffle(&mut random::stream(1, "times", 0));
    let rows: Vec<Row> = (0..).zip(pairs).map(|(at, (user, item))| Row::new(user, item, START + at * 600)).collect();
    let test_rows: Vec<Row> = test_pairs.into_iter().map(|(user, item)| Row::new(user, item, 0)).collect();

    let with_times = recall_on(&train(&as_training(&rows), ""), &test_rows);
    let without_times = recall_on(&train(&as_training(&rows), "split=random"), &test_rows);

    // A thousand test interactions are too few to resolve less than this.
    assert!(with_times > 0.95 * without_times, "{with_times} against {without_times}");
}

#[test]
fn a_time_far_in_the_future_does_not_age_the_rest() {
    let mut rows = log_of_hits();
    rows[0].time = START + 30_000 * DAY;
    let dataset = as_training(&rows);

    assert_contains(&remarks(&dataset, "epochs=1"), "warning: 1 interactions are dated long after the rest");
    assert_eq!(top(&train(&dataset, "epochs=1"), fallback(), 1), [hit_at(START + DAYS * DAY - 1)]);
}

#[test]
fn the_order_of_rows_rows_given_twice_and_the_unit_of_time_change_nothing() {
    let rows = log_of_habits();
    let mut changed: Vec<Row> =
        rows.iter().chain(&rows[..500]).map(|&row| Row { time: 1000 * row.time, ..row }).collect();
    changed.shuffle(&mut random::stream(1, "order", 0));

    assert_same_file(&train(&as_training(&changed), "epochs=2"), &train(&as_training(&rows), "epochs=2"));
}

#[test]
fn tiny_logs_and_extreme_times_train() {
    for times in [[0, 1, 2], [i64::MIN, 0, i64::MAX], [i64::MAX - 1, i64::MAX, i64::MAX], [-5, -5, -4]] {
        let mut dataset = tmlp::Dataset::new();
        let events = Interactions::new(IdList::Integers(&[1, 1, 2]), IdList::Integers(&[1, 2, 1]), Some(&times));
        dataset.add_interactions(Part::Train, events.unwrap()).unwrap();

        let model = reloaded(&train(&dataset, "epochs=1"));

        let hits = model.recommend(&Query { include_seen: true, ..Query::user(2) }, 5).unwrap();
        assert!(hits.len() == 2 && hits.iter().all(|hit| hit.score.is_finite()), "{times:?}: {hits:?}");
    }
}

#[test]
fn a_warm_start_keeps_what_was_learned_about_order() {
    let earlier = file_of(saved(&SEQUENCE_MODEL));

    let model = train(&as_training(&SEQUENCES), &format!("warm_start={}", earlier.path().display()));

    assert_eq!(model.describe()["recency"], SEQUENCE_MODEL.describe()["recency"]);
    assert_eq!(top(&model, Query::history(IdList::Integers(&[200, 100, 10])), 1), [17]);
}

#[test]
fn the_synthetic_shop_has_trends_sequences_and_habits() {
    let record = train(&DATASET, "").record().clone();

    assert!(record.valid_trending["recall@20"] > 1.1 * record.valid_popularity["recall@20"], "{record:?}");
    assert!(record.evidence.iter().any(|(name, &weight)| name.starts_with("follows") && weight > 0.5), "{record:?}");
    assert!(record.valid_buy_again["recall@10"] > 0.1, "{record:?}");
}

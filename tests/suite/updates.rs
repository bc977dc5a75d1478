//! Updating a model without training.

use crate::{common::*, logs::*, products::*};
use rand::{RngExt, seq::SliceRandom};
use std::{collections::BTreeMap, sync::LazyLock};
use tmlp::{Dataset, ErrorKind, Features, Id, IdList, Model, Options, Part, Query, Scratch, Update, base::random};

const END: i64 = START + DAYS * DAY;
const NEW_USER: u64 = 9_000_001;
const NEW_ITEM: u64 = 7000;

/// Users keep to their group, and half of the time choose the item that is a step on from their last.
static LOG: LazyLock<Vec<Row>> = LazyLock::new(|| {
    log(|user, time, earlier, random| match earlier.last() {
        Some(last) if random.random_bool(0.5) => Row::new(user, (last.item + GROUPS) % ITEMS, time),
        _ => Row::new(user, item_of_group(user, random), time),
    })
});
static TIMED: LazyLock<Model> = LazyLock::new(|| train(&as_training(&LOG), ""));

fn told(model: &Model, rows: &[Row]) -> Model {
    applied(model, &as_training(rows))
}

fn applied(model: &Model, dataset: &Dataset) -> Model {
    model.update(&Update { dataset: Some(dataset), ..Update::default() }, &Options::new()).unwrap()
}

fn without(model: &Model, items: &[u64], users: &[u64]) -> Model {
    let update = Update {
        remove_items: Some(IdList::Integers(items)),
        remove_users: Some(IdList::Integers(users)),
        dataset: None,
    };
    model.update(&update, &Options::new()).unwrap()
}

fn trending() -> Query<'static> {
    Query { fallback: true, ..Query::default() }
}

/// Five days of old and new users and items, with repeats, baskets and events that take back. They are in order of time.
fn busy_days() -> Vec<Row> {
    let mut random = random::stream(2, "busy days", 0);
    let mut rows = Vec::new();
    for step in 0..1500 {
        let user = random.random_range(USERS - 100..USERS + 30);
        for _ in 0..random.random_range(1..4) {
            let item = if random.random_bool(0.3) {
                NEW_ITEM + random.random_range(0..20)
            } else {
                item_of_group(user, &mut random)
            };
            let kind = if random.random_bool(0.05) { "dislike" } else { "" };
            rows.push(Row { kind, ..Row::new(user, item, END + step * 300) });
        }
    }
    rows
}

/// The score of every item, by its id, for each of some queries.
fn scores(model: &Model) -> BTreeMap<(u64, Vec<u8>), f32> {
    let mut scores = BTreeMap::new();
    for user in (USERS - 110..USERS + 30).filter(|&user| model.user_row(user).is_some()) {
        let query = Query { include_seen: true, ..Query::user(user) };
        for hit in model.recommend(&query, model.item_count()).unwrap() {
            scores.insert((user, model.item_id(hit.row).unwrap().to_vec()), hit.score);
        }
    }
    scores
}

#[test]
fn a_burst_of_choices_makes_an_item_trend_and_time_makes_it_fade() {
    let item = *top(&TIMED, trending(), ITEMS as usize).last().unwrap();
    let burst: Vec<Row> = (0..300).map(|user| Row::new(NEW_USER + user, item, END + user as i64)).collect();
    let session = [(item + 1) % ITEMS];
    let query = Query { history: Some(IdList::Integers(&session)), ..Query::default() };
    let place = |model: &Model| top(model, query, ITEMS as usize).iter().position(|&other| other == item).unwrap();

    let hot = told(&TIMED, &burst);
    let later: Vec<Row> = LOG
        .iter()
        .filter(|row| row.item != item)
        .map(|row| Row::new(row.user + USERS, row.item, row.time + DAYS * DAY + DAY))
        .collect();
    let cooled = told(&hot, &later);

    assert_eq!(top(&hot, trending(), 1), [item]);
    assert!(place(&hot) < place(&TIMED) / 2, "place {} after {}", place(&hot), place(&TIMED));
    let forecast = |model: &Model| all_scores(model, trending())[item as usize];
    assert!(forecast(&cooled) < forecast(&hot) / 3.0, "{} against {}", forecast(&cooled), forecast(&hot));
    assert_ne!(top(&TIMED, trending(), 1), [item], "the first model must not change");
}

#[test]
fn a_new_user_is_served_and_a_known_one_moves_on() {
    let rows: Vec<Row> = [NEW_USER, 0]
        .into_iter()
        .flat_map(|user| (0..20).map(move |at| Row::new(user, 3 + GROUPS * at, END + at as i64)))
        .collect();

    let model = told(&TIMED, &rows);

    assert_eq!(model.user_count(), TIMED.user_count() + 1);
    for user in [NEW_USER, 0] {
        let best = top(&model, Query::user(user), 5);
        assert!(best.iter().all(|item| item % GROUPS == 3 && *item >= 20 * GROUPS), "{user}: {best:?}");
    }
    assert_eq!(model.user_history(model.user_row(NEW_USER).unwrap()).unwrap().len(), 20);
}

#[test]
fn an_item_without_features_goes_to_users_like_its_first_ones() {
    let rows: Vec<Row> = (0..40).map(|at| Row::new(4 + GROUPS * at, NEW_ITEM, END + at as i64)).collect();

    let model = told(&TIMED, &rows);

    let share_shown = |group: u64| {
        let users = (50..100).map(|at| group + GROUPS * at);
        users.filter(|&user| top(&model, Query::user(user), 20).contains(&NEW_ITEM)).count() as f64 / 50.0
    };
    assert!(share_shown(4) > 0.8 && share_shown(5) < 0.2, "{} and {}", share_shown(4), share_shown(5));
}

#[test]
fn items_that_are_newly_chosen_together_are_linked() {
    let [first, second] = [11, 222];
    let after = |pairs: bool| {
        let choices = (0..30).flat_map(|at| {
            let other = if pairs { NEW_USER + at } else { NEW_USER + 100 + at };
            [Row::new(NEW_USER + at, first, END + 2 * at as i64), Row::new(other, second, END + 2 * at as i64 + 1)]
        });
        let model = told(&TIMED, &choices.collect::<Vec<_>>());
        all_scores(&model, Query { history: Some(IdList::Integers(&[first])), ..Query::default() })[second as usize]
    };
    assert!(after(true) > after(false) + 1.0, "{} against {}", after(true), after(false));
}

#[test]
fn events_give_the_same_scores_in_one_update_or_many_and_in_any_order() {
    let mut rows = busy_days();
    let expected = scores(&told(&TIMED, &rows));
    let in_parts = |rows: &[Row]| {
        let (first, rest) = rows.split_at(1);
        let parts = rest.chunks(97).enumerate();
        parts.fold(
            told(&TIMED, first),
            |model, (at, part)| if at % 9 == 0 { told(&reloaded(&model), part) } else { told(&model, part) },
        )
    };

    assert!(scores(&in_parts(&rows)) == expected, "in order, not even the last bit may differ");

    rows.shuffle(&mut random::stream(3, "shuffle", 0));
    let shuffled = scores(&in_parts(&rows));
    assert!(shuffled.keys().eq(expected.keys()));
    for (found, expected) in shuffled.values().zip(expected.values()) {
        assert_close(*found, *expected, 1e-3);
    }
}

#[test]
fn events_that_are_sent_again_change_nothing() {
    let rows = busy_days();
    let model = told(&TIMED, &rows);

    assert_same_file(&told(&model, &rows), &model);
    assert_same_file(&told(&TIMED, &LOG), &TIMED);
}

#[test]
fn queries_on_an_updated_model_are_exact() {
    let model = without(&told(&TIMED, &busy_days()), &[5, NEW_ITEM + 1], &[]);
    let ids: Vec<u64> =
        (0..model.item_count() as u32).filter_map(|row| Id::Bytes(model.item_id(row)?).integer()).collect();
    let queries = (USERS - 40..USERS + 30).map(Query::user).chain([trending()]);
    for query in queries.map(|query| Query { include_seen: true, ..query }) {
        let mut all = vec![0.0; ids.len()];
        model
            .score(&Query { candidates: Some(IdList::Integers(&ids)), ..query }, &mut all, &mut Scratch::default())
            .unwrap();
        all.retain(|score| !score.is_nan());
        all.sort_by(|a, b| b.total_cmp(a));

        let found: Vec<f32> = model.recommend(&query, 20).unwrap().iter().map(|hit| hit.score).collect();
        assert_eq!(all.len(), ids.len() - 2);
        assert_eq!(found, all[..20]);
    }
}

#[test]
fn a_stray_time_does_not_age_the_model() {
    let stray = Row::new(NEW_USER, 1, 4_000_000_000);
    let model = told(&TIMED, &[Row::new(NEW_USER, 2, END), stray]);
    assert_eq!(model.describe()["updated_until"], "2024-04-10 00:00");
}

#[test]
fn models_of_every_kind_take_events() {
    let format_1 = Model::load(fixture("model-v1.tmlp"), &Options::new()).unwrap();
    let imported = Model::from_vectors(&shop_features(0..50, |row| row)[0], None, None, &Options::new()).unwrap();
    let trained = ["evidence=false epochs=2", "model=bpr epochs=2"].map(|pairs| train(&DATASET, pairs));
    for model in [&format_1, &imported, &MODEL].into_iter().chain(&trained) {
        let updated = reloaded(&applied(model, &dataset_of([(NEW_USER, 1), (NEW_USER, 2), (1, NEW_ITEM)], [])));

        let best = top(&updated, Query::user(NEW_USER), updated.item_count());
        assert_eq!(best.len(), model.item_count() - 1);
        assert!(best.contains(&NEW_ITEM));
        // Three events hardly move an item that they don't name.
        for (before, after) in model.item_vector(7).unwrap().into_iter().zip(updated.item_vector(7).unwrap()) {
            assert_close(before, after, 0.05);
        }
    }
}

#[test]
fn a_removed_item_is_never_returned_until_its_features_come_again() {
    let item = top(&MODEL, trending(), 1)[0];
    let candidates = [item];
    let removed = reloaded(&applied(&without(&MODEL, &[item], &[]), &dataset_of([(1, item)], [])));
    let queries = [
        trending(),
        Query { include_seen: true, ..Query::user(1) },
        Query { buy_again: true, ..Query::user(1) },
        Query { like: Some(Id::from(item + 1)), ..Query::default() },
        Query { candidates: Some(IdList::Integers(&candidates)), ..trending() },
    ];

    for query in queries {
        assert!(!top(&removed, query, SHOP_ITEMS as usize).contains(&item), "{query:?}");
    }
    let restocked = updated(&removed, &catalog_of([item], &[("price", &|_| "3".into())]));
    assert!(!top(&restocked, trending(), 10).contains(&item));
    let restored = add(&removed, &shop_features([item as u32], |row| row));
    assert!(top(&restored, trending(), 10).contains(&item));
}

fn holds(bytes: &[u8], part: &[u8]) -> bool {
    bytes.windows(part.len()).any(|window| window == part)
}

#[test]
fn a_removed_user_leaves_nothing_in_the_file() {
    const TRAINED_USER: u64 = 987_654_321;
    let mut rows = LOG.clone();
    rows.extend((0..5).map(|at| Row::new(TRAINED_USER, at * 7, END - 77_777 * (1 + at as i64))));
    let trained = reloaded(&train(&as_training(&rows), "epochs=2"));
    let own = [Row::new(TRAINED_USER, NEW_ITEM, END + 1111), Row::new(NEW_USER, 8, END + 2222)];
    let others = [Row::new(1, NEW_ITEM + 1, END + 3333), Row::new(2, 8, END), Row::new(2, 8, END + 4444)];
    let model = told(&told(&trained, &own), &others);
    let vector_of = |vector: Option<Vec<f32>>| bytemuck::cast_slice(&vector.unwrap()[..8]).to_vec();
    let traces = [
        TRAINED_USER.to_string().into_bytes(),
        NEW_USER.to_string().into_bytes(),
        ((END - 77_777 * 5) * 1_000_000).to_le_bytes().to_vec(),
        ((END + 2222) * 1_000_000).to_le_bytes().to_vec(),
        vector_of(trained.user_vector(trained.user_row(TRAINED_USER).unwrap())),
        // An item that only this user has chosen lies where the user does.
        vector_of(model.item_vector(model.item_row(NEW_ITEM).unwrap())),
    ];

    let forgetful = without(&model, &[], &[TRAINED_USER, NEW_USER, 3]);

    for trace in &traces {
        assert!(holds(&saved(&model), trace) && !holds(&saved(&forgetful), trace), "{trace:?}");
    }
    assert_fails(forgetful.recommend(&Query::user(TRAINED_USER), 1), ErrorKind::NotFound, "not in the model");
    let loaded = reloaded(&forgetful);
    assert_eq!(answers(&loaded), answers(&forgetful));
    for row in 0..=forgetful.user_count() as u32 {
        assert_eq!(loaded.user_id(row), forgetful.user_id(row));
        assert_eq!(forgetful.user_id(row).and_then(|id| forgetful.user_row(id)).unwrap_or(row), row);
    }
    let earlier = file_of(saved(&forgetful));
    train(&as_training(&LOG), &format!("warm_start={}", earlier.path().display()));
}

#[test]
fn a_removed_user_who_comes_back_starts_afresh() {
    let model = without(&told(&TIMED, &[Row::new(NEW_USER, 1, END)]), &[], &[0, NEW_USER]);

    let back = told(&model, &[Row::new(0, 2, END + 1), Row::new(NEW_USER, 2, END + 1)]);

    for model in [&back, &reloaded(&back)] {
        for user in [0, NEW_USER] {
            assert_eq!(model.user_history(model.user_row(user).unwrap()).unwrap().len(), 1);
        }
    }
}

#[test]
fn a_model_without_users_gains_none() {
    let stripped = MODEL.add_items(&[&shop_features([1], |_| NEW_ITEM)[0]], &options("store_users=false")).unwrap();
    let model = applied(&reloaded(&stripped), &dataset_of((0..500).map(|user| (NEW_USER + user, 9)), []));

    assert_eq!(model.user_count(), 0);
    assert!(!holds(&saved(&model), NEW_USER.to_string().as_bytes()));
    assert!(saved(&stripped).len() < saved(&MODEL).len() - 2 * MODEL.user_count() * MODEL.width() * 3);
    assert_eq!(top(&model, trending(), 1), [9]);
}

#[test]
fn features_that_have_not_changed_change_nothing() {
    let all = shop_features(0..SHOP_ITEMS, |row| row);
    let new = shop_features(0..10, |row| NEW_ITEM + row);
    let grown = add(&MODEL, &new);

    assert_same_file(&add(&MODEL, &all), &MODEL);
    assert_same_file(&add(&reloaded(&MODEL), &all[1..]), &MODEL);
    assert_same_file(&add(&grown, &new[..1]), &grown);
    assert_same_file(&updated(&CATALOG_MODEL, &CATALOG), &CATALOG_MODEL);
}

#[test]
fn a_sold_item_moves_as_far_as_its_features_have_changed() {
    let item = top(&MODEL, trending(), 1)[0];
    let original = shop_features([item as u32], |row| row);
    let edit = |features: &Features| {
        let mut values = features.values().clone();
        values.row_mut(0)[0] += 0.1 * tmlp::kernels::float::length(values.row(0)) as f32;
        Features::new(features.name(), ids([item]), values).unwrap()
    };
    let cosine_with = |model: &Model| {
        let [before, after] = [&*MODEL, model].map(|model| model.item_vector(item as u32).unwrap());
        assert_eq!(before.last(), after.last(), "it keeps its bias");
        tmlp::kernels::float::cosine(&before[..before.len() - 1], &after[..after.len() - 1])
    };

    let edited = add(&MODEL, &original.iter().map(edit).collect::<Vec<_>>());
    let reused = add(&MODEL, &shop_features([(item as u32 + 200) % SHOP_ITEMS], |_| item));

    assert_ne!(edited.item_vector(item as u32), MODEL.item_vector(item as u32));
    assert!(cosine_with(&edited) > 0.999, "{}", cosine_with(&edited));
    assert!(cosine_with(&reused) < 0.8, "{}", cosine_with(&reused));
    assert_eq!(add(&reused, &original).item_vector(item as u32), MODEL.item_vector(item as u32));
}

#[test]
fn an_update_takes_only_training_interactions() {
    let dataset = as_part(Part::Test, &LOG[..5]);
    let result = TIMED.update(&Update { dataset: Some(&dataset), ..Update::default() }, &Options::new());
    assert_fails(result, ErrorKind::InvalidArgument, "no validation or test");
}

//! One behavioural suite that every method passes.

use crate::common::*;
use tmlp::{Dataset, Filter, FilterKind, Hit, IdList, Model, Options, Part, Query};

/// The shop's users and items from these on are kept out of training, to arrive later as newcomers.
const FIRST_NEW_USER: u64 = 800;
const FIRST_NEW_ITEM: u32 = 400;

/// Trains once, since that is the slow part, and checks each behaviour of the model.
fn assert_behaves(method: &str) {
    let known = shop_pairs().filter(|&(user, item)| user < FIRST_NEW_USER && item < FIRST_NEW_ITEM.into());
    let (test_pairs, train_pairs): (Vec<_>, Vec<_>) = known.partition(is_for_testing);
    let mut dataset = dataset_of(train_pairs.clone(), shop_features(0..FIRST_NEW_ITEM, |row| row));
    dataset.add_interactions(Part::Test, interactions(test_pairs.clone())).unwrap();

    let model = train(&dataset, method);

    assert_beats_popularity(&model);
    assert_recommends_nothing_seen(&model, &train_pairs);
    assert_filters_and_pages(&model);
    assert_survives_a_reload(&model, test_pairs);
    assert_serves_new_users(&model);
    assert_places_new_items(&model);
}

fn whole_ranking(model: &Model, user: u64) -> Vec<Hit> {
    model.recommend(&Query::user(user), 1000).unwrap()
}

fn assert_beats_popularity(model: &Model) {
    let recall = model.record().test["recall@20"];
    let by_popularity = model.record().test_popularity["recall@20"];
    assert!(recall > 1.15 * by_popularity, "{recall} against {by_popularity}");
}

/// Training holds some of `train_pairs` out for validation, and the served histories must include those too.
fn assert_recommends_nothing_seen(model: &Model, train_pairs: &[UserItem]) {
    for &(user, item) in train_pairs.iter().step_by(20) {
        let is_recommended = whole_ranking(model, user).iter().any(|hit| u64::from(hit.row) == item);
        assert!(!is_recommended, "user {user} already has item {item}");
    }
}

fn assert_filters_and_pages(model: &Model) {
    let even_items: Vec<u64> = (0..FIRST_NEW_ITEM.into()).step_by(2).collect();
    let filter = Filter::new(model, FilterKind::Allow, IdList::Integers(&even_items)).unwrap();

    let second_page = model.recommend(&Query { filters: &[&filter], offset: 5, ..Query::user(1) }, 5).unwrap();

    let mut expected = whole_ranking(model, 1);
    expected.retain(|hit| hit.row.is_multiple_of(2));
    assert_eq!(second_page, expected[5..10]);
}

fn assert_survives_a_reload(model: &Model, test_pairs: Vec<UserItem>) {
    let mut test_data = Dataset::new();
    test_data.add_interactions(Part::Test, interactions(test_pairs)).unwrap();

    let loaded = reloaded(model);

    assert_eq!(answers(&loaded), answers(model));
    assert_eq!(loaded.describe(), model.describe());
    assert_same_file(&loaded, model);
    let evaluation = loaded.evaluate(&test_data, &Options::new()).unwrap();
    assert_eq!(evaluation.figures["recall@20"], model.record().test["recall@20"]);
}

/// Hides one item of each new user, and looks for it among 20 recommendations from the user's other items.
fn assert_serves_new_users(model: &Model) {
    let mut found = 0;
    for new_user in FIRST_NEW_USER..SHOP_USERS {
        let items: Vec<u64> = shop_pairs().filter(|&(user, _)| user == new_user).map(|(_, item)| item).collect();
        let hidden = items[0];
        let history: Vec<u64> = items.iter().copied().filter(|&item| item != hidden).collect();
        let query = Query { fallback: true, ..Query::history(IdList::Integers(&history)) };
        let hits = model.recommend(&query, 20).unwrap();
        if hits.iter().any(|hit| u64::from(hit.row) == hidden) {
            found += 1;
        }
    }
    // Picking 20 of the 400 items at random would find about 5.
    assert!(found >= 25, "the hidden item was found for only {found} of 100 users");
}

/// The part of the item's title before its number, which the items of one kind share.
fn kind_of(item: u32) -> &'static str {
    let (kind, _number) = SHOP.products[item as usize].title.split_once(" no.").unwrap();
    kind
}

fn assert_places_new_items(model: &Model) {
    let new_items = FIRST_NEW_ITEM..SHOP_ITEMS;

    let grown = add(model, &shop_features(new_items.clone(), |row| row));

    let mut well_placed = 0;
    for item in new_items {
        let most_similar = grown.recommend(&Query::like(u64::from(item)), 1).unwrap()[0];
        if kind_of(most_similar.row) == kind_of(item) {
            well_placed += 1;
        }
    }
    assert!(well_placed >= 15, "only {well_placed} of 20 new items are nearest to an item of their kind");
}

#[test]
fn default_preset() {
    assert_behaves("");
}

#[test]
fn default_preset_without_evidence() {
    assert_behaves("evidence=false");
}

#[test]
#[cfg(feature = "torch")]
fn default_preset_through_libtorch() {
    assert_behaves("backend=torch threads=1 epochs=6");
}

#[test]
#[cfg(feature = "torch")]
#[ignore = "needs a GPU"]
fn default_preset_on_cuda() {
    assert_behaves("device=cuda");
}

#[test]
fn paper_preset() {
    assert_behaves("preset=paper components=0 batch=512 epochs=15");
}

#[test]
fn paper_preset_with_layergcn() {
    assert_behaves("preset=paper aggregator=layergcn batch=512 epochs=15");
}

#[test]
fn layergcn() {
    assert_behaves("model=layergcn lr=0.01 batch=512 epochs=40");
}

#[test]
fn layergcn_with_evidence() {
    assert_behaves("model=layergcn evidence=true lr=0.01 batch=512 epochs=20");
}

#[test]
fn lightgcn() {
    assert_behaves("model=lightgcn lr=0.02 batch=512 epochs=60");
}

#[test]
fn bpr() {
    assert_behaves("model=bpr lr=0.01 l2=0.02 batch=512 epochs=60");
}

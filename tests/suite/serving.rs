//! What a score is made of, what happens to unknown ids, and how filters and new items behave.

use crate::common::*;
use std::{collections::BTreeSet, sync::LazyLock};
use tmlp::{
    ErrorKind, Features, Filter, FilterKind, Hit, IdList, Matrix, Model, Options, Outcome, Query, Result, Scratch,
    kernels::float,
};

/// The id, and also the row, of the user whom these tests ask about.
const USER: u32 = 5;
/// Allows for rounding in scores that are summed in another order.
const TOLERANCE: f32 = 1e-4;

/// The shop without times and repeats, where every item of a history counts alike.
static TIMELESS: LazyLock<Model> = LazyLock::new(|| {
    let pairs: BTreeSet<UserItem> = shop_pairs().collect();
    train(&dataset_of(pairs, shop_features(0..SHOP_ITEMS, |row| row)), MODEL_OPTIONS)
});

fn user_query() -> Query<'static> {
    Query::user(u64::from(USER))
}

/// The weight of the link from `item` to each item: what a history of it alone scores beyond its dot product.
fn links_from(item: u32) -> Vec<f32> {
    // Such a query asks with the item's direction, and with a user's weight for the bias in the last column.
    let mut direction = TIMELESS.item_vector(item).unwrap();
    let last = TIMELESS.width() - 1;
    float::normalize(&mut direction[..last]);
    direction[last] = TIMELESS.user_vector(USER).unwrap()[last];

    let scores = all_scores(&TIMELESS, Query::history(IdList::Integers(&[item.into()])));
    let dot_products = all_scores(&TIMELESS, Query::vector(&direction));
    scores.iter().zip(dot_products).map(|(score, dot_product)| score - dot_product).collect()
}

/// [`links_from`] each item of the user's history.
fn links_from_history() -> Vec<Vec<f32>> {
    let history = TIMELESS.user_history(USER).unwrap();
    let links: Vec<_> = history.iter().map(|&item| links_from(item)).collect();
    assert!(links.iter().flatten().any(|&weight| weight > 0.05), "the history has no links to test with");
    links
}

#[test]
fn a_score_is_the_dot_product_plus_the_historys_links() {
    let links = links_from_history();
    let dot_products = all_scores(&TIMELESS, Query::vector(&TIMELESS.user_vector(USER).unwrap()));

    let scores = all_scores(&TIMELESS, user_query());

    for (item, score) in scores.into_iter().enumerate() {
        let link_sum: f32 = links.iter().map(|weights| weights[item]).sum();
        let evidence = link_sum / (links.len() as f32).sqrt();
        assert!(evidence > -TOLERANCE, "item {item} has evidence {evidence}");
        assert_close(score, dot_products[item] + evidence, TOLERANCE.into());
    }
}

#[test]
fn the_reason_for_a_hit_is_the_history_item_with_the_strongest_link() {
    let history = TIMELESS.user_history(USER).unwrap();
    let links = links_from_history();
    let mut scratch = Scratch::default();

    let mut answer = TIMELESS.topn(&user_query(), 10, &mut scratch).unwrap();

    for (hit, reason) in answer.hits.iter().zip(answer.reasons().unwrap()) {
        let weights: Vec<f32> = links.iter().map(|weights| weights[hit.row as usize]).collect();
        let strongest = weights.iter().copied().fold(f32::NEG_INFINITY, f32::max);
        let position = history.binary_search(&reason.unwrap()).unwrap();
        assert_close(weights[position], strongest, TOLERANCE.into());
    }
}

#[test]
fn extra_items_join_a_users_history_once() {
    let recommend_with = |extra: &[u64]| {
        let query = Query { history: Some(IdList::Integers(extra)), ..user_query() };
        TIMELESS.recommend(&query, 10).unwrap()
    };
    let stored: Vec<u64> = TIMELESS.user_history(USER).unwrap().iter().map(|&row| row.into()).collect();
    let unknown = 99_999;
    let without_extra = recommend_with(&[]);
    let best = without_extra[0].row.into();

    let with_best = recommend_with(&[best]);

    assert!(with_best.iter().all(|hit| u64::from(hit.row) != best), "{best} is in {with_best:?}");
    assert_eq!(recommend_with(&stored), without_extra);
    assert_eq!(recommend_with(&[best, best, stored[0], unknown]), with_best);
}

fn top_five(query: Query) -> Result<Vec<Hit>> {
    MODEL.recommend(&query, 5)
}

#[test]
fn a_query_about_nothing_known_is_not_found() {
    assert_fails(top_five(Query::user("007")), ErrorKind::NotFound, "\"007\"");
    assert_fails(top_five(Query::like("x")), ErrorKind::NotFound, "\"x\"");
    assert_fails(top_five(Query::history(IdList::Integers(&[]))), ErrorKind::NotFound, "history");
}

#[test]
fn a_malformed_query_is_refused() {
    let nans = vec![f32::NAN; MODEL.width()];
    assert_fails(top_five(Query::default()), ErrorKind::InvalidArgument, "needs one of");
    assert_fails(top_five(Query::vector(&[1.0])), ErrorKind::InvalidArgument, "has 1 numbers");
    assert_fails(top_five(Query::vector(&nans)), ErrorKind::InvalidArgument, "finite");
    assert_fails(MODEL.recommend(&Query::user(1), usize::MAX), ErrorKind::Limit, "the limit is");
}

/// Only `7` is an item: ids are text, so `007` is another one.
const ONE_KNOWN_OF_THREE: IdList = IdList::Texts(&["007", "7", "x"]);

#[test]
fn unknown_ids_beside_known_ones_are_counted() {
    let items = Some(ONE_KNOWN_OF_THREE);
    let query = Query { history: items, exclude: items, candidates: items, ..Query::user("nobody") };

    let outcome = MODEL.topn(&query, 5, &mut Scratch::default()).unwrap().outcome;

    let expected =
        Outcome { fallback: false, unknown_user: true, unknown_history: 2, unknown_excluded: 2, unknown_candidates: 2 };
    assert_eq!(outcome, expected);
}

#[test]
fn an_unknown_candidate_scores_nan() {
    let query = Query { candidates: Some(ONE_KNOWN_OF_THREE), ..Query::user(1) };
    let mut scores = [0.0; 3];

    MODEL.score(&query, &mut scores, &mut Scratch::default()).unwrap();

    assert_eq!(scores.map(f32::is_nan), [true, false, true]);
}

#[test]
fn without_times_the_fallback_scores_items_by_their_number_of_users() {
    let mut user_counts = [0; SHOP_ITEMS as usize];
    for (_, item) in shop_pairs().collect::<BTreeSet<_>>() {
        user_counts[item as usize] += 1;
    }
    let most_users = user_counts.into_iter().max().unwrap();
    let mut scratch = Scratch::default();

    let answer = TIMELESS.topn(&Query { fallback: true, ..Query::user("nobody") }, 1, &mut scratch).unwrap();

    assert!(answer.outcome.fallback);
    assert_eq!(answer.hits[0].score, most_users as f32);
}

/// [`MODEL`] with one more item.
fn grown_by(item: u64) -> Model {
    add(&MODEL, &shop_features([0], |_| item))
}

/// A filter of the trained items 1 and 2 and, if the model has it, the added item 500.
fn filter_of(model: &Model, kind: FilterKind) -> Filter {
    Filter::new(model, kind, IdList::Integers(&[1, 2, 500])).unwrap()
}

/// How many items pass the filter, apart from item 0.
fn count_passing(model: &Model, filter: &Filter) -> Result<usize> {
    let query = Query { filters: &[filter], ..Query::like(0) };
    Ok(model.recommend(&query, 999)?.len())
}

#[test]
fn a_filter_serves_a_model_grown_from_its_own_and_applies_to_the_new_items_that_it_lists() {
    let allow = filter_of(&MODEL, FilterKind::Allow);
    let deny = filter_of(&MODEL, FilterKind::Deny);

    let child = grown_by(500);

    assert_eq!(count_passing(&child, &allow).unwrap(), 3);
    assert_eq!(count_passing(&child, &deny).unwrap(), 417);
    assert_eq!(count_passing(&grown_by(501), &deny).unwrap(), 418);
}

#[test]
fn a_filter_serves_the_model_that_its_own_grew_from_even_after_a_reload() {
    let allow = filter_of(&grown_by(500), FilterKind::Allow);
    assert_eq!(count_passing(&reloaded(&MODEL), &allow).unwrap(), 2);
}

#[test]
fn a_filter_serves_a_model_that_grew_another_way() {
    let allow = filter_of(&grown_by(500), FilterKind::Allow);
    let sibling = grown_by(501);
    assert_eq!(count_passing(&sibling, &allow).unwrap(), 2);
}

/// The text and image features of ten items that [`MODEL`] doesn't have.
fn new_items() -> Vec<Features> {
    shop_features(10..20, |row| 1000 + row)
}

#[test]
fn new_items_are_served_as_embedded() {
    let features = new_items();

    let (_, embedded) = MODEL.embed_items(&[&features[0], &features[1]], &Options::new()).unwrap();
    let grown = add(&MODEL, &features);

    assert_eq!(embedded.rows(), 10);
    for (row, vector) in (SHOP_ITEMS..).zip(embedded.iter()) {
        assert_eq!(grown.item_vector(row), Some(vector.to_vec()), "row {row}");
    }
}

#[test]
fn a_grown_model_shares_the_old_models_storage() {
    let grown = add(&MODEL, &new_items());
    assert_eq!(grown.item_id(3).unwrap().as_ptr(), MODEL.item_id(3).unwrap().as_ptr());
    assert_eq!(grown.user_id(3).unwrap().as_ptr(), MODEL.user_id(3).unwrap().as_ptr());
}

#[test]
fn the_content_space_has_both_towers_columns_even_from_one_modality() {
    let image = &new_items()[1];
    let (_, embedded) = MODEL.embed_items(&[image], &options("space=content")).unwrap();
    assert_eq!(embedded.width(), 32);
}

#[test]
fn features_that_do_not_fit_the_model_are_refused() {
    let one_row = |name, width| {
        let values = Matrix::from_slice(&vec![1.0; width], width).unwrap();
        Features::new(name, None, values).unwrap()
    };
    let options = Options::new();

    let too_narrow = MODEL.embed_items(&[&one_row("text", 5)], &options);
    let unknown_name = MODEL.embed_items(&[&one_row("audio", 384)], &options);
    let without_ids = MODEL.add_items(&[&one_row("text", 384)], &options);

    assert_fails(too_narrow, ErrorKind::InvalidArgument, "5 wide, but the model was trained on 384");
    assert_fails(unknown_name, ErrorKind::InvalidArgument, "no features named \"audio\"");
    assert_fails(without_ids, ErrorKind::InvalidArgument, "no item ids");
}

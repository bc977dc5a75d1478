//! What rules mean, and what they outlive. `exactness` holds random ones to brute force.

use crate::{common::*, logs::top, products::*};
use tmlp::{ErrorKind, Filter, FilterKind, IdList, Model, Query, Rules, Scratch};

fn boosting(condition: &str, factor: f32) -> Rules {
    let mut rules = Rules::new();
    rules.boost(condition, factor).unwrap();
    rules
}

fn with_table(text: &str) -> Model {
    updated(&MODEL, &read_catalog(text, "").unwrap())
}

#[test]
fn conditions_compare_each_kind_of_attribute() {
    let model = with_table(
        "id,price,brand,tags,fresh,listed\n\
         1,$4.50,Acme,red|small,yes,2024-01-05\n\
         2,15,A|B Ltd,red,no,2024-03-01 10:00\n\
         3,,Zenith,,,\n\
         4,20.5,,blue | small,Y,2023-12-31\n",
    );
    let cases: [(&str, &[u64]); 12] = [
        ("price<15", &[1]),
        ("price<=15", &[1, 2]),
        ("price!=15", &[1, 4]),
        ("PRICE = 4.5 | 20.5", &[1, 4]),
        ("brand!=Acme", &[2, 3]),
        ("brand=Nobody", &[]),
        ("tags=small", &[1, 4]),
        ("tags!=small", &[2]),
        ("fresh", &[1, 4]),
        ("fresh=false", &[2]),
        ("listed>=2024-01-05", &[1, 2]),
        ("item=4|2|9999", &[2, 4]),
    ];
    for (condition, expected) in cases {
        assert_eq!(meeting(&model, condition).unwrap(), expected, "{condition}");
        let others = meeting(&model, &format!("not {condition}")).unwrap();
        assert_eq!(others.len(), model.item_count() - expected.len(), "not {condition}");
    }
}

#[test]
fn a_bar_in_a_label_is_escaped() {
    let catalog = read_catalog("id,brand\n1,A|B\n2,A\n", "").unwrap();
    let model = MODEL.add_catalog(&catalog, &[], &options("column.brand=label")).unwrap();
    assert_eq!(meeting(&model, r"brand=A\|B").unwrap(), [1]);
    assert_eq!(meeting(&model, "brand=A|B").unwrap(), [2]);
}

#[test]
fn a_rule_that_makes_no_sense_is_refused_with_the_reason() {
    let invalid = ErrorKind::InvalidArgument;
    for (condition, words) in [("<3", "must start with"), ("brand=", "is empty"), ("price<1|2", "several values")] {
        assert_fails(Rules::new().require(condition), invalid, words);
    }
    assert_fails(Rules::new().max_per("brand", 0), invalid, "at least 1");
    for factor in [0.0, -1.0, f32::NAN, f32::INFINITY] {
        assert_fails(Rules::new().boost("in_stock", factor), invalid, "factor");
    }
    assert_fails(boosting("a", 1e12).boost("b", 1e11).unwrap().boost("c", 1e3), ErrorKind::Limit, "together");

    let model = &*CATALOG_MODEL;
    assert_fails(meeting(model, "colour=red"), invalid, r#"it has ["brand", "categories", "price", "in_stock"]"#);
    assert_fails(meeting(model, "title=tent"), invalid, "column.title=label");
    assert_fails(meeting(model, "brand<3"), invalid, "holds labels");
    assert_fails(meeting(model, "price<cheap"), invalid, r#""cheap" is not"#);
    assert_fails(meeting(&MODEL, "price<3"), invalid, "come from a catalog");

    let mut capped = Rules::new();
    capped.max_per("categories", 1).unwrap();
    let query = Query { rules: Some(&capped), candidates: Some(IdList::Integers(&[1])), ..Query::user(1) };
    assert_fails(model.recommend(&query, 5), invalid, "lists of labels");
    assert_fails(model.score(&query, &mut [0.0], &mut Scratch::default()), invalid, "filters nothing");
}

#[test]
fn a_boost_is_the_same_factor_on_the_odds_for_everyone() {
    let rules = boosting("item=5", 3.0);
    let change = |model: &Model, query: Query| {
        let boosted = all_scores(model, Query { rules: Some(&rules), ..query });
        let plain = all_scores(model, query);
        assert_eq!(boosted[6], plain[6]);
        (plain[5], boosted[5])
    };
    for query in [Query::user(1), Query::user(2), Query::history(IdList::Integers(&[9])), Query::like(9)] {
        let (plain, boosted) = change(&MODEL, query);
        assert_close((boosted - plain).exp(), 3.0, 1e-4);
    }
    let (plain, boosted) = change(&MODEL, Query { fallback: true, ..Query::default() });
    assert_close(boosted / plain, 3.0, 1e-4);
    // Without evidence, a score is the log of the odds times the temperature.
    let (plain, boosted) = change(&train(&DATASET, "epochs=1 evidence=false temperature=0.25"), Query::user(1));
    assert_close(((boosted - plain) / 0.25).exp(), 3.0, 1e-4);
}

#[test]
fn rules_and_filters_serve_a_model_that_numbers_its_items_otherwise() {
    let brand = |item: u64| SHOP.products[item as usize].brand.clone();
    let backwards = catalog_of((0..u64::from(SHOP_ITEMS)).rev(), &[("brand", &brand)]);
    let retrained = train(&with_catalog(shop_pairs(), backwards), "epochs=1");
    assert_ne!(retrained.item_row(5), CATALOG_MODEL.item_row(5));

    let odd: Vec<u64> = (1..u64::from(SHOP_ITEMS)).step_by(2).collect();
    let filter = Filter::new(&CATALOG_MODEL, FilterKind::Allow, IdList::Integers(&odd)).unwrap();
    let rules = requiring("brand=Brand1|Brand2");
    let query = Query { filters: &[&filter], rules: Some(&rules), include_seen: true, ..Query::user(3) };
    let expected: Vec<u64> = odd.into_iter().filter(|&item| ["Brand1", "Brand2"].contains(&&*brand(item))).collect();
    assert!(!expected.is_empty());
    for model in [&*CATALOG_MODEL, &retrained, &CATALOG_MODEL] {
        let mut found = top(model, query, 1000);
        found.sort_unstable();
        assert_eq!(found, expected);
    }
}

#[test]
fn the_same_rules_follow_each_change_of_prices_and_items() {
    let mut rules = requiring("price<0.01");
    let cheap =
        |model: &Model, rules: &Rules| top(model, Query { rules: Some(rules), fallback: true, ..Query::default() }, 9);
    let before = &*CATALOG_MODEL;
    let reduced = updated(before, &read_catalog("id,price\n7,0.001\n", "").unwrap());
    let grown = updated(&reduced, &read_catalog("id,title,price\n900,Classic tent,0.002\n", "").unwrap());
    let unpriced = updated(&grown, &read_catalog("id,price\n7,\n", "").unwrap());

    assert_eq!(cheap(before, &rules), [0u64; 0]);
    assert_eq!(cheap(&reduced, &rules), [7]);
    assert_eq!(cheap(&grown, &rules), [7, 900]);
    assert_eq!(cheap(&unpriced, &rules), [900]);
    assert_eq!(cheap(before, &rules), [0u64; 0]);
    rules.require("item!=900").unwrap();
    assert_eq!(cheap(&grown, &rules), [7]);
    assert_eq!(answers(&reduced), answers(before));
}

#[test]
fn similar_items_and_those_bought_together_are_two_shelves() {
    // Each user buys one torch and the battery with the same number. Titles say what an item is.
    let torches = 60;
    let pairs = (0..1200).flat_map(|user| {
        [(user, user % torches), (user, torches + user % torches), (user, (user * 7 + user / torches) % torches)]
    });
    let title = |item: u64| format!("{} model{}", if item < torches { "torch" } else { "battery" }, item % 7);
    let model = train(
        &with_catalog(pairs, catalog_of(0..2 * torches, &[("title", &|item| format!("{} sku{item}", title(item)))])),
        "weight.catalog.title=1",
    );

    for torch in 0..torches {
        assert_eq!(top(&model, Query::history(IdList::Integers(&[torch])), 1), [torches + torch]);
        let similar = top(&model, Query::like(torch), 3);
        assert!(similar.iter().filter(|&&item| title(item) == title(torch)).count() >= 2, "{torch}: {similar:?}");
    }
}

//! One behavioural suite that every method passes.

use crate::common::*;
use tmlp::{Dataset, Filter, FilterKind, IdList, Options, Part, Query};

const NEW_USERS: u64 = 800;
const NEW_ITEMS: u64 = 400;

fn behaves(method: &str) {
    let known = shop_pairs().filter(|&(user, item)| user < NEW_USERS && item < NEW_ITEMS);
    let (test, learned): (Vec<_>, Vec<_>) = known.partition(|(user, item)| (user + item) % 8 == 0);
    let mut dataset = dataset_of(learned.clone(), shop_features(0..NEW_ITEMS as u32, |row| row));
    dataset.add_interactions(Part::Test, interactions(test.clone())).unwrap();
    let model = train(&dataset, method);

    let (recall, by_popularity) = (model.record().test["recall@20"], model.record().test_popularity["recall@20"]);
    assert!(recall > 1.25 * by_popularity, "{recall} against {by_popularity}");
    // What was held out for validation has come back, so nothing seen is recommended.
    for &(user, item) in learned.iter().step_by(20) {
        assert!(model.recommend(&Query::user(user), 1000).unwrap().iter().all(|hit| u64::from(hit.row) != item));
    }

    let evens =
        Filter::new(&model, FilterKind::Allow, IdList::Integers(&(0..NEW_ITEMS).step_by(2).collect::<Vec<_>>()))
            .unwrap();
    let expected: Vec<_> = model
        .recommend(&Query::user(1), 1000)
        .unwrap()
        .into_iter()
        .filter(|hit| hit.row % 2 == 0)
        .skip(5)
        .take(5)
        .collect();
    assert_eq!(model.recommend(&Query { filters: &[&evens], offset: 5, ..Query::user(1) }, 5).unwrap(), expected);

    let again = reloaded(&model);
    assert!(
        answers(&again) == answers(&model) && again.describe() == model.describe() && saved(&again) == saved(&model)
    );
    let mut only_test = Dataset::new();
    only_test.add_interactions(Part::Test, interactions(test)).unwrap();
    assert!(again.evaluate(&only_test, &Options::new()).unwrap().figures["recall@20"] == recall);

    // A new user's last item is found from the others far more often than 20 in 400.
    let histories =
        (NEW_USERS..900).map(|user| shop_pairs().filter(|pair| pair.0 == user).map(|pair| pair.1).collect::<Vec<_>>());
    let found = histories.filter(|items| {
        let query = Query { fallback: true, ..Query::history(IdList::Integers(&items[1..])) };
        model.recommend(&query, 20).unwrap().iter().any(|hit| u64::from(hit.row) == items[0])
    });
    assert!(found.count() >= 25);

    // A new item's most similar items are of its kind.
    let grown = add(&model, &shop_features(NEW_ITEMS as u32..420, |row| row));
    let kind = |item: u64| SHOP.titles[item as usize].split(" no.").next();
    let alike = (NEW_ITEMS..420)
        .filter(|&item| kind(grown.recommend(&Query::like(item), 1).unwrap()[0].row.into()) == kind(item));
    assert!(alike.count() >= 15);
}

macro_rules! methods {
    ($($(#[$attribute:meta])* $name:ident: $options:literal;)+) => { $(#[test] $(#[$attribute])* fn $name() { behaves($options) })+ };
}

methods! {
    default_preset: "";
    default_preset_without_evidence: "evidence=false";
    default_preset_through_libtorch: "backend=torch threads=1 epochs=6";
    #[ignore = "needs a GPU"] default_preset_on_cuda: "device=cuda";
    paper_preset: "preset=paper components=0 batch=512 epochs=15";
    paper_preset_with_layergcn: "preset=paper aggregator=layergcn batch=512 epochs=15";
    layergcn: "model=layergcn lr=0.01 batch=512 epochs=40";
    layergcn_with_evidence: "model=layergcn evidence=true lr=0.01 batch=512 epochs=20";
    lightgcn: "model=lightgcn lr=0.02 batch=512 epochs=60";
    bpr: "model=bpr lr=0.01 l2=0.02 batch=512 epochs=60";
}

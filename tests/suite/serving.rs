//! Every kind of query and filter equals brute force.

use crate::common::*;
use rand::{RngExt, seq::IndexedRandom};
use std::collections::HashSet;
use tmlp::{
    ErrorKind, Features, Filter, FilterKind, Hit, Id, IdList, Matrix, Model, Options, Query, Scratch,
    base::random::{self, Random},
    kernels::{Isa, float},
};

/// Vectors of low rank, with ties, duplicates, zeros and, if `wild`, lengths from 1e-30 to 1e15.
fn awkward_vectors(rows: usize, width: usize, wild: bool, random: &mut Random) -> Matrix {
    let (mut vectors, rank) = (Matrix::zeros(rows, width).unwrap(), width / 8 + 1);
    for row in 0..rows {
        let kind = random.random_range(0..60);
        let scale = if wild { 10f32.powi(random.random_range(-30..15)) } else { random.random_range(0.5..2.0) };
        let vector: Vec<f32> = match kind {
            0 => vec![0.0; width],
            4..12 => vectors.row(random.random_range(0..=row)).to_vec(),
            3 => (0..width).map(|_| random.random_range(-1..=1) as f32).collect(),
            _ => (0..width)
                .map(|at| scale * random.random_range(-1.0..1.0) * if at < rank { 1.0 } else { 0.02 })
                .collect(),
        };
        vectors.row_mut(row).copy_from_slice(&vector);
    }
    vectors
}

/// A random query whose lists may be empty, repeat items and name unknown ones. Item ids are their rows.
struct Case {
    user: Option<u64>,
    like: Option<u64>,
    vector: Option<Vec<f32>>,
    lists: [Option<Vec<u64>>; 3],
    sets: Vec<(FilterKind, HashSet<u64>, Filter)>,
    flags: Query<'static>,
    n: usize,
}

impl Case {
    fn new(model: &Model, random: &mut Random) -> Self {
        let items = model.item_count();
        let list = |random: &mut Random, sizes: &[usize]| {
            (0..*sizes.choose(random).unwrap()).map(|_| random.random_range(0..items as u64 + 3)).collect::<Vec<_>>()
        };
        let kind = random.random_range(0..6);
        let set = |random: &mut Random| {
            let (kind, members) = (
                *[FilterKind::Allow, FilterKind::Deny].choose(random).unwrap(),
                list(random, &[0, 5, items / 2, items, 7 * items]),
            );
            let filter = Filter::new(model, kind, IdList::Integers(&members)).unwrap();
            (kind, members.into_iter().collect(), filter)
        };
        Self {
            user: [Some(random.random_range(0..model.user_count() as u64)), None, Some(0), None, None, Some(u64::MAX)]
                [kind],
            like: (kind == 3).then(|| random.random_range(0..items as u64)),
            vector: (kind == 4).then(|| awkward_vectors(1, model.width(), random.random(), random).values().to_vec()),
            lists: [
                (kind == 1 || kind == 2).then(|| list(random, &[0, 1, 4, 90])),
                random.random_bool(0.3).then(|| list(random, &[0, 10, items])),
                random.random_bool(0.2).then(|| list(random, &[0, 3, 200, items])),
            ],
            sets: (0..*[0, 0, 1, 1, 3].choose(random).unwrap()).map(|_| set(random)).collect(),
            flags: Query {
                offset: *[0, 0, 0, 7, items].choose(random).unwrap(),
                include_seen: random.random_bool(0.2),
                fallback: true,
                ..Query::default()
            },
            n: *[0, 1, 10, 20, 20, 300, items + 5].choose(random).unwrap(),
        }
    }

    fn filters(&self) -> Vec<&Filter> {
        self.sets.iter().map(|set| &set.2).collect()
    }

    fn query<'a>(&'a self, filters: &'a [&'a Filter]) -> Query<'a> {
        let [history, exclude, candidates] = self.lists.each_ref().map(|list| list.as_deref().map(IdList::Integers));
        Query {
            user: self.user.map(Id::from),
            like: self.like.map(Id::from),
            vector: self.vector.as_deref(),
            history,
            exclude,
            candidates,
            filters,
            ..self.flags
        }
    }

    fn brute_force(&self, model: &Model) -> Vec<Hit> {
        let all: Vec<u64> = (0..model.item_count() as u64).collect();
        let (mut scores, query) = (
            vec![0.0; all.len()],
            Query { candidates: Some(IdList::Integers(&all)), exclude: None, offset: 0, ..self.query(&[]) },
        );
        model.score(&query, &mut scores, &mut Scratch::default()).unwrap();
        if let Some(vector) = &self.vector {
            (0..)
                .zip(&scores)
                .for_each(|(row, &score)| assert_eq!(score, float::dot(vector, model.item_vector(row).unwrap())));
        }
        let [history, excluded, candidates] =
            self.lists.each_ref().map(|list| list.as_ref().map(|list| list.iter().copied().collect::<HashSet<_>>()));
        let stored = self.user.and_then(|user| model.user_history(model.user_row(user)?)).unwrap_or_default();
        let eligible = |item: &u64| {
            let seen = stored.contains(&(*item as u32)) || history.as_ref().is_some_and(|all| all.contains(item));
            (!seen || self.flags.include_seen)
                && self.like != Some(*item)
                && excluded.as_ref().is_none_or(|all| !all.contains(item))
                && candidates.as_ref().is_none_or(|all| all.contains(item))
                && self.sets.iter().all(|(kind, members, _)| members.contains(item) == (*kind == FilterKind::Allow))
        };
        let mut hits: Vec<_> = all
            .into_iter()
            .filter(eligible)
            .map(|item| Hit { row: item as u32, score: scores[item as usize] })
            .collect();
        hits.sort_by(|a, b| b.score.partial_cmp(&a.score).unwrap());
        hits.into_iter().skip(self.flags.offset).take(self.n).collect()
    }
}

fn assert_exact(model: &Model, scratch: &mut Scratch, random: &mut Random) {
    let cases: Vec<_> = (0..70).map(|_| Case::new(model, random)).collect();
    let (filters, mut batch): (Vec<_>, _) =
        (cases.iter().map(Case::filters).collect(), vec![Vec::<Hit>::new(); cases.len()]);
    let ask = |at: usize| (cases[at].query(&filters[at]), cases[at].n);
    model
        .topn_batch(&mut batch, &options("threads=2"), ask, |hits, answer| {
            answer.map(|answer| hits.extend(answer.hits))
        })
        .unwrap();
    for (at, (case, batched)) in cases.iter().zip(batch).enumerate() {
        let (expected, (query, n)): (Vec<Hit>, _) = (case.brute_force(model), ask(at));
        assert!(model.topn(&query, n, scratch).unwrap().hits == expected, "alone: {query:?}");
        assert!(batched == expected, "in a batch: {query:?}");
    }
}

#[test]
fn awkward_vectors_are_ranked_exactly_by_every_kernel() {
    let (mut scratch, mut shortened) = (Scratch::default(), 0);
    for (seed, isa) in (0..12).flat_map(|seed| Isa::available().map(move |isa| (seed, isa))) {
        let mut random = random::stream(seed, "vectors", 0);
        let (items, width) = [(1, 1), (70, 5), (700, 33), (2500, 130), (9000, 96), (30_000, 64)][seed as usize % 6];
        let mut vectors = |name, rows: Vec<u64>| {
            Features::new(name, ids(rows.clone()), awkward_vectors(rows.len(), width, seed >= 6, &mut random)).unwrap()
        };
        let (seen, options) =
            (dataset_of((0..300).map(|at| (at % 30, at * at % items)), []), options(&format!("simd={}", isa.name())));
        let model = Model::from_vectors(
            &vectors("items", (0..items).collect()),
            Some(&vectors("users", (0..30).collect())),
            Some(&seen),
            &options,
        )
        .unwrap();
        shortened += usize::from(model.describe()["scanned_width"].as_u64() < Some(width as u64));
        // Each addition replaces some of the last items and adds others; the small ones are merged.
        let grown = [1500, 40, 3, 3].into_iter().fold(None::<Model>, |grown, count| {
            let (last, end) = (grown.as_ref().unwrap_or(&model), grown.as_ref().unwrap_or(&model).item_count() as u64);
            let features = vectors("vectors", (end.saturating_sub(count / 2 + 4)..end + count).collect());
            let next = add(last, std::slice::from_ref(&features));
            assert!(
                features
                    .ids()
                    .unwrap()
                    .iter()
                    .zip(features.values().iter())
                    .all(|(id, given)| next.item_vector(next.item_row(id).unwrap()) == Some(given))
            );
            Some(next)
        });
        [model, grown.unwrap()].iter().for_each(|model| assert_exact(model, &mut scratch, &mut random));
    }
    assert!(shortened > 0, "no index scanned principal components, so that path went untested");
}

#[test]
fn a_trained_model_is_ranked_exactly_with_its_evidence_as_it_grows() {
    let grown = add(&add(&MODEL, &shop_features(0..100, |row| 420 + row)), &shop_features(100..160, |row| 290 + row));
    for (seed, model) in (0..6).zip([&*MODEL, &grown, &reloaded(&grown)].into_iter().cycle()) {
        assert_exact(model, &mut Scratch::default(), &mut random::stream(seed, "queries", 0));
    }
    assert_eq!(answers(&grown), answers(&reloaded(&grown)));
}

fn scores(model: &Model, query: Query) -> Vec<f32> {
    let (all, mut scores): (Vec<u64>, _) = ((0..model.item_count() as u64).collect(), vec![0.0; model.item_count()]);
    model
        .score(&Query { candidates: Some(IdList::Integers(&all)), ..query }, &mut scores, &mut Scratch::default())
        .unwrap();
    scores
}

/// What `like` scores beyond the dot product: one item's links.
fn links_of(item: u32) -> Vec<f32> {
    let mut unit = MODEL.item_vector(item).unwrap().to_vec();
    unit[MODEL.width() - 1] = 0.0;
    float::normalize(&mut unit);
    scores(&MODEL, Query::like(u64::from(item)))
        .iter()
        .zip(scores(&MODEL, Query::vector(&unit)))
        .map(|(whole, dot)| whole - dot)
        .collect()
}

#[test]
fn a_score_is_the_dot_product_plus_the_historys_links_and_the_strongest_is_the_reason() {
    let (history, mut scratch) = (MODEL.user_history(5).unwrap(), Scratch::default());
    let links: Vec<_> = history.iter().map(|&item| links_of(item)).collect();
    let dots = scores(&MODEL, Query::vector(MODEL.user_vector(5).unwrap()));
    for (item, score) in scores(&MODEL, Query::user(5)).into_iter().enumerate() {
        let evidence = links.iter().map(|links| links[item]).sum::<f32>() / (history.len() as f32).sqrt();
        assert!(evidence > -1e-4 && (score - dots[item] - evidence).abs() < 1e-4);
    }
    let mut answer = MODEL.topn(&Query::user(5), 10, &mut scratch).unwrap();
    for (hit, reason) in answer.hits.iter().zip(answer.reasons().unwrap()) {
        let given = &links[history.binary_search(&reason.unwrap()).unwrap()];
        assert!(links.iter().all(|other| other[hit.row as usize] <= given[hit.row as usize] + 1e-4));
    }
    assert!(links.iter().flatten().any(|&weight| weight > 0.05));
}

#[test]
fn extra_items_join_a_users_history_once() {
    let stored: Vec<u64> = MODEL.user_history(5).unwrap().iter().map(|&row| row.into()).collect();
    let with = |extra: &[u64]| {
        MODEL.recommend(&Query { history: Some(IdList::Integers(extra)), ..Query::user(5) }, 10).unwrap()
    };
    let best = u64::from(with(&[])[0].row);
    assert_eq!(with(&stored), with(&[]));
    assert_eq!(with(&[best, best, stored[0], 99_999]), with(&[best]));
    assert!(with(&[best]).iter().all(|hit| u64::from(hit.row) != best));
}

#[test]
fn what_is_unknown_is_an_error_or_counted() {
    let (mut scratch, strangers) = (Scratch::default(), Some(IdList::Texts(&["007", "7", "x"])));
    assert_fails(MODEL.recommend(&Query::user("007"), 5), ErrorKind::NotFound, "\"007\"");
    assert_fails(MODEL.recommend(&Query::like("x"), 5), ErrorKind::NotFound, "\"x\"");
    assert_fails(MODEL.recommend(&Query::history(IdList::Integers(&[])), 5), ErrorKind::NotFound, "history");
    assert_fails(MODEL.recommend(&Query::default(), 5), ErrorKind::InvalidArgument, "needs one of");
    assert_fails(MODEL.recommend(&Query::vector(&[1.0]), 5), ErrorKind::InvalidArgument, "has 1 numbers");
    assert_fails(
        MODEL.recommend(&Query::vector(&vec![f32::NAN; MODEL.width()]), 5),
        ErrorKind::InvalidArgument,
        "finite",
    );
    assert_fails(MODEL.recommend(&Query::user(1), usize::MAX), ErrorKind::Limit, "the limit is");
    let query = Query { history: strangers, exclude: strangers, candidates: strangers, ..Query::user("nobody") };
    let outcome = MODEL.topn(&query, 5, &mut scratch).unwrap().outcome;
    assert_eq!(
        outcome,
        tmlp::Outcome {
            fallback: false,
            unknown_user: true,
            unknown_history: 2,
            unknown_excluded: 2,
            unknown_candidates: 2
        }
    );
    let mut scores = [0.0; 3];
    MODEL.score(&Query { candidates: strangers, ..Query::user(1) }, &mut scores, &mut scratch).unwrap();
    assert_eq!(scores.map(f32::is_nan), [true, false, true]);
    let popular = MODEL.topn(&Query { fallback: true, ..Query::user("nobody") }, 1, &mut scratch).unwrap();
    let most = (0..420).map(|item| SHOP.items.iter().filter(|&&other| other == item).count()).max().unwrap();
    assert_eq!((popular.outcome.fallback, popular.hits[0].score), (true, most as f32));
}

#[test]
fn a_filter_serves_its_lineage_only() {
    let (child, sibling) = (add(&MODEL, &shop_features([0], |_| 500)), add(&MODEL, &shop_features([0], |_| 501)));
    let make = |model: &Model, kind| Filter::new(model, kind, IdList::Integers(&[1, 2, 500])).unwrap();
    let count = |model: &Model, filter: Filter| {
        model.recommend(&Query { filters: &[&filter], ..Query::like(0) }, 999).map(|hits| hits.len())
    };
    assert_eq!(count(&child, make(&MODEL, FilterKind::Allow)).unwrap(), 2);
    assert_eq!(count(&child, make(&MODEL, FilterKind::Deny)).unwrap(), 418);
    assert_eq!(count(&reloaded(&MODEL), make(&child, FilterKind::Allow)).unwrap(), 2);
    assert_fails(count(&sibling, make(&child, FilterKind::Allow)), ErrorKind::Mismatch, "another model");
    assert_fails(
        count(&train(&DATASET, "epochs=1"), make(&MODEL, FilterKind::Deny)),
        ErrorKind::Mismatch,
        "another model",
    );
}

#[test]
fn new_items_are_served_as_embedded_and_share_the_old_models_storage() {
    let (features, options) = (shop_features(10..20, |row| 1000 + row), Options::new());
    let (_, vectors) = MODEL.embed_items(&[&features[0], &features[1]], &options).unwrap();
    let grown = add(&MODEL, &features);
    assert!((420..).zip(vectors.iter()).all(|(row, vector)| grown.item_vector(row) == Some(vector)));
    assert_eq!(grown.item_vector(3).unwrap().as_ptr(), MODEL.item_vector(3).unwrap().as_ptr());
    assert_eq!(MODEL.embed_items(&[&features[1]], &crate::common::options("space=content")).unwrap().1.width(), 32);

    let named = |name, width| Features::new(name, None, Matrix::from_slice(&vec![1.0; width], width).unwrap()).unwrap();
    assert_fails(
        MODEL.embed_items(&[&named("text", 5)], &options),
        ErrorKind::InvalidArgument,
        "5 wide, but the model was trained on 384",
    );
    assert_fails(
        MODEL.embed_items(&[&named("audio", 384)], &options),
        ErrorKind::InvalidArgument,
        "no features named \"audio\"",
    );
    assert_fails(MODEL.add_items(&[&named("text", 384)], &options), ErrorKind::InvalidArgument, "no item ids");
}

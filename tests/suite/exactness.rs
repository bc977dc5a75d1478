//! Every kind of query, filter and rule equals brute force. In all models here, an item's id is also its row.

use crate::{
    common::*,
    random_rules::{RandomRules, with_attributes},
};
use rand::{RngExt, seq::IndexedRandom};
use std::{collections::HashSet, ops::Range};
use tmlp::{
    Answer, Features, Filter, FilterKind, Hit, Id, IdList, Matrix, Model, Query, Scratch,
    base::random::{self, Random},
    kernels::{Isa, float},
};

const QUERIES_PER_MODEL: usize = 100;
const USERS: u64 = 30;

fn pick<T: Copy>(choices: &[T], random: &mut Random) -> T {
    *choices.choose(random).unwrap()
}

/// How much the lengths of vectors differ.
#[derive(Clone, Copy)]
enum Lengths {
    Similar,
    /// From 1e-30 to 1e15, so that some products underflow and others dwarf the rest.
    Extreme,
}

/// A vector with most of its length in the first eighth of its columns, which an index can exploit.
fn low_rank_vector(width: usize, scale: f32, random: &mut Random) -> Vec<f32> {
    let rank = width / 8 + 1;
    let mut vector = Vec::new();
    for column in 0..width {
        let damping = if column < rank { 1.0 } else { 0.02 };
        vector.push(scale * random.random_range(-1.0..1.0) * damping);
    }
    vector
}

/// Mostly vectors of low rank, among zeros, duplicates, and vectors of small integers whose scores tie.
fn awkward_vectors(rows: usize, width: usize, lengths: Lengths, random: &mut Random) -> Matrix {
    let mut vectors = Matrix::zeros(rows, width).unwrap();
    for row in 0..rows {
        let kind = random.random_range(0..60);
        let scale = match lengths {
            Lengths::Similar => random.random_range(0.5..2.0),
            Lengths::Extreme => 10f32.powi(random.random_range(-30..15)),
        };
        let vector: Vec<f32> = match kind {
            0 => vec![0.0; width],
            3 => (0..width).map(|_| random.random_range(-1..=1) as f32).collect(),
            4..12 => vectors.row(random.random_range(0..=row)).to_vec(),
            _ => low_rank_vector(width, scale, random),
        };
        vectors.row_mut(row).copy_from_slice(&vector);
    }
    vectors
}

/// A list of one of the `lengths`. It may repeat items, and name a few that the model doesn't have.
fn random_items(model: &Model, lengths: &[usize], random: &mut Random) -> Vec<u64> {
    let end = model.item_count() as u64 + 3;
    let length = pick(lengths, random);
    (0..length).map(|_| random.random_range(0..end)).collect()
}

/// A filter, with what brute force needs to apply it.
struct RandomFilter {
    filter: Filter,
    kind: FilterKind,
    members: HashSet<u64>,
}

impl RandomFilter {
    fn new(model: &Model, random: &mut Random) -> Self {
        let items = model.item_count();
        let kind = pick(&[FilterKind::Allow, FilterKind::Deny], random);
        let members = random_items(model, &[0, 5, items / 2, items, 7 * items], random);
        let filter = Filter::new(model, kind, IdList::Integers(&members)).unwrap();
        Self { filter, kind, members: members.into_iter().collect() }
    }

    fn passes(&self, item: u64) -> bool {
        match self.kind {
            FilterKind::Allow => self.members.contains(&item),
            FilterKind::Deny => !self.members.contains(&item),
        }
    }
}

/// Owns what a [`Query`] borrows.
#[derive(Default)]
struct RandomQuery {
    user: Option<u64>,
    history: Option<Vec<u64>>,
    like: Option<u64>,
    vector: Option<Vec<f32>>,
    exclude: Option<Vec<u64>>,
    candidates: Option<Vec<u64>>,
    filters: Vec<RandomFilter>,
    rules: Option<RandomRules>,
    offset: usize,
    include_seen: bool,
    buy_again: bool,
    n: usize,
}

impl RandomQuery {
    fn new(model: &Model, random: &mut Random) -> Self {
        let items = model.item_count();
        let mut query = Self::unrestricted(model, random);
        if random.random_bool(0.3) {
            query.exclude = Some(random_items(model, &[0, 10, items], random));
        }
        if random.random_bool(0.2) {
            query.candidates = Some(random_items(model, &[0, 3, 200, items], random));
        }
        for _ in 0..pick(&[0, 0, 1, 1, 3], random) {
            query.filters.push(RandomFilter::new(model, random));
        }
        query.rules = random.random_bool(0.6).then(|| RandomRules::new(model, random));
        query.offset = pick(&[0, 0, 0, 7, items], random);
        query.include_seen = random.random_bool(0.2);
        query.buy_again = random.random_bool(0.15) && (query.user.is_some() || query.history.is_some());
        query.n = pick(&[0, 1, 10, 20, 20, 300, items + 5], random);
        query
    }

    /// Chooses only whom or what to recommend for.
    fn unrestricted(model: &Model, random: &mut Random) -> Self {
        const HISTORY_LENGTHS: &[usize] = &[0, 1, 4, 90];
        const UNKNOWN_USER: u64 = u64::MAX;
        let kind: usize = random.random_range(0..6);
        let known_user = random.random_range(0..model.user_count() as u64);

        let mut query = Self::default();
        match kind {
            0 => query.user = Some(known_user),
            1 => query.history = Some(random_items(model, HISTORY_LENGTHS, random)),
            2 => {
                query.user = Some(0);
                query.history = Some(random_items(model, HISTORY_LENGTHS, random));
            }
            3 => query.like = Some(random.random_range(0..model.item_count() as u64)),
            4 => {
                let lengths = if random.random() { Lengths::Extreme } else { Lengths::Similar };
                let vector = awkward_vectors(1, model.width(), lengths, random);
                query.vector = Some(vector.values().to_vec());
            }
            _ => query.user = Some(UNKNOWN_USER),
        }
        query
    }

    fn borrowed_filters(&self) -> Vec<&Filter> {
        self.filters.iter().map(|random| &random.filter).collect()
    }

    fn as_query<'a>(&'a self, filters: &'a [&'a Filter]) -> Query<'a> {
        Query {
            user: self.user.map(Id::from),
            history: self.history.as_deref().map(IdList::Integers),
            like: self.like.map(Id::from),
            vector: self.vector.as_deref(),
            exclude: self.exclude.as_deref().map(IdList::Integers),
            candidates: self.candidates.as_deref().map(IdList::Integers),
            filters,
            rules: self.rules.as_ref().map(|random| &random.rules),
            offset: self.offset,
            include_seen: self.include_seen,
            buy_again: self.buy_again,
            fallback: true,
            ..Query::default()
        }
    }

    /// The items of the given history, and of the history that the model stores for the user.
    fn seen_items(&self, model: &Model) -> Vec<u64> {
        let mut seen = self.history.clone().unwrap_or_default();
        if let Some(row) = self.user.and_then(|user| model.user_row(user)) {
            let stored = model.user_history(row).unwrap_or_default();
            seen.extend(stored.iter().copied().map(u64::from));
        }
        seen
    }

    /// The items that may be recommended, in the order of their rows.
    fn eligible_items(&self, model: &Model) -> Vec<u64> {
        let mut barred: HashSet<u64> = self.exclude.iter().flatten().copied().collect();
        barred.extend(self.like);
        if !self.include_seen && !self.buy_again {
            barred.extend(self.seen_items(model));
        }

        let mut items: Vec<u64> = (0..model.item_count() as u64).collect();
        items.retain(|item| !barred.contains(item));
        if self.buy_again {
            let seen = self.seen_items(model);
            items.retain(|item| seen.contains(item));
        }
        if let Some(candidates) = &self.candidates {
            let candidates: HashSet<_> = candidates.iter().collect();
            items.retain(|item| candidates.contains(item));
        }
        for filter in &self.filters {
            items.retain(|&item| filter.passes(item));
        }
        if let Some(rules) = &self.rules {
            items.retain(|&item| rules.admits(item));
        }
        items
    }

    /// Each item's score with its boosts. `scores` are without them.
    fn boosted_scores(&self, model: &Model, query: Query, scores: Vec<f32>) -> Vec<f32> {
        let Some(rules) = &self.rules else { return scores };
        let boosted = all_scores(model, Query { rules: Some(&rules.only_boosts(model)), ..query });
        let is_fallback = model.topn(&query, 0, &mut Scratch::default()).unwrap().outcome.fallback;
        for (item, (&boosted, plain)) in (0..).zip(boosted.iter().zip(scores)) {
            let expected = if is_fallback { plain * rules.factor(item) } else { plain + rules.factor(item).ln() };
            assert_close(boosted, expected, 1e-4 * f64::from(1.0 + expected.abs()));
        }
        boosted
    }

    fn brute_force(&self, model: &Model) -> Vec<Hit> {
        let unrestricted = Query { exclude: None, rules: None, offset: 0, buy_again: false, ..self.as_query(&[]) };
        let scores = all_scores(model, unrestricted);
        // These scores come from the model too, so they are checked where they are plain dot products.
        if let Some(vector) = &self.vector {
            for (row, &score) in (0..).zip(&scores) {
                assert_eq!(score, float::dot(vector, &model.item_vector(row).unwrap()), "row {row}");
            }
        }

        let scores = self.boosted_scores(model, unrestricted, scores);
        let as_hit = |item: u64| Hit { row: item as u32, score: scores[item as usize] };
        let mut hits: Vec<Hit> = self.eligible_items(model).into_iter().map(as_hit).collect();
        // The sort is stable, so ties go to the lower row.
        hits.sort_by(|a, b| b.score.partial_cmp(&a.score).unwrap());
        if let Some(rules) = &self.rules {
            rules.apply_caps(&mut hits);
        }
        hits.into_iter().skip(self.offset).take(self.n).collect()
    }
}

fn answer_in_a_batch(model: &Model, queries: &[RandomQuery]) -> Vec<Vec<Hit>> {
    let filters: Vec<_> = queries.iter().map(RandomQuery::borrowed_filters).collect();
    let ask = |index: usize| (queries[index].as_query(&filters[index]), queries[index].n);
    let deliver = |hits: &mut Vec<Hit>, answer: tmlp::Result<Answer>| {
        hits.extend(answer?.hits);
        Ok(())
    };
    let mut batch = vec![Vec::new(); queries.len()];
    model.topn_batch(&mut batch, &options("threads=2"), ask, deliver).unwrap();
    batch
}

/// Random queries get the hits of brute force, whether they are asked alone or in a batch.
fn assert_exact(model: &Model, scratch: &mut Scratch, random: &mut Random) {
    let model = &with_attributes(model);
    let cases: Vec<_> = (0..QUERIES_PER_MODEL).map(|_| RandomQuery::new(model, random)).collect();
    let batch = answer_in_a_batch(model, &cases);
    for (case, in_batch) in cases.iter().zip(batch) {
        let filters = case.borrowed_filters();
        let query = case.as_query(&filters);
        let alone = model.topn(&query, case.n, scratch).unwrap().hits;

        let expected = case.brute_force(model);
        assert_eq!(alone, expected, "alone: {query:?}");
        assert_eq!(in_batch, expected, "in a batch: {query:?}");
    }
}

/// Describes a model that is made of awkward vectors.
#[derive(Clone, Copy)]
struct AwkwardCatalog {
    items: u64,
    width: usize,
    lengths: Lengths,
}

impl AwkwardCatalog {
    fn all() -> Vec<Self> {
        let mut catalogs = Vec::new();
        for lengths in [Lengths::Similar, Lengths::Extreme] {
            for (items, width) in [(1, 1), (70, 5), (700, 33), (2500, 130), (9000, 96), (30_000, 64)] {
                catalogs.push(Self { items, width, lengths });
            }
        }
        catalogs
    }

    fn vectors(self, name: &str, numbers: Range<u64>, random: &mut Random) -> Features {
        let rows = (numbers.end - numbers.start) as usize;
        let values = awkward_vectors(rows, self.width, self.lengths, random);
        Features::new(name, ids(numbers), values).unwrap()
    }

    fn model(self, isa: Isa, random: &mut Random) -> Model {
        let items = self.vectors("items", 0..self.items, random);
        let users = self.vectors("users", 0..USERS, random);
        let seen_pairs = (0..300).map(|event| (event % USERS, event * event % self.items));
        let seen = dataset_of(seen_pairs, []);
        let options = options(&format!("simd={}", isa.name()));
        Model::from_vectors(&items, Some(&users), Some(&seen), &options).unwrap()
    }

    /// Adds `count` items and replaces some of the last ones, and checks that each has the vector that it was given.
    fn grow(self, model: &Model, count: u64, random: &mut Random) -> Model {
        let end = model.item_count() as u64;
        let first_replaced = end.saturating_sub(count / 2 + 4);
        let features = self.vectors("vectors", first_replaced..end + count, random);

        let grown = add(model, std::slice::from_ref(&features));

        for (id, given) in features.ids().unwrap().iter().zip(features.values().iter()) {
            let row = grown.item_row(id).unwrap();
            assert_eq!(grown.item_vector(row), Some(given.to_vec()), "item {id}");
        }
        grown
    }
}

fn scans_principal_components(model: &Model) -> bool {
    let scanned_width = model.describe()["scanned_width"].as_u64().unwrap();
    scanned_width < model.width() as u64
}

#[test]
fn awkward_vectors_are_ranked_exactly_by_every_kernel() {
    // One scratch serves every model, so that anything a query leaves in it shows in a later one.
    let mut scratch = Scratch::default();
    let mut any_scanned_components = false;
    for (seed, catalog) in (0..).zip(AwkwardCatalog::all()) {
        for isa in Isa::available() {
            let mut random = random::stream(seed, "vectors", 0);
            let model = catalog.model(isa, &mut random);
            any_scanned_components |= scans_principal_components(&model);

            // The small additions make the model merge the segments that hold them.
            let mut grown = catalog.grow(&model, 1500, &mut random);
            for count in [40, 3, 3] {
                grown = catalog.grow(&grown, count, &mut random);
            }

            assert_exact(&model, &mut scratch, &mut random);
            assert_exact(&grown, &mut scratch, &mut random);
        }
    }
    assert!(any_scanned_components, "no index scanned principal components, so that path went untested");
}

#[test]
fn a_trained_model_is_ranked_exactly_with_its_evidence_as_it_grows() {
    let new_items = shop_features(0..100, |row| u64::from(SHOP_ITEMS) + row);
    // Items 390 to 449: the last 30 of the trained ones, and the first 30 of the new ones.
    let replacements = shop_features(100..160, |row| 290 + row);
    let grown = add(&add(&MODEL, &new_items), &replacements);
    let loaded = reloaded(&grown);

    let models = [&*MODEL, &grown, &loaded];
    for (seed, model) in (0..6).zip(models.into_iter().cycle()) {
        let mut random = random::stream(seed, "queries", 0);
        assert_exact(model, &mut Scratch::default(), &mut random);
    }
    assert_eq!(answers(&loaded), answers(&grown));
}

//! Made-up logs with times, for the tests of what is learned from them.

use rand::RngExt;
use tmlp::{
    Dataset, IdList, Interactions, Model, Part, Query,
    base::random::{self, Random},
};

pub const DAY: i64 = 86_400;
/// The start of 2024, in seconds since 1970.
pub const START: i64 = 1_704_067_200;
pub const DAYS: i64 = 100;
pub const USERS: u64 = 1500;
pub const ITEMS: u64 = 300;
/// A user's group is their id modulo this, and so is an item's.
pub const GROUPS: u64 = 10;

#[derive(Debug, Clone, Copy)]
pub struct Row {
    pub user: u64,
    pub item: u64,
    /// In seconds since 1970.
    pub time: i64,
    pub kind: &'static str,
    pub amount: f32,
}

impl Row {
    pub fn new(user: u64, item: u64, time: i64) -> Self {
        Self { user, item, time, kind: "", amount: f32::NAN }
    }
}

pub fn any_item(random: &mut Random) -> u64 {
    random.random_range(0..ITEMS)
}

pub fn item_of_group(user: u64, random: &mut Random) -> u64 {
    random.random_range(0..ITEMS / GROUPS) * GROUPS + user % GROUPS
}

/// Ten rows for each user, at random times. `pick` gets the user, the time and the user's rows so far.
pub fn log(pick: impl Fn(u64, i64, &[Row], &mut Random) -> Row) -> Vec<Row> {
    let mut random = random::stream(1, "log", 0);
    let mut rows = Vec::new();
    for user in 0..USERS {
        let mut times: Vec<i64> = (0..10).map(|_| START + random.random_range(0..DAYS * DAY)).collect();
        times.sort_unstable();
        let first = rows.len();
        for time in times {
            let row = pick(user, time, &rows[first..], &mut random);
            rows.push(row);
        }
    }
    rows
}

/// Users choose items of their own group, whatever the time.
pub fn log_of_tastes() -> Vec<Row> {
    log(|user, time, _, random| Row::new(user, item_of_group(user, random), time))
}

pub fn interactions_of(rows: &[Row]) -> Interactions {
    let users: Vec<u64> = rows.iter().map(|row| row.user).collect();
    let items: Vec<u64> = rows.iter().map(|row| row.item).collect();
    let times: Vec<i64> = rows.iter().map(|row| row.time).collect();
    let kinds: Vec<&str> = rows.iter().map(|row| row.kind).collect();
    let amounts: Vec<f32> = rows.iter().map(|row| row.amount).collect();
    let interactions = Interactions::new(IdList::Integers(&users), IdList::Integers(&items), Some(&times)).unwrap();
    interactions.with_kinds(IdList::Texts(&kinds)).unwrap().with_amounts(&amounts).unwrap()
}

pub fn as_part(part: Part, rows: &[Row]) -> Dataset {
    let mut dataset = Dataset::new();
    dataset.add_interactions(part, interactions_of(rows)).unwrap();
    dataset
}

pub fn as_training(rows: &[Row]) -> Dataset {
    as_part(Part::Train, rows)
}

/// The ids of the best items.
pub fn top(model: &Model, query: Query, n: usize) -> Vec<u64> {
    let id = |hit: tmlp::Hit| tmlp::Id::Bytes(model.item_id(hit.row).unwrap()).integer().unwrap();
    model.recommend(&query, n).unwrap().into_iter().map(id).collect()
}

pub fn share_of_users(holds: impl Fn(u64) -> bool) -> f64 {
    (0..USERS).filter(|&user| holds(user)).count() as f64 / USERS as f64
}

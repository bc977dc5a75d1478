//! The synthetic shop's users: how much each one buys, what, and when.

use super::inventory::Inventory;
use crate::{
    Result,
    base::{
        memory,
        random::{self, Random},
    },
};
use rand::RngExt;
use rand_distr::StandardNormal;
use std::collections::HashSet;

/// Every user gets this many items if there are enough interactions: one to learn from, and one to hold out.
const MIN_HISTORY_LENGTH: usize = 2;

/// The start of 2024, in seconds since 1970.
const OPENING_TIME: i64 = 1_704_067_200;
const YEAR_SECONDS: f64 = 365.0 * 86_400.0;
/// Users arrive in the first three quarters of the year, so that each has time left to buy in.
const ARRIVAL_SHARE: f64 = 0.75;

/// The chance that a purchase restocks something that runs out, if the user has any such item.
const HABIT_CHANCE: f64 = 0.15;
/// The chance that any other is the accessory of the purchase before.
const ACCESSORY_CHANCE: f64 = 0.15;

// How many candidates a user compares with a favourite. It takes more to find a close one in the whole shop than on the
// favourite's own shelf, where all are fairly close.
const CANDIDATES_FROM_SHOP: usize = 8;
const CANDIDATES_FROM_SHELF: usize = 2;

/// After drawing this many items in a row that are owned or out of season, a user picks uniformly from the whole shop. Otherwise one who owns
/// nearly everything would wait very long for the unpopular rest.
const MAX_DRAWS: usize = 24;

pub struct Purchase {
    pub item: u32,
    /// Seconds since 1970.
    pub time: i64,
}

/// The length of each user's history. They are log-normal, at most `item_count`, and sum to `interaction_count`.
pub fn draw_lengths(user_count: usize, item_count: usize, interaction_count: usize, seed: u64) -> Result<Vec<usize>> {
    let mut random = random::stream(seed, "lengths", 0);
    let activities = memory::collect((0..user_count).map(|_| random.sample::<f64, _>(StandardNormal).exp()))?;
    let total_activity: f64 = activities.iter().sum();

    let min_length = (interaction_count / user_count).min(MIN_HISTORY_LENGTH);
    let to_share = interaction_count - min_length * user_count;
    let per_activity = to_share as f64 / total_activity;
    let length_of = |activity: &f64| {
        let extra = (activity * per_activity) as usize;
        (min_length + extra).min(item_count)
    };
    let mut lengths = memory::collect(activities.iter().map(length_of))?;

    // What was lost to rounding down and to the cap is dealt out one at a time, to the users who have room.
    let mut remaining = interaction_count - lengths.iter().sum::<usize>();
    while remaining > 0 {
        let with_room = lengths.iter_mut().filter(|length| **length < item_count);
        for length in with_room.take(remaining) {
            *length += 1;
            remaining -= 1;
        }
    }
    Ok(lengths)
}

/// One user's `length` purchases, in the order of their times.
pub fn draw(inventory: &Inventory, length: usize, random: &mut Random) -> Vec<Purchase> {
    // A user who buys more has more interests, though not in proportion.
    let favourite_count = 1 + length.isqrt() / 2;
    let favourites: Vec<u32> = (0..favourite_count).map(|_| inventory.whole_shop().draw(random)).collect();
    let arrival = random.random_range(0.0..ARRIVAL_SHARE);
    let mut dates: Vec<f64> = (0..length).map(|_| random.random_range(arrival..1.0)).collect();
    dates.sort_by(f64::total_cmp);

    let mut shopper = Shopper { inventory, favourites, owned: HashSet::new(), staples: Vec::new(), last: None };
    let purchase =
        |date: f64| Purchase { item: shopper.buy(date, random), time: OPENING_TIME + (date * YEAR_SECONDS) as i64 };
    dates.into_iter().map(purchase).collect()
}

struct Shopper<'a> {
    inventory: &'a Inventory,
    favourites: Vec<u32>,
    owned: HashSet<u32>,
    /// The owned items that run out, once for each purchase, so that a habit feeds itself.
    staples: Vec<u32>,
    last: Option<u32>,
}

impl Shopper<'_> {
    /// `date` is the share of the year that has passed.
    fn buy(&mut self, date: f64, random: &mut Random) -> u32 {
        let accessory =
            self.last.map(|last| self.inventory.accessory_of(last)).filter(|item| !self.owned.contains(item));
        let item = if !self.staples.is_empty() && random.random_bool(HABIT_CHANCE) {
            self.staples[random.random_range(0..self.staples.len())]
        } else if let Some(accessory) = accessory
            && random.random_bool(ACCESSORY_CHANCE)
        {
            accessory
        } else {
            self.find_new_item(date, random)
        };
        self.owned.insert(item);
        if self.inventory.runs_out(item) {
            self.staples.push(item);
        }
        self.last = Some(item);
        item
    }

    fn find_new_item(&self, date: f64, random: &mut Random) -> u32 {
        for _ in 0..MAX_DRAWS {
            let favourite = self.favourites[random.random_range(0..self.favourites.len())];
            let item = draw_item(self.inventory, favourite, random);
            if !self.owned.contains(&item) && random.random_bool(self.inventory.appeal(item, date)) {
                return item;
            }
        }
        // There is one left, since a history is no longer than the catalog.
        let count = self.inventory.item_count() as u32;
        let first = random.random_range(0..count);
        (first..count).chain(0..first).find(|item| !self.owned.contains(item)).unwrap_or(first)
    }
}

/// Draws some candidates by popularity, and returns the one that is most like `favourite`.
fn draw_item(inventory: &Inventory, favourite: u32, random: &mut Random) -> u32 {
    // Of ten purchases, one goes by popularity alone, two come from anywhere, and seven from the favourite's shelf.
    let (sampler, candidate_count) = match random.random_range(0..10) {
        0 => return inventory.whole_shop().draw(random),
        1 | 2 => (inventory.whole_shop(), CANDIDATES_FROM_SHOP),
        _ => (inventory.shelf_of(favourite), CANDIDATES_FROM_SHELF),
    };
    let mut best = sampler.draw(random);
    for _ in 1..candidate_count {
        let candidate = sampler.draw(random);
        if inventory.similarity(candidate, favourite) >= inventory.similarity(best, favourite) {
            best = candidate;
        }
    }
    best
}

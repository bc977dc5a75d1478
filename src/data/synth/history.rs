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
const YEAR_SECONDS: i64 = 365 * 86_400;
/// Users arrive in the first three quarters of the year, so that each has time left to buy in.
const ARRIVAL_SECONDS: i64 = YEAR_SECONDS * 3 / 4;

// How many candidates a user compares with a favourite. It takes more to find a close one in the whole shop than on the
// favourite's own shelf, where all are fairly close.
const CANDIDATES_FROM_SHOP: usize = 8;
const CANDIDATES_FROM_SHELF: usize = 2;

/// After drawing this many owned items in a row, a user picks uniformly from the whole shop. Otherwise one who owns
/// nearly everything would wait very long for the unpopular rest.
const MAX_REPEATED_DRAWS: usize = 8;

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

/// One user's history: `length` distinct items, in the order of their times.
pub fn draw(inventory: &Inventory, length: usize, random: &mut Random) -> Vec<Purchase> {
    // A user who buys more has more interests, though not in proportion.
    let favourite_count = 1 + length.isqrt() / 2;
    let favourites: Vec<u32> = (0..favourite_count).map(|_| inventory.whole_shop().draw(random)).collect();

    let mut time = OPENING_TIME + random.random_range(0..ARRIVAL_SECONDS);
    // Gaps are uniform below twice their mean, so that on average a history ends when the year does.
    let seconds_left = OPENING_TIME + YEAR_SECONDS - time;
    let gap_limit = 2 * seconds_left / length.max(1) as i64 + 1;

    let mut owned = HashSet::new();
    let mut history = Vec::with_capacity(length);
    let mut repeated_draws = 0;
    while history.len() < length {
        let favourite = favourites[random.random_range(0..favourites.len())];
        let mut item = draw_item(inventory, favourite, random);
        if repeated_draws >= MAX_REPEATED_DRAWS {
            item = random.random_range(0..inventory.item_count() as u32);
        }
        if owned.insert(item) {
            history.push(Purchase { item, time });
            time += random.random_range(0..gap_limit);
            repeated_draws = 0;
        } else {
            repeated_draws += 1;
        }
    }
    history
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

//! How much each item of a history counts, and how the latest ones turn the user's vector.

use super::histories::{Histories, Tally};
use crate::{
    Result,
    data::{clock::Clock, log::Event},
    kernels::float,
    search::Hit,
};
use serde::{Deserialize, Serialize};

/// Only this many of the latest items turn the vector, which bounds the vectors that a query reads.
const TURNING_ITEMS: usize = 32;

/// However faded an item is, it uses this many links, since many old items can agree on one.
const FEWEST_LINKS: usize = 16;

/// The default ignores order and time.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Recency {
    /// An item's weight is divided by its place, counting from the latest as one, to this power.
    pub place_power: f32,
    /// It is also divided by one plus this times the windows between it and the latest.
    pub time_rate: f32,
    /// The shares of the two [`Directions`] in a user's vector. What was learned of the user has the rest.
    pub lately: f32,
    pub overall: f32,
}

#[derive(Debug, Clone, Copy)]
pub struct HistoryItem {
    pub row: u32,
    /// Zero if the user has only seen the item.
    pub weight: f32,
    pub tally: Tally,
}

/// One user's history, as a query sees it.
#[derive(Debug, Default)]
pub struct WeightedHistory {
    /// Oldest first.
    pub items: Vec<HistoryItem>,
    /// Multiplies sums over the items, so that these grow as the square root of the history's length.
    pub scale: f32,
    /// What recency leaves of the latest item's strength.
    latest_share: f32,
}

impl WeightedHistory {
    pub fn clear(&mut self) {
        self.items.clear();
        self.scale = 1.0;
    }

    /// The weights are left for [`Recency::weigh`].
    #[inline]
    pub fn load(&mut self, histories: &Histories, user: u32) -> Result<()> {
        let items = histories.of_user(user);
        self.items.clear();
        self.items.try_reserve(items.len())?;
        self.items.extend(items.map(|(row, tally)| HistoryItem { row, weight: 0.0, tally }));
        Ok(())
    }

    /// Adds events that are sorted by item and then by time, and appends to `newly_chosen` the items that the history had
    /// no choice of, with their strengths. An event that is no later than the history's own with that item is known already.
    pub fn add(
        &mut self,
        events: impl ExactSizeIterator<Item = Event>,
        clock: Clock,
        newly_chosen: &mut Vec<Hit>,
    ) -> Result<()> {
        if events.len() == 0 {
            return Ok(());
        }
        let items = &mut self.items;
        items.sort_unstable_by_key(|item| item.row);
        let stored_count = items.len();
        items.try_reserve(events.len())?;
        newly_chosen.try_reserve(events.len())?;
        let mut events = events.peekable();
        while let Some(&Event { item: row, .. }) = events.peek() {
            let stored = items[..stored_count].binary_search_by_key(&row, |item| item.row).ok();
            let known_until = stored.filter(|_| clock.has_times()).map(|at| items[at].tally.time);
            let at = stored.unwrap_or_else(|| {
                items.push(HistoryItem { row, weight: 0.0, tally: Tally::default() });
                items.len() - 1
            });
            let tally = &mut items[at].tally;
            let was_chosen = tally.is_chosen();
            while let Some(event) = events.next_if(|event| event.item == row) {
                if Some(event.time) > known_until {
                    tally.add(event.time, event.strength, clock);
                }
            }
            if tally.is_chosen() && !was_chosen {
                newly_chosen.push(Hit { row, score: tally.strength });
            }
        }
        items.sort_unstable_by_key(|item| (item.tally.time, item.row));
        Ok(())
    }

    #[inline]
    pub fn chosen(&self) -> impl DoubleEndedIterator<Item = &HistoryItem> + Clone {
        self.items.iter().filter(|item| item.tally.is_chosen())
    }

    /// How many of its `count` links a chosen item uses, strongest first. A faded item's weak links would hardly move a
    /// score, and they are most of the work of a long history.
    #[inline]
    pub fn links_used(&self, item: &HistoryItem, count: usize) -> usize {
        let faded_to = item.weight / (item.tally.strength * self.latest_share);
        ((count as f32 * faded_to.sqrt()).round() as usize).max(FEWEST_LINKS).min(count)
    }

    /// Visits each item from the latest on, with the number of chosen items after it. Those of one time share their mean.
    #[inline]
    pub fn for_each_place(&mut self, mut visit: impl FnMut(&mut HistoryItem, f32)) {
        let mut later = 0;
        for same_time in self.items.chunk_by_mut(|a, b| a.tally.time == b.tally.time).rev() {
            let count = same_time.iter().filter(|item| item.tally.is_chosen()).count();
            let place = later as f32 + count.saturating_sub(1) as f32 / 2.0;
            for item in same_time {
                visit(item, place);
            }
            later += count;
        }
    }
}

/// The mean directions of a history's latest items, at length one.
#[derive(Debug, Default)]
pub struct Directions {
    /// By their weights.
    pub lately: Vec<f32>,
    /// By their strengths alone.
    pub overall: Vec<f32>,
}

impl Directions {
    pub fn set<'a>(&mut self, history: &WeightedHistory, width: usize, vector_of: impl Fn(u32) -> &'a [f32]) {
        for direction in [&mut self.lately, &mut self.overall] {
            direction.clear();
            direction.resize(width, 0.0);
        }
        for item in history.chosen().rev().take(TURNING_ITEMS) {
            let vector = vector_of(item.row);
            let length = float::score(vector, vector).sqrt();
            if length.is_normal() {
                float::accumulate(&mut self.lately, item.weight / length, vector);
                float::accumulate(&mut self.overall, item.tally.strength / length, vector);
            }
        }
        float::normalize(&mut self.lately);
        float::normalize(&mut self.overall);
    }
}

impl Recency {
    /// Sets the history's weights and its scale.
    #[inline]
    pub fn weigh(&self, history: &mut WeightedHistory, clock: Clock) {
        let latest = history.chosen().next_back().map_or(0, |item| item.tally.time);
        let mut total = 0.0;
        let mut latest_share: f32 = 0.0;
        history.for_each_place(|item, later| {
            let by_time = 1.0 + self.time_rate * clock.between(item.tally.time, latest);
            let share = self.by_place(1.0 + later) / by_time;
            item.weight = item.tally.strength * share;
            total += item.weight * share;
            if item.tally.is_chosen() {
                latest_share = latest_share.max(share);
            }
        });
        history.latest_share = latest_share;
        history.scale = if total > 0.0 { f32::sqrt(total).recip() } else { 1.0 };
    }

    /// The powers that training chooses from need no logarithm.
    #[inline]
    fn by_place(&self, place: f32) -> f32 {
        match self.place_power {
            0.0 => 1.0,
            0.5 => place.sqrt().recip(),
            1.0 => place.recip(),
            power => float::exp(-power * float::ln(place)),
        }
    }

    pub fn turns_vectors(&self) -> bool {
        self.lately != 0.0 || self.overall != 0.0
    }

    fn learned_share(&self) -> f32 {
        1.0 - self.lately - self.overall
    }

    /// From what was learned of a user, to the vector that is served.
    pub fn turn(&self, vector: &mut [f32], directions: &Directions) {
        float::scale(vector, self.learned_share());
        float::accumulate(vector, self.lately, &directions.lately);
        float::accumulate(vector, self.overall, &directions.overall);
    }

    /// The inverse of [`Self::turn`], given that what was learned has length one or zero.
    pub fn turn_back(&self, vector: &mut [f32], directions: &Directions) {
        float::accumulate(vector, -self.lately, &directions.lately);
        float::accumulate(vector, -self.overall, &directions.overall);
        float::normalize(vector);
        float::scale(vector, self.learned_share().signum());
    }
}

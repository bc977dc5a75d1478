//! How much each item is chosen, as of the latest event that a model knows.

use super::{
    activity::{Activity, HALF_LIVES, SELLING_NOW},
    forecaster::Forecaster,
    popularity::{Forecasts, Popularity},
};
use crate::{
    Result,
    base::{
        memory,
        paged::{PAGE, Paged},
    },
    data::clock::Clock,
};
use rayon::prelude::*;

/// Up to this many trained items, an update forecasts all of them again, in a millisecond or two.
const FORECAST_AT_ONCE: usize = 100_000;
/// In a larger catalog, the pages of items take turns, and each is forecast again this often in a window.
const TURNS_PER_WINDOW: i64 = 32;
/// Fewer take less time than handing them to another thread.
const PAGES_PER_TASK: usize = 128;

#[derive(Debug, Default)]
pub struct Demand {
    pub clock: Clock,
    /// By row; empty unless the model has a forecaster or scores repeats.
    pub activity: Paged<Activity>,
    pub popularity: Popularity,
    /// Whether choices have come since training.
    pub has_moved: bool,
    /// For each page of `activity`, its items' users that are selling now.
    recent_users: Vec<f32>,
}

/// What a model's training has fixed about its forecasts.
#[derive(Clone, Copy)]
pub struct Forecasting<'a> {
    pub forecaster: Option<&'a Forecaster>,
    pub trained_items: usize,
    /// The end of the log that it was trained on.
    pub trained_until: i64,
}

impl Forecasting<'_> {
    /// The moment that a page's forecasts are made at: its latest turn. That depends on the clock alone, and so not on
    /// how events were cut into updates.
    fn clock_of_page(&self, page: usize, clock: Clock) -> Clock {
        let pages = self.trained_items / PAGE;
        if self.trained_items <= FORECAST_AT_ONCE || page >= pages {
            return clock;
        }
        let period = (clock.window / TURNS_PER_WINDOW).max(1);
        let first_turn = (period as f64 * page as f64 / pages as f64) as i64;
        let since_turn = clock.now.wrapping_sub(first_turn).rem_euclid(period);
        Clock { now: clock.now.saturating_sub(since_turn).max(self.trained_until), ..clock }
    }
}

impl Demand {
    /// `counts` are each item's users. What has not changed since `earlier` is copied from it.
    pub fn new(
        clock: Clock,
        activity: Paged<Activity>,
        counts: Vec<u32>,
        forecasting: Forecasting,
        earlier: Option<&Self>,
    ) -> Result<Self> {
        let mut demand = Self { clock, activity, ..Self::default() };
        let forecasts = match forecasting.forecaster {
            Some(forecaster) => {
                demand.forecast(forecaster, counts.len(), forecasting, earlier.unwrap_or(&Self::default()))?
            }
            None => Forecasts::default(),
        };
        demand.popularity = Popularity::new(counts, forecasts)?;
        Ok(demand)
    }

    fn forecast(
        &mut self,
        forecaster: &Forecaster,
        items: usize,
        forecasting: Forecasting,
        earlier: &Self,
    ) -> Result<Forecasts> {
        let mut odds = memory::extended(&earlier.popularity.forecasts.odds, items)?;
        self.recent_users = memory::extended(&earlier.recent_users, items.div_ceil(PAGE))?;
        let pages = odds.par_chunks_mut(PAGE).zip(&mut self.recent_users).enumerate();
        pages.with_min_len(PAGES_PER_TASK).for_each(|(number, (odds, recent_users))| {
            let Some(page) = self.activity.page(number) else { return };
            let clock = forecasting.clock_of_page(number, self.clock);
            let is_unchanged = earlier.activity.page(number).is_some_and(|before| std::ptr::eq(before, page));
            if !is_unchanged || clock != forecasting.clock_of_page(number, earlier.clock) {
                *recent_users = forecaster.set_odds(page, clock, odds);
            }
        });

        // The network gives each item's share. Together they get as many users as a recent window had.
        let recent_users: f64 = self.recent_users.iter().copied().map(f64::from).sum();
        let per_window = recent_users * f64::from(std::f32::consts::LN_2 / HALF_LIVES[SELLING_NOW]);
        Ok(Forecasts { odds, users: per_window.max(1.0) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::log::{Choice, Event};

    const ITEMS: usize = FORECAST_AT_ONCE + 1000;
    const WINDOW: i64 = 3200;

    fn choose(activity: &mut Activity, time: i64) {
        let event = Event { time, item: 0, strength: 1.0 };
        activity.add(Choice { user: 0, event, is_first: true }, Clock { now: time, window: WINDOW });
    }

    #[test]
    fn a_large_catalog_is_forecast_in_turns_with_the_same_result_as_at_once() {
        let forecaster = Forecaster::default();
        let forecasting = Forecasting { forecaster: Some(&forecaster), trained_items: ITEMS, trained_until: 0 };
        let demand_at = |now, activity: &Paged<Activity>, earlier: Option<&Demand>| {
            Demand::new(Clock { now, window: WINDOW }, activity.clone(), vec![1; ITEMS], forecasting, earlier).unwrap()
        };
        let mut once_chosen = Activity::default();
        choose(&mut once_chosen, 0);
        let mut activity = Paged::from_slice(&vec![once_chosen; ITEMS]).unwrap();
        let first = demand_at(0, &activity, None);

        let mut latest = demand_at(0, &activity, None);
        for now in [10, 20, 75, 400, 410] {
            choose(activity.get_mut(now as u32 * 200).unwrap(), now);
            latest = demand_at(now, &activity, Some(&latest));
            assert!(latest.popularity.forecasts.odds == demand_at(now, &activity, None).popularity.forecasts.odds);
        }

        let faded = latest.popularity.forecasts.odds.iter().zip(&first.popularity.forecasts.odds);
        assert_eq!(faded.filter(|(now, before)| now < before).count(), ITEMS - 5);
    }
}

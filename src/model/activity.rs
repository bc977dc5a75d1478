//! How much each item has been chosen, and how lately.

use crate::{
    Result,
    base::memory,
    data::{
        clock::{self, Clock},
        log::{Choice, Log},
    },
};
use bytemuck::{Pod, Zeroable};

/// In windows. Each is four times the last, from a burst to a season.
pub const HALF_LIVES: [f32; 5] = [1.0 / 32.0, 1.0 / 8.0, 0.5, 2.0, 8.0];
/// The position in [`HALF_LIVES`] that stands for what is selling now.
pub const SELLING_NOW: usize = 2;

/// The choices of one item, summed up.
#[derive(Debug, Clone, Copy, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Activity {
    pub first_time: i64,
    pub last_time: i64,
    pub users: u32,
    pub choices: u32,
    /// As of `last_time`: the users, each fading by a half-life since their first choice.
    recent_users: [f32; HALF_LIVES.len()],
    /// As of `last_time`: the strengths of all choices, fading by the half-life of [`SELLING_NOW`].
    recent_choices: f32,
}

/// The activity of `N` items as of one moment, with a lane for each.
pub struct ActivityByLane<const N: usize> {
    pub recent_users: [[f32; N]; HALF_LIVES.len()],
    pub recent_choices: [f32; N],
    pub users: [f32; N],
    /// The windows since the first choice, and since the last.
    pub age: [f32; N],
    pub idle: [f32; N],
}

#[inline(always)]
fn fade<const N: usize>(values: &mut [f32; N], ages: &[f32; N], half_life: f32) {
    for lane in 0..N {
        values[lane] *= clock::decay(ages[lane], half_life);
    }
}

impl Activity {
    /// By item.
    pub fn of(log: &Log) -> Result<Vec<Self>> {
        let mut all = memory::zeroed::<Self>(log.item_count)?;
        log.for_each_choice(|choice| all[choice.event.item as usize].add(choice, log.clock))?;
        Ok(all)
    }

    /// Choices may come in any order.
    #[inline]
    pub fn add(&mut self, choice: Choice, clock: Clock) {
        let time = choice.event.time;
        if self.choices == 0 {
            self.first_time = time;
            self.last_time = time;
        }
        let clock = Clock { now: self.last_time.max(time), ..clock };
        let left = HALF_LIVES.map(|half_life| clock::decay(clock.age(time), half_life));
        self.recent_users = self.recent_users(clock);
        self.recent_choices = self.recent_choices(clock) + choice.event.strength * left[SELLING_NOW];
        if choice.is_first {
            for (recent, left) in self.recent_users.iter_mut().zip(left) {
                *recent += left;
            }
            self.users += 1;
        }
        self.choices = self.choices.saturating_add(1);
        self.first_time = self.first_time.min(time);
        self.last_time = clock.now;
    }

    /// As of the clock's end.
    #[inline(always)]
    pub fn by_lane<const N: usize>(items: &[Self; N], clock: Clock) -> ActivityByLane<N> {
        let zeros = [0.0; N];
        let mut all = ActivityByLane {
            recent_users: [zeros; HALF_LIVES.len()],
            recent_choices: zeros,
            users: zeros,
            age: zeros,
            idle: zeros,
        };
        for (lane, item) in items.iter().enumerate() {
            for (lanes, &users) in all.recent_users.iter_mut().zip(&item.recent_users) {
                lanes[lane] = users;
            }
            all.recent_choices[lane] = item.recent_choices;
            all.users[lane] = item.users as f32;
            all.age[lane] = clock.age(item.first_time);
            all.idle[lane] = clock.age(item.last_time);
        }
        for (users, half_life) in all.recent_users.iter_mut().zip(HALF_LIVES) {
            fade(users, &all.idle, half_life);
        }
        fade(&mut all.recent_choices, &all.idle, HALF_LIVES[SELLING_NOW]);
        all
    }

    /// Takes back that a choice at `time` was its user's first. It still counts as a choice.
    pub fn forget_first_choice(&mut self, time: i64, clock: Clock) {
        let age = clock.between(time, self.last_time);
        for (recent, half_life) in self.recent_users.iter_mut().zip(HALF_LIVES) {
            *recent = (*recent - clock::decay(age, half_life)).max(0.0);
        }
        self.users = self.users.saturating_sub(1);
    }

    /// As of the clock's end, for each of [`HALF_LIVES`].
    #[inline]
    pub fn recent_users(&self, clock: Clock) -> [f32; HALF_LIVES.len()] {
        let idle = clock.age(self.last_time);
        std::array::from_fn(|at| self.recent_users[at] * clock::decay(idle, HALF_LIVES[at]))
    }

    /// As of the clock's end.
    #[inline]
    pub fn recent_choices(&self, clock: Clock) -> f32 {
        self.recent_choices * clock::decay(clock.age(self.last_time), HALF_LIVES[SELLING_NOW])
    }
}

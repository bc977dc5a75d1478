//! Time, measured in windows: the log's own unit, which is hours for a feed and weeks for a shop.

use crate::kernels::float;
use serde::{Deserialize, Serialize};

/// Where a log ends, and how fast it moves. The default belongs to a log without times, whose events are all at zero.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Clock {
    /// The time of the latest event, in microseconds since 1970.
    pub now: i64,
    /// How far ahead a ranking should hold, in microseconds.
    pub window: i64,
}

impl Clock {
    pub fn has_times(self) -> bool {
        self.window > 0
    }

    /// The windows that pass from one time to another, or zero if the other is earlier.
    #[inline]
    pub fn between(self, earlier: i64, later: i64) -> f32 {
        later.saturating_sub(earlier).max(0) as f32 / self.window.max(1) as f32
    }

    #[inline]
    pub fn age(self, time: i64) -> f32 {
        self.between(time, self.now)
    }
}

/// What is left of one after `age`, if half of it goes in each `half_life`.
#[inline(always)]
pub fn decay(age: f32, half_life: f32) -> f32 {
    float::exp(-std::f32::consts::LN_2 * age / half_life)
}

/// What a count since 1970 counts.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TimeUnit {
    Seconds,
    Milliseconds,
    Microseconds,
    Nanoseconds,
}

impl TimeUnit {
    /// Every date from 1973 to 5138 is between 1e8 and 1e11 seconds, so the ranges of the four units don't overlap.
    #[inline]
    pub fn of(count: i64) -> Self {
        match count.unsigned_abs() {
            ..100_000_000_000 => Self::Seconds,
            100_000_000_000..100_000_000_000_000 => Self::Milliseconds,
            100_000_000_000_000..100_000_000_000_000_000 => Self::Microseconds,
            _ => Self::Nanoseconds,
        }
    }

    /// One unit for all, so that they keep their order. The median decides, which a few wrong times can't move.
    pub fn of_all(counts: &[i64]) -> Self {
        let mut votes = [0; 4];
        for &count in counts {
            votes[Self::of(count) as usize] += 1;
        }
        let mut so_far = 0;
        for unit in [Self::Seconds, Self::Milliseconds, Self::Microseconds] {
            so_far += votes[unit as usize];
            if 2 * so_far > counts.len() {
                return unit;
            }
        }
        Self::Nanoseconds
    }

    #[inline]
    pub fn to_microseconds(self, count: i64) -> i64 {
        match self {
            Self::Seconds => count.saturating_mul(1_000_000),
            Self::Milliseconds => count.saturating_mul(1000),
            Self::Microseconds => count,
            Self::Nanoseconds => count / 1000,
        }
    }
}

/// Such as "2024-12-31 23:59", in UTC.
pub fn date(time: i64) -> String {
    let Ok(timestamp) = jiff::Timestamp::from_microsecond(time) else { return time.to_string() };
    let civil = jiff::tz::TimeZone::UTC.to_datetime(timestamp);
    format!("{:04}-{:02}-{:02} {:02}:{:02}", civil.year(), civil.month(), civil.day(), civil.hour(), civil.minute())
}

/// Such as "2.5 days".
pub fn duration(microseconds: i64) -> String {
    let seconds = microseconds as f64 / 1e6;
    let units = [("days", 86_400.0), ("hours", 3600.0), ("minutes", 60.0)];
    let (name, size) = units.into_iter().find(|&(_, size)| seconds >= 2.0 * size).unwrap_or(("seconds", 1.0));
    format!("{:.1} {name}", seconds / size)
}

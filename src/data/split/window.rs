//! Choosing a log's window, and how many of the latest ones to validate on.

use crate::{
    Result,
    base::memory,
    data::{cleaning::RawEvent, clock::Clock},
};

/// A window is at most as long as this share of the latest choices took.
const LARGEST_SHARE: f64 = 0.05;
/// It is at least as long as this share took, even if items last no longer than a moment.
const SMALLEST_SHARE: f64 = 0.002;
/// The items' ages are judged on this share of the latest choices, so that the log's start doesn't cut them short.
const SHARE_FOR_AGES: f64 = 0.2;
/// A window ends before items are older than in this share of choices. In a longer one, about half of what users
/// choose didn't exist when it began.
const AGE_QUANTILE: f64 = 2.0 / 3.0;

/// Windows are held out until this many users have come back in them, which settles some twenty weights.
const WANTED_RETURNS: usize = 1500;
/// Windows after the first hold no more than this share of the choices together, so that most are left to learn from.
const MOST_HELD_OUT: f64 = 0.2;
/// Each window's links and item vectors are in memory at once, which these two bound.
const MOST_WINDOWS: usize = 16;
const MOST_ITEMS_IN_ALL_WINDOWS: usize = 300_000;

fn quantile(values: &mut [i64], share: f64) -> i64 {
    let at = ((values.len() - 1) as f64 * share) as usize;
    *values.select_nth_unstable(at).1
}

/// The clock of a log that has times.
pub fn clock(events: &[RawEvent], item_count: usize) -> Result<Clock> {
    let choices = || events.iter().filter(|event| event.is_choice);
    let mut times = memory::with_capacity(events.len())?;
    let mut first_times = memory::collect(std::iter::repeat_n(i64::MAX, item_count))?;
    for event in choices() {
        times.push(event.time);
        first_times[event.item as usize] = first_times[event.item as usize].min(event.time);
    }
    let now = quantile(&mut times, 1.0);
    let mut span_of = |share: f64| now.saturating_sub(quantile(&mut times, 1.0 - share));
    let longest = span_of(LARGEST_SHARE);
    let shortest = span_of(SMALLEST_SHARE);
    let first_judged = now.saturating_sub(span_of(SHARE_FOR_AGES));
    // Times may be whole days, so a window must reach back to the previous one.
    let previous = times.iter().copied().filter(|&time| time < now).max();
    let resolution = previous.map_or(1, |previous| now.saturating_sub(previous));

    let judged = choices().filter(|event| event.time >= first_judged);
    times.clear();
    times.extend(judged.map(|event| event.time.saturating_sub(first_times[event.item as usize])));
    let lifetime = quantile(&mut times, AGE_QUANTILE);
    Ok(Clock { now, window: lifetime.clamp(shortest, longest).max(resolution) })
}

/// How many windows before the clock's end an event is, counting from zero.
pub fn windows_back(clock: Clock, time: i64) -> usize {
    (clock.now.saturating_sub(time).max(0) / clock.window) as usize
}

/// The latest windows that are held out.
#[derive(Debug, Clone, Copy, Default)]
pub struct HeldOutWindows {
    pub count: usize,
    /// Their users who had chosen something before, counted once in each window.
    pub returns: usize,
}

/// Events after the clock's end are left aside.
pub fn choose(events: &[RawEvent], clock: Clock, item_count: usize) -> HeldOutWindows {
    let mut choices = [0; MOST_WINDOWS];
    let mut returns = [0; MOST_WINDOWS];
    let mut total = 0;
    for history in events.chunk_by(|a, b| a.user == b.user) {
        let mut previous = None;
        for event in history.iter().filter(|event| event.is_choice && event.time <= clock.now) {
            let back = windows_back(clock, event.time);
            if back < MOST_WINDOWS {
                choices[back] += 1;
                returns[back] += usize::from(previous.is_some_and(|previous| previous != back));
            }
            previous = Some(back);
            total += 1;
        }
    }

    let most_windows = (MOST_ITEMS_IN_ALL_WINDOWS / item_count).clamp(1, MOST_WINDOWS);
    let mut chosen = HeldOutWindows::default();
    let mut held_out = 0;
    while chosen.count < most_windows && chosen.returns < WANTED_RETURNS {
        held_out += choices[chosen.count];
        // Coarse times can put much of the log into the first window, which still beats a random split up to half.
        let most = if chosen.count == 0 { 0.5 } else { MOST_HELD_OUT };
        if held_out as f64 > most * total as f64 {
            break;
        }
        chosen.returns += returns[chosen.count];
        chosen.count += 1;
    }
    chosen
}

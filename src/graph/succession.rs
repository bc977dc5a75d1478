//! Items that users turn to after another.

use super::sparse::{self, Accumulator};
use crate::{
    Result,
    base::{job::Job, lists::Lists, memory},
    data::log::{Choice, Log},
    search::Hit,
};
use xxhash_rust::xxh3::xxh3_64;

/// An item follows the choices up to this many before it. Beyond, a pair says no more than sharing a user does.
const REACH: usize = 10;
/// As for co-occurrence, a follower is ranked over its number of users to this power.
const DISCOUNT: f32 = 0.25;

/// Each item's `keep` most frequent followers, scored by the log of one plus their count. In the count, a follower that
/// is d choices on is 1 / √d, and half of that if both are of one time and so in no known order.
pub fn followers(log: &Log, user_counts: &[u32], keep: usize, job: &Job) -> Result<Lists<Hit>> {
    let sequence = in_order(log)?;
    let places = Lists::group(log.item_count, (0u32..).zip(&sequence).map(|(at, choice)| (choice.event.item, at)))?;
    let factors = memory::collect(user_counts.iter().map(|&count| (count.max(1) as f32).powf(-DISCOUNT)))?;
    let nearness: [f32; REACH] = std::array::from_fn(|between| (1.0 + between as f32).sqrt().recip());

    let strongest = |sums: &mut Accumulator, item: usize, links: &mut Vec<Hit>| {
        for &place in places.get(item) {
            let (before, from_own) = sequence.split_at(place as usize);
            let own = from_own[0];
            let is_same_user = |other: &&Choice| other.user == own.user;
            let is_same_time = |other: &&Choice| other.event.time == own.event.time;
            let later = from_own[1..].iter().take_while(is_same_user).zip(nearness);
            let tied = before.iter().rev().take_while(is_same_user).take_while(is_same_time).zip(nearness);
            for (other, nearness) in later.chain(tied) {
                let share = if is_same_time(&other) { 0.5 } else { 1.0 };
                sums.add(other.event.item, share * nearness * own.event.strength.min(other.event.strength));
            }
        }
        sums.drain_into(links);
        links.retain(|link| link.row as usize != item);
        sparse::keep_best_by(links, keep, &factors);
        for link in links {
            link.score = link.score.ln_1p();
        }
        job.check()
    };
    sparse::build_rows(log.item_count, || Accumulator::new(log.item_count), strongest)
}

/// The choices, user by user. Those of one time are shuffled, so that the items' rows don't decide which are near.
fn in_order(log: &Log) -> Result<Vec<Choice>> {
    let mut sequence = memory::with_capacity(log.events.values().len())?;
    log.for_each_choice(|choice| sequence.push(choice))?;
    for tied in sequence.chunk_by_mut(|a, b| a.user == b.user && a.event.time == b.event.time) {
        tied.sort_by_key(|choice| xxh3_64(bytemuck::cast_slice(&[choice.user, choice.event.item])));
    }
    // A run of events with one item, such as a view, a cart and a purchase, is one step.
    sequence.dedup_by(|next, kept| {
        let is_same = next.user == kept.user && next.event.item == kept.event.item;
        if is_same {
            kept.event.strength = kept.event.strength.max(next.event.strength);
        }
        is_same
    });
    Ok(sequence)
}

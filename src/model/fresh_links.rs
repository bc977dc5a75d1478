//! Links between the items that users have chosen together since training.
//!
//! They stand in for training's `together`, `recent` and `follows` links, and take those links' fitted weights. They keep
//! counts instead of scores, because a score depends on both items' users, which every event may change.

use super::{placement::rarity, popularity::Popularity, record::Figures};
use crate::{data::assortment::ABSENT, kernels::float, search::Hit};

/// The links that an item keeps. Those after are mostly one user's.
pub const MOST_LINKS: usize = 12;
/// What an item's links are counted from: four for each of twelve users, and as many as [`Hit::sort`] is quickest for.
pub const MOST_COMPANIONS: usize = 48;
/// In training, a shared user counts as one over the root of their history's length. This is that for nine items.
const VOTE: f32 = 1.0 / 3.0;

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct FreshLink {
    row: u32,
    /// The votes of the users who chose both.
    together: f32,
    /// The log of one plus how often it came after the other item, where d choices on counts as 1 / √d.
    follows: f32,
}

/// One item's, strongest first.
#[derive(Debug, Default)]
pub struct FreshLinks {
    count: usize,
    links: [FreshLink; MOST_LINKS],
}

impl FreshLinks {
    #[inline]
    pub fn as_slice(&self) -> &[FreshLink] {
        &self.links[..self.count]
    }
}

/// `companions` has, for each of an item's users, the items that they chose before it and after it, nearest first.
/// There are no more than [`MOST_COMPANIONS`] in all.
pub fn strongest<'a>(companions: impl Iterator<Item = (&'a [u32], &'a [u32])>) -> FreshLinks {
    let mut rows = [ABSENT; MOST_COMPANIONS];
    let mut links = [FreshLink::default(); MOST_COMPANIONS];
    let mut count = 0;
    let mut add = |row: u32, follows: f32| {
        // Comparing with all at once takes a few SIMD instructions, and most companions are new.
        let is_known = rows.iter().fold(false, |so_far, &known| so_far | (known == row));
        let at = if is_known { rows.iter().position(|&known| known == row).unwrap_or(count) } else { count };
        count += usize::from(!is_known);
        rows[at] = row;
        links[at] = FreshLink { row, together: links[at].together + VOTE, follows: links[at].follows + follows };
    };
    for (before, after) in companions {
        for (distance, &row) in (1u8..).zip(after).filter(|&(_, &row)| row != ABSENT) {
            add(row, f32::from(distance).sqrt().recip());
        }
        for &row in before.iter().filter(|&&row| row != ABSENT) {
            add(row, 0.0);
        }
    }

    // Ties go by the order of the users, and not by the items' rows, which depend on what came first.
    let mut ranks = [Hit::default(); MOST_COMPANIONS];
    for (position, (rank, link)) in (0..).zip(ranks.iter_mut().zip(&links[..count])) {
        *rank = Hit { row: position, score: link.together + link.follows };
    }
    Hit::sort(&mut ranks[..count]);
    let mut best = FreshLinks { count: count.min(MOST_LINKS), ..FreshLinks::default() };
    for (kept, rank) in best.links.iter_mut().zip(&ranks[..count]) {
        let link = links[rank.row as usize];
        *kept = FreshLink { follows: float::ln(1.0 + link.follows), ..link };
    }
    best
}

/// The evidence's weights, by which ends of a link make it count for more when they have few users.
#[derive(Debug, Clone, Copy, Default)]
pub struct FreshLinkWeights {
    together_by_source: f32,
    together_by_both: f32,
    follows: f32,
    follows_by_halfway: f32,
    follows_by_both: f32,
}

impl FreshLinkWeights {
    /// Zeros for a model without evidence.
    pub fn of(evidence: &Figures) -> Self {
        let weight = |name| evidence.get(name).map_or(0.0, |&weight| weight as f32);
        Self {
            together_by_source: weight("together.rare_source"),
            // A `recent` link is divided by the root of its target's recent users, which is about that one's rarity.
            together_by_both: weight("together.rare_both") + weight("recent.rare_source"),
            follows: weight("follows"),
            follows_by_halfway: weight("follows.rare_halfway"),
            follows_by_both: weight("follows.rare_both"),
        }
    }

    /// Writes the positive scores of the `links` of `source` to the start of `scored`, and returns those.
    #[inline]
    pub fn score<'a>(
        &self,
        source: u32,
        links: &[FreshLink],
        popularity: &Popularity,
        scored: &'a mut [Hit; MOST_LINKS],
    ) -> &'a [Hit] {
        // Each step is done for all links at once, in SIMD registers.
        let of_source = rarity(popularity.users(source));
        let mut users = [0; MOST_LINKS];
        for (users, link) in users.iter_mut().zip(links) {
            *users = popularity.users(link.row);
        }
        let of_both = users.map(|users| of_source * rarity(users));
        let together = of_both.map(|both| self.together_by_source * of_source + self.together_by_both * both);
        let follows =
            of_both.map(|both| self.follows + self.follows_by_halfway * both.sqrt() + self.follows_by_both * both);

        let mut count = 0;
        for (at, link) in links.iter().enumerate() {
            scored[count] = Hit { row: link.row, score: link.together * together[at] + link.follows * follows[at] };
            count += usize::from(scored[count].score > 0.0);
        }
        &scored[..count]
    }
}

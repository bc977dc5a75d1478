//! Links between the items that users have chosen together since training.
//!
//! They stand in for training's `together`, `recent` and `follows` links, and take those links' fitted weights. They keep
//! counts instead of scores, because a score depends on both items' users, which every event may change.

use super::{placement::rarity, popularity::Popularity, record::Figures};
use crate::{data::assortment::ABSENT, search::Hit};

/// The links that an item keeps. Those after are mostly one user's.
pub const MOST_LINKS: usize = 16;
/// In training, a shared user counts as one over the root of their history's length. This is that for nine items.
const VOTE: f32 = 1.0 / 3.0;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct FreshLink {
    row: u32,
    /// The votes of the users who chose both.
    together: f32,
    /// The log of one plus how often it came after the other item, where d choices on counts as 1 / √d.
    follows: f32,
}

/// `companions` has, for each of an item's users, the items that they chose before it and after it, nearest first.
pub fn strongest<'a>(companions: impl Iterator<Item = (&'a [u32], &'a [u32])>) -> Vec<FreshLink> {
    let mut links: Vec<FreshLink> = Vec::new();
    for (before, after) in companions {
        let later = (1u8..).zip(after).map(|(distance, &row)| (row, f32::from(distance).sqrt().recip()));
        let earlier = before.iter().map(|&row| (row, 0.0));
        for (row, follows) in later.chain(earlier).filter(|&(row, _)| row != ABSENT) {
            match links.iter_mut().find(|link| link.row == row) {
                Some(link) => {
                    link.together += VOTE;
                    link.follows += follows;
                }
                None => links.push(FreshLink { row, together: VOTE, follows }),
            }
        }
    }
    // The sort is stable, so ties go by the order of the users, and not by rows, which depend on what came first.
    links.sort_by(|a, b| (b.together + b.follows).total_cmp(&(a.together + a.follows)));
    links.truncate(MOST_LINKS);
    links.shrink_to_fit();
    for link in &mut links {
        link.follows = link.follows.ln_1p();
    }
    links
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
        let of_source = rarity(popularity.users(source));
        let mut count = 0;
        for link in links {
            let of_both = of_source * rarity(popularity.users(link.row));
            let together = self.together_by_source * of_source + self.together_by_both * of_both;
            let follows = self.follows + self.follows_by_halfway * of_both.sqrt() + self.follows_by_both * of_both;
            scored[count] = Hit { row: link.row, score: link.together * together + link.follows * follows };
            count += usize::from(scored[count].score > 0.0);
        }
        &scored[..count]
    }
}

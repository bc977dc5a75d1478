//! How much an event says about its user's taste, given its kind and its amount.

use crate::{Id, base::settings::Settings, kernels::float};
use serde::{Deserialize, Serialize};
use std::{collections::BTreeMap, ops::RangeInclusive};

/// The strength of an event that takes back the user's earlier ones with the item. Any below zero does.
pub const TAKES_BACK: f32 = -1.0;
/// What is learned stays in this range, so that one wholesale order can't outweigh the rest of a history.
pub const LEARNED_RANGE: RangeInclusive<f32> = 0.05..=20.0;

/// A kind whose name has one of these words takes back.
const WORDS_THAT_TAKE_BACK: [&str; 14] = [
    "dislike",
    "disliked",
    "downvote",
    "thumbsdown",
    "hide",
    "notinterested",
    "return",
    "returned",
    "refund",
    "refunded",
    "cancel",
    "canceled",
    "cancelled",
    "cancellation",
];
/// A kind whose name has one of these is no choice, but leaves earlier ones standing: a cart is emptied after a purchase too.
const WORDS_OF_NO_CHOICE: [&str; 9] =
    ["impression", "skip", "skipped", "remove", "removed", "removefromcart", "unlike", "unfollow", "unsubscribe"];

/// A strength is 1 for a typical choice, 0 for an item that was seen but not chosen, and below 0 for taking back.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Strengths {
    /// By the kind's name in lower case.
    pub kinds: BTreeMap<String, f32>,
    /// An amount counts as its ratio to the typical one, to this power.
    pub amount_power: f32,
    pub typical_amount: f32,
}

impl Strengths {
    /// Those that the options set, before anything is learned.
    pub fn given(settings: &Settings) -> Self {
        Self {
            kinds: settings.strengths.iter().map(|(name, &value)| (name.to_ascii_lowercase(), value)).collect(),
            amount_power: settings.amount_power.0.unwrap_or(0.0),
            typical_amount: 1.0,
        }
    }

    /// A kind that is neither set nor learned goes by its name.
    pub fn of_kind(&self, kind: Id) -> f32 {
        kind.with_bytes(|name| {
            let known = self.kinds.iter().find(|(known, _)| known.as_bytes().eq_ignore_ascii_case(name));
            known.map_or_else(|| strength_by_name(name), |(_, &strength)| strength)
        })
    }

    /// `amount` is NaN if it is unknown.
    #[inline]
    pub fn with_amount(&self, of_kind: f32, amount: f32) -> f32 {
        if of_kind < 0.0 || amount < 0.0 {
            return TAKES_BACK;
        }
        if amount == 0.0 {
            return 0.0;
        }
        if amount.is_nan() || self.amount_power == 0.0 {
            return of_kind;
        }
        let factor = float::exp(self.amount_power * float::ln(amount / self.typical_amount));
        of_kind * factor.clamp(*LEARNED_RANGE.start(), *LEARNED_RANGE.end())
    }
}

fn strength_by_name(name: &[u8]) -> f32 {
    let own_words = name.split(|byte| !byte.is_ascii_alphabetic());
    let has = |word: &&str| {
        // "thumbs_down" matches as a whole, and "order_cancelled" by one of its words.
        let letters = own_words.clone().flatten().map(u8::to_ascii_lowercase);
        letters.eq(word.bytes()) || own_words.clone().any(|own| own.eq_ignore_ascii_case(word.as_bytes()))
    };
    let has_any = |words: &[&str]| words.iter().any(has);
    if has_any(&WORDS_THAT_TAKE_BACK) {
        TAKES_BACK
    } else if has_any(&WORDS_OF_NO_CHOICE) {
        0.0
    } else {
        1.0
    }
}

//! How much an item without interactions is shown, beside the trained items that it is like.

use crate::{Result, base::memory, data::assortment::ABSENT, kernels::float};
use serde::{Deserialize, Serialize};

/// This many new items may be nearest to the same trained one before they are a crowd. A product line often has a few.
const UNCROWDED: f32 = 3.0;

/// The weights in the score of such an item. Those of one are what its anchors alone would give it.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Exposure {
    /// Of its vector's product with the user's.
    pub taste: f32,
    /// Of the evidence of its links.
    pub links: f32,
    /// Of its anchors' bias. A copy of a best seller is seldom one itself.
    pub standing: f32,
    /// Of its [`crowding`].
    pub crowding: f32,
    pub constant: f32,
    /// Up to this many such items get all of that. More of them share what this many would get.
    pub room: f32,
}

impl Default for Exposure {
    fn default() -> Self {
        Self::USUAL
    }
}

impl Exposure {
    /// With a crowding of -1, a crowd would share the odds of a few items. But a user who wants one of its members hardly
    /// wants a whole list of them, so they must all fall below the other things that the user wants.
    pub const USUAL: Self =
        Self { taste: 1.0, links: 1.0, standing: 1.0, crowding: -3.0, constant: 0.0, room: f32::MAX };

    /// Keeps the items out of every list.
    pub const HIDDEN: Self =
        Self { taste: 1.0, links: 0.0, standing: 0.0, crowding: 0.0, constant: -100.0, room: f32::MAX };

    /// The bias of an item that is in no crowd. `unit` is what one in log-odds is in the model's scores.
    pub fn bias(&self, anchors_bias: f32, unit: f32) -> f32 {
        self.standing * anchors_bias + unit * self.constant
    }

    /// What being in a crowd, and one of `count` such items in all, adds to that.
    pub fn of_crowd(&self, crowding: f32, count: usize, unit: f32) -> f32 {
        unit * (self.crowding * crowding - self.dilution(count))
    }

    /// The log of how many times too many `count` items are.
    pub fn dilution(&self, count: usize) -> f32 {
        float::ln((count as f32 / self.room).max(1.0))
    }
}

/// For the items that training knew but nobody had chosen, and for those that are added later. The first may have been
/// on the shelves for years, and the second are new.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Exposures {
    pub unsold: Exposure,
    pub added: Exposure,
}

/// For each item, the log of how many times too many items share its nearest anchor. An anchor is one of
/// `trained_items`, or [`ABSENT`] for an item in no crowd. Any other value stands for having none, which is one crowd too.
pub fn crowding(nearest_anchors: &[u32], trained_items: usize) -> Result<Vec<f32>> {
    let crowd_of = |anchor: u32| (anchor != ABSENT).then(|| trained_items.min(anchor as usize));
    let mut sizes = memory::zeroed::<u32>(trained_items + 1)?;
    for crowd in nearest_anchors.iter().filter_map(|&anchor| crowd_of(anchor)) {
        sizes[crowd] += 1;
    }
    let size = |anchor: u32| crowd_of(anchor).map_or(0.0, |crowd| sizes[crowd] as f32);
    memory::collect(nearest_anchors.iter().map(|&anchor| float::ln((size(anchor) / UNCROWDED).max(1.0))))
}

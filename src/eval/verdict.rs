//! Whether a model may replace another.

use super::compare::Difference;
use crate::{Id, Model, base::settings::Settings};
use serde::Serialize;

/// With fewer users than this, the t interval of a measure that is mostly zeros can't be trusted.
const FEWEST_USERS: usize = 30;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub enum Verdict {
    #[serde(rename = "better")]
    Better,
    /// It may be a little better or a little worse, but not much worse.
    #[serde(rename = "not clearly different")]
    NotClearlyDifferent,
    #[serde(rename = "worse")]
    Worse,
    /// It lacks too many of the baseline's users or items.
    #[serde(rename = "incomplete")]
    Incomplete,
    /// The test doesn't rule out that it is much worse.
    #[serde(rename = "too little data")]
    TooLittleData,
}

/// How many of the baseline's users, or of its items, a model lacks.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub struct Lost {
    pub count: usize,
    pub of: usize,
}

impl Lost {
    pub(super) fn users(model: &Model, baseline: &Model) -> Self {
        let ids = (0..baseline.user_count() as u32).filter_map(|row| baseline.user_id(row));
        Self::among(ids, |id| model.user_row(id).is_some())
    }

    /// An item that either has had removed was let go on purpose.
    pub(super) fn items(model: &Model, baseline: &Model) -> Self {
        let on_offer = (0..baseline.item_count() as u32).filter(|&row| !baseline.is_removed(row));
        Self::among(on_offer.filter_map(|row| baseline.item_id(row)), |id| model.item_row(id).is_some())
    }

    fn among<'a>(ids: impl Iterator<Item = &'a [u8]>, is_kept: impl Fn(Id) -> bool) -> Self {
        let mut lost = Self { count: 0, of: 0 };
        for id in ids {
            lost.count += usize::from(!is_kept(Id::Bytes(id)));
            lost.of += 1;
        }
        lost
    }

    fn exceeds(self, share: f64) -> bool {
        self.count as f64 > share * self.of as f64
    }
}

impl Verdict {
    /// `known_users` are the test's users whom either model knows.
    pub(super) fn of(recall: &Difference, known_users: usize, lost: [Lost; 2], settings: &Settings) -> Self {
        let can_tell = known_users >= FEWEST_USERS && recall.model + recall.baseline > 0.0;
        if can_tell && recall.high < 0.0 {
            Self::Worse
        } else if lost.iter().any(|lost| lost.exceeds(settings.max_lost)) {
            Self::Incomplete
        } else if !can_tell || recall.low < -settings.max_drop * recall.baseline {
            Self::TooLittleData
        } else if recall.low > 0.0 {
            Self::Better
        } else {
            Self::NotClearlyDifferent
        }
    }

    pub fn may_ship(self) -> bool {
        matches!(self, Self::Better | Self::NotClearlyDifferent)
    }
}

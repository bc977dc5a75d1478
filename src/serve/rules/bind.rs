//! Rules as they apply to one model.

use super::Rules;
use crate::{
    Result,
    model::{artifact::Artifact, attributes::Version},
    search::{Boost, Cap, Hit, RowBits, Shaping, Walk},
};
use std::sync::Arc;

/// Up to this many boosted items, and one in this many of the catalog, are offered to each search. That costs less
/// than a scan which allows for a boost on every item.
const FEW_RAISED: usize = 48;
const ITEMS_PER_RAISED: usize = 2048;
/// A cap's capacity is counted up to here, which is more than a page holds.
const COUNTED_CAPACITY: usize = 128;

#[derive(Debug)]
pub struct BoundRules {
    attributes: Version,
    lineage_token: u64,
    /// `None` without conditions.
    pub passing: Option<Arc<RowBits>>,
    /// `None` without boosts and caps.
    pub shaping: Option<Arc<Shaping>>,
    /// The passing items that a boost raises, if they are few.
    pub raised_rows: Vec<u32>,
    /// At least the length of any list that the caps allow. A search for more would find no threshold.
    pub capacity: usize,
}

impl BoundRules {
    pub fn serves(&self, artifact: &Artifact) -> bool {
        self.attributes == artifact.attributes.version && self.lineage_token == artifact.last_token()
    }

    pub fn new(rules: &Rules, artifact: &Artifact) -> Result<Self> {
        let count = artifact.item_count();
        let meeting: Vec<Arc<RowBits>> =
            rules.conditions.iter().map(|condition| condition.rows(artifact)).collect::<Result<_>>()?;
        let passing = match &meeting[..] {
            [] => None,
            [only] => Some(only.clone()),
            _ => Some(Arc::new(RowBits::intersection(&meeting.iter().map(|rows| &**rows).collect::<Vec<_>>(), count)?)),
        };
        let passing_word = |at: usize| passing.as_ref().map_or(u64::MAX, |rows| rows.word(at));

        let mut shaping = Shaping::default();
        let unit = artifact.trained.record.score_unit();
        for &(ref condition, factor) in &rules.boosts {
            shaping.boosts.push(Boost { rows: condition.rows(artifact)?, factor, gain: unit * factor.ln() });
        }
        for &(ref groups, most) in &rules.caps {
            shaping.caps.push(Cap { groups: groups.of_rows(artifact)?, most });
        }

        let raising = || shaping.boosts.iter().filter(|boost| boost.factor > 1.0);
        let raised_word = |at: usize| raising().fold(0, |word, boost| word | boost.rows.word(at)) & passing_word(at);
        let few = FEW_RAISED + count / ITEMS_PER_RAISED;
        let mut raised_rows: Vec<u32> = RowBits::rows_in(count, raised_word).take(few + 1).collect();
        shaping.raised_are_offered = raised_rows.len() <= few;
        if !shaping.raised_are_offered {
            raised_rows = Vec::new();
        }

        let capacity = shaping.caps.chunks(1).map(|cap| capacity(cap, RowBits::rows_in(count, passing_word))).min();
        let shapes = !shaping.boosts.is_empty() || !shaping.caps.is_empty();
        Ok(Self {
            attributes: artifact.attributes.version,
            lineage_token: artifact.last_token(),
            passing,
            shaping: shapes.then(|| Arc::new(shaping)),
            raised_rows,
            capacity: capacity.unwrap_or(usize::MAX),
        })
    }
}

/// Under one cap, every order of the rows gives a list of the same length.
fn capacity(cap: &[Cap], rows: impl Iterator<Item = u32>) -> usize {
    let mut walk = Walk::default();
    let taken = rows.filter(|&row| walk.take(cap, Hit { row, score: 0.0 })).take(COUNTED_CAPACITY).count();
    if taken < COUNTED_CAPACITY { taken } else { usize::MAX }
}

//! A shop's rules for a list: conditions on attributes, caps and boosts.

mod bind;
mod condition;
mod evaluate;
mod groups;

pub(super) use bind::BoundRules;

use super::cache::Cache;
use crate::{IdList, Result, base::limits, ensure, model::artifact::Artifact};
use condition::Condition;
use groups::Groups;
use std::{ops::RangeInclusive, sync::Arc};

/// A factor beyond these already puts its items before, or after, all others.
const FACTORS: RangeInclusive<f32> = 1e-12..=1e12;
/// The most that all boosts together may multiply or divide by, which keeps a score finite and above zero.
const LARGEST_PRODUCT: f64 = 1e24;

/// Rules name attributes and items, so they serve any model. Threads may share them.
///
/// The first query to a model tests every item, and later ones reuse that. So keep the rules that are used again.
#[derive(Debug, Default)]
pub struct Rules {
    conditions: Vec<Condition>,
    caps: Vec<(Groups, u32)>,
    boosts: Vec<(Condition, f32)>,
    bound: Cache<BoundRules>,
}

impl Rules {
    pub fn new() -> Self {
        Self::default()
    }

    /// Only items that meet the condition are recommended: `price<15`, `brand=Acme|Zenith`, `colour!=red`, `in_stock`,
    /// `item=17|18`, or any of these after `not `. A missing value fails a comparison.
    pub fn require(&mut self, condition: &str) -> Result<&mut Self> {
        self.make_room()?;
        self.conditions.push(Condition::parse(condition)?);
        Ok(self)
    }

    /// A list has at most `most` items with the same value of an attribute. Items without a value aren't capped.
    pub fn max_per(&mut self, attribute: &str, most: usize) -> Result<&mut Self> {
        self.make_room()?;
        ensure!(most > 0, InvalidArgument, "the most items for each {attribute} is 0; it must be at least 1");
        self.caps.push((Groups::by(attribute.trim()), u32::try_from(most).unwrap_or(u32::MAX)));
        Ok(self)
    }

    /// Multiplies the odds of the items that meet a condition. A factor under one lowers them.
    pub fn boost(&mut self, condition: &str, factor: f32) -> Result<&mut Self> {
        self.add_boost(Condition::parse(condition)?, factor)
    }

    /// [`Self::boost`] for a list of items. Those that a model doesn't know are skipped.
    pub fn boost_items(&mut self, items: IdList, factor: f32) -> Result<&mut Self> {
        self.add_boost(Condition::of_items(items)?, factor)
    }

    fn add_boost(&mut self, condition: Condition, factor: f32) -> Result<&mut Self> {
        self.make_room()?;
        ensure!(
            FACTORS.contains(&factor),
            InvalidArgument,
            "a boost's factor is {factor}; it must be from {:e} to {:e}",
            FACTORS.start(),
            FACTORS.end()
        );
        let same_way = self.boosts.iter().map(|&(_, other)| other).filter(|&other| (other > 1.0) == (factor > 1.0));
        let product: f64 = same_way.chain([factor]).map(f64::from).product();
        let is_in_range = (LARGEST_PRODUCT.recip()..=LARGEST_PRODUCT).contains(&product);
        ensure!(
            is_in_range,
            Limit,
            "the boosts' factors together are {product:e}; the limit is {LARGEST_PRODUCT:e} either way"
        );
        self.boosts.push((condition, factor));
        Ok(self)
    }

    fn make_room(&mut self) -> Result<()> {
        let count = self.conditions.len() + self.caps.len() + self.boosts.len();
        ensure!(count < limits::RULES, Limit, "there are more than {} rules", limits::RULES);
        self.bound = Cache::default();
        Ok(())
    }

    pub(super) fn only_boosts(&self) -> bool {
        self.conditions.is_empty() && self.caps.is_empty()
    }

    #[inline]
    pub(super) fn bound_to(&self, artifact: &Artifact) -> Result<Arc<BoundRules>> {
        self.bound.get(|bound| bound.serves(artifact), || BoundRules::new(self, artifact))
    }
}

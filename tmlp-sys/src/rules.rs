//! Conditions on attributes, caps and boosts.

use crate::{
    error::{tmlp_error, tmlp_status},
    ffi::{In, Out},
    guard::guard,
    ids::tmlp_ids,
};
use std::ffi::c_char;
use tmlp::{Result, Rules};

/// A shop's rules for a list (docs/rules.md). They name attributes and items, so they serve any model. Queries may
/// share them while no call changes them. The first query to a model tests every item, and later ones reuse that.
pub struct tmlp_rules(pub(crate) Rules);

fn add_rule(
    rules: Out<tmlp_rules>,
    error: Out<Out<tmlp_error>>,
    add: impl FnOnce(&mut Rules) -> Result<&mut Rules>,
) -> tmlp_status {
    guard(error, || add(&mut rules.get("rules")?.0).map(drop))
}

#[unsafe(no_mangle)]
pub extern "C" fn tmlp_rules_new(out: Out<Out<tmlp_rules>>, error: Out<Out<tmlp_error>>) -> tmlp_status {
    guard(error, || out.create(|| Ok(tmlp_rules(Rules::new()))))
}

/// Only items that meet the condition are recommended: "price<15", "brand=Acme|Zenith", "colour!=red", "in_stock",
/// "item=17|18", or any of these after "not ". A missing value fails a comparison.
#[unsafe(no_mangle)]
pub extern "C" fn tmlp_rules_where(
    rules: Out<tmlp_rules>,
    condition: In<c_char>,
    error: Out<Out<tmlp_error>>,
) -> tmlp_status {
    add_rule(rules, error, |rules| rules.require(condition.text("condition")?))
}

/// A list has at most `most` items with the same value of an attribute. Items without a value aren't capped.
#[unsafe(no_mangle)]
pub extern "C" fn tmlp_rules_max_per(
    rules: Out<tmlp_rules>,
    attribute: In<c_char>,
    most: usize,
    error: Out<Out<tmlp_error>>,
) -> tmlp_status {
    add_rule(rules, error, |rules| rules.max_per(attribute.text("attribute")?, most))
}

/// Multiplies the odds of the items that meet a condition. A factor under one lowers them.
#[unsafe(no_mangle)]
pub extern "C" fn tmlp_rules_boost(
    rules: Out<tmlp_rules>,
    condition: In<c_char>,
    factor: f32,
    error: Out<Out<tmlp_error>>,
) -> tmlp_status {
    add_rule(rules, error, |rules| rules.boost(condition.text("condition")?, factor))
}

/// tmlp_rules_boost for a list of items. Those that a model doesn't know are skipped.
#[unsafe(no_mangle)]
pub extern "C" fn tmlp_rules_boost_items(
    rules: Out<tmlp_rules>,
    items: In<tmlp_ids>,
    factor: f32,
    error: Out<Out<tmlp_error>>,
) -> tmlp_status {
    add_rule(rules, error, |rules| rules.boost_items(items.list("items")?, factor))
}

#[unsafe(no_mangle)]
pub extern "C" fn tmlp_rules_free(rules: Out<tmlp_rules>) {
    rules.free();
}

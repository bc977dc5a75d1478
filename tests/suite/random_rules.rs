//! Random attributes and rules, with a plain implementation of what the rules mean. An item's id is also its row.

use crate::{common::*, products::*};
use rand::{RngExt, seq::IndexedRandom};
use std::collections::HashMap;
use tmlp::{Hit, IdList, Model, Rules, base::random::Random};
use xxhash_rust::xxh3::xxh3_64_with_seed;

/// A number below `count` that depends only on the item and the `purpose`.
fn draw(item: u64, purpose: u64, count: u64) -> u64 {
    xxh3_64_with_seed(&item.to_le_bytes(), purpose) % count
}

/// One of `count` values, or for one item in ten none.
fn value(item: u64, purpose: u64, count: u64) -> Option<u64> {
    (draw(item, purpose + 100, 10) > 0).then(|| draw(item, purpose, count))
}

fn price(item: u64) -> Option<u64> {
    value(item, 1, 1000)
}

fn brand(item: u64) -> Option<u64> {
    value(item, 2, 40)
}

/// Every item has one of three, so a cap on it makes a list shorter than it was asked to be.
fn aisle(item: u64) -> Option<u64> {
    Some(draw(item, 3, 3))
}

fn is_on_sale(item: u64) -> Option<bool> {
    value(item, 4, 2).map(|flag| flag == 1)
}

fn tags(item: u64) -> Vec<u64> {
    (0..draw(item, 5, 4)).map(|place| draw(item, 6 + place, 12)).collect()
}

/// The model with the attributes above.
pub fn with_attributes(model: &Model) -> Model {
    let spelled = |prefix: &str, value: Option<u64>| value.map(|value| format!("{prefix}{value}")).unwrap_or_default();
    let list = |item: u64| tags(item).iter().map(|tag| format!("t{tag}")).collect::<Vec<_>>().join("|");
    let catalog = catalog_of(
        0..model.item_count() as u64,
        &[
            ("price", &|item| spelled("", price(item))),
            ("brand", &|item| spelled("b", brand(item))),
            ("aisle", &|item| spelled("a", aisle(item))),
            ("sale", &|item| is_on_sale(item).map(|flag| flag.to_string()).unwrap_or_default()),
            ("tags", &list),
        ],
    );
    // In the smallest catalogs the cells wouldn't show it.
    let roles = options("column.price=number column.tags=labels column.sale=flag");
    model.add_catalog(&catalog, &[], &roles).unwrap()
}

struct Condition {
    text: String,
    holds: Box<dyn Fn(u64) -> bool + Sync>,
}

impl Condition {
    fn of(text: String, holds: impl Fn(u64) -> bool + Sync + 'static) -> Self {
        Self { text, holds: Box::new(holds) }
    }

    fn new(random: &mut Random) -> Self {
        let limit = *[1, 30, 500, 999].choose(random).unwrap();
        let [a, b] = [random.random_range(0..12), random.random_range(0..45)];
        let plain = match random.random_range(0..12) {
            0 => Self::of(format!("price<{limit}"), move |item| price(item).is_some_and(|price| price < limit)),
            1 => Self::of(format!("price <= {limit}"), move |item| price(item).is_some_and(|price| price <= limit)),
            2 => Self::of(format!("price>{limit}"), move |item| price(item).is_some_and(|price| price > limit)),
            3 => Self::of(format!("Price>={limit}"), move |item| price(item).is_some_and(|price| price >= limit)),
            4 => Self::of(format!("price!={a}|{b}"), move |item| {
                price(item).is_some_and(|price| price != a && price != b)
            }),
            5 => Self::of(format!("brand=b{a}|b{b}"), move |item| [Some(a), Some(b)].contains(&brand(item))),
            6 => Self::of(format!("brand!=b{b}"), move |item| brand(item).is_some_and(|brand| brand != b)),
            7 => Self::of(format!("tags=t{a}"), move |item| tags(item).contains(&a)),
            8 => Self::of(format!("tags!=t{a}|t{b}"), move |item| {
                !tags(item).is_empty() && tags(item).iter().all(|&tag| tag != a && tag != b)
            }),
            9 => Self::of("sale".into(), |item| is_on_sale(item) == Some(true)),
            10 => Self::of("sale=no".into(), |item| is_on_sale(item) == Some(false)),
            _ => Self::of(format!("item={a}|{b}"), move |item| item == a || item == b),
        };
        if random.random_bool(0.25) {
            Self::of(format!("not {}", plain.text), move |item| !(plain.holds)(item))
        } else {
            plain
        }
    }
}

struct Cap {
    group_of: fn(u64) -> Option<u64>,
    most: usize,
}

#[derive(Default)]
pub struct RandomRules {
    pub rules: Rules,
    conditions: Vec<Condition>,
    caps: Vec<Cap>,
    boosts: Vec<(Condition, f32)>,
}

impl RandomRules {
    pub fn new(model: &Model, random: &mut Random) -> Self {
        let mut made = Self::default();
        for _ in 0..*[0, 1, 1, 2].choose(random).unwrap() {
            let condition = Condition::new(random);
            made.rules.require(&condition.text).unwrap();
            made.conditions.push(condition);
        }
        for _ in 0..*[0, 1, 1, 2, 3].choose(random).unwrap() {
            let groupings = [("brand", brand as fn(u64) -> Option<u64>), ("aisle", aisle), ("price", price)];
            let (name, group_of) = *groupings.choose(random).unwrap();
            let most = *[1, 2, 9].choose(random).unwrap();
            made.rules.max_per(name, most).unwrap();
            made.caps.push(Cap { group_of, most });
        }
        for _ in 0..*[0, 1, 1, 3].choose(random).unwrap() {
            made.add_boost(model, random);
        }
        made
    }

    fn add_boost(&mut self, model: &Model, random: &mut Random) {
        let factor = *[1e-4, 0.5, 1.0, 1.1, 2.0, 1e4].choose(random).unwrap();
        if random.random_bool(0.3) {
            let items: Vec<u64> = (0..5).map(|_| random.random_range(0..model.item_count() as u64 + 2)).collect();
            self.rules.boost_items(IdList::Integers(&items), factor).unwrap();
            self.boosts.push((Condition::of(String::new(), move |item| items.contains(&item)), factor));
        } else {
            let condition = Condition::new(random);
            self.rules.boost(&condition.text, factor).unwrap();
            self.boosts.push((condition, factor));
        }
    }

    pub fn admits(&self, item: u64) -> bool {
        self.conditions.iter().all(|condition| (condition.holds)(item))
    }

    /// What the item's odds are multiplied by.
    pub fn factor(&self, item: u64) -> f32 {
        self.boosts.iter().filter(|(condition, _)| (condition.holds)(item)).map(|&(_, factor)| factor).product()
    }

    /// The boosts alone, as scoring takes them.
    pub fn only_boosts(&self, model: &Model) -> Rules {
        let mut rules = Rules::new();
        for (condition, factor) in &self.boosts {
            let items: Vec<u64> = (0..model.item_count() as u64).filter(|&item| (condition.holds)(item)).collect();
            rules.boost_items(IdList::Integers(&items), *factor).unwrap();
        }
        rules
    }

    /// Walks down a ranking, and leaves out each item that a cap has no room for.
    pub fn apply_caps(&self, ranking: &mut Vec<Hit>) {
        let mut counts: HashMap<(usize, u64), usize> = HashMap::new();
        ranking.retain(|hit| {
            let caps = self.caps.iter().enumerate();
            let groups: Vec<_> =
                caps.filter_map(|(number, cap)| Some(((number, (cap.group_of)(hit.row.into())?), cap.most))).collect();
            let has_room = groups.iter().all(|(group, most)| counts.get(group).is_none_or(|count| count < most));
            if has_room {
                for (group, _) in groups {
                    *counts.entry(group).or_default() += 1;
                }
            }
            has_room
        });
    }
}

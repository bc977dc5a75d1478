//! Finding the test interactions that a model has learned from, which say nothing about how well it predicts.

use crate::{
    Id, Interactions, Model, Result,
    base::{lists::Lists, memory},
    data::truth::Truth,
    ensure,
    model::recency::WeightedHistory,
};

impl Model {
    /// Visits the user and the item of each of the `test` interactions that the model has been told of.
    ///
    /// Times tell such an interaction from a later repeat. Without them it is taken for a repeat if the model's own log
    /// has any, and for a copy otherwise.
    pub(super) fn for_each_learned(
        &self,
        test: &Interactions,
        mut visit: impl FnMut(Id, Id) -> Result<()>,
    ) -> Result<()> {
        let users = &self.artifact.users;
        let demand = &self.artifact.demand;
        let times = test.times().filter(|_| demand.clock.has_times());
        let has_repeats = |row| demand.activity.get(row).is_some_and(|item| item.choices > item.users);
        if times.is_none() && (0..self.item_count() as u32).any(has_repeats) {
            return Ok(());
        }

        let by_user = Lists::group(test.users.len(), test.pairs.iter().map(|&(user, _)| user).zip(0u32..))?;
        let item_rows = memory::collect(test.items.iter().map(|id| self.item_row(id)))?;
        let mut history = WeightedHistory::default();
        for (user, positions) in test.users.iter().zip(by_user.iter()) {
            let Some(slot) = users.slot(user) else { continue };
            users.load_trained(slot, &mut history)?;
            history.add(users.events_since_training(slot).iter().copied(), demand.clock, &mut Vec::new())?;
            history.items.sort_unstable_by_key(|item| item.row);
            for &at in positions {
                let (_, item) = test.pairs[at as usize];
                let seen = history.items.binary_search_by_key(&item_rows[item as usize], |seen| Some(seen.row));
                let Ok(seen) = seen else { continue };
                if times.is_none_or(|times| times[at as usize] <= history.items[seen].tally.time) {
                    visit(user, test.items.id(item))?;
                }
            }
        }
        Ok(())
    }
}

/// `truth` without the pairs that any of `models` has learned from. `row_of` numbers a pair as `truth` does.
/// It is an error if they are most of it.
pub fn without_learned<'a>(
    truth: &Truth,
    test: impl Iterator<Item = &'a Interactions>,
    models: &[(&str, &Model)],
    row_of: impl Fn(Id, Id) -> Option<(u32, u32)>,
) -> Result<Truth> {
    let sources: Vec<&Interactions> = test.collect();
    let mut learned = Vec::new();
    let mut rest = Truth::default();
    for (name, model) in models {
        for source in &sources {
            model.for_each_learned(source, |user, item| {
                learned.try_reserve(1)?;
                learned.extend(row_of(user, item));
                Ok(())
            })?;
        }
        let by_user = Lists::group(truth.0.len(), learned.iter().copied())?;
        rest = truth.without_repeats(|user, seen| seen.extend(by_user.get(user as usize)))?;
        let count = truth.pairs() - rest.pairs();
        ensure!(
            2 * count <= truth.pairs(),
            BadInput,
            "{name} has learned from {count} of the {} test interactions; test on ones that came after its data ends",
            truth.pairs()
        );
    }
    Ok(rest)
}

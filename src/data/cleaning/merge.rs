//! Merging the sources of training interactions.

use super::event::RawEvent;
use crate::{
    Dataset, Ids, Part, Result,
    base::{limits, memory},
    ensure,
};
use std::collections::BTreeSet;

/// Every training interaction, with users and items numbered as they first appear.
pub struct MergedSources {
    pub users: Ids,
    pub items: Ids,
    pub kinds: Vec<String>,
    pub events: Vec<RawEvent>,
}

impl MergedSources {
    pub fn new(dataset: &Dataset) -> Result<Self> {
        let count: usize = dataset.interactions(Part::Train).map(|source| source.len()).sum();
        ensure!(count > 0, BadInput, "there are no interactions to train on");
        let kinds = kind_names(dataset)?;
        let mut users = Ids::default();
        let mut items = Ids::default();
        let mut events = memory::with_capacity(count)?;
        for source in dataset.interactions(Part::Train) {
            let user_rows = users.intern_all(&source.users)?;
            let item_rows = items.intern_all(&source.items)?;
            let own_names = source.kinds.iter().flat_map(|own| &own.names);
            let kind_numbers: Vec<u8> = own_names.map(|own| kinds.partition_point(|name| name < own) as u8).collect();
            for (index, &(user, item)) in source.pairs.iter().enumerate() {
                events.push(RawEvent {
                    user: user_rows[user as usize],
                    item: item_rows[item as usize],
                    time: source.times().map_or(0, |times| times[index]),
                    amount: source.amounts().map_or(f32::NAN, |amounts| amounts[index]),
                    // The empty name sorts first.
                    kind: source.kinds.as_ref().map_or(0, |own| kind_numbers[usize::from(own.numbers[index])]),
                    is_choice: true,
                });
            }
        }
        Ok(Self { users, items, kinds, events })
    }
}

fn kind_names(dataset: &Dataset) -> Result<Vec<String>> {
    let mut names = BTreeSet::new();
    for source in dataset.interactions(Part::Train) {
        match &source.kinds {
            Some(kinds) => names.extend(kinds.names.iter().cloned()),
            None => names.extend([String::new()]),
        }
    }
    ensure!(names.len() <= limits::EVENT_KINDS, Limit, "there are more than {} kinds of event", limits::EVENT_KINDS);
    Ok(names.into_iter().collect())
}

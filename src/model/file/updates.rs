//! The parts of a model file that updates make: later users and their events, the items' origins, and removed items.

use super::load::ensure_fits;
use crate::{
    Result,
    base::{lists::Lists, memory, paged::Paged},
    container::{Reader, Writer},
    data::log::Event,
    model::{artifact::Artifact, origins::Source, recency::WeightedHistory, users::LaterEvents},
};

/// Those parts as a file holds them. Users go by their rows, so removed ones leave no gap.
pub struct UpdateArrays {
    later_ids: Lists<u8>,
    /// By user; no lists at all if nobody has any.
    events: Lists<Event>,
    sources: Vec<u8>,
    fingerprints: Vec<Vec<u32>>,
    removed_items: Vec<u32>,
}

impl UpdateArrays {
    pub fn of(artifact: &Artifact) -> Result<Self> {
        let Artifact { users, origins, .. } = artifact;
        let mut events = Lists::default();
        if users.has_events_since_training() {
            for slot in users.slots() {
                events.push(users.events_since_training(slot))?;
            }
        }
        let count = artifact.item_count();
        Ok(Self {
            later_ids: users.later_names()?,
            events,
            sources: memory::collect(origins.sources.to_vec(count)?.into_iter().map(|source| source as u8))?,
            fingerprints: origins.fingerprints.iter().map(|by_row| by_row.to_vec(count)).collect::<Result<_>>()?,
            removed_items: memory::collect_all(artifact.removed_items())?,
        })
    }

    pub fn write<'a>(&'a self, writer: &mut Writer<'a>) {
        writer.lists("users.later_ids", &self.later_ids);
        writer.lists("users.events", &self.events);
        writer.array("sources", &self.sources);
        for (modality, fingerprints) in self.fingerprints.iter().enumerate() {
            writer.array(&format!("fingerprints{modality}"), fingerprints);
        }
        writer.array("removed", &self.removed_items);
    }
}

/// Adds them to an artifact that has everything else.
pub fn read(reader: Reader, artifact: &mut Artifact) -> Result<()> {
    if reader.has("users.events.offsets") {
        read_later_users(reader, artifact)?;
    }

    let numbers: Vec<u8> = reader.optional_array("sources")?;
    ensure_fits(numbers.iter().all(|&number| usize::from(number) < Source::ALL.len()), "items' sources")?;
    let sources = memory::collect(numbers.iter().map(|&number| Source::ALL[usize::from(number)]))?;
    artifact.origins.sources = Paged::from_slice(&sources)?;
    let names = (0..).map(|modality| format!("fingerprints{modality}"));
    for name in names.take_while(|name| reader.has(name)) {
        artifact.origins.fingerprints.push(Paged::from_slice(&reader.array(&name)?)?);
    }

    let removed: Vec<u32> = reader.optional_array("removed")?;
    ensure_fits(removed.iter().all(|&row| (row as usize) < artifact.item_count()), "removed items")?;
    artifact.set_removed_items(&removed)
}

fn read_later_users(reader: Reader, artifact: &mut Artifact) -> Result<()> {
    let item_count = artifact.item_count();
    let events = reader
        .lists("users.events", |event: &Event| (event.item as usize) < item_count && event.strength.is_finite())?;
    let users = &mut artifact.users;
    users.admit(&reader.ids("users.later_ids")?)?;
    ensure_fits([0, users.count()].contains(&events.len()), "users' events")?;
    let mut history = WeightedHistory::default();
    for (slot, own) in (0..).zip(events.iter()).filter(|(_, own)| !own.is_empty()) {
        reader.job.check()?;
        ensure_fits(own.is_sorted_by_key(Event::by_item), "users' events")?;
        users.load_trained(slot, &mut history)?;
        let later = LaterEvents::new(&mut history, memory::collect(own.iter().copied())?, artifact.demand.clock)?;
        users.set_events(slot, later)?;
    }
    artifact.recount_audiences(reader.job)
}

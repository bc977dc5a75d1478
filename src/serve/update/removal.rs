//! Removing items and users.

use super::featureless;
use crate::{
    Id, IdList, Result,
    base::{job::Job, memory},
    model::artifact::Artifact,
};

/// The rows of the ids that are known, in order and without repeats. The others get a warning.
fn known_rows(ids: IdList, kind: &str, row_of: impl Fn(Id) -> Option<u32>, job: &Job) -> Result<Vec<u32>> {
    let mut rows = memory::with_capacity(ids.len())?;
    rows.extend(ids.iter().filter_map(row_of));
    if rows.len() < ids.len() {
        // It names none of them, since a user's id shouldn't outlive them in a log.
        job.warn(format!("{} of the {} {kind} to remove are not in the model", ids.len() - rows.len(), ids.len()))?;
    }
    rows.sort_unstable();
    rows.dedup();
    job.note(format!("{} {kind} removed", rows.len()))?;
    Ok(rows)
}

/// A removed item keeps its row and its vector, so it still counts in the histories that have it.
pub fn remove_items(artifact: &mut Artifact, items: IdList, job: &Job) -> Result<()> {
    let rows = known_rows(items, "items", |id| artifact.item_row(id), job)?;
    let removed = memory::collect_all(artifact.removed_items().chain(rows))?;
    artifact.set_removed_items(&removed)
}

pub fn remove_users(artifact: &mut Artifact, users: IdList, job: &Job) -> Result<()> {
    let slots = known_rows(users, "users", |id| artifact.users.slot(id), job)?;
    let were_active = slots.iter().any(|&slot| !artifact.users.events_since_training(slot).is_empty());
    artifact.users.remove(&slots)?;
    // Others take their places in the audiences, and only a new count finds those.
    if were_active {
        artifact.recount_audiences(job)?;
        featureless::place_all_anew(artifact, job)?;
    }
    Ok(())
}

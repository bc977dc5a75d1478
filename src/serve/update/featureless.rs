//! Vectors for the items that only events have named. Such an item lies among the first users who chose it.

use super::{
    crowds, earned,
    merge::{self, AddedItem, Merging},
};
use crate::{
    Id, Ids, Matrix, Result,
    base::{job::Job, linalg, memory},
    data::assortment::ABSENT,
    kernels::float,
    model::{artifact::Artifact, exposure::Exposure, origins::Source, segment::Standing},
};

/// Without evidence, a vector's length is the mean of this many trained items'.
const MEASURED_ITEMS: usize = 256;

fn typical_length(artifact: &Artifact) -> f64 {
    if let Some(weights) = artifact.signal_weights {
        return weights.typical_length().into();
    }
    let trained = artifact.first_segment().index.vectors();
    let sample = linalg::spread(trained.rows(), MEASURED_ITEMS);
    sample.iter().map(|&row| float::length(trained.row(row as usize))).sum::<f64>() / sample.len() as f64
}

/// With evidence, an item is hidden until its first choice earns it a bias. Without, biases start from zero.
fn standing(artifact: &Artifact) -> Option<Standing> {
    let bias = if artifact.trained.record.evidence.is_empty() { 0.0 } else { Exposure::HIDDEN.constant };
    artifact.served().has_biases.then_some(Standing { anchor: ABSENT, bias })
}

/// Adds the items of `new_ids`, and moves those of the `chosen` rows whose first users have changed. Returns whether
/// there were any, in which case the biases of all added items must be worked out again.
pub fn place(artifact: &mut Artifact, new_ids: &Ids, chosen: &[u32], merging: Merging, job: &Job) -> Result<bool> {
    let first_new = artifact.item_count() as u32;
    let is_featureless = |&row: &u32| row < first_new && artifact.origins.sources.value(row) == Source::Choosers;
    let new_rows = first_new..first_new + new_ids.len() as u32;
    let rows = memory::collect_all(chosen.iter().copied().filter(is_featureless).chain(new_rows.clone()))?;
    if rows.is_empty() {
        return Ok(false);
    }

    let length = typical_length(artifact);
    let mut vectors = Matrix::zeros(rows.len(), artifact.width())?;
    for (vector, &row) in vectors.iter_mut().zip(&rows) {
        for user in artifact.audiences.first_users(row) {
            float::add_direction(vector, 1.0, artifact.users.trained.vectors.row(user as usize));
        }
        float::normalize(vector);
        float::scale(vector, length as f32);
    }

    let old = artifact.clone();
    let standing = standing(&old);
    let id_of = |row: u32| if row < first_new { Id::Bytes(old.item_id(row)) } else { new_ids.id(row - first_new) };
    let moved = rows.iter().zip(vectors.iter()).filter(|&(&row, vector)| row >= first_new || vector != old.vector(row));
    let items = moved.map(|(&row, vector)| AddedItem { row, id: id_of(row), vector, standing, links: &[] });
    let items = memory::collect_all(items)?;
    if items.is_empty() {
        return Ok(false);
    }
    artifact.set_segments(merge::with_items(&old, items, merging, job)?, new_ids)?;
    for row in new_rows {
        *artifact.origins.sources.get_mut(row)? = Source::Choosers;
    }
    Ok(true)
}

/// After users were removed. An item that only one of them chose has that user's vector, so no older segment may keep it.
pub fn place_all_anew(artifact: &mut Artifact, job: &Job) -> Result<()> {
    let added = memory::collect(artifact.first_segment().end_row()..artifact.item_count() as u32)?;
    if place(artifact, &Ids::default(), &added, Merging::All, job)? {
        crowds::recount(artifact)?;
        earned::for_added(artifact)?;
    }
    Ok(())
}

//! Lowering the biases of added items when there are many of them, in all or around one trained item.

use crate::{
    Result,
    base::memory,
    data::assortment::ABSENT,
    model::{
        artifact::{Artifact, Location},
        exposure,
        segment::Standing,
    },
};
use std::sync::Arc;

/// Counts the crowds over all added items, so that adding them at once or one by one gives the same biases.
pub fn recount(artifact: &mut Artifact) -> Result<()> {
    let Some(placer) = &artifact.trained.placer else { return Ok(()) };
    let exposure = placer.exposures.added;
    let unit = artifact.trained.record.score_unit();
    let mut anchors = memory::with_capacity(artifact.segments.iter().map(|segment| segment.standings.len()).sum())?;
    for (number, segment) in (0..).zip(&artifact.segments) {
        for (slot, standing) in (0..).zip(segment.standings.iter()) {
            let is_current = artifact.is_current(Location { segment: number, slot }, segment.row(slot));
            // Once an item has been chosen, it earns its own bias.
            let is_chosen = artifact.demand.popularity.users(segment.row(slot)) > 0;
            anchors.push(if is_current && !is_chosen { standing.anchor } else { ABSENT });
        }
    }

    let count = anchors.iter().filter(|&&anchor| anchor != ABSENT).count();
    let mut crowding = exposure::crowding(&anchors, artifact.first_segment().ids.len())?.into_iter();
    for segment in artifact.segments.iter_mut().filter(|segment| !segment.standings.is_empty()) {
        let standings = segment.standings.iter().zip(crowding.by_ref());
        let bias = |(standing, crowding): (&Standing, f32)| match standing.anchor {
            ABSENT => standing.bias,
            _ => standing.bias + exposure.of_crowd(crowding, count, unit),
        };
        let biases = memory::collect(standings.map(bias))?;
        if biases != segment.index.biases() {
            *segment = Arc::new(segment.with_biases(biases)?);
        }
    }
    Ok(())
}

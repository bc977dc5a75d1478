//! Giving items the biases that their users and their trends earn them now.

use crate::{
    Result,
    base::memory,
    model::{artifact::Artifact, origins::Source, signals},
};
use std::sync::Arc;

/// `None` without evidence, and until a choice has come: training's own biases stand till then.
fn weights(artifact: &Artifact) -> Option<signals::Weights> {
    artifact.signal_weights.filter(|_| artifact.demand.has_moved)
}

pub fn for_trained(artifact: &mut Artifact) -> Result<()> {
    let Some(weights) = weights(artifact) else { return Ok(()) };
    let popularity = &artifact.demand.popularity;
    let mut biases = memory::copy(artifact.first_segment().index.biases())?;
    weights.set_biases(&mut biases, &popularity.counts, &popularity.forecasts.odds, popularity.typical);
    artifact.segments[0] = Arc::new(artifact.first_segment().with_biases(biases)?);
    Ok(())
}

/// For the items that were added or replaced.
pub fn for_added(artifact: &mut Artifact) -> Result<()> {
    let Some(weights) = weights(artifact) else { return Ok(()) };
    let popularity = &artifact.demand.popularity;
    let all_odds = &popularity.forecasts.odds;
    for segment in &mut artifact.segments[1..] {
        let mut biases = memory::copy(segment.index.biases())?;
        let rows = (0..biases.len() as u32).map(|slot| segment.row(slot));
        // A bias that the caller gave stays, as that of an item without users does.
        let is_given = |row| artifact.origins.sources.value(row) == Source::Caller;
        let counts = memory::collect(rows.clone().map(|row| if is_given(row) { 0 } else { popularity.users(row) }))?;
        let odds = rows.map(|row| all_odds.get(row as usize).copied().unwrap_or(0.0));
        let odds = if all_odds.is_empty() { Vec::new() } else { memory::collect(odds)? };
        weights.set_biases(&mut biases, &counts, &odds, popularity.typical);
        if biases != segment.index.biases() {
            *segment = Arc::new(segment.with_biases(biases)?);
        }
    }
    Ok(())
}

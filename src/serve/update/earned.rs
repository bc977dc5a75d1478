//! Giving items the biases that their users and their trends earn them now.

use crate::{
    Result,
    base::memory,
    model::{artifact::Artifact, origins::Source, signals},
};
use std::sync::Arc;

/// Does so in the segments from `first_segment` on. Until a choice has come, training's own biases stand.
pub fn apply(artifact: &mut Artifact, first_segment: usize) -> Result<()> {
    let weights = signals::Weights::of(&artifact.trained.record.evidence);
    let Some(weights) = weights.filter(|_| artifact.demand.has_moved) else { return Ok(()) };
    let popularity = &artifact.demand.popularity;
    let typical = popularity.typical();
    for (number, segment) in artifact.segments.iter_mut().enumerate().skip(first_segment) {
        let mut biases = memory::collect(segment.index.biases().iter().copied())?;
        if number == 0 {
            weights.set_biases(&mut biases, &popularity.counts, &popularity.forecasts, typical);
        } else {
            let rows = (0..biases.len() as u32).map(|slot| segment.row(slot));
            // A bias that the caller gave stays, as that of an item without users does.
            let is_given = |row| artifact.origins.sources.value(row) == Source::Caller;
            let counts =
                memory::collect(rows.clone().map(|row| if is_given(row) { 0 } else { popularity.users(row) }))?;
            let forecast_count = if popularity.forecasts.is_empty() { 0 } else { biases.len() };
            let forecasts = memory::collect(rows.take(forecast_count).map(|row| popularity.hit(row).score))?;
            weights.set_biases(&mut biases, &counts, &forecasts, typical);
        }
        if biases != segment.index.biases() {
            *segment = Arc::new(segment.with_biases(biases)?);
        }
    }
    Ok(())
}

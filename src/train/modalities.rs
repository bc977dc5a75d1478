//! How useful each modality is, judged by its *lift*: how much more often than by chance its neighbours share users.

use super::overlap::{Audiences, Overlap};
use crate::{
    Result,
    base::{job::Job, lists::Lists, memory},
    graph::Neighborhoods,
    model::record::ModalityRecord,
};
use rayon::prelude::*;

/// The lift of a modality about which the data says nothing: features are more often useful than not.
const PRIOR_LIFT: f64 = 3.0;
/// Random features have a lift of one, give or take a tenth.
const NOISE_LIFT: f64 = 1.2;

/// `None` if no two items share a user.
fn lift(audiences: &Audiences, modality: &Neighborhoods) -> Result<Option<f64>> {
    if !audiences.any_share_a_user() {
        return Ok(None);
    }
    let overlap_of = |item: u32| {
        let mut total = Overlap::default();
        for link in modality.lists.get(item as usize).iter().filter(|link| link.row != item) {
            let overlap = audiences.overlap(item, link.row, 0);
            total.seen += overlap.seen;
            total.expected += overlap.expected;
        }
        total
    };
    let overlaps: Vec<Overlap> = memory::par_collect((0..modality.lists.len() as u32).into_par_iter().map(overlap_of))?;
    let seen: f64 = overlaps.iter().map(|overlap| overlap.seen).sum();
    let expected: f64 = overlaps.iter().map(|overlap| overlap.expected).sum();
    Ok(Some((seen + PRIOR_LIFT) / (expected + 1.0)))
}

pub fn lifts(modalities: &[Neighborhoods], histories: &Lists<u32>, items: usize) -> Result<Vec<Option<f64>>> {
    let audiences = Audiences::new(histories, items)?;
    modalities.iter().map(|modality| lift(&audiences, modality)).collect()
}

/// Weighs each modality by how far its lift is above that of noise. The weights sum to one, unless all is noise.
pub fn weigh_by_lift(modalities: &mut [Neighborhoods], lifts: &[Option<f64>], job: &Job) -> Result<()> {
    let merit = |lift: &Option<f64>| (lift.unwrap_or(PRIOR_LIFT) - NOISE_LIFT).max(0.0);
    let total = lifts.iter().map(merit).sum::<f64>().max(f64::MIN_POSITIVE);
    for (modality, lift) in modalities.iter_mut().zip(lifts) {
        modality.weight = merit(lift) / total;
        let finding = match lift {
            Some(lift) => format!("neighbours share users {lift:.1} times as often as by chance"),
            None => "its worth is unknown, since no two items share a user".into(),
        };
        job.note(format!("{}: {finding}; weight {:.2}", modality.name, modality.weight))?;
    }
    Ok(())
}

pub fn records(modalities: &[Neighborhoods], lifts: &[Option<f64>]) -> Vec<ModalityRecord> {
    let record = |(modality, &lift): (&Neighborhoods, &Option<f64>)| ModalityRecord {
        name: modality.name.clone(),
        weight: modality.weight,
        connected: modality.lists.iter().filter(|list| list.len() > 1).count(),
        lift,
    };
    modalities.iter().zip(lifts).map(record).collect()
}

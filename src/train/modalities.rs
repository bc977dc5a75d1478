//! How useful each modality is, judged by its *lift*: how much more often than by chance its neighbours share users.

use crate::{
    Result,
    base::{job::Job, lists::Lists, memory},
    graph::Neighborhoods,
    model::record::ModalityRecord,
};
use rayon::prelude::*;

/// A history this many times the median one says nothing about which items are alike.
const CRAWLER: usize = 100;
/// The lift of a modality about which the data says nothing: features are more often useful than not.
const PRIOR_LIFT: f64 = 3.0;
/// Random features have a lift of one, give or take a tenth.
const NOISE_LIFT: f64 = 1.2;

/// Each item's users, and what chance alone would make two items share.
struct Audiences {
    users: Lists<u32>,
    /// Items with a and b users share a × b × this many by chance, given how uneven the histories are.
    chance: f64,
}

/// Shared users between neighbours, in cosines, so that a few popular pairs don't decide.
#[derive(Default)]
struct Overlap {
    seen: f64,
    expected: f64,
}

impl Audiences {
    fn new(histories: &Lists<u32>, items: usize) -> Result<Self> {
        let histories = without_crawlers(histories)?;
        let pairs: f64 = histories.iter().map(|items| (items.len() * items.len().saturating_sub(1)) as f64).sum();
        let interactions = histories.values().len() as f64;
        Ok(Self { users: histories.transpose(items)?, chance: pairs / interactions.powi(2).max(1.0) })
    }

    fn overlap(&self, modality: &Neighborhoods, item: usize) -> Overlap {
        let own = self.users.get(item);
        let mut overlap = Overlap::default();
        for link in modality.lists.get(item) {
            let theirs = self.users.get(link.row as usize);
            if link.row as usize == item || own.is_empty() || theirs.is_empty() {
                continue;
            }
            let size = ((own.len() * theirs.len()) as f64).sqrt();
            overlap.seen += count_shared(own, theirs) as f64 / size;
            overlap.expected += size * self.chance;
        }
        overlap
    }

    fn lift(&self, modality: &Neighborhoods) -> f64 {
        let items = (0..self.users.len()).into_par_iter();
        let overlaps: Vec<Overlap> = items.map(|item| self.overlap(modality, item)).collect();
        let seen: f64 = overlaps.iter().map(|overlap| overlap.seen).sum();
        let expected: f64 = overlaps.iter().map(|overlap| overlap.expected).sum();
        (seen + PRIOR_LIFT) / (expected + 1.0)
    }
}

fn count_shared(a: &[u32], b: &[u32]) -> usize {
    let (short, long) = if a.len() < b.len() { (a, b) } else { (b, a) };
    short.iter().filter(|user| long.binary_search(user).is_ok()).count()
}

/// One history that holds most of the catalog would join every pair of items, and make all modalities look like noise.
fn without_crawlers(histories: &Lists<u32>) -> Result<Lists<u32>> {
    let mut lengths = memory::collect(histories.iter().map(<[u32]>::len))?;
    let (_, &mut median, _) = lengths.select_nth_unstable(histories.len() / 2);
    let longest = CRAWLER * median.max(1);
    let ordinary = histories.pairs().filter(|&(user, _)| histories.get(user as usize).len() <= longest);
    Lists::group(histories.len(), ordinary)
}

pub fn lifts(modalities: &[Neighborhoods], histories: &Lists<u32>, items: usize) -> Result<Vec<f64>> {
    let audiences = Audiences::new(histories, items)?;
    Ok(modalities.iter().map(|modality| audiences.lift(modality)).collect())
}

/// Weighs each modality by how far its lift is above that of noise. The weights sum to one, unless all is noise.
pub fn weigh_by_lift(modalities: &mut [Neighborhoods], lifts: &[f64], job: &Job) -> Result<()> {
    let merit = |lift: &f64| (lift - NOISE_LIFT).max(0.0);
    let total = lifts.iter().map(merit).sum::<f64>().max(f64::MIN_POSITIVE);
    for (modality, lift) in modalities.iter_mut().zip(lifts) {
        modality.weight = merit(lift) / total;
        job.note(format!(
            "{}: neighbours share users {lift:.1} times as often as by chance; weight {:.2}",
            modality.name, modality.weight
        ))?;
    }
    Ok(())
}

pub fn records(modalities: &[Neighborhoods], lifts: &[f64]) -> Vec<ModalityRecord> {
    let record = |(modality, &lift): (&Neighborhoods, &f64)| ModalityRecord {
        name: modality.name.clone(),
        weight: modality.weight,
        connected: modality.lists.iter().filter(|list| list.len() > 1).count(),
        lift,
    };
    modalities.iter().zip(lifts).map(record).collect()
}

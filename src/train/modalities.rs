//! How useful each modality is, judged by whether its neighbours share users.

use crate::{
    Ids, ItemGraph, Result,
    base::{job::Job, lists::Lists, memory},
    graph::Neighborhoods,
    model::record::ModalityRecord,
};
use rayon::prelude::*;

/// A history this many times the median one says nothing about which items are alike.
const CRAWLER: usize = 100;
const PRIOR_LIFT: f64 = 3.0;
/// A modality with no more lift than this is noise.
const NOISE_LIFT: f64 = 1.2;

fn shared(a: &[u32], b: &[u32]) -> usize {
    let (short, long) = if a.len() < b.len() { (a, b) } else { (b, a) };
    short.iter().filter(|user| long.binary_search(user).is_ok()).count()
}

/// One history that holds most of the catalog would join every pair of items, and make all modalities look like noise.
fn without_crawlers(histories: &Lists<u32>) -> Result<Lists<u32>> {
    let mut lengths = memory::collect(histories.iter().map(<[u32]>::len))?;
    let longest = CRAWLER * *lengths.select_nth_unstable(histories.len() / 2).1.max(&mut 1);
    let ordinary = histories.pairs().filter(|&(user, _)| histories.get(user as usize).len() <= longest);
    Lists::group(histories.len(), ordinary)
}

fn assess(modalities: &[Neighborhoods], histories: &Lists<u32>, items: usize) -> Result<Vec<ModalityRecord>> {
    let histories = &without_crawlers(histories)?;
    let audiences = histories.transpose(items)?;
    // Items with a and b users share a × b × this many by chance, given how uneven the histories are.
    let chance = histories.iter().map(|items| (items.len() * items.len().saturating_sub(1)) as f64).sum::<f64>()
        / (histories.values().len() as f64).powi(2).max(1.0);
    let assess_one = |modality: &Neighborhoods| {
        let of_item = |item: usize| {
            let (own, others) =
                (audiences.get(item), modality.lists.get(item).iter().filter(|link| link.row as usize != item));
            others
                .map(|link| audiences.get(link.row as usize))
                .filter(|theirs| !own.is_empty() && !theirs.is_empty())
                .fold([0.0; 2], |[seen, expected], theirs| {
                    // In cosines, so that a few popular pairs don't decide.
                    let size = ((own.len() * theirs.len()) as f64).sqrt();
                    [seen + shared(own, theirs) as f64 / size, expected + size * chance]
                })
        };
        let per_item: Vec<[f64; 2]> = (0..items).into_par_iter().map(of_item).collect();
        let [seen, expected] = [0, 1].map(|side| per_item.iter().map(|sums| sums[side]).sum::<f64>());
        let connected = modality.lists.iter().filter(|list| list.len() > 1).count();
        // Until the data says otherwise, a modality is taken to be of some use.
        let lift = (seen + PRIOR_LIFT) / (expected + 1.0);
        ModalityRecord { name: modality.name.clone(), weight: modality.weight, connected, lift }
    };
    Ok(modalities.iter().map(assess_one).collect())
}

/// The graph over all `items`, with its modalities' records. Unless the caller has set weights, each modality is weighted
/// by its lift and the graph is fused and pruned again.
pub fn weigh(
    graph: &ItemGraph,
    items: &Ids,
    histories: &Lists<u32>,
    job: &Job,
) -> Result<(ItemGraph, Vec<ModalityRecord>)> {
    let moved = graph.onto(items, job)?;
    let mut records = assess(&moved.modalities, histories, items.len())?;
    if records.is_empty() || !graph.settings.weights.is_empty() {
        return Ok((moved, records));
    }
    let merit = |record: &ModalityRecord| (record.lift - NOISE_LIFT).max(0.0);
    let (total, mut modalities) = (records.iter().map(merit).sum::<f64>().max(f64::MIN_POSITIVE), moved.modalities);
    for (record, modality) in records.iter_mut().zip(&mut modalities) {
        record.weight = merit(record) / total;
        modality.weight = record.weight;
        job.note(format!(
            "{}: neighbours share users {:.1} times as often as by chance; weight {:.2}",
            record.name, record.lift, record.weight
        ))?;
    }
    Ok((ItemGraph::new(moved.items, modalities, &job.quietly(graph.settings.clone()))?, records))
}

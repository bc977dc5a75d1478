//! How useful each modality is, judged by whether its neighbours share users.

use crate::{Result, base::lists::Lists, graph::Neighborhoods, model::record::ModalityRecord};
use rayon::prelude::*;

fn shared(a: &[u32], b: &[u32]) -> usize {
    let (short, long) = if a.len() < b.len() { (a, b) } else { (b, a) };
    short.iter().filter(|user| long.binary_search(user).is_ok()).count()
}

pub fn assess(modalities: &[Neighborhoods], histories: &Lists<u32>, items: usize) -> Result<Vec<ModalityRecord>> {
    let audiences = histories.transpose(items)?;
    // Items with a and b users share a × b × this many by chance, given how uneven the histories are.
    let chance = histories.iter().map(|items| (items.len() * items.len().saturating_sub(1)) as f64).sum::<f64>()
        / (histories.values().len() as f64).powi(2);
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
        // One cosine's worth of prior keeps a handful of edges from looking decisive.
        ModalityRecord {
            name: modality.name.clone(),
            weight: modality.weight,
            connected,
            lift: (seen + 1.0) / (expected + 1.0),
        }
    };
    Ok(modalities.iter().map(assess_one).collect())
}

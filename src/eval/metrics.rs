//! The ranking metrics.

use crate::{
    Result,
    base::{lists::Lists, memory},
    data::truth::Truth,
    model::record::Figures,
};

pub const CUTOFFS: [usize; 3] = [10, 20, 50];
/// The cutoff that every choice is made by.
pub const HEADLINE: usize = 20;

/// One user's marks.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Metrics {
    pub recall: f64,
    pub ndcg: f64,
    pub precision: f64,
    pub average_precision: f64,
}

impl Metrics {
    /// From the rising, zero-based ranks at which some of `wanted` items were found.
    pub fn from_ranks(ranks: impl Iterator<Item = usize>, wanted: usize, cutoff: usize) -> Self {
        let discount = |rank: usize| 1.0 / (rank as f64 + 2.0).log2();
        let (mut found, mut gain, mut precisions) = (0.0, 0.0, 0.0);
        for rank in ranks.take_while(|&rank| rank < cutoff) {
            found += 1.0;
            gain += discount(rank);
            precisions += found / (rank as f64 + 1.0);
        }
        if found == 0.0 {
            return Self::default();
        }
        let reachable = wanted.min(cutoff);
        Self {
            recall: found / wanted as f64,
            ndcg: gain / (0..reachable).map(discount).sum::<f64>(),
            precision: found / cutoff as f64,
            average_precision: precisions / reachable as f64,
        }
    }

    /// `wanted` is sorted.
    pub fn of(ranking: impl Iterator<Item = u32>, wanted: &[u32], cutoff: usize) -> Self {
        let ranks = ranking.take(cutoff).enumerate().filter(|(_, item)| wanted.binary_search(item).is_ok());
        Self::from_ranks(ranks.map(|(rank, _)| rank), wanted.len(), cutoff)
    }
}

/// Every metric at every cutoff, averaged over `users`, each of whom has a ranking. Empty without users.
pub fn figures(truth: &Truth, users: &[u32], rankings: &Lists<u32>, items: usize) -> Result<Figures> {
    let mut figures = Figures::new();
    for cutoff in CUTOFFS.into_iter().filter(|_| !users.is_empty()) {
        let (mut totals, mut shown) = ([0.0; 4], memory::zeroed::<u8>(items)?);
        for (&user, ranking) in users.iter().zip(rankings.iter()) {
            let Metrics { recall, ndcg, precision, average_precision } =
                Metrics::of(ranking.iter().copied(), truth.0.get(user as usize), cutoff);
            totals
                .iter_mut()
                .zip([recall, ndcg, precision, average_precision])
                .for_each(|(total, mark)| *total += mark);
            ranking.iter().take(cutoff).for_each(|&item| shown[item as usize] = 1);
        }
        for (name, total) in ["recall", "ndcg", "precision", "map"].into_iter().zip(totals) {
            figures.insert(format!("{name}@{cutoff}"), total / users.len() as f64);
        }
        figures.insert(
            format!("coverage@{cutoff}"),
            shown.iter().filter(|&&shown| shown > 0).count() as f64 / items as f64,
        );
    }
    Ok(figures)
}

#[cfg(test)]
mod tests {
    use super::Metrics;

    #[test]
    fn marks_match_a_worked_example() {
        // Hits at ranks 1 and 3 of 4, with three items wanted; the hit at rank 5 is past the cutoff.
        let marks = Metrics::of([7, 1, 9, 2, 3].into_iter(), &[3, 7, 9], 4);
        assert_eq!((marks.recall, marks.precision), (2.0 / 3.0, 0.5));
        assert!((marks.ndcg - 1.5 / (1.5 + 1.0 / 3f64.log2())).abs() < 1e-12);
        assert!((marks.average_precision - (1.0 + 2.0 / 3.0) / 3.0).abs() < 1e-12);
    }
}

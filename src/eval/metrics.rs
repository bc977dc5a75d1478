//! The ranking metrics.

use crate::{
    Result,
    base::{lists::Lists, memory},
    data::truth::Truth,
    model::record::Figures,
};

/// The lengths of ranking that metrics are reported at, in rising order: those that published results commonly use.
pub const CUTOFFS: [usize; 3] = [10, 20, 50];
/// How long a ranking must be to serve every cutoff.
pub const LARGEST_CUTOFF: usize = CUTOFFS[CUTOFFS.len() - 1];
/// The cutoff at which epochs, settings and models are compared.
pub const HEADLINE: usize = 20;

/// The quality of one user's ranking. The relevant items are those that the user went on to choose.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Metrics {
    pub recall: f64,
    pub ndcg: f64,
    pub precision: f64,
    pub average_precision: f64,
}

impl Metrics {
    /// From the rising, zero-based ranks at which some of the `relevant_count` relevant items were found.
    pub fn from_ranks(ranks: impl Iterator<Item = usize>, relevant_count: usize, cutoff: usize) -> Self {
        let mut hits = 0.0;
        let mut gain = 0.0;
        let mut precision_sum = 0.0;
        for rank in ranks.take_while(|&rank| rank < cutoff) {
            hits += 1.0;
            gain += discount(rank);
            precision_sum += hits / (rank as f64 + 1.0);
        }
        if hits == 0.0 {
            return Self::default();
        }
        let ideal_hits = relevant_count.min(cutoff);
        let ideal_gain: f64 = (0..ideal_hits).map(discount).sum();
        Self {
            recall: hits / relevant_count as f64,
            ndcg: gain / ideal_gain,
            precision: hits / cutoff as f64,
            average_precision: precision_sum / ideal_hits as f64,
        }
    }

    /// Measures the first `cutoff` items of `ranking`. `relevant` must be sorted.
    pub fn of(ranking: impl Iterator<Item = u32>, relevant: &[u32], cutoff: usize) -> Self {
        let ranked = ranking.take(cutoff).enumerate();
        let hits = ranked.filter(|(_, item)| relevant.binary_search(item).is_ok());
        Self::from_ranks(hits.map(|(rank, _)| rank), relevant.len(), cutoff)
    }

    fn add(&mut self, other: Self) {
        self.recall += other.recall;
        self.ndcg += other.ndcg;
        self.precision += other.precision;
        self.average_precision += other.average_precision;
    }
}

/// What NDCG gives for a hit at a zero-based rank: one at the top, and less further down.
fn discount(rank: usize) -> f64 {
    1.0 / (rank as f64 + 2.0).log2()
}

/// Every metric at every cutoff, averaged over `users`, each of whom has a ranking. Empty without users.
pub fn figures(truth: &Truth, users: &[u32], rankings: &Lists<u32>, item_count: usize) -> Result<Figures> {
    let mut figures = Figures::new();
    if users.is_empty() {
        return Ok(figures);
    }
    let user_count = users.len() as f64;
    for cutoff in CUTOFFS {
        let mut total = Metrics::default();
        for (&user, ranking) in users.iter().zip(rankings.iter()) {
            total.add(Metrics::of(ranking.iter().copied(), truth.items_of(user), cutoff));
        }
        figures.insert(format!("recall@{cutoff}"), total.recall / user_count);
        figures.insert(format!("ndcg@{cutoff}"), total.ndcg / user_count);
        figures.insert(format!("precision@{cutoff}"), total.precision / user_count);
        figures.insert(format!("map@{cutoff}"), total.average_precision / user_count);
        figures.insert(format!("coverage@{cutoff}"), coverage(rankings, item_count, cutoff)?);
    }
    Ok(figures)
}

/// The share of all items that are among the first `cutoff` of any ranking.
fn coverage(rankings: &Lists<u32>, item_count: usize, cutoff: usize) -> Result<f64> {
    let mut is_shown = memory::collect(std::iter::repeat_n(false, item_count))?;
    for ranking in rankings.iter() {
        for &item in ranking.iter().take(cutoff) {
            is_shown[item as usize] = true;
        }
    }
    let shown_count = is_shown.iter().filter(|&&shown| shown).count();
    Ok(shown_count as f64 / item_count as f64)
}

#[cfg(test)]
mod tests {
    use super::Metrics;

    #[test]
    fn metrics_match_a_worked_example() {
        // The first and third items are hits. The fifth is relevant too, but past the cutoff.
        let ranking = [7, 1, 9, 2, 3];
        let relevant = [3, 7, 9];
        let cutoff = 4;
        let metrics = Metrics::of(ranking.into_iter(), &relevant, cutoff);
        assert_eq!(metrics.recall, 2.0 / 3.0);
        assert_eq!(metrics.precision, 0.5);
        assert!((metrics.ndcg - 1.5 / (1.5 + 1.0 / 3f64.log2())).abs() < 1e-12);
        assert!((metrics.average_precision - (1.0 + 2.0 / 3.0) / 3.0).abs() < 1e-12);
    }
}

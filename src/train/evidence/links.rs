//! The kinds of link between items, and their weighted sum.

use super::Signal;
use crate::{
    ItemGraph, Matrix, Result,
    base::{job::Job, lists::Lists, memory},
    graph::{co_occurrence::CoOccurrence, neighbors::Finder, sparse},
    model::content::{LinkWeights, closeness, rarity},
    search::{Hit, Nearest},
};

const CO_OCCURRING: usize = 100;
const NEAREST_LEARNED: usize = 20;

/// Which ends of a link count for more when they are rare. What a rare item's neighbours say, its vector doesn't yet.
#[derive(Clone, Copy)]
enum Rarity {
    Neither,
    Source,
    Both,
}

struct Source {
    name: String,
    lists: Lists<Hit>,
    /// Each signal that these links give, with its usual weight.
    signals: Vec<(Rarity, f32)>,
    sign: f32,
    is_content: bool,
}

pub struct Links {
    sources: Vec<Source>,
    rarities: Vec<f32>,
}

/// Each item's others, which are listed nearest first, weighted by their rank.
fn by_rank(lists: &Lists<Hit>) -> impl Iterator<Item = (u32, u32, f64)> + Clone {
    (0..).zip(lists.iter()).flat_map(|(item, list)| {
        let others = list.iter().filter(move |link| link.row != item).enumerate();
        others.map(move |(rank, link)| (item, link.row, closeness(rank).into()))
    })
}

fn both_ways(items: usize, edges: impl Iterator<Item = (u32, u32, f64)> + Clone) -> Result<Lists<Hit>> {
    sparse::to_links(&sparse::from_edges(items, edges.flat_map(|(a, b, weight)| [(a, b, weight), (b, a, weight)]))?)
}

/// How much of each link's co-occurrence goes through a third item. Taking it away is the second term of the series for
/// a ridge regression of each item on the others.
fn indirect(direct: &Lists<Hit>, rarities: &[f32], job: &Job) -> Result<Lists<Hit>> {
    let through = |sums: &mut Vec<f32>, item: usize, links: &mut Vec<Hit>| {
        direct.get(item).iter().for_each(|link| sums[link.row as usize] = 0.0);
        for via in direct.get(item) {
            let weight = via.score * rarities[via.row as usize];
            direct.get(via.row as usize).iter().for_each(|link| sums[link.row as usize] += weight * link.score);
        }
        links.extend(direct.get(item).iter().map(|link| Hit { score: sums[link.row as usize], ..*link }));
        job.check()
    };
    sparse::build_rows(direct.len(), || memory::zeroed(direct.len()), through)
}

impl Links {
    pub fn new(
        histories: &Lists<u32>,
        counts: &[u32],
        units: &Matrix,
        graph: &ItemGraph,
        finder: &Finder,
        job: &Job,
    ) -> Result<Self> {
        let (items, rarities) = (counts.len(), memory::collect(counts.iter().map(|&count| rarity(count)))?);
        let source = |name: &str, lists, signals: &[_]| Source {
            name: name.to_owned(),
            lists,
            signals: signals.to_vec(),
            sign: 1.0,
            is_content: false,
        };
        let together = CoOccurrence::new(histories, items)?.strongest(CO_OCCURRING, job)?;
        let (trained, nearest): (Vec<u32>, _) = (
            (0..items as u32).filter(|&item| counts[item as usize] > 0).collect(),
            Nearest::new(items, NEAREST_LEARNED)?,
        );
        finder(units.select(&trained)?, &trained, &nearest, job)?;
        let mut sources = vec![
            Source { sign: -1.0, ..source("indirect", indirect(&together, &rarities, job)?, &[(Rarity::Source, 0.0)]) },
            source("together", together, &[(Rarity::Source, 0.0), (Rarity::Both, 8.0)]),
            source(
                "learned",
                sparse::to_links(&sparse::from_edges(items, by_rank(&nearest.into_lists()?))?)?,
                &[(Rarity::Source, 4.0)],
            ),
        ];
        let mut add_content = |name: &str, lists, share: f32| {
            let signals = [(Rarity::Neither, share), (Rarity::Source, 2.0 * share), (Rarity::Both, 8.0 * share)];
            sources.push(Source { is_content: true, ..source(name, lists, &signals) });
        };
        for modality in graph.modalities.iter().filter(|modality| modality.weight > 0.0) {
            add_content(
                &format!("content.{}", modality.name),
                both_ways(items, by_rank(&modality.lists))?,
                modality.weight as f32,
            );
        }
        if graph.modalities.is_empty() && graph.fused.nnz() > 0 {
            let scale = 0.2 * graph.fused.nnz() as f64 / graph.fused.data().iter().sum::<f64>();
            add_content(
                "graph",
                both_ways(items, sparse::edges(&graph.fused).map(|(a, b, weight)| (a, b, weight * scale)))?,
                1.0,
            );
        }
        Ok(Self { sources, rarities })
    }

    pub fn signals(&self) -> impl Iterator<Item = Signal> {
        self.sources.iter().flat_map(|source| {
            source.signals.iter().map(|&(rarity, usual)| {
                let ending = ["", ".rare_source", ".rare_both"][rarity as usize];
                Signal { name: format!("{}{ending}", source.name), usual, sign: source.sign }
            })
        })
    }

    /// For each link from `item` to a target that is `wanted`, visits the target, the number of a signal, and its value.
    #[inline]
    pub fn each(&self, item: u32, wanted: impl Fn(u32) -> bool, mut visit: impl FnMut(u32, usize, f32)) {
        let (own, mut first) = (self.rarities[item as usize], 0);
        for source in &self.sources {
            for link in source.lists.get(item as usize).iter().filter(|link| wanted(link.row)) {
                let factors = [1.0, own, own * self.rarities[link.row as usize]];
                (first..)
                    .zip(&source.signals)
                    .for_each(|(signal, &(rarity, _))| visit(link.row, signal, link.score * factors[rarity as usize]));
            }
            first += source.signals.len();
        }
    }

    /// Each item's strongest positive links, by row.
    pub fn combine(&self, weights: &[f32], job: &Job) -> Result<Lists<Hit>> {
        let items = self.rarities.len();
        let of_item = |sums: &mut Vec<f32>, item: usize, links: &mut Vec<Hit>| {
            self.each(
                item as u32,
                |_| true,
                |row, signal, value| {
                    if sums[row as usize] == 0.0 {
                        links.push(Hit { row, score: 0.0 });
                    }
                    sums[row as usize] += weights[signal] * value;
                },
            );
            links.retain_mut(|link| {
                link.score = std::mem::take(&mut sums[link.row as usize]);
                link.score > 0.0
            });
            Hit::keep_best(links, job.settings.links);
            links.sort_unstable_by_key(|link| link.row);
            job.check()
        };
        sparse::build_rows(items, || memory::zeroed(items), of_item)
    }

    pub fn for_new_items(&self, weights: &[f32]) -> LinkWeights {
        let signals =
            self.sources.iter().flat_map(|source| source.signals.iter().map(|signal| (source.is_content, signal.0)));
        let mut totals = [0.0; 3];
        signals
            .zip(weights)
            .filter(|((is_content, _), _)| *is_content)
            .for_each(|((_, rarity), weight)| totals[rarity as usize] += weight);
        LinkWeights(totals)
    }
}

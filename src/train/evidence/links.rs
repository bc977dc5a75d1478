//! The kinds of link between items, and their weighted sum.

use super::solver::{Sign, Signal};
use crate::{
    ItemGraph, Matrix, Result,
    base::{job::Job, lists::Lists, memory},
    data::{
        clock,
        log::{Choices, Log},
    },
    graph::{
        co_occurrence::CoOccurrence,
        neighbors::Finder,
        sparse::{self, Accumulator},
        succession,
    },
    model::placement::{LinkWeights, closeness, rarity},
    search::{Hit, Nearest},
    train::prepare::Prepared,
};

/// Links by shared users that an item has to choose from: half as many again as it keeps by default.
const CO_OCCURRING: usize = 100;
/// In windows. Companions that users chose longer ago count for less in the `recent` links.
const RECENT_HALF_LIFE: f32 = 1.0;
/// Past this rank a link's closeness is under a twentieth, and it would hardly ever be kept.
const NEAREST_LEARNED: usize = 20;
/// The links of likeness that an item keeps: a shelf's worth, with some to spare for those that rules take out.
const MOST_ALIKE: usize = 24;
/// The mean weight that a given graph's edges are scaled to: that of ten neighbours weighted by rank.
const MEAN_CLOSENESS: f64 = 0.2;

/// Which ends of a link make it count for more when they have few users. A rare item's vector is poorly trained, so its
/// links matter more.
#[derive(Clone, Copy)]
enum Rarity {
    Neither,
    Source,
    Both,
    /// The root of [`Self::Both`].
    Halfway,
}

/// One signal of a kind of link.
#[derive(Clone, Copy)]
struct Term {
    rarity: Rarity,
    /// Its weight without validation.
    usual: f32,
}

const INDIRECT_TERMS: [Term; 1] = [Term { rarity: Rarity::Source, usual: 0.0 }];
const TOGETHER_TERMS: [Term; 2] =
    [Term { rarity: Rarity::Source, usual: 0.0 }, Term { rarity: Rarity::Both, usual: 8.0 }];
const LEARNED_TERMS: [Term; 1] = [Term { rarity: Rarity::Source, usual: 4.0 }];
const RECENT_TERMS: [Term; 1] = [Term { rarity: Rarity::Source, usual: 2.0 }];
const FOLLOWS_TERMS: [Term; 3] = [
    Term { rarity: Rarity::Neither, usual: 0.0 },
    Term { rarity: Rarity::Halfway, usual: 2.0 },
    Term { rarity: Rarity::Both, usual: 0.0 },
];
/// For a modality that has the whole item graph to itself.
const CONTENT_TERMS: [Term; 3] = [
    Term { rarity: Rarity::Neither, usual: 1.0 },
    Term { rarity: Rarity::Source, usual: 2.0 },
    Term { rarity: Rarity::Both, usual: 8.0 },
];

struct LinkKind {
    name: String,
    lists: Lists<Hit>,
    terms: Vec<Term>,
    sign: Sign,
    /// Its modality's share of the item graph; `None` for links by behaviour.
    content_share: Option<f32>,
}

impl LinkKind {
    fn behavioural(name: &str, lists: Lists<Hit>, terms: &[Term], sign: Sign) -> Self {
        Self { name: name.to_owned(), lists, terms: terms.to_vec(), sign, content_share: None }
    }

    /// The edges link both ways.
    fn content(
        name: String,
        share: f64,
        items: usize,
        edges: impl Iterator<Item = (u32, u32, f64)> + Clone,
    ) -> Result<Self> {
        let both_ways = edges.flat_map(|(a, b, weight)| [(a, b, weight), (b, a, weight)]);
        let lists = sparse::to_links(&sparse::from_edges(items, both_ways)?)?;
        let terms = CONTENT_TERMS.iter().map(|&term| Term { usual: share as f32 * term.usual, ..term }).collect();
        Ok(Self { name, lists, terms, sign: Sign::Positive, content_share: Some(share as f32) })
    }
}

pub struct Links {
    kinds: Vec<LinkKind>,
    rarities: Vec<f32>,
}

/// Each item's others, which are listed nearest first, weighted by their rank.
fn by_rank(lists: &Lists<Hit>) -> impl Iterator<Item = (u32, u32, f64)> + Clone {
    (0..).zip(lists.iter()).flat_map(|(item, list)| {
        let others = list.iter().filter(move |link| link.row != item).enumerate();
        others.map(move |(rank, link)| (item, link.row, closeness(rank).into()))
    })
}

/// How much of each link's co-occurrence goes through a third item. Taking it away is the second term of the series for
/// a ridge regression of each item on the others.
fn indirect(direct: &Lists<Hit>, rarities: &[f32], job: &Job) -> Result<Lists<Hit>> {
    let through_others = |sums: &mut Vec<f32>, item: usize, links: &mut Vec<Hit>| {
        for link in direct.get(item) {
            sums[link.row as usize] = 0.0;
        }
        for via in direct.get(item) {
            let weight = via.score * rarities[via.row as usize];
            for link in direct.get(via.row as usize) {
                sums[link.row as usize] += weight * link.score;
            }
        }
        links.extend(direct.get(item).iter().map(|link| Hit { score: sums[link.row as usize], ..*link }));
        job.check()
    };
    sparse::build_rows(direct.len(), || memory::zeroed(direct.len()), through_others)
}

/// What an item's users have chosen lately, over the root of how much everyone has.
fn recent(choices: &Choices, items: usize, job: &Job) -> Result<Lists<Hit>> {
    let strength = |at: usize| choices.strengths[at];
    let faded = |at: usize| strength(at) * clock::decay(choices.ages[at], RECENT_HALF_LIFE);
    let co_occurrence = CoOccurrence::new(&choices.items, items, strength, faded)?;
    let discounted =
        |link: Hit| Hit { score: link.score / (1.0 + co_occurrence.sizes[link.row as usize]).sqrt(), ..link };
    Lists::group(
        items,
        co_occurrence.strongest(CO_OCCURRING, job)?.pairs().map(|(item, link)| (item, discounted(link))),
    )
}

/// The nearest items by the learned vectors, among those that have users.
fn learned(units: &Matrix, counts: &[u32], finder: &Finder, job: &Job) -> Result<Lists<Hit>> {
    let trained = memory::collect_all((0..counts.len() as u32).filter(|&item| counts[item as usize] > 0))?;
    let nearest = Nearest::new(counts.len(), NEAREST_LEARNED)?;
    finder(units.select(&trained)?, &trained, &nearest, job)?;
    sparse::to_links(&sparse::from_edges(counts.len(), by_rank(&nearest.into_lists()?))?)
}

fn content_kinds(graph: &ItemGraph) -> Result<Vec<LinkKind>> {
    let items = graph.item_count();
    let mut kinds = Vec::new();
    for modality in graph.modalities.iter().filter(|modality| modality.weight > 0.0) {
        let name = format!("content.{}", modality.name);
        kinds.push(LinkKind::content(name, modality.weight, items, by_rank(&modality.lists))?);
    }
    if graph.modalities.is_empty() && graph.edge_count() > 0 {
        let scale = MEAN_CLOSENESS * graph.edge_count() as f64 / graph.pruned.data().iter().sum::<f64>();
        let edges = graph.edges().map(|(a, b, weight)| (a, b, weight * scale));
        kinds.push(LinkKind::content("graph".into(), 1.0, items, edges)?);
    }
    Ok(kinds)
}

impl Links {
    pub fn new(
        prepared: &Prepared,
        log: &Log,
        choices: &Choices,
        counts: &[u32],
        units: &Matrix,
        job: &Job,
    ) -> Result<Self> {
        let rarities = memory::collect(counts.iter().map(|&count| rarity(count)))?;
        let finder = &*prepared.processor.neighbor_finder();
        let strength = |at: usize| choices.strengths[at];
        let together =
            CoOccurrence::new(&choices.items, counts.len(), strength, strength)?.strongest(CO_OCCURRING, job)?;
        let mut kinds = vec![
            LinkKind::behavioural("indirect", indirect(&together, &rarities, job)?, &INDIRECT_TERMS, Sign::Negative),
            LinkKind::behavioural("together", together, &TOGETHER_TERMS, Sign::Positive),
            LinkKind::behavioural("learned", learned(units, counts, finder, job)?, &LEARNED_TERMS, Sign::Positive),
        ];
        if log.clock.has_times() {
            let followers = succession::followers(log, counts, CO_OCCURRING, job)?;
            kinds.push(LinkKind::behavioural(
                "recent",
                recent(choices, counts.len(), job)?,
                &RECENT_TERMS,
                Sign::Positive,
            ));
            kinds.push(LinkKind::behavioural("follows", followers, &FOLLOWS_TERMS, Sign::Positive));
        }
        kinds.extend(content_kinds(&prepared.graph)?);
        Ok(Self { kinds, rarities })
    }

    fn terms(&self) -> impl Iterator<Item = (&LinkKind, &Term)> {
        self.kinds.iter().flat_map(|kind| kind.terms.iter().map(move |term| (kind, term)))
    }

    pub fn signal_count(&self) -> usize {
        self.kinds.iter().map(|kind| kind.terms.len()).sum()
    }

    pub fn signals(&self) -> impl Iterator<Item = Signal> {
        self.terms().map(|(kind, term)| {
            let ending = match term.rarity {
                Rarity::Neither => "",
                Rarity::Source => ".rare_source",
                Rarity::Both => ".rare_both",
                Rarity::Halfway => ".rare_halfway",
            };
            Signal { name: format!("{}{ending}", kind.name), usual: term.usual, sign: kind.sign }
        })
    }

    /// For each link from `item` to a target that is `wanted`, visits the target, the number of a signal, and its value.
    #[inline]
    pub fn each(&self, item: u32, wanted: impl Fn(u32) -> bool, mut visit: impl FnMut(u32, usize, f32)) {
        let own_rarity = self.rarities[item as usize];
        let mut first_signal = 0;
        for kind in &self.kinds {
            for link in kind.lists.get(item as usize).iter().filter(|link| wanted(link.row)) {
                for (signal, term) in (first_signal..).zip(&kind.terms) {
                    let factor = match term.rarity {
                        Rarity::Neither => 1.0,
                        Rarity::Source => own_rarity,
                        Rarity::Both => own_rarity * self.rarities[link.row as usize],
                        Rarity::Halfway => (own_rarity * self.rarities[link.row as usize]).sqrt(),
                    };
                    visit(link.row, signal, link.score * factor);
                }
            }
            first_signal += kind.terms.len();
        }
    }

    /// Each item's `most` strongest positive links, strongest first.
    pub fn combine(&self, weights: &[f32], most: usize, job: &Job) -> Result<Lists<Hit>> {
        let items = self.rarities.len();
        let strongest = |sums: &mut Accumulator, item: usize, links: &mut Vec<Hit>| {
            self.each(item as u32, |_| true, |row, signal, value| sums.add(row, weights[signal] * value));
            sums.drain_into(links);
            Hit::keep_best(links, most);
            Hit::sort(links);
            job.check()
        };
        sparse::build_rows(items, || Accumulator::new(items), strongest)
    }

    /// Each item's strongest links by content, with the modalities' weighted mean closeness times `gain`.
    pub fn by_content(&self, gain: f32, job: &Job) -> Result<Lists<Hit>> {
        let items = self.rarities.len();
        let strongest = |sums: &mut Accumulator, item: usize, links: &mut Vec<Hit>| {
            for kind in &self.kinds {
                let Some(share) = kind.content_share else { continue };
                for link in kind.lists.get(item) {
                    sums.add(link.row, gain * share * link.score);
                }
            }
            sums.drain_into(links);
            Hit::keep_best(links, MOST_ALIKE);
            Hit::sort(links);
            job.check()
        };
        sparse::build_rows(items, || Accumulator::new(items), strongest)
    }

    pub fn for_new_items(&self, weights: &[f32]) -> LinkWeights {
        let mut totals = [0.0; 3];
        for ((kind, term), weight) in self.terms().zip(weights) {
            if kind.content_share.is_some() {
                totals[term.rarity as usize] += weight;
            }
        }
        LinkWeights(totals)
    }
}

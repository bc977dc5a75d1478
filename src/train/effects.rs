//! Which options take effect in a training. The model records those, and the caller is warned of any other that they set.

use super::recipe::{Aggregation, Ranking, Recipe};
use crate::{
    Dataset, ItemGraph, Part, Result,
    base::{
        job::Job,
        settings::{FILE_OPTIONS, Pruning, Settings, Split},
    },
    data::split::Splits,
    graph::{Neighborhoods, PRUNING_OPTIONS},
    model::content::Content,
    search::FEWEST_FOR_CELLS,
};
use std::collections::BTreeMap;

/// They say where and how fast training runs, or concern other calls, which may share the same options.
const UNRECORDED: [&str; 11] = [
    "threads",
    "device",
    "backend",
    "simd",
    "memory_gb",
    "warm_start",
    "checkpoint",
    "space",
    "include_seen",
    "max_drop",
    "max_lost",
];

/// What decides whether an option takes effect.
pub struct Training<'a> {
    pub dataset: &'a Dataset,
    pub splits: &'a Splits,
    pub recipe: &'a Recipe,
    pub given_graph: Option<&'a ItemGraph>,
    /// The graph that is trained with.
    pub graph: &'a ItemGraph,
    pub content: &'a Content,
}

/// Options without effect, each with the first reason that was found.
#[derive(Default)]
struct Idle(BTreeMap<String, &'static str>);

impl Idle {
    fn add(&mut self, keys: &[&str], reason: &'static str) {
        for &key in keys {
            self.0.entry(key.to_owned()).or_insert(reason);
        }
    }
}

/// Each option that takes effect with its value, and with what `auto` stood for.
pub fn options_in_effect(training: &Training, job: &Job) -> Result<BTreeMap<String, String>> {
    let settings = &job.settings;
    let mut idle = Idle::default();
    check_input(training, settings, &mut idle);
    check_graph(training, settings, &mut idle);
    check_model(training, settings, &mut idle);
    check_losses(training.recipe, &mut idle);
    check_stopping(training.splits, &mut idle);
    for (key, value) in &settings.given {
        if let Some(reason) = idle.0.get(key) {
            job.warn(format!("{key}={value} has no effect: {reason}"))?;
        }
    }

    let mut options: BTreeMap<String, String> = settings.values().into_iter().collect();
    options.insert("alpha".into(), training.recipe.alignment.map_or(0.0, |alignment| alignment.alpha).to_string());
    options.insert("epochs".into(), training.recipe.stopping.epochs.to_string());
    options.insert("refit".into(), training.recipe.refit_epochs.to_string());
    let is_recorded = |key: &str| !UNRECORDED.contains(&key) && !FILE_OPTIONS.contains(&key);
    options.retain(|key, _| is_recorded(key) && !idle.0.contains_key(key));
    if was_searched(training.graph)
        && let Some(size) = training.given_graph.and_then(|graph| graph.options.get("neighbors"))
    {
        options.insert("neighbors".into(), size.clone());
    }
    if let Some(least) = training.dataset.min_rating() {
        options.insert("min_rating".into(), least.to_string());
    }
    Ok(options)
}

fn was_searched(graph: &ItemGraph) -> bool {
    graph.modalities.iter().any(Neighborhoods::were_searched)
}

fn check_input(training: &Training, settings: &Settings, idle: &mut Idle) {
    let is_given = |part| training.dataset.interactions(part).next().is_some();
    if training.dataset.min_rating().is_none() || training.dataset.min_rating() != settings.min_rating.0 {
        idle.add(&["min_rating"], "it applies when a file with ratings is read, and none was read with it");
    }
    if is_given(Part::Valid) {
        idle.add(&["valid_share"], "validation interactions are given");
    } else if settings.valid_share.0 != Some(0.0) && training.splits.folds.is_empty() {
        idle.add(&["valid_share"], "that share is too few interactions to validate on");
    }
    if settings.split == Split::Last && settings.valid_share.0 != Some(0.0) {
        idle.add(&["valid_share"], "split=last holds out one item of each user");
    }
    for name in settings.strengths.keys() {
        if !training.splits.kinds.contains(&name.to_ascii_lowercase()) {
            idle.add(&[&format!("strength.{name}")], "no event is of that kind");
        }
    }
    if training.splits.training_events().all(|event| event.amount.is_nan()) {
        idle.add(&["amount_power"], "no event has a quantity or a rating");
    }
    if training.dataset.catalog().is_none() {
        for name in settings.roles.keys() {
            idle.add(&[&format!("column.{name}")], "there is no catalog");
        }
    }
    if is_given(Part::Test) {
        idle.add(&["test_share"], "test interactions are given");
    }
    if !training.splits.holds_anything_out() {
        idle.add(&["refit"], "nothing is held out of the interactions");
        // With times, the split also decides whether they are used.
        if training.dataset.interactions(Part::Train).all(|source| source.times().is_none()) {
            idle.add(&["split"], "nothing is held out of the interactions");
        }
    }
}

fn check_graph(training: &Training, settings: &Settings, idle: &mut Idle) {
    if training.graph.modalities.is_empty() {
        let reason = match training.given_graph {
            Some(_) => "the given graph has only edges, which are used as they are",
            None => "there is no item graph without features or neighbour lists",
        };
        idle.add(&["neighbors"], reason);
        idle.add(&PRUNING_OPTIONS, reason);
        for name in settings.weights.keys() {
            idle.add(&[&format!("weight.{name}")], reason);
        }
    }
    for name in settings.weights.keys() {
        if !training.graph.modalities.iter().any(|modality| modality.name == *name) {
            idle.add(&[&format!("weight.{name}")], "the item graph doesn't have that modality");
        }
    }
    if training.graph.item_count() < FEWEST_FOR_CELLS {
        idle.add(&["neighbor_recall"], "in a catalog of this size, all pairs are compared");
    }
    if !was_searched(training.graph) {
        idle.add(&["neighbors"], "every modality's neighbour lists are given");
    }
    if let Some(given) = training.given_graph
        && given.options.get("neighbors") != Some(&settings.neighbors.to_string())
    {
        idle.add(&["neighbors"], "the given graph's neighbours have been searched for already");
    }
    if training.recipe.alignment.is_none() {
        idle.add(&PRUNING_OPTIONS, "only the alignment loss reads the pruned graph, and alpha is 0");
    }
    if training.graph.edge_count() == 0 {
        idle.add(&PRUNING_OPTIONS, "the item graph has no edges");
        idle.add(&["hops"], "the item graph has no edges");
    }
    if settings.pruning == Pruning::None {
        idle.add(&["keep"], "pruning=none keeps every edge");
    }
    if settings.pruning != Pruning::Topological {
        idle.add(&["marginals"], "only pruning=topological has marginals");
    }
}

fn check_model(training: &Training, settings: &Settings, idle: &mut Idle) {
    let recipe = training.recipe;
    if training.content.projections.is_empty() {
        idle.add(&["components"], "there are no features");
    }
    if training.content.layout.encoder.towers.is_empty() {
        let reason = if recipe.towers.is_some() { "no features get a tower" } else { "only model=tmlp has towers" };
        idle.add(&["depth", "hidden", "activation", "dropout", "fuser"], reason);
    }
    if settings.layers == 0 {
        idle.add(&["aggregator", "epsilon", "edge_dropout", "edge_sampling"], "there is no aggregation with layers=0");
    }
    if !matches!(recipe.aggregation, Aggregation::Refined { .. }) {
        idle.add(&["epsilon"], "only aggregator=layergcn has it");
    }
    if recipe.edge_dropout.is_none() {
        idle.add(&["edge_sampling"], "no edges are dropped with edge_dropout=0");
    }
    if recipe.evidence_links.is_none() {
        idle.add(&["links"], "there are no links with evidence=false");
    }
}

fn check_losses(recipe: &Recipe, idle: &mut Idle) {
    match recipe.ranking {
        Ranking::Softmax(_) => idle.add(&["batch"], "the default preset cuts an epoch into `steps` steps"),
        Ranking::Bpr(_) => idle.add(
            &["steps", "negatives", "temperature", "popularity", "tolerance"],
            "it belongs to the default preset of model=tmlp",
        ),
    }
    if recipe.alignment.is_none() {
        idle.add(&["tau", "hops"], "there is no alignment loss with alpha=0");
    }
}

fn check_stopping(splits: &Splits, idle: &mut Idle) {
    if splits.valid.users.is_empty() {
        idle.add(&["patience", "tolerance"], "there is no validation to stop by");
    }
}

//! Everything that comes before the first epoch: the split, the recipe, the item graph and the projected features.

use super::{
    budget,
    device::Processor,
    effects::{self, Training},
    learned_items::LearnedItems,
    matching, modalities,
    recipe::{self, Circumstances, Ranking, Recipe},
    start, strengths,
    unsold::Unsold,
    validation::{Validation, WholeCatalog},
    warm_start::WarmStart,
};
use crate::{
    Dataset, ItemGraph, Result,
    base::{job::Job, memory, memory::TryClone, settings::Pruning},
    data::{
        assortment::{self, ABSENT, Assortment, Modality},
        log::{Choices, Log},
        split::{Scheme, Splits},
        strengths::Strengths,
        text,
    },
    graph::{
        Neighborhoods,
        neighbors::{self, Earlier},
        weights,
    },
    model::{
        attributes::Attributes,
        content::{Content, Projected},
        popularity::Popularity,
        projection::Projection,
        record::ModalityRecord,
    },
};
use std::{collections::BTreeMap, sync::Arc};

/// What one preparation computed, and the next on the same dataset needn't.
#[derive(Default)]
pub struct Cache {
    /// By the size of a neighbourhood.
    neighborhoods: BTreeMap<usize, Vec<Neighborhoods>>,
    /// By the number of components.
    projections: BTreeMap<usize, Vec<Projection>>,
}

pub struct Prepared<'a> {
    pub dataset: &'a Dataset,
    /// With the items known only from interactions.
    pub assortment: Assortment<'a>,
    pub attributes: Attributes,
    pub learned_items: LearnedItems,
    /// As of `choices`.
    pub unsold: Arc<Unsold>,
    pub splits: Splits,
    pub strengths: Strengths,
    /// The interactions that nothing is held out of.
    pub log: Log,
    pub choices: Choices,
    pub recipe: Recipe,
    pub processor: Processor,
    pub warm_start: Option<WarmStart>,
    /// Over the catalog's items.
    pub graph: ItemGraph,
    pub modalities: Vec<ModalityRecord>,
    pub content: Content,
    pub projected: Projected,
    /// The options that take effect, with their values.
    pub options: BTreeMap<String, String>,
}

impl<'a> Prepared<'a> {
    pub fn new(dataset: &'a Dataset, given_graph: Option<&ItemGraph>, cache: &mut Cache, job: &Job) -> Result<Self> {
        let settings = &job.settings;
        let processor = Processor::choose(job)?;
        let warm_start = WarmStart::load(job)?;
        let mut items = assortment::listed_items(dataset)?;
        let earlier_log = warm_start.as_ref().map(WarmStart::log).transpose()?;
        let splits = Splits::new(dataset, &mut items, earlier_log.as_ref(), job)?;
        drop(earlier_log);
        let is_sold = splits.sold_items()?;
        matching::check(dataset, &items, &is_sold, job)?;
        let is_learned = if can_place_unsold(dataset, given_graph, job) { is_sold } else { Vec::new() };
        let precedent = warm_start.as_ref().map(WarmStart::precedent);
        let assortment = Assortment::new(dataset, items, is_learned, precedent, job)?;
        let attributes = attributes_of(dataset, &assortment, job)?;
        weights::check_names(dataset, &assortment, given_graph.map_or(&[], |graph| &graph.modalities), settings)?;
        let learned_items = LearnedItems::of(&assortment)?;
        let strengths = strengths::learn(&splits, assortment.items.len(), job)?;
        let log = splits.log_before(0, &strengths)?;
        let choices = log.choices()?;
        let circumstances = Circumstances {
            items: learned_items.len(),
            interactions: choices.items.values().len(),
            has_validation: !splits.valid.users.is_empty(),
            holds_out_latest: matches!(splits.scheme, Scheme::Windows | Scheme::Time),
            holds_anything_out: splits.holds_anything_out(),
            is_warm_start: !settings.warm_start.is_empty(),
        };
        let recipe = Recipe::resolve(settings, circumstances);
        check_size(&assortment, &choices, &recipe, processor, job)?;
        job.note(format!("training on {}", processor.name()))?;

        let (graph, modalities) = match given_graph {
            Some(given) if given.modalities.is_empty() => (edges_over(given, &assortment, job)?, Vec::new()),
            Some(given) if !assortment.learns_all() => weigh_and_prune(
                among_learned(given, &assortment, processor, job)?,
                &assortment,
                &choices,
                &recipe,
                job,
            )?,
            Some(given) => {
                weigh_and_prune(neighborhoods_over(given, &assortment, job)?, &assortment, &choices, &recipe, job)?
            }
            None => {
                let found = find_neighborhoods(&assortment, warm_start.as_ref(), processor, cache, job)?;
                weigh_and_prune(found, &assortment, &choices, &recipe, job)?
            }
        };
        let fitted = cache.projections.entry(settings.components).or_default();
        let content = start::content(&assortment, &modalities, &recipe, warm_start.as_ref(), fitted, job)?;
        let features: Vec<_> = assortment.features().map(Some).collect();
        let projected = content.project(&features, 0..assortment.items.len(), job)?;
        let counts = Popularity::count(&choices.items, assortment.items.len())?;
        let unsold = Arc::new(Unsold::find(&content, &projected, &counts, job)?);

        let training =
            Training { dataset, splits: &splits, recipe: &recipe, given_graph, graph: &graph, content: &content };
        let options = effects::options_in_effect(&training, job)?;
        Ok(Self {
            dataset,
            assortment,
            attributes,
            learned_items,
            unsold,
            splits,
            strengths,
            log,
            choices,
            recipe,
            processor,
            warm_start,
            graph,
            modalities,
            content,
            projected,
            options,
        })
    }

    /// `None` if too little is held out to choose by.
    pub fn validation(&self) -> Option<Validation<'_>> {
        let valid = &self.splits.valid;
        let is_served_as_learned = self.learned_items.are_all() && self.unsold.rows.is_empty();
        let whole_catalog = match self.recipe.ranking {
            Ranking::Softmax(softmax) if !is_served_as_learned => Some(WholeCatalog {
                learned_items: &self.learned_items,
                unsold: &self.unsold,
                histories: &self.choices.items,
                temperature: softmax.temperature,
            }),
            // The papers choose their epoch by the vectors as they are.
            _ => None,
        };
        (!valid.users.is_empty()).then_some(Validation { truth: &valid.truth, users: &valid.users, whole_catalog })
    }
}

/// Whether the items that never sold can be left out of training. That needs the features of every modality, since
/// neighbours must be searched among the other items, and places must be found afterwards.
fn can_place_unsold(dataset: &Dataset, given_graph: Option<&ItemGraph>, job: &Job) -> bool {
    let has_features = |modality: &Neighborhoods| {
        let is_from_catalog = dataset.catalog().is_some() && text::MODALITIES.contains(&modality.name.as_str());
        modality.were_searched()
            && (is_from_catalog || dataset.features().iter().any(|given| given.name() == modality.name))
    };
    let can_search = |graph: &ItemGraph| !graph.modalities.is_empty() && graph.modalities.iter().all(has_features);
    recipe::is_default_method(&job.settings) && dataset.neighbors().is_empty() && given_graph.is_none_or(can_search)
}

fn attributes_of(dataset: &Dataset, assortment: &Assortment, job: &Job) -> Result<Attributes> {
    let Some(catalog) = dataset.catalog() else { return Ok(Attributes::default()) };
    let rows = memory::collect(catalog.items().iter().map(|id| assortment.items.row(id).unwrap_or(ABSENT)))?;
    Attributes::default().updated(catalog, &assortment.schema, &rows, job)
}

fn check_size(
    assortment: &Assortment,
    choices: &Choices,
    recipe: &Recipe,
    processor: Processor,
    job: &Job,
) -> Result<()> {
    let items = assortment.items.len();
    let mut inputs = 0;
    for features in assortment.features() {
        let name = features.source.name();
        let missing = items - features.present()?.len();
        job.note(format!("{name}: {} numbers an item; missing for {missing} of {items} items", features.width()))?;
        inputs += start::kept_width(features, recipe);
    }
    let settings = &job.settings;
    let list_length =
        |modality: &Modality| modality.lists.as_ref().map_or(settings.neighbors, |lists| lists.source.width());
    let neighbors =
        assortment.modalities.iter().map(list_length).sum::<usize>().min(items * assortment.modalities.len());
    let (encoder, parameters) = start::encoder(assortment, &[], recipe);
    let size = budget::Size {
        users: choices.items.len(),
        items,
        interactions: choices.items.values().len(),
        inputs,
        widest_features: assortment.features().map(|features| features.width()).max().unwrap_or(0),
        neighbors,
        kept_neighbors: if settings.pruning == Pruning::None { neighbors } else { neighbors.min(settings.keep) },
        tower_parameters: parameters.len(),
    };
    budget::check(&size, budget::estimate(&size, &encoder, recipe, processor.is_gpu()), job)
}

fn find_neighborhoods(
    assortment: &Assortment,
    warm_start: Option<&WarmStart>,
    processor: Processor,
    cache: &mut Cache,
    job: &Job,
) -> Result<Vec<Neighborhoods>> {
    let cached = cache.neighborhoods.entry(job.settings.neighbors).or_default();
    let earlier = match warm_start {
        Some(warm_start) => warm_start.neighborhoods(),
        None => Earlier { items: &assortment.items, modalities: cached },
    };
    let finder = processor.neighbor_finder();
    *cached = neighbors::of_assortment(assortment, job.settings.neighbors, Some(earlier), &*finder, job)?;
    cached.try_clone()
}

/// A given graph's neighbourhoods, by the catalog's rows.
fn neighborhoods_over(given: &ItemGraph, assortment: &Assortment, job: &Job) -> Result<Vec<Neighborhoods>> {
    let rows = given.rows_in(&assortment.items, job)?;
    given.modalities.iter().map(|modality| modality.renumbered(&rows, assortment.items.len())).collect()
}

/// A given graph's neighbourhoods, in which the places of the items that aren't learned go to the next nearest.
fn among_learned(
    given: &ItemGraph,
    assortment: &Assortment,
    processor: Processor,
    job: &Job,
) -> Result<Vec<Neighborhoods>> {
    let earlier = Earlier { items: &given.items, modalities: &given.modalities };
    let size = given.options.get("neighbors").and_then(|size| size.parse().ok()).unwrap_or(job.settings.neighbors);
    let mut found = neighbors::of_assortment(assortment, size, Some(earlier), &*processor.neighbor_finder(), job)?;
    found.retain(|modality| given.modalities.iter().any(|of_graph| of_graph.name == modality.name));
    Ok(found)
}

/// A given graph's edges, by the catalog's rows.
fn edges_over(given: &ItemGraph, assortment: &Assortment, job: &Job) -> Result<ItemGraph> {
    job.note("the graph has only edges, without the neighbours of `tmlp prune`, so it is used as it is".into())?;
    given.edges_among(assortment.items.try_clone()?, &given.rows_in(&assortment.items, job)?)
}

fn weigh_and_prune(
    mut neighborhoods: Vec<Neighborhoods>,
    assortment: &Assortment,
    choices: &Choices,
    recipe: &Recipe,
    job: &Job,
) -> Result<(ItemGraph, Vec<ModalityRecord>)> {
    let lifts = modalities::lifts(&neighborhoods, &choices.items, assortment.items.len())?;
    if recipe.weighs_by_lift {
        modalities::weigh_by_lift(&mut neighborhoods, &lifts, job)?;
    } else {
        weights::set_given(&mut neighborhoods, &job.settings)?;
    }
    let records = modalities::records(&neighborhoods, &lifts);
    Ok((ItemGraph::new(assortment.items.try_clone()?, neighborhoods, job)?, records))
}

//! Everything that comes before the first epoch: the split, the recipe, the item graph and the projected features.

use super::{
    budget,
    device::Processor,
    effects::{self, Training},
    modalities,
    recipe::{Circumstances, Recipe},
    start, strengths,
    validation::Validation,
    warm_start::WarmStart,
};
use crate::{
    Dataset, ItemGraph, Result,
    base::job::Job,
    data::{
        catalog::Catalog,
        log::{Choices, Log},
        split::{Scheme, Splits},
        strengths::Strengths,
    },
    graph::{
        Neighborhoods,
        neighbors::{self, Earlier},
        weights,
    },
    model::{
        content::{Content, Projected},
        projection::Projection,
        record::ModalityRecord,
    },
};
use std::collections::BTreeMap;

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
    pub catalog: Catalog<'a>,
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
        let processor = Processor::choose(settings)?;
        weights::check_names(dataset, given_graph.map_or(&[], |graph| &graph.modalities), settings)?;
        let mut catalog = Catalog::new(dataset, job)?;
        let splits = Splits::new(dataset, &mut catalog.items, job)?;
        let strengths = strengths::learn(&splits, catalog.items.len(), job)?;
        let log = splits.log_before(0, &strengths)?;
        let choices = log.choices()?;
        let circumstances = Circumstances {
            items: catalog.items.len(),
            interactions: choices.items.values().len(),
            has_validation: !splits.valid.users.is_empty(),
            holds_out_latest: matches!(splits.scheme, Scheme::Windows | Scheme::Time),
            is_warm_start: !settings.warm_start.is_empty(),
        };
        let recipe = Recipe::resolve(settings, circumstances);
        check_size(&catalog, &choices, &recipe, processor, job)?;
        job.note(format!("training on {}", processor.name()))?;

        let warm_start = WarmStart::load(job)?;
        let (graph, modalities) = match given_graph {
            Some(given) if given.modalities.is_empty() => (edges_over(given, &catalog, job)?, Vec::new()),
            Some(given) => {
                weigh_and_prune(neighborhoods_over(given, &catalog, job)?, &catalog, &choices, &recipe, job)?
            }
            None => {
                let found = find_neighborhoods(&catalog, warm_start.as_ref(), processor, cache, job)?;
                weigh_and_prune(found, &catalog, &choices, &recipe, job)?
            }
        };
        let fitted = cache.projections.entry(settings.components).or_default();
        let content = start::content(&catalog, &modalities, &recipe, warm_start.as_ref(), fitted, job)?;
        let features: Vec<_> = catalog.features().map(Some).collect();
        let projected = content.project(&features, 0..catalog.items.len(), job)?;

        let training =
            Training { dataset, splits: &splits, recipe: &recipe, given_graph, graph: &graph, content: &content };
        let options = effects::options_in_effect(&training, job)?;
        Ok(Self {
            dataset,
            catalog,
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
        (!valid.users.is_empty()).then_some(Validation { truth: &valid.truth, users: &valid.users })
    }
}

fn check_size(catalog: &Catalog, choices: &Choices, recipe: &Recipe, processor: Processor, job: &Job) -> Result<()> {
    let items = catalog.items.len();
    let mut inputs = 0;
    for features in catalog.features() {
        let name = features.source.name();
        let missing = items - features.present().len();
        job.note(format!("{name}: {} numbers an item; missing for {missing} of {items} items", features.width()))?;
        inputs += start::kept_width(features, recipe);
    }
    let size = budget::Size { users: choices.items.len(), items, interactions: choices.items.values().len(), inputs };
    let (encoder, _) = start::encoder(catalog, &[], recipe);
    budget::check(&size, budget::estimate(&size, &encoder, recipe, processor.is_gpu()), job)
}

fn find_neighborhoods(
    catalog: &Catalog,
    warm_start: Option<&WarmStart>,
    processor: Processor,
    cache: &mut Cache,
    job: &Job,
) -> Result<Vec<Neighborhoods>> {
    let cached = cache.neighborhoods.entry(job.settings.neighbors).or_default();
    let earlier = match warm_start {
        Some(warm_start) => warm_start.neighborhoods(),
        None => Earlier { items: &catalog.items, modalities: cached },
    };
    let finder = processor.neighbor_finder();
    *cached = neighbors::of_catalog(&catalog.modalities, &catalog.items, Some(earlier), &*finder, job)?;
    Ok(cached.clone())
}

/// A given graph's neighbourhoods, by the catalog's rows.
fn neighborhoods_over(given: &ItemGraph, catalog: &Catalog, job: &Job) -> Result<Vec<Neighborhoods>> {
    let rows = given.rows_in(&catalog.items, job)?;
    given.modalities.iter().map(|modality| modality.renumbered(&rows, catalog.items.len())).collect()
}

/// A given graph's edges, by the catalog's rows.
fn edges_over(given: &ItemGraph, catalog: &Catalog, job: &Job) -> Result<ItemGraph> {
    job.note("the graph has only edges, without the neighbours of `tmlp prune`, so it is used as it is".into())?;
    given.edges_among(catalog.items.clone(), &given.rows_in(&catalog.items, job)?)
}

fn weigh_and_prune(
    mut neighborhoods: Vec<Neighborhoods>,
    catalog: &Catalog,
    choices: &Choices,
    recipe: &Recipe,
    job: &Job,
) -> Result<(ItemGraph, Vec<ModalityRecord>)> {
    let lifts = modalities::lifts(&neighborhoods, &choices.items, catalog.items.len())?;
    if recipe.weighs_by_lift {
        modalities::weigh_by_lift(&mut neighborhoods, &lifts, job)?;
    } else {
        weights::set_given(&mut neighborhoods, &job.settings)?;
    }
    let records = modalities::records(&neighborhoods, &lifts);
    Ok((ItemGraph::new(catalog.items.clone(), neighborhoods, job)?, records))
}

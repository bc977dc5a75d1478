//! One training run from start to finish, and the preparation that several runs on a dataset can share.

use super::{
    assemble::{Frame, Weighing},
    backend::{TOWERS, Weights},
    budget,
    checkpoint::Checkpoint,
    device::Processor,
    fit::{self, History, Learned, Schedule, Validation},
    fused::Fused,
    modalities,
    problem::Problem,
    recipe::{Circumstances, Recipe},
    start,
};
use crate::{
    Dataset, ItemGraph, Matrix, Model, Result,
    base::{job::Job, lists::Lists, settings::Settings},
    data::{catalog::Catalog, split::Splits},
    ensure,
    graph::{Neighborhoods, neighbors},
    model::{
        artifact::Artifact,
        content::{Content, Projected},
        projection::Projection,
        record::{Figures, ModalityRecord, Record},
    },
};
use std::{borrow::Cow, collections::BTreeMap, path::Path};

/// What one session computed, and the next on the same dataset needn't.
#[derive(Default)]
pub struct Reuse {
    /// By the size of a neighbourhood.
    neighborhoods: BTreeMap<usize, Vec<Neighborhoods>>,
    /// By the number of components.
    projections: BTreeMap<usize, Vec<Projection>>,
}

pub struct Session<'a> {
    dataset: &'a Dataset,
    /// With the items known only from interactions.
    catalog: Catalog<'a>,
    splits: Splits,
    graph: ItemGraph,
    modalities: Vec<ModalityRecord>,
    earlier: Option<Artifact>,
    recipe: Recipe,
    content: Content,
    projected: Projected,
}

/// The options that shape a model: not where or how fast it runs, nor paths of the caller's machine.
fn shaping_options(settings: &Settings) -> BTreeMap<String, String> {
    let incidental = ["threads", "device", "backend", "simd", "memory_gb", "warm_start", "checkpoint", "space"];
    settings.values().into_iter().filter(|(key, _)| !incidental.contains(&key.as_str())).collect()
}

impl<'a> Session<'a> {
    pub fn new(dataset: &'a Dataset, given: Option<&'a ItemGraph>, reuse: &mut Reuse, job: &Job) -> Result<Self> {
        let (settings, device) = (&job.settings, Processor::choose(&job.settings)?);
        let mut catalog = Catalog::new(dataset, job)?;
        let described = catalog.items.clone();
        let splits = Splits::new(dataset, &mut catalog.items, job)?;
        let items = catalog.items.len();
        let mut inputs = 0;
        for (name, _, features) in start::features(&catalog) {
            let (width, missing) = (features.width(), items - features.present().len());
            job.note(format!("{name}: {width} numbers an item; missing for {missing} of {items} items"))?;
            inputs += if settings.components == 0 { width + width.min(128) } else { width.min(settings.components) };
        }
        let circumstances = Circumstances {
            items,
            interactions: splits.train.values().len(),
            has_validation: !splits.valid_users.is_empty(),
            is_warm_start: !settings.warm_start.is_empty(),
        };
        let recipe = Recipe::resolve(settings, circumstances);
        let size = budget::Size { users: splits.users.len(), items, interactions: splits.train.values().len(), inputs };
        budget::check(&size, &start::encoder(&catalog, &[], &recipe, settings).0, &recipe, device.is_gpu(), job)?;
        job.note(format!("training on {}", device.name()))?;

        let earlier = (!settings.warm_start.is_empty())
            .then(|| Artifact::load(Path::new(&settings.warm_start), job))
            .transpose()?;
        let graph = match given {
            Some(given) => Cow::Borrowed(given),
            None => {
                let cached = reuse.neighborhoods.entry(settings.neighbors).or_default();
                let known = earlier.as_ref().map_or((&described, &cached[..]), |its| {
                    (&its.segments[0].ids, &its.trained.training_state.neighborhoods)
                });
                *cached = neighbors::of_catalog(
                    &catalog.modalities,
                    &described,
                    Some(known),
                    &*device.neighbor_finder(),
                    job,
                )?;
                Cow::Owned(ItemGraph::new(described, cached.clone(), job)?)
            }
        };
        let (graph, modalities) = modalities::weigh(&graph, &catalog.items, &splits.train, job)?;
        let fitted = reuse.projections.entry(settings.components).or_default();
        let content = start::content(&recipe, &catalog, &modalities, earlier.as_ref(), fitted, job)?;
        let features: Vec<_> = start::features(&catalog).map(|(_, _, features)| Some(features)).collect();
        let projected = content.project(&features, 0..items, job)?;
        Ok(Self { dataset, catalog, splits, graph, modalities, earlier, recipe, content, projected })
    }

    fn validation(&self) -> Option<Validation<'_>> {
        (!self.splits.valid_users.is_empty())
            .then_some(Validation { truth: &self.splits.valid, users: &self.splits.valid_users })
    }

    fn learn(&self, histories: &Lists<u32>, start: Weights<Matrix>, schedule: &Schedule, job: &Job) -> Result<Learned> {
        let inputs = self.content.tower_inputs(&self.projected);
        let problem =
            Problem::new(&self.recipe, histories, &self.graph.pruned, &self.content.recipe.encoder, &inputs, job)?;
        match Processor::choose(&job.settings)? {
            #[cfg(feature = "torch")]
            Processor::Torch(device) => {
                fit::fit(super::torch::Torch::new(&problem, device)?, &problem, start, schedule, job)
            }
            Processor::Fused => fit::fit(Fused::new(&problem)?, &problem, start, schedule, job),
        }
    }

    fn checkpoint(&self, start: &Weights<Matrix>, settings: &Settings) -> Option<Checkpoint> {
        let numbers = start.iter().chain(self.dataset.features().iter().map(|features| features.values()));
        let new =
            || Checkpoint::new(&settings.checkpoint, shaping_options(settings), &self.splits, &self.graph, numbers);
        (!settings.checkpoint.is_empty()).then(new)
    }

    fn frame(&self) -> Frame<'_> {
        Frame {
            recipe: &self.recipe,
            users: &self.splits.users,
            items: &self.catalog.items,
            graph: &self.graph,
            content: &self.content,
            projected: &self.projected,
        }
    }

    fn start(&self, job: &Job) -> Result<Weights<Matrix>> {
        start::weights(&self.recipe, &self.splits.users, &self.catalog.items, &self.content, self.earlier.as_ref(), job)
    }

    fn schedule(&self) -> Schedule<'_> {
        Schedule {
            first_epoch: 0,
            epochs: self.recipe.stopping.epochs,
            validation: self.validation(),
            checkpoint: None,
            interrupt: &|_| false,
            announced: true,
        }
    }

    /// The model that has seen nothing held out.
    fn first_model(&self, vectors: Matrix, towers: &Matrix, kept: bool, job: &Job) -> Result<Model> {
        let known = self.earlier.as_ref().map(|earlier| earlier.trained.record.evidence.clone()).unwrap_or_default();
        self.frame().assemble(
            &self.splits.train,
            vectors,
            towers,
            Weighing { known: &known, validation: self.validation() },
            kept,
            job,
        )
    }

    /// Trains until `interrupt` says so, and gives the validation figures unless the run is `hopeless`.
    pub fn trial(
        &self,
        interrupt: &(dyn Fn(&History) -> bool + Sync),
        hopeless: &dyn Fn(&History) -> bool,
        job: &Job,
    ) -> Result<(History, Option<Figures>)> {
        ensure!(self.validation().is_some(), BadInput, "there are too few validation interactions to tune on");
        let schedule = Schedule { interrupt, ..self.schedule() };
        let Learned { weights, vectors, history, .. } =
            self.learn(&self.splits.train, self.start(job)?, &schedule, job)?;
        let figures = || {
            self.first_model(vectors, &weights[TOWERS], false, job)?.figures(
                &self.splits.valid,
                &self.splits.valid_users,
                job,
            )
        };
        (!hopeless(&history)).then(figures).transpose().map(|figures| (history, figures))
    }

    pub fn train(&self, job: &Job) -> Result<Model> {
        let (settings, Splits { train, valid, test, whole, .. }, content) =
            (&job.settings, &self.splits, &self.content);
        let (start, frame) = (self.start(job)?, self.frame());
        let checkpoint = self.checkpoint(&start, settings);
        let schedule = Schedule { checkpoint: checkpoint.as_ref(), ..self.schedule() };
        let Learned { mut weights, vectors, history, layer_cosines } = self.learn(train, start, &schedule, job)?;
        let mut model = self.first_model(vectors, &weights[TOWERS], whole.is_none(), job)?;
        let (test_users, used) =
            (test.users(), |name: &str| content.recipe.modalities.iter().any(|(known, _)| known == name));
        let test_figures = |model: &Model| {
            Ok::<_, crate::Error>((
                model.figures(test, &test_users, job)?,
                model.popularity_figures(test, &test_users)?,
            ))
        };
        let mut record = Record {
            options: shaping_options(settings),
            epochs: history.epochs,
            best_epoch: history.best_epoch,
            layer_cosines,
            modalities: self.modalities.clone(),
            unused_features: self
                .dataset
                .features()
                .iter()
                .map(|its| its.name().to_owned())
                .filter(|name| !used(name))
                .collect(),
            valid: model.figures(valid, &self.splits.valid_users, job)?,
            valid_popularity: model.popularity_figures(valid, &self.splits.valid_users)?,
            ..model.record().clone()
        };
        if whole.is_none() || self.splits.test_is_held_out {
            (record.test, record.test_popularity) = test_figures(&model)?;
        }
        if let Some(whole) = whole {
            drop(model);
            let schedule = Schedule {
                first_epoch: record.epochs.len(),
                epochs: settings.refit,
                validation: None,
                announced: false,
                ..self.schedule()
            };
            let refitted = self.learn(whole, weights, &schedule, job)?;
            model = frame.assemble(
                whole,
                refitted.vectors,
                &refitted.weights[TOWERS],
                Weighing { known: &record.evidence, validation: None },
                true,
                job,
            )?;
            (weights, record.interactions) = (refitted.weights, whole.values().len());
            if !self.splits.test_is_held_out {
                (record.test, record.test_popularity) = test_figures(&model)?;
            }
        }
        let trained = model.artifact.trained_mut()?;
        (trained.record, trained.training_state) = (record, frame.training_state(weights)?);
        if !settings.store_users {
            (trained.users, trained.training_state.user_table) = Default::default();
        }
        checkpoint.as_ref().map_or(Ok(()), Checkpoint::remove)?;
        Ok(model)
    }
}

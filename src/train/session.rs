//! One training run from start to finish, and the preparation that several runs on a dataset can share.

use super::{
    assemble::Frame,
    backend::{TOWERS, Weights},
    budget,
    checkpoint::Checkpoint,
    fit::{self, History, Learned, Schedule, Validation},
    fused::Fused,
    modalities,
    problem::{Problem, Regime},
    start,
    torch::{Torch, device},
};
use crate::{
    Dataset, ItemGraph, Matrix, Model, Result,
    base::{job::Job, lists::Lists, settings::Settings},
    data::{
        catalog::Catalog,
        split::{FEWEST_TO_VALIDATE, Splits},
    },
    ensure,
    graph::{Neighborhoods, neighbors},
    kernels::linalg,
    model::{
        artifact::Artifact,
        content::{Content, Projected},
        projection::Projection,
        record::{Figures, ModalityRecord, Record},
    },
};
use std::{borrow::Cow, collections::BTreeMap, path::Path};
use xxhash_rust::xxh3::Xxh3;

/// Validation ranks for at most this many users.
const VALIDATED_USERS: usize = 20_000;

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
    content: Content,
    projected: Projected,
    valid_users: Vec<u32>,
}

/// The options that shape a model: not where or how fast it runs, nor paths of the caller's machine.
fn shaping_options(settings: &Settings) -> BTreeMap<String, String> {
    let incidental = ["threads", "device", "backend", "simd", "memory_gb", "warm_start", "checkpoint", "space"];
    settings.values().into_iter().filter(|(key, _)| !incidental.contains(&key.as_str())).collect()
}

impl<'a> Session<'a> {
    pub fn new(dataset: &'a Dataset, given: Option<&'a ItemGraph>, reuse: &mut Reuse, job: &Job) -> Result<Self> {
        let (settings, device) = (&job.settings, device::choose(&job.settings)?);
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
        let size = budget::Size { users: splits.users.len(), items, interactions: splits.train.values().len(), inputs };
        budget::check(
            &size,
            &start::encoder(&catalog, settings).0,
            device.is_some_and(|device| device.is_cuda()),
            job,
        )?;
        job.note(format!(
            "training on {}",
            device.map_or("the CPU".into(), |device| format!("{device:?} through libtorch"))
        ))?;

        let earlier = (!settings.warm_start.is_empty())
            .then(|| Artifact::load(Path::new(&settings.warm_start), job))
            .transpose()?;
        let mut content =
            start::content(&catalog, earlier.as_ref(), reuse.projections.entry(settings.components).or_default(), job)?;
        let graph = match given {
            Some(given) => Cow::Borrowed(given),
            None => {
                let cached = reuse.neighborhoods.entry(settings.neighbors).or_default();
                let known = earlier.as_ref().map_or((&described, &cached[..]), |its| {
                    (&its.segments[0].ids, &its.trained.lessons.neighborhoods)
                });
                *cached = neighbors::of_catalog(
                    &catalog.modalities,
                    &described,
                    Some(known),
                    &*super::neighbor_finder(job)?,
                    job,
                )?;
                Cow::Owned(ItemGraph::new(described, cached.clone(), job)?)
            }
        };
        let (graph, modalities) = modalities::weigh(&graph, &catalog.items, &splits.train, job)?;
        for (name, share) in &mut content.recipe.modalities {
            // Even a useless modality must find anchors for a new item that has no other.
            *share = modalities.iter().find(|its| its.name == *name).map_or(*share, |its| its.weight as f32).max(0.01);
        }
        let features: Vec<_> = start::features(&catalog).map(|(_, _, features)| Some(features)).collect();
        let projected = content.project(&features, 0..items, job)?;

        let known_users: Vec<u32> =
            splits.valid.users().into_iter().filter(|&user| (user as usize) < splits.users.len()).collect();
        let mut valid_users: Vec<u32> =
            linalg::spread(known_users.len(), VALIDATED_USERS).into_iter().map(|at| known_users[at as usize]).collect();
        if valid_users.iter().map(|&user| splits.valid.0.get(user as usize).len()).sum::<usize>()
            < FEWEST_TO_VALIDATE / 2
        {
            job.note("there is too little to validate on, so training runs for a fixed number of epochs".into())?;
            valid_users.clear();
        }
        Ok(Self { dataset, catalog, splits, graph, modalities, earlier, content, projected, valid_users })
    }

    fn validation(&self) -> Option<Validation<'_>> {
        (!self.valid_users.is_empty()).then_some(Validation { truth: &self.splits.valid, users: &self.valid_users })
    }

    fn epochs(&self, settings: &Settings) -> usize {
        let fresh = match (Regime::of(settings), self.validation().is_some()) {
            (Regime::Softmax, true) => 200,
            (Regime::Softmax, false) => 12,
            (Regime::Pairwise, true) => 1000,
            (Regime::Pairwise, false) => 100,
        };
        let warm = if Regime::of(settings) == Regime::Softmax { 4 } else { 20 };
        settings.epochs.0.unwrap_or(if self.earlier.is_some() { warm } else { fresh })
    }

    fn learn(&self, histories: &Lists<u32>, start: Weights<Matrix>, schedule: &Schedule, job: &Job) -> Result<Learned> {
        let encoder = &self.content.recipe.encoder;
        let problem = Problem::new(
            histories,
            &self.graph.pruned,
            encoder,
            &self.projected.tower_inputs()[..encoder.towers.len()],
            job,
        )?;
        match device::choose(&job.settings)? {
            Some(device) => fit::fit(Torch::new(&problem, device)?, &problem, start, schedule, job),
            None => fit::fit(Fused::new(&problem)?, &problem, start, schedule, job),
        }
    }

    fn checkpoint(&self, graph: &ItemGraph, start: &Weights<Matrix>, settings: &Settings) -> Option<Checkpoint> {
        (!settings.checkpoint.is_empty()).then(|| {
            let mut hash = Xxh3::new();
            // More epochs or patience may be asked of a run that is resumed.
            let options: Vec<_> =
                shaping_options(settings).into_iter().filter(|(key, _)| key != "epochs" && key != "patience").collect();
            hash.update(format!("{options:?}").as_bytes());
            for lists in [&self.splits.train, &self.splits.valid.0] {
                hash.update(bytemuck::cast_slice(lists.offsets()));
                hash.update(bytemuck::cast_slice(lists.values()));
            }
            hash.update(bytemuck::cast_slice(graph.pruned.indices()));
            hash.update(bytemuck::cast_slice(graph.pruned.data()));
            let features = self.dataset.features().iter().map(|features| features.values());
            start.iter().chain(features).for_each(|matrix| hash.update(bytemuck::cast_slice(matrix.values())));
            Checkpoint { path: settings.checkpoint.clone().into(), fingerprint: hash.digest() }
        })
    }

    fn frame(&self) -> Frame<'_> {
        Frame {
            users: &self.splits.users,
            items: &self.catalog.items,
            graph: &self.graph,
            content: &self.content,
            projected: &self.projected,
        }
    }

    fn start(&self, job: &Job) -> Result<Weights<Matrix>> {
        start::weights(&self.splits.users, &self.catalog.items, &self.content, self.earlier.as_ref(), job)
    }

    fn schedule(&self, settings: &Settings) -> Schedule<'_> {
        Schedule {
            first_epoch: 0,
            epochs: self.epochs(settings),
            validation: self.validation(),
            checkpoint: None,
            interrupt: &|_| false,
            announced: true,
        }
    }

    /// The model that has seen nothing held out.
    fn first_model(&self, vectors: Matrix, towers: &Matrix, kept: bool, job: &Job) -> Result<Model> {
        let known = self.earlier.as_ref().map(|earlier| earlier.trained.record.evidence.clone()).unwrap_or_default();
        self.frame().assemble(&self.splits.train, vectors, towers, &known, self.validation(), kept, job)
    }

    /// Trains until `interrupt` says so, and gives the validation figures unless the run is `hopeless`.
    pub fn trial(
        &self,
        interrupt: &(dyn Fn(&History) -> bool + Sync),
        hopeless: &dyn Fn(&History) -> bool,
        job: &Job,
    ) -> Result<(History, Option<Figures>)> {
        ensure!(self.validation().is_some(), BadInput, "there are too few validation interactions to tune on");
        let schedule = Schedule { interrupt, ..self.schedule(&job.settings) };
        let Learned { weights, vectors, history, .. } =
            self.learn(&self.splits.train, self.start(job)?, &schedule, job)?;
        let figures = || {
            self.first_model(vectors, &weights[TOWERS], false, job)?.figures(&self.splits.valid, &self.valid_users, job)
        };
        (!hopeless(&history)).then(figures).transpose().map(|figures| (history, figures))
    }

    pub fn train(&self, job: &Job) -> Result<Model> {
        let (settings, Splits { train, valid, test, whole, .. }, content) =
            (&job.settings, &self.splits, &self.content);
        let (start, frame) = (self.start(job)?, self.frame());
        let checkpoint = self.checkpoint(&self.graph, &start, settings);
        let schedule = Schedule { checkpoint: checkpoint.as_ref(), ..self.schedule(settings) };
        let Learned { mut weights, vectors, history, layer_cosines } = self.learn(train, start, &schedule, job)?;
        let mut model = self.first_model(vectors, &weights[TOWERS], whole.is_none(), job)?;
        let (test_users, used) =
            (test.users(), |name: &str| content.recipe.modalities.iter().any(|(known, _)| known == name));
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
            valid: model.figures(valid, &self.valid_users, job)?,
            valid_popularity: model.popularity_figures(valid, &self.valid_users)?,
            test: model.figures(test, &test_users, job)?,
            test_popularity: model.popularity_figures(test, &test_users)?,
            ..model.record().clone()
        };
        if let Some(whole) = whole {
            drop(model);
            let schedule = Schedule {
                first_epoch: record.epochs.len(),
                epochs: settings.refit,
                validation: None,
                announced: false,
                ..self.schedule(settings)
            };
            let refitted = self.learn(whole, weights, &schedule, job)?;
            model = frame.assemble(
                whole,
                refitted.vectors,
                &refitted.weights[TOWERS],
                &record.evidence,
                None,
                true,
                job,
            )?;
            (weights, record.interactions) = (refitted.weights, whole.values().len());
        }
        let trained = model.artifact.trained_mut()?;
        (trained.record, trained.lessons) = (record, frame.lessons(weights)?);
        if !settings.store_users {
            (trained.users, trained.lessons.user_table) = Default::default();
        }
        checkpoint.as_ref().map_or(Ok(()), Checkpoint::remove)?;
        Ok(model)
    }
}

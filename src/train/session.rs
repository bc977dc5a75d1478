//! One training run from start to finish, and the preparation that several runs on a dataset can share.

use super::{
    assemble::Parts,
    backend::Weights,
    budget,
    checkpoint::Checkpoint,
    evidence,
    fit::{self, Learned, Schedule, Validation},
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
    graph::neighbors,
    kernels::linalg,
    model::{
        artifact::Artifact,
        content::{Content, Projected},
        record::Record,
    },
};
use std::{collections::BTreeMap, path::Path};
use xxhash_rust::xxh3::Xxh3;

/// Validation ranks for at most this many users.
const VALIDATED_USERS: usize = 20_000;

pub struct Session<'a> {
    dataset: &'a Dataset,
    /// With the items known only from interactions.
    catalog: Catalog<'a>,
    splits: Splits,
    /// Over the items that have content.
    graph: std::borrow::Cow<'a, ItemGraph>,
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
    pub fn new(dataset: &'a Dataset, given: Option<&'a ItemGraph>, job: &Job) -> Result<Self> {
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
        let content = start::content(&catalog, earlier.as_ref(), job)?;
        let graph = match given {
            Some(given) => std::borrow::Cow::Borrowed(given),
            None => {
                let known = earlier.as_ref().map(|its| (&its.segments[0].ids, &its.trained.lessons.neighborhoods[..]));
                let found =
                    neighbors::of_catalog(&catalog.modalities, &described, known, &*super::neighbor_finder(job)?, job)?;
                std::borrow::Cow::Owned(ItemGraph::new(described, found, job)?)
            }
        };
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
        Ok(Self { dataset, catalog, splits, graph, earlier, content, projected, valid_users })
    }

    fn validation(&self) -> Option<Validation<'_>> {
        (!self.valid_users.is_empty()).then_some(Validation { truth: &self.splits.valid, users: &self.valid_users })
    }

    fn epochs(&self, settings: &Settings) -> usize {
        let fresh = match (Regime::of(settings), self.validation().is_some()) {
            (Regime::Softmax, true) => 200,
            (Regime::Softmax, false) => 20,
            (Regime::Pairwise, true) => 1000,
            (Regime::Pairwise, false) => 100,
        };
        let warm = if Regime::of(settings) == Regime::Softmax { 4 } else { 20 };
        settings.epochs.0.unwrap_or(if self.earlier.is_some() { warm } else { fresh })
    }

    fn learn(
        &self,
        histories: &Lists<u32>,
        graph: &ItemGraph,
        content: &Content,
        start: Weights<Matrix>,
        schedule: &Schedule,
        job: &Job,
    ) -> Result<Learned> {
        let encoder = &content.recipe.encoder;
        let problem = Problem::new(
            histories,
            &graph.pruned,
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

    pub fn train(self, job: &Job) -> Result<Model> {
        let (settings, splits, content) = (&job.settings, &self.splits, self.content.clone());
        let graph = self.graph.onto(&self.catalog.items, job)?;
        let start = start::weights(&splits.users, &self.catalog.items, &content, self.earlier.as_ref(), job)?;
        let checkpoint = self.checkpoint(&graph, &start, settings);
        let schedule = Schedule {
            first_epoch: 0,
            epochs: self.epochs(settings),
            validation: self.validation(),
            checkpoint: checkpoint.as_ref(),
            announced: true,
        };
        let learned = self.learn(&splits.train, &graph, &content, start, &schedule, job)?;
        let used = |name: &str| content.recipe.modalities.iter().any(|(known, _)| known == name);
        let mut record = Record {
            options: shaping_options(settings),
            epochs: learned.history.epochs.clone(),
            best_epoch: learned.history.best_epoch,
            modalities: modalities::assess(&graph.modalities, &splits.train, self.catalog.items.len())?,
            unused_features: self
                .dataset
                .features()
                .iter()
                .map(|its| its.name().to_owned())
                .filter(|name| !used(name))
                .collect(),
            ..Record::default()
        };
        record.evidence = if settings.evidence { evidence::usual() } else { Default::default() };
        let parts =
            Parts { users: &splits.users, items: &self.catalog.items, graph: &graph, projected: &self.projected };
        let mut model = parts.assemble(&splits.train, &content, learned, record, job)?;
        let test_users = splits.test.users();
        let figures = [
            model.figures(&splits.valid, &self.valid_users, job)?,
            model.popularity_figures(&splits.valid, &self.valid_users)?,
            model.figures(&splits.test, &test_users, job)?,
            model.popularity_figures(&splits.test, &test_users)?,
        ];
        let r = &mut std::sync::Arc::get_mut(&mut model.artifact.trained).unwrap().record;
        [r.valid, r.valid_popularity, r.test, r.test_popularity] = figures;
        Ok(model)
    }
}

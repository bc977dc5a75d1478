//! The trainer's whole state after an epoch, so that a killed run can go on as if unbroken.

use super::{
    backend::{Backend, Weights},
    history::History,
    network::State,
};
use crate::{
    ItemGraph, Matrix, Result,
    base::job::Job,
    container::{Archive, Format, Writer},
    data::{log::Log, truth::Truth},
    ensure,
};
use serde::{Deserialize, Serialize};
use std::{collections::BTreeMap, path::PathBuf};
use xxhash_rust::xxh3::Xxh3;

const FORMAT: Format = Format { name: "checkpoint", magic: *b"TMLPCKPT", version: 2 };

/// All that carries over from one epoch to the next.
pub struct Snapshot<A> {
    pub state: State<A>,
    /// The weights of the best epoch.
    pub best: Weights<A>,
    pub history: History,
}

impl<A> Snapshot<A> {
    /// Without any epoch, the best weights are those that the run started with.
    pub fn into_best(self) -> (Weights<A>, History) {
        let weights = if self.history.epochs.is_empty() { self.state.averages } else { self.best };
        (weights, self.history)
    }

    fn arrays(&self) -> impl Iterator<Item = &A> {
        let State { values, momenta, variances, averages, .. } = &self.state;
        [values, momenta, variances, averages, &self.best].into_iter().flatten()
    }

    fn arrays_mut(&mut self) -> impl Iterator<Item = &mut A> {
        let State { values, momenta, variances, averages, .. } = &mut self.state;
        [values, momenta, variances, averages, &mut self.best].into_iter().flatten()
    }
}

pub struct Checkpoint {
    pub path: PathBuf,
    /// Of the data and the options, since a state means nothing with others.
    fingerprint: u64,
}

#[derive(Serialize, Deserialize)]
struct CheckpointManifest {
    fingerprint: u64,
    /// Whether the run had no more epochs to go. Its model may never have been saved, so nothing removed the file.
    is_finished: bool,
    steps: usize,
    history: History,
}

impl Checkpoint {
    /// `numbers` are the features and the starting weights.
    pub fn new<'a>(
        path: &str,
        mut options: BTreeMap<String, String>,
        log: &Log,
        valid: &Truth,
        graph: &ItemGraph,
        numbers: impl Iterator<Item = &'a Matrix>,
    ) -> Self {
        // More epochs or patience may be asked of a run that is resumed.
        options.remove("epochs");
        options.remove("patience");
        let mut hash = Xxh3::new();
        hash.update(format!("{options:?}").as_bytes());
        hash.update(bytemuck::cast_slice(log.events.offsets()));
        hash.update(bytemuck::cast_slice(log.events.values()));
        hash.update(bytemuck::cast_slice(valid.0.offsets()));
        hash.update(bytemuck::cast_slice(valid.0.values()));
        hash.update(bytemuck::cast_slice(graph.pruned.indices()));
        hash.update(bytemuck::cast_slice(graph.pruned.data()));
        for matrix in numbers {
            hash.update(bytemuck::cast_slice(matrix.values()));
        }
        Self { path: path.into(), fingerprint: hash.digest() }
    }

    pub fn save<B: Backend>(
        &self,
        backend: &B,
        snapshot: &Snapshot<B::Array>,
        is_finished: bool,
        job: &Job,
    ) -> Result<()> {
        let matrices: Vec<_> = snapshot.arrays().map(|array| backend.on_host(array)).collect::<Result<_>>()?;
        let mut writer = Writer::default();
        for (number, matrix) in matrices.iter().enumerate() {
            writer.array(&number.to_string(), matrix.values());
        }
        let manifest = CheckpointManifest {
            fingerprint: self.fingerprint,
            is_finished,
            steps: snapshot.state.steps,
            history: snapshot.history.clone(),
        };
        writer.save(&self.path, FORMAT, manifest, job)
    }

    /// Does nothing if there is no file yet, or only that of another run which has finished.
    pub fn restore<B: Backend>(&self, backend: &B, snapshot: &mut Snapshot<B::Array>, job: &Job) -> Result<()> {
        if !self.path.exists() {
            return Ok(());
        }
        self.read(backend, snapshot, job).map_err(|error| error.in_file(&self.path))
    }

    fn read<B: Backend>(&self, backend: &B, snapshot: &mut Snapshot<B::Array>, job: &Job) -> Result<()> {
        let (archive, manifest): (_, CheckpointManifest) = Archive::open(&self.path, FORMAT)?;
        if manifest.is_finished && manifest.fingerprint != self.fingerprint {
            return job
                .note("the checkpoint is of a finished training on other data or options, and is replaced".into());
        }
        ensure!(
            manifest.fingerprint == self.fingerprint,
            Mismatch,
            "this checkpoint is of other data or options; delete it, or name another file"
        );
        for (number, array) in snapshot.arrays_mut().enumerate() {
            let values = archive.reader(job).array::<f32>(&number.to_string())?;
            let mut matrix = backend.on_host(array)?.into_owned();
            let fits = values.len() == matrix.values().len();
            ensure!(fits, Corrupt, "the checkpoint is corrupt: its arrays have the wrong size");
            matrix.values_mut().copy_from_slice(&values);
            *array = backend.upload(matrix)?;
        }
        snapshot.state.steps = manifest.steps;
        snapshot.history = manifest.history;
        job.note(format!("resuming after epoch {}", snapshot.history.epochs.len()))
    }
}

//! The trainer's whole state after an epoch, so that a killed run can go on as if unbroken.

use super::{
    backend::{Backend, Weights},
    fit::History,
    network::State,
};
use crate::{
    Error, ItemGraph, Matrix, Result,
    base::job::Job,
    data::split::Splits,
    ensure,
    model::container::{Format, Reader, Writer},
};
use serde::{Deserialize, Serialize};
use std::{collections::BTreeMap, path::PathBuf};
use xxhash_rust::xxh3::Xxh3;

const FORMAT: Format = Format { name: "checkpoint", magic: *b"TMLPCKPT", version: 1 };

pub struct Checkpoint {
    path: PathBuf,
    /// Of the data and the options, since a state means nothing with others.
    fingerprint: u64,
}

#[derive(Serialize, Deserialize)]
struct About {
    fingerprint: u64,
    steps: usize,
    history: History,
}

impl Checkpoint {
    /// `numbers` are the features and the starting weights.
    pub fn new<'a>(
        path: &str,
        mut options: BTreeMap<String, String>,
        splits: &Splits,
        graph: &ItemGraph,
        numbers: impl Iterator<Item = &'a Matrix>,
    ) -> Self {
        // More epochs or patience may be asked of a run that is resumed.
        options.retain(|key, _| key != "epochs" && key != "patience");
        let mut hash = Xxh3::new();
        hash.update(format!("{options:?}").as_bytes());
        for lists in [&splits.train, &splits.valid.0] {
            hash.update(bytemuck::cast_slice(lists.offsets()));
            hash.update(bytemuck::cast_slice(lists.values()));
        }
        hash.update(bytemuck::cast_slice(graph.pruned.indices()));
        hash.update(bytemuck::cast_slice(graph.pruned.data()));
        numbers.for_each(|matrix| hash.update(bytemuck::cast_slice(matrix.values())));
        Self { path: path.into(), fingerprint: hash.digest() }
    }

    pub fn save<B: Backend>(
        &self,
        backend: &B,
        state: &State<B::Array>,
        best: &Weights<B::Array>,
        history: &History,
        job: &Job,
    ) -> Result<()> {
        let arrays = [&state.values, &state.momenta, &state.variances, &state.averages, best].into_iter().flatten();
        let (matrices, mut writer) =
            (arrays.map(|array| backend.on_host(array)).collect::<Result<Vec<_>>>()?, Writer::default());
        matrices.iter().enumerate().for_each(|(at, matrix)| writer.array(&at.to_string(), matrix.values()));
        writer.save(
            &self.path,
            FORMAT,
            About { fingerprint: self.fingerprint, steps: state.steps, history: history.clone() },
            job,
        )
    }

    /// Does nothing if there is no file yet.
    pub fn restore<B: Backend>(
        &self,
        backend: &B,
        state: &mut State<B::Array>,
        best: &mut Weights<B::Array>,
        history: &mut History,
        job: &Job,
    ) -> Result<()> {
        let mut restore = || {
            let (reader, about): (_, About) = Reader::open(&self.path, FORMAT, job)?;
            ensure!(
                about.fingerprint == self.fingerprint,
                Mismatch,
                "this checkpoint is of other data or options; delete it, or name another file"
            );
            let arrays = [&mut state.values, &mut state.momenta, &mut state.variances, &mut state.averages, best]
                .into_iter()
                .flatten();
            for (at, array) in arrays.enumerate() {
                let (mut matrix, values) =
                    (backend.on_host(array)?.into_owned(), reader.array::<f32>(&at.to_string())?);
                ensure!(
                    values.len() == matrix.values().len(),
                    Corrupt,
                    "the checkpoint is corrupt: its arrays have the wrong size"
                );
                matrix.values_mut().copy_from_slice(&values);
                *array = backend.upload(matrix)?;
            }
            (state.steps, *history) = (about.steps, about.history);
            job.note(format!("resuming after epoch {}", history.epochs.len()))
        };
        if self.path.exists() { restore().map_err(|error: Error| error.in_file(&self.path)) } else { Ok(()) }
    }

    pub fn remove(&self) -> Result<()> {
        std::fs::remove_file(&self.path).map_err(|cause| Error::from(cause).in_file(&self.path))
    }
}

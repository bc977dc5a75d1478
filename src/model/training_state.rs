//! The part of a model that only warm starts and reports read. A loaded model leaves it in the file.

use crate::{
    Matrix, Result,
    base::{job::Job, lists::Lists},
    container::{Archive, Reader, Writer},
    ensure,
    graph::{Neighborhoods, NeighborhoodsInfo},
    search::Hit,
};
use std::sync::Arc;

#[derive(Debug, Default)]
pub struct TrainingState {
    pub neighborhoods: Vec<Neighborhoods>,
    pub pruned: Lists<Hit>,
    /// The learned embedding tables, before any aggregation.
    pub item_table: Matrix,
    pub user_table: Matrix,
}

#[derive(Debug)]
pub enum StateSource {
    InMemory(Arc<TrainingState>),
    InFile(Box<StateInFile>),
}

#[derive(Debug)]
pub struct StateInFile {
    pub archive: Archive,
    pub neighborhoods: Vec<NeighborhoodsInfo>,
    pub items: usize,
    pub users: usize,
}

impl Default for StateSource {
    fn default() -> Self {
        Self::InMemory(Arc::default())
    }
}

impl StateSource {
    /// It is empty for a model that was not trained by tmlp.
    pub fn get(&self, job: &Job) -> Result<Arc<TrainingState>> {
        match self {
            Self::InMemory(state) => Ok(state.clone()),
            Self::InFile(source) => source.read(source.archive.reader(job)).map(Arc::new),
        }
    }

    /// Like [`Self::get`], but empty, with a warning, if the file has been overwritten in place since it was loaded.
    pub fn get_or_warn(&self, job: &Job) -> Result<Arc<TrainingState>> {
        use crate::ErrorKind::{Corrupt, Io};
        match self.get(job) {
            Err(cause) if matches!(cause.kind(), Corrupt | Io) => {
                job.warn(format!(
                    "the file that this model was loaded from has been overwritten, so what warm starts and reports \
                     read is left out: {cause}"
                ))?;
                Ok(Arc::default())
            }
            outcome => outcome,
        }
    }
}

impl StateInFile {
    fn read(&self, reader: Reader) -> Result<TrainingState> {
        let read_modality = |(at, info)| Neighborhoods::read(reader, at, info, self.items);
        let state = TrainingState {
            neighborhoods: self.neighborhoods.iter().enumerate().map(read_modality).collect::<Result<_>>()?,
            pruned: reader.lists("pruned", |link: &Hit| (link.row as usize) < self.items)?,
            item_table: reader.matrix("item_table")?,
            user_table: reader.matrix("user_table")?,
        };
        let fits = [0, self.items].contains(&state.pruned.len())
            && [0, self.items].contains(&state.item_table.rows())
            && [0, self.users].contains(&state.user_table.rows());
        ensure!(fits, Corrupt, "the model is corrupt: its tables don't fit the rest");
        Ok(state)
    }
}

impl TrainingState {
    /// Returns what the manifest must say of it. `user_table` stands in for its own, which may hold removed users.
    pub fn write<'a>(&'a self, writer: &mut Writer<'a>, user_table: &'a Matrix) -> Vec<NeighborhoodsInfo> {
        writer.lists("pruned", &self.pruned);
        writer.matrix("item_table", &self.item_table);
        writer.matrix("user_table", user_table);
        self.neighborhoods.iter().enumerate().map(|(at, modality)| modality.write(writer, at)).collect()
    }
}

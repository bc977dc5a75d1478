//! From learned weights to a model that serves.

use super::{evidence::Sources, fit::Learned};
use crate::{
    Ids, ItemGraph, Matrix, Model, Result,
    base::{job::Job, lists::Lists},
    graph::sparse,
    kernels::float,
    model::{
        artifact::{Artifact, Lessons, Popularity, Trained, Users},
        content::{Content, Projected},
        record::Record,
        segment::Segment,
    },
    search::{Index, Usage},
};

pub struct Parts<'a> {
    pub users: &'a Ids,
    pub items: &'a Ids,
    pub graph: &'a ItemGraph,
    pub projected: &'a Projected,
}

impl Parts<'_> {
    pub fn assemble(
        &self,
        histories: &Lists<u32>,
        content: &Content,
        learned: Learned,
        record: Record,
        job: &Job,
    ) -> Result<Model> {
        let (width, [user_table, item_table, towers]) = (learned.vectors.width(), learned.weights);
        let (user_vectors, item_vectors) = learned.vectors.values().split_at(self.users.len() * width);
        let (mut user_vectors, mut item_vectors) =
            (Matrix::from_slice(user_vectors, width)?, Matrix::from_slice(item_vectors, width)?);
        user_vectors.iter_mut().for_each(|vector| _ = float::normalize(vector));
        let popularity = Popularity::of(histories, self.items.len())?;
        let mut content = content.clone();
        content.parameters = towers.values().to_vec();
        let (warm, cold): (Vec<u32>, Vec<u32>) =
            (0..self.items.len() as u32).partition(|&item| popularity.counts[item as usize] > 0);
        let content = if content.projections.is_empty() {
            None
        } else {
            let anchors =
                Index::build(content.keys(self.projected, &warm)?, |slot| warm[slot], Some(Usage::batches()), job)?;
            let placed = content.place(self.projected, &cold, &anchors, &item_vectors, job)?;
            cold.iter()
                .zip(placed.vectors.iter())
                .for_each(|(&item, vector)| item_vectors.row_mut(item as usize).copy_from_slice(vector));
            Some((content, anchors))
        };
        let links = if record.evidence.is_empty() {
            Lists::group(self.items.len(), std::iter::empty())?
        } else {
            Sources::new(histories, &self.graph.fused, job)?.links(&record.evidence)?
        };
        let catalog = Segment::build(0, self.items.clone(), &[], item_vectors, links, &user_vectors, job)?;
        let lessons = Lessons {
            neighborhoods: self.graph.modalities.clone(),
            pruned: sparse::to_links(&self.graph.pruned)?,
            item_table,
            user_table,
        };
        let users = Users { ids: self.users.clone(), vectors: user_vectors, histories: histories.clone() };
        Model::new(
            Artifact::found(
                Trained { record, users, popularity, content, lessons },
                catalog,
                job.settings.metadata.clone(),
            ),
            job,
        )
    }
}

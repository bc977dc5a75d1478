//! From learned weights to a model that serves.

use super::{
    backend::Weights,
    evidence::Evidence,
    fit::Validation,
    recipe::{self, Ranking},
};
use crate::{
    Ids, ItemGraph, Matrix, Model, Result,
    base::{job::Job, lists::Lists, settings::Architecture},
    graph::sparse,
    kernels::float,
    model::{
        artifact::{Artifact, BIAS_INPUT, Popularity, Trained, TrainingState, Users, serve_user},
        content::{Content, LinkWeights, Projected},
        record::{Figures, Record},
        segment::Segment,
    },
    search::{Hit, Index, Usage},
};
use rayon::prelude::*;

/// Each validation user's candidates for fitting the evidence.
const CANDIDATES: usize = 128;

/// The towers' share in a new item's direction.
const TOWERS_BLEND: f32 = 0.1;

/// What a run's models have in common.
pub struct Frame<'a> {
    pub recipe: &'a recipe::Recipe,
    pub users: &'a Ids,
    pub items: &'a Ids,
    pub graph: &'a ItemGraph,
    pub content: &'a Content,
    pub projected: &'a Projected,
}

/// Where the evidence's weights come from: `validation` if there is one, else `known`, else the usual ones.
pub struct Weighing<'a> {
    pub known: &'a Figures,
    pub validation: Option<Validation<'a>>,
}

impl Frame<'_> {
    /// The model of `vectors` (the users', then the items') on `histories`.
    /// A model that won't be `kept` gives the same answers, more slowly.
    pub fn assemble(
        &self,
        histories: &Lists<u32>,
        vectors: Matrix,
        towers: &Matrix,
        Weighing { known, validation }: Weighing,
        kept: bool,
        job: &Job,
    ) -> Result<Model> {
        let (settings, width) = (&job.settings, vectors.width());
        let (user_vectors, item_vectors) = vectors.values().split_at(self.users.len() * width);
        let (mut user_vectors, mut item_vectors) =
            (Matrix::from_slice(user_vectors, width)?, Matrix::from_slice(item_vectors, width)?);
        drop(vectors);
        let biased = self.recipe.has_biases();
        user_vectors
            .par_iter_mut()
            .for_each(|vector| if biased { serve_user(vector) } else { _ = float::normalize(vector) });
        let mut trained = Trained {
            record: Record { interactions: histories.values().len(), ..Record::default() },
            biased,
            users: Users { ids: self.users.clone(), vectors: user_vectors, histories: histories.clone() },
            popularity: Popularity::of(histories, self.items.len())?,
            ..Trained::default()
        };
        let (mut links, mut link_weights) =
            (Lists::group(self.items.len(), std::iter::empty())?, LinkWeights::default());
        if settings.evidence {
            job.phase("evidence", 0, 1)?;
            let evidence = Evidence::new(
                histories,
                &trained.popularity.counts,
                item_vectors,
                self.graph,
                &*super::Processor::choose(&job.settings)?.neighbor_finder(),
                job,
            )?;
            let mut weights = evidence.weights(known);
            if let Some(validation) = validation {
                let draft =
                    self.model(trained, evidence.vectors(&weights)?, evidence.links(&weights, job)?, false, job)?;
                let candidates = draft.rankings(
                    validation.users.len(),
                    |at| draft.user_id(validation.users[at]),
                    CANDIDATES,
                    job,
                )?;
                trained = draft.artifact.into_trained()?;
                weights = evidence.fit(&candidates, &validation, &trained.users.vectors, histories, job)?;
            }
            (item_vectors, links, link_weights) =
                (evidence.vectors(&weights)?, evidence.links(&weights, job)?, evidence.link_weights(&weights));
            trained.record.evidence = evidence.named(&weights);
        } else if let Ranking::Softmax(softmax) = self.recipe.ranking {
            let items = item_vectors.iter_mut().zip(&trained.popularity.counts);
            items.for_each(|(vector, &users)| vector[width - 1] = softmax.bias(users as usize) / BIAS_INPUT);
        }
        let has_unseen = trained.popularity.counts.contains(&0);
        if !self.content.projections.is_empty() && (kept || has_unseen) {
            let mut content = Content { parameters: towers.values().to_vec(), ..self.content.clone() };
            content.recipe.link_weights = link_weights;
            content.recipe.blend = if settings.model == Architecture::Tmlp { TOWERS_BLEND } else { 0.0 };
            trained.content = self.place_unseen(content, &trained, &mut item_vectors, job)?;
        }
        self.model(trained, item_vectors, links, kept, job)
    }

    /// Indexes the anchors, and places the items that have features but no interactions as new ones would be.
    fn place_unseen(
        &self,
        content: Content,
        trained: &Trained,
        vectors: &mut Matrix,
        job: &Job,
    ) -> Result<Option<(Content, Index)>> {
        let described = (0..self.items.len() as u32).filter(|&item| self.projected.has_any(item));
        let (mut seen, mut unseen): (Vec<u32>, Vec<u32>) =
            described.partition(|&item| trained.popularity.counts[item as usize] > 0);
        if seen.is_empty() {
            std::mem::swap(&mut seen, &mut unseen);
        }
        let anchors =
            Index::build(content.keys(self.projected, &seen)?, &|slot| seen[slot], Some(Usage::batches()), job)?;
        let placed = content.place(self.projected, &unseen, &anchors, vectors, trained.biased, job)?;
        unseen
            .iter()
            .zip(placed.vectors.iter())
            .for_each(|(&item, vector)| vectors.row_mut(item as usize).copy_from_slice(vector));
        Ok(Some((content, anchors)))
    }

    /// Only a model that will be kept is worth tuning an index for.
    fn model(&self, trained: Trained, vectors: Matrix, links: Lists<Hit>, tuned: bool, job: &Job) -> Result<Model> {
        let catalog = if tuned {
            Segment::build(0, self.items.clone(), &[], vectors, links, &trained.users.vectors, job)?
        } else {
            Segment::new(0, self.items.clone(), Index::build(vectors, &|slot| slot as u32, None, job)?, links)?
        };
        Model::new(Artifact::found(trained, catalog, job.settings.metadata.clone()), job)
    }

    /// What a warm start and the report need.
    pub fn training_state(&self, [user_table, item_table, _]: Weights<Matrix>) -> Result<TrainingState> {
        Ok(TrainingState {
            neighborhoods: self.graph.modalities.clone(),
            pruned: sparse::to_links(&self.graph.pruned)?,
            item_table,
            user_table,
        })
    }
}

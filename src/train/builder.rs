//! From learned weights to a model that serves.

use super::{evidence::Evidence, prepare::Prepared, recipe::Ranking, validation::Validation};
use crate::{
    Matrix, Model, Result,
    base::{job::Job, lists::Lists, memory},
    kernels::float,
    model::{
        artifact::{Artifact, Trained, Users},
        content::Content,
        placement::{LinkWeights, Placer},
        popularity::Popularity,
        record::{Figures, Record},
        segment::Segment,
    },
    search::{Embeddings, Hit, Index, Usage},
};
use rayon::prelude::*;

/// Each validation user's candidates for fitting the evidence. An item below these rarely reaches the top 20.
const CANDIDATES: usize = 128;
/// The towers' share in a new item's direction. Its anchors say far more about it than the towers do.
const TOWERS_BLEND: f32 = 0.1;

/// Where the evidence's weights come from.
#[derive(Clone, Copy)]
pub struct EvidenceSource<'a> {
    /// They are fitted on this, if there is one.
    pub validation: Option<Validation<'a>>,
    /// Otherwise they are these, and the usual ones for any that are missing.
    pub known: &'a Figures,
}

/// What a model is for. Both give the same answers.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// It is measured and dropped, so a tuned index and a way to add items aren't worth their time.
    Measuring,
    Serving,
}

pub struct ModelBuilder<'a> {
    pub prepared: &'a Prepared<'a>,
    /// The interactions that were learned from.
    pub histories: &'a Lists<u32>,
    pub job: &'a Job,
}

/// The items' side of the scores.
struct Scoring {
    items: Embeddings,
    links: Lists<Hit>,
    link_weights: LinkWeights,
}

impl ModelBuilder<'_> {
    /// `vectors` are the users', then the items'.
    pub fn build(&self, vectors: Matrix, towers: &Matrix, source: EvidenceSource, purpose: Purpose) -> Result<Model> {
        let (user_vectors, item_vectors) = self.split_vectors(vectors)?;
        let mut trained = Trained {
            record: Record { interactions: self.histories.values().len(), ..Record::default() },
            users: Users {
                ids: self.prepared.splits.users.clone(),
                vectors: user_vectors,
                histories: self.histories.clone(),
            },
            popularity: Popularity::of(self.histories, item_vectors.rows())?,
            ..Trained::default()
        };
        let mut scoring = match self.prepared.recipe.evidence_links {
            Some(links) => self.score_with_evidence(&mut trained, item_vectors, links, source)?,
            None => self.score_as_trained(&trained.popularity, item_vectors)?,
        };
        let has_features = !self.prepared.content.projections.is_empty();
        let has_unseen_items = trained.popularity.counts.contains(&0);
        if has_features && (purpose == Purpose::Serving || has_unseen_items) {
            trained.placer = Some(self.place_unseen(towers, &trained.popularity, &mut scoring)?);
        }
        self.model(trained, scoring, purpose)
    }

    /// The users' vectors at length one, and the items' as they are.
    fn split_vectors(&self, vectors: Matrix) -> Result<(Matrix, Matrix)> {
        let width = vectors.width();
        let (users, items) = vectors.values().split_at(self.histories.len() * width);
        let mut users = Matrix::from_slice(users, width)?;
        users.par_iter_mut().for_each(|vector| {
            float::normalize(vector);
        });
        Ok((users, Matrix::from_slice(items, width)?))
    }

    fn score_as_trained(&self, popularity: &Popularity, vectors: Matrix) -> Result<Scoring> {
        let links = Lists::group(vectors.rows(), std::iter::empty())?;
        let mut items = Embeddings::from(vectors);
        if let Ranking::Softmax(softmax) = self.prepared.recipe.ranking {
            items.biases = memory::collect(popularity.counts.iter().map(|&users| softmax.bias(users as usize)))?;
        }
        Ok(Scoring { items, links, link_weights: LinkWeights::default() })
    }

    /// Records the evidence's weights in `trained`.
    fn score_with_evidence(
        &self,
        trained: &mut Trained,
        vectors: Matrix,
        most_links: usize,
        source: EvidenceSource,
    ) -> Result<Scoring> {
        let Self { prepared, histories, job } = *self;
        job.phase("evidence", 0, 1)?;
        let finder = prepared.processor.neighbor_finder();
        let evidence = Evidence::new(histories, &trained.popularity.counts, vectors, &prepared.graph, &*finder, job)?;
        let scoring_with = |weights: &[f32]| -> Result<Scoring> {
            Ok(Scoring {
                items: evidence.embeddings(weights)?,
                links: evidence.links(weights, most_links, job)?,
                link_weights: evidence.link_weights(weights),
            })
        };
        let mut weights = evidence.weights(source.known);
        if let Some(validation) = source.validation {
            // A draft with the usual weights proposes the candidates that the real ones are fitted on.
            let draft = self.model(std::mem::take(trained), scoring_with(&weights)?, Purpose::Measuring)?;
            let user_id = |at: usize| draft.user_id(validation.users[at]);
            let candidates = draft.rankings(validation.users.len(), user_id, CANDIDATES, job)?;
            *trained = draft.artifact.into_trained()?;
            weights = evidence.fit(&candidates, validation, &trained.users, job)?;
        }
        trained.record.evidence = evidence.named(&weights);
        scoring_with(&weights)
    }

    /// Indexes the anchors, and places the items that have features but no interactions as new ones would be.
    fn place_unseen(&self, towers: &Matrix, popularity: &Popularity, scoring: &mut Scoring) -> Result<Placer> {
        let Prepared { content, projected, recipe, .. } = self.prepared;
        let described = (0..popularity.counts.len() as u32).filter(|&item| projected.has_any(item));
        let (mut seen, mut unseen): (Vec<u32>, Vec<u32>) =
            described.partition(|&item| popularity.counts[item as usize] > 0);
        // If no item has both features and interactions, those with features are all that later ones can go by.
        if seen.is_empty() {
            std::mem::swap(&mut seen, &mut unseen);
        }
        let keys = content.keys(projected, &seen)?;
        let placer = Placer {
            content: Content { parameters: towers.values().to_vec(), ..content.clone() },
            anchors: Index::build(keys.into(), Usage::Batches, self.job)?.with_rows(&seen),
            blend: if recipe.towers.is_some() { TOWERS_BLEND } else { 0.0 },
            link_weights: scoring.link_weights,
        };
        let Embeddings { vectors, biases } = &mut scoring.items;
        let placed = placer.place(projected, &unseen, vectors, biases, self.job)?.items;
        for (&item, vector) in unseen.iter().zip(placed.vectors.iter()) {
            vectors.row_mut(item as usize).copy_from_slice(vector);
        }
        for (&item, bias) in unseen.iter().zip(placed.biases) {
            biases[item as usize] = bias;
        }
        Ok(placer)
    }

    fn model(&self, trained: Trained, scoring: Scoring, purpose: Purpose) -> Result<Model> {
        let usage = match purpose {
            Purpose::Measuring => Usage::Once,
            Purpose::Serving => Usage::Serving { queries: &trained.users.vectors },
        };
        let index = Index::build(scoring.items, usage, self.job)?;
        let catalog = Segment::first(self.prepared.catalog.items.clone(), index, scoring.links);
        Model::new(Artifact::first(trained, catalog, self.job.settings.metadata.clone()), self.job)
    }
}

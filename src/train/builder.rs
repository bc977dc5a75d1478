//! From learned vectors and a log to a model that serves.

use super::{
    evidence::Evidence,
    prepare::Prepared,
    recipe::Ranking,
    unsold::{self, Unsold},
    weighing::Weighing,
};
use crate::{
    Matrix, Model, Result,
    base::{job::Job, lists::Lists, memory, memory::TryClone, paged::Paged},
    data::{
        clock::Clock,
        log::{Choices, Log},
    },
    kernels::float,
    model::{
        activity::Activity,
        anchors::Anchors,
        artifact::{Artifact, Trained},
        content::Content,
        demand::{Demand, Forecasting},
        dynamics::Dynamics,
        exposure::{Exposure, Exposures},
        forecaster::Forecaster,
        histories::Histories,
        placement::{self, LinkWeights, Placer},
        popularity::Popularity,
        recency::{Directions, Recency, WeightedHistory},
        record::{Figures, Record},
        segment::Segment,
        users::TrainedUsers,
    },
    search::{Embeddings, Hit, Index, Usage},
};
use rayon::prelude::*;
use std::sync::Arc;

/// The towers' share in a new item's direction. Its anchors say far more about it than the towers do.
const TOWERS_BLEND: f32 = 0.1;

/// What a model is for. Both give the same answers.
#[derive(Debug, Clone, Copy)]
pub enum Purpose<'a> {
    /// It is asked about these sorted users and dropped, so the other users, a tuned index and a way to add items
    /// aren't worth their time.
    Measuring(&'a [u32]),
    Serving,
}

/// What training gives for one log.
pub struct Ingredients<'a> {
    /// The users', then the learned items'.
    pub vectors: Matrix,
    pub towers: &'a Matrix,
    pub forecaster: Option<&'a Forecaster>,
}

/// Everything that is known at one moment. It makes a model for any [`Weighing`].
pub struct ModelBuilder<'a> {
    prepared: &'a Prepared<'a>,
    job: &'a Job,
    pub clock: Clock,
    pub histories: Histories,
    /// As they were learned, at length one. Zero for a user who has chosen nothing.
    pub user_vectors: Matrix,
    pub popularity: Popularity,
    pub unsold: Arc<Unsold>,
    activity: Paged<Activity>,
    forecaster: Option<Forecaster>,
    items: Items,
    towers: Vec<f32>,
}

enum Items {
    AsTrained(Matrix),
    WithEvidence(Evidence),
}

/// The items' side of the scores.
struct Scoring {
    items: Embeddings,
    links: Lists<Hit>,
    link_weights: LinkWeights,
    /// The weight of each signal of the evidence.
    signals: Figures,
}

impl<'a> ModelBuilder<'a> {
    pub fn new(
        prepared: &'a Prepared<'a>,
        log: &Log,
        choices: &Choices,
        ingredients: Ingredients,
        job: &'a Job,
    ) -> Result<Self> {
        let user_vectors = user_vectors(&ingredients.vectors, choices)?;
        let item_vectors = prepared.learned_items.all_items(&ingredients.vectors, &[])?.vectors;
        drop(ingredients.vectors);
        let counts = Popularity::count(&choices.items, log.item_count)?;
        let (_, unsold_rows) = unsold::divide(&prepared.projected, &counts)?;
        let unsold = if unsold_rows == prepared.unsold.rows {
            prepared.unsold.clone()
        } else {
            Arc::new(Unsold::find(&prepared.content, &prepared.projected, &counts, job)?)
        };
        let activity = Paged::from_slice(&Activity::of(log)?)?;
        let forecasting = Forecasting {
            forecaster: ingredients.forecaster,
            trained_items: counts.len(),
            trained_until: log.clock.now,
        };
        let Demand { popularity, .. } = Demand::new(log.clock, activity.clone(), counts, forecasting, None)?;
        let items = if prepared.recipe.evidence_links.is_some() {
            job.phase("evidence", 0, 1)?;
            Items::WithEvidence(Evidence::new(prepared, log, choices, &popularity, item_vectors, job)?)
        } else {
            Items::AsTrained(item_vectors)
        };
        Ok(Self {
            prepared,
            job,
            clock: log.clock,
            histories: Histories::of(log)?,
            user_vectors,
            popularity,
            unsold,
            activity,
            forecaster: ingredients.forecaster.cloned(),
            items,
            towers: memory::copy(ingredients.towers.values())?,
        })
    }

    pub fn evidence(&self) -> Option<&Evidence> {
        match &self.items {
            Items::AsTrained(_) => None,
            Items::WithEvidence(evidence) => Some(evidence),
        }
    }

    pub fn build(&self, weighing: &Weighing, purpose: Purpose) -> Result<Model> {
        let Self { prepared, job, .. } = *self;
        let mut scoring = self.scoring(weighing)?;
        let is_serving = matches!(purpose, Purpose::Serving);
        let record = Record { options: prepared.options.clone(), ..Record::default() };
        self.place_unsold(&mut scoring, weighing.exposures.unsold, record.score_unit())?;
        let placer = if is_serving { self.placer(scoring.link_weights, weighing.exposures)? } else { None };
        let likeness = if is_serving { self.likeness(weighing, scoring.link_weights)? } else { None };

        let reads_activity = self.forecaster.is_some() || weighing.repeats.is_some();
        let interactions = self.popularity.counts.iter().map(|&count| count as usize).sum();
        let trained = Trained {
            record: Record { interactions, evidence: scoring.signals, ..record },
            counts: memory::copy(&self.popularity.counts)?,
            dynamics: Dynamics {
                clock: self.clock,
                strengths: prepared.strengths.clone(),
                recency: weighing.recency,
                repeats: weighing.repeats,
                forecaster: self.forecaster.clone(),
            },
            likeness,
            placer,
            ..Trained::default()
        };
        let activity = if reads_activity { self.activity.clone() } else { Paged::default() };
        let demand = Demand::new(self.clock, activity, memory::copy(&trained.counts)?, trained.forecasting(), None)?;
        let users = TrainedUsers {
            ids: prepared.splits.users.try_clone()?,
            vectors: self.served_user_vectors(weighing.recency, &scoring.items.vectors, purpose)?,
            histories: self.histories.try_clone()?,
        };
        let usage = if is_serving { Usage::Serving { queries: &users.vectors } } else { Usage::Once };
        let index = Index::build(scoring.items, usage, job)?;
        let items = Segment::first(prepared.assortment.items.try_clone()?, index, scoring.links);
        Model::new(Artifact::first(trained, items, users.into(), demand.into(), job)?, job)
    }

    /// Each item's, by row.
    pub fn activities(&self) -> impl ExactSizeIterator<Item = Activity> {
        (0..self.popularity.counts.len() as u32).map(|row| self.activity.value(row))
    }

    fn scoring(&self, weighing: &Weighing) -> Result<Scoring> {
        match &self.items {
            Items::AsTrained(vectors) => self.score_as_trained(vectors),
            Items::WithEvidence(evidence) => {
                let weights = evidence.weights(&weighing.signals);
                let most_links = self.prepared.recipe.evidence_links.unwrap_or_default();
                Ok(Scoring {
                    items: evidence.embeddings(&weights)?,
                    links: evidence.links(&weights, most_links, self.job)?,
                    link_weights: evidence.link_weights(&weights),
                    signals: evidence.named(&weights),
                })
            }
        }
    }

    fn score_as_trained(&self, vectors: &Matrix) -> Result<Scoring> {
        let links = Lists::group(vectors.rows(), std::iter::empty())?;
        let mut items = Embeddings::from(Matrix::from_slice(vectors.values(), vectors.width())?);
        if let Ranking::Softmax(softmax) = self.prepared.recipe.ranking {
            items.biases = memory::collect(self.popularity.counts.iter().map(|&users| softmax.bias(users as f32)))?;
        }
        Ok(Scoring { items, links, link_weights: LinkWeights::default(), signals: Figures::new() })
    }

    fn served_user_vectors(&self, recency: Recency, items: &Matrix, purpose: Purpose) -> Result<Matrix> {
        let mut served = Matrix::zeros(self.user_vectors.rows(), self.user_vectors.width())?;
        let scratch = || (WeightedHistory::default(), Directions::default());
        served.par_iter_mut().enumerate().try_for_each_init(scratch, |(history, directions), (user, vector)| {
            if matches!(purpose, Purpose::Measuring(users) if users.binary_search(&(user as u32)).is_err()) {
                return Ok(());
            }
            vector.copy_from_slice(self.user_vectors.row(user));
            if recency.turns_vectors() {
                history.load(&self.histories, user as u32)?;
                recency.weigh(history, self.clock);
                directions.set(history, items.width(), |row| items.row(row as usize));
                recency.turn(vector, directions);
            }
            self.job.check()
        })?;
        Ok(served)
    }

    /// The towers' share in the direction of an item without interactions.
    fn blend(&self) -> f32 {
        if self.prepared.recipe.towers.is_some() { TOWERS_BLEND } else { 0.0 }
    }

    fn place_unsold(&self, scoring: &mut Scoring, exposure: Exposure, unit: f32) -> Result<()> {
        let Prepared { content, projected, .. } = self.prepared;
        let rows = &self.unsold.rows;
        let turn = |vectors: &mut Matrix| {
            placement::turn_towards_towers(vectors, self.blend(), content, projected, rows, self.job)
        };
        self.unsold.place(&mut scoring.items, exposure, unit, turn)?;
        let links = std::mem::take(&mut scoring.links);
        scoring.links = self.unsold.linked(links, scoring.link_weights, exposure.links, &self.popularity.counts)?;
        Ok(())
    }

    /// What places the items that are added later. `None` without features.
    fn placer(&self, link_weights: LinkWeights, exposures: Exposures) -> Result<Option<Placer>> {
        let Prepared { content, projected, .. } = self.prepared;
        if content.projections.is_empty() {
            return Ok(None);
        }
        let (anchor_rows, _) = unsold::divide(projected, &self.popularity.counts)?;
        Ok(Some(Placer {
            content: Content { parameters: memory::copy(&self.towers)?, ..content.try_clone()? },
            anchors: Anchors::new(content, projected, &anchor_rows, self.job)?,
            blend: self.blend(),
            link_weights,
            exposures,
        }))
    }

    /// The links that a query for similar items follows. `None` without evidence.
    fn likeness(&self, weighing: &Weighing, link_weights: LinkWeights) -> Result<Option<Lists<Hit>>> {
        let Some(evidence) = self.evidence() else { return Ok(None) };
        let links = evidence.likeness(&evidence.weights(&weighing.signals), self.job)?;
        self.unsold.linked(links, link_weights, 1.0, &self.popularity.counts).map(Some)
    }
}

/// The users' vectors at length one, which come first among `vectors`.
fn user_vectors(vectors: &Matrix, choices: &Choices) -> Result<Matrix> {
    let width = vectors.width();
    let mut users = Matrix::from_slice(&vectors.values()[..choices.items.len() * width], width)?;
    users.par_iter_mut().enumerate().for_each(|(user, vector)| {
        if choices.items.get(user).is_empty() {
            vector.fill(0.0);
        }
        float::normalize(vector);
    });
    Ok(users)
}

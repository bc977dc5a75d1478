//! One training run from its first epoch to the finished model.

use super::{
    backend::{TOWERS, Weights},
    builder::{EvidenceSource, ModelBuilder, Purpose},
    checkpoint::Checkpoint,
    device::Processor,
    fit::{self, Learned, Schedule},
    fused::Fused,
    history::History,
    prepare::Prepared,
    problem::Problem,
    start,
};
use crate::{
    Matrix, Model, Result,
    base::{job::Job, lists::Lists},
    ensure,
    graph::sparse,
    model::{
        artifact::Users,
        record::{Figures, Record},
        training_state::{StateSource, TrainingState},
    },
};

pub struct Session<'a> {
    pub prepared: &'a Prepared<'a>,
    pub job: &'a Job,
}

impl Session<'_> {
    pub fn train(&self) -> Result<Model> {
        let splits = &self.prepared.splits;
        let start = self.starting_weights()?;
        let checkpoint = self.checkpoint(&start);
        let schedule = Schedule { checkpoint: checkpoint.as_ref(), ..self.schedule() };
        let Learned { mut weights, vectors, history, layer_cosines } = self.learn(&splits.train, start, &schedule)?;

        let purpose = if splits.whole.is_some() { Purpose::Measuring } else { Purpose::Serving };
        let mut model = self.first_model(vectors, &weights[TOWERS], purpose)?;
        let mut record = Record { layer_cosines, ..self.record(&model, history)? };
        // Test interactions that were cut from the log are about to be learned from.
        if splits.test_is_held_out {
            self.record_test_figures(&model, &mut record)?;
        }
        if let Some(whole) = &splits.whole {
            drop(model);
            (model, weights) = self.refit(whole, weights, &record)?;
            record.interactions = whole.values().len();
        }
        if !splits.test_is_held_out {
            self.record_test_figures(&model, &mut record)?;
        }
        self.finish(&mut model, record, weights)?;
        if let Some(checkpoint) = checkpoint {
            checkpoint.remove()?;
        }
        Ok(model)
    }

    /// Trains until `interrupt` says so, and gives the validation figures unless the run is hopeless.
    pub fn trial(
        &self,
        interrupt: &(dyn Fn(&History) -> bool + Sync),
        is_hopeless: &dyn Fn(&History) -> bool,
    ) -> Result<(History, Option<Figures>)> {
        let splits = &self.prepared.splits;
        ensure!(!splits.valid_users.is_empty(), BadInput, "there are too few validation interactions to tune on");
        let schedule = Schedule { interrupt, ..self.schedule() };
        let learned = self.learn(&splits.train, self.starting_weights()?, &schedule)?;
        if is_hopeless(&learned.history) {
            return Ok((learned.history, None));
        }
        let model = self.first_model(learned.vectors, &learned.weights[TOWERS], Purpose::Measuring)?;
        let figures = model.figures(&splits.valid, &splits.valid_users, self.job)?;
        Ok((learned.history, Some(figures)))
    }

    fn starting_weights(&self) -> Result<Weights<Matrix>> {
        let Prepared { splits, catalog, content, recipe, warm_start, .. } = self.prepared;
        let mut weights = start::weights(splits.users.len(), catalog.items.len(), content, recipe)?;
        if let Some(warm_start) = warm_start {
            warm_start.carry_over(&mut weights, &splits.users, &catalog.items, self.job)?;
        }
        Ok(weights)
    }

    fn checkpoint(&self, start: &Weights<Matrix>) -> Option<Checkpoint> {
        let Prepared { dataset, options, splits, graph, .. } = self.prepared;
        let path = &self.job.settings.checkpoint;
        if path.is_empty() {
            return None;
        }
        let features = dataset.features().iter().map(|features| features.values());
        Some(Checkpoint::new(path, options.clone(), splits, graph, start.iter().chain(features)))
    }

    fn schedule(&self) -> Schedule<'_> {
        Schedule {
            first_epoch: 0,
            epochs: self.prepared.recipe.stopping.epochs,
            validation: self.prepared.validation(),
            checkpoint: None,
            interrupt: &|_| false,
            is_refit: false,
        }
    }

    fn learn(&self, histories: &Lists<u32>, start: Weights<Matrix>, schedule: &Schedule) -> Result<Learned> {
        let Prepared { recipe, graph, content, projected, processor, .. } = self.prepared;
        let inputs = content.tower_inputs(projected);
        let problem = Problem::new(recipe, histories, &graph.pruned, &content.layout.encoder, &inputs, self.job)?;
        match *processor {
            Processor::Fused => fit::fit(Fused::new(&problem)?, &problem, start, schedule, self.job),
            #[cfg(feature = "torch")]
            Processor::Torch(device) => {
                fit::fit(super::torch::Torch::new(&problem, device)?, &problem, start, schedule, self.job)
            }
        }
    }

    /// The model that has seen nothing held out.
    fn first_model(&self, vectors: Matrix, towers: &Matrix, purpose: Purpose) -> Result<Model> {
        let prepared = self.prepared;
        let none = Figures::new();
        let known = prepared.warm_start.as_ref().map_or(&none, |warm_start| warm_start.evidence());
        let source = EvidenceSource { validation: prepared.validation(), known };
        let builder = ModelBuilder { prepared, histories: &prepared.splits.train, job: self.job };
        builder.build(vectors, towers, source, purpose)
    }

    /// Goes on for a few epochs with the held-out interactions too, and keeps the evidence's weights.
    fn refit(&self, whole: &Lists<u32>, start: Weights<Matrix>, record: &Record) -> Result<(Model, Weights<Matrix>)> {
        let schedule = Schedule {
            first_epoch: record.epochs.len(),
            epochs: self.prepared.recipe.refit_epochs,
            validation: None,
            is_refit: true,
            ..self.schedule()
        };
        let Learned { weights, vectors, .. } = self.learn(whole, start, &schedule)?;
        let source = EvidenceSource { validation: None, known: &record.evidence };
        let builder = ModelBuilder { prepared: self.prepared, histories: whole, job: self.job };
        Ok((builder.build(vectors, &weights[TOWERS], source, Purpose::Serving)?, weights))
    }

    /// What there is to record of the first model, but for its test figures.
    fn record(&self, model: &Model, history: History) -> Result<Record> {
        let Prepared { dataset, splits, content, .. } = self.prepared;
        let given = dataset.features().iter().map(|features| features.name());
        let unused = given.filter(|&name| content.inputs().all(|(used, _)| used != name));
        Ok(Record {
            options: self.prepared.options.clone(),
            epochs: history.epochs,
            best_epoch: history.best_epoch,
            modalities: self.prepared.modalities.clone(),
            unused_features: unused.map(str::to_owned).collect(),
            valid: model.figures(&splits.valid, &splits.valid_users, self.job)?,
            valid_popularity: model.popularity_figures(&splits.valid, &splits.valid_users)?,
            ..model.record().clone()
        })
    }

    fn record_test_figures(&self, model: &Model, record: &mut Record) -> Result<()> {
        let truth = &self.prepared.splits.test;
        let users = truth.users();
        record.test = model.figures(truth, &users, self.job)?;
        record.test_popularity = model.popularity_figures(truth, &users)?;
        Ok(())
    }

    /// Adds the record and what a warm start needs, and takes out the users if they are not to be stored.
    fn finish(&self, model: &mut Model, record: Record, weights: Weights<Matrix>) -> Result<()> {
        let graph = &self.prepared.graph;
        let [user_table, item_table, _] = weights;
        let mut state = TrainingState {
            neighborhoods: graph.modalities.clone(),
            pruned: sparse::to_links(&graph.pruned)?,
            item_table,
            user_table,
        };
        let trained = model.artifact.trained_mut()?;
        if !self.job.settings.store_users {
            trained.users = Users::default();
            state.user_table = Matrix::default();
        }
        trained.record = record;
        trained.training_state = StateSource::InMemory(state.into());
        Ok(())
    }
}

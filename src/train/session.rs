//! One training run from its first epoch to the finished model.

use super::{
    backend::{TOWERS, Weights},
    builder::{Ingredients, ModelBuilder, Purpose},
    checkpoint::Checkpoint,
    device::Processor,
    figures,
    fit::{self, Learned, Schedule},
    forecast,
    fused::Fused,
    history::History,
    network,
    prepare::Prepared,
    problem::Problem,
    recipe::Recipe,
    start,
    untrained::UntrainedRows,
    warm_start::WarmStart,
    weigh::{self, Fold, UserFilter},
    weighing::Weighing,
};
use crate::{
    Matrix, Model, Result,
    base::{job::Job, memory::TryClone, paged::Paged},
    data::{
        log::{Choices, Log},
        split::Scheme,
    },
    ensure,
    graph::sparse,
    model::{
        forecaster::Forecaster,
        record::{Figures, Record, ValidationRecord},
        training_state::{StateSource, TrainingState},
        users::Users,
    },
};
use xxhash_rust::xxh3::xxh3_64;

/// On the latest windows, one user in this many is kept from the fitting of the evidence, to be measured on.
const USERS_PER_MEASURED: u64 = 3;

pub struct Session<'a> {
    pub prepared: &'a Prepared<'a>,
    pub job: &'a Job,
}

fn is_measured(user: u32) -> bool {
    xxh3_64(&user.to_le_bytes()).is_multiple_of(USERS_PER_MEASURED)
}

impl<'a> Session<'a> {
    pub fn train(&self) -> Result<Model> {
        let Prepared { splits, choices, .. } = self.prepared;
        let start = self.starting_weights()?;
        let untrained = UntrainedRows::save(&choices.items, &start)?;
        let checkpoint = self.checkpoint(&start);
        let schedule = Schedule { checkpoint: checkpoint.as_ref(), ..self.schedule() };
        let Learned { mut weights, vectors, history, layer_cosines } = self.learn(choices, start, &schedule)?;
        let mut record = Record { layer_cosines, ..self.record(history) };

        let mut known = self.known_before_folds(vectors, &weights, &untrained)?;
        let weighing = self.validate(&known, &mut record)?;
        let mut latest = known.swap_remove(known.len() - 1);
        drop(known);
        // Test interactions that were cut from the log are about to be learned from.
        if splits.test_is_held_out() {
            let model = latest.build(&weighing, Purpose::Measuring(&splits.test.users))?;
            figures::test(&model, &latest, &splits.test, &mut record, self.job)?;
        }
        if splits.holds_anything_out() {
            drop(latest);
            untrained.restore(&mut weights);
            (latest, weights) = self.refit(weights, record.epochs.len())?;
        }
        let mut model = latest.build(&weighing, Purpose::Serving)?;
        if !splits.test_is_held_out() {
            figures::test(&model, &latest, &splits.test, &mut record, self.job)?;
        }
        self.finish(&mut model, record, weights)?;
        model.artifact.trained_mut()?.checkpoint = checkpoint.map(|checkpoint| checkpoint.path).into();
        Ok(model)
    }

    /// Trains until `interrupt` says so, and gives the validation figures unless the run is hopeless.
    pub fn trial(
        &self,
        interrupt: &(dyn Fn(&History) -> bool + Sync),
        is_hopeless: &dyn Fn(&History) -> bool,
    ) -> Result<(History, Option<Figures>)> {
        ensure!(self.prepared.validation().is_some(), BadInput, "there are too few validation interactions to tune on");
        let schedule = Schedule { interrupt, ..self.schedule() };
        let start = self.starting_weights()?;
        let untrained = UntrainedRows::save(&self.prepared.choices.items, &start)?;
        let learned = self.learn(&self.prepared.choices, start, &schedule)?;
        if is_hopeless(&learned.history) {
            return Ok((learned.history, None));
        }
        let mut record = Record::default();
        let known = self.known_before_folds(learned.vectors, &learned.weights, &untrained)?;
        self.validate(&known, &mut record)?;
        Ok((learned.history, Some(record.valid)))
    }

    fn starting_weights(&self) -> Result<Weights<Matrix>> {
        let Prepared { splits, assortment, content, recipe, warm_start, .. } = self.prepared;
        let mut weights = start::weights(splits.users.len(), assortment.items.len(), content, recipe)?;
        if let Some(warm_start) = warm_start {
            warm_start.carry_over(&mut weights, &splits.users, &assortment.items, self.job)?;
        }
        Ok(weights)
    }

    fn checkpoint(&self, start: &Weights<Matrix>) -> Option<Checkpoint> {
        let Prepared { assortment, options, splits, log, graph, .. } = self.prepared;
        let path = &self.job.settings.checkpoint;
        if path.is_empty() {
            return None;
        }
        let features = assortment.features().map(|features| features.source.values());
        Some(Checkpoint::new(path, options.clone(), log, &splits.valid.truth, graph, start.iter().chain(features)))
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

    /// Calls `work` with the problem of the learned items.
    fn with_problem<T>(
        &self,
        recipe: &Recipe,
        choices: &Choices,
        work: impl FnOnce(&Problem) -> Result<T>,
    ) -> Result<T> {
        let Prepared { graph, content, projected, learned_items, .. } = self.prepared;
        let choices = learned_items.choices(choices)?;
        let pruned = learned_items.graph(&graph.pruned)?;
        let inputs = content.tower_inputs(projected).into_iter().map(|input| learned_items.select(input));
        let inputs: Vec<_> = inputs.collect::<Result<_>>()?;
        let inputs: Vec<&Matrix> = inputs.iter().map(|input| &**input).collect();
        work(&Problem::new(recipe, &choices, &pruned, &content.layout.encoder, &inputs, self.job)?)
    }

    fn learn(&self, choices: &Choices, mut start: Weights<Matrix>, schedule: &Schedule) -> Result<Learned> {
        let Prepared { recipe, processor, learned_items, .. } = self.prepared;
        let whole_table = learned_items.narrow(&mut start)?;
        let mut learned = self.with_problem(recipe, choices, |problem| match *processor {
            Processor::Fused => fit::fit(Fused::new(problem)?, problem, start, schedule, self.job),
            #[cfg(feature = "torch")]
            Processor::Torch(device) => {
                fit::fit(super::torch::Torch::new(problem, device)?, problem, start, schedule, self.job)
            }
        })?;
        learned_items.widen(&mut learned.weights, whole_table);
        Ok(learned)
    }

    /// The vectors that these weights give on these interactions.
    fn infer(&self, choices: &Choices, mut weights: Weights<Matrix>) -> Result<Matrix> {
        let Prepared { recipe, processor, learned_items, .. } = self.prepared;
        // Alignment's neighbours take a search, and only a loss reads them.
        let mut recipe = recipe.clone();
        recipe.alignment = None;
        learned_items.narrow(&mut weights)?;
        self.with_problem(&recipe, choices, |problem| match *processor {
            Processor::Fused => fit::infer(Fused::new(problem)?, problem, weights),
            #[cfg(feature = "torch")]
            Processor::Torch(device) => fit::infer(super::torch::Torch::new(problem, device)?, problem, weights),
        })
    }

    fn forecaster(&self, log: &Log) -> Result<Option<Forecaster>> {
        let recipe = &self.prepared.recipe;
        if !log.clock.has_times() || recipe.evidence_links.is_none() {
            return Ok(None);
        }
        forecast::fit(log, recipe.seed, self.job).map(Some)
    }

    /// What is known before each fold or, without folds, from the training interactions, which `vectors` are of.
    ///
    /// Later folds take no more training. They aggregate the same weights over the interactions that have come since.
    fn known_before_folds(
        &self,
        vectors: Matrix,
        weights: &Weights<Matrix>,
        untrained: &UntrainedRows,
    ) -> Result<Vec<ModelBuilder<'a>>> {
        let Self { prepared, job } = *self;
        let forecaster = self.forecaster(&prepared.log)?;
        let ingredients = |vectors| Ingredients { vectors, towers: &weights[TOWERS], forecaster: forecaster.as_ref() };
        let mut known = vec![ModelBuilder::new(prepared, &prepared.log, &prepared.choices, ingredients(vectors), job)?];
        for fold in 1..prepared.splits.folds.len() {
            let log = prepared.splits.log_before(fold, &prepared.strengths)?;
            let choices = log.choices()?;
            let mut weights = network::each(weights.each_ref(), Matrix::try_clone)?;
            untrained.set_to_zero(&mut weights);
            let vectors = self.infer(&choices, weights)?;
            known.push(ModelBuilder::new(prepared, &log, &choices, ingredients(vectors), job)?);
        }
        Ok(known)
    }

    /// Weighs the evidence on the folds, and records their figures.
    fn validate(&self, known: &[ModelBuilder], record: &mut Record) -> Result<Weighing> {
        let splits = &self.prepared.splits;
        let folds: Vec<Fold> =
            known.iter().zip(&splits.folds).map(|(known, holdout)| Fold { known, holdout }).collect();
        let latest = &known[known.len() - 1];
        let warm_start = self.prepared.warm_start.as_ref();
        let earlier = warm_start.map(WarmStart::weighing).filter(|earlier| weigh::suits(earlier, latest));
        // The earlier weights were fitted on far more than the little that is new to their model.
        let keeps_earlier = earlier.is_some() && splits.scheme != Scheme::Given;
        let usual = weigh::usual(latest, earlier, self.job)?;
        if let Some(warm_start) = warm_start.filter(|_| folds.is_empty()) {
            record.inherit_validation(warm_start.record());
            return Ok(usual);
        }
        if keeps_earlier {
            figures::validate(&folds, &usual, &|_| true, record, self.job)?;
            return Ok(usual);
        }

        // The other schemes are protocols whose figures are on all users.
        let keeps_users_apart =
            matches!(splits.scheme, Scheme::Windows | Scheme::Sessions) && known[0].evidence().is_some();
        let is_fitted: UserFilter = &|user| !is_measured(user);
        let weighings = weigh::fit(&folds, usual, keeps_users_apart.then_some(is_fitted), self.job)?;
        figures::validate(
            &folds,
            &weighings.of_some,
            &|user| !keeps_users_apart || is_measured(user),
            record,
            self.job,
        )?;
        Ok(weighings.of_all)
    }

    /// Goes on for a few epochs with the held-out interactions too.
    fn refit(&self, start: Weights<Matrix>, first_epoch: usize) -> Result<(ModelBuilder<'a>, Weights<Matrix>)> {
        let Self { prepared, job } = *self;
        let log = prepared.splits.whole_log(&prepared.strengths)?;
        let choices = log.choices()?;
        let epochs = prepared.recipe.refit_epochs;
        let schedule = Schedule { first_epoch, epochs, validation: None, is_refit: true, ..self.schedule() };
        let Learned { weights, vectors, .. } = self.learn(&choices, start, &schedule)?;
        let forecaster = self.forecaster(&log)?;
        let ingredients = Ingredients { vectors, towers: &weights[TOWERS], forecaster: forecaster.as_ref() };
        Ok((ModelBuilder::new(prepared, &log, &choices, ingredients, job)?, weights))
    }

    /// What there is to record, but for the figures.
    fn record(&self, history: History) -> Record {
        let Prepared { dataset, splits, content, .. } = self.prepared;
        let made = content.transforms.texts.iter().map(|text| text.name.as_str());
        let given = dataset.features().iter().map(|features| features.name()).chain(made);
        let unused = given.filter(|&name| content.inputs().all(|(used, _)| used != name));
        Record {
            options: self.prepared.options.clone(),
            dates: splits.all_dates(),
            epochs: history.epochs,
            best_epoch: history.best_epoch,
            modalities: self.prepared.modalities.clone(),
            unused_features: unused.map(str::to_owned).collect(),
            validation: ValidationRecord {
                scheme: splits.scheme,
                folds: splits.folds.len(),
                users: 0,
                is_inherited: false,
                dates: splits.validation_dates(),
            },
            ..Record::default()
        }
    }

    /// Adds the record and what a warm start needs, and takes out the users if they are not to be stored.
    fn finish(&self, model: &mut Model, record: Record, weights: Weights<Matrix>) -> Result<()> {
        let graph = &self.prepared.graph;
        let [user_table, item_table, _] = weights;
        let mut state = TrainingState {
            neighborhoods: graph.modalities.try_clone()?,
            pruned: sparse::to_links(&graph.pruned)?,
            item_table,
            user_table,
        };
        model.artifact.attributes = self.prepared.attributes.clone();
        let assortment = &self.prepared.assortment;
        for features in assortment.features() {
            model
                .artifact
                .origins
                .fingerprints
                .push(Paged::from_slice(&features.fingerprints(assortment.items.len())?)?);
        }
        if !self.job.settings.store_users {
            model.artifact.users = Users::unwanted();
            state.user_table = Matrix::default();
        }
        let trained = model.artifact.trained_mut()?;
        let built = std::mem::take(&mut trained.record);
        trained.record = Record { interactions: built.interactions, evidence: built.evidence, ..record };
        trained.training_state = StateSource::InMemory(state.into());
        Ok(())
    }
}

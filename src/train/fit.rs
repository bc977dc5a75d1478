//! The epoch loop: validating, keeping the best weights, and stopping.

use super::{
    backend::{Backend, TOWERS, Weights},
    checkpoint::{Checkpoint, Snapshot},
    history::History,
    network::{self, Network, State},
    problem::Problem,
    validation::Validation,
};
use crate::{
    Error, Matrix, Progress, Result, base::job::Job, error, eval::metrics::HEADLINE, kernels::float,
    model::record::EpochRecord,
};

/// Trained vectors have lengths near one. Past this, the squares in a score would soon overflow.
const LONGEST_VECTOR: f64 = 1e9;

pub struct Schedule<'a> {
    /// The number of the first epoch, counting from zero, which seeds its plan.
    pub first_epoch: usize,
    pub epochs: usize,
    pub validation: Option<Validation<'a>>,
    pub checkpoint: Option<&'a Checkpoint>,
    /// Ends the run early, after an epoch, by returning true.
    pub interrupt: &'a (dyn Fn(&History) -> bool + Sync),
    /// Epochs of refitting are reported as a phase, since they have no figures to show.
    pub is_refit: bool,
}

impl Schedule<'_> {
    fn is_finished(&self, history: &History, problem: &Problem) -> bool {
        history.epochs.len() >= self.epochs || history.has_stalled(&problem.recipe.stopping)
    }
}

pub struct Learned {
    pub weights: Weights<Matrix>,
    /// The users' vectors, then the items'.
    pub vectors: Matrix,
    pub history: History,
    pub layer_cosines: Vec<f64>,
}

pub fn fit<B: Backend>(
    backend: B,
    problem: &Problem,
    start: Weights<Matrix>,
    schedule: &Schedule,
    job: &Job,
) -> Result<Learned> {
    let best = network::each(start.each_ref(), |matrix| backend.zeros(matrix.rows(), matrix.width()))?;
    let mut network = Network::new(backend, problem, start[TOWERS].width())?;
    let mut snapshot = Snapshot { state: State::new(&network.backend, start)?, best, history: History::default() };
    if let Some(checkpoint) = schedule.checkpoint {
        checkpoint.restore(&network.backend, &mut snapshot, job)?;
    }
    while !schedule.is_finished(&snapshot.history, problem) {
        run_epoch(&mut network, &mut snapshot, schedule, job)?;
        if (schedule.interrupt)(&snapshot.history) {
            break;
        }
    }

    let (weights, history) = snapshot.into_best();
    network.infer(&weights)?;
    let layer_cosines = network.layer_cosines()?;
    let vectors = network.backend.download(network.vectors)?;
    if !vectors.iter().all(|vector| float::length(vector) < LONGEST_VECTOR) {
        return Err(diverged(history.best_epoch, job));
    }
    let weights = network::each(weights, |array| network.backend.download(array))?;
    Ok(Learned { weights, vectors, history, layer_cosines })
}

/// The users' vectors and then the items', without any training.
pub fn infer<B: Backend>(backend: B, problem: &Problem, weights: Weights<Matrix>) -> Result<Matrix> {
    let mut network = Network::new(backend, problem, weights[TOWERS].width())?;
    let weights = network::each(weights, |matrix| network.backend.upload(matrix))?;
    network.infer(&weights)?;
    network.backend.download(network.vectors)
}

fn run_epoch<B: Backend>(
    network: &mut Network<B>,
    snapshot: &mut Snapshot<B::Array>,
    schedule: &Schedule,
    job: &Job,
) -> Result<()> {
    let epoch = snapshot.history.epochs.len() + 1;
    let loss = network.epoch(schedule.first_epoch + epoch - 1, &mut snapshot.state, job)?;
    if !loss.is_finite() {
        return Err(diverged(epoch, job));
    }
    let mut valid_recall = None;
    if let Some(validation) = schedule.validation {
        network.infer(&snapshot.state.averages)?;
        let rankings = match validation.whole_catalog {
            Some(catalog) => {
                let vectors = network.backend.on_host(&network.vectors)?;
                catalog.rank(network.problem, &vectors, validation.users, HEADLINE, job)?
            }
            None => network.backend.rank(&network.vectors, validation.users, HEADLINE, job)?,
        };
        valid_recall = Some(validation.recall(&rankings));
    }
    if snapshot.history.record(EpochRecord { loss, valid_recall }) {
        network::copy(&network.backend, &mut snapshot.best, &snapshot.state.averages)?;
    }
    if let Some(checkpoint) = schedule.checkpoint {
        checkpoint.save(&network.backend, snapshot, schedule.is_finished(&snapshot.history, network.problem), job)?;
    }
    if schedule.is_refit {
        return job.phase("refitting", epoch, schedule.epochs);
    }
    job.report(Progress::Epoch { epoch: epoch as u32, limit: schedule.epochs as u32, loss, valid_recall })
}

fn diverged(epoch: usize, job: &Job) -> Error {
    error!(Diverged, "training diverged in epoch {epoch}; try a lower lr than {}", job.settings.lr)
}

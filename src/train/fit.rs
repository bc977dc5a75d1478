//! The epoch loop: validating, keeping the best weights, and stopping.

use super::{
    backend::{Backend, TOWERS, Weights},
    checkpoint::Checkpoint,
    network::{self, Network, State},
    problem::Problem,
};
use crate::{
    Matrix, Progress, Result,
    base::job::Job,
    data::truth::Truth,
    ensure,
    eval::metrics::{HEADLINE, Metrics},
    model::record::EpochRecord,
};
use serde::{Deserialize, Serialize};

/// The users that an epoch is judged by.
pub struct Validation<'a> {
    pub truth: &'a Truth,
    pub users: &'a [u32],
}

pub struct Schedule<'a> {
    /// The number of the first epoch, counting from zero, which seeds its plan.
    pub first_epoch: usize,
    pub epochs: usize,
    pub validation: Option<Validation<'a>>,
    pub checkpoint: Option<&'a Checkpoint>,
    /// Ends the run early, after an epoch, by returning true.
    pub interrupt: &'a (dyn Fn(&History) -> bool + Sync),
    /// Whether the epochs are reported as such, instead of as a phase after them.
    pub announced: bool,
}

#[derive(Debug, Default, Clone, Serialize, Deserialize)]
pub struct History {
    pub epochs: Vec<EpochRecord>,
    /// Counting from one; zero before the first.
    pub best_epoch: usize,
}

pub struct Learned {
    pub weights: Weights<Matrix>,
    /// The users' vectors, then the items'.
    pub vectors: Matrix,
    pub history: History,
    pub layer_cosines: Vec<f64>,
}

fn validate<B: Backend>(
    network: &mut Network<B>,
    weights: &Weights<B::Array>,
    validation: &Validation,
    job: &Job,
) -> Result<f64> {
    network.infer(weights)?;
    let rankings = network.backend.rank(&network.vectors, validation.users, HEADLINE, job)?;
    let recall = |(ranking, &user): (&[u32], &u32)| {
        Metrics::of(ranking.iter().copied(), validation.truth.0.get(user as usize), HEADLINE).recall
    };
    Ok(rankings.iter().zip(validation.users).map(recall).sum::<f64>() / validation.users.len() as f64)
}

pub fn fit<B: Backend>(
    backend: B,
    problem: &Problem,
    start: Weights<Matrix>,
    schedule: &Schedule,
    job: &Job,
) -> Result<Learned> {
    let mut best = network::each(start.each_ref(), |matrix| backend.zeros(matrix.rows(), matrix.width()))?;
    let mut network = Network::new(backend, problem, start[TOWERS].width())?;
    let (mut state, mut history) = (State::new(&network.backend, start)?, History::default());
    if let Some(checkpoint) = schedule.checkpoint {
        checkpoint.restore(&network.backend, &mut state, &mut best, &mut history, job)?;
    }
    let diverged =
        |epoch: usize| format!("training diverged in epoch {epoch}; try a lower lr than {}", job.settings.lr);
    // The papers stop on any lack of gain. The default preset also stops once gains are too small to matter.
    let least_gain = 1.0 + problem.recipe.stopping.tolerance;
    while history.epochs.len() < schedule.epochs && !history.has_stalled(job.settings.patience, least_gain) {
        let epoch = history.epochs.len() + 1;
        let loss = network.epoch(schedule.first_epoch + epoch - 1, &mut state, job)?;
        ensure!(loss.is_finite(), Diverged, "{}", diverged(epoch));
        let valid_recall =
            schedule.validation.as_ref().map(|its| validate(&mut network, &state.averages, its, job)).transpose()?;
        if history.record(EpochRecord { loss, valid_recall }) {
            network::copy(&network.backend, &mut best, &state.averages)?;
        }
        if let Some(checkpoint) = schedule.checkpoint {
            checkpoint.save(&network.backend, &state, &best, &history, job)?;
        }
        if schedule.announced {
            job.report(Progress::Epoch { epoch: epoch as u32, limit: schedule.epochs as u32, loss, valid_recall })?;
        } else {
            job.phase("refitting", epoch, schedule.epochs)?;
        }
        if (schedule.interrupt)(&history) {
            break;
        }
    }
    if history.epochs.is_empty() {
        best = state.averages;
    } else {
        drop(state);
    }
    network.infer(&best)?;
    let layer_cosines = network.layer_cosines()?;
    let vectors = network.backend.download(network.vectors)?;
    let bounded = vectors.iter().all(|vector| crate::kernels::float::length(vector) < 1e9);
    ensure!(bounded, Diverged, "{}", diverged(history.best_epoch));
    Ok(Learned {
        weights: network::each(best, |array| network.backend.download(array))?,
        vectors,
        history,
        layer_cosines,
    })
}

impl History {
    /// The best of the first `epochs`.
    pub fn best_recall(&self, epochs: usize) -> Option<f64> {
        self.epochs[..epochs].iter().filter_map(|epoch| epoch.valid_recall).reduce(f64::max)
    }

    /// Returns whether the epoch is the best so far. Without validation, the latest is.
    fn record(&mut self, epoch: EpochRecord) -> bool {
        let better = epoch.valid_recall.is_none() || epoch.valid_recall > self.best_recall(self.epochs.len());
        self.epochs.push(epoch);
        if better {
            self.best_epoch = self.epochs.len();
        }
        better
    }

    /// Whether the last `patience` epochs have failed to multiply the best recall by more than `least_gain`.
    fn has_stalled(&self, patience: usize, least_gain: f64) -> bool {
        let (now, before) =
            (self.best_recall(self.epochs.len()), self.best_recall(self.epochs.len().saturating_sub(patience)));
        now.zip(before).is_some_and(|(now, before)| now <= before * least_gain)
    }
}

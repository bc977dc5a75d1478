//! One long call: its settings, its threads, its progress reports and its cancelling.

use super::{
    options::Options,
    progress::{Cancel, Progress},
    settings::Settings,
};
use crate::{Result, ensure, error};
use std::{sync::mpsc, thread};

/// What the code of a long call sees. It runs on the call's own thread pool, so rayon's iterators use that pool.
pub struct Job {
    pub settings: Settings,
    cancel: Cancel,
    reports: Option<mpsc::SyncSender<Option<Progress>>>,
}

impl Job {
    /// Runs `work` on a pool of its own, while the calling thread delivers its progress.
    ///
    /// No thread outlives the call, so a host may fork or unload the library afterwards.
    pub fn run<T: Send>(options: &Options, work: impl FnOnce(&Job) -> Result<T> + Send) -> Result<T> {
        let settings = options.settings()?;
        let threads = match settings.threads {
            // The standard library caps this by the affinity mask and the cgroup's quota.
            0 => thread::available_parallelism().map_or(1, usize::from),
            chosen => chosen,
        };
        let (sender, receiver) = mpsc::sync_channel(0);
        let job = Job {
            settings,
            cancel: options.cancel.clone(),
            reports: options.progress.is_some().then(|| sender.clone()),
        };
        job.check()?;
        let with_pool = move |pool: &rayon::ThreadPool| {
            let mut outcome = None;
            pool.in_place_scope(|scope| {
                let outcome = &mut outcome;
                scope.spawn(move |_| {
                    // The senders drop when this ends or unwinds, which ends the loop below.
                    let (job, _sender) = (job, sender);
                    *outcome = Some(work(&job));
                });
                for progress in receiver.into_iter().flatten() {
                    if options.progress.as_ref().is_some_and(|callback| callback(&progress).is_break()) {
                        break;
                    }
                }
            });
            outcome.unwrap_or_else(|| Err(error!(Internal, "a job ended without a result")))
        };
        rayon::ThreadPoolBuilder::new()
            .num_threads(threads)
            .thread_name(|index| format!("tmlp-{index}"))
            .build_scoped(|thread| thread.run(), with_pool)
            .map_err(|cause| error!(NoMemory, "could not start {threads} threads: {cause}"))?
    }

    /// The same job with other settings and no reports, for a trial inside it.
    pub fn quietly(&self, settings: Settings) -> Job {
        Job { settings, cancel: self.cancel.clone(), reports: None }
    }

    /// Fails once the call is cancelled. Long loops call this often.
    pub fn check(&self) -> Result<()> {
        ensure!(!self.cancel.is_cancelled(), Cancelled, "cancelled");
        Ok(())
    }

    pub fn report(&self, progress: Progress) -> Result<()> {
        if let Some(reports) = &self.reports {
            // The second message is taken only after the callback returns, so a cancel from inside it is seen at once.
            let delivered = reports.send(Some(progress)).and_then(|()| reports.send(None));
            ensure!(delivered.is_ok(), Cancelled, "cancelled by the progress callback");
        }
        self.check()
    }

    pub fn phase(&self, name: &'static str, done: usize, total: usize) -> Result<()> {
        self.report(Progress::Phase { name, done: done as u64, total: total as u64 })
    }

    pub fn note(&self, text: String) -> Result<()> {
        self.report(Progress::Note(text))
    }

    pub fn warn(&self, text: String) -> Result<()> {
        self.report(Progress::Warning(text))
    }
}

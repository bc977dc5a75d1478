//! One long call: its settings, its threads, its progress reports and its cancelling.

use super::{
    options::{Options, ProgressCallback},
    progress::{Cancel, Progress},
    settings::Settings,
};
use crate::{Result, ensure, error};
use rayon::{ThreadPool, ThreadPoolBuilder};
use std::{
    sync::mpsc::{self, Receiver, SyncSender},
    thread,
};

/// What a job sends to the calling thread. The channel has no buffer, so a send waits until the message is received.
enum JobMessage {
    Report(Progress),
    /// Follows each report. It is received only after the callback has returned, so the job waits for the callback, and
    /// sees at once if the callback cancelled it.
    AwaitCallback,
}

/// What the code of a long call sees. It runs on the call's own thread pool, so rayon's iterators use that pool.
pub struct Job {
    pub settings: Settings,
    cancel: Cancel,
    /// `None` if there is no callback to report to.
    reports: Option<SyncSender<JobMessage>>,
}

impl Job {
    /// Runs `work` on a pool of its own, while the calling thread delivers its progress.
    ///
    /// No thread outlives the call, so a host may fork or unload the library afterwards.
    pub fn run<T: Send>(options: &Options, work: impl FnOnce(&Job) -> Result<T> + Send) -> Result<T> {
        let settings = options.settings()?;
        let threads = thread_count(&settings);
        let callback = options.progress.as_ref();
        let (sender, receiver) = mpsc::sync_channel(0);
        let reports = callback.map(|_| sender.clone());
        let job = Job { settings, cancel: options.cancel.clone(), reports };
        job.check()?;

        let mut outcome = None;
        let outcome_slot = &mut outcome;
        let run_work = move || {
            // Dropping the senders, when the work returns or unwinds, is what ends `deliver_progress`.
            let _sender = sender;
            *outcome_slot = Some(work(&job));
        };
        with_pool(threads, |pool| {
            pool.in_place_scope(|scope| {
                scope.spawn(|_| run_work());
                deliver_progress(receiver, callback);
            });
        })?;
        outcome.unwrap_or_else(|| Err(error!(Internal, "a job ended without a result")))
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

    /// Hands `progress` to the callback and waits for it to return. Fails if the call is cancelled.
    pub fn report(&self, progress: Progress) -> Result<()> {
        if let Some(reports) = &self.reports {
            for message in [JobMessage::Report(progress), JobMessage::AwaitCallback] {
                let received = reports.send(message).is_ok();
                ensure!(received, Cancelled, "cancelled by the progress callback");
            }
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

fn thread_count(settings: &Settings) -> usize {
    match settings.threads {
        // The standard library caps this by the affinity mask and the cgroup's quota.
        0 => thread::available_parallelism().map_or(1, usize::from),
        chosen => chosen,
    }
}

/// Starts a pool for `work`, and joins its threads afterwards.
fn with_pool(threads: usize, work: impl FnOnce(&ThreadPool)) -> Result<()> {
    ThreadPoolBuilder::new()
        .num_threads(threads)
        .thread_name(|index| format!("tmlp-{index}"))
        .build_scoped(|thread| thread.run(), work)
        .map_err(|cause| error!(NoMemory, "could not start {threads} threads: {cause}"))
}

/// Passes reports to the callback until the job ends or the callback breaks.
///
/// Returning drops the receiver, so after a break the job's pending send fails, which cancels it.
fn deliver_progress(receiver: Receiver<JobMessage>, callback: Option<&ProgressCallback>) {
    for message in receiver {
        if let JobMessage::Report(progress) = message
            && let Some(callback) = callback
            && callback(&progress).is_break()
        {
            return;
        }
    }
}

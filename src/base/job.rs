//! One long call: its settings, its progress reports and its cancelling.

use super::{
    memory::Watch,
    options::{Options, ProgressCallback},
    progress::{Cancel, Progress},
    settings::Settings,
    threads,
};
use crate::{Result, ensure, error};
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

/// How progress reaches the callback, which always runs on the calling thread.
enum Reports {
    /// There is no callback.
    Dropped,
    /// The job runs on that thread.
    Called(ProgressCallback),
    Sent(SyncSender<JobMessage>),
}

/// What the code of a long call sees. It runs on the call's own thread pool, so rayon's iterators use that pool.
pub struct Job {
    pub settings: Settings,
    cancel: Cancel,
    /// Set once the callback has asked to stop.
    stop: Cancel,
    reports: Reports,
    memory: Watch,
}

impl Job {
    /// Runs `work` on a pool of its own, while the calling thread delivers its progress. With one thread, the calling
    /// thread is that pool.
    ///
    /// No thread outlives the call, so a host may fork or unload the library afterwards.
    pub fn run<T: Send>(options: &Options, work: impl FnOnce(&Job) -> Result<T> + Send) -> Result<T> {
        let mut work = Some(work);
        let mut outcome = None;
        Self::run_once(options, &mut |job| outcome = work.take().map(|work| work(job)))?;
        outcome.unwrap_or_else(|| Err(error!(Internal, "a job ended without a result")))
    }

    /// It is not generic, so that all calls share one copy of its code.
    fn run_once(options: &Options, work: &mut (dyn FnMut(&Job) + Send)) -> Result<()> {
        let settings = options.settings()?;
        let thread_count = thread_count(&settings);
        let callback = options.progress.as_ref();
        let mut job = Job {
            settings,
            cancel: options.cancel.clone(),
            stop: Cancel::default(),
            reports: Reports::Dropped,
            memory: Watch::start(),
        };
        job.check()?;

        if thread_count == 1 && threads::can_work_here() {
            job.reports = callback.cloned().map_or(Reports::Dropped, Reports::Called);
            return threads::work_here(&mut || work(&job));
        }

        let (sender, receiver) = mpsc::sync_channel(0);
        if callback.is_some() {
            job.reports = Reports::Sent(sender.clone());
        }
        let run_work = move || {
            // Dropping the senders, when the work returns or unwinds, is what ends `deliver_progress`.
            let _sender = sender;
            work(&job);
        };
        threads::with_pool(thread_count, |pool| {
            pool.in_place_scope(|scope| {
                scope.spawn(|_| run_work());
                deliver_progress(receiver, callback);
            });
        })
    }

    /// The same job with other settings and no reports, for a trial inside it.
    pub fn quietly(&self, settings: Settings) -> Job {
        Job { settings, cancel: self.cancel.clone(), stop: self.stop.clone(), reports: Reports::Dropped, ..*self }
    }

    /// Fails once the call is cancelled, or memory has run out. Long loops call this often.
    pub fn check(&self) -> Result<()> {
        ensure!(!self.cancel.is_cancelled(), Cancelled, "cancelled");
        ensure!(!self.stop.is_cancelled(), Cancelled, "cancelled by the progress callback");
        self.memory.check()
    }

    /// Hands `progress` to the callback and waits for it to return. Fails if the call is cancelled.
    pub fn report(&self, progress: Progress) -> Result<()> {
        let goes_on = match &self.reports {
            Reports::Dropped => true,
            Reports::Called(callback) => !self.stop.is_cancelled() && callback(&progress).is_continue(),
            Reports::Sent(sender) => {
                sender.send(JobMessage::Report(progress)).is_ok() && sender.send(JobMessage::AwaitCallback).is_ok()
            }
        };
        if !goes_on {
            self.stop.cancel();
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

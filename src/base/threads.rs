//! Thread pools that last for one call.

use crate::{Result, error};
use rayon::{ThreadPool, ThreadPoolBuilder};
use scoped_tls_hkt::scoped_thread_local;
use std::{
    panic::{self, AssertUnwindSafe},
    thread,
};

// A pool takes only tasks that borrow nothing, unless the caller waits for them. So the task finds the work here.
scoped_thread_local!(static mut WORK: for<'a> &'a mut (dyn FnMut() + 'a));

/// Starts a pool for `work`, and waits afterwards until its threads are gone.
pub fn with_pool(count: usize, work: impl FnOnce(&ThreadPool)) -> Result<()> {
    let mut threads = Vec::new();
    let pool = ThreadPoolBuilder::new()
        .num_threads(count)
        .spawn_handler(|worker| {
            let builder = thread::Builder::new().name(format!("tmlp-{}", worker.index()));
            threads.push(builder.spawn(|| worker.run())?);
            Ok(())
        })
        .build();
    // Dropping the pool, or failing to build it, tells its threads to end.
    let outcome = pool.map(|pool| panic::catch_unwind(AssertUnwindSafe(|| work(&pool))));
    for thread in threads {
        // A task's panic goes to the caller of the task, so a thread itself has none to report.
        thread.join().ok();
    }
    match outcome {
        Ok(Ok(())) => Ok(()),
        Ok(Err(panic)) => panic::resume_unwind(panic),
        Err(cause) => Err(error!(NoMemory, "could not start {count} threads, which threads=1 does without: {cause}")),
    }
}

/// A thread can work for only one pool at a time.
pub fn can_work_here() -> bool {
    rayon::current_thread_index().is_none()
}

/// Runs `work` in a pool whose only worker is this thread. It [`can_work_here`].
pub fn work_here(work: &mut dyn FnMut()) -> Result<()> {
    let mut worker = None;
    let pool = ThreadPoolBuilder::new()
        .num_threads(1)
        .spawn_handler(|unstarted| {
            worker = Some(unstarted);
            Ok(())
        })
        .build()
        .map_err(|cause| error!(Internal, "{cause}"))?;
    pool.spawn(|| WORK.with(|work| work()));
    // The worker of a dropped pool returns once its tasks are done.
    drop(pool);

    let mut outcome = Ok(());
    let mut catching = || outcome = panic::catch_unwind(AssertUnwindSafe(&mut *work));
    if let Some(worker) = worker {
        WORK.set(&mut catching, || worker.run());
    }
    outcome.map_err(|panic| panic::resume_unwind(panic))
}

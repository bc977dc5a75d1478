//! Options, progress and cancelling.

use crate::{
    error::{c_string, tmlp_error, tmlp_status},
    ffi::{In, Out},
    guard::guard,
};
use std::{
    borrow::Cow,
    ffi::{c_char, c_void},
    ops::ControlFlow,
    ptr,
};
use tmlp::{Cancel, Options, Progress, Result, error};

/// Text keys and values (docs/options.md), a progress callback and a cancel token.
/// Calls may share it while none changes it.
pub struct tmlp_options(Options);

/// Stops every call whose options hold it, now and later. Any thread may use it at any time.
pub struct tmlp_cancel(Cancel);

/// `text` names a phase, of which `done` of `total` units are finished.
pub const TMLP_PROGRESS_PHASE: i32 = 0;
/// Epoch `done` of at most `total` has ended.
pub const TMLP_PROGRESS_EPOCH: i32 = 1;
/// `text` is a fact about the input or the run.
pub const TMLP_PROGRESS_NOTE: i32 = 2;
/// `text` is something that is probably a mistake.
pub const TMLP_PROGRESS_WARNING: i32 = 3;

/// One report from a long call. It lasts until the callback returns.
#[repr(C)]
pub struct tmlp_progress {
    pub struct_size: usize,
    /// A TMLP_PROGRESS_ value. Ignore kinds that you don't know.
    pub kind: i32,
    pub text: *const c_char,
    pub done: u64,
    pub total: u64,
    /// An epoch's loss and validation Recall@20; otherwise NaN.
    pub loss: f64,
    pub valid_recall: f64,
}

/// Runs on the thread that made the long call. Returning anything but 0 cancels that call. It must not throw.
pub type tmlp_progress_callback = Option<extern "C" fn(progress: *const tmlp_progress, context: *mut c_void) -> i32>;

/// A C callback, with the pointer that is passed back to it.
struct ProgressListener {
    callback: extern "C" fn(*const tmlp_progress, *mut c_void) -> i32,
    context: *mut c_void,
}

// SAFETY: the library never reads or writes through `context`. It only passes it back to the callback, on the thread on
// which the caller made the long call.
unsafe impl Send for ProgressListener {}

// SAFETY: neither field ever changes. The callback runs on two threads at once only if the caller makes two calls at
// once with the same options, and then it is for the caller to guard what `context` points to.
unsafe impl Sync for ProgressListener {}

impl ProgressListener {
    fn report(&self, progress: &Progress) -> ControlFlow<()> {
        let mut report = tmlp_progress {
            struct_size: size_of::<tmlp_progress>(),
            kind: TMLP_PROGRESS_NOTE,
            text: ptr::null(),
            done: 0,
            total: 0,
            loss: f64::NAN,
            valid_recall: f64::NAN,
        };
        let text = match *progress {
            Progress::Phase { name, done, total } => {
                report.kind = TMLP_PROGRESS_PHASE;
                report.done = done;
                report.total = total;
                c_string(name)
            }
            Progress::Epoch { epoch, limit, loss, valid_recall } => {
                report.kind = TMLP_PROGRESS_EPOCH;
                report.done = epoch.into();
                report.total = limit.into();
                report.loss = loss;
                report.valid_recall = valid_recall.unwrap_or(f64::NAN);
                c_string("training")
            }
            Progress::Note(ref text) => {
                report.kind = TMLP_PROGRESS_NOTE;
                c_string(text)
            }
            Progress::Warning(ref text) => {
                report.kind = TMLP_PROGRESS_WARNING;
                c_string(text)
            }
        };
        report.text = text.as_ptr();

        let wants_to_cancel = (self.callback)(&report, self.context) != 0;
        if wants_to_cancel { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }
}

impl In<tmlp_options> {
    pub(crate) fn or_defaults<'a>(self) -> Result<Cow<'a, Options>> {
        match self.optional("options")? {
            Some(handle) => Ok(Cow::Borrowed(&handle.0)),
            None => Ok(Cow::default()),
        }
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn tmlp_options_new(out: Out<Out<tmlp_options>>, error: Out<Out<tmlp_error>>) -> tmlp_status {
    guard(error, || out.create(|| Ok(tmlp_options(Options::new()))))
}

/// A copy, with the same callback and cancel token.
#[unsafe(no_mangle)]
pub extern "C" fn tmlp_options_copy(
    options: In<tmlp_options>,
    out: Out<Out<tmlp_options>>,
    error: Out<Out<tmlp_error>>,
) -> tmlp_status {
    guard(error, || {
        out.create(|| {
            let options = options.or_defaults()?;
            Ok(tmlp_options(options.into_owned()))
        })
    })
}

/// An unknown key or a value out of range is an error at once.
#[unsafe(no_mangle)]
pub extern "C" fn tmlp_options_set(
    options: Out<tmlp_options>,
    key: In<c_char>,
    value: In<c_char>,
    error: Out<Out<tmlp_error>>,
) -> tmlp_status {
    guard(error, || {
        let options = &mut options.get("options")?.0;
        let key = key.text("key")?;
        let value = value.text("value")?;
        options.set(key, value)
    })
}

/// `context` may be NULL, and is only passed back.
#[unsafe(no_mangle)]
pub extern "C" fn tmlp_options_set_progress(
    options: Out<tmlp_options>,
    callback: tmlp_progress_callback,
    context: *mut c_void,
    error: Out<Out<tmlp_error>>,
) -> tmlp_status {
    guard(error, || {
        let callback = callback.ok_or_else(|| error!(InvalidArgument, "callback is NULL"))?;
        let options = &mut options.get("options")?.0;
        let listener = ProgressListener { callback, context };
        options.set_progress(move |progress| listener.report(progress));
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn tmlp_options_set_cancel(
    options: Out<tmlp_options>,
    cancel: In<tmlp_cancel>,
    error: Out<Out<tmlp_error>>,
) -> tmlp_status {
    guard(error, || {
        let options = &mut options.get("options")?.0;
        let cancel = &cancel.get("cancel")?.0;
        options.set_cancel(cancel.clone());
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn tmlp_options_free(options: Out<tmlp_options>) {
    options.free();
}

#[unsafe(no_mangle)]
pub extern "C" fn tmlp_cancel_new(out: Out<Out<tmlp_cancel>>, error: Out<Out<tmlp_error>>) -> tmlp_status {
    guard(error, || out.create(|| Ok(tmlp_cancel(Cancel::default()))))
}

/// Makes the calls whose options hold the token return TMLP_CANCELLED. It is safe in a signal handler.
#[unsafe(no_mangle)]
pub extern "C" fn tmlp_cancel_request(cancel: In<tmlp_cancel>) {
    if let Ok(Some(handle)) = cancel.optional("cancel") {
        handle.0.cancel();
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn tmlp_cancel_free(cancel: Out<tmlp_cancel>) {
    cancel.free();
}

//! Options, progress and cancelling.

use crate::{
    error::{c_string, tmlp_error, tmlp_status},
    ffi::{In, Lent, Out, guard},
};
use std::{
    borrow::Cow,
    ffi::{c_char, c_void},
    ops::ControlFlow,
};
use tmlp::{Cancel, Options, Progress, Result, error};

/// Text keys and values (docs/options.md), a progress callback and a cancel token. Calls may share it while none changes it.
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

impl In<tmlp_options> {
    pub(crate) fn or_defaults<'a>(self) -> Result<Cow<'a, Options>> {
        Ok(self.optional("options")?.map_or_else(Cow::default, |options| Cow::Borrowed(&options.0)))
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
    guard(error, || out.create(|| Ok(tmlp_options(options.or_defaults()?.into_owned()))))
}

/// An unknown key or a value out of range is an error at once.
#[unsafe(no_mangle)]
pub extern "C" fn tmlp_options_set(
    options: Out<tmlp_options>,
    key: In<c_char>,
    value: In<c_char>,
    error: Out<Out<tmlp_error>>,
) -> tmlp_status {
    guard(error, || options.get("options")?.0.set(key.text("key")?, value.text("value")?))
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
        let (callback, context) = (callback.ok_or_else(|| error!(InvalidArgument, "callback is NULL"))?, Lent(context));
        options.get("options")?.0.set_progress(move |progress| {
            let none = [f64::NAN; 2];
            let (kind, text, [done, total], [loss, valid_recall]) = match *progress {
                Progress::Phase { name, done, total } => (TMLP_PROGRESS_PHASE, name, [done, total], none),
                Progress::Epoch { epoch, limit, loss, valid_recall } => (
                    TMLP_PROGRESS_EPOCH,
                    "training",
                    [epoch.into(), limit.into()],
                    [loss, valid_recall.unwrap_or(f64::NAN)],
                ),
                Progress::Note(ref text) => (TMLP_PROGRESS_NOTE, text.as_str(), [0; 2], none),
                Progress::Warning(ref text) => (TMLP_PROGRESS_WARNING, text.as_str(), [0; 2], none),
            };
            let (text, context) = (c_string(text), context);
            let report = tmlp_progress {
                struct_size: size_of::<tmlp_progress>(),
                kind,
                text: text.as_ptr(),
                done,
                total,
                loss,
                valid_recall,
            };
            if callback(&report, context.0) == 0 { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        });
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
        options.get("options")?.0.set_cancel(cancel.get("cancel")?.0.clone());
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

/// The calls then return TMLP_CANCELLED. It is safe in a signal handler.
#[unsafe(no_mangle)]
pub extern "C" fn tmlp_cancel_request(cancel: In<tmlp_cancel>) {
    cancel.read(|cancel| cancel.0.cancel());
}

#[unsafe(no_mangle)]
pub extern "C" fn tmlp_cancel_free(cancel: Out<tmlp_cancel>) {
    cancel.free();
}

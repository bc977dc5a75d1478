//! Keeps errors and panics from crossing into C.

use crate::{
    error::{status_of, tmlp_error, tmlp_status},
    ffi::Out,
};
use std::{
    any::Any,
    panic::{self, AssertUnwindSafe},
    sync::Once,
};
use tmlp::{Error, Result, ensure, error, kernels::reserve};

/// Runs an exported function's body, and turns an error or a panic into a status and an error object.
#[inline]
pub fn guard(error: Out<Out<tmlp_error>>, body: impl FnOnce() -> Result<()>) -> tmlp_status {
    // The test harness reports failures through the panic hook.
    if !cfg!(test) {
        silence_panics();
    }
    let with_reserve = || {
        ensure!(reserve::refill(), NoMemory, "the process has run out of memory");
        body()
    };
    let outcome = match panic::catch_unwind(AssertUnwindSafe(with_reserve)) {
        Ok(outcome) => outcome,
        Err(payload) => Err(panic_as_error(&*payload)),
    };
    error.create_if_wanted(|| outcome.as_ref().err().map(tmlp_error::new));
    status_of(&outcome)
}

/// Keeps Rust's default panic hook from printing to the host's standard error.
///
/// This copy of Rust's runtime is private to the library, so the hook silences no one else's panics.
#[inline]
fn silence_panics() {
    static SILENCED: Once = Once::new();
    SILENCED.call_once(|| panic::set_hook(Box::new(|_| {})));
}

fn panic_as_error(payload: &(dyn Any + Send)) -> Error {
    let message = if let Some(formatted) = payload.downcast_ref::<String>() {
        formatted.as_str()
    } else if let Some(literal) = payload.downcast_ref::<&str>() {
        literal
    } else {
        "a panic"
    };
    error!(Internal, "internal error: {message}")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        error::{TMLP_INTERNAL, tmlp_error_message},
        ffi::In,
    };
    use std::ptr;
    use tmlp::{Options, base::job::Job};

    #[track_caller]
    fn assert_internal_error(body: impl FnOnce() -> Result<()>, expected: &str) {
        let mut error = Out::from_raw(ptr::null_mut());
        let status = guard(Out::from_raw(&raw mut error), body);
        assert_eq!(status, TMLP_INTERNAL);

        let message = In::from_raw(tmlp_error_message(error.as_input()));
        assert_eq!(message.text("message").unwrap(), expected);
        error.free();
    }

    #[test]
    fn a_panic_comes_back_as_a_status() {
        assert_internal_error(|| panic!("forced"), "internal error: forced");
        assert_internal_error(|| panic::panic_any(String::from("formatted")), "internal error: formatted");
        assert_internal_error(|| panic::panic_any(7), "internal error: a panic");
    }

    #[test]
    fn a_panic_on_a_worker_thread_comes_back_as_a_status() {
        let on_a_worker = || Job::run(&Options::new(), |_| panic!("forced"));
        assert_internal_error(on_a_worker, "internal error: forced");
    }
}

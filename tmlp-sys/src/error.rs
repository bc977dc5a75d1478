//! Statuses and error objects.

use crate::ffi::{In, Out};
use std::ffi::{CString, c_char};
use tmlp::{Error, ErrorKind, Result};

/// TMLP_OK or the kind of failure. Later releases may add kinds.
pub type tmlp_status = i32;

pub const TMLP_OK: tmlp_status = 0;
/// The call is wrong: a NULL, a shape, an option, a buffer that is too short.
pub const TMLP_INVALID_ARGUMENT: tmlp_status = 1;
/// The data is wrong: a malformed file, a NaN, no interactions.
pub const TMLP_BAD_INPUT: tmlp_status = 2;
/// The user or item is not in the model.
pub const TMLP_NOT_FOUND: tmlp_status = 3;
/// A file could not be read or written.
pub const TMLP_IO: tmlp_status = 4;
/// The file is not a tmlp model.
pub const TMLP_NOT_A_MODEL: tmlp_status = 5;
/// The model file ends early.
pub const TMLP_TRUNCATED: tmlp_status = 6;
/// The model file was changed after it was saved.
pub const TMLP_CORRUPT: tmlp_status = 7;
/// The model file is from a later release.
pub const TMLP_NEWER_VERSION: tmlp_status = 8;
/// Two things that must belong together don't, such as a filter and a model.
pub const TMLP_MISMATCH: tmlp_status = 9;
/// This library or this model can't do it.
pub const TMLP_UNSUPPORTED: tmlp_status = 10;
/// The host or the GPU hasn't enough memory.
pub const TMLP_NO_MEMORY: tmlp_status = 11;
pub const TMLP_CANCELLED: tmlp_status = 12;
/// Training produced numbers that aren't finite.
pub const TMLP_DIVERGED: tmlp_status = 13;
/// There is no such GPU, this library was built without support for one, or training on it failed.
pub const TMLP_DEVICE: tmlp_status = 14;
/// Input is past a stated limit.
pub const TMLP_LIMIT: tmlp_status = 15;
/// A bug in tmlp.
pub const TMLP_INTERNAL: tmlp_status = 16;

#[inline]
pub(crate) fn status_of(outcome: &Result<()>) -> tmlp_status {
    match outcome {
        Ok(()) => TMLP_OK,
        Err(error) => status_of_error(error),
    }
}

fn status_of_error(error: &Error) -> tmlp_status {
    match error.kind() {
        ErrorKind::InvalidArgument => TMLP_INVALID_ARGUMENT,
        ErrorKind::BadInput => TMLP_BAD_INPUT,
        ErrorKind::NotFound => TMLP_NOT_FOUND,
        ErrorKind::Io => TMLP_IO,
        ErrorKind::NotAModel => TMLP_NOT_A_MODEL,
        ErrorKind::Truncated => TMLP_TRUNCATED,
        ErrorKind::Corrupt => TMLP_CORRUPT,
        ErrorKind::NewerVersion => TMLP_NEWER_VERSION,
        ErrorKind::Mismatch => TMLP_MISMATCH,
        ErrorKind::Unsupported => TMLP_UNSUPPORTED,
        ErrorKind::NoMemory => TMLP_NO_MEMORY,
        ErrorKind::Cancelled => TMLP_CANCELLED,
        ErrorKind::Diverged => TMLP_DIVERGED,
        ErrorKind::Device => TMLP_DEVICE,
        ErrorKind::Limit => TMLP_LIMIT,
        ErrorKind::Internal => TMLP_INTERNAL,
    }
}

/// A zero byte would end the string early, so it is spelled out.
pub(crate) fn c_string(text: &str) -> CString {
    CString::new(text.replace('\0', "\\0")).unwrap_or_default()
}

/// A failure's status and message. Threads may share it.
pub struct tmlp_error {
    status: tmlp_status,
    message: CString,
}

impl tmlp_error {
    pub(crate) fn new(error: &Error) -> Self {
        Self { status: status_of_error(error), message: c_string(error.message()) }
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn tmlp_error_status(error: In<tmlp_error>) -> tmlp_status {
    error.read(|error| error.status)
}

/// The cause, in UTF-8. It lasts as long as the error, and is "" for NULL.
#[unsafe(no_mangle)]
pub extern "C" fn tmlp_error_message(error: In<tmlp_error>) -> *const c_char {
    let message = error.read(|error| Some(error.message.as_ptr()));
    message.unwrap_or(c"".as_ptr())
}

#[unsafe(no_mangle)]
pub extern "C" fn tmlp_error_free(error: Out<tmlp_error>) {
    error.free();
}

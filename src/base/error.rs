//! The one error type: a kind that programs can act on, and a message for people.

use std::{collections::TryReserveError, fmt, io, path::Path};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ErrorKind {
    /// The call itself is wrong: an option, a shape, a combination of arguments.
    InvalidArgument,
    /// The data is wrong: a malformed file, a NaN, no interactions.
    BadInput,
    /// The user or item is not in the model.
    NotFound,
    /// A file could not be read or written.
    Io,
    /// The file is something other than a tmlp model.
    NotAModel,
    /// The model file ends early.
    Truncated,
    /// The model file's contents were changed after it was saved.
    Corrupt,
    /// The model file is from a later release.
    NewerVersion,
    /// Two things that must belong together don't, such as a filter and a model.
    Mismatch,
    /// This build or this model can't do it.
    Unsupported,
    /// Memory or threads ran out, or would have.
    NoMemory,
    /// The cancel token or the progress callback stopped the call.
    Cancelled,
    /// Training produced numbers that aren't finite.
    Diverged,
    /// libtorch or the GPU failed.
    Device,
    /// Input is past a stated limit.
    Limit,
    /// A bug in tmlp.
    Internal,
}

#[derive(Debug, Clone)]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

impl Error {
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into() }
    }

    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    pub fn message(&self) -> &str {
        &self.message
    }

    /// Prefixes the message with the place where the error happened, as in `place: message`.
    pub fn at(self, place: impl fmt::Display) -> Self {
        Self::new(self.kind, format!("{place}: {}", self.message))
    }

    /// Prefixes the message with a file's path.
    pub fn in_file(self, path: &Path) -> Self {
        self.at(path.display())
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::new(ErrorKind::Io, error.to_string())
    }
}

impl From<TryReserveError> for Error {
    fn from(error: TryReserveError) -> Self {
        Self::new(ErrorKind::NoMemory, error.to_string())
    }
}

/// Builds an [`Error`] from a kind and a format string.
#[macro_export]
macro_rules! error {
    ($kind:ident, $($message:tt)+) => {
        $crate::Error::new($crate::ErrorKind::$kind, format!($($message)+))
    };
}

/// Returns an [`Error`] unless the condition holds.
#[macro_export]
macro_rules! ensure {
    ($condition:expr, $kind:ident, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::error!($kind, $($message)+));
        }
    };
}

//! The one error type of every part.

use std::fmt;

/// A result whose error is Keel's.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What kind of thing went wrong. Each kind has its own `keel_status` in the C API.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// An argument is null, malformed or out of range.
    Argument,
    /// An input is past one of the stated limits.
    Limit,
    /// Nothing has that name or id.
    NotFound,
    /// The inputs are valid alone, but clash with each other or with what exists.
    Conflict,
    /// The call is not allowed here or now.
    State,
    /// A task or another callback failed.
    Callback,
    /// A launch's barrier broke.
    Barrier,
    /// The operating system refused something.
    System,
    /// This build or this host lacks what the call needs.
    Unsupported,
    /// A bug in Keel.
    Internal,
}

/// A failure, with a message that says what was wrong, where, and what is accepted.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(Box<(ErrorKind, String)>);

impl Error {
    /// An error of the given kind.
    #[cold]
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self(Box::new((kind, message.into())))
    }

    /// What kind of thing went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.0.0
    }

    /// The message.
    pub fn message(&self) -> &str {
        &self.0.1
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.message())
    }
}

impl std::error::Error for Error {}

/// `error!(Limit, "{n} is too many")` makes an [`Error`] of that kind.
macro_rules! error {
    ($kind:ident, $($message:tt)+) => {
        $crate::error::Error::new($crate::error::ErrorKind::$kind, format!($($message)+))
    };
}
pub(crate) use error;

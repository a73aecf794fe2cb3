//! How a wait for a group can end badly.

use std::fmt;

use crate::error::Error;

/// Why not all of a group's jobs ran to a good end.
#[derive(Debug)]
#[non_exhaustive]
pub enum GroupError<E> {
    /// The call itself failed.
    Refused(Error),
    /// The error of the first job that failed.
    Failed(E),
    /// The group was cancelled, and no job failed.
    Cancelled,
}

impl<E> From<Error> for GroupError<E> {
    fn from(refusal: Error) -> Self {
        Self::Refused(refusal)
    }
}

impl<E: fmt::Display> fmt::Display for GroupError<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Refused(cause) => cause.fmt(f),
            Self::Failed(error) => write!(f, "a job failed: {error}"),
            Self::Cancelled => f.write_str("the group was cancelled"),
        }
    }
}

impl<E: fmt::Debug + fmt::Display> std::error::Error for GroupError<E> {}

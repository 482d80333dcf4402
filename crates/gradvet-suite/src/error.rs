//! Why a run could not start, or a file could not be read or written.

use gradvet_check::UnknownName;
use std::path::{Path, PathBuf};

/// A wrong call or set-up. What is wrong with a library is never an `Error`, but a result.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A file cannot be read, understood or written.
    #[error("{}: {cause}", path.display())]
    File {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        cause: String,
    },
    /// A name matches nothing.
    #[error(transparent)]
    Name(#[from] UnknownName),
    /// Text or arguments that make no sense, alone or together.
    #[error("{0}")]
    Invalid(String),
    /// A worker process did not start.
    #[error("{0}")]
    Worker(String),
    /// The user asked to stop.
    #[error("interrupted")]
    Interrupted,
}

impl Error {
    pub(crate) fn invalid(cause: impl ToString) -> Self {
        Self::Invalid(cause.to_string())
    }

    pub(crate) fn file(path: &Path, cause: impl ToString) -> Self {
        Self::File {
            path: path.to_owned(),
            cause: cause.to_string(),
        }
    }
}

use std::{fmt, path::Path};

pub(crate) type Result<T> = std::result::Result<T, Error>;

/// Why a command failed. `Display` gives the whole message.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    message: String,
    exit_code: u8,
}

impl Error {
    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), exit_code: 2 }
    }

    pub(crate) fn in_file(path: &Path, problem: impl fmt::Display) -> Self {
        Self::new(format!("{}: {problem}", path.display()))
    }

    pub(crate) fn failed_check(message: String) -> Self {
        Self { message, exit_code: 1 }
    }

    /// The status to exit with: 1 when a check found a difference, 2 for anything else.
    pub fn exit_code(&self) -> u8 {
        self.exit_code
    }
}

//! Everything that can stop a command, and the exit status that each gives.

use std::io;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use crate::tool::Tool;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Usage(String),
    #[error("cannot read {}: {cause}", path.display())]
    Unreadable { path: PathBuf, cause: String },
    #[error("cannot write {}: {cause}", path.display())]
    Unwritable { path: PathBuf, cause: io::Error },
    #[error("cannot find {what}; install it with `apt install {package}`")]
    Missing {
        what: &'static str,
        package: &'static str,
    },
    #[error("cannot run {}: {cause}", tool.program)]
    CannotRun { tool: Tool, cause: io::Error },
    #[error("{} was killed by signal {signal}", tool.program)]
    Killed { tool: Tool, signal: i32 },
    /// The cause is already on the screen.
    #[error("exit status {0}")]
    Reported(u8),
    #[error("{0}")]
    Failed(String),
}

impl Error {
    pub fn unreadable(path: &Path, cause: impl ToString) -> Self {
        Self::Unreadable {
            path: path.to_owned(),
            cause: cause.to_string(),
        }
    }

    pub fn unwritable(path: &Path, cause: io::Error) -> Self {
        Self::Unwritable {
            path: path.to_owned(),
            cause,
        }
    }
}

/// Prints the error, if there is one: 1 is a failed guarantee or build, 2 wrong usage or
/// unreadable input.
pub fn exit_code(program: &str, result: Result<()>) -> ExitCode {
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(Error::Reported(status)) => status.into(),
        Err(error) => {
            crate::remark(format_args!("{program}: error: {error}"));
            match error {
                Error::Usage(_) | Error::Unreadable { .. } => 2.into(),
                _ => ExitCode::FAILURE,
            }
        }
    }
}

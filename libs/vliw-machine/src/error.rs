//! Why a machine cannot be used.

use std::fmt;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    /// A file, or a built-in name.
    pub origin: String,
    /// The line and the column, both from 1.
    pub position: Option<(usize, usize)>,
    pub message: String,
}

impl Error {
    pub(crate) fn new(origin: &str, message: String) -> Self {
        Self {
            origin: origin.to_owned(),
            position: None,
            message,
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}", self.origin)?;
        if let Some((line, column)) = self.position {
            write!(f, ":{line}:{column}")?;
        }
        write!(f, ": {}", self.message)
    }
}

impl std::error::Error for Error {}

//! Programs that run on this machine, as those with speculative loops do, and their profiles.

use crate::tools;
use anyhow::{Context, Result};
use serde::Deserialize;
use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

/// Stock clang, for the language of `source`.
pub fn clang(source: &Path) -> Command {
    Command::new(if is_cpp(source) {
        "clang++-22"
    } else {
        "clang-22"
    })
}

/// The driver with speculation, for the language of `source`.
pub fn speculating(source: &Path) -> Result<Command> {
    let name = if is_cpp(source) {
        "takt-c++"
    } else {
        "takt-cc"
    };
    let mut command = tools::takt(name)?;
    command.arg("-ftakt-speculate");
    Ok(command)
}

pub fn is_cpp(source: &Path) -> bool {
    source.extension().is_some_and(|it| it == "cpp")
}

/// The runtime's variables. None is inherited.
#[derive(Clone, Copy, Default)]
pub struct Settings<'a> {
    pub policy: Option<&'a str>,
    pub threads: Option<usize>,
    pub profile: Option<&'a Path>,
}

impl<'a> Settings<'a> {
    pub fn policy(policy: &'a str) -> Self {
        Settings {
            policy: Some(policy),
            ..Settings::default()
        }
    }

    pub fn apply(self, command: &mut Command) -> &mut Command {
        let variables = [
            ("TAKT_POLICY", self.policy.map(Into::into)),
            ("TAKT_THREADS", self.threads.map(|it| it.to_string().into())),
            ("TAKT_PROFILE", self.profile.map(|it| it.as_os_str().into())),
        ];
        for (name, value) in variables {
            match value {
                Some::<std::ffi::OsString>(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        command
    }
}

#[derive(Default, Deserialize)]
pub struct Profile {
    pub regions: Vec<Region>,
}

#[derive(Deserialize)]
pub struct Region {
    pub number: usize,
    pub function: String,
    #[serde(default)]
    pub line: u32,
    pub decision: Decision,
    pub committed_speculative_iterations: u64,
    pub violations: u64,
    /// The violations of each kind.
    pub causes: BTreeMap<String, u64>,
    pub sequential: Totals,
    pub parallel: Totals,
    pub paths: Vec<CallPath>,
    pub first_instances: Vec<Totals>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Decision {
    Sequential,
    Parallel,
    Undecided,
}

#[derive(Clone, Copy, Deserialize)]
pub struct Totals {
    pub iterations: u64,
    pub nanoseconds: u64,
}

#[derive(Deserialize)]
pub struct CallPath {
    /// The number of the region around it, or 0.
    pub outer_region: usize,
    pub iterations: u64,
}

impl Profile {
    /// Removes the file, so that no later run is credited with it. A program with no region writes none.
    pub fn take(path: &Path) -> Result<Self> {
        if !path.exists() {
            return Ok(Profile::default());
        }
        let text = std::fs::read_to_string(path)?;
        std::fs::remove_file(path)?;
        serde_json::from_str(&text).with_context(|| format!("this is no profile: {text}"))
    }
}

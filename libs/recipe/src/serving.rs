//! What `takt tune` and a clang that serves it say to each other, as lines of JSON on a socket that
//! is clang's standard input.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::Settings;

/// The plugin's switch.
pub const OPTION: &str = "takt-serve";

/// The answer is a `Result<(), String>`.
#[derive(Debug, Serialize, Deserialize)]
pub struct Request {
    /// Without them, the output is the [`Outline`] as JSON.
    pub functions: Option<BTreeMap<String, Settings>>,
    pub output: PathBuf,
}

/// What there is to tune in one file.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Outline {
    pub functions: Vec<Function>,
    /// By the command line.
    pub is_for_size: bool,
    /// Both are empty on other targets than AVR.
    pub avr_phases: Phases,
    pub machine_phases: Phases,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Phases {
    pub known: Vec<String>,
    /// The sequences that run by default.
    pub for_speed: Vec<String>,
    pub for_size: Vec<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Function {
    pub symbol: String,
    /// As the source writes it, with C++'s parameters.
    pub name: String,
    /// The symbols of the functions that it calls or mentions.
    pub callees: Vec<String>,
    /// The line of each, or 0.
    pub loops: Vec<u32>,
    pub branches: Vec<u32>,
    /// It is single-path or timed, and so has a pipeline of its own.
    pub is_promised: bool,
    /// Neither the source nor a stated fact decides whether it is inlined.
    pub is_free: bool,
}

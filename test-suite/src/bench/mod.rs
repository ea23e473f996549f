//! Measures what single-path code costs at run time and in the compiler, and how tight bounds are.

pub mod compile_time;
pub mod cost;
pub mod search;
pub mod threads;
pub mod wcet;

use crate::tools::suite_path;
use anyhow::Result;
use std::path::PathBuf;

/// The programs of the demo, which are benchmarks too.
pub const EXAMPLES: [&str; 2] = ["pin_check", "controller"];

/// A program in the form of a case. Its marked function has the name of its file.
pub struct Benchmark {
    pub name: String,
    pub source: PathBuf,
}

impl Benchmark {
    fn at(source: PathBuf) -> Self {
        let name = source.file_stem().unwrap_or_default();
        Benchmark {
            name: name.to_string_lossy().into_owned(),
            source,
        }
    }

    pub fn example(name: &str) -> Self {
        Benchmark::at(suite_path(&format!("../examples/{name}.c")))
    }

    /// In order of name.
    pub fn all() -> Result<Vec<Self>> {
        let mut all = Vec::from(EXAMPLES.map(Benchmark::example));
        for entry in suite_path("benchmarks").read_dir()? {
            all.push(Benchmark::at(entry?.path()));
        }
        all.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(all)
    }
}

//! Measures what Takt's code costs or gains at run time and in the compiler, and how tight bounds are.

pub mod compile_time;
pub mod cost;
pub mod optimiser;
mod ordinary;
pub mod search;
pub mod speculation;
pub mod threads;
pub mod tune;
pub mod vliw;
pub mod wcet;

use crate::tools::suite_path;
use anyhow::{Context, Result};
use std::path::{Path, PathBuf};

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
        let mut all = Benchmark::in_folder(&suite_path("benchmarks"))?;
        all.extend(EXAMPLES.map(Benchmark::example));
        all.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(all)
    }

    /// Its C files, in order of name.
    pub fn in_folder(folder: &Path) -> Result<Vec<Self>> {
        Benchmark::with_extensions(folder, &["c"])
    }

    pub fn with_extensions(folder: &Path, extensions: &[&str]) -> Result<Vec<Self>> {
        let cannot_read = || format!("cannot read {}", folder.display());
        let mut sources = Vec::new();
        for entry in folder.read_dir().with_context(cannot_read)? {
            sources.push(std::path::absolute(entry?.path())?);
        }
        sources.retain(|it| {
            extensions
                .iter()
                .any(|end| it.extension() == Some(end.as_ref()))
        });
        sources.sort();
        Ok(sources.into_iter().map(Benchmark::at).collect())
    }
}

fn print_row(name: &str, cells: impl IntoIterator<Item = impl std::fmt::Display>) {
    let cells = cells.into_iter().map(|cell| format!("{cell:>13}"));
    println!("{name:20}{}", String::from_iter(cells));
}

fn geometric_mean(values: &[f64]) -> Option<f64> {
    let logarithms: f64 = values.iter().map(|it| it.ln()).sum();
    (!values.is_empty()).then(|| (logarithms / values.len() as f64).exp())
}

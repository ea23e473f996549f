//! Builds of a benchmark that make no promise, and their slowest runs.
//!
//! Each build gets a search of its own for its slowest input, and is then run on those of the others too.

use super::Benchmark;
use super::cost::AVR;
use super::search::{self, Effort};
use crate::build::{Build, Compiler, Level, ordinary_flag};
use crate::tools;
use anyhow::Result;
use std::path::{Path, PathBuf};
use takt_simulator::{Input, Simulator};

const EFFORT: Effort = Effort {
    runs: 4_000,
    cost: 6_000_000,
};

impl Benchmark {
    pub fn ordinary(&self, compiler: Compiler, level: Level) -> Build {
        let mut build = Build::new(compiler, AVR, level, &self.source);
        build.flags.push(ordinary_flag());
        build
    }
}

pub struct Built {
    pub simulator: Simulator,
    pub elf: PathBuf,
    pub slowest: Vec<Input>,
}

impl Built {
    pub fn new(build: &Build, function: &str, folder: &Path) -> Result<Self> {
        let (mut simulator, elf) = (build.load(folder)?, build.elf_in(folder));
        let slowest = search::cached_slowest_input(&mut simulator, &elf, function, EFFORT)?;
        Ok(Built {
            simulator,
            elf,
            slowest,
        })
    }

    /// In cycles.
    pub fn slowest_of(&mut self, function: &str, inputs: &[Vec<Input>]) -> Result<u64> {
        let mut slowest = 0;
        for mut inputs in inputs.iter().cloned() {
            inputs.retain(|it| self.simulator.program().symbol(&it.name).is_ok());
            slowest = search::cost(&mut self.simulator, function, &inputs)?.max(slowest);
        }
        Ok(slowest)
    }

    pub fn flash(&self) -> Result<u64> {
        flash(&self.elf)
    }
}

/// Code and initial data.
fn flash(elf: &Path) -> Result<u64> {
    let sizes = tools::run(std::process::Command::new("avr-size").arg(elf))?;
    let numbers = sizes
        .split_whitespace()
        .filter_map(|it| it.parse::<u64>().ok());
    Ok(numbers.take(2).sum())
}

/// What every program has: vectors and start-up.
pub fn empty_flash(folder: &Path) -> Result<u64> {
    let (source, elf) = (folder.join("empty.c"), folder.join("empty.elf"));
    std::fs::write(&source, "int main(void) { return 0; }")?;
    Build::new(Compiler::Driver, AVR, Level::SIZE, &source).link(&elf)?;
    flash(&elf)
}

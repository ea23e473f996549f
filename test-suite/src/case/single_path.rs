//! `SINGLE-PATH:` builds a program with Takt and without it, compares the two in a simulator and
//! has `takt verify` prove what the simulator saw.

use super::Options;
use crate::build::{Build, Compiler, Level};
use crate::compare::Comparison;
use crate::tools;
use anyhow::{Context, Result};
use std::collections::btree_map::{BTreeMap, Entry};
use std::path::Path;
use takt_simulator::{Simulator, Target};

pub fn check(function: &str, options: &Options, folder: &Path) -> Result<()> {
    let mut checker = Checker::new(function, options, folder);
    options.builds().iter().try_for_each(|build| {
        let name = || format!("{} {}", build.target, build.level);
        checker.check(build).with_context(name)
    })
}

/// Checks builds of one program, keeping the ordinary ones that they are compared with.
pub struct Checker<'a> {
    comparison: Comparison<'a>,
    folder: &'a Path,
    references: BTreeMap<Target, Simulator>,
}

impl<'a> Checker<'a> {
    pub fn new(function: &'a str, options: &Options, folder: &'a Path) -> Self {
        Checker {
            comparison: Comparison {
                function,
                invariant: options.invariant,
                runs: options.runs,
            },
            folder,
            references: BTreeMap::new(),
        }
    }

    pub fn check(&mut self, build: &Build) -> Result<()> {
        let reference = reference_for(build);
        let ordinary = match self.references.entry(reference.target) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                let loaded = reference.load(self.folder);
                entry.insert(loaded.context("the ordinary build fails")?)
            }
        };
        let mut single_path = build.load(self.folder)?;
        self.comparison.check(ordinary, &mut single_path)?;

        let mut verify = tools::takt("takt")?;
        verify.arg("verify").arg(build.elf_in(self.folder));
        tools::run(verify.arg(self.comparison.function)).map(drop)
    }
}

/// Stock clang miscompiles for AVR at `-O0` and on devices with a 3-byte PC, so one device at
/// `-Os` gives the results for all of them.
pub(super) fn reference_for(build: &Build) -> Build {
    let needs_takt = |flag: &String| flag.starts_with("-ftakt-") || flag.starts_with("-flto");
    let flags = build.flags.iter().filter(|flag| !needs_takt(flag));
    Build {
        compiler: Compiler::Clang,
        target: match build.target.is_avr() {
            true => Target::Atmega1284p,
            false => build.target,
        },
        level: Level::SIZE,
        sources: build.sources.clone(),
        flags: flags.cloned().collect(),
    }
}

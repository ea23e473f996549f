//! `LIKE-GCC:` builds an AVR program with avr-gcc and with Takt, and compares what the two compute.

use super::Options;
use crate::build::{Build, Compiler, Level};
use crate::compare::{Comparison, Invariant};
use anyhow::{Context, Result};
use std::collections::btree_map::{BTreeMap, Entry};
use std::path::Path;

pub fn check(options: &Options, folder: &Path) -> Result<()> {
    let comparison = Comparison {
        function: "main",
        invariant: Invariant::Nothing,
        runs: options.runs,
    };
    let mut references = BTreeMap::new();
    for build in options.builds().into_iter().filter(|it| it.target.is_avr()) {
        let expected = match references.entry(build.target) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                let mut reference = Build {
                    compiler: Compiler::Gcc,
                    level: Level::SIZE,
                    ..build.clone()
                };
                reference.flags.retain(|flag| !flag.starts_with("-flto"));
                entry.insert(reference.load(folder).context("avr-gcc's build fails")?)
            }
        };
        let compared = build
            .load(folder)
            .and_then(|mut it| comparison.check(expected, &mut it));
        compared.with_context(|| format!("{} {}", build.target, build.level))?;
    }
    Ok(())
}

//! `TIMED:` holds the cycles of a program's accesses in simavr against its marks, and has
//! `takt verify` prove what the simulator saw.

use super::Options;
use super::single_path::reference_for;
use crate::build::Build;
use crate::timed::{self, Observed};
use crate::tools;
use anyhow::{Context, Result, ensure};
use std::path::Path;
use takt_simulator::Target;

pub fn check(options: &Options, folder: &Path) -> Result<()> {
    builds(options)?.iter().try_for_each(|build| {
        let name = || format!("{} {}", build.target, build.level);
        let gaps = check_build(options, build, folder).with_context(name)?;
        ensure!(gaps > 0, "no run has a timed gap");
        Ok(())
    })
}

pub fn builds(options: &Options) -> Result<Vec<Build>> {
    let mut builds = options.builds();
    builds.retain(|build| build.target.is_avr());
    ensure!(!builds.is_empty(), "timed code needs an AVR target");
    Ok(builds)
}

/// Gives the number of gaps that it checked.
pub fn check_build(options: &Options, build: &Build, folder: &Path) -> Result<usize> {
    let mut reference = reference_for(build);
    reference.flags.push(timed::REPORTS.into());
    // The others have their ports where the usual reference has them.
    if build.target == Target::Attiny85 {
        reference.target = build.target;
    }
    let ordinary = reference.load_board(folder);
    let mut ordinary = Observed::new(build.target, ordinary.context("the ordinary build fails")?);
    let mut timed = Observed::new(build.target, build.load_board(folder)?);
    let gaps = timed::compare(&mut ordinary, &mut timed, options.runs)?;
    let cycles = timed.board.cycle();
    ensure!(
        options.most_cycles.is_none_or(|most| cycles <= most),
        "the last run takes {cycles} cycles"
    );
    tools::run(tools::takt("takt")?.arg("verify").arg(build.elf_in(folder)))?;
    Ok(gaps)
}

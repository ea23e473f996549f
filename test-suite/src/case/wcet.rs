//! `WCET:` looks for a run that lies outside the bounds of `takt wcet`.

use super::Options;
use crate::bench::search::{self, Effort};
use crate::bounds::{self, Bounds};
use crate::build::Build;
use crate::{compare, inputs};
use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use std::path::Path;
use takt_simulator::{Input, Request};

/// The steps of each climb, for each random input.
const STEPS_PER_RUN: u32 = 10;
const MOST_CYCLES: u64 = 3_000_000;

pub fn check(function: &str, options: &Options, folder: &Path) -> Result<()> {
    builds(options)?.iter().try_for_each(|build| {
        let name = || format!("{} {}", build.target, build.level);
        check_build(function, options, build, folder).with_context(name)
    })
}

pub fn builds(options: &Options) -> Result<Vec<Build>> {
    let mut builds = options.builds();
    builds.retain(|build| bounds::is_timed(build.target));
    ensure!(!builds.is_empty(), "`takt wcet` times none of the targets");
    Ok(builds)
}

pub fn check_build(function: &str, options: &Options, build: &Build, folder: &Path) -> Result<()> {
    let mut simulator = build.load(folder)?;
    let bounds = Bounds::of(build.target, &build.elf_in(folder), function)?;
    let mut rng = Rng::with_seed(0);
    let mut seeds =
        Vec::from_iter((0..options.runs).map(|_| inputs::random(simulator.program(), &mut rng)));
    let has_input = seeds.iter().any(|seed| !seed.is_empty());
    let has_floats = has_input && search::has_floats(simulator.program());
    // The first run has the variables' own values, which may be a worst case that is known.
    seeds.insert(0, search::initial_input(&mut simulator)?);

    let (mut slowest, mut junk) = (None, rng.fork());
    let mut measure = |inputs: &[Input]| {
        let request = Request {
            junk: junk.u8(..),
            detail: bounds::detail(build.target),
            ..Request::new(function, inputs)
        };
        let mut longest = None;
        for call in compare::run(&mut simulator, &request)?.calls {
            let cycles = bounds::cycles(&call, simulator.program());
            let checked = bounds.check(cycles, call.stack_bytes);
            checked.with_context(|| inputs::describe(inputs))?;
            longest = longest.max(Some(cycles));
        }
        slowest = slowest.max(longest);
        anyhow::Ok(longest.unwrap_or(bounds.best()))
    };
    let runs = if has_input {
        options.runs * STEPS_PER_RUN
    } else {
        0
    };
    let effort = Effort {
        runs,
        cost: MOST_CYCLES,
    };
    let found = search::climb(seeds.clone(), effort, &mut rng, &mut measure)?;
    if has_floats {
        search::anneal_floats(found, effort, &mut rng, &mut measure)?;
    }
    let speed = |inputs: &[Input]| Ok(bounds.worst() - measure(inputs)?);
    search::climb(seeds, effort, &mut rng, speed)?;

    let slowest = slowest.with_context(|| format!("`{function}` is never called"))?;
    let (worst, within) = (bounds.worst(), options.within.unwrap_or(f64::INFINITY));
    ensure!(
        worst as f64 <= within * slowest as f64,
        "the worst case of {worst} cycles is over {within} times the slowest run, of {slowest}"
    );
    Ok(())
}

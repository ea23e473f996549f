//! What `takt tune` gains, in the cycles of the slowest simulated run.
//!
//! A tuned build counts only if it gives the results of stock clang's.

use super::cost::AVR;
use super::ordinary::{Built, empty_flash};
use super::{Benchmark, geometric_mean, print_row};
use crate::bounds::{Bounds, NO_BOUND};
use crate::build::{Build, Compiler, Level};
use crate::compare::{Comparison, Invariant};
use crate::{explain, tools};
use anyhow::{Context, Result};
use clap::ValueEnum;
use std::path::{Path, PathBuf};

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Part {
    /// Tuned for the worst case from -Os, against the best of -Os, -O2 and -O3
    Wcet,
    /// The same by random search
    Random,
    /// Tuned for both figures from -O2, against -O2
    Balanced,
}

/// One benchmark.
struct Study<'a> {
    benchmark: &'a Benchmark,
    folder: PathBuf,
    budget: &'a [String],
}

impl Study<'_> {
    fn load(&self, build: &Build, name: &str) -> Result<Built> {
        Built::new(build, &self.benchmark.name, &self.folder.join(name))
    }

    /// Also gives the candidates a second.
    fn tune(&self, part: Part) -> Result<(Built, f64)> {
        let (name, level, options) = match part {
            Part::Wcet => ("wcet", Level::SIZE, ["--goal", "wcet"]),
            Part::Random => ("random", Level::SIZE, ["--search", "random"]),
            Part::Balanced => ("balanced", Level::SPEED, ["--goal", "balanced"]),
        };
        let (mut build, function) = (
            self.benchmark.ordinary(Compiler::Driver, level),
            &self.benchmark.name,
        );
        let (compile, recipe) = (build.command()?, self.folder.join(format!("{name}.toml")));
        let mut tune = tools::takt("takt")?;
        tune.args(["tune", "--function", function]).args(options);
        tune.args(self.budget)
            .arg("--output")
            .arg(&recipe)
            .arg("--");
        tune.arg(compile.get_program()).args(compile.get_args());
        let printed = tools::run(tune.arg("-Wl,--gc-sections"))?;
        let rate = printed
            .split(['(', ' '])
            .nth(7)
            .and_then(|it| it.parse().ok());

        build
            .flags
            .push(format!("-ftakt-recipe={}", recipe.display()));
        let mut tuned = self.load(&build, name)?;
        let mut stock = self
            .benchmark
            .ordinary(Compiler::Clang, Level::SIZE)
            .load(&self.folder)?;
        let comparison = Comparison {
            function,
            invariant: Invariant::Nothing,
            runs: 40,
        };
        (comparison.check_from(&tuned.slowest, &mut stock, &mut tuned.simulator))
            .with_context(|| format!("{function}, tuned for {name}"))?;
        Ok((tuned, rate.context(printed)?))
    }

    /// The figures under [`heads`]. `None` if the function has no bound to tune.
    fn row(&self, parts: &[Part], empty: u64) -> Result<Option<Vec<f64>>> {
        let name = &self.benchmark.name;
        let levels = [Level::SIZE, Level::SPEED, "-O3".parse().expect("a level")];
        let levels =
            levels.map(|it| self.load(&self.benchmark.ordinary(Compiler::Driver, it), "plain"));
        let mut levels = levels.into_iter().collect::<Result<Vec<_>>>()?;
        match Bounds::of(AVR, &levels[0].elf, name) {
            Err(error) if explain(&error).contains(NO_BOUND) => return Ok(None),
            other => other?,
        };
        let tuned = parts.iter().map(|&it| self.tune(it));
        let mut tuned = tuned.collect::<Result<Vec<_>>>()?;
        let all = levels.iter().chain(tuned.iter().map(|it| &it.0));
        let inputs = Vec::from_iter(all.map(|it| it.slowest.clone()));
        let plain = levels.iter_mut().map(|it| it.slowest_of(name, &inputs));
        let plain = plain.collect::<Result<Vec<_>>>()?;
        let best = plain.iter().copied().min().unwrap_or_default() as f64;
        let size = |it: &Built| it.flash().map(|bytes| (bytes - empty) as f64);

        let mut row = vec![best];
        for (part, (built, rate)) in parts.iter().zip(&mut tuned) {
            let cycles = built.slowest_of(name, &inputs)?;
            let bounds = Bounds::of(AVR, &built.elf, name)?;
            bounds.check(cycles, 0).with_context(|| name.clone())?;
            let (cycles, growth) = (cycles as f64, size(built)? / size(&levels[1])?);
            row.extend(match part {
                Part::Wcet => vec![cycles, bounds.worst() as f64, cycles / best, growth, *rate],
                Part::Random => vec![cycles / best],
                Part::Balanced => vec![cycles / plain[1] as f64, growth],
            });
        }
        Ok(Some(row))
    }
}

/// Each with its number of decimals.
fn heads(part: Part) -> &'static [(&'static str, usize)] {
    match part {
        Part::Wcet => &[
            ("tuned", 0),
            ("bound", 0),
            ("to best", 3),
            ("bytes to O2", 2),
            ("a second", 0),
        ],
        Part::Random => &[("random", 3)],
        Part::Balanced => &[("both: to O2", 3), ("bytes to O2", 3)],
    }
}

pub fn report(
    benchmarks: &[Benchmark],
    parts: &[Part],
    budget: &[String],
    folder: &Path,
) -> Result<()> {
    let default = ["--time", "30s"].map(String::from);
    let budget = if budget.is_empty() { &default } else { budget };
    let empty = empty_flash(folder)?;

    println!(
        "{AVR}, takt tune {}: cycles of the slowest run found, and flash without start-up code\n",
        budget.join(" ")
    );
    let columns = parts.iter().flat_map(|&it| heads(it));
    let columns = Vec::from_iter([&("best level", 0)].into_iter().chain(columns));
    print_row("", columns.iter().map(|it| it.0));
    let print = |name: &str, row: &[f64]| {
        let cells = row.iter().zip(&columns);
        print_row(
            name,
            cells.map(|(figure, head)| format!("{figure:.*}", head.1)),
        );
    };
    let mut rows = Vec::new();
    for benchmark in benchmarks {
        let study = Study {
            benchmark,
            folder: folder.join(&benchmark.name),
            budget,
        };
        match study.row(parts, empty)? {
            Some(row) => {
                print(&benchmark.name, &row);
                rows.push(row);
            }
            None => print_row(&benchmark.name, ["no bound"]),
        }
    }
    let mean =
        |column| geometric_mean(&Vec::from_iter(rows.iter().map(|it: &Vec<f64>| it[column])));
    print(
        "geometric mean",
        &Vec::from_iter((0..columns.len()).filter_map(mean)),
    );
    Ok(())
}

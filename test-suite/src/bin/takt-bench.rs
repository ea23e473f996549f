//! `./x bench [AREA]`.

use anyhow::{Result, anyhow, ensure};
use clap::{Parser, ValueEnum};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use takt_test_suite::bench::{
    Benchmark, compile_time, cost, optimiser, speculation, threads, tune, vliw, wcet,
};
use takt_test_suite::build::Level;
use takt_test_suite::tools::suite_path;

/// Measures what Takt's code costs and gains
#[derive(Parser)]
#[command(name = "takt-bench")]
struct Arguments {
    /// The default is all of them
    area: Option<Area>,
    /// Measures only the programs with these names
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    only: Vec<String>,
    /// Measures the programs in this folder in place of the benchmarks
    #[arg(long, value_name = "FOLDER")]
    programs: Option<PathBuf>,
    /// The default is -Os on AVR and -O2 elsewhere
    #[arg(long, allow_hyphen_values = true)]
    level: Option<Level>,
    /// Leaves the linked programs in this folder
    #[arg(long, value_name = "FOLDER")]
    keep: Option<PathBuf>,
    /// Of `speculation`: peers, busy, policies, memory, libraries. Of `vliw`: clustering, methods, loops,
    /// exact, speed. Of `tune`: wcet, random, balanced. The default is all of them
    #[arg(long, value_name = "PARTS", value_delimiter = ',', requires = "area")]
    part: Vec<String>,
    /// How often `speculation` times each program
    #[arg(long, default_value = "5")]
    runs: NonZeroUsize,
    /// Compiler flags for `vliw`. For `tune`, options in the place of `--time 30s`
    #[arg(last = true)]
    flags: Vec<String>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Area {
    /// Cycles and code size on AVR
    Avr,
    /// Instructions on the other targets
    Targets,
    /// Bounds of `takt wcet` over the slowest runs on AVR
    Wcet,
    /// TAKT_CONSTANT_TIME on AVR, against the slowest ordinary run and its bound
    ConstantTime,
    /// Ordinary AVR code against avr-gcc's and stock clang's
    Optimiser,
    /// What `takt tune` gains over the best level and over random search
    Tune,
    /// Integrated threads against interrupt handlers, and the bus examples
    Threads,
    CompileTime,
    /// Speculative loops against other parallelisers, and their policies and costs
    Speculation,
    /// What clustering costs on VLIW machines, and the quality and speed of their compiler
    Vliw,
}

impl Arguments {
    fn is_chosen(&self, name: &str) -> bool {
        self.only.is_empty() || self.only.iter().any(|it| it == name)
    }

    fn check_names(&self, names: &[String]) -> Result<()> {
        for name in &self.only {
            ensure!(
                names.contains(name),
                "`{name}` is none of {}",
                names.join(", ")
            );
        }
        Ok(())
    }

    fn parts<Part: ValueEnum>(&self) -> Result<Vec<Part>> {
        if self.part.is_empty() {
            return Ok(Part::value_variants().to_vec());
        }
        let part = |name: &String| {
            Part::from_str(name, true)
                .map_err(|_| anyhow!("`{name}` is no part of this area; --help lists them"))
        };
        self.part.iter().map(part).collect()
    }

    /// The chosen ones among those of `--programs`, or else among the area's `own`.
    fn benchmarks(&self, own: impl FnOnce() -> Result<Vec<Benchmark>>) -> Result<Vec<Benchmark>> {
        let mut all = (self.programs.as_deref()).map_or_else(own, Benchmark::in_folder)?;
        self.check_names(&Vec::from_iter(all.iter().map(|it| it.name.clone())))?;
        all.retain(|it| self.is_chosen(&it.name));
        Ok(all)
    }
}

fn bench_speculation(arguments: &Arguments, level: Level, folder: &Path) -> Result<()> {
    let outside = arguments.programs.as_deref();
    let mut bench = speculation::Bench::new(outside, level, arguments.runs.get(), folder)?;
    arguments.check_names(&bench.names())?;
    bench.retain(|name| arguments.is_chosen(name));
    (arguments.parts()?.into_iter()).try_for_each(|part| bench.report(part))
}

fn bench_vliw(arguments: &Arguments, folder: &Path) -> Result<()> {
    let programs = arguments.benchmarks(|| Benchmark::in_folder(&suite_path("dsp")))?;
    let level = arguments.level.map(|it| it.to_string());
    let flags = Vec::from_iter(level.into_iter().chain(arguments.flags.clone()));
    vliw::report(&programs, &arguments.parts()?, &flags, folder)
}

fn bench(arguments: Arguments) -> Result<()> {
    let benchmarks = match arguments.area {
        Some(Area::Speculation | Area::Vliw) => Vec::new(),
        _ => arguments.benchmarks(Benchmark::all)?,
    };
    let scratch = tempfile::tempdir()?;
    let folder = arguments.keep.as_deref().unwrap_or(scratch.path());
    std::fs::create_dir_all(folder)?;
    let level = |default| arguments.level.unwrap_or(default);
    let areas = arguments
        .area
        .map_or(Area::value_variants().to_vec(), |area| vec![area]);
    for area in areas {
        match area {
            Area::Avr => cost::avr(&benchmarks, level(Level::SIZE), folder)?,
            Area::Targets => cost::others(&benchmarks, level(Level::SPEED), folder)?,
            Area::Wcet => wcet::report(&benchmarks, level(Level::SIZE), folder)?,
            Area::ConstantTime => cost::constant_time(&benchmarks, level(Level::SIZE), folder)?,
            Area::Threads => {
                let is_chosen = |it: &&Benchmark| {
                    !arguments.only.is_empty() || threads::SECONDARIES.contains(&&*it.name)
                };
                let secondaries = Vec::from_iter(benchmarks.iter().filter(is_chosen));
                threads::report(&secondaries, level(Level::SIZE), folder)?;
                if arguments.only.is_empty() {
                    threads::report_examples(level(Level::SIZE), folder)?;
                }
            }
            Area::Optimiser => optimiser::report(&benchmarks, level(Level::SIZE), folder)?,
            Area::Tune => tune::report(&benchmarks, &arguments.parts()?, &arguments.flags, folder)?,
            Area::CompileTime => compile_time::report(folder)?,
            // Programs that were chosen for the other areas are not for these.
            Area::Speculation | Area::Vliw
                if arguments.area.is_none()
                    && (arguments.programs.is_some() || !arguments.only.is_empty()) => {}
            Area::Speculation => bench_speculation(&arguments, level(Level::SPEED), folder)?,
            Area::Vliw => bench_vliw(&arguments, folder)?,
        }
        println!();
    }
    Ok(())
}

fn main() -> ExitCode {
    takt_test_suite::exit_status(bench(Arguments::parse()))
}

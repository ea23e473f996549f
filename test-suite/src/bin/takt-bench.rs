//! `./x bench [AREA]`.

use anyhow::{Result, ensure};
use clap::{Parser, ValueEnum};
use std::path::PathBuf;
use std::process::ExitCode;
use takt_test_suite::bench::{Benchmark, compile_time, cost, threads, wcet};
use takt_test_suite::build::Level;

/// Measures what single-path code costs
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
    /// Integrated threads against interrupt handlers, and the bus examples
    Threads,
    CompileTime,
}

fn bench(arguments: Arguments) -> Result<()> {
    let mut benchmarks =
        (arguments.programs.as_deref()).map_or_else(Benchmark::all, Benchmark::in_folder)?;
    let names: Vec<_> = benchmarks.iter().map(|b| b.name.clone()).collect();
    for name in &arguments.only {
        ensure!(
            names.contains(name),
            "`{name}` is none of {}",
            names.join(", ")
        );
    }
    benchmarks.retain(|b| arguments.only.is_empty() || arguments.only.contains(&b.name));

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
            Area::CompileTime => compile_time::report(folder)?,
        }
        println!();
    }
    Ok(())
}

fn main() -> ExitCode {
    takt_test_suite::exit_status(bench(Arguments::parse()))
}

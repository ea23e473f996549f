//! The one run of single-path code, against the slowest run of the ordinary build.
//!
//! A figure counts only if the build gives the ordinary results and has one trace.

use super::Benchmark;
use super::search::{self, Effort};
use crate::build::{Build, Compiler, Level, ordinary_flag};
use crate::compare::{Comparison, Invariant};
use crate::{explain, tools};
use anyhow::{Result, ensure};
use std::path::{Path, PathBuf};
use takt_simulator::{Input, Simulator, Target};

pub const AVR: Target = Target::Atmega328p;
const AVR_EFFORT: Effort = Effort {
    runs: 40_000,
    cost: 60_000_000,
};
/// Unicorn is slower than simavr.
const OTHER_EFFORT: Effort = Effort {
    runs: 3_000,
    cost: 1_500_000,
};

/// A build, and its slowest run.
pub struct Measured {
    pub simulator: Simulator,
    pub inputs: Vec<Input>,
    pub cost: u64,
    pub elf: PathBuf,
}

pub struct Bench<'a> {
    pub target: Target,
    pub level: Level,
    /// Where the linked programs go, each benchmark's in a folder of its name.
    pub folder: &'a Path,
}

impl Bench<'_> {
    pub fn ordinary(&self, benchmark: &Benchmark, compiler: Compiler) -> Result<Measured> {
        let folder = self.folder.join(&benchmark.name);
        let mut build = Build::new(compiler, self.target, self.level, &benchmark.source);
        // `takt wcet` finds the pragmas of a GCC build by its line numbers.
        build.flags = vec![ordinary_flag(), "-g".to_owned()];
        let mut simulator = build.load(&folder)?;
        let effort = match self.target.is_avr() {
            true => AVR_EFFORT,
            false => OTHER_EFFORT,
        };
        let (elf, function) = (build.elf_in(&folder), &benchmark.name);
        let inputs = search::cached_slowest_input(&mut simulator, &elf, function, effort)?;
        Ok(Measured {
            cost: search::cost(&mut simulator, function, &inputs)?,
            simulator,
            inputs,
            elf,
        })
    }

    pub fn single_path(&self, benchmark: &Benchmark, ordinary: &mut Measured) -> Result<Measured> {
        self.promised(benchmark, ordinary, Invariant::Trace)
    }

    /// The benchmark with its mark replaced by `TAKT_CONSTANT_TIME`.
    fn constant_time(&self, benchmark: &Benchmark, ordinary: &mut Measured) -> Result<Measured> {
        let text = std::fs::read_to_string(&benchmark.source)?;
        let timed = Benchmark {
            name: benchmark.name.clone(),
            source: self.folder.join(&benchmark.name).join("timed.c"),
        };
        std::fs::write(
            &timed.source,
            text.replace("TAKT_SINGLE_PATH", "TAKT_CONSTANT_TIME"),
        )?;
        self.promised(&timed, ordinary, Invariant::Time)
    }

    /// What `takt wcet` gives for the ordinary build, if it finds a bound.
    fn ordinary_bound(&self, benchmark: &Benchmark) -> Result<Option<u64>> {
        let build = Build::new(Compiler::Driver, self.target, self.level, &benchmark.source);
        let mut wcet = tools::takt("takt")?;
        wcet.arg("wcet")
            .arg(build.elf_in(&self.folder.join(&benchmark.name)));
        let output = wcet.args([&benchmark.name, "--json"]).output()?;
        let report: serde_json::Value = serde_json::from_slice(&output.stdout)?;
        Ok(report["wcet_cycles"].as_u64())
    }

    fn promised(
        &self,
        benchmark: &Benchmark,
        ordinary: &mut Measured,
        invariant: Invariant,
    ) -> Result<Measured> {
        let build = Build::new(Compiler::Driver, self.target, self.level, &benchmark.source);
        let folder = self.folder.join(&benchmark.name);
        let mut simulator = build.load(&folder)?;
        let comparison = Comparison {
            function: &benchmark.name,
            invariant,
            runs: 12,
        };
        let inputs = ordinary.inputs.clone();
        comparison.check_from(&inputs, &mut ordinary.simulator, &mut simulator)?;
        Ok(Measured {
            cost: search::cost(&mut simulator, &benchmark.name, &inputs)?,
            simulator,
            inputs,
            elf: build.elf_in(&folder),
        })
    }

    /// The bytes of code that every program has: vectors and start-up.
    fn empty_size(&self) -> Result<u64> {
        let source = self.folder.join("empty.c");
        std::fs::write(&source, "int main(void) { return 0; }")?;
        let build = Build::new(Compiler::Clang, self.target, self.level, &source);
        Ok(build
            .load(&self.folder.join("empty"))?
            .program()
            .code_size())
    }
}

/// Prints cycles and code size on AVR.
pub fn avr(benchmarks: &[Benchmark], level: Level, folder: &Path) -> Result<()> {
    let bench = Bench {
        target: AVR,
        level,
        folder,
    };
    let empty = bench.empty_size()?;
    println!("{AVR} {level}: cycles of the slowest run found, and bytes of code with routines\n");
    let row = |name: &str, cells: [String; 9]| {
        println!(
            "{name:15}{}",
            cells.map(|cell| format!("{cell:>9}")).concat()
        );
    };
    let heads = [
        "takt", "ordinary", "ratio", "avr-gcc", "ratio", "bytes", "ordinary", "ratio", "avr-gcc",
    ];
    row("", heads.map(String::from));

    let mut ratios: [Vec<f64>; 3] = Default::default();
    let mut failures = Failures::default();
    for benchmark in benchmarks {
        let mut ordinary = bench.ordinary(benchmark, Compiler::Driver)?;
        let gcc = bench.ordinary(benchmark, Compiler::Gcc)?;
        let takt = bench.single_path(benchmark, &mut ordinary);
        let Some(takt) = failures.note(benchmark, AVR, takt) else {
            row(
                &benchmark.name,
                std::array::from_fn(|column| match column {
                    0 => "failed".to_owned(),
                    1 => ordinary.cost.to_string(),
                    3 => gcc.cost.to_string(),
                    _ => String::new(),
                }),
            );
            continue;
        };
        let size = |build: &Measured| build.simulator.program().code_size() - empty;
        let mut ratio = |column: usize, a: u64, b: u64| {
            ratios[column].push(a as f64 / b as f64);
            format!("{:.2}", a as f64 / b as f64)
        };
        let cells = [
            takt.cost.to_string(),
            ordinary.cost.to_string(),
            ratio(0, takt.cost, ordinary.cost),
            gcc.cost.to_string(),
            ratio(1, takt.cost, gcc.cost),
            size(&takt).to_string(),
            size(&ordinary).to_string(),
            ratio(2, size(&takt), size(&ordinary)),
            size(&gcc).to_string(),
        ];
        row(&benchmark.name, cells);
    }
    row(
        "geometric mean",
        std::array::from_fn(|column| match column {
            2 => geometric_mean(&ratios[0]),
            4 => geometric_mean(&ratios[1]),
            7 => geometric_mean(&ratios[2]),
            _ => String::new(),
        }),
    );
    failures.report()
}

/// Prints the cycles of constant-time code on AVR.
pub fn constant_time(benchmarks: &[Benchmark], level: Level, folder: &Path) -> Result<()> {
    let bench = Bench {
        target: AVR,
        level,
        folder,
    };
    println!("{AVR} {level}: cycles, against the slowest ordinary run found and its bound\n");
    let row = |name: &str, cells: [String; 6]| {
        println!(
            "{name:15}{}",
            cells.map(|cell| format!("{cell:>12}")).concat()
        );
    };
    let heads = [
        "constant",
        "single path",
        "slowest",
        "ratio",
        "bound",
        "ratio",
    ];
    row("", heads.map(String::from));
    let mut ratios: [Vec<f64>; 2] = Default::default();
    let mut failures = Failures::default();
    for benchmark in benchmarks {
        let mut ordinary = bench.ordinary(benchmark, Compiler::Driver)?;
        let bound = bench.ordinary_bound(benchmark)?;
        let single = bench.single_path(benchmark, &mut ordinary);
        let both = single.and_then(|it| Ok((it, bench.constant_time(benchmark, &mut ordinary)?)));
        let Some((single, timed)) = failures.note(benchmark, AVR, both) else {
            continue;
        };
        let mut ratio = |column: usize, base: u64| {
            ratios[column].push(timed.cost as f64 / base as f64);
            format!("{:.2}", timed.cost as f64 / base as f64)
        };
        let cells = [
            timed.cost.to_string(),
            single.cost.to_string(),
            ordinary.cost.to_string(),
            ratio(0, ordinary.cost),
            bound.map_or("none".into(), |bound| bound.to_string()),
            bound.map_or(String::new(), |bound| ratio(1, bound)),
        ];
        row(&benchmark.name, cells);
    }
    let means = std::array::from_fn(|column| match column {
        3 => geometric_mean(&ratios[0]),
        5 => geometric_mean(&ratios[1]),
        _ => String::new(),
    });
    row("geometric mean", means);
    failures.report()
}

/// Prints the ratio of instructions on every other target.
pub fn others(benchmarks: &[Benchmark], level: Level, folder: &Path) -> Result<()> {
    let targets: Vec<_> = Target::ALL.into_iter().filter(|t| !t.is_avr()).collect();
    println!("{level}: single-path instructions over those of the slowest ordinary run found\n");
    let row = |name: &str, cells: Vec<String>| {
        let cells = cells.iter().map(|cell| format!("{cell:>11}"));
        println!("{name:15}{}", cells.collect::<String>());
    };
    row("", targets.iter().map(Target::to_string).collect());

    let mut ratios = vec![Vec::new(); targets.len()];
    let mut failures = Failures::default();
    for benchmark in benchmarks {
        let mut cells = Vec::new();
        for (&target, ratios) in targets.iter().zip(&mut ratios) {
            let bench = Bench {
                target,
                level,
                folder,
            };
            let mut clang = bench.ordinary(benchmark, Compiler::Clang)?;
            let takt = failures.note(benchmark, target, bench.single_path(benchmark, &mut clang));
            let ratio = takt.map(|takt| takt.cost as f64 / clang.cost as f64);
            ratios.extend(ratio);
            cells.push(ratio.map_or("failed".into(), |ratio| format!("{ratio:.2}")));
        }
        row(&benchmark.name, cells);
    }
    row(
        "geometric mean",
        ratios.iter().map(|r| geometric_mean(r)).collect(),
    );
    failures.report()
}

pub fn geometric_mean(ratios: &[f64]) -> String {
    super::geometric_mean(ratios).map_or("-".into(), |mean| format!("{mean:.3}"))
}

/// Held back until the table is complete.
#[derive(Default)]
struct Failures(Vec<String>);

impl Failures {
    fn note<T>(&mut self, benchmark: &Benchmark, target: Target, result: Result<T>) -> Option<T> {
        let describe = |error| format!("{} on {target}: {}", benchmark.name, explain(&error));
        result.map_err(|error| self.0.push(describe(error))).ok()
    }

    fn report(self) -> Result<()> {
        let all = self.0.join("\n\n");
        ensure!(
            all.is_empty(),
            "the means leave out these failures\n\n{all}"
        );
        Ok(())
    }
}

//! Ordinary AVR code from Takt, against avr-gcc's and stock clang's.
//!
//! A figure counts only if the build gives avr-gcc's results.

use super::cost::{AVR, geometric_mean};
use super::ordinary::{Built, empty_flash};
use super::{Benchmark, print_row};
use crate::build::{Compiler, Level};
use crate::compare::{Comparison, Invariant};
use anyhow::{Context, Result};
use std::path::Path;

const COMPILERS: [Compiler; 3] = [Compiler::Gcc, Compiler::Driver, Compiler::Clang];

pub fn report(benchmarks: &[Benchmark], level: Level, folder: &Path) -> Result<()> {
    let empty = empty_flash(folder)?;
    println!("{AVR} {level}: cycles of the slowest run found, and flash without start-up code\n");
    let heads = [
        "cycles",
        "to avr-gcc",
        "clang's",
        "bytes",
        "to avr-gcc",
        "clang's",
    ];
    print_row("", heads);
    let mut ratios: [Vec<f64>; 4] = Default::default();
    for benchmark in benchmarks {
        let (name, folder) = (&benchmark.name, folder.join(&benchmark.name));
        let builds = COMPILERS.map(|it| Built::new(&benchmark.ordinary(it, level), name, &folder));
        let mut builds = builds.into_iter().collect::<Result<Vec<_>>>()?;
        if let [gcc, takt, _] = &mut builds[..] {
            let comparison = Comparison {
                function: name,
                invariant: Invariant::Nothing,
                runs: 40,
            };
            (comparison.check_from(&gcc.slowest, &mut gcc.simulator, &mut takt.simulator))
                .with_context(|| name.clone())?;
        }
        let inputs = Vec::from_iter(builds.iter().map(|it| it.slowest.clone()));
        let cycles = builds.iter_mut().map(|it| it.slowest_of(name, &inputs));
        let cycles = cycles.collect::<Result<Vec<_>>>()?;
        let bytes = builds.iter().map(|it| Ok(it.flash()? - empty));
        let bytes = bytes.collect::<Result<Vec<_>>>()?;

        let mut cells = Vec::new();
        for (figures, columns) in [cycles, bytes].iter().zip(ratios.chunks_mut(2)) {
            cells.push(figures[1].to_string());
            for (&figure, column) in figures[1..].iter().zip(columns) {
                let ratio = figure as f64 / figures[0] as f64;
                column.push(ratio);
                cells.push(format!("{ratio:.2}"));
            }
        }
        print_row(name, cells);
    }
    let [cycles, clang_cycles, bytes, clang_bytes] = ratios.map(|it| geometric_mean(&it));
    print_row(
        "geometric mean",
        ["", &cycles, &clang_cycles, "", &bytes, &clang_bytes],
    );
    Ok(())
}

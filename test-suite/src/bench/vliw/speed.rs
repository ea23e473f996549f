//! The speed of the compiler and of the simulator by the wall clock, with one thing running at a time.

use super::Bench;
use crate::bench::print_row;
use crate::tools::suite_path;
use crate::vliw::{self, Behaviour, Program};
use anyhow::{Context, Result};
use fastrand::Rng;
use std::fs;
use std::path::Path;
use std::time::Instant;

const BLOCK_OPERATIONS: usize = 10_000;
/// The values that the block keeps alive.
const LANES: usize = 24;

struct Timed {
    build: f64,
    simulation: f64,
    operations: u64,
}

fn time(program: &Program, machine: &str, native: &Behaviour, assembly: &Path) -> Result<Timed> {
    let start = Instant::now();
    program.build(machine, assembly)?;
    let built = Instant::now();
    let run = vliw::simulate(assembly)?;
    let simulation = built.elapsed().as_secs_f64();
    run.behaviour.compare_with(native)?;
    Ok(Timed {
        build: (built - start).as_secs_f64(),
        simulation,
        operations: run.operations,
    })
}

pub fn report(bench: &Bench) -> Result<()> {
    let [source, assembly] = ["block.c", "timed.vliw"].map(|name| bench.folder.join(name));
    fs::write(&source, huge_block())?;
    let block = Program::new(&source).with_flags(bench.flags);
    let native = block.run_natively()?;

    println!("Seconds to build a block of {BLOCK_OPERATIONS} operations and each program;");
    println!("millions of operations simulated in a second, counting the simulator's start");
    print_row(
        "",
        ["block", "its length", "mean build", "slowest", "simulated"],
    );
    for machine in vliw::built_in() {
        let huge = time(&block, machine, &native, &assembly)
            .with_context(|| format!("the block on {machine}"))?;
        let length = longest_block(&fs::read_to_string(&assembly)?);
        let programs = bench.subjects.iter().map(|it| {
            time(&it.program, machine, &it.native, &assembly)
                .with_context(|| format!("{} on {machine}", it.name))
        });
        let programs = programs.collect::<Result<Vec<_>>>()?;
        let builds = programs.iter().map(|it| it.build);
        let operations = programs.iter().map(|it| it.operations).sum::<u64>();
        let simulation = programs.iter().map(|it| it.simulation).sum::<f64>();
        let cells = [
            format!("{:.2}", huge.build),
            length.to_string(),
            format!("{:.2}", builds.clone().sum::<f64>() / programs.len() as f64),
            format!("{:.2}", builds.fold(0.0, f64::max)),
            format!("{:.0}", operations as f64 / simulation / 1e6),
        ];
        print_row(machine, cells);
    }
    Ok(())
}

/// A program with one long run of loads, arithmetic and stores that the optimiser cannot shorten.
fn huge_block() -> String {
    let mut rng = Rng::with_seed(0);
    let mut lines = Vec::from_iter((0..LANES).map(|it| format!("uint32_t v{it} = in[{it}];")));
    let (mut operations, mut loads, mut stores) = (2 * LANES, LANES, 0);
    // No lane has one operator twice in a row, which could be reassociated.
    let mut turns = [0; LANES];
    while operations < BLOCK_OPERATIONS {
        let lane = rng.usize(..LANES);
        let operator = ["+", "^", "-", "*", "+", "^"][turns[lane] % 6];
        turns[lane] += 1;
        let mut operand = format!("v{}", (lane + rng.usize(1..4)) % LANES);
        if rng.u8(..4) == 0 {
            operand = format!("in[{loads}]");
            (loads, operations) = (loads + 1, operations + 1);
        }
        lines.push(format!("v{lane} {operator}= {operand};"));
        operations += 1;
        if rng.u8(..8) == 0 {
            lines.push(format!("out[{stores}] = v{lane};"));
            (stores, operations) = (stores + 1, operations + 1);
        }
    }
    lines.extend((0..LANES).map(|it| format!("out[{}] = v{it};", stores + it)));
    format!(
        "#include \"{common}\"\n\
         uint32_t in[{loads}], out[{results}];\n\
         NOINLINE void block(void) {{\n{body}\n}}\n\
         int main(void) {{\n\
         for (int i = 0; i < {loads}; i++) in[i] = random16() * 40503u;\n\
         block();\n\
         for (int i = 0; i < {results}; i++) check(out[i]);\n\
         print_checksum();\n\
         }}\n",
        common = suite_path("dsp/common.h").display(),
        results = stores + LANES,
        body = lines.join("\n"),
    )
}

/// The most operations between two labels, transfers and spill code among them.
fn longest_block(assembly: &str) -> usize {
    let code = assembly
        .lines()
        .map(|it| it.split(';').next().unwrap_or(it).trim());
    let code = Vec::from_iter(code);
    let blocks = code.split(|it| it.ends_with(':'));
    let operations = |lines: &[&str]| lines.iter().map(|it| it.matches(": ").count()).sum();
    blocks.map(operations).max().unwrap_or(0)
}

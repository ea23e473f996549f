//! csmith's programs compute the same under Takt as under avr-gcc, at every level and with phases in random order.
//!
//! `TAKT_TEST_SEEDS=FIRST..END` chooses other programs.

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use rayon::prelude::*;
use std::path::Path;
use std::process::Command;
use takt_simulator::{Request, Target};
use takt_test_suite::build::{Build, Compiler, Level};
use takt_test_suite::{explain, seeds, tools};

const IR_PHASES: [&str; 11] = [
    "split", "step", "count", "narrow", "divide", "multiply", "shift", "thread", "branch",
    "floats", "tables",
];
/// Some programs never end.
const MOST_INSTRUCTIONS: u64 = 1_000_000;

fn generate(seed: u64, is_small: bool, folder: &Path) -> Result<String> {
    std::fs::write(
        folder.join("platform.info"),
        "integer size = 2\npointer size = 2\n",
    )?;
    let mut csmith = Command::new("csmith");
    csmith
        .current_dir(folder)
        .args(["--seed", &seed.to_string(), "--no-argc", "--quiet"]);
    csmith.args([
        "--max-array-dim",
        "2",
        "--max-array-len-per-dim",
        "5",
        "--max-block-depth",
        "4",
        "--max-funcs",
    ]);
    csmith.args(if is_small {
        &["2", "--no-math64"][..]
    } else {
        &["5"]
    });
    tools::run(&mut csmith)
}

fn random_recipe(rng: &mut Rng) -> String {
    let machine = Vec::from_iter(takt_avr::ordinary::PHASES.iter().map(|it| it.0));
    let mut draw = |names: &[&'static str]| {
        Vec::from_iter((0..rng.usize(..2 * names.len())).map(|_| names[rng.usize(..names.len())]))
    };
    let (ir, machine) = (draw(&IR_PHASES), draw(&machine));
    let settings = format!("avr-phases = {ir:?}\nmachine-phases = {machine:?}\n");
    format!(
        "version = 1\n[function.main]\n{settings}[function.func_1]\ncalls = \"keep\"\n{settings}"
    )
}

/// With the bytes of stack.
fn checksum(build: &Build, limit: u64, folder: &Path) -> Result<(Vec<u8>, u64)> {
    let mut simulator = build.load(folder)?;
    let outcome = simulator.run(&Request {
        instruction_limit: limit,
        ..Request::new("main", &[])
    })?;
    Ok((simulator.read("checksum")?, outcome.calls[0].stack_bytes))
}

/// csmith's guards allow shifts by up to 31, which are undefined on an `int` of 16 bits.
fn shifts_too_far(mut build: Build, folder: &Path) -> bool {
    build.level = Level::NONE;
    build.flags.truncate(3);
    let ends = checksum(&build, 20 * MOST_INSTRUCTIONS, folder).is_ok();
    build
        .flags
        .extend(["-fsanitize=shift-exponent", "-fsanitize-trap=all"].map(String::from));
    ends && build.load(folder).is_ok() && checksum(&build, 20 * MOST_INSTRUCTIONS, folder).is_err()
}

/// False for a program that is undefined, or too long or too large under avr-gcc.
fn check(seed: u64) -> Result<bool> {
    let (folder, mut rng) = (tempfile::tempdir()?, Rng::with_seed(seed));
    let (folder, is_small) = (folder.path(), rng.u8(..3) == 0);
    let (target, most_stack) = if is_small {
        (Target::Atmega328p, 300)
    } else {
        (Target::Atmega1284p, 4000)
    };
    let source = folder.join("random.c");
    std::fs::write(&source, generate(seed, is_small, folder)?)?;
    let mut build = Build::new(Compiler::Gcc, target, Level::SIZE, &source);
    let include = format!("-I{}", tools::suite_path("support/csmith").display());
    build.flags = vec!["-w".into(), include, "-idirafter/usr/include/csmith".into()];
    let Some((expected, _)) = checksum(&build, MOST_INSTRUCTIONS, folder)
        .ok()
        .filter(|it| it.1 < most_stack)
    else {
        return Ok(false);
    };

    build.compiler = Compiler::Driver;
    build.level = if rng.bool() {
        Level::SIZE
    } else {
        Level::ALL[rng.usize(1..Level::ALL.len())]
    };
    match rng.u8(..4) {
        0 => build.flags.push("-flto".into()),
        1 => {
            std::fs::write(folder.join("recipe.toml"), random_recipe(&mut rng))?;
            build
                .flags
                .push(format!("-ftakt-recipe={}/recipe.toml", folder.display()));
        }
        2 => build.flags.push("-mcall-prologues".into()),
        _ => {}
    }
    let described = || format!("{target} {} {}", build.level, build.flags[3..].join(" "));
    let (actual, _) = checksum(&build, 20 * MOST_INSTRUCTIONS, folder).with_context(described)?;
    if actual != expected {
        let description = described();
        ensure!(
            shifts_too_far(build, folder),
            "{description}: the checksum differs"
        );
        return Ok(false);
    }
    Ok(true)
}

#[test]
fn programs_compute_the_same() {
    let outcomes: Vec<_> = seeds(0..16)
        .into_par_iter()
        .map(|seed| (seed, check(seed)))
        .collect();
    let failed = outcomes
        .iter()
        .filter_map(|(seed, it)| Some(format!("seed {seed}: {}", explain(it.as_ref().err()?))));
    let (failed, compared) = (
        Vec::from_iter(failed),
        outcomes
            .iter()
            .filter(|it| matches!(it.1, Ok(true)))
            .count(),
    );
    println!("{compared} of {} programs were compared", outcomes.len());
    assert!(failed.is_empty(), "{}", failed.join("\n"));
    assert!(2 * compared > outcomes.len());
}

//! Tests Takt from outside: it runs the built programs and takes every figure from a simulator.
//!
//! docs/testing.md describes the case files and the commands.

pub mod bench;
pub mod bounds;
pub mod build;
pub mod case;
pub mod compare;
pub mod examples;
pub mod fuzz;
pub mod generator;
pub mod grammar;
pub mod hosted;
pub mod inputs;
pub mod timed;
pub mod tools;
pub mod vliw;

use std::ops::Range;
use std::process::ExitCode;

/// Ends one of the suite's programs, printing any error with its causes.
pub fn exit_status(result: anyhow::Result<()>) -> ExitCode {
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {}", explain(&error));
            ExitCode::FAILURE
        }
    }
}

/// An error and its causes, one to a line.
pub fn explain(error: &anyhow::Error) -> String {
    let lines: Vec<_> = error.chain().map(ToString::to_string).collect();
    lines.join("\n")
}

/// The seeds of a quick run, or those that `TAKT_TEST_SEEDS=FROM..TO` asks for.
pub fn seeds(quick: Range<u64>) -> Range<u64> {
    let Ok(asked) = std::env::var("TAKT_TEST_SEEDS") else {
        return quick;
    };
    let (from, to) = asked.split_once("..").expect("TAKT_TEST_SEEDS is FROM..TO");
    let [from, to] = [from, to].map(|seed| seed.parse::<u64>().expect("a seed is a number"));
    from..to
}

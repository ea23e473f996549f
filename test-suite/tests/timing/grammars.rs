//! Many small random functions in one program, each of which must stay within its bounds.
//!
//! Those in assembly run random instructions, then branch on flags and on single bits of the results.
//! They have few branches, so a path that the analysis wrongly rules out shows in their time. Those in
//! C have loops that are too long to unroll, or callees that are too long to follow.

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use std::collections::HashMap;
use takt_simulator::{Request, Target};
use takt_test_suite::bounds::{self, Bounds};
use takt_test_suite::build::{Build, Compiler, Level};
use takt_test_suite::grammar::Grammar;
use takt_test_suite::{compare, inputs, seeds};

/// `main` calls each case by way of `through`, so that one run measures them all.
const THROUGH_CYCLES: u64 = 3;

struct Cases<'a> {
    grammar: Grammar<'a>,
    file: &'a str,
    count: usize,
    runs: usize,
    /// The share of them whose bound some run must reach, lest an analysis pass by saying nothing.
    exact_percent: usize,
}

fn instructions(target: Target, grammar: &str) -> Result<()> {
    let cases = Cases {
        grammar: Grammar::parse(&[include_str!("grammars/assembly.txt"), grammar]),
        file: "cases.s",
        count: 400,
        runs: 60,
        exact_percent: 80,
    };
    seeds(0..2).try_for_each(|seed| cases.check(seed, Compiler::Clang, target, Level::NONE))
}

#[test]
fn avr_instructions() -> Result<()> {
    instructions(Target::Atmega1284p, include_str!("grammars/avr.txt"))
}

#[test]
fn thumb_instructions() -> Result<()> {
    instructions(Target::Thumbv6m, include_str!("grammars/thumb.txt"))
}

#[test]
fn loops() -> Result<()> {
    functions_in_c(include_str!("grammars/loops.txt"))
}

#[test]
fn calls() -> Result<()> {
    functions_in_c(include_str!("grammars/calls.txt"))
}

#[test]
fn floats() -> Result<()> {
    let cases = Cases {
        grammar: Grammar::parse(&[
            include_str!("grammars/c.txt"),
            include_str!("grammars/floats.txt"),
        ]),
        file: "cases.c",
        count: 40,
        runs: 100,
        exact_percent: 0,
    };
    seeds(0..2).try_for_each(|seed| {
        let compiler = [Compiler::Gcc, Compiler::Driver][seed as usize % 2];
        let target = [Target::Atmega1284p, Target::Atmega2560][seed as usize / 2 % 2];
        cases.check(
            seed,
            compiler,
            target,
            Level::ALL[(seed as usize / 4 + 4) % 6],
        )
    })
}

fn functions_in_c(grammar: &str) -> Result<()> {
    let cases = Cases {
        grammar: Grammar::parse(&[include_str!("grammars/c.txt"), grammar]),
        file: "cases.c",
        count: 60,
        runs: 12,
        exact_percent: 5,
    };
    seeds(4..8).try_for_each(|seed| {
        let target = [Target::Atmega1284p, Target::Thumbv6m][seed as usize % 2];
        let compiler = [Compiler::Gcc, Compiler::Driver][seed as usize / 2 % 2];
        cases.check(seed, compiler, target, Level::ALL[seed as usize / 4 % 6])
    })
}

impl Cases<'_> {
    fn check(&self, seed: u64, compiler: Compiler, target: Target, level: Level) -> Result<()> {
        let mut rng = Rng::with_seed(seed);
        let mut expand = |rule, index: usize| {
            let text = self.grammar.expand(rule, &mut rng) + "\n";
            // C needs the characters that a grammar keeps for itself.
            let text = text.replace('$', ";").replace('«', "<").replace('»', ">");
            text.replace("CASE", &format!("case{index}"))
        };
        let cases = Vec::from_iter((0..self.count).map(|index| expand("function", index)));
        let calls = String::from_iter((0..self.count).map(|index| expand("call", index)));
        let text = [
            expand("head", 0),
            cases.concat(),
            expand("main", 0),
            calls,
            expand("tail", 0),
        ];

        let folder = tempfile::tempdir()?;
        let source = folder.path().join(self.file);
        std::fs::write(&source, text.concat())?;
        let mut build = Build::new(compiler, target, level, &source);
        build.flags = ["-w", "-fwrapv"].map(String::from).into();
        let mut simulator = build.load(folder.path())?;
        let all = Bounds::all(target, &build.elf_in(folder.path()))?;
        let all = HashMap::<_, _>::from_iter(all.iter().map(|it| (&*it.function, it)));

        let mut is_reached = vec![false; self.count];
        for _ in 0..self.runs {
            let inputs = inputs::random(simulator.program(), &mut rng);
            let request = Request {
                detail: bounds::detail(target),
                junk: rng.u8(..),
                ..Request::new("through", &inputs)
            };
            let calls = compare::run(&mut simulator, &request)?.calls;
            ensure!(calls.len() == self.count, "some cases did not run");
            for (index, call) in calls.iter().enumerate() {
                // A compiler may have merged it with its twin.
                let Some(bounds) = all.get(&*format!("case{index}")) else {
                    continue;
                };
                let cycles = bounds::cycles(call, simulator.program()) - THROUGH_CYCLES;
                bounds.check(cycles, call.stack_bytes).with_context(|| {
                    let inputs = inputs::describe(&inputs);
                    format!(
                        "seed {seed}, {compiler:?} {target} {level}, {inputs}:\n{}",
                        cases[index]
                    )
                })?;
                is_reached[index] |= cycles == bounds.worst();
            }
        }
        let exact = is_reached.iter().filter(|it| **it).count();
        ensure!(
            100 * exact >= self.exact_percent * self.count,
            "seed {seed}: only {exact} of {} bounds are reached",
            self.count
        );
        Ok(())
    }
}

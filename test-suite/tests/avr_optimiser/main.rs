//! Random AVR functions give the same results in simavr before and after `takt_avr::optimise`, and
//! after the phases for ordinary code in any order.
//!
//! `TAKT_TEST_SEEDS=FIRST..END` chooses other functions.

mod endings;
mod generator;
mod ordinary;

use std::fmt::Write;

use anyhow::{Result, bail};
use cranelift_entity::EntityRef;
use generator::{PAGE, Program};
use takt_avr::code::{Action, Function, Step};
use takt_avr::ordinary::PHASES;
use takt_avr::{Instruction, Reg};
use takt_simulator::{Input, Request, Target};
use takt_test_suite::build::{Build, Compiler, Level};

/// As many as fit in the flash memory together.
const BATCH: usize = 100;
const INPUTS: usize = 12;

/// 32 bytes of memory, then the registers, the flags and the spill slots.
const STATE_BYTES: usize = 72;

/// Runs each pair of functions from the same state, and gives the number of the first that differs.
const HARNESS: &str = "
#include <string.h>
#define STATE ((char *)(PAGE * 256))
char in_state[STATE_BYTES], expected[STATE_BYTES];
extern void (*const functions[])(void);
int main(void) {
  for (int i = 0; functions[i]; i++) {
    memcpy(STATE, in_state, STATE_BYTES);
    functions[i]();
    if (i % 2 && memcmp(expected, STATE, 64))
      return i / 2;
    memcpy(expected, STATE, STATE_BYTES);
  }
  return -1;
}";

fn lines_of(step: &Step, program: &Program) -> impl Iterator<Item = String> + use<> {
    let action = match (&step.action, step.action.instruction()) {
        (
            Action::Instruction {
                symbol: Some(symbol),
                ..
            },
            Some(Instruction::Immediate { op, d, .. }),
        ) => Instruction::immediate(op, d, 0x35 + symbol.0 as u8).to_string(),
        (_, Some(instruction)) => instruction.to_string(),
        (_, None) => program.texts[step.origin.0 as usize].clone(),
    };
    step.skip
        .map(|test| Instruction::Skip(test).to_string())
        .into_iter()
        .chain([action])
}

fn body(function: &Function, program: &Program) -> String {
    let mut lines = Vec::new();
    for (block, steps) in function.blocks.iter() {
        lines.push(format!("{}:", block.index()));
        lines.extend(steps.iter().flat_map(|it| lines_of(it, program)));
    }
    lines.join("\n")
}

/// The assembly of the result, and its steps. Every third seed is treated as ordinary code.
fn optimised(seed: u64, program: &Program) -> (String, usize) {
    if seed.is_multiple_of(3) {
        let mut rng = fastrand::Rng::with_seed(seed);
        let phases = Vec::from_iter((0..30).map(|_| PHASES[rng.usize(..PHASES.len())].0));
        return ordinary::improved(program, &phases.join(","));
    }
    let mut function = program.function.clone();
    takt_avr::optimise(&mut function);
    if seed.is_multiple_of(2) && takt_avr::empty_frame(&mut function) {
        takt_avr::optimise(&mut function);
    }
    (body(&function, program), function.steps().count())
}

/// Calls the body with every register and flag taken from the state, and stores its results there.
fn wrapped(name: &str, body: &str, program: &Program) -> String {
    let place = |reg: &Reg| format!("{PAGE} * 256 + 32 + {}", reg.index());
    let results: String = program
        .results
        .iter()
        .map(|reg| format!("sts {}, {reg}\n", place(reg)))
        .collect();
    format!(
        "{name}: save\ncall load\nrcall {name}_body\n{results}jmp restore\n{name}_body:\n{body}\n"
    )
}

fn assembly(programs: &[(Program, String)]) -> Result<String> {
    let mut text = format!(
        ".macro save\n.irp r, 2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,28,29\npush r\\r\n.endr\n.endm
         restore:\n.irp r, 29,28,17,16,15,14,13,12,11,10,9,8,7,6,5,4,3,2\npop r\\r\n.endr\nret
         load: lds r16, {PAGE} * 256 + 64\nandi r16, 0x7f\nout 63, r16\n"
    );
    for reg in Reg::all().filter(|&reg| reg != Reg::R1) {
        writeln!(text, "lds {reg}, {PAGE} * 256 + 32 + {}", reg.index())?;
    }
    writeln!(text, "ldi r28, 64\nldi r29, {PAGE}\nret")?;
    let mut table = String::from(".data\n.globl functions, __do_copy_data\nfunctions:\n");
    for (index, (program, optimised)) in programs.iter().enumerate() {
        text += &wrapped(
            &format!("before{index}"),
            &body(&program.function, program),
            program,
        );
        text += &wrapped(&format!("after{index}"), optimised, program);
        writeln!(table, ".short pm(before{index}), pm(after{index})")?;
    }
    Ok(text + &table + ".short 0\n")
}

#[test]
fn optimised_functions_compute_the_same() -> Result<()> {
    let seeds = Vec::from_iter(takt_test_suite::seeds(0..3000));

    let folder = tempfile::tempdir()?;
    let (harness, functions) = (
        folder.path().join("harness.c"),
        folder.path().join("functions.s"),
    );
    std::fs::write(&harness, HARNESS)?;
    let mut build = Build::new(Compiler::Gcc, Target::Atmega1284p, Level::SIZE, &harness);
    build.sources.push(functions.clone());
    build.flags = vec![
        format!("-DPAGE={PAGE}"),
        format!("-DSTATE_BYTES={STATE_BYTES}"),
    ];

    let (mut steps_before, mut steps_after) = (0, 0);
    for batch in seeds.chunks(BATCH) {
        let programs = batch.iter().map(|&seed| {
            let program = generator::generate(seed);
            let (optimised, steps) = optimised(seed, &program);
            steps_before += program.function.steps().count();
            steps_after += steps;
            (program, optimised)
        });
        let programs: Vec<_> = programs.collect();
        std::fs::write(&functions, assembly(&programs)?)?;
        let mut simulator = build.load(folder.path())?;
        let mut rng = fastrand::Rng::with_seed(batch[0]);
        for _ in 0..INPUTS {
            let bytes =
                (0..STATE_BYTES).map(|_| [0, 1, 0xff, rng.u8(..), rng.u8(..)][rng.usize(..5)]);
            let inputs = [Input {
                name: "in_state".to_owned(),
                bytes: bytes.collect(),
            }];
            let outcome = simulator.run(&Request::new("load", &inputs))?;
            if let Ok(index) = usize::try_from(outcome.result) {
                let (program, after) = &programs[index];
                let before = body(&program.function, program);
                bail!(
                    "seed {}: {:?} or memory differ between\n{before}\n\nand\n{after}",
                    batch[index],
                    program.results
                );
            }
        }
    }
    assert!(
        5 * steps_after < 4 * steps_before,
        "{steps_before} steps became {steps_after}"
    );
    Ok(())
}

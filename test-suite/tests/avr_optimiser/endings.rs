//! The rules for the test that ends a block, on every value of the word that is tested.

use std::fmt::Write;

use anyhow::{Result, ensure};
use cranelift_entity::EntityRef;
use takt_avr::code::{Action, Function, Machine, Origin, Step};
use takt_avr::ordinary::Ordinary;
use takt_avr::{Flag, Locations, Reg};
use takt_flow::{Graph, Node};
use takt_simulator::{Request, Target};
use takt_test_suite::build::{Build, Compiler, Level};

use crate::generator::Program;
use crate::{body, ordinary};

/// Gives the number of the first pair of functions that differs for some r25:r24, or -1.
const HARNESS: &str = "
.macro compare number, before, after, high
  ldi r28, 0
  ldi r29, \\high
0: movw r24, r28
  rcall \\before
  movw r16, r22
  movw r24, r28
  rcall \\after
  cp r16, r22
  cpc r17, r23
  ldi r24, lo8(\\number)
  ldi r25, hi8(\\number)
  breq 1f
  ret
1: adiw r28, 1
  brne 0b
.endm
.globl main
main:
";

/// Each with whether r25 matters.
fn tests() -> Vec<(String, bool)> {
    let mut tests = Vec::new();
    for (low, high) in [0, 1, 0xff]
        .into_iter()
        .flat_map(|low| [0, 0x80].map(|high| (low, high)))
    {
        let chain = format!("ldi r18, {high}\ncpi r24, {low}\ncpc r25, r18");
        tests.extend([0, 0x80].map(|known| (format!("ldi r25, {known}\n{chain}"), false)));
        tests.push((chain, true));
    }
    tests.extend((0..8).map(|bit| (format!("andi r24, {}", 1 << bit), false)));
    tests.extend(
        [
            "and r24, r24",
            "cpi r24, 0",
            "dec r24\nsubi r19, 1\ncpi r24, 0",
        ]
        .map(|it| (it.into(), false)),
    );
    tests.push((
        "subi r24, 1\nsbci r25, 0\ninc r19\ncpi r24, 0\ncpc r25, r1".into(),
        true,
    ));
    tests
}

/// Leaves in r22 whether the flag was set. With `keeps_word`, r23 depends on what was tested.
fn program(test: &str, flag: Flag, keeps_word: bool) -> Program {
    let step = |action, origin| Step {
        skip: None,
        action,
        origin: Origin(origin),
    };
    let steps = |text: &str| {
        Vec::from_iter(text.lines().map(|it| {
            step(
                it.parse::<takt_avr::Instruction>()
                    .expect("it is one")
                    .into(),
                0,
            )
        }))
    };
    let results = [22, 23, 1].map(|it| Reg::new(it).expect("it is one"));
    let mut blocks = [
        &*format!("ldi r22, 0\n{test}"),
        "ldi r22, 1",
        if keeps_word {
            "mov r23, r24\neor r23, r25"
        } else {
            "ldi r23, 0"
        },
    ]
    .map(steps);
    blocks[0].push(step(Action::Exit(flag.into()), 1));
    blocks[2].push(step(Action::Exit(results.into_iter().collect()), 2));
    let free = Locations::from_iter(Reg::all().filter(|it| (18..28).contains(&it.index())));
    let function = Function {
        graph: Graph::new(
            [vec![1, 2], vec![2], vec![]].map(|all| all.into_iter().map(Node::new).collect()),
        ),
        blocks: (0..).map(Node::new).zip(blocks).collect(),
        machine: Machine {
            zero: Reg::R1,
            free,
            savable: Locations::NONE,
            has_movw: true,
            has_adiw: true,
        },
    };
    let texts = vec![
        String::new(),
        format!("brbc {}, 2f", flag.index()),
        "ret".into(),
    ];
    Program {
        function,
        texts,
        results: results.into(),
    }
}

#[test]
fn shorter_tests_decide_the_same() -> Result<()> {
    let (mut text, mut pairs) = (String::from(HARNESS), Vec::new());
    let mut shortened = 0;
    for (test, has_high_byte) in tests() {
        for (flag, keeps_word) in [Flag::Z, Flag::C, Flag::S, Flag::N]
            .into_iter()
            .flat_map(|it| [(it, false), (it, true)])
        {
            // `andi` and `and` leave the carry as the harness has it.
            if flag == Flag::C && test.starts_with("and") {
                continue;
            }
            let program = program(&test, flag, keeps_word);
            let (after, steps) = ordinary::improved(&program, Ordinary::usual_phases(true));
            shortened += usize::from(steps < program.function.steps().count());
            let (number, before) = (pairs.len(), body(&program.function, &program));
            let first_high = if has_high_byte { 0 } else { 0xff };
            writeln!(
                text,
                "rjmp go{number}\nbefore{number}:\n{before}\nafter{number}:\n{after}"
            )?;
            writeln!(
                text,
                "go{number}: compare {number}, before{number}, after{number}, {first_high}"
            )?;
            pairs.push([before, after]);
        }
    }
    let folder = tempfile::tempdir()?;
    let source = folder.path().join("endings.s");
    std::fs::write(&source, text + "ldi r24, -1\nldi r25, -1\nret\n")?;
    let mut simulator =
        Build::new(Compiler::Gcc, Target::Atmega1284p, Level::SIZE, &source).load(folder.path())?;
    let outcome = simulator.run(&Request {
        instruction_limit: 500_000_000,
        ..Request::new("before0", &[])
    })?;
    if let Some([before, after]) = usize::try_from(outcome.result).ok().map(|it| &pairs[it]) {
        anyhow::bail!("these differ:\n{before}\n\nand\n{after}");
    }
    ensure!(
        2 * shortened > pairs.len(),
        "only {shortened} of {} are shorter",
        pairs.len()
    );
    Ok(())
}

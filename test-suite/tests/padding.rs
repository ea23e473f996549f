//! Runs the delays of `takt_avr::padding` in simavr.

use std::fmt::Write;

use takt_avr::{Core, Device, Flag, Locations, Reg, padding};
use takt_simulator::{Request, Target};
use takt_test_suite::build::{Build, Compiler, Level};

const DEVICE: Device = Device {
    core: Core::Classic,
    wide_pc: false,
};

/// Sets what the delay must keep, and then gives zero if it did.
const BEFORE: &str = "ldi r30, 0x5a\nldi r31, 0xa5\nldi r24, 0x2a\nout 0x3f, r24";
const AFTER: &str = "in r24, 0x3f\nsubi r24, 0x2a\nsubi r30, 0x5a\nsubi r31, 0xa5\nor r30, r31";

#[test]
fn delays_take_their_cycles_and_keep_what_is_live() -> anyhow::Result<()> {
    let long = [767, 768, 769, 771, 1536, 1540, 5000, 262_145, 300_000];
    let lengths = Vec::from_iter((0..40).chain(long));
    let spare: Locations = Reg::all().skip(18).take(2).collect();
    for dead in [Locations::NONE, spare, spare | (Locations::FLAGS - Flag::I)] {
        let mut text = String::from(".global main\n.type main,@function\nmain: clr r22\n");
        let mut routines = String::from(".type probe,@function\nprobe: ijmp\n");
        for &cycles in &lengths {
            let code = padding::delay(cycles, dead, Locations::NONE, DEVICE);
            assert!(
                code.len() <= 32,
                "{cycles} cycles take {} words",
                code.len()
            );
            let flags = if dead.contains(Flag::Z) {
                "nop"
            } else {
                "or r22, r24"
            };
            let delay = padding::assembly(&code);
            writeln!(
                text,
                "ldi r30, pm_lo8(d{cycles})\nldi r31, pm_hi8(d{cycles})\ncall probe"
            )?;
            writeln!(
                routines,
                "d{cycles}: {BEFORE}\n{delay}\n{AFTER}\nor r22, r30\n{flags}\nret"
            )?;
        }
        let folder = tempfile::tempdir()?;
        let source = folder.path().join("delays.s");
        std::fs::write(&source, text + "mov r24, r22\nclr r25\nret\n" + &routines)?;
        let build = Build::new(Compiler::Clang, Target::Atmega328p, Level::SIZE, &source);
        let outcome = build
            .load(folder.path())?
            .run(&Request::new("probe", &[]))?;
        assert_eq!(outcome.result, 0, "something live changed");
        let taken = outcome
            .calls
            .iter()
            .map(|it| it.cost() - outcome.calls[0].cost());
        assert_eq!(
            Vec::from_iter(taken),
            Vec::from_iter(lengths.iter().map(|&it| u64::from(it)))
        );
    }
    Ok(())
}

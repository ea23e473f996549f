//! What `TIMED:` accepts and refuses, with assembly of known timing in place of Takt's build.

use anyhow::Result;
use takt_simulator::Target;
use takt_test_suite::build::{Build, Compiler, Level};
use takt_test_suite::explain;
use takt_test_suite::timed::{self, Observed};

const PROGRAM: &str = r#"
#include <avr/io.h>
#include <takt.h>
TAKT_TIMED static void pulses(void) {
#ifdef TAKT_REPORTS
  takt_after(99); PORTB = 0;
  takt_after(3); PORTB |= 1;
  takt_within(1, 2); (void)PINB;
  for (int i = 0; i < 4; i++) { takt_after_ratio(3, 2); PORTB = 0; }
#else
  __asm__ volatile(CODE);
#endif
}
int main(void) { pulses(); pulses(); return 0; }
"#;
const RIGHT: &str = "in 0,63; cli; out 5,1; nop; sbi 5,0; sbic 3,0; nop; \
                     out 5,1; out 5,1; nop; out 5,1; out 5,1; out 63,0";

fn check(code: &str) -> Result<usize> {
    let (folder, target) = (tempfile::tempdir()?, Target::Atmega328p);
    let source = folder.path().join("pulses.c");
    std::fs::write(&source, PROGRAM)?;
    let load = |flag: String| -> Result<_> {
        let mut build = Build::new(Compiler::Clang, target, Level::SIZE, &source);
        build.flags.push(flag);
        Ok(Observed::new(target, build.load_board(folder.path())?))
    };
    let code = format!("-DCODE=\"{}\"", code.replace(';', "\\n"));
    timed::compare(&mut load(timed::REPORTS.into())?, &mut load(code)?, 4)
}

#[test]
fn accepts_exact_code() {
    assert_eq!(check(RIGHT).unwrap(), 4 * 2 * 6);
}

#[test]
fn refuses_each_kind_of_fault() {
    for (right, wrong, message) in [
        ("nop; sbi", "sbi", "has 2 cycles"),
        ("sbic", "nop; nop; sbic", "has 3 cycles"),
        ("1; out 5,1; nop", "1; nop; out 5,1; nop", "drifted"),
        ("cli; out 5,1; nop", "out 5,1; cli", "interrupts are on"),
        ("; out 63,0", "", "not restored"),
        ("sbi 5,0", "sbi 5,1", "access 1 is"),
    ] {
        let error = explain(&check(&RIGHT.replace(right, wrong)).unwrap_err());
        assert!(error.contains(message), "{error}");
    }
}

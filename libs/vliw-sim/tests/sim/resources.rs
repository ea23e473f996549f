//! What one bundle may take.

use takt_vliw_machine::Machine;
use takt_vliw_sim::{ErrorKind, Program};

use crate::{assembly, fails, status};

/// It is never run.
#[track_caller]
fn refused(bundle: &str, expected: &str) {
    fails(
        &format!("A: exit 0\n{bundle}"),
        ErrorKind::Violation,
        2,
        expected,
    );
}

#[track_caller]
fn accepted(bundle: &str) {
    assert_eq!(status(&format!("A: exit 0\n{bundle}")), 0);
}

/// The last operation is one too many.
#[track_caller]
fn overuses(bundle: &str, resource: &str) {
    accepted(bundle.rsplit_once('|').unwrap().0);
    refused(bundle, &format!("too many {resource}"));
}

#[test]
fn units() {
    overuses(
        "A: mv r1, 1 | A: mul r2, r1, r1 | A: div r3, r1, 2 | A: mv r4, 0",
        "INT units in `A`: the most is 3",
    );
    overuses(
        "A: lw r1, (sp) | A: spill r1, (sp) | A: sb r1, (sp)",
        "MEM units in `A`",
    );
    overuses(
        "C: fadd.s r1, r1, r1 | C: fsqrt.d r2, r1",
        "FLOAT units in `C`",
    );
    overuses("A: putc 1 | A: j start | A: exit 0", "BRANCH units in `A`");
    refused("B: fadd.s r1, r1, r1", "no FLOAT units in `B`");
    refused("B: j start", "no BRANCH units in `B`");
    refused("C: add r1, r1, 1", "no INT units in `C`");
}

#[test]
fn issue_slots() {
    overuses(
        "B: mv r1, 1 | B: (r0) mv r2, 1 | B: lw r3, (sp)",
        "issue slots in `B`",
    );
    overuses(
        "C: mv r1, 1 | C: mv r2, 1 | C: mv r3, 1",
        "issue slots in `C`",
    );
}

#[test]
fn a_transfer_takes_a_move_unit_or_else_a_slot() {
    overuses(
        "B: mv r1, 1 | B: mv r2, 1 | B: bus A.r1, r1 | B: bus A.r2, r1",
        "move units in `B`",
    );
    overuses(
        "A: mv r1, 1 | A: mv r2, 1 | A: mv r3, 1 | A: bus B.r1, r1 | A: link B.r2, r1",
        "issue slots in `A`",
    );
}

#[test]
fn buses_and_links() {
    overuses(
        "A: bus B.r1, r1 | B: bus C.r1, r1 | C: bus A.r1, r1",
        "buses",
    );
    overuses(
        "A: link B.r1, r1 | A: link B.r2, r1",
        "link ports from `A` to `B`",
    );
    refused("B: link A.r1, r1", "needs a link path from `B` to `A`");
    refused("A: bus r1, r2", "must write a register of another cluster");
    refused("A: bus sp, r2", "must write a register of another cluster");
    refused(
        "B: bus C.r1, A.r1",
        "must issue in the cluster of its source",
    );
}

#[test]
fn extended_reads() {
    for bundle in [
        "A: add r1, r1, B.r1",
        "A: lw r1, 4(B.r1)",
        "A: sw B.r1, (r1)",
        "A: (B.r1) mv r1, 1",
        "A: j B.r1",
    ] {
        refused(bundle, "needs a read path from `B` to `A`");
    }
    accepted("B: add r1, A.r1, A.r1 | B: (A.r1) lw r2, (A.r1) | C: mv r1, A.r2");
    accepted("B: add B.r1, B.r2, sp | C: mv sp, zero");
    overuses(
        "B: mv r1, A.r1 | B: mv r2, A.r2",
        "read ports from `A` to `B`",
    );
    refused("B: (A.r1) mv r1, A.r2", "too many read ports");
}

#[test]
fn extended_writes() {
    overuses(
        "A: link B.r3, r1 | A: mv B.r1, 1 | A: lw B.r2, (sp)",
        "write ports from `A` to `B`",
    );
    refused("A: mv C.r1, 1", "needs a write path from `A` to `C`");
}

#[test]
fn registers() {
    accepted("A: mv B.r7, r15");
    refused(
        "A: mv r16, 1",
        "no register `r16`: cluster `A` has r0 to r15",
    );
    refused("A: mv B.r8, 1", "cluster `B` has r0 to r7");
    refused("A: mv r1, r99999999999", "no register");
    refused("D: mv r1, 1", "no cluster `D`: the machine has A, B, C");
    refused("A: mv zero, 1", "cannot write `zero`");
    refused(
        "A: (r2) mv r1, 1 | A: (!r2) mv r1, 2",
        "writes `A.r1` twice",
    );
    refused("A: bus B.r1, r1 | B: mv r1, 2", "writes `B.r1` twice");
    refused("A: mv sp, 1 | B: mv sp, 2", "writes `sp` twice");
}

#[test]
fn one_immediate() {
    accepted("A: sw 7, 0(r1) | A: sw zero, start+4(r1) | A: beq r1, 64, start");
    for bundle in [
        "A: add r1, 1, start",
        "A: sel r1, r2, 0, 1",
        "A: sw 7, 4(r1)",
        "A: sw 7, start(zero)",
        "A: beq 1, 2, start",
    ] {
        refused(bundle, "has 2 immediates");
    }
}

#[test]
fn one_branch() {
    refused(
        "A: beq r1, r2, start | A: jal r1, start",
        "more than one branch or jump",
    );
}

#[test]
fn another_machine_takes_the_place_of_the_one_in_the_text() {
    let text = assembly("c0: mv r1, 1 | c0: mv r2, 1 | c0: exit 0");
    let on = |name| Program::parse(&text, "p", Machine::load(name).ok());
    assert_eq!(on("PV_222_4").unwrap().run(1).end, Ok(0));
    let message = on("PV_222_2").err().unwrap().to_string();
    assert!(message.starts_with("p:101: with `exit`, the bundle takes too many issue slots"));
}

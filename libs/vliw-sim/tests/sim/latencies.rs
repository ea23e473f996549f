//! When results may be read, and what the operations of one bundle see of each other.

use takt_vliw_sim::ErrorKind::Violation;

use crate::{fails, status};

/// `reader` may follow `writer` after this many cycles, and no sooner.
#[track_caller]
fn waits(writer: &str, reader: &str, register: &str, cycles: usize) {
    let body = |cycles| {
        format!(
            "{writer}\n{}{reader}\nA: exit 0",
            "nop\n".repeat(cycles - 1)
        )
    };
    assert_eq!(status(&body(cycles)), 0);
    let expected = format!(
        "`{register}` is read before its latency has passed: it is ready here in cycle {cycles}"
    );
    for early in 1..cycles {
        fails(&body(early), Violation, early + 1, &expected);
    }
}

#[test]
fn each_kind_of_operation_has_its_latency() {
    for (writer, cycles) in [
        ("add r1, r2, 1", 1),
        ("mulh r1, r2, r2", 2),
        ("rem r1, r2, r2", 5),
        ("lw r1, -4(sp)", 3),
        ("fadd.d r1, r2, r2", 4),
        ("fsqrt.s r1, r2", 6),
    ] {
        waits(&format!("A: {writer}"), "A: mv r3, r1", "A.r1", cycles);
    }
    waits("A: mul sp, sp, 1", "C: mv r1, sp", "sp", 2);
}

#[test]
fn each_way_between_clusters_has_its_latency() {
    waits("A: bus B.r1, r1", "B: mv r2, r1", "B.r1", 2);
    waits("A: link B.r1, r1", "B: mv r2, r1", "B.r1", 3);
    waits("A: mul B.r1, r1, r1", "B: mv r2, r1", "B.r1", 4);
    waits("A: mul r1, r1, r1", "B: mv r2, A.r1", "A.r1", 3);
    waits("A: mul r1, r1, r1", "C: mv r2, A.r1", "A.r1", 2);
    assert_eq!(status("B: mv r1, A.r1 | A: exit 0"), 0);
}

#[test]
fn every_operand_is_checked() {
    for reader in [
        "A: add r2, r2, r1",
        "A: sel r2, 1, r2, r1",
        "A: fmadd.s r2, r2, r2, r1",
        "A: lw r2, -4(r1)",
        "A: sw r1, -4(sp)",
        "A: (r1) mv r2, 0",
        "A: (!r1) mv r2, 0",
        "A: beq r1, zero, start",
        "A: bus B.r1, r1",
        "A: putc r1",
        "A: exit r1",
        "A: lw r1, -4(sp) | A: mv r2, r1",
    ] {
        waits("A: mul r1, sp, 1", reader, "A.r1", 2);
    }
}

#[test]
fn latencies_hold_across_jumps_and_count_their_delay() {
    let body = |writer| format!("A: {writer} | A: j next\nnop\nnext:\nA: exit r1");
    assert_eq!(status(&body("mul r1, r1, r1")), 0);
    fails(
        &body("lw r1, -4(sp)"),
        Violation,
        4,
        "cycle 3 (in cycle 2, after `next`)",
    );
}

#[test]
fn writes_must_finish_in_order() {
    let body = |second| format!("A: lw r1, -4(sp)\nA: {second}\nA: exit 0");
    for second in ["mv r1, 1", "mul r1, r2, r2", "(r0) mul r1, r2, r2"] {
        fails(
            &body(second),
            Violation,
            2,
            "this write to `A.r1` would finish no later",
        );
    }
    assert_eq!(status(&body("lw r1, -4(sp)")), 0);
}

#[test]
fn a_squashed_operation_only_reads_its_guard_but_is_in_flight() {
    waits("A: (r0) lw r1, (zero)", "A: mv r2, r1", "A.r1", 3);
    let body = "A: mv r1, 7 | A: div r2, r0, r0
        A: (r0) mv r1, r2 | A: (!r1) sw r2, (zero) | A: (r0) trap | A: (!r1) j start
        A: (r1) exit r1";
    assert_eq!(status(body), 7);
}

#[test]
fn a_bundle_reads_before_it_writes() {
    let start = "A: mv r1, 1 | A: mv r2, 2\n";
    for (body, expected) in [
        (
            "A: mv r1, r2 | A: mv r2, r1\nA: sll r1, r1, 4\nA: or r1, r1, r2",
            0x21,
        ),
        ("A: mv r3, 1 | A: (r3) mv r1, 5", 1),
        ("A: mv r2, 0 | A: (r2) mv r1, 5", 5),
        (
            "A: mv r2, 7 | B: mv r1, r0 | C: mv r1, A.r2\nC: bus A.r1, r1\nnop",
            2,
        ),
        ("A: sw r2, -4(sp) | A: lw r1, -4(sp)\nnop\nnop", 0),
        (
            "A: sw r2, -4(sp) | A: mv r2, 7\nA: lw r1, -4(sp)\nnop\nnop",
            2,
        ),
        (
            "A: sw r2, -4(sp) | A: sw r1, -4(sp)\nA: lw r1, -4(sp)\nnop\nnop",
            1,
        ),
        ("A: beq r1, 1, end | A: mv r1, 8\nA: trap\nend:", 8),
        ("A: exit r1 | A: mv r1, 8 | A: j start", 1),
    ] {
        assert_eq!(
            status(&format!("{start}{body}\nA: exit r1")),
            expected,
            "{body}"
        );
    }
}

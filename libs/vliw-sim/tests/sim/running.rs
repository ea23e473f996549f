//! Control flow, memory, faults, limits and statistics.

use takt_vliw_sim::ErrorKind::{CycleLimit, Fault, OutputLimit};
use takt_vliw_sim::Program;

use crate::{assembly, fails, run, status};

const LOOP: &str = "
    A: mv r1, 3 | A: spill r0, -8(sp)
    outer:
    inner:
    A: sub r1, r1, 1 | B: bus C.r1, r1 | C: mv r2, A.r0
    A: bne r1, zero, inner | A: (r0) putc 0 | B: mv r2, r3
    A: exit 0x103
    unused:
    A: trap
    end:";

#[test]
fn statistics_count_what_ran() {
    let run = run(LOOP);
    assert_eq!(run.end, Ok(3));
    let it = run.statistics;
    // Each of the two branches that are taken costs one more cycle.
    assert_eq!(
        (it.cycles, it.operations, it.moves, it.spills),
        (10, 21, 6, 1)
    );
    assert_eq!(
        Vec::from_iter(
            it.clusters
                .iter()
                .map(|cluster| (cluster.operations, it.use_of(cluster)))
        ),
        [(12, 0.3), (6, 0.15), (3, 0.15)]
    );
    assert_eq!(
        Vec::from_iter(it.labels.iter().map(|it| (&*it.name, it.runs, it.cycles))),
        [
            ("start", 1, 1),
            ("outer", 3, 0),
            ("inner", 3, 9),
            ("unused", 0, 0),
            ("end", 0, 0)
        ]
    );
}

#[test]
fn the_cycle_limit_is_exact() {
    let text = assembly(LOOP);
    let program = Program::parse(&text, "p", None).unwrap();
    assert_eq!(program.run(10).end, Ok(3));
    assert_eq!(program.run(u64::MAX).end, Ok(3));
    assert_eq!(program.run(9).end.unwrap_err().kind, CycleLimit);
    fails("A: j start", CycleLimit, 1, "limit of 100000 cycles");
}

#[test]
fn output_has_a_limit() {
    let text = assembly("A: putc 65 | A: j start");
    let run = Program::parse(&text, "p", None).unwrap().run(u64::MAX);
    assert_eq!(
        (run.end.unwrap_err().kind, run.output.len()),
        (OutputLimit, 16 << 20)
    );
}

#[test]
fn calls_go_through_labels_registers_and_tables() {
    let run = run("A: jal r1, greet
        A: lw r1, table+4(zero)
        nop
        nop
        A: jal r1, r1
        A: exit 0
        greet:
        A: putc 0x168 | A: putc 105
        A: j r1
        .rodata
        table:
        .word 0
        .word greet");
    assert_eq!((run.end, &*run.output), (Ok(0), &b"hihi"[..]));
}

#[test]
fn data_is_laid_out_by_section_and_alignment() {
    let data = ".data\na:\n.bytes 01 Ff\n.rodata\nb:\n.bytes 2\n.data\n.align 64\nc:\n.zero 3\n.word a-1\n.text";
    for (operation, expected) in [
        ("mv r1, b", 0),
        ("mv r1, a", 64),
        ("mv r1, c + 1", 129),
        ("lbu r1, a+1(zero)", 255),
        ("lw r1, c+3(zero)", 63),
        ("mv r1, sp", 0),
    ] {
        assert_eq!(
            status(&format!("{data}\nA: {operation}\nnop\nnop\nA: exit r1")),
            expected
        );
    }
}

#[test]
fn accesses_outside_the_data_and_the_stack_fault() {
    let data = ".rodata\nconstant:\n.zero 4\n.data\nvariable:\n.zero 4";
    for (access, expected) in [
        ("lb r1, 4095(zero)", "the load from 0xfff is outside"),
        ("lw r1, variable+1(zero)", "the load from 0x1005 is outside"),
        ("sb r1, variable+4(zero)", "the store to 0x1008 is outside"),
        ("sw r1, -3(sp)", "is outside"),
        ("fld r1, -1(zero)", "is outside"),
        ("lw r1, start(zero)", "is outside"),
        (
            "sh r1, constant+3(zero)",
            "the store to 0x1003 is in read-only data",
        ),
        ("sb r1, -0x800001(sp)", "stack overflow"),
    ] {
        fails(&format!("A: {access}\n{data}"), Fault, 1, expected);
    }
    assert_eq!(status("A: sb r1, -0x800000(sp) | A: exit 0"), 0);
}

#[test]
fn a_stack_overflow_is_named() {
    for frame in [1024, 100 << 20] {
        let body = format!("A: sub sp, sp, {frame}\nA: sw r1, 8(sp) | A: j start");
        fails(&body, Fault, 2, "stack overflow: the store to");
    }
}

#[test]
fn control_that_goes_astray_faults() {
    fails(
        "nop\nA: trap | A: exit 0",
        Fault,
        2,
        "aborted with `trap` (in cycle 1, after `start`)",
    );
    fails("nop\nnop", Fault, 2, "ran past its last bundle");
    fails("A: j end\nnop\nend:", Fault, 2, "ran past its last bundle");
    for address in ["0", "start+2", "start+400", "start-4"] {
        fails(
            &format!("A: mv r1, {address}\nA: j r1"),
            Fault,
            2,
            "leads to no bundle",
        );
    }
}

#[test]
fn a_run_that_fails_keeps_its_output_and_counts() {
    let run = run("A: putc 33\nA: trap\nnop");
    assert_eq!((&*run.output, run.statistics.cycles), (&b"!"[..], 2));
}

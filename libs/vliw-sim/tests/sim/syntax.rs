//! Text that is not assembly, and other ways to write what is.

use takt_vliw_sim::{ErrorKind, Program};

use crate::{assembly, fails};

#[track_caller]
fn refused(body: &str, expected: &str) {
    let line = body.lines().count();
    fails(
        &format!("{body}\n.text\nnop"),
        ErrorKind::Syntax,
        line,
        expected,
    );
}

#[test]
fn operations() {
    refused("add r1, r2, 4", "expected a cluster and an operation");
    refused("A: mv r1, 1 |", "expected a cluster and an operation");
    refused("A: mv r1, 1 B: mv r1, 1", "need a `|` between them");
    refused("next: A: mv r1, 1", "a label needs a line of its own");
    refused("A: addi r1, r1, 1", "unknown operation `addi`; write `add`");
    refused("A: MV r1, 1", "write `mv`");
    refused("A: nop", "`nop` alone on its line");
    refused("A: add r1, r2", "expected `add rd, a, b`");
    refused("A: add r1, , r2", "expected `add rd, a, b`");
    refused("A: trap 1", "expected `trap`");
    refused("A: mv 1, r1", "expected a register, not `1`");
    refused("A: lw r1, r2", "expected an address");
    refused("A: lw r1, 4(8)", "expected a register, not `8`");
    refused("A: (r1 mv r1, 1", "it has no `)`");
    refused("A: beq r1, r2, r3", "`r3` is a register, not a label");
    for number in ["4294967296", "-2147483649", "1.5", "0x", "start+", "--1"] {
        refused(&format!("A: mv r1, {number}"), "a whole number of 32 bits");
    }
}

#[test]
fn labels() {
    refused("start:", "`start` is already defined");
    refused("A.r1:", "is a register, not a label");
    refused("1st:", "expected a label");
    refused("A: j Start", "`Start` is not defined");
    refused("A: lw r1, lost(zero)", "`lost` is not defined");
    refused(".data\n.word lost", "`lost` is not defined");
    refused(".data\nx:\n.text\nA: j x", "`x` is data, not code");
}

#[test]
fn directives() {
    refused(".globl main", "unexpected `.globl main`");
    refused(".entry start", "there is already an `.entry`");
    refused(".word 1", "needs `.data` or `.rodata`");
    refused(".data\nnop", "put `.text` before it");
    refused(".data\n.align 3", "a power of two");
    refused(".data\n.bytes 01 100", "expected hexadecimal bytes");
    refused(".data\n.zero -1", "the limit of 256 MB");
    refused(
        ".data\n.zero 0x10000000\n.rodata\n.word 0",
        "the limit of 256 MB",
    );
}

#[test]
fn the_head_of_the_file() {
    let whole = assembly("nop");
    for (text, expected) in [
        ("", "p:1: this is not VLIW assembly"),
        ("; c\nint main() {}", "p:2: this is not VLIW assembly"),
        (".format 2", "p:1: this Takt reads only format 1, not `2`"),
        (".format 1\n.text", "p:2: expected a line `.machine`"),
        (".format 1\n.machine\n", "p:2: `.machine` has no `.end`"),
        (
            &whole.replace("count = 2", "count = 99"),
            "p:4: `count` must",
        ),
        (
            &whole.replace(".entry start", ""),
            "p:101: the program has no start",
        ),
        (&whole.replace("nop", ""), "p:14: no bundle follows `start`"),
    ] {
        let error = Program::parse(text, "p", None).err().unwrap();
        assert!(error.to_string().starts_with(expected), "{error}");
        assert_eq!(error.kind, ErrorKind::Syntax);
    }
}

#[test]
fn spaces_comments_and_line_ends_do_not_matter() {
    let body = "\tA :( ! r0 )add\tr1,r0 , -2147483648|A:sw r0, -4 ( sp ) ; a | b\n\n\
        .L$1 : ; here\nA: srl r1, r1, 0X1C\nA: exit r1";
    let text = format!("\u{feff}{}", assembly(body).replace('\n', " \r\n"));
    assert_eq!(Program::parse(&text, "p", None).unwrap().run(9).end, Ok(8));
}

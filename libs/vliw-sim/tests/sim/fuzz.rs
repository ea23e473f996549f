//! Damaged programs get an answer or an error, and never a panic.

use fastrand::Rng;
use takt_vliw_machine::Opcode;
use takt_vliw_sim::Program;

use crate::assembly;

const BODY: &str = "A: mv r1 , 3 | A: add sp , sp , -16
again:
A: ( ! r0 ) lw r3 , table + 4 ( zero ) | A: sub r1 , r1 , 1 | A: bus C.r1 , r1
A: sw r1 , 0 ( sp ) | B: add r2 , A.r0 , r2 | A: link B.r1 , r0
A: jal r5 , show | C: fmadd.s r2 , r1 , r1 , r1
A: bne r1 , zero , again
A: exit r1
show:
A: putc r3 | A: j r5
.data
.align 8
table:
.bytes 01 ff
.zero 2
.word show ";

const PIECES: &[&str] = &[
    "",
    "\n",
    "\r",
    "\0",
    "é",
    "\u{2003}",
    ":",
    "|",
    "(",
    ")",
    ",",
    ";",
    "-",
    "+",
    ".",
    "0x",
    "0",
    "64",
    "-1",
    "4294967295",
    "99999999999999999999",
    "r15",
    "B.r7",
    "sp",
    "zero",
    "nop",
    "table",
    "show",
    ".end",
    ".text",
    ".rodata",
    ".zero",
    "'",
    "[",
    "}",
];

fn damaged(whole: &str, random: &mut Rng) -> String {
    let mut words = Vec::from_iter(whole.split_inclusive([' ', '\n']).filter(|&it| it != "\n"));
    for _ in 0..random.usize(1..4) {
        // The machine comes first, and takes fewer of the changes.
        let index = random.usize(..words.len()).max(random.usize(..words.len()));
        match random.u8(..5) {
            0 => words.insert(index, PIECES[random.usize(..PIECES.len())]),
            1 => words[index] = words[random.usize(..words.len())],
            2 => drop(words.remove(index)),
            3 => drop(words.splice(index..=index, [random.choice(PIECES).unwrap(), " "])),
            _ => drop(words.splice(
                index..=index,
                [random.choice(Opcode::ALL).unwrap().mnemonic(), " "],
            )),
        }
    }
    words.concat()
}

#[test]
fn damaged_programs() {
    let whole = assembly(BODY);
    assert_eq!(
        Program::parse(&whole, "p", None).unwrap().run(99).end,
        Ok(0)
    );
    let (mut refused, mut stopped, mut ended) = (0, 0, 0);
    for seed in 0..3000 {
        let text = damaged(&whole, &mut Rng::with_seed(seed));
        match Program::parse(&text, "p", None).map(|it| it.run(1000).end) {
            Err(error) => {
                assert!((1..=text.lines().count()).contains(&error.line), "{error}");
                refused += 1;
            }
            Ok(Err(_)) => stopped += 1,
            Ok(Ok(_)) => ended += 1,
        }
    }
    assert!(refused > 0 && stopped > 0 && ended > 0);
}

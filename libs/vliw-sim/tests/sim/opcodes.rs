//! What each operation computes, with the corner cases of the RISC-V manual.

use takt_vliw_machine::{Opcode, Shape};

use crate::{run, status};

const MIN: u64 = 0x8000_0000;
const MAX: u64 = 0x7fff_ffff;
const MINUS_1: u64 = 0xffff_ffff;
/// Operations on 32 bits must ignore it.
const HIGH: u64 = 0xabcd << 32;
const WAIT: &str = "nop\nnop\nnop\nnop\nnop";

type Case = (String, Vec<u64>, u64);

/// All 64 bits of r1 after the bundles. They find the values in r2, r3 and r4, and at the label `values`.
fn result(bundles: &str, values: &[u64]) -> u64 {
    let mut body = ".data\nresult:\n.zero 8\nvalues:\n".to_owned();
    for value in values {
        body += &format!(".word {}\n.word {}\n", *value as u32, value >> 32);
    }
    body += ".text\n";
    for index in 0..values.len() {
        body += &format!("A: fld r{}, values+{}(zero)\n", index + 2, index * 8);
    }
    body += &format!("{WAIT}\n{bundles}\n{WAIT}\nA: fsd r1, result(zero)\n");
    for index in 0..8 {
        body += &format!("A: lbu r1, result+{index}(zero)\n{WAIT}\nA: putc r1\n");
    }
    let run = run(&(body + "A: exit 0"));
    assert_eq!(run.end, Ok(0));
    u64::from_le_bytes(run.output.try_into().unwrap())
}

fn int(value: i32) -> u64 {
    (value as u32).into()
}

fn integer_cases() -> Vec<Case> {
    let rows: &[(&str, &[u64], u64)] = &[
        ("mv", &[HIGH | 1], HIGH | 1),
        ("sel", &[MIN, HIGH, 2], HIGH),
        ("sel", &[HIGH, 1, HIGH | 2], HIGH | 2),
        ("add", &[HIGH | MINUS_1, 2], 1),
        ("sub", &[1, 2], MINUS_1),
        ("and", &[HIGH | 12, HIGH | 10], 8),
        ("or", &[HIGH | 12, 10], 14),
        ("xor", &[HIGH | 12, 10], 6),
        ("sll", &[3, 63], MIN),
        ("srl", &[HIGH | MIN, 33], MIN >> 1),
        ("sra", &[MIN, 63], MINUS_1),
        ("slt", &[MINUS_1, 0], 1),
        ("slt", &[1, 1], 0),
        ("sltu", &[MINUS_1, 0], 0),
        ("sltu", &[HIGH, 1], 1),
        ("mul", &[MINUS_1, 3], int(-3)),
        ("mulh", &[MIN, MIN], 1 << 30),
        ("mulh", &[MINUS_1, 1], MINUS_1),
        ("mulhsu", &[MIN, MINUS_1], MIN),
        ("mulhsu", &[2, MINUS_1], 1),
        ("mulhu", &[MINUS_1, MINUS_1], MINUS_1 - 1),
        ("div", &[int(-7), 2], int(-3)),
        ("div", &[7, HIGH], MINUS_1),
        ("div", &[MIN, MINUS_1], MIN),
        ("divu", &[MINUS_1, 2], MAX),
        ("divu", &[7, 0], MINUS_1),
        ("rem", &[int(-7), 2], MINUS_1),
        ("rem", &[int(-7), 0], int(-7)),
        ("rem", &[MIN, MINUS_1], 0),
        ("remu", &[MINUS_1, 10], 5),
        ("remu", &[7, 0], 7),
        ("fcvt.s.w", &[int(-16_777_217)], 0xcb80_0000),
        ("fcvt.s.wu", &[MINUS_1], 0x4f80_0000),
        ("fcvt.d.w", &[MINUS_1], (-1f64).to_bits()),
        ("fcvt.d.wu", &[MINUS_1], 4_294_967_295f64.to_bits()),
        ("fcvt.s.d", &[0.1f64.to_bits()], 0x3dcc_cccd),
        ("fcvt.s.d", &[u64::MAX], 0x7fc0_0000),
        ("fcvt.d.s", &[HIGH | 0x3fc0_0000], 1.5f64.to_bits()),
        ("fcvt.d.s", &[MINUS_1], 0x7ff8 << 48),
        ("fclass.s", &[0x7f80_0001], 1 << 8),
        ("fclass.s", &[MIN | 1], 1 << 2),
        ("fclass.d", &[0x7ff0 << 48 | 1], 1 << 8),
        ("fclass.d", &[1], 1 << 5),
        ("fmin.s", &[0x7f80_0001, 1], 1),
        ("fsgnj.s", &[0x7f80_0001, MIN], 0xff80_0001),
    ];
    let case = |&(name, sources, result): &(&str, &[u64], _)| (name.into(), sources.into(), result);
    rows.iter().map(case).collect()
}

/// `tiny` is the distance from 1 to the next number.
fn float_cases(suffix: &str, bits: fn(f64) -> u64, tiny: f64, canonical_nan: u64) -> Vec<Case> {
    let (nan, infinity) = (-f64::NAN, f64::INFINITY);
    let rows: &[(&str, &[f64], u64)] = &[
        ("fadd", &[1.0, tiny / 2.0], bits(1.0)),
        ("fadd", &[1.0 + tiny, tiny / 2.0], bits(1.0 + 2.0 * tiny)),
        ("fsub", &[1.0, 3.0], bits(-2.0)),
        ("fsub", &[infinity, infinity], canonical_nan),
        ("fmul", &[-2.0, 0.0], bits(-0.0)),
        ("fmul", &[nan, 1.0], canonical_nan),
        ("fdiv", &[3.0, 2.0], bits(1.5)),
        ("fdiv", &[-1.0, 0.0], bits(-infinity)),
        ("fsqrt", &[9.0], bits(3.0)),
        ("fsqrt", &[-1.0], canonical_nan),
        ("fmin", &[0.0, -0.0], bits(-0.0)),
        ("fmin", &[nan, 2.0], bits(2.0)),
        ("fmin", &[2.0, nan], bits(2.0)),
        ("fmin", &[nan, nan], canonical_nan),
        ("fmax", &[-0.0, 0.0], bits(0.0)),
        ("fmax", &[3.0, 2.0], bits(3.0)),
        ("fmax", &[nan, -2.0], bits(-2.0)),
        // A product that was rounded first would give 0.
        ("fmadd", &[1.0 + tiny, 1.0 - tiny, -1.0], bits(-tiny * tiny)),
        ("fmsub", &[2.0, 3.0, 1.0], bits(5.0)),
        ("fnmsub", &[2.0, 3.0, 1.0], bits(-5.0)),
        ("fnmadd", &[2.0, 3.0, 1.0], bits(-7.0)),
        ("fnmadd", &[1.0, 1.0, -1.0], bits(0.0)),
        ("fsgnj", &[2.0, -0.0], bits(-2.0)),
        ("fsgnjn", &[-2.0, -1.0], bits(2.0)),
        ("fsgnjx", &[-2.0, -1.0], bits(2.0)),
        ("fsgnjx", &[-2.0, 1.0], bits(-2.0)),
        ("feq", &[0.0, -0.0], 1),
        ("feq", &[nan, nan], 0),
        ("flt", &[-0.0, 0.0], 0),
        ("flt", &[-2.0, -1.0], 1),
        ("fle", &[1.0, 1.0], 1),
        ("fle", &[nan, 1.0], 0),
        ("fcvt.w", &[-2.75], int(-2)),
        ("fcvt.w", &[3e9], MAX),
        ("fcvt.w", &[-3e9], MIN),
        ("fcvt.w", &[nan], MAX),
        ("fcvt.wu", &[3e9], 3_000_000_000),
        ("fcvt.wu", &[-2.0], 0),
        ("fcvt.wu", &[nan], MINUS_1),
        ("fclass", &[-infinity], 1 << 0),
        ("fclass", &[-1.0], 1 << 1),
        ("fclass", &[-0.0], 1 << 3),
        ("fclass", &[0.0], 1 << 4),
        ("fclass", &[1.0], 1 << 6),
        ("fclass", &[infinity], 1 << 7),
        ("fclass", &[nan], 1 << 9),
    ];
    let case = |&(name, sources, result): &(&str, &[f64], _)| {
        let sources = sources.iter().map(|&it| bits(it)).collect();
        (format!("{name}.{suffix}"), sources, result)
    };
    rows.iter().map(case).collect()
}

#[test]
fn arithmetic() {
    let single = |value| (value as f32).to_bits().into();
    let cases = [
        integer_cases(),
        float_cases("s", single, f32::EPSILON.into(), 0x7fc0_0000),
        float_cases("d", f64::to_bits, f64::EPSILON, 0x7ff8 << 48),
    ]
    .concat();
    for (mnemonic, sources, expected) in &cases {
        let operands = ["r1", "r2", "r3", "r4"][..=sources.len()].join(", ");
        let found = result(&format!("A: {mnemonic} {operands}"), sources);
        assert_eq!(found, *expected, "{mnemonic} {sources:x?}");
    }
    for opcode in Opcode::ALL {
        let is_tested = cases.iter().any(|it| it.0 == opcode.mnemonic());
        assert_eq!(
            is_tested,
            matches!(opcode.shape(), Shape::Compute(_)),
            "{opcode:?}"
        );
    }
}

#[test]
fn an_immediate_is_extended_with_zeros_in_any_place() {
    assert_eq!(result("A: mv r1, -1", &[]), MINUS_1);
    assert_eq!(result("A: sub r1, 10, r2", &[3]), 7);
}

#[test]
fn loads_are_little_endian_and_may_be_unaligned() {
    for (load, expected) in [
        ("lb", 0xffff_ff82),
        ("lbu", 0x82),
        ("lh", 0xffff_8382),
        ("lhu", 0x8382),
        ("lw", 0x8584_8382),
        ("fld", 0x0988_8786_8584_8382),
        ("reload", 0x0988_8786_8584_8382),
    ] {
        let bundle = format!("A: {load} r1, values+1(zero)");
        assert_eq!(
            result(&bundle, &[0x8887_8685_8483_8281, 9]),
            expected,
            "{load}"
        );
    }
}

#[test]
fn stores_write_their_width() {
    for (store, bits) in [
        ("sb", 8),
        ("sh", 16),
        ("sw", 32),
        ("fsd", 64),
        ("spill", 64),
    ] {
        let bundles = format!("A: {store} r2, -9(sp)\nA: fld r1, -9(sp)");
        assert_eq!(
            result(&bundles, &[u64::MAX]),
            u64::MAX >> (64 - bits),
            "{store}"
        );
    }
}

#[test]
fn transfers_copy_all_bits_and_guards_test_the_low_ones() {
    let bundles = format!("A: link B.r1, r2\n{WAIT}\nB: bus A.r1, r1");
    assert_eq!(result(&bundles, &[HIGH | 1]), HIGH | 1);
    assert_eq!(result("A: (!r2) mv r1, 5", &[HIGH]), 5);
}

#[test]
fn branches() {
    // Whether each is taken for -1, 0 and 1 against 0.
    for (branch, expected) in [
        ("beq", [0, 1, 0]),
        ("bne", [1, 0, 1]),
        ("blt", [1, 0, 0]),
        ("bge", [0, 1, 1]),
        ("bltu", [0, 0, 0]),
        ("bgeu", [1, 1, 1]),
    ] {
        let taken = |value| {
            status(&format!(
                "A: {branch} {value}, zero, yes\nA: exit 0\nyes:\nA: exit 1"
            ))
        };
        assert_eq!([-1, 0, 1].map(taken), expected, "{branch}");
    }
    assert_eq!(
        status("A: bltu zero, -1, yes\nA: exit 0\nyes:\nA: exit 1"),
        1
    );
}

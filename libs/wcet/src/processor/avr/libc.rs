//! What holds in avr-libc's routines for reasons that ranges do not show.
//!
//! Each floating-point routine normalises a mantissa by shifting it left. That ends within the word's width because zeros
//! were dealt with earlier, by comparisons of other registers. The shift is found by its form.

use rustc_hash::FxHashMap;
use takt_avr::{BinaryOp, Flag, Instruction, Reg};

use crate::{LoopOutline, Program};

/// The routine, the bytes of the word that it shifts in a loop, and the least that the word can be.
const NORMALISATIONS: [(&str, usize, u64); 4] = [
    // Equal operands have given zero before.
    ("__addsf3", 5, 1),
    // At least one factor is normal, or the exponent would have skipped the loop.
    ("__mulsf3", 6, 1 << 23),
    // The divisor.
    ("__divsf3", 4, 1),
    // Zero has returned before.
    ("ldexp", 3, 1),
];

/// In these, a loop that does nothing but shift until the top bit is set would never end on zero.
const SHIFT_UNTIL_SET: [&str; 9] = [
    "__fp_norm2",
    "__fp_mintl",
    "__fp_rempio2",
    "cbrt",
    "fmod",
    "frexp",
    "hypot",
    "log",
    "modf",
];

/// A quotient of two mantissas has a one among its first 24 bits.
const QUOTIENT: (&str, u64) = ("__divsf3", 24);

/// The routines behind `itoa` and its kin, each with its most digits. They end in `strrev`.
const CONVERSIONS: [(&str, u64); 2] = [("__utoa_ncheck", 16), ("__ultoa_ncheck", 32)];

/// The routine behind `dtostrf` subtracts each of 15 powers of ten from a number that is not zero and
/// is less than ten times the power. It skips the zeros at the front, and then makes at most 8 digits.
const DIGITS: &str = "__ftoa_engine";
const MOST_POWERS: u64 = 14 + 8;
const MOST_SUBTRACTIONS: u64 = 10;

/// The registers of a word, the lowest first, and the least that it can be.
pub struct Mantissa {
    pub registers: Vec<Reg>,
    pub least: u64,
    /// In a difference, the top byte of what was subtracted.
    pub subtrahend: Option<Reg>,
}

impl Mantissa {
    /// The loop is reached only if the minuend was normal, so a small subtrahend cancels little.
    pub fn least_given(&self, most: impl FnOnce(Reg) -> u64) -> u64 {
        let top = self
            .subtrahend
            .map_or(0, |it| 0x7f_u64.saturating_sub(most(it)));
        self.least.max(top << (8 * (self.registers.len() - 1)))
    }
}

/// By the address of the shift's first instruction.
pub fn mantissas(
    program: &Program,
    decode: impl Fn(u64) -> Option<Instruction>,
) -> FxHashMap<u64, Mantissa> {
    let doubled = |address, wanted| match decode(address)? {
        Instruction::Binary { op, d, r } if op == wanted && d == r => Some(d),
        _ => None,
    };
    let mut found = FxHashMap::default();
    for function in &program.functions {
        let mut stated = NORMALISATIONS
            .iter()
            .find(|it| is_part_of(&function.name, it.0));
        let shifts_until_set = SHIFT_UNTIL_SET.contains(&&*function.name);
        let is_inside = |&at: &u64| {
            program.code_at(at).is_some()
                && program
                    .function_around(at)
                    .is_some_and(|it| it.address == function.address)
        };
        let addresses = (function.address..)
            .step_by(2)
            .take_while(|_| stated.is_some() || shifts_until_set);
        for start in Vec::from_iter(addresses.take_while(is_inside)) {
            let Some(lowest) = doubled(start, BinaryOp::Add) else {
                continue;
            };
            let higher = (1..).map_while(|index| doubled(start + 2 * index, BinaryOp::Adc));
            let registers: Vec<Reg> = [lowest].into_iter().chain(higher).collect();
            let length = 2 * registers.len() as i16;
            // The branch goes back over the shift, and over at most the two bytes of an exponent.
            let closes_loop = matches!(decode(start + length as u64), Some(Instruction::Branch { flag: Flag::N, set: false, offset }) if (-length - 6..=-length - 2).contains(&offset));
            let least = stated.take_if(|it| it.1 == registers.len()).map(|it| it.2);
            let least = least.or((shifts_until_set && closes_loop).then_some(1));
            // `sbc`, a branch on its sign, and the exponent's decrement with its own branch.
            let subtrahend = match decode(start.saturating_sub(8)) {
                Some(Instruction::Binary {
                    op: BinaryOp::Sbc,
                    d,
                    r,
                }) if is_part_of(&function.name, "__addsf3") && registers.last() == Some(&d) => {
                    Some(r)
                }
                _ => None,
            };
            found.extend(least.map(|least| {
                (
                    start,
                    Mantissa {
                        registers,
                        least,
                        subtrahend,
                    },
                )
            }));
        }
    }
    found
}

pub fn header_runs(
    program: &Program,
    cycle: &LoopOutline,
    decode: impl Fn(u64) -> Option<Instruction>,
) -> Option<u64> {
    let name_at = |address| Some(program.function_around(address)?.name.as_str());
    let digits_at = |address| {
        Some(
            CONVERSIONS
                .iter()
                .find(|it| name_at(address) == Some(it.0))?
                .1,
        )
    };
    let name = name_at(cycle.header)?;
    if name == "strrev" {
        let digits: Option<Vec<u64>> = cycle.guards.iter().map(|&it| digits_at(it)).collect();
        // A sign, and the zero at the end.
        return Some(digits?.into_iter().max()? + 2);
    }
    if name == DIGITS {
        let subtracts = |cycle: &LoopOutline| {
            let is_carried = |&&at: &&u64| {
                matches!(
                    decode(at),
                    Some(Instruction::Binary {
                        op: BinaryOp::Sbc,
                        ..
                    })
                )
            };
            cycle.inner.is_empty() && cycle.own.iter().filter(is_carried).count() == 5
        };
        let powers = cycle.inner.iter().any(subtracts).then_some(MOST_POWERS);
        return powers.or(subtracts(cycle).then_some(MOST_SUBTRACTIONS));
    }
    if is_part_of(name, QUOTIENT.0) {
        // The loop that looks for the quotient's first one is the only one there that makes a call.
        let is_call = |&address: &u64| matches!(decode(address), Some(Instruction::Call(_)));
        return cycle.own.iter().any(is_call).then_some(QUOTIENT.1);
    }
    digits_at(cycle.header).filter(|_| !cycle.inner.is_empty())
}

/// A routine's body has a second name, and a third past the splitting of its operands.
fn is_part_of(name: &str, routine: &str) -> bool {
    matches!(name.strip_prefix(routine), Some("" | "x" | "_pse"))
}

//! Intrinsics that hold a choice. They become comparisons and `select`s, which the later stages
//! keep free of branches.

use super::bits::{self, Count};
use super::int::Int;
use super::int::Signedness::{self, Signed, Unsigned};
use super::{Rewrite, Site, Unsupported, float, multiply};
use crate::bridge::ir::{Opcode, Predicate};

pub(super) fn lower<'a>(site: &'a Site<'a>) -> Rewrite<'a> {
    let name = site.instruction.intrinsic();
    let Some(name) = name.and_then(|name| name.strip_prefix("llvm.")) else {
        return Ok(None);
    };
    let mut arguments = site.instruction.arguments().into_iter();
    if name.starts_with("experimental.constrained.") {
        return Err(Unsupported(
            "single-path code keeps to the default floating-point environment; compile this file \
             without -frounding-math, -ffp-model=strict or `#pragma STDC FENV_ACCESS`"
                .to_owned(),
        ));
    }
    if arguments.any(|argument| float::is_float(argument.ty())) {
        return float::lower_intrinsic(site, name);
    }
    if let Some(operation) = name.strip_suffix(".with.overflow") {
        return Ok(with_overflow(site, operation).map(|(result, overflow)| {
            let pair = site.instruction.ty().poison();
            let pair = site.builder.insert(pair, result.value(), 0);
            site.builder.insert(pair, overflow.value(), 1)
        }));
    }
    Ok(lower_integer(site, name).map(Int::value))
}

fn lower_integer<'a>(site: &'a Site<'a>, name: &str) -> Option<Int<'a>> {
    match name {
        "fshl" => bits::lower_funnel(site, Opcode::Shl),
        "fshr" => bits::lower_funnel(site, Opcode::LShr),
        "ctpop" => bits::lower_count(site, Count::Ones),
        "ctlz" => bits::lower_count(site, Count::LeadingZeros),
        "cttz" => bits::lower_count(site, Count::TrailingZeros),
        _ => by_formula(name, site.instruction.ty().bits()?, |index| {
            site.operand(index)
        }),
    }
}

/// Those that are the same on every target. The result has `bits` bits.
pub fn by_formula<'a>(
    name: &str,
    bits: u32,
    operand: impl Fn(usize) -> Int<'a>,
) -> Option<Int<'a>> {
    let operands = || (operand(0), operand(1));
    let first_if = |predicate| {
        let (a, b) = operands();
        Some(a.compare(predicate, b).choose(a, b))
    };
    let three_way = |greater, less| {
        let (a, b) = operands();
        Some(a.compare(greater, b).resize(bits) - a.compare(less, b).resize(bits))
    };
    match name {
        "umin" => first_if(Predicate::Ult),
        "umax" if operands().1.as_constant() == Some(1) => {
            let x = operand(0);
            Some(x + x.is_zero().resize(x.bits()))
        }
        "umax" => first_if(Predicate::Ugt),
        "smin" => first_if(Predicate::Slt),
        "smax" => first_if(Predicate::Sgt),
        "ucmp" => three_way(Predicate::Ugt, Predicate::Ult),
        "scmp" => three_way(Predicate::Sgt, Predicate::Slt),
        "abs" => {
            let x = operand(0);
            let sign = x.sign_mask();
            Some((x ^ sign) - sign)
        }
        "uadd.sat" | "usub.sat" | "sadd.sat" | "ssub.sat" => {
            let (a, b) = operands();
            let (result, overflow) = checked(&name[..4], a, b)?;
            let limit = match name {
                "uadd.sat" => !a.constant(0),
                "usub.sat" => a.constant(0),
                _ => a.sign_mask() ^ !a.sign_bit(),
            };
            Some(overflow.choose(limit, result))
        }
        _ => None,
    }
}

fn with_overflow<'a>(site: &'a Site<'a>, operation: &str) -> Option<(Int<'a>, Int<'a>)> {
    let (a, b) = (site.operand(0), site.operand(1));
    // The 64-bit processors have an instruction that reads each flag.
    if site.hardware.register_bits == 64 && a.bits() <= 64 {
        return None;
    }
    checked(operation, a, b)
}

/// The wrapped result, and whether it differs from the true one.
pub fn checked<'a>(operation: &str, a: Int<'a>, b: Int<'a>) -> Option<(Int<'a>, Int<'a>)> {
    Some(match operation {
        "uadd" => {
            let sum = a + b;
            (sum, sum.compare(Predicate::Ult, a))
        }
        "usub" => (a - b, a.compare(Predicate::Ult, b)),
        "sadd" => {
            let sum = a + b;
            (sum, ((sum ^ a) & (sum ^ b)).is_negative())
        }
        "ssub" => {
            let difference = a - b;
            (difference, ((a ^ b) & (difference ^ a)).is_negative())
        }
        "umul" => checked_product(Unsigned, a, b),
        "smul" => checked_product(Signed, a, b),
        _ => return None,
    })
}

fn checked_product<'a>(signedness: Signedness, a: Int<'a>, b: Int<'a>) -> (Int<'a>, Int<'a>) {
    let (high, low) = multiply::widening(signedness, a, b).halves();
    let overflow = match signedness {
        Unsigned => high.is_not_zero(),
        Signed => high.compare(Predicate::Ne, low.sign_mask()),
    };
    (low, overflow)
}

//! Intrinsics on integers as formulas, and wide divisions and conversions as calls.

use crate::bridge::ir::{Builder, Opcode, Predicate, TypeKind, Value};
use crate::single_path::Signedness::{self, Signed, Unsigned};
use crate::single_path::{Int, by_formula, checked, funnel_by_any};
use crate::vliw::library;

pub fn expand<'a>(builder: &'a Builder<'a>, name: &str, call: Value<'a>) -> Option<Value<'a>> {
    let operand = |index| Int::new(builder, call.operand(index));
    if let Some(operation) = name.strip_suffix(".with.overflow") {
        call.operand(0).ty().bits()?;
        let (result, overflow) = checked(operation, operand(0), operand(1))?;
        let pair = builder.insert(call.ty().poison(), result.value(), 0);
        return Some(builder.insert(pair, overflow.value(), 1));
    }
    if name == "ptrmask" {
        let address = builder.cast(Opcode::PtrToInt, call.operand(0), call.operand(1).ty());
        return Some(builder.offset(
            call.operand(0),
            (-(Int::new(builder, address) & !operand(1))).value(),
        ));
    }
    let bits = call.ty().bits()?;
    let result = match name {
        "fshl" => funnel(Opcode::Shl, operand(0), operand(1), operand(2)),
        "fshr" => funnel(Opcode::LShr, operand(0), operand(1), operand(2)),
        "ctpop" => words(operand(0))
            .map(ones)
            .reduce(|a, b| a + b)?
            .resize(bits),
        "ctlz" => leading_zeros(builder, operand(0)),
        "cttz" => {
            let x = operand(0);
            x.constant(bits.into()) - leading_zeros(builder, !x & (x - 1))
        }
        "bswap" => reverse(operand(0), 8),
        "bitreverse" => reverse(operand(0), 1),
        "abs" if bits <= 32 => operand(0).is_negative().choose(-operand(0), operand(0)),
        "sadd.sat" | "ssub.sat" if bits < 32 => {
            let [a, b] = [0, 1].map(|index| operand(index).resize_as(Signed, 32));
            let exact = if name == "sadd.sat" { a + b } else { a - b };
            let most = exact.constant((1 << (bits - 1)) - 1);
            let capped = exact.compare(Predicate::Sgt, most).choose(most, exact);
            exact
                .compare(Predicate::Slt, !most)
                .choose(!most, capped)
                .resize(bits)
        }
        _ => by_formula(name, bits, operand)?,
    };
    Some(result.value())
}

fn funnel<'a>(direction: Opcode, high: Int<'a>, low: Int<'a>, amount: Int<'a>) -> Int<'a> {
    let bits = high.bits();
    match amount
        .as_constant()
        .map(|it| (it % u128::from(bits)) as u32)
    {
        Some(0) if direction == Opcode::Shl => high,
        Some(0) => low,
        Some(places) if direction == Opcode::Shl => high << places | low >> (bits - places),
        Some(places) => high << (bits - places) | low >> places,
        None if high.value() == low.value() && bits.is_power_of_two() => {
            let opposite = if direction == Opcode::Shl {
                Opcode::LShr
            } else {
                Opcode::Shl
            };
            let mask = u128::from(bits - 1);
            high.binary(direction, amount & mask) | high.binary(opposite, -amount & mask)
        }
        None => funnel_by_any(direction, high, low, amount),
    }
}

/// From the least.
fn words(x: Int<'_>) -> impl Iterator<Item = Int<'_>> {
    (0..x.bits())
        .step_by(32)
        .map(move |start| (x >> start).resize(32))
}

fn ones(word: Int) -> Int {
    let pairs = word - (word >> 1 & 0x5555_5555);
    let nibbles = (pairs & 0x3333_3333) + (pairs >> 2 & 0x3333_3333);
    (((nibbles + (nibbles >> 4)) & 0x0f0f_0f0f) * 0x0101_0101) >> 24
}

/// The exponent of a float tells where the first one is, if no run of ones can round it up.
fn leading_zeros<'a>(builder: &'a Builder<'a>, x: Int<'a>) -> Int<'a> {
    const BIAS: u128 = 127;
    let mut zeros = x.resize(32).constant(x.bits().into());
    for (word, start) in words(x).zip((0..).step_by(32)) {
        let float = builder.cast(
            Opcode::UIToFP,
            (word & !(word >> 1)).value(),
            builder.module().float(),
        );
        let here = word.constant(u128::from(x.bits()) - 1 - start + BIAS)
            - (Int::new(builder, float) >> 23);
        zeros = word.is_zero().choose(zeros, here);
    }
    zeros.resize(x.bits())
}

/// Reverses the order of the groups of `group` bits.
fn reverse(x: Int, group: u32) -> Int {
    let bits = x.bits();
    let width = bits.next_power_of_two();
    let mut result = x.resize(width);
    if width > 32 {
        let (high, low) = result.halves();
        result = reverse(low, group).above(reverse(high, group));
    } else {
        for places in (group.ilog2()..width.ilog2()).map(|it| 1u32 << it) {
            let mask = u128::from(u32::MAX / ((1 << places) + 1));
            result = match 2 * places == width {
                true => result << places | result >> places,
                false => (result & mask) << places | result >> places & mask,
            };
        }
    }
    (result >> (width - bits)).resize(bits)
}

pub fn is_too_wide_to_call(instruction: Value) -> bool {
    use Opcode::{SDiv, SRem, UDiv, URem};
    matches!(instruction.opcode(), Some(SDiv | SRem | UDiv | URem))
        && instruction.ty().bits() > Some(64)
}

pub fn divide<'a>(builder: &'a Builder<'a>, division: Value<'a>) -> Option<Value<'a>> {
    let (opcode, bits) = (
        division.opcode()?,
        division.ty().bits().filter(|&it| it > 32)?,
    );
    let (signedness, is_quotient) = match opcode {
        Opcode::SDiv | Opcode::SRem => (Signed, opcode == Opcode::SDiv),
        _ => (Unsigned, opcode == Opcode::UDiv),
    };
    let [a, b] = [0, 1].map(|index| Int::new(builder, division.operand(index)));
    let quotient = match b.as_constant() {
        Some(divisor) if divisor.is_power_of_two() && b.is_never_negative() => {
            let places = divisor.ilog2();
            match signedness {
                Signed => (a + (a.sign_mask() & (divisor - 1))).shift(Opcode::AShr, places),
                Unsigned => a >> places,
            }
        }
        _ => {
            let arguments = [a, b].map(|it| it.resize_as(signedness, 64).value());
            let routine = format!("{}div64", signedness.letter());
            let quotient = library::call(builder, &routine, arguments[0].ty(), &arguments);
            quotient.set_call_pure();
            Int::new(builder, quotient).resize(bits)
        }
    };
    Some(
        if is_quotient {
            quotient
        } else {
            a - quotient * b
        }
        .value(),
    )
}

/// Between a float and an integer of 33 to 64 bits.
pub fn convert<'a>(builder: &'a Builder<'a>, cast: Value<'a>) -> Option<Value<'a>> {
    let (opcode, module, source) = (cast.opcode()?, builder.module(), cast.operand(0));
    let is_to_float = matches!(opcode, Opcode::SIToFP | Opcode::UIToFP);
    let (integer, float) = if is_to_float {
        (source, cast)
    } else {
        (cast, source)
    };
    let bits = integer.ty().bits().filter(|it| (33..=64).contains(it))?;
    let float_name = match float.ty().kind() {
        TypeKind::Float => "float",
        TypeKind::Double => "double",
        _ => return None,
    };
    let signedness: Signedness = if matches!(opcode, Opcode::SIToFP | Opcode::FPToSI) {
        Signed
    } else {
        Unsigned
    };
    let letter = signedness.letter();
    Some(if is_to_float {
        let wide = Int::new(builder, source).resize_as(signedness, 64).value();
        library::call(
            builder,
            &format!("{float_name}_from_{letter}64"),
            cast.ty(),
            &[wide],
        )
    } else {
        let wide = builder.cast(Opcode::FPExt, source, module.double());
        let result = library::call(
            builder,
            &format!("{letter}64_from_double"),
            module.int(64),
            &[wide],
        );
        Int::new(builder, result).resize(bits).value()
    })
}

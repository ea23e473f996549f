//! Shifts by a variable amount, funnel shifts and bit counts.

use super::int::Int;
use super::int::Signedness::{Signed, Unsigned};
use super::{Site, routine_width};
use crate::bridge::ir::{Opcode, Predicate, Value};
use crate::machine::opaque;
use crate::target::Architecture;

const WIDEST_ROUTINE: u32 = 64;

/// With at most this many bits of the amount unknown, conditional shifts beat a call.
const MOST_INLINE_STAGES: usize = 2;

pub(super) fn lower_shift<'a>(site: &'a Site<'a>, opcode: Opcode) -> Option<Int<'a>> {
    let (x, amount) = (site.operand(0), site.operand(1));
    let (bits, native) = (x.bits(), site.hardware.shift_bits);
    if bits <= native || amount.value().is_constant() {
        return None;
    }
    let possible = amount.possible_ones();
    let stages: Vec<u32> = (0..32)
        .map(|bit| 1 << bit)
        .filter(|&places| places < bits && possible & u64::from(places) != 0)
        .collect();
    let furthest: u32 = stages.iter().sum();

    let signedness = if opcode == Opcode::AShr {
        Signed
    } else {
        Unsigned
    };
    let result_bits = x.needed_bits(signedness) + if opcode == Opcode::Shl { furthest } else { 0 };
    let width = routine_width(result_bits.max(furthest + 1).min(bits));
    Some(if width != bits {
        let shifted = x
            .resize_as(signedness, width)
            .binary(opcode, amount.resize(width));
        shifted.resize_as(signedness, bits)
    } else if bits == 2 * native {
        shift_halves(opcode, x, amount)
    } else if stages.len() > 1
        && site
            .hardware
            .shifts_by_powers(opcode, bits, x.as_constant())
    {
        return None;
    } else if stages.len() <= MOST_INLINE_STAGES || bits == 8 || bits > WIDEST_ROUTINE {
        stages.into_iter().fold(x, |x, places| {
            let amount = amount.resize(routine_width(places.ilog2() + 1));
            let is_wanted = (amount & u128::from(places)).is_not_zero();
            is_wanted.choose(x.shift(opcode, places), x)
        })
    } else {
        let name = match opcode {
            Opcode::Shl => "shl",
            Opcode::LShr => "lshr",
            _ => "ashr",
        };
        site.call(&format!("{name}{bits}"), bits, &[x, amount.resize(8)])
    })
}

/// Shifts both halves by the amount modulo their width; its next bit moves one into the other.
fn shift_halves<'a>(opcode: Opcode, x: Int<'a>, amount: Int<'a>) -> Int<'a> {
    let (high, low) = x.halves();
    let half = u128::from(low.bits());
    let amount = amount.resize(low.bits());
    let (near, is_far) = (amount & (half - 1), (amount & half).is_not_zero());
    let zero = low.constant(0);
    if opcode == Opcode::Shl {
        let (high, low) = (
            funnel(Opcode::Shl, high, low, near),
            low.binary(opcode, near),
        );
        is_far.choose(low, high).above(is_far.choose(zero, low))
    } else {
        let fill = if opcode == Opcode::AShr {
            high.sign_mask()
        } else {
            zero
        };
        let (high, low) = (
            high.binary(opcode, near),
            funnel(Opcode::LShr, high, low, near),
        );
        is_far.choose(fill, high).above(is_far.choose(high, low))
    }
}

/// `llvm.fshl` for `Shl` and `llvm.fshr` for `LShr`, which is how LLVM writes rotations.
pub(super) fn lower_funnel<'a>(site: &'a Site<'a>, direction: Opcode) -> Option<Int<'a>> {
    let (high, low, amount) = (site.operand(0), site.operand(1), site.operand(2));
    let bits = high.bits();
    let is_native = bits.is_power_of_two() && (32..=site.hardware.shift_bits).contains(&bits);
    if is_native || amount.value().is_constant() {
        return None;
    }
    Some(funnel_by_any(direction, high, low, amount))
}

/// The amount counts modulo the width.
pub fn funnel_by_any<'a>(
    direction: Opcode,
    high: Int<'a>,
    low: Int<'a>,
    amount: Int<'a>,
) -> Int<'a> {
    let amount = match u128::from(high.bits()) {
        bits if bits.is_power_of_two() => amount & (bits - 1),
        bits => amount.binary(Opcode::URem, bits),
    };
    funnel(direction, high, low, amount)
}

/// The opposite shift is made in two steps, so that neither reaches the width when `amount` is zero.
fn funnel<'a>(direction: Opcode, high: Int<'a>, low: Int<'a>, amount: Int<'a>) -> Int<'a> {
    let rest = amount.constant((high.bits() - 1).into()) - amount;
    match direction {
        Opcode::Shl => high.binary(Opcode::Shl, amount) | (low >> 1).binary(Opcode::LShr, rest),
        _ => (high << 1).binary(Opcode::Shl, rest) | low.binary(Opcode::LShr, amount),
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Count {
    Ones,
    LeadingZeros,
    TrailingZeros,
}

impl Count {
    fn routine(self) -> &'static str {
        match self {
            Self::Ones => "popcount",
            Self::LeadingZeros => "clz",
            Self::TrailingZeros => "ctz",
        }
    }
}

pub(super) fn lower_count<'a>(site: &'a Site<'a>, count: Count) -> Option<Int<'a>> {
    let x = site.operand(0);
    if x.bits() <= site.hardware.count_bits {
        // For zero, x86's `bsf` and `bsr` leave their destination as it was, which may be input.
        // LLVM sets it beforehand, unless it is told or can prove that the operand is not zero.
        let may_keep_input = site.hardware.architecture == Architecture::X86_64
            && count != Count::Ones
            && site.operand(1).as_constant() == Some(1);
        let hidden = || Int::new(&site.builder, opaque::barrier(&site.builder, x.value()));
        return may_keep_input.then(|| count_in(site, count, hidden()));
    }
    if count == Count::Ones
        && site
            .instruction
            .users()
            .into_iter()
            .all(tells_only_up_to_two)
    {
        let one_if = |condition: Int<'a>| condition.resize(x.bits());
        return Some(one_if(x.is_not_zero()) + one_if((x & (x - 1)).is_not_zero()));
    }
    let (bits, width) = (x.bits(), routine_width(x.bits()));
    let padding = u128::from(width - bits);
    let x = x.resize(width);
    let counted = match count {
        _ if padding == 0 => count_in(site, count, x),
        Count::Ones => count_in(site, count, x),
        Count::LeadingZeros => count_in(site, count, x) - padding,
        Count::TrailingZeros => count_in(site, count, x | x.constant(1) << bits),
    };
    Some(counted.resize(bits))
}

/// LLVM writes "is a power of two" as a comparison of the count of ones with 1 or 2.
fn tells_only_up_to_two(user: Value) -> bool {
    use Predicate::{Eq, Ne, Ugt, Ult};
    let Some(predicate) = user.predicate() else {
        return false;
    };
    let limit = user.operand(1).as_unsigned();
    matches!(
        (predicate, limit),
        (Eq | Ne | Ugt, Some(1)) | (Ult, Some(2))
    )
}

/// Counts in a value whose width is a power of two. The result has that width too.
fn count_in<'a>(site: &'a Site<'a>, count: Count, x: Int<'a>) -> Int<'a> {
    let (bits, module) = (x.bits(), site.builder.module());
    if bits <= site.hardware.count_bits {
        let zero_is_poison = module.boolean(false);
        let (name, arguments) = match count {
            Count::Ones => ("llvm.ctpop", vec![x.value()]),
            Count::LeadingZeros => ("llvm.ctlz", vec![x.value(), zero_is_poison]),
            Count::TrailingZeros => ("llvm.cttz", vec![x.value(), zero_is_poison]),
        };
        let intrinsic = module.intrinsic(name, &[x.value().ty()]);
        return Int::new(&site.builder, site.builder.call(intrinsic, &arguments));
    }
    let is_word_machine = site.hardware.register_bits == 32;
    if is_word_machine && count != Count::Ones {
        if bits <= 32 {
            return count_zeros_in_word(count, x);
        }
    } else if site.hardware.count_bits == 0 && bits <= WIDEST_ROUTINE {
        return site
            .call(&format!("{}{bits}", count.routine()), 8, &[x])
            .resize(bits);
    }
    let (high, low) = x.halves();
    let (first, second) = match count {
        Count::Ones => {
            return (count_in(site, count, high) + count_in(site, count, low)).resize(bits);
        }
        Count::LeadingZeros => (high, low),
        Count::TrailingZeros => (low, high),
    };
    let skip = first.is_zero();
    let skipped = skip.choose(first.constant(first.bits().into()), 0);
    (skipped + count_in(site, count, skip.choose(second, first))).resize(bits)
}

/// A binary search in line, since a call would cost half as much again in saved registers.
fn count_zeros_in_word(count: Count, x: Int) -> Int {
    let bits = x.bits();
    if count == Count::TrailingZeros {
        return x.constant(bits.into()) - count_zeros_in_word(Count::LeadingZeros, !x & (x - 1));
    }
    // The one below a narrow number's bits ends the search there if it is zero.
    let mut rest = match bits {
        32 => x,
        _ => x.resize(32) << (32 - bits) | 1 << (31 - bits),
    };
    let mut zeros = rest.constant(0);
    for places in [16u32, 8, 4].into_iter().filter(|&places| places <= bits) {
        let are_zero = ((rest >> (32 - places)) - 1) >> 31;
        let step = are_zero << places.ilog2();
        (rest, zeros) = (rest.binary(Opcode::Shl, step), zeros + step);
    }
    // Two bits for each value of the top three, which hold the answer unless the fourth is the first one.
    let table = rest.constant(0b01_01_10_11);
    zeros = zeros + (table.binary(Opcode::LShr, rest >> 29 << 1) & 3);
    if bits == 32 && !x.is_never_zero() {
        zeros = zeros + x.is_zero().resize(32);
    }
    zeros.resize(bits)
}

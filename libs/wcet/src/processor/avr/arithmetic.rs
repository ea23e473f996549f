//! AVR's arithmetic.
//!
//! An instruction that takes the carry continues the operation before it, and its result replaces
//! the earlier bytes by those of one wider word. The flags then speak of the whole word.

use smallvec::smallvec;
use takt_avr::{BinaryOp, Flag, MultiplyOp, Pair, Reg, UnaryOp};

use super::{C, N, S, V, Z, read, read_flag, write};
use crate::domain::{Byte, Condition, Kind, Logic, Relation, Value};
use crate::processor::both;
use crate::run::Machine;
use crate::state::{Chain, Chained};

pub fn word_sum(m: &mut Machine, is_add: bool, d: Pair, k: u8) {
    let operation = if is_add {
        Chained::Add
    } else {
        Chained::Subtract
    };
    let mut chain = new_chain(operation, Value::constant(1, 0));
    for (half, k) in [(d.low(), k), (d.high(), 0)] {
        extend(
            &mut chain,
            Some(half),
            m.byte(half.index()),
            Byte::constant(k),
        );
    }
    finish_sum(m, chain);
    let result = m.word(d.low().index(), 2);
    m.state.flags[Z] = Some(Condition::is_zero(&result));
}

pub fn binary(m: &mut Machine, op: BinaryOp, d: Reg, source: Byte) {
    use BinaryOp::*;
    let logic = match op {
        Mov => return m.state.registers[d.index()] = source,
        And => Logic::And,
        Or => Logic::Or,
        Eor => Logic::Xor,
        Add | Adc | Sub | Sbc | Cp | Cpc => {
            let operation = if matches!(op, Add | Adc) {
                Chained::Add
            } else {
                Chained::Subtract
            };
            let mut chain = match op {
                Adc | Sbc | Cpc => continued(m, &[operation]),
                _ => new_chain(operation, Value::constant(1, 0)),
            };
            let lower_zero = matches!(op, Sbc | Cpc).then(|| read_flag(m, Flag::Z));
            let is_whole = chain.has_zero_flag;
            extend(
                &mut chain,
                (!matches!(op, Cp | Cpc)).then_some(d),
                m.byte(d.index()),
                source,
            );
            let top = finish_sum(m, chain);
            match lower_zero {
                Some(_) if is_whole => {}
                Some(lower) => {
                    m.state.flags[Z] = Some(both(m, lower, Condition::is_zero(&top.value())))
                }
                None if op == Adc => m.state.flags[Z] = Some(Condition::is_zero(&top.value())),
                None => {}
            }
            return;
        }
    };
    let before = m.byte(d.index());
    // `tst` leaves its byte a part of its word.
    let result = match logic != Logic::Xor && before.is_identical(&source) {
        true => before.value(),
        false => write(m, d, Value::logic(logic, &before.value(), &source.value())),
    };
    set_flags(
        m,
        &result,
        Some(Condition::is_negative(&result)),
        Some(Condition::known(false)),
    );
}

/// All but the carry.
fn set_flags(
    m: &mut Machine,
    result: &Value,
    less: Option<Condition>,
    overflow: Option<Condition>,
) {
    let flags = &mut m.state.flags;
    (flags[Z], flags[N]) = (
        Some(Condition::is_zero(result)),
        Some(Condition::is_negative(result)),
    );
    (flags[V], flags[S]) = (overflow, less);
    if let Some(chain) = &mut m.state.chain {
        chain.has_zero_flag = false;
    }
}

fn new_chain(operation: Chained, carry: Value) -> Chain {
    let has_zero_flag = carry.as_constant() == Some(0);
    Chain {
        operation,
        operands: Default::default(),
        carry,
        results: smallvec![],
        has_zero_flag,
    }
}

/// The chain that the carry flag belongs to, or a new one that starts with that flag.
fn continued(m: &mut Machine, operations: &[Chained]) -> Chain {
    let longest = if operations.contains(&Chained::ShiftRight) {
        7
    } else {
        8
    };
    let open = m
        .state
        .chain
        .take()
        .filter(|it| operations.contains(&it.operation) && it.results.len() < longest);
    open.unwrap_or_else(|| {
        let flag = read_flag(m, Flag::C);
        let known = m
            .state
            .knowledge
            .decide(&flag)
            .map(|set| Value::constant(1, set.into()));
        let carry = known.unwrap_or_else(|| m.state.lightened(flag.value()));
        Chain {
            has_zero_flag: false,
            ..new_chain(operations[0], carry)
        }
    })
}

fn extend(chain: &mut Chain, written: Option<Reg>, a: Byte, b: Byte) {
    chain
        .results
        .push(written.map(|register| (register.index(), a.clone())));
    chain.operands[0].push(a);
    chain.operands[1].push(b);
}

/// Gives the registers that still hold a byte of the chain the byte of its wider result.
fn write_results(m: &mut Machine, chain: &mut Chain, bytes: impl Iterator<Item = Byte>) {
    let fresh = chain.results.iter().map(|it| {
        it.as_ref()
            .is_some_and(|(index, old)| m.state.registers[*index].is_identical(old))
    });
    let fresh: smallvec::SmallVec<[bool; 8]> = fresh.collect();
    for (place, byte) in bytes.enumerate().take(fresh.len()) {
        let later = |index: usize| {
            chain.results[place + 1..]
                .iter()
                .flatten()
                .any(|it| it.0 == index)
        };
        chain.results[place] = chain.results[place]
            .clone()
            .filter(|it| fresh[place] && !later(it.0))
            .map(|it| (it.0, byte));
        if let Some((index, byte)) = &chain.results[place] {
            m.state.registers[*index] = byte.clone();
        }
    }
}

/// Sets all the flags, the zero flag for the whole word, and gives the top byte.
fn finish_sum(m: &mut Machine, mut chain: Chain) -> Byte {
    let [a, b] = chain.operands.each_ref().map(|bytes| Value::join(bytes));
    let (size, is_add) = (a.size(), chain.operation == Chained::Add);
    let sign = if is_add { 1 } else { u64::MAX };
    let is_plain = chain.carry.as_constant() == Some(0);
    let combine = |size, a: &Value, b: &Value| {
        Value::sum(
            size,
            0,
            [
                (a.clone(), 1),
                (b.clone(), sign),
                (chain.carry.clone(), sign),
            ],
        )
    };
    let result = m.state.lightened(combine(size, &a, &b));
    let wide = |extend: fn(&Value, u8) -> Value| {
        (size < 8).then(|| combine(size + 1, &extend(&a, size + 1), &extend(&b, size + 1)))
    };

    let carry = match (is_add, is_plain) {
        (true, _) if is_plain || a == b => Some(Condition::new(Relation::Carries, &a, &b)),
        (false, true) => Some(Condition::new(Relation::Below, &a, &b)),
        _ => wide(Value::resize).map(|sum| Condition::bit_is_set(&sum, 8 * u32::from(size))),
    };
    let are_constant = [&a, &b, &chain.carry]
        .iter()
        .all(|it| it.as_constant().is_some());
    let less = match !is_add && is_plain {
        true => Some(Condition::new(Relation::Less, &a, &b)),
        false => (b.as_constant().is_some())
            .then(|| wide(Value::sign_extend))
            .flatten()
            .map(|it| Condition::is_negative(&it)),
    };
    let negative = Condition::is_negative(&result);
    let overflow = less
        .as_ref()
        .filter(|_| are_constant)
        .map(|less| Condition::known(less.as_constant() != negative.as_constant()))
        .or_else(|| (is_plain && size < 8).then(|| Condition::overflows(is_add, &a, &b)));
    let zero = if !is_add && is_plain {
        Condition::new(Relation::Equal, &a, &b)
    } else {
        Condition::is_zero(&result)
    };
    m.state.flags = [carry, Some(zero), Some(negative), overflow, less];

    let mut top = result.byte(size - 1);
    write_results(m, &mut chain, result.bytes());
    // `sbc r, r` spreads the carry, which for a sign extension must stay recognisable.
    if let (false, 1, Some(0), Some(0), Some(Kind::Test(flag))) = (
        is_add,
        size,
        a.as_constant(),
        b.as_constant(),
        chain.carry.kind(),
    ) {
        top = flag.mask_byte().into();
        m.state.flags[C] = Some(flag.clone());
        m.state.flags[V] = Some(Condition::known(false));
        write_results(m, &mut chain, [top.clone()].into_iter());
        m.state.chain = None;
        return top;
    }
    m.state.chain = Some(chain);
    top
}

pub fn unary(m: &mut Machine, op: UnaryOp, d: Reg) {
    let before = m.byte(d.index());
    let constant = |bits| Value::constant(1, bits);
    match op {
        UnaryOp::Com => {
            let result = write(m, d, before.value().complement());
            set_flags(
                m,
                &result,
                Some(Condition::is_negative(&result)),
                Some(Condition::known(false)),
            );
            (m.state.flags[C], m.state.chain) = (Some(Condition::known(true)), None);
        }
        UnaryOp::Neg => {
            let mut chain = new_chain(Chained::Subtract, constant(0));
            extend(&mut chain, Some(d), Byte::constant(0), before.clone());
            chain.results[0] = Some((d.index(), before));
            finish_sum(m, chain);
        }
        UnaryOp::Swap => {
            let value = before.value();
            write(
                m,
                d,
                Value::logic(Logic::Or, &value.times(16), &value.shift_right(4)),
            );
        }
        UnaryOp::Inc | UnaryOp::Dec => {
            let (step, wraps_at) = if op == UnaryOp::Inc {
                (1, 0x7f)
            } else {
                (0xff, 0x80)
            };
            let value = before.value();
            let result = write(m, d, value.plus(step));
            let less = Condition::new(Relation::Less, &value, &constant(step.wrapping_neg()));
            set_flags(
                m,
                &result,
                Some(less),
                Some(Condition::new(Relation::Equal, &value, &constant(wraps_at))),
            );
        }
        UnaryOp::Lsr => shift_right(m, d, new_chain(Chained::ShiftRight, constant(0))),
        UnaryOp::Asr => shift_right(m, d, new_chain(Chained::ShiftRightSigned, constant(0))),
        UnaryOp::Ror => {
            let chain = continued(m, &[Chained::ShiftRight, Chained::ShiftRightSigned]);
            shift_right(m, d, chain);
        }
    }
}

/// Such a chain goes from the highest byte down.
fn shift_right(m: &mut Machine, d: Reg, mut chain: Chain) {
    let before = m.byte(d.index());
    extend(&mut chain, Some(d), before.clone(), Byte::constant(0));
    let size = chain.results.len() as u8;
    let mut bytes: smallvec::SmallVec<[Byte; 8]> =
        chain.operands[0].iter().rev().cloned().collect();
    let shifted = match chain.operation {
        Chained::ShiftRightSigned => Value::join(&bytes).shift_right_signed(1),
        _ => {
            bytes.push(chain.carry.clone().into());
            Value::join(&bytes).extract(1, size)
        }
    };
    let shifted = m.state.lightened(shifted);
    write_results(
        m,
        &mut chain,
        (0..size).rev().map(|index| shifted.byte(index)),
    );
    let lost = Condition::bit_is_set(&before.value(), 0);
    let low = shifted.resize(1);
    // The overflow flag tells whether the new sign differs from the bit that was lost.
    let sign = Condition::is_negative(&low);
    let is_unsigned =
        size == 1 && chain.operation == Chained::ShiftRight && chain.carry.as_constant() == Some(0);
    let known = sign.as_constant().or(is_unsigned.then_some(false));
    let overflow = known.map(|is_set| lost.clone().is(!is_set));
    set_flags(m, &low, Some(lost.clone()), overflow);
    (m.state.flags[C], m.state.chain) = (Some(lost), Some(chain));
}

pub fn multiply(m: &mut Machine, op: MultiplyOp, d: Reg, r: Reg) {
    use MultiplyOp::*;
    let mut factor = |register, is_signed| {
        if is_signed {
            read(m, register).sign_extend(2)
        } else {
            read(m, register).resize(2)
        }
    };
    let product =
        factor(d, !matches!(op, Mul | Fmul)).multiply(&factor(r, matches!(op, Muls | Fmuls)));
    let result = if matches!(op, Fmul | Fmuls | Fmulsu) {
        product.times(2)
    } else {
        product.clone()
    };
    let result = m.state.lightened(result);
    m.set_word(Pair::PRODUCT.low().index(), &result);
    (m.state.flags[C], m.state.flags[Z]) = (
        Some(Condition::is_negative(&product)),
        Some(Condition::is_zero(&result)),
    );
    m.state.chain = None;
}

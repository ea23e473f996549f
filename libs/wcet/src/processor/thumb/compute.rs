//! Arithmetic and the flags.

use super::decode::{Op, Shift};
use crate::domain::{Condition, Logic, Range, Relation, Value};
use crate::processor::both;
use crate::run::Machine;

const C: usize = 0;
const Z: usize = 1;
const N: usize = 2;
const V: usize = 3;
/// No flag of the processor: it holds when N and V differ.
const LESS: usize = 4;

/// Sets the flags, and gives the result.
pub fn compute(m: &mut Machine, op: Op, a: &Value, b: &Value) -> Value {
    let result = match op {
        Op::Add | Op::AddWithCarry | Op::Subtract | Op::SubtractWithCarry => {
            return sum(m, op, a, b);
        }
        Op::Multiply => a.multiply(b),
        Op::And => Value::logic(Logic::And, a, b),
        Op::AndNot => Value::logic(Logic::And, a, &b.complement()),
        Op::Or => Value::logic(Logic::Or, a, b),
        Op::Xor => Value::logic(Logic::Xor, a, b),
        Op::Shift(direction) => shift(m, direction, a, &b.resize(1)),
    };
    let result = m.state.lightened(result);
    let negative = match (op, b.as_constant()) {
        // This is how a single bit is tested.
        (Op::Shift(Shift::Left), Some(places @ 1..32)) => {
            Condition::bit_is_set(a, 31 - places as u32)
        }
        _ => Condition::is_negative(&result),
    };
    let flags = &mut m.state.flags;
    let overflow = flags[V].as_ref().and_then(Condition::as_constant);
    flags[LESS] = overflow.map(|overflow| negative.clone().is(!overflow));
    (flags[Z], flags[N]) = (Some(Condition::is_zero(&result)), Some(negative));
    result
}

/// The condition with this number in a branch.
pub fn condition(m: &mut Machine, number: u8) -> Condition {
    let even = match number / 2 {
        0 => flag(m, Z),
        1 => flag(m, C),
        2 => flag(m, N),
        3 => flag(m, V),
        4 => {
            let at_least = flag(m, C);
            strictly(m, at_least)
        }
        5 => flag(m, LESS).negated(),
        _ => {
            let at_least = flag(m, LESS).negated();
            strictly(m, at_least)
        }
    };
    even.is(number.is_multiple_of(2))
}

/// `at_least` holds, and the zero flag is clear.
fn strictly(m: &mut Machine, at_least: Condition) -> Condition {
    let (
        zero,
        Condition {
            relation,
            a,
            b,
            holds,
        },
    ) = (flag(m, Z), &at_least);
    let is_order = matches!(relation, Relation::Below | Relation::Less) && !holds;
    match is_order && zero == Condition::new(Relation::Equal, a, b) {
        true => Condition::new(*relation, b, a),
        false => both(m, at_least, zero.negated()),
    }
}

fn flag(m: &mut Machine, index: usize) -> Condition {
    m.state.flags[index]
        .get_or_insert_with(Condition::unknown)
        .clone()
}

fn sum(m: &mut Machine, op: Op, a: &Value, b: &Value) -> Value {
    let is_add = matches!(op, Op::Add | Op::AddWithCarry);
    // A subtraction borrows when the carry is clear.
    let extra = match op {
        Op::Add | Op::Subtract => Condition::known(false),
        _ => flag(m, C).is(is_add),
    };
    let extra = m
        .state
        .knowledge
        .decide(&extra)
        .map_or(extra, Condition::known);
    let (is_plain, extra) = (
        extra.as_constant() == Some(false),
        m.state.lightened(extra.value()),
    );
    let sign = if is_add { 1 } else { u64::MAX };
    let combined = |size, extend: fn(&Value, u8) -> Value| {
        let terms = [
            (extend(a, size), 1),
            (extend(b, size), sign),
            (extra.clone(), sign),
        ];
        m.state.lightened(Value::sum(size, 0, terms))
    };
    let result = combined(4, Value::resize);
    let negative = Condition::is_negative(&result);
    let (carry, zero, less) = if !is_add && is_plain {
        let holds = |relation| Condition::new(relation, a, b);
        (
            holds(Relation::Below).negated(),
            holds(Relation::Equal),
            holds(Relation::Less),
        )
    } else {
        let carry = match is_add && (is_plain || a == b) {
            true => Condition::new(Relation::Carries, a, b),
            false => Condition::bit_is_set(&combined(5, Value::resize), 32).is(is_add),
        };
        let less = Condition::is_negative(&combined(5, Value::sign_extend));
        (carry, Condition::is_zero(&result), less)
    };
    let overflow = less.as_constant().zip(negative.as_constant());
    let overflow = overflow.map(|(less, negative)| Condition::known(less != negative));
    let overflow = overflow.or_else(|| is_plain.then(|| Condition::overflows(is_add, a, b)));
    m.state.flags = [
        Some(carry),
        Some(zero),
        Some(negative),
        overflow,
        Some(less),
    ];
    result
}

/// Sets the carry.
fn shift(m: &mut Machine, direction: Shift, value: &Value, places: &Value) -> Value {
    let Some(places) = m.state.knowledge.point(places).map(|it| it as u32) else {
        m.state.flags[C] = None;
        let (range, fewest) = (
            m.state.knowledge.range(value),
            m.state.knowledge.range(places).unsigned().0,
        );
        let range = match (direction, range.signed()) {
            (Shift::Right, _) => {
                Range::between(4, 0, (range.unsigned().1 >> fewest.min(32)).into())
            }
            (Shift::RightSigned, (low, high)) => {
                Range::between(4, low.min(0).into(), high.max(-1).into())
            }
            _ => Range::full(4),
        };
        return Value::unknown(range, value.is_from_frame());
    };
    let left = |places: u32| value.times(1 << places.min(32));
    let (result, last_out) = match direction {
        _ if places == 0 => return value.clone(),
        Shift::Left => (left(places), 32_u32.checked_sub(places)),
        Shift::Right => (
            value.shift_right(places),
            Some(places - 1).filter(|&it| it < 32),
        ),
        Shift::RightSigned => (
            value.shift_right_signed(places.min(31)),
            Some(places.min(32) - 1),
        ),
        Shift::Rotate => {
            let low = value.shift_right(places % 32);
            (
                Value::logic(Logic::Or, &low, &left(32 - places % 32)),
                Some((places - 1) % 32),
            )
        }
    };
    let carry = last_out.map_or(Condition::known(false), |bit| {
        Condition::bit_is_set(value, bit)
    });
    m.state.flags[C] = Some(carry);
    result
}

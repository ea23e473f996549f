//! Comparisons, which is what a processor's flags stand for.

use super::value::mix;
use super::{Byte, Kind, Logic, Value, signed};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Relation {
    Equal,
    /// Unsigned.
    Below,
    /// Signed.
    Less,
    /// The two have no bit in common.
    Disjoint,
    /// Their sum does not fit.
    Carries,
    /// Their signed sum, or difference, does not fit. They have fewer than eight bytes.
    SumOverflows,
    DifferenceOverflows,
}

/// Says that `a` stands in a relation to `b`, or that it does not.
#[derive(Clone, Debug, PartialEq)]
pub struct Condition {
    pub relation: Relation,
    pub a: Value,
    pub b: Value,
    pub holds: bool,
}

impl Condition {
    pub fn new(relation: Relation, a: &Value, b: &Value) -> Self {
        Self {
            relation,
            a: a.clone(),
            b: b.clone(),
            holds: true,
        }
    }

    pub const fn known(holds: bool) -> Self {
        Self {
            relation: Relation::Equal,
            a: Value::constant(1, 0),
            b: Value::constant(1, 0),
            holds,
        }
    }

    pub fn unknown() -> Self {
        Self::is_zero(&Value::any(1))
    }

    pub fn is_zero(value: &Value) -> Self {
        Self::new(Relation::Equal, value, &Value::constant(value.size(), 0))
    }

    pub fn is_negative(value: &Value) -> Self {
        Self::new(Relation::Less, value, &Value::constant(value.size(), 0))
    }

    pub fn bit_is_set(value: &Value, bit: u32) -> Self {
        Self::new(
            Relation::Disjoint,
            value,
            &Value::constant(value.size(), 1 << bit),
        )
        .negated()
    }

    pub fn overflows(is_sum: bool, a: &Value, b: &Value) -> Self {
        match is_sum {
            true => Self::new(Relation::SumOverflows, a, b),
            false => Self::new(Relation::DifferenceOverflows, a, b),
        }
    }

    pub fn negated(self) -> Self {
        self.is(false)
    }

    /// Itself, or its negation.
    pub fn is(self, outcome: bool) -> Self {
        Self {
            holds: self.holds == outcome,
            ..self
        }
    }

    /// The outcome, if it needs no knowledge.
    pub fn as_constant(&self) -> Option<bool> {
        let (a, b, size) = (self.a.as_constant()?, self.b.as_constant()?, self.a.size());
        let holds = match self.relation {
            Relation::Equal => a == b,
            Relation::Below => a < b,
            Relation::Less => signed(a, size) < signed(b, size),
            Relation::Disjoint => a & b == 0,
            Relation::Carries => b > !a & super::mask(size),
            Relation::SumOverflows | Relation::DifferenceOverflows => {
                return self.simplified().as_constant();
            }
        };
        Some(holds == self.holds)
    }

    /// A byte that is one if it holds, and otherwise zero.
    pub fn value(&self) -> Value {
        match self.as_constant() {
            Some(holds) => Value::constant(1, holds.into()),
            None => Value::node(1, Kind::Test(self.clone())),
        }
    }

    /// All ones if it holds, and otherwise zero.
    pub fn mask_byte(&self) -> Value {
        let plain = self.simplified();
        match plain.relation == Relation::Less && plain.holds && plain.b.as_constant() == Some(0) {
            true => plain.a.sign_byte(),
            false => self.value().times(u64::MAX),
        }
    }

    /// The same for a condition and its negation.
    pub(super) fn id(&self) -> u128 {
        mix(mix(self.relation as u128 + 16, self.a.id()), self.b.id())
    }

    /// The same condition, as [`Relation::Equal`], [`Relation::Below`] or [`Relation::Less`].
    pub fn simplified(&self) -> Self {
        let (a, b) = (&self.a, &self.b);
        let plain = match (self.relation, a.kind(), b.as_constant()) {
            (Relation::Disjoint, ..) => Self::is_zero(&Value::logic(Logic::And, a, b)),
            (Relation::Carries, ..) if a == b => Self::is_negative(a),
            (Relation::Carries, ..) if a.as_constant().is_some() => {
                Self::new(Relation::Below, &a.complement(), b)
            }
            (Relation::Carries, ..) => Self::new(Relation::Below, &b.complement(), a),
            (Relation::SumOverflows | Relation::DifferenceOverflows, ..) => {
                let sign = if self.relation == Relation::SumOverflows {
                    1
                } else {
                    u64::MAX
                };
                let (wide, count) = (a.size() + 1, 1 << (8 * a.size()));
                let terms = [(a.sign_extend(wide), 1), (b.sign_extend(wide), sign)];
                let above_least = Value::sum(wide, count / 2, terms);
                Self::new(Relation::Below, &above_least, &Value::constant(wide, count)).negated()
            }
            (Relation::Equal, Some(Kind::Logic(Logic::Xor, x, y)), Some(0)) => {
                Self::new(Relation::Equal, x, y)
            }
            (Relation::Equal, Some(Kind::Logic(Logic::Or, ..)), Some(0)) => {
                Self::is_zero(&side_by_side(a))
            }
            _ => return self.clone(),
        };
        plain.is(self.holds)
    }
}

/// 8-bit code tests a word for zero by an `or` of its bytes. This gives the word back.
fn side_by_side(union: &Value) -> Value {
    let (mut leaves, mut pending) = (Vec::new(), vec![union]);
    while let Some(next) = pending.pop() {
        match next.kind() {
            Some(Kind::Logic(Logic::Or, a, b)) => pending.extend([b, a]),

            _ => leaves.push(Byte::from(next.clone())),
        }
    }
    leaves.sort_by_key(|byte| byte.index);
    if union.size() == 1 && leaves.len() <= 8 {
        Value::join(&leaves)
    } else {
        union.clone()
    }
}

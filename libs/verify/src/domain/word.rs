//! Bytes, and the arithmetic of up to eight of them together.
//!
//! [`Bits`] does the arithmetic proper. This file adds the rules by which relations survive it.

use super::relation::reduce;
use super::{Base, Bits, Home, Origin, Relation, Truth};
use crate::micro::Binary;

/// The [`Bits`] of one byte, and its relation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Byte {
    known: u8,
    value: u8,
    input: u8,
    pub origin: Origin,
    pub relation: Relation,
}

impl Byte {
    pub const PUBLIC: Byte = Byte {
        known: 0,
        value: 0,
        input: 0,
        origin: Origin::NONE,
        relation: Relation::None,
    };
    pub const INPUT: Byte = Byte {
        input: 0xff,
        origin: Origin::DATA,
        ..Byte::PUBLIC
    };
    pub const ARGUMENT: Byte = Byte {
        input: 0xff,
        ..Byte::PUBLIC
    };

    pub const fn constant(value: u8) -> Byte {
        Byte {
            known: 0xff,
            value,
            ..Byte::PUBLIC
        }
    }

    /// Byte `index` of `bits`.
    pub fn of(bits: Bits, index: u8) -> Byte {
        let byte = |bits: u64| (bits >> (index * 8)) as u8;
        let (known, input) = (byte(bits.known), byte(bits.input));
        let origin = match (known, input) {
            (0xff, _) => Origin::NONE,
            (_, 0) => bits.origin.without(Origin::DATA),
            _ => bits.origin,
        };
        Byte {
            known,
            value: byte(bits.value),
            input,
            origin,
            relation: Relation::None,
        }
    }

    pub fn as_constant(self) -> Option<u8> {
        (self.known == 0xff).then_some(self.value)
    }

    pub fn is_input(self) -> bool {
        self.input != 0
    }

    pub fn related(self, relation: Relation) -> Byte {
        Byte { relation, ..self }
    }

    /// Nothing but whether it is input, and its origin.
    pub fn class(self) -> Byte {
        let input = if self.is_input() { 0xff } else { 0 };
        Byte {
            input,
            origin: self.origin,
            ..Byte::PUBLIC
        }
    }

    pub fn declassified(self) -> Byte {
        match self.is_input() {
            true => Byte {
                input: 0,
                origin: self.origin.without(Origin::DATA),
                relation: Relation::None,
                ..self
            },
            false => self,
        }
    }

    /// One of two bytes, chosen by something public.
    pub fn join(self, other: Byte) -> Byte {
        let known = self.known & other.known & !(self.value ^ other.value);
        Byte {
            known,
            value: self.value & known,
            input: self.input | other.input,
            origin: self.origin | other.origin,
            relation: match self.relation == other.relation {
                true => self.relation,
                false => Relation::None,
            },
        }
    }

    /// Gives up at once what a loop would take from it one bit at a time, since it was `before`.
    pub fn widened(mut self, before: Byte) -> Byte {
        if self.known != before.known {
            (self.known, self.value) = (0, 0);
        }
        if self.input != before.input {
            self.input = !self.known;
        }
        self
    }

    /// Turns the result of a [`Byte::join`] into that of a choice by input.
    pub fn chosen_by_input(self) -> Byte {
        match self.relation {
            // The ways may have given one name to different values.
            Relation::Part {
                base: Base::Origin(_),
                ..
            } => self
                .related(Relation::None)
                .chosen_by_input()
                .related(self.relation),
            Relation::Part { .. } => self,
            _ if self.known == 0xff => self,
            _ => Byte {
                input: !self.known,
                origin: self.origin | Origin::DATA,
                relation: Relation::None,
                ..self
            },
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Word {
    /// Zero from `size` on.
    bytes: [Byte; 8],
    pub(super) size: u8,
}

impl Word {
    pub fn zero(size: u8) -> Word {
        Word {
            bytes: [Byte::constant(0); 8],
            size,
        }
    }

    pub fn new(bits: Bits, size: u8) -> Word {
        let mut word = Word::zero(size);
        for index in 0..size {
            word.bytes[usize::from(index)] = Byte::of(bits, index);
        }
        word
    }

    pub fn bytes(&self) -> &[Byte] {
        &self.bytes[..self.size.into()]
    }

    pub fn bytes_mut(&mut self) -> &mut [Byte] {
        &mut self.bytes[..self.size.into()]
    }

    pub fn bits(&self) -> Bits {
        self.bytes()
            .iter()
            .rfold(Bits::constant(0), |high, byte| Bits {
                known: high.known << 8 | u64::from(byte.known),
                value: high.value << 8 | u64::from(byte.value),
                input: high.input << 8 | u64::from(byte.input),
                origin: high.origin | byte.origin,
            })
    }

    pub(super) fn relate(&mut self, relation: impl Fn(u8) -> Relation) {
        for (index, byte) in (0..).zip(self.bytes_mut()) {
            byte.relation = relation(index);
        }
    }

    /// Declares that the word is `base + offset`.
    pub fn naming(mut self, base: Base, offset: i64) -> Word {
        self.relate(|index| Relation::part(base, offset, index));
        self
    }

    /// The longest run of low bytes that are adjacent bytes of one `base + offset`.
    pub(super) fn run(&self) -> Option<Run> {
        let Relation::Part {
            base,
            offset,
            index: first,
        } = self.bytes[0].relation
        else {
            return None;
        };
        let mut run = Run {
            base,
            offset,
            first,
            size: 1,
        };
        for byte in &self.bytes()[1..] {
            match byte.relation {
                Relation::Part {
                    base,
                    offset,
                    index,
                } if base == run.base
                    && index == run.end()
                    && reduce(offset.into(), index - 1) == Some(run.offset) =>
                {
                    run = Run {
                        offset,
                        size: run.size + 1,
                        ..run
                    };
                }
                _ => break,
            }
        }
        Some(run)
    }

    /// The `base + offset` that the whole word is.
    pub fn exact(&self) -> Option<(Base, i32)> {
        let run = self
            .run()
            .filter(|run| run.first == 0 && run.size == self.size)?;
        Some((run.base, run.offset))
    }

    /// The argument that its low bytes are a public distance from, and how many they are.
    pub fn near(&self) -> Option<(Home, u8)> {
        let run = self.run().filter(|run| run.first == 0)?;
        Some((run.base.home()?, run.size))
    }

    /// Only a counter's relation survives, which is all that a test of it for zero needs.
    pub fn binary(&self, op: Binary, other: &Word) -> Word {
        let mut result = Word::new(self.bits().binary(op, other.bits(), self.size), self.size);
        let mut operands = self.bytes().iter().chain(other.bytes());
        if !operands.any(|byte| byte.relation.is_counter()) {
            return result;
        }
        let amount = other.bits().as_constant();
        let whole_bytes = amount
            .filter(|amount| amount % 8 == 0 && *amount < 64)
            .map(|amount| amount as usize / 8);
        let moved = |from: Option<usize>| {
            from.and_then(|from| self.bytes().get(from))
                .map_or(Relation::None, |byte| byte.relation)
        };
        result.relate(|index| {
            let index = usize::from(index);
            let (a, b) = (self.bytes[index], other.bytes[index]);
            let relation = match op {
                Binary::And if b.as_constant() == Some(0xff) => a.relation,
                Binary::And if a.as_constant() == Some(0xff) => b.relation,
                Binary::And => a.relation.given(true).and(b.relation.given(true)),
                Binary::Or | Binary::Xor if b.as_constant() == Some(0) => a.relation,
                Binary::Or | Binary::Xor if a.as_constant() == Some(0) => b.relation,
                Binary::Or => a.relation.given(false).and(b.relation.given(false)),
                Binary::ShiftLeft => moved(whole_bytes.and_then(|bytes| index.checked_sub(bytes))),
                Binary::ShiftRight | Binary::ShiftRightSigned => {
                    moved(whole_bytes.map(|bytes| index + bytes))
                }
                Binary::Xor | Binary::Multiply => Relation::None,
            };
            if relation.is_counter() {
                relation
            } else {
                Relation::None
            }
        });
        result
    }

    pub fn sign_extend(&self, size: u8) -> Word {
        let mut result = Word::new(self.bits().sign_extend(self.size), size);
        result.relate(|index| match self.bytes[usize::from(index)].relation {
            relation if relation.is_counter() => relation,
            _ => Relation::None,
        });
        result
    }

    pub fn is_zero(&self) -> Byte {
        let bits = self.bits();
        let truth = match bits.truth() {
            Truth::Known(nonzero) => Truth::Known(!nonzero),
            unknown => unknown,
        };
        let each = self.bytes().iter().map(|byte| byte.relation.given(false));
        let mut relation = each.fold(Relation::None, Relation::and);
        if relation == Relation::None && bits.largest() <= 0xff {
            relation = self.bytes[0].relation.given(true);
        }
        Byte::of(Bits::flag(truth), 0).related(relation.negated())
    }

    pub fn select(condition: &Word, yes: &Word, no: &Word) -> Word {
        let truth = condition.bits().truth();
        let mut result = *yes;
        for (byte, &no) in result.bytes_mut().iter_mut().zip(no.bytes()) {
            *byte = match truth {
                Truth::Known(true) => *byte,
                Truth::Known(false) => no,
                Truth::Public => byte.join(no),
                Truth::Input => byte.join(no).chosen_by_input(),
            };
        }
        // A flag that is moved to a register still says the same.
        if let flag @ Relation::Zero { .. } = condition.bytes[0].relation
            && condition.size == 1
        {
            match (yes.bytes[0].as_constant(), no.bytes[0].as_constant()) {
                (Some(1..), Some(0)) => result.bytes[0].relation = flag,
                (Some(0), Some(1..)) => result.bytes[0].relation = flag.negated(),
                _ => {}
            }
        }
        result
    }
}

/// `size` bytes of `base + offset`, from byte `first` on.
#[derive(Clone, Copy)]
pub(super) struct Run {
    pub base: Base,
    pub offset: i32,
    pub first: u8,
    pub size: u8,
}

impl Run {
    pub fn end(self) -> u8 {
        self.first + self.size
    }
}

//! Ties a byte to a value that the analysis cannot know but can name.
//!
//! A relation describes one byte completely, so it survives being moved, spilled or pushed alone,
//! as pointers and counters are on AVR.

use takt_record::BoundId;

use super::Frame;
use crate::micro::Direction;

/// A named value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Base {
    /// The address that a frame's offsets count from.
    Stack(Frame),
    /// The address of this frame minus that of [`Frame::ENTRY`].
    Gap(Frame),
    /// What a word held at the function's entry.
    Argument(Home),
    /// That plus something public. The number names the operation or the join that gave the sum.
    /// It never stands for two values at once: a state that comes round a loop is joined with one
    /// that does not have the name yet, which removes it.
    Moved(Home, u32),
    ReturnAddress,
    /// What the registers of the `Origin` mark with this number held when it was last passed.
    Origin(u32),
    /// The runs that a stated bound has left: see [`super::Bound`].
    Counter(BoundId),
}

/// Where an argument was passed: its offset in the register file or in the caller's stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Home {
    Register(u16),
    Slot(i16),
}

impl Base {
    /// The argument that it is a public distance from.
    pub fn home(self) -> Option<Home> {
        match self {
            Base::Argument(home) | Base::Moved(home, _) => Some(home),
            _ => None,
        }
    }
}

/// An `offset` is reduced to the bytes that matter, so that equal bytes have equal relations.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Relation {
    #[default]
    None,
    /// Byte `index` of `base + offset`.
    Part { base: Base, offset: i32, index: u8 },

    /// The carry out of the low `size` bytes when `amount` was applied to `base + offset`.
    Carry {
        base: Base,
        offset: i32,
        amount: u32,
        size: u8,
        subtracted: bool,
    },
    /// The carry out of byte 0, when `base + low` was moved to the [`Base::Moved`] called `name`.
    Moving {
        base: Base,
        low: u8,
        name: u32,
        subtracted: bool,
    },
    /// The borrow out of byte 0, when the second `base + low` was taken from the first.
    Borrow { bases: [Base; 2], lows: [u8; 2] },
    /// If "this byte is not zero" equals `when`, then the set `bytes` of `base + offset` are zero.
    /// With no bytes, it says instead that the counter `base` has run out.
    Zero {
        base: Base,
        offset: i32,
        bytes: u8,
        when: bool,
    },
}

/// What `offset` contributes to bytes 0 to `index`, if that fits.
pub fn reduce(offset: i64, index: u8) -> Option<i32> {
    let spare = 56 - u32::from(index) * 8;
    i32::try_from(offset << spare >> spare).ok()
}

fn highest(bytes: u8) -> u8 {
    bytes.checked_ilog2().unwrap_or(0) as u8
}

impl Relation {
    pub fn part(base: Base, offset: i64, index: u8) -> Relation {
        reduce(offset, index).map_or(Relation::None, |offset| Relation::Part {
            base,
            offset,
            index,
        })
    }

    pub fn carry(base: Base, offset: i32, amount: u32, size: u8, direction: Direction) -> Relation {
        let subtracted = direction == Direction::Subtract;
        Relation::Carry {
            base,
            offset,
            amount,
            size,
            subtracted,
        }
    }

    pub fn base(self) -> Option<Base> {
        use Relation::*;
        match self {
            None | Borrow { .. } => Option::None,
            Part { base, .. } | Moving { base, .. } | Carry { base, .. } | Zero { base, .. } => {
                Some(base)
            }
        }
    }

    pub fn is_counter(self) -> bool {
        matches!(self.base(), Some(Base::Counter(_)))
    }

    /// The same byte in terms of `base`, where the old base was `base + shift`.
    pub fn rebase(self, base: Base, shift: i32) -> Relation {
        let moved = |offset: i32| i64::from(offset) + i64::from(shift);
        match self {
            Relation::Part { offset, index, .. } => Relation::part(base, moved(offset), index),
            Relation::Zero {
                offset,
                bytes: bytes @ 1..,
                when,
                ..
            } => reduce(moved(offset), highest(bytes)).map_or(Relation::None, |offset| {
                Relation::Zero {
                    base,
                    offset,
                    bytes,
                    when,
                }
            }),
            _ => Relation::None,
        }
    }

    /// That the bound `id` has been reached if "this byte is not zero" equals `when`.
    pub fn reached(id: BoundId, when: bool) -> Relation {
        Relation::Zero {
            base: Base::Counter(id),
            offset: 0,
            bytes: 0,
            when,
        }
    }

    /// What follows if "this byte is not zero" equals `truth`, as a [`Relation::Zero`].
    pub fn given(self, truth: bool) -> Relation {
        match self {
            Relation::Part {
                base: base @ (Base::Counter(_) | Base::Gap(_)),
                offset,
                index,
            } if !truth => Relation::Zero {
                base,
                offset,
                bytes: 1 << index,
                when: false,
            },
            Relation::Zero { when, .. } if when == truth => self,
            _ => Relation::None,
        }
    }

    /// The conclusions of two [`Relation::Zero`]s together, or one of them if they do not combine.
    pub fn and(self, other: Relation) -> Relation {
        use Relation::Zero;
        match (self, other) {
            (Zero { bytes: ours, .. }, Zero { bytes: theirs, .. }) if ours < theirs => {
                other.and(self)
            }
            (
                Zero {
                    base,
                    offset,
                    bytes,
                    when,
                },
                Zero {
                    base: lower_base,
                    offset: lower,
                    bytes: more,
                    ..
                },
            ) if base == lower_base && reduce(offset.into(), highest(more)) == Some(lower) => {
                Zero {
                    base,
                    offset,
                    bytes: bytes | more,
                    when,
                }
            }
            (Zero { .. }, _) => self,
            _ => other,
        }
    }

    /// The [`Relation::Zero`] of a flag that negates this one's byte.
    pub fn negated(self) -> Relation {
        match self {
            Relation::Zero {
                base,
                offset,
                bytes,
                when,
            } => Relation::Zero {
                base,
                offset,
                bytes,
                when: !when,
            },
            _ => Relation::None,
        }
    }
}

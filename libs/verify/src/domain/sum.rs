//! Addition and subtraction, and the rules by which relations survive them.
//!
//! On AVR a word is summed one byte at a time, so a carry remembers which sum it came from.

use super::relation::reduce;
use super::word::Run;
use super::{Base, Bits, Byte, Frame, Relation, Word};
use crate::micro::Direction;

pub struct Sum {
    pub direction: Direction,
    pub carry: Word,
    /// Tells this operation from all others in the function.
    pub name: u32,
}

impl Sum {
    /// The result and the carry out.
    pub fn of(&self, a: &Word, b: &Word) -> (Word, Byte) {
        let (a_bits, b_bits, carry) = (a.bits(), b.bits(), self.carry.bits());
        let (bits, carry_out) = a_bits.sum(self.direction, b_bits, carry, a.size);
        let (result, carry_out) = (Word::new(bits, a.size), Byte::of(carry_out, 0));
        let continues = matches!(self.carry_relation(), Relation::Carry { .. });
        if !continues && carry.as_constant() == Some(0) && b_bits.as_constant() == Some(0) {
            return (*a, carry_out);
        }
        let apply = |run: Run, amount| {
            self.offset(run, amount, result)
                .or_else(|| self.moved(run, amount, result))
        };
        let related = match (self.direction, a.run(), b.run()) {
            (Direction::Add, a, b) => a
                .and_then(|a| apply(a, b_bits))
                .or_else(|| apply(b?, a_bits)),
            (Direction::Subtract, Some(a), b) => b
                .and_then(|b| self.distance(a, b, result))
                .or_else(|| apply(a, b_bits)),
            (Direction::Subtract, None, _) => None,
        };
        related.map_or((result, carry_out), |(result, carry)| {
            (result, carry_out.related(carry))
        })
    }

    fn carry_relation(&self) -> Relation {
        self.carry.bytes()[0].relation
    }

    /// A constant changes the offset of a relation.
    fn offset(&self, run: Run, amount: Bits, mut result: Word) -> Option<(Word, Relation)> {
        let amount = self.total_amount(run, amount.truncate(run.size).as_constant()?)?;
        let offset = match self.direction {
            Direction::Add => i64::from(run.offset).wrapping_add(amount as i64),
            Direction::Subtract => i64::from(run.offset).wrapping_sub(amount as i64),
        };
        result.relate(|index| match index < run.size {
            true => Relation::part(run.base, offset, run.first + index),
            false => Relation::None,
        });
        let carry = match run.size == result.size && run.end() < 4 {
            true => Relation::carry(
                run.base,
                run.offset,
                amount as u32,
                run.end(),
                self.direction,
            ),
            false => Relation::None,
        };
        Some((result, carry))
    }

    /// What is applied to all of `base + offset` when `amount` and the carry are applied to the
    /// run. The carry must come from the same operation on the bytes below, or else be a constant.
    fn total_amount(&self, run: Run, amount: u64) -> Option<u64> {
        let shift = run.first * 8;
        if let relation @ Relation::Carry { amount: below, .. } = self.carry_relation()
            && let Some(offset) = run
                .first
                .checked_sub(1)
                .and_then(|last| reduce(run.offset.into(), last))
            && relation == Relation::carry(run.base, offset, below, run.first, self.direction)
        {
            return Some((amount << shift).wrapping_add(below.into()));
        }
        Some(amount.wrapping_add(self.carry.bits().as_constant()?) << shift)
    }

    /// A public amount leaves an argument at a public distance from where it was.
    fn moved(&self, run: Run, amount: Bits, mut result: Word) -> Option<(Word, Relation)> {
        let home = run.base.home()?;
        if run.size != result.size || amount.is_input() || !result.bits().is_input() {
            return None;
        }
        let subtracted = self.direction == Direction::Subtract;
        let moving = |name| Relation::Moving {
            base: run.base,
            low: run.offset as u8,
            name,
            subtracted,
        };
        let name = match (run.first, self.carry_relation()) {
            (0, _) if !self.carry.bits().is_input() => self.name,
            (1, carry @ Relation::Moving { name, .. }) if carry == moving(name) => name,
            _ => return None,
        };
        result.relate(|index| Relation::part(Base::Moved(home, name), 0, run.first + index));
        Some((
            result,
            if run.end() == 1 {
                moving(name)
            } else {
                Relation::None
            },
        ))
    }

    /// `a - b`, where the base cancels. This is how compilers end a loop over an array.
    fn distance(&self, a: Run, b: Run, result: Word) -> Option<(Word, Relation)> {
        let size = result.size;
        if (a.size, b.size, a.first) != (size, size, b.first) {
            return None;
        }
        let borrow = Relation::Borrow {
            bases: [a.base, b.base],
            lows: [a.offset as u8, b.offset as u8],
        };
        let is_whole = a.first == 0 && self.carry.bits().as_constant() == Some(0);
        let continues = a.first == 1 && self.carry_relation() == borrow;
        let distance = i64::from(a.offset) - i64::from(b.offset);
        let result = match (a.base, b.base) {
            (a, b) if is_whole && a == b => Word::new(Bits::constant(distance as u64), size),
            (a, b) if continues && a == b && size == 1 => {
                Word::new(Bits::constant((distance >> 8) as u64), size)
            }
            (Base::Stack(frame), Base::Stack(Frame::ENTRY)) if is_whole => {
                result.naming(Base::Gap(frame), distance)
            }
            (a, b) if (is_whole || continues) && a.home()? == b.home()? => {
                Word::new(Bits::PUBLIC, size)
            }
            _ => return None,
        };
        Some((result, if a.end() == 1 { borrow } else { Relation::None }))
    }
}

//! Comparisons, truth values and selects.

use takt_vliw::ir::Operand;
use takt_vliw_machine::Opcode as Op;

use super::Lowering;
use super::values::{Lowered, width};
use crate::bridge::ir::{Opcode, Predicate, Value};
use crate::single_path::Signedness::{Signed, Unsigned};

/// The cheapest ways to act on a truth value.
#[derive(Clone, Copy)]
pub struct Test {
    /// The value is true if this is not zero, or if it is and `is_negated`.
    word: Operand,
    is_negated: bool,
    /// It is taken if the value is true.
    pub branch: (Op, [Operand; 2]),
}

impl Test {
    pub fn not_zero(word: Operand) -> Self {
        Self {
            word,
            is_negated: false,
            branch: (Op::Bne, [word, Operand::ZERO]),
        }
    }

    pub fn negated_if(self, negates: bool) -> Self {
        if !negates {
            return self;
        }
        let opposite = match self.branch.0 {
            Op::Beq => Op::Bne,
            Op::Bne => Op::Beq,
            Op::Blt => Op::Bge,
            Op::Bge => Op::Blt,
            Op::Bltu => Op::Bgeu,
            _ => Op::Bltu,
        };
        Self {
            word: self.word,
            is_negated: !self.is_negated,
            branch: (opposite, self.branch.1),
        }
    }
}

impl<'m> Lowering<'_, 'm> {
    pub fn test(&mut self, condition: Value<'m>) -> Option<Test> {
        if let Some(&test) = self.tests.get(&condition) {
            return Some(test);
        }
        condition.ty().bits()?;
        Some(Test::not_zero(self.extended(condition, Unsigned)?[0]))
    }

    /// Gives an instruction its test, and returns its value as 1 or 0. `is_bit` says that the test's word is one of them.
    pub fn truth(&mut self, instruction: Value<'m>, test: Test, is_bit: bool) -> Lowered {
        self.tests.insert(instruction, test);
        let bit = match (is_bit, test.is_negated) {
            (true, false) => test.word,
            (true, true) => self.emit.by(Op::Xor, test.word, 1),
            (false, false) => self.emit.binary(Op::Sltu, Operand::ZERO, test.word),
            (false, true) => self.emit.by(Op::Sltu, test.word, 1),
        };
        Lowered::filled([bit], Some(Unsigned))
    }

    pub fn compare_integers(&mut self, instruction: Value<'m>) -> Option<Lowered> {
        use Predicate::*;
        let (predicate, left, right) = (
            instruction.predicate()?,
            instruction.operand(0),
            instruction.operand(1),
        );
        width(left.ty())?;
        let is_signed = matches!(predicate, Slt | Sle | Sgt | Sge);
        // Sign extension keeps the unsigned order too.
        let free = self.free_fill(left).and(self.free_fill(right));
        let signedness = if is_signed || free.is_sign && !free.is_zeros {
            Signed
        } else {
            Unsigned
        };
        let (mut a, mut b) = (
            self.extended(left, signedness)?,
            self.extended(right, signedness)?,
        );
        if matches!(predicate, Sgt | Ugt | Sle | Ule) {
            (a, b) = (b, a);
        }
        let (word, branch) = match predicate {
            Eq | Ne => (self.emit.difference(&a, &b), Op::Bne),
            _ if is_signed => (self.emit.is_less(Op::Slt, &a, &b), Op::Blt),
            _ => (self.emit.is_less(Op::Sltu, &a, &b), Op::Bltu),
        };
        let mut test = Test::not_zero(word);
        if let (&[a], &[b]) = (&a[..], &b[..]) {
            test.branch = (branch, [a, b]);
        }
        let test = test.negated_if(matches!(predicate, Eq | Sle | Sge | Ule | Uge));
        Some(self.truth(instruction, test, branch != Op::Bne))
    }

    /// `and`, `or` and `xor` of truth values.
    pub fn logic(&mut self, instruction: Value<'m>) -> Option<Lowered> {
        let (a, b) = (instruction.operand(0), instruction.operand(1));
        match instruction.opcode()? {
            Opcode::And => self.select(instruction, a, b, self.module.boolean(false)),
            Opcode::Or => self.select(instruction, a, self.module.boolean(true), b),
            _ => {
                if b.as_unsigned() == Some(1) {
                    let test = self.test(a)?.negated_if(true);
                    self.tests.insert(instruction, test);
                }
                self.arithmetic(instruction)
            }
        }
    }

    pub fn select(
        &mut self,
        instruction: Value<'m>,
        condition: Value<'m>,
        yes: Value<'m>,
        no: Value<'m>,
    ) -> Option<Lowered> {
        let test = self.test(condition)?;
        let (yes, no) = if test.is_negated {
            (no, yes)
        } else {
            (yes, no)
        };
        if instruction.ty().bits() == Some(1) && yes.is_constant() != no.is_constant() {
            // The other arm need not be made 1 or 0 for a test.
            let other = self.test(if yes.is_constant() { no } else { yes })?;
            let [yes, no] = [yes, no].map(|arm| match arm.is_constant() {
                true => {
                    Operand::number(((arm.as_unsigned() == Some(1)) != other.is_negated).into())
                }
                false => other.word,
            });
            let word = self.emit.select(test.word, yes, no);
            self.tests.insert(
                instruction,
                Test::not_zero(word).negated_if(other.is_negated),
            );
        }
        let (yes, no, fill) = self.alike(yes, no)?;
        let parts = yes
            .into_iter()
            .zip(no)
            .map(|(yes, no)| self.emit.select(test.word, yes, no));
        Some(Lowered {
            parts: parts.collect(),
            fill,
        })
    }
}

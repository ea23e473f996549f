//! Arithmetic, shifts and changes of width, for integers of any width.

use takt_vliw::ir::Operand;
use takt_vliw_machine::Opcode as Op;

use super::Lowering;
use super::values::{Fill, Lowered, Parts, spare_bits, width};
use crate::bridge::ir::{Flag, Opcode, Value};
use crate::single_path::Signedness::{Signed, Unsigned};

/// The extensions that an instruction keeps, since it does not wrap.
fn kept_fill(instruction: Value) -> Fill {
    Fill {
        is_zeros: instruction.has_flag(Flag::NoUnsignedWrap),
        is_sign: instruction.has_flag(Flag::NoSignedWrap),
    }
}

impl<'m> Lowering<'_, 'm> {
    pub fn arithmetic(&mut self, instruction: Value<'m>) -> Option<Lowered> {
        instruction.ty().bits()?;
        let (left, right) = (instruction.operand(0), instruction.operand(1));
        let (a, b, fill) = self.alike(left, right)?;
        let mut each = |opcode| {
            Parts::from_iter(
                a.iter()
                    .zip(&b)
                    .map(|(&a, &b)| self.emit.binary(opcode, a, b)),
            )
        };
        let kept = fill.and(kept_fill(instruction));
        let (parts, fill) = match instruction.opcode()? {
            Opcode::Or if instruction.has_flag(Flag::Disjoint) => (each(Op::Add), fill),
            Opcode::Or => (each(Op::Or), fill),
            Opcode::Xor => (each(Op::Xor), fill),
            Opcode::And => return self.and(left, right),
            Opcode::Add => {
                let grows = |it: Value| it.is(Opcode::Phi) || it.is(Opcode::Add);
                let (a, b) = if grows(right) && !grows(left) {
                    (b, a)
                } else {
                    (a, b)
                };
                (self.emit.add_words(&a, &b), kept)
            }
            Opcode::Sub => (self.emit.subtract_words(&a, &b), kept),
            Opcode::Mul => match self.signed_product(left, right, &a, &b) {
                Some(parts) => (parts, Fill::default()),
                None => (self.emit.multiply_words(&a, &b), kept),
            },
            _ => return self.divide(instruction),
        };
        Some(Lowered { parts, fill })
    }

    fn and(&mut self, left: Value<'m>, right: Value<'m>) -> Option<Lowered> {
        let (a, b) = (self.get(left)?, self.get(right)?);
        let words = a.parts.iter().zip(&b.parts);
        let parts = words
            .map(|(&a, &b)| self.emit.binary(Op::And, a, b))
            .collect();
        let is_cleared = |it: Fill| it.is_zeros && it.is_sign;
        let fill = Fill {
            is_zeros: a.fill.is_zeros || b.fill.is_zeros,
            is_sign: a.fill.is_sign && b.fill.is_sign || is_cleared(a.fill) || is_cleared(b.fill),
        };
        Some(Lowered { parts, fill })
    }

    /// Two words from factors that each fit one, if either needs its sign.
    fn signed_product(
        &mut self,
        left: Value<'m>,
        right: Value<'m>,
        a: &[Operand],
        b: &[Operand],
    ) -> Option<Parts> {
        let (&[a, _], &[b, _]) = (a, b) else {
            return None;
        };
        let fits = |value| {
            (
                self.fits_word(value, Signed),
                self.fits_word(value, Unsigned),
            )
        };
        let (high, a, b) = match (fits(left), fits(right)) {
            ((_, true), (_, true)) => return None,
            ((true, _), (true, _)) => (Op::Mulh, a, b),
            ((true, _), (_, true)) => (Op::Mulhsu, a, b),
            ((_, true), (true, _)) => (Op::Mulhsu, b, a),
            _ => return None,
        };
        Some(
            [Op::Mul, high]
                .into_iter()
                .map(|it| self.emit.binary(it, a, b))
                .collect(),
        )
    }

    fn divide(&mut self, instruction: Value<'m>) -> Option<Lowered> {
        instruction.ty().bits().filter(|&it| it <= 32)?;
        let (opcode, signedness) = match instruction.opcode()? {
            Opcode::UDiv => (Op::Divu, Unsigned),
            Opcode::URem => (Op::Remu, Unsigned),
            Opcode::SDiv => (Op::Div, Signed),
            _ => (Op::Rem, Signed),
        };
        let a = self.extended(instruction.operand(0), signedness)?;
        let b = self.extended(instruction.operand(1), signedness)?;
        Some(Lowered::filled(
            [self.emit.binary(opcode, a[0], b[0])],
            Some(signedness),
        ))
    }

    pub fn shift(&mut self, instruction: Value<'m>) -> Option<Lowered> {
        let bits = instruction.ty().bits()?;
        let (source, places) = (instruction.operand(0), instruction.operand(1));
        // The machine reads only five bits of the amount.
        let mut amount = if bits < 5 {
            self.extended(places, Unsigned)?[0]
        } else {
            self.first(places)?
        };
        let spare = spare_bits(instruction.ty()) as i32;
        let (opcode, words, fill) = match instruction.opcode()? {
            Opcode::Shl => {
                let Lowered { parts, fill } = self.get(source)?;
                (Op::Sll, parts, fill.and(kept_fill(instruction)))
            }
            Opcode::LShr => {
                let is_sign = amount.as_number().is_some_and(|it| it > 0);
                (
                    Op::Srl,
                    self.extended(source, Unsigned)?,
                    Fill {
                        is_zeros: true,
                        is_sign,
                    },
                )
            }
            _ => match amount.as_number() {
                // One shift both extends and divides.
                Some(places) if bits < 32 && !self.free_fill(source).is_sign => {
                    let word = self.first(source)?;
                    amount = Operand::number(places.wrapping_add(spare));
                    (
                        Op::Sra,
                        Parts::from_slice(&[self.emit.by(Op::Sll, word, spare)]),
                        Fill::of(Signed),
                    )
                }
                _ => (Op::Sra, self.extended(source, Signed)?, Fill::of(Signed)),
            },
        };
        let parts = match words[..] {
            [word] => Parts::from_slice(&[self.emit.binary(opcode, word, amount)]),
            _ => self
                .emit
                .shift_words(opcode, &words, amount, self.module.known_bits(places).zero),
        };
        Some(Lowered { parts, fill })
    }

    pub fn resize(&mut self, instruction: Value<'m>) -> Option<Lowered> {
        let source = instruction.operand(0);
        let (from, to) = (width(source.ty())?, width(instruction.ty())?);
        let count = to.div_ceil(32) as usize;
        if to <= from {
            let mut parts = self.get(source)?.parts;
            let last_word = if parts.len() > count {
                Fill::BOTH
            } else {
                self.free_fill(source)
            };
            let mut fill = Fill::default();
            if spare_bits(instruction.ty()) > 0 {
                let flags = kept_fill(instruction);
                fill = last_word.and(Fill {
                    is_zeros: flags.is_zeros || self.module.leading_zeros(source) >= from - to,
                    is_sign: flags.is_sign || self.module.sign_bits(source) > from - to,
                });
            }
            parts.truncate(count);
            return Some(Lowered { parts, fill });
        }
        if instruction.is(Opcode::SExt) {
            let mut parts = self.extended(source, Signed)?;
            if parts.len() < count {
                let sign = if from == 1 {
                    parts[0]
                } else {
                    self.emit.by(Op::Sra, *parts.last()?, 31)
                };
                parts.resize(count, sign);
            }
            return Some(Lowered::filled(parts, Some(Signed)));
        }
        let is_either = instruction.has_flag(Flag::NotNegative) && self.free_fill(source).is_sign;
        let mut parts = self.extended(source, if is_either { Signed } else { Unsigned })?;
        parts.resize(count, Operand::ZERO);
        Some(Lowered {
            parts,
            fill: Fill::BOTH,
        })
    }
}

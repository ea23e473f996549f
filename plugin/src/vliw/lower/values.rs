//! How values lie in registers.
//!
//! An integer takes as many words as it needs. The bits of its last word that lie above its width may
//! hold anything; they are cleared or set only where an instruction reads them.

use smallvec::{SmallVec, smallvec};
use takt_vliw::ir::{self, Operand};
use takt_vliw_machine::Opcode as Op;

use super::Lowering;
use crate::bridge::ir::{Module, Opcode, Predicate, Type, TypeKind, Value};
use crate::single_path::Signedness::{self, Signed, Unsigned};

pub type Parts = SmallVec<[Operand; 2]>;

#[derive(Clone, Default)]
pub struct Lowered {
    pub parts: Parts,
    pub fill: Fill,
}

/// What is known of the bits above an integer's width.
#[derive(Clone, Copy, Default)]
pub struct Fill {
    pub is_zeros: bool,
    pub is_sign: bool,
}

impl Fill {
    pub const BOTH: Self = Self {
        is_zeros: true,
        is_sign: true,
    };

    pub fn of(signedness: Signedness) -> Self {
        Self {
            is_zeros: signedness == Unsigned,
            is_sign: signedness == Signed,
        }
    }

    pub fn has(self, signedness: Signedness) -> bool {
        if signedness == Signed {
            self.is_sign
        } else {
            self.is_zeros
        }
    }

    pub fn and(self, other: Self) -> Self {
        Self {
            is_zeros: self.is_zeros && other.is_zeros,
            is_sign: self.is_sign && other.is_sign,
        }
    }
}

impl Lowered {
    pub fn filled(
        parts: impl IntoIterator<Item = Operand>,
        signedness: Option<Signedness>,
    ) -> Self {
        Self {
            parts: parts.into_iter().collect(),
            fill: signedness.map(Fill::of).unwrap_or_default(),
        }
    }

    pub fn plain(parts: impl IntoIterator<Item = Operand>) -> Self {
        Self::filled(parts, None)
    }
}

/// Of an integer or a pointer.
pub fn width(ty: Type) -> Option<u32> {
    ty.bits().or(ty.address_space().map(|_| 32))
}

/// How many bits of its last word a value does not use.
pub fn spare_bits(ty: Type) -> u32 {
    ty.bits().map_or(0, |bits| bits.next_multiple_of(32) - bits)
}

pub fn part_count<'m>(module: Module<'m>, ty: Type<'m>) -> usize {
    match ty.kind() {
        TypeKind::Int(bits) => bits.div_ceil(32) as usize,
        TypeKind::Float | TypeKind::Double | TypeKind::Pointer { .. } => 1,
        _ => module
            .members_of(ty)
            .into_iter()
            .map(|it| part_count(module, it.0))
            .sum(),
    }
}

/// The extension that most users of an integer need, if any does.
pub fn wanted_fill(value: Value) -> Option<Signedness> {
    match value.ty().bits()? {
        1 => Some(Unsigned),
        _ if spare_bits(value.ty()) == 0 => None,
        _ => match votes(value, 2) {
            (0, 0) => None,
            (signed, unsigned) => Some(if signed > unsigned { Signed } else { Unsigned }),
        },
    }
}

/// For sign and for zero extension, also from behind `depth` instructions that keep either.
fn votes(value: Value, depth: u32) -> (u32, u32) {
    use Opcode::*;
    const MOST_VOTERS: usize = 16;
    let vote = |user: Value| match (user.opcode(), user.predicate()) {
        (_, Some(Predicate::Eq | Predicate::Ne)) => (0, 1),
        (Some(SExt | AShr | SDiv | SRem | SIToFP), _)
        | (_, Some(Predicate::Slt | Predicate::Sle | Predicate::Sgt | Predicate::Sge)) => (2, 0),
        (Some(ZExt | LShr | UDiv | URem | UIToFP | ICmp), _) => (0, 2),
        (Some(Phi | Select | Or | Xor | Freeze), _) if depth > 0 => votes(user, depth - 1),
        _ => (0, 0),
    };
    let users = value.users().into_iter().take(MOST_VOTERS);
    users
        .map(vote)
        .fold((0, 0), |sum, it| (sum.0 + it.0, sum.1 + it.1))
}

impl<'m> Lowering<'_, 'm> {
    pub fn new_values(&mut self, ty: Type<'m>) -> Vec<ir::Value> {
        (0..part_count(self.module, ty))
            .map(|_| self.emit.function.new_value())
            .collect()
    }

    pub fn get(&mut self, value: Value<'m>) -> Option<Lowered> {
        if let Some(&slot) = self.variables.get(&value) {
            return Some(Lowered::plain([self.address_of(slot)]));
        }
        if !value.is_constant() {
            return self.values.get(&value).cloned();
        }
        if value.is_undefined() || value.is_zero() {
            let parts = smallvec![Operand::ZERO; part_count(self.module, value.ty())];
            return Some(Lowered {
                parts,
                fill: Fill::BOTH,
            });
        }
        let word = |index| value.constant_word(index);
        Some(match value.ty().kind() {
            TypeKind::Double => Lowered::plain([
                self.load_double_constant(u64::from(word(1)?) << 32 | u64::from(word(0)?))
            ]),
            TypeKind::Int(bits) if word(0).is_some() => {
                let words = (0..bits.div_ceil(32) as usize).filter_map(word);
                let is_negative = word((bits as usize - 1) / 32)? >> ((bits - 1) % 32) & 1 == 1;
                let parts = words.map(|it| Operand::number(it as i32)).collect();
                Lowered {
                    parts,
                    fill: Fill {
                        is_zeros: true,
                        is_sign: !is_negative,
                    },
                }
            }
            TypeKind::Struct | TypeKind::Array | TypeKind::Vector => {
                let mut parts = Parts::new();
                for index in 0..self.module.members_of(value.ty()).len() {
                    parts.extend(self.get(value.element(index)?)?.parts);
                }
                Lowered::plain(parts)
            }
            _ => Lowered::plain([Operand::Immediate(self.symbols.immediate(value)?)]),
        })
    }

    /// The only part of a value, or the first.
    pub fn first(&mut self, value: Value<'m>) -> Option<Operand> {
        self.get(value)?.parts.first().copied()
    }

    /// What [`Self::extended`] gives without an operation.
    pub fn free_fill(&mut self, value: Value<'m>) -> Fill {
        match self.values.get(&value) {
            Some(lowered) if spare_bits(value.ty()) > 0 => lowered.fill,
            _ => Fill::BOTH,
        }
    }

    pub fn extended(&mut self, value: Value<'m>, signedness: Signedness) -> Option<Parts> {
        let Lowered { mut parts, fill } = self.get(value)?;
        let spare = spare_bits(value.ty()) as i32;
        if spare > 0 && !fill.has(signedness) {
            let last = parts.last_mut()?;
            *last = match signedness {
                Unsigned => self.emit.by(Op::And, *last, (u32::MAX >> spare) as i32),
                Signed if spare == 31 && fill.is_zeros => {
                    self.emit.binary(Op::Sub, Operand::ZERO, *last)
                }
                Signed => {
                    let at_top = self.emit.by(Op::Sll, *last, spare);
                    self.emit.by(Op::Sra, at_top, spare)
                }
            };
        }
        Some(parts)
    }

    /// Two values with an extension that both have at no cost, if there is one.
    pub fn alike(&mut self, a: Value<'m>, b: Value<'m>) -> Option<(Parts, Parts, Fill)> {
        let free = self.free_fill(a).and(self.free_fill(b));
        if free.is_sign && !free.is_zeros {
            return Some((self.extended(a, Signed)?, self.extended(b, Signed)?, free));
        }
        let (a, b) = (self.get(a)?, self.get(b)?);
        Some((a.parts, b.parts, a.fill.and(b.fill)))
    }

    /// Whether one word holds every value that an integer can take.
    pub fn fits_word(&self, value: Value<'m>, signedness: Signedness) -> bool {
        let above = width(value.ty()).unwrap_or(0).saturating_sub(32);
        match signedness {
            Signed => self.module.sign_bits(value) > above,
            Unsigned => self.module.leading_zeros(value) >= above,
        }
    }

    /// Frees the upper words of an integer from their computation, where the first word implies them.
    pub fn with_known_upper_words(&mut self, value: Value<'m>, mut lowered: Lowered) -> Lowered {
        if value.ty().bits() > Some(32) {
            if self.fits_word(value, Unsigned) {
                lowered.parts[1..].fill(Operand::ZERO);
                lowered.fill = Fill::BOTH;
            } else if self.fits_word(value, Signed) {
                let sign = self.emit.by(Op::Sra, lowered.parts[0], 31);
                lowered.parts[1..].fill(sign);
                lowered.fill = Fill::of(Signed);
            }
        }
        lowered
    }

    /// An extension that rests on a flag such as `nsw` does not hold for poison.
    pub fn freeze(&mut self, freeze: Value<'m>) -> Option<Lowered> {
        let source = freeze.operand(0);
        let lowered = self.get(source)?;
        let is_exact =
            source.is(Opcode::Load) || source.is(Opcode::ICmp) || source.is(Opcode::FCmp);
        if let Some(&test) = self.tests.get(&source).filter(|_| is_exact) {
            self.tests.insert(freeze, test);
        }
        Some(if is_exact {
            lowered
        } else {
            Lowered::plain(lowered.parts)
        })
    }

    /// Takes a member from a structure, an array or a vector, or puts one in.
    pub fn member(&mut self, instruction: Value<'m>) -> Option<Lowered> {
        let is_insertion =
            instruction.is(Opcode::InsertValue) || instruction.is(Opcode::InsertElement);
        let whole = instruction.operand(0);
        let indices = match whole.ty().kind() {
            TypeKind::Vector => vec![instruction.operands().last()?.constant_word(0)?],
            _ => instruction.indices(),
        };
        let (mut ty, mut start) = (whole.ty(), 0);
        for index in indices {
            let members = self.module.members_of(ty);
            let (before, rest) = members.split_at_checked(index as usize)?;
            start += before
                .iter()
                .map(|it| part_count(self.module, it.0))
                .sum::<usize>();
            ty = rest.first()?.0;
        }
        let range = start..start + part_count(self.module, ty);
        let mut parts = self.get(whole)?.parts;
        if !is_insertion {
            return Some(Lowered::plain(parts.drain(range)));
        }
        parts[range].copy_from_slice(&self.get(instruction.operand(1))?.parts);
        Some(Lowered::plain(parts))
    }
}

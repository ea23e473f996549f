//! Variables, addresses, loads and stores.

use takt_vliw::ir::{Access, AliasClass, Immediate, Operand, Operation};
use takt_vliw_machine::{Opcode as Op, Shape};

use super::Lowering;
use super::values::{Lowered, Parts, wanted_fill};
use crate::bridge::ir::{Step, Type, TypeKind, Value};
use crate::single_path::Signedness::{Signed, Unsigned};
use crate::vliw::alias::Fixed;

const STACK_ALIGNMENT: u32 = 16;

#[derive(Clone, Copy)]
pub enum Slot {
    Static(Immediate),
    /// It starts at the next multiple of its alignment.
    Stack {
        offset: u32,
        alignment: u32,
    },
}

#[derive(Clone, Copy)]
pub struct Place {
    base: Operand,
    offset: i32,
    class: AliasClass,
    is_volatile: bool,
}

impl Place {
    pub fn fixed(class: Fixed, base: Operand) -> Self {
        Self {
            base,
            offset: 0,
            class: class.into(),
            is_volatile: false,
        }
    }

    pub fn at(self, offset: u64) -> Self {
        Self {
            offset: self.offset.wrapping_add(offset as i32),
            ..self
        }
    }
}

/// The offsets and sizes of the accesses that cover part of a word.
fn pieces(bytes: u64) -> &'static [(u64, u64)] {
    match bytes {
        1 => &[(0, 1)],
        2 => &[(0, 2)],
        3 => &[(0, 2), (2, 1)],
        _ => &[(0, 4)],
    }
}

impl<'m> Lowering<'_, 'm> {
    pub fn declare_variable(&mut self, alloca: Value<'m>) -> Option<()> {
        let count = u64::try_from(alloca.operand(0).as_unsigned()?).ok()?;
        let bytes = self
            .module
            .stride_of(alloca.allocated_type()?)
            .saturating_mul(count);
        let slot = self.reserve(bytes, alloca.alignment());
        self.variables.insert(alloca, slot);
        Some(())
    }

    /// Memory that lasts for a call of the function.
    pub fn reserve(&mut self, bytes: u64, alignment: u32) -> Slot {
        if let Some(function) = &self.static_frame {
            return Slot::Static(self.symbols.add_zeros(
                &format!("{function}.local"),
                bytes,
                alignment,
            ));
        }
        let offset = self
            .frame_bytes
            .next_multiple_of(alignment.min(STACK_ALIGNMENT).into());
        self.frame_bytes = offset + bytes + u64::from(alignment.saturating_sub(STACK_ALIGNMENT));
        Slot::Stack {
            offset: offset as u32,
            alignment,
        }
    }

    pub fn address_of(&mut self, slot: Slot) -> Operand {
        match slot {
            Slot::Static(address) => Operand::Immediate(address),
            Slot::Stack {
                offset,
                alignment: ..=STACK_ALIGNMENT,
            } => self.emit.by(Op::Add, Operand::Stack, offset as i32),
            Slot::Stack { offset, alignment } => {
                let last = self.emit.by(
                    Op::Add,
                    Operand::Stack,
                    offset.wrapping_add(alignment - 1) as i32,
                );
                self.emit
                    .by(Op::And, last, (alignment as i32).wrapping_neg())
            }
        }
    }

    /// What is constant is added last, where it can become the offset of an access.
    pub fn address(&mut self, gep: Value<'m>) -> Option<Lowered> {
        gep.ty().address_space()?;
        let (mut sum, mut constant) = match self.first(gep.operand(0))? {
            Operand::Immediate(base) => (Operand::ZERO, base),
            base => (base, Immediate::default()),
        };
        for step in gep.steps() {
            match step {
                Step::Field { offset } => constant = constant.shifted(offset as i32),
                Step::Element { index, stride } => {
                    let (index, stride) = (self.extended(index, Signed)?[0], stride as i32);
                    if let Some(index) = index.as_number() {
                        constant = constant.shifted(index.wrapping_mul(stride));
                    } else {
                        let scaled = self.emit.by(Op::Mul, index, stride);
                        sum = self.emit.binary(Op::Add, sum, scaled);
                    }
                }
            }
        }
        Some(Lowered::plain([self.emit.binary(
            Op::Add,
            sum,
            Operand::Immediate(constant),
        )]))
    }

    fn place(&mut self, access: Value<'m>) -> Option<Place> {
        Some(Place {
            base: self.first(access.operand(access.address_operand()?))?,
            offset: 0,
            class: self.classes.class(access),
            is_volatile: access.is_volatile(),
        })
    }

    pub fn load(&mut self, load: Value<'m>) -> Option<Lowered> {
        let place = self.place(load)?;
        let signed_load = match load
            .ty()
            .bits()
            .filter(|_| wanted_fill(load) == Some(Signed))
        {
            Some(8) => Op::Lb,
            Some(16) => Op::Lh,
            _ => {
                return Some(Lowered::filled(
                    self.read(load.ty(), place)?,
                    load.ty().bits().map(|_| Unsigned),
                ));
            }
        };
        Some(Lowered::filled(
            [self.read_part(signed_load, place)],
            Some(Signed),
        ))
    }

    pub fn store(&mut self, store: Value<'m>) -> Option<Lowered> {
        let place = self.place(store)?;
        self.write_value(store.operand(0), place)?;
        Some(Lowered::default())
    }

    pub fn load_double_constant(&mut self, bits: u64) -> Operand {
        let address = Operand::Immediate(self.symbols.double(bits));
        self.read_part(Op::Fld, Place::fixed(Fixed::Constant, address))
    }

    /// Only memory can join two words into a `double`, or take one apart.
    pub fn reinterpret(&mut self, cast: Value<'m>) -> Option<Lowered> {
        let source = cast.operand(0);
        let is_word = |ty: Type| {
            matches!(
                ty.kind(),
                TypeKind::Int(32) | TypeKind::Float | TypeKind::Pointer { .. }
            )
        };
        if is_word(source.ty()) && is_word(cast.ty()) {
            return self.get(source);
        }
        let address = self
            .symbols
            .add_zeros(".bits", self.module.size_of(cast.ty()), 8);
        let place = Place::fixed(Fixed::Scratch, Operand::Immediate(address));
        self.write_value(source, place)?;
        Some(Lowered::plain(self.read(cast.ty(), place)?))
    }

    /// The members of a type, unless they share bytes, as in a vector of truth values.
    fn members_in_memory(&self, ty: Type<'m>) -> Option<Vec<(Type<'m>, u64)>> {
        let members = self.module.members_of(ty);
        let is_packed = |member: Type| {
            member
                .bits()
                .is_some_and(|it| it < 8 || !it.is_power_of_two())
        };
        (ty.kind() != TypeKind::Vector || !is_packed(members.first()?.0)).then_some(members)
    }

    fn read(&mut self, ty: Type<'m>, place: Place) -> Option<Parts> {
        let mut parts = Parts::new();
        match ty.kind() {
            TypeKind::Double => parts.push(self.read_part(Op::Fld, place)),
            TypeKind::Int(_) | TypeKind::Float | TypeKind::Pointer { .. } => {
                let size = self.module.size_of(ty);
                for start in (0..size).step_by(4) {
                    let mut word = Operand::ZERO;
                    for &(offset, bytes) in pieces(size - start) {
                        let opcode = [Op::Lbu, Op::Lhu, Op::Lw][bytes.ilog2() as usize];
                        let piece = self.read_part(opcode, place.at(start + offset));
                        let piece = self.emit.by(Op::Sll, piece, 8 * offset as i32);
                        word = self.emit.binary(Op::Or, word, piece);
                    }
                    parts.push(word);
                }
            }
            _ => {
                for (member, offset) in self.members_in_memory(ty)? {
                    parts.extend(self.read(member, place.at(offset))?);
                }
            }
        }
        Some(parts)
    }

    pub fn write_value(&mut self, value: Value<'m>, place: Place) -> Option<()> {
        let parts = match value.ty().bits() {
            Some(bits) if bits % 8 != 0 => self.extended(value, Unsigned)?,
            _ => self.get(value)?.parts,
        };
        self.write(value.ty(), &mut parts.into_iter(), place)
    }

    fn write(
        &mut self,
        ty: Type<'m>,
        parts: &mut impl Iterator<Item = Operand>,
        place: Place,
    ) -> Option<()> {
        match ty.kind() {
            TypeKind::Double => self.write_part(Op::Fsd, parts.next()?, place),
            TypeKind::Int(_) | TypeKind::Float | TypeKind::Pointer { .. } => {
                let size = self.module.size_of(ty);
                for (start, word) in (0..size).step_by(4).zip(parts) {
                    for &(offset, bytes) in pieces(size - start) {
                        let opcode = [Op::Sb, Op::Sh, Op::Sw][bytes.ilog2() as usize];
                        let piece = self.emit.by(Op::Srl, word, 8 * offset as i32);
                        self.write_part(opcode, piece, place.at(start + offset));
                    }
                }
            }
            _ => {
                for (member, offset) in self.members_in_memory(ty)? {
                    self.write(member, parts, place.at(offset))?;
                }
            }
        }
        Some(())
    }

    pub fn read_part(&mut self, opcode: Op, place: Place) -> Operand {
        let result = self.emit.function.new_value();
        let operation = self.access(opcode, place);
        self.emit.push(Operation {
            result: Some(result),
            ..operation
        });
        result.into()
    }

    pub fn write_part(&mut self, opcode: Op, part: Operand, place: Place) {
        let mut operation = self.access(opcode, place);
        operation.operands.push(part);
        self.emit.push(operation);
    }

    fn access(&self, opcode: Op, place: Place) -> Operation {
        let Place {
            base,
            offset,
            class,
            is_volatile,
        } = place;
        let is_safe = match (opcode.shape(), self.emit.span(base)) {
            (Shape::Load(bytes), Some(span)) if !is_volatile => {
                let size = span.symbol.map_or(0, |it| self.symbols.size(it) as i64);
                span.least + i64::from(offset) >= 0
                    && span.most + i64::from(offset) + i64::from(bytes) <= size
            }
            _ => false,
        };
        let operands = match base {
            Operand::Immediate(address) => {
                [Operand::ZERO, Operand::Immediate(address.shifted(offset))]
            }
            _ => [base, Operand::number(offset)],
        };
        Operation {
            access: Some(Access {
                class,
                is_volatile,
                is_safe,
            }),
            ..Operation::new(opcode, None, &operands)
        }
    }
}

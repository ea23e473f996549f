//! Calls and returns.
//!
//! The first parts of the arguments or results travel in registers, and the rest in one buffer that
//! their receiver empties at once. Variadic arguments lie in the caller's memory, whose address is a
//! last argument.

use takt_vliw::ir::{self, End, Immediate, MOST_ARGUMENTS, Operand, Operation};
use takt_vliw_machine::Opcode as Op;

use super::Lowering;
use super::memory::Place;
use super::values::{Lowered, Parts, part_count};
use crate::bridge::ir::{Function, Module, Value};
use crate::vliw::alias::Fixed;
use crate::vliw::data::Symbols;
use crate::vliw::{definitions, library};

const REGISTER_BYTES: u64 = 8;

pub fn add_overflow_buffer<'m>(module: Module<'m>, symbols: &mut Symbols<'m>) -> Immediate {
    let calls = definitions(module).flat_map(Function::instructions);
    let calls = calls.filter(|it| it.called().is_some() && it.intrinsic().is_none());
    let signatures = calls
        .map(Value::called_type)
        .chain(definitions(module).map(Function::ty));
    let parts = signatures.map(|ty| {
        let arguments: usize = ty
            .parameters()
            .into_iter()
            .map(|it| part_count(module, it))
            .sum();
        (arguments + usize::from(ty.is_variadic())).max(part_count(module, ty.result()))
    });
    match parts.max().unwrap_or(0).saturating_sub(MOST_ARGUMENTS) {
        0 => Immediate::default(),
        beyond => symbols.add_zeros(".arguments", beyond as u64 * REGISTER_BYTES, 8),
    }
}

impl<'m> Lowering<'_, 'm> {
    fn overflow_place(&self, index: usize) -> Place {
        Place::fixed(Fixed::Scratch, Operand::Immediate(self.overflow))
            .at(index as u64 * REGISTER_BYTES)
    }

    /// Returns the parts that travel in registers.
    fn send(&mut self, mut parts: Vec<Operand>) -> Vec<Operand> {
        for (index, part) in parts.drain(parts.len().min(MOST_ARGUMENTS)..).enumerate() {
            self.write_part(Op::Fsd, part, self.overflow_place(index));
        }
        parts
    }

    /// At the start of a block.
    fn receive(&mut self, count: usize) -> Parts {
        let function = &mut self.emit.function;
        let in_registers =
            Vec::from_iter((0..count.min(MOST_ARGUMENTS)).map(|_| function.new_value()));
        let mut parts = Parts::from_iter(in_registers.iter().map(|&it| it.into()));
        function.blocks[self.emit.block].parameters = in_registers;
        for index in 0..count - parts.len() {
            parts.push(self.read_part(Op::Fld, self.overflow_place(index)));
        }
        parts
    }

    pub fn receive_arguments(&mut self, function: Function<'m>) {
        let parameters = function.parameters();
        let counts = Vec::from_iter(parameters.iter().map(|it| part_count(self.module, it.ty())));
        let total = counts.iter().sum::<usize>() + usize::from(function.ty().is_variadic());
        let mut parts = self.receive(total).into_iter();
        for (parameter, count) in parameters.into_iter().zip(counts) {
            self.values
                .insert(parameter, Lowered::plain(parts.by_ref().take(count)));
        }
        self.variadic_arguments = parts.next();
    }

    pub fn give_results(&mut self, ret: Value<'m>) -> Option<()> {
        let parts = self.parts_of(ret.operands())?;
        let results = self.send(parts);
        self.emit.end(End::Return(results));
        Some(())
    }

    fn parts_of(&mut self, values: impl IntoIterator<Item = Value<'m>>) -> Option<Vec<Operand>> {
        let mut parts = Vec::new();
        for value in values {
            parts.extend(self.get(value)?.parts);
        }
        Some(parts)
    }

    pub fn call(&mut self, call: Value<'m>) -> Option<Lowered> {
        let name = call.callee().map(Function::name).unwrap_or_default();
        let (opcode, operand) = match (call.intrinsic(), name.as_str()) {
            (_, library::PUTC) => (Op::Putc, self.first(call.operand(0))?),
            (_, library::EXIT) => (Op::Exit, self.first(call.operand(0))?),
            (Some("llvm.trap" | "llvm.ubsantrap"), _) => {
                self.emit.halt();
                return Some(Lowered::default());
            }
            (Some("llvm.experimental.noalias.scope.decl"), _) => return Some(Lowered::default()),
            (Some("llvm.va_start"), _) => {
                let list = Place::fixed(Fixed::Any, self.first(call.operand(0))?);
                self.write_part(Op::Sw, self.variadic_arguments?, list);
                return Some(Lowered::default());
            }
            (Some(name), _) => return self.float_intrinsic(name, call),
            (None, _) => return self.call_function(call),
        };
        self.emit.push(Operation::new(opcode, None, &[operand]));
        Some(Lowered::default())
    }

    fn call_function(&mut self, call: Value<'m>) -> Option<Lowered> {
        let (ty, mut named) = (call.called_type(), call.arguments());
        let variadic = named.split_off(ty.parameters().len());
        let mut parts = self.parts_of(named)?;
        if ty.is_variadic() {
            parts.push(self.lay_out(&variadic)?);
        }
        let (callee, arguments) = (self.first(call.called()?)?, self.send(parts));
        let next = self.emit.function.blocks.push(ir::Block::default());
        self.emit.end(End::Call {
            callee,
            arguments,
            next,
        });
        self.emit.block = next;
        Some(Lowered::plain(
            self.receive(part_count(self.module, call.ty())),
        ))
    }

    /// Stores arguments where clang's `va_arg` looks for them.
    fn lay_out(&mut self, arguments: &[Value<'m>]) -> Option<Operand> {
        let (mut offsets, mut end) = (Vec::new(), 0u64);
        for argument in arguments {
            let size = self.module.stride_of(argument.ty());
            let is_aligned = size >= 8 && argument.ty().members().is_empty();
            offsets.push(end.next_multiple_of(if is_aligned { 8 } else { 4 }));
            end = offsets.last()? + size;
        }
        let slot = self.reserve(end, 8);
        let address = self.address_of(slot);
        for (&argument, offset) in arguments.iter().zip(offsets) {
            self.write_value(argument, Place::fixed(Fixed::Scratch, address).at(offset))?;
        }
        Some(address)
    }
}

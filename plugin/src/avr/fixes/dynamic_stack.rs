//! Keeps memory that is taken from the stack at run time clear of the next push.
//!
//! AVR's stack pointer addresses the next free byte. LLVM takes it to address the last byte in use,
//! and starts a variable-length array there, where the next call or interrupt overwrites it. So
//! each such allocation gets padding in front: one byte, or as many as keep it aligned.

use crate::bridge::ir::{Builder, Function, Module, Opcode, Type, Value};
use crate::bridge::passes::Context;
use crate::error::Error;
use crate::target::is_avr;

pub fn pad_allocations<'m>(module: Module<'m>, _: Context<'m>) -> Result<(), Error<'m>> {
    if is_avr(&module.triple()) {
        let functions = module.functions().into_iter();
        functions.filter(|f| f.has_body()).for_each(pad_all);
    }
    Ok(())
}

fn pad_all(function: Function) {
    let entry = function.entry();
    let mut instructions = entry.instructions().into_iter();
    let first_code = instructions.find(|instruction| !is_in_frame(*instruction));
    for allocation in function.instructions() {
        let Some(element) = allocation.allocated_type() else {
            continue;
        };
        if !is_in_frame(allocation) {
            pad(allocation, element);
        } else if let Some(first_code) = first_code {
            // The back end may yet split the entry block, which would make what follows dynamic.
            allocation.move_before(first_code);
        }
    }
}

/// Whether it is an allocation that the prologue makes.
pub fn is_in_frame(instruction: Value) -> bool {
    let block = instruction.block();
    instruction.is(Opcode::Alloca)
        && block == block.function().entry()
        && instruction.operand(0).as_unsigned().is_some()
}

fn pad<'m>(allocation: Value<'m>, element: Type<'m>) {
    let builder = Builder::before(allocation);
    let module = builder.module();
    let bytes = |count: u64| module.address_int().constant(count.into());
    let padding = bytes(allocation.alignment().into());
    // An element of an array, unlike a lone value, includes its own padding.
    let stride = bytes(module.size_of(element.array(1)));
    let count = builder.resize(allocation.operand(0), module.address_int());
    let size = builder.binary(Opcode::Mul, count, stride);
    let size = builder.binary(Opcode::Add, size, padding);

    let padded = builder.alloca(module.int(8));
    padded.set_operand(0, size);
    padded.set_alignment(allocation.alignment());
    // A lifetime marker must name an allocation itself.
    for user in allocation.users() {
        if let Some("llvm.lifetime.start" | "llvm.lifetime.end") = user.intrinsic() {
            user.erase();
        }
    }
    allocation.replace_with(builder.offset(padded, padding));
}

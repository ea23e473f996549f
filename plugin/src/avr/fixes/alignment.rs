//! Aligns local variables that ask for it. The back end never aligns a frame, though the optimiser
//! counts on it.

use super::dynamic_stack::is_in_frame;
use crate::bridge::ir::{Builder, Module, Opcode, Value};
use crate::bridge::passes::Context;
use crate::error::Error;
use crate::target::is_avr;

/// Runs on clang's own output, where only the source raises an alignment.
pub fn align_locals<'m>(module: Module<'m>, _: Context<'m>) -> Result<(), Error<'m>> {
    if is_avr(&module.triple()) {
        for function in module.functions().into_iter().filter(|it| it.has_body()) {
            let locals = function.entry().instructions().into_iter();
            locals
                .filter(|&it| is_in_frame(it) && it.alignment() > 1)
                .for_each(align);
        }
    }
    Ok(())
}

fn align(local: Value) {
    let builder = Builder::before(local);
    let (module, slack) = (builder.module(), u64::from(local.alignment()) - 1);
    let size = module.stride_of(local.allocated_type().expect("it is an allocation"));
    let count = local.operand(0).as_unsigned().expect("its size is fixed") as u64;
    let room = builder.alloca(module.int(8).array(size * count + slack));
    let word = module.address_int();
    let address = builder.cast(Opcode::PtrToInt, room, word);
    let negated = builder.binary(Opcode::Sub, word.zero(), address);
    let gap = builder.binary(Opcode::And, negated, word.constant(slack.into()));
    for user in local.users() {
        if let Some("llvm.lifetime.start" | "llvm.lifetime.end") = user.intrinsic() {
            user.set_operand(0, room);
        }
    }
    local.replace_with(builder.offset(room, gap));
}

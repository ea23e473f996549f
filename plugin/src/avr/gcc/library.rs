//! Keeps LLVM to the routines that avr-libc and libgcc have.

use super::defined_in;
use crate::bridge::ir::{self, Builder, Module, Opcode, Predicate, TargetMachine, Value};
use crate::bridge::machine::{Function, Operand};
use crate::bridge::passes::Context;
use crate::error::Error;
use crate::target::is_avr;

/// The optimiser would make calls to these from other calls.
const MISSING: [&str; 8] = [
    "bcmp", "stpcpy", "stpncpy", "strndup", "exp2f", "exp10f", "mempcpy", "wcslen",
];

/// avr-libc has these only under the name for `double`, which is the same type.
#[rustfmt::skip]
const MATHEMATICS: [&str; 28] = [
    "acos", "asin", "atan", "atan2", "cbrt", "ceil", "copysign", "cosh", "exp", "fdim", "floor", "fma", "fmax", "fmin",
    "fmod", "frexp", "hypot", "ldexp", "log", "log10", "lrint", "lround", "pow", "round", "sinh", "tan", "tanh", "trunc",
];

pub(super) fn forbid_missing(function: ir::Function) {
    for name in MISSING {
        function.set_string_attribute(&format!("no-builtin-{name}"), "");
    }
}

/// Runs after instruction selection, which makes these calls.
pub fn rename_calls<'f>(function: Function<'f>, _: TargetMachine<'f>) -> Result<(), Error<'f>> {
    if is_avr(&function.ir().module().triple()) {
        for call in function
            .instructions()
            .into_iter()
            .filter(|it| it.properties().call)
        {
            if let Some(Operand::Symbol(routine)) = call.operands().first()
                && let Some(name) = routine.name().strip_suffix('f')
                && MATHEMATICS.contains(&name)
            {
                call.set_symbol(0, name);
            }
        }
    }
    Ok(())
}

/// Runs last in IR.
pub fn expand_calls<'m>(module: Module<'m>, _: Context<'m>) -> Result<(), Error<'m>> {
    if !is_avr(&module.triple()) {
        return Ok(());
    }
    for call in defined_in(module).flat_map(ir::Function::instructions) {
        match call.intrinsic() {
            Some("llvm.smul.with.overflow") if call.operand(0).ty().bits() > Some(16) => {
                checked_product(call)
            }
            Some(name @ ("llvm.exp2" | "llvm.exp10")) => {
                let base = call
                    .ty()
                    .float_constant(if name == "llvm.exp2" { 2.0 } else { 10.0 });
                let power = module.intrinsic("llvm.pow", &[call.ty()]);
                call.replace_with(Builder::before(call).call(power, &[base, call.operand(0)]));
            }
            Some("llvm.memcpy" | "llvm.memmove")
                if call.operand(1).ty().address_space() != Some(0) =>
            {
                copy_from_flash(call)
            }
            _ => {}
        }
    }
    Ok(())
}

/// By the product of the magnitudes, which needs no routine.
fn checked_product(call: Value) {
    let builder = Builder::before(call);
    let (module, [a, b]) = (builder.module(), [0, 1].map(|it| call.operand(it)));
    let ty = a.ty();
    let magnitude = |it| {
        builder.call(
            module.intrinsic("llvm.abs", &[ty]),
            &[it, module.boolean(false)],
        )
    };
    let unsigned = module.intrinsic("llvm.umul.with.overflow", &[ty]);
    let product = builder.call(unsigned, &[magnitude(a), magnitude(b)]);
    let is_negative = builder.compare(Predicate::Slt, builder.binary(Opcode::Xor, a, b), ty.zero());
    let largest = builder.binary(Opcode::LShr, ty.all_ones(), ty.constant(1));
    let limit = builder.binary(Opcode::Add, largest, builder.resize(is_negative, ty));
    let is_beyond = builder.compare(Predicate::Ugt, builder.extract(product, 0), limit);
    let overflows = builder.binary(Opcode::Or, builder.extract(product, 1), is_beyond);
    let result = builder.insert(call.ty().poison(), builder.binary(Opcode::Mul, a, b), 0);
    call.replace_with(builder.insert(result, overflows, 1));
}

fn copy_from_flash(call: Value) {
    let [to, from, length] = [0, 1, 2].map(|it| call.operand(it));
    let before = call.block();
    let after = before.split_at(call);
    let (body, location) = (before.add_after(), call.location());
    before.terminator().erase();
    let builder = Builder::at_end(before).at(location);
    builder.branch(
        builder.compare(Predicate::Eq, length, length.ty().zero()),
        after,
        body,
    );

    let builder = Builder::at_end(body).at(location);
    let index = builder.phi(length.ty());
    let byte = builder.load(builder.module().int(8), builder.offset(from, index));
    builder
        .store(byte, builder.offset(to, index))
        .set_volatile(!call.operand(3).is_zero());
    let next = builder.binary(Opcode::Add, index, length.ty().constant(1));
    builder.branch(builder.compare(Predicate::Eq, next, length), after, body);
    index.add_incoming(length.ty().zero(), before);
    index.add_incoming(next, body);
    call.erase();
}

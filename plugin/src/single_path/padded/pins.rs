//! Keeps what cannot be padded out of regions while LLVM cleans up.
//!
//! LLVM sinks an operation to its only user, copies its block to thread a jump, and lifts it into
//! the arms before a phi that it reads. A convergent use with side effects stops the first two, and
//! hidden operands stop the last.

use super::costs;
use crate::bridge::ir::{Builder, Function, Opcode, Value};
use crate::machine::PADDED;
use crate::machine::regions::Note;
use crate::target::Target;

const PIN: &str = "; takt-pin";

pub fn add<'m>(function: Function<'m>, target: &Target<'m>) {
    if function.string_attribute(PADDED).is_none() {
        return;
    }
    let is_dear = |&it: &Value<'m>| {
        let is_operation = !it.ty().is_void() || it.is(Opcode::Call);
        let stays = !is_operation || it.is(Opcode::Phi) || it.is(Opcode::Alloca);
        !stays && Note::of(it).is_none() && costs::of(it, target).is_none()
    };
    for instruction in Vec::from_iter(function.instructions().into_iter().filter(is_dear)) {
        let after = Builder::before(instruction.next().expect("a terminator has no value"));
        let void = after.module().void();
        let user = match instruction.ty().is_void() {
            true => after.volatile_assembly(void, PIN, "", &[]),
            false => after.volatile_assembly(void, PIN, "r", &[instruction]),
        };
        user.add_call_attribute("convergent");
        user.set_call_effects_hidden();
        if instruction.is(Opcode::Call) && instruction.intrinsic().is_none() {
            continue;
        }
        let operands = Vec::from_iter(instruction.operands().enumerate());
        for (index, operand) in operands.into_iter().filter(|(_, it)| it.is_instruction()) {
            let before = Builder::before(instruction);
            instruction.set_operand(
                index,
                before.pure_assembly(operand.ty(), PIN, "=r,0", &[operand]),
            );
        }
    }
}

pub fn remove<'m>(function: Function<'m>, target: &Target<'m>) {
    if function.string_attribute(PADDED).is_none() {
        return;
    }
    let is_pin = |it: &Value| {
        let assembly = it.called().and_then(Value::as_assembly);
        assembly.is_some_and(|(text, _)| text == PIN)
    };
    for pin in function.instructions().into_iter().filter(is_pin) {
        match pin.ty().is_void() {
            true => pin.erase(),
            false => pin.replace_with(pin.operand(0)),
        }
    }
    target.machine.run_passes(function, "early-cse,dce");
}

//! The intrinsics that LLVM's AVR back end cannot select.

use super::prologues::is_handler;
use super::register_variables;
use crate::avr::device::Model;
use crate::avr::fixes::dynamic_stack::is_in_frame;
use crate::bridge::ir::{Builder, Opcode, TargetMachine, Value};
use crate::bridge::machine::{Function, InstructionFlag};
use crate::error::Error;
use crate::target::Target;

/// Stands for the distance from the base of the frame to the return address.
const DISTANCE: &str = "takt.return_address";

pub fn lower<'m>(call: Value<'m>, intrinsic: &str, target: &Target<'m>) {
    if let Some(first) = register_variables::read_by(call) {
        if !call.users().is_empty() {
            call.replace_uses_with(register_variables::read(
                &Builder::before(call),
                first,
                call.ty(),
            ));
        }
        call.erase();
    } else if let Some(first) = register_variables::written_by(call) {
        register_variables::write(&Builder::before(call), first, call.operand(1));
        call.erase();
    } else if matches!(intrinsic, "llvm.returnaddress" | "llvm.frameaddress") {
        let builder = Builder::before(call);
        let module = builder.module();
        let address = match intrinsic {
            // No frame leads to that of its caller.
            _ if !call.operand(0).is_zero() => call.ty().zero(),
            "llvm.frameaddress" => {
                builder.call(module.intrinsic("llvm.stacksave", &[call.ty()]), &[])
            }
            _ => builder.cast(
                Opcode::IntToPtr,
                return_address(&builder, target),
                call.ty(),
            ),
        };
        call.replace_with(address);
    }
}

/// The low 16 bits of the word address, as in avr-gcc. A call pushes the low byte first.
fn return_address<'m>(builder: &Builder<'m>, target: &Target<'m>) -> Value<'m> {
    let word = builder.module().address_int();
    let moves_stack = builder
        .block()
        .function()
        .instructions()
        .into_iter()
        .any(|it| it.is(Opcode::Alloca) && !is_in_frame(it));
    let base = match () {
        _ if moves_stack => "mov r30, r28\nmov r31, r29",
        _ if target.has("smallstack") => "in r30, __SP_L__\nclr r31",
        _ => "in r30, __SP_L__\nin r31, __SP_H__",
    };
    let template = format!(
        "{base}\nsubi r30, lo8(-({DISTANCE}))\nsbci r31, hi8(-({DISTANCE}))\nld ${{0:B}}, Z+\nld ${{0:A}}, Z"
    );
    builder.volatile_assembly(word, &template, "=&r,~{r30},~{r31}", &[])
}

pub fn reads_return_address(call: Value) -> bool {
    call.called()
        .and_then(Value::as_assembly)
        .is_some_and(|it| it.0.contains(DISTANCE))
}

/// Runs once the prologue is final.
pub fn place_return_addresses<'f>(
    function: Function<'f>,
    machine: TargetMachine<'f>,
) -> Result<(), Error<'f>> {
    let instructions = function.instructions();
    for instruction in &instructions {
        let Some(assembly) = instruction
            .inline_assembly()
            .filter(|it| it.text.contains(DISTANCE))
        else {
            continue;
        };
        // LLVM's size of the frame leaves out the first pushes of a handler.
        let mut pushes = instructions
            .iter()
            .filter(|it| it.name() == "PUSHRr" && it.has_flag(InstructionFlag::FrameSetup));
        let saves_zero = pushes.any(|it| function.register_name(it.register(0)) == "R1");
        let uncounted = if is_handler(function.ir()) {
            2 + u64::from(saves_zero)
        } else {
            0
        };
        let third_byte = u64::from(Model::of(function.ir(), machine).device.wide_pc);
        let distance = function.frame().size + uncounted + third_byte + 1;
        instruction.set_symbol(0, &assembly.text.replace(DISTANCE, &distance.to_string()));
    }
    Ok(())
}

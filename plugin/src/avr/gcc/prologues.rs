//! Functions whose entry and exit differ: naked ones that hold C, `OS_main` and `OS_task`, and
//! interrupt handlers on devices with more than 64 KB.

use takt_avr::{Locations, Pointer};

use crate::avr::device::Model;
use crate::avr::finishing::{Registers, resize_frame};
use crate::bridge::ir::{self, Opcode, TargetMachine};
use crate::bridge::machine::{Function, Instruction, InstructionFlag};
use crate::error::Error;
use crate::target::{Target, is_avr};

/// LLVM's own attribute would hide the parameters, so a function gets it only after instruction selection.
const NAKED: &str = "takt-naked";
const TASK: &str = "takt-task";

const RAMPD: i64 = 0x38;
const RAMPX: i64 = 0x39;
const RAMPY: i64 = 0x3a;
const RAMPZ: i64 = 0x3b;

pub(super) fn make_naked(function: ir::Function) {
    function.set_string_attribute(NAKED, "");
    function.remove_attribute("alwaysinline");
    // Its assembly may read arguments and set the result, so callers must conclude nothing from its body.
    function.add_attribute("noinline");
    function.add_attribute("nobuiltin");
    function.module().keep(&[function.value()]);
    // An inlined callee could need a frame.
    let is_hinted =
        |it: ir::Function| it.has_attribute("inlinehint") || it.has_attribute("alwaysinline");
    for call in function.instructions() {
        if call
            .callee()
            .is_some_and(|it| it.has_body() && !is_hinted(it))
            && !call.call_has_attribute("alwaysinline")
        {
            call.add_call_attribute("noinline");
        }
    }
}

/// Not even a caller that is marked `flatten` may inline it.
pub(super) fn keep_naked_apart(function: ir::Function) {
    if is_naked(function) {
        let calls = function
            .value()
            .users()
            .into_iter()
            .filter(|it| it.callee() == Some(function));
        calls.for_each(|it| it.remove_call_attribute("alwaysinline"));
    }
}

/// No vector leads to a handler of another name.
pub(super) fn check_name_of_handler(function: ir::Function) {
    if is_handler(function)
        && !function
            .name()
            .trim_start_matches('\x01')
            .starts_with("__vector")
    {
        let message = format!(
            "`{}` appears to be a misspelled handler, which no interrupt will call; use a name from the device's header, such as TIMER0_OVF_vect",
            function.demangled_name()
        );
        function.report(ir::Severity::Warning, None, &message);
    }
}

pub(super) fn make_task(function: ir::Function) {
    function.set_string_attribute(TASK, "");
}

/// As in avr-gcc from version 8, `main` is one: only the start-up code calls it.
pub fn is_task(function: ir::Function) -> bool {
    function.string_attribute(TASK).is_some()
        || function.name() == "main" && function.value().users().is_empty()
}

pub fn is_naked(function: ir::Function) -> bool {
    function.has_attribute("naked") || function.string_attribute(NAKED).is_some()
}

pub fn is_handler(function: ir::Function) -> bool {
    ["interrupt", "signal"]
        .into_iter()
        .any(|name| function.string_attribute(name).is_some())
}

/// A naked function has no frame, even at `-O0`.
pub(super) fn keep_locals_in_registers(function: ir::Function) {
    if function.string_attribute(NAKED).is_some() {
        let mut locals = function.entry().instructions();
        let is_access = |local, user: ir::Value| {
            let address = user.address_operand().filter(|_| user.is_plain_access());
            address.is_some_and(|it| it == 0 || user.operand(0) != local)
                && user.accessed_type() == ir::Value::allocated_type(local)
        };
        locals.retain(|&it| {
            it.is(Opcode::Alloca) && it.users().into_iter().all(|user| is_access(it, user))
        });
        function.promote(&locals);
    }
}

/// Runs after instruction selection.
pub fn omit<'f>(function: Function<'f>, _: TargetMachine<'f>) -> Result<(), Error<'f>> {
    if function.ir().string_attribute(NAKED).is_some() {
        function.ir().add_attribute("naked");
    }
    if function.ir().string_attribute(TASK).is_some() {
        function.save_no_registers();
    }
    Ok(())
}

/// A naked function runs on into what follows it, as the parts of the start-up code do.
pub fn fall_through<'f>(function: Function<'f>, _: TargetMachine<'f>) -> Result<(), Error<'f>> {
    if function.ir().string_attribute(NAKED).is_none() {
        return Ok(());
    }
    if !function.frame().objects.is_empty() {
        let message = format!(
            "`{}` is naked, so it has no frame, but it needs one for its variables or arguments; \
             move that work to a function that it calls",
            function.ir().demangled_name()
        );
        return Err(Error::at_location(function.ir(), None, message));
    }
    let (label, mut is_needed) = (function.private_label("end"), false);
    let last_block = *function.blocks().last().expect("a function has a block");
    for exit in function
        .instructions()
        .into_iter()
        .filter(|it| it.properties().returns)
    {
        if exit.block() != last_block {
            exit.before()
                .volatile_assembly(&format!("rjmp {label}"), &[]);
            is_needed = true;
        }
        exit.erase();
    }
    if is_needed {
        last_block
            .end()
            .volatile_assembly(&format!("{label}:"), &[]);
    }
    Ok(())
}

/// Code counts on the RAMP registers that extend its pointers: on RAMPZ between setting it and `elpm`, and
/// where they also extend data addresses, on their being zero at all other times.
pub fn keep_extensions<'f>(
    function: Function<'f>,
    machine: TargetMachine<'f>,
) -> Result<(), Error<'f>> {
    if !is_avr(&function.ir().module().triple()) {
        return Ok(());
    }
    let model = Model::of(function.ir(), machine);
    let is_handler = is_handler(function.ir()) && !is_naked(function.ir());
    if !(model.has_rampd || model.has_rampz && is_handler) {
        return Ok(());
    }
    let registers = Registers::of(function, &Target::of(function.ir(), machine)?);
    let instructions = function.instructions();
    if model.has_rampd {
        let is_far_read = |it: &Instruction| it.name().starts_with("ELPM");
        let is_followed = |it: &Instruction| it.following().take(2).any(|next| is_far_read(&next));
        for read in instructions
            .iter()
            .filter(|it| is_far_read(it) && !is_followed(it))
        {
            read.after().build(
                "OUTARr",
                &[RAMPZ.into(), registers.byte(registers.zero).into()],
            );
        }
    }
    if is_handler {
        let ports = extensions_used(&instructions, &registers, &model);
        save_in_handler(function, &ports, &registers, model.has_rampd);
    }
    Ok(())
}

fn extensions_used(instructions: &[Instruction], registers: &Registers, model: &Model) -> Vec<i64> {
    let uses = |it: &Instruction, pointer: Pointer| {
        let used: Locations =
            registers.those(*it, Instruction::reads) | registers.those(*it, Instruction::writes);
        it.properties().call || used.overlaps(pointer)
    };
    if model.has_rampd {
        let pointers = [RAMPX, RAMPY, RAMPZ].into_iter().zip(Pointer::ALL);
        let used = pointers.filter(|&(_, pointer)| instructions.iter().any(|it| uses(it, pointer)));
        return [RAMPD].into_iter().chain(used.map(|it| it.0)).collect();
    }
    let may_set = |it: &Instruction| match it.name() {
        "OUTARr" => it.operand(0).immediate() == Some(RAMPZ),
        _ => (it.properties().call || it.is_assembly_statement()) && uses(it, Pointer::Z),
    };
    Vec::from_iter(instructions.iter().any(may_set).then_some(RAMPZ))
}

/// A handler starts by pushing the temporary register and then the flags through it, and ends in reverse.
fn save_in_handler(function: Function, ports: &[i64], registers: &Registers, clears: bool) {
    let temporary = registers.byte(registers.temporary);
    let instructions = function.instructions();
    let mut pushes = instructions.iter().filter(|it| it.name() == "PUSHRr");
    let start = pushes.nth(1).expect("a handler saves the flags").after();
    for &port in ports {
        let mut added = vec![
            start.build("INRdA", &[temporary.written().into(), port.into()]),
            start.build("PUSHRr", &[temporary.into()]),
        ];
        if clears {
            added.push(start.build(
                "EORRdRr",
                &[
                    temporary.written().into(),
                    temporary.into(),
                    temporary.into(),
                ],
            ));
            added.push(start.build("OUTARr", &[port.into(), temporary.into()]));
        }
        added
            .iter()
            .for_each(|it| it.set_flag(InstructionFlag::FrameSetup));
    }
    for exit in instructions.iter().filter(|it| it.properties().returns) {
        let mut pops = exit.preceding().filter(|it| it.name() == "POPRd");
        let end = pops.nth(1).expect("a handler restores the flags").before();
        for &port in ports.iter().rev() {
            end.build("POPRd", &[temporary.written().into()]);
            end.build("OUTARr", &[port.into(), temporary.into()]);
        }
    }
    resize_frame(function, ports.len() as i64);
}

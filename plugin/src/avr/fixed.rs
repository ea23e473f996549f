//! `-ffixed-rN`: no compiled instruction touches these registers. Inline assembly may.
//!
//! [`reserve`](super::reserve) keeps the allocator and Takt's optimiser away from them. What claims one
//! all the same, such as the calling convention, is found in the finished code and is an error.

use std::collections::BTreeMap;

use takt_avr::{Locations, Pointer, Reg};

use super::finishing::{Registers, resize_frame};
use super::reserve::{fix, fixed};
use crate::bridge::ir::{self, Module, TargetMachine};
use crate::bridge::machine::{Function, Instruction, Operand, Register};
use crate::bridge::passes::Context;
use crate::error::Error;
use crate::options;
use crate::target::{Target, is_avr};

/// Puts the option into the IR, where a link finds it. Since a link mixes the code of its files, what
/// one of them fixes then holds for all.
pub fn spread<'m>(module: Module<'m>, _: Context<'m>) -> Result<(), Error<'m>> {
    let names = options::fixed();
    if names.is_empty() && !is_avr(&module.triple()) {
        return Ok(());
    }
    let functions = Vec::from_iter(module.functions().into_iter().filter(|it| it.has_body()));
    let Some(&first) = functions.first() else {
        return Ok(());
    };
    let mut all = Locations::from_iter(functions.iter().map(|&it| fixed(it)));
    for name in names {
        let reg = Reg::from_name(&name).filter(|_| is_avr(&module.triple()));
        let message =
            || format!("-takt-fixed takes AVR's registers, as in r2,r3, and `{name}` is none here");
        all |= reg.ok_or_else(|| Error::at_location(first, None, message()))?;
    }
    if !all.is_empty() {
        functions.into_iter().for_each(|it| fix(it, all));
    }
    Ok(())
}

/// All code may use the temporary register, and counts on the zero register.
pub fn refuse_special<'m>(module: Module<'m>, context: Context<'m>) -> Result<(), Error<'m>> {
    let mut functions = module.functions().into_iter();
    let (Some(function), Some(machine)) =
        (functions.find(|&it| !fixed(it).is_empty()), context.machine)
    else {
        return Ok(());
    };
    let first = if machine.has_feature(function, "tinyencoding") {
        16
    } else {
        0
    };
    for (reg, role) in Reg::all()
        .skip(first)
        .zip(["the temporary register", "the zero register"])
    {
        if fixed(function).contains(reg) {
            let cause = format!("the calling convention makes it {role}");
            return Err(needs(function, None, reg, &cause));
        }
    }
    Ok(())
}

/// Runs before allocation. Otherwise the prologue would save what assembly means to change.
pub fn ignore_clobbers<'f>(
    function: Function<'f>,
    machine: TargetMachine<'f>,
) -> Result<(), Error<'f>> {
    let Some((fixed, registers)) = fixed_in(function, machine)? else {
        return Ok(());
    };
    let register = registers.byte(registers.temporary);
    for assembly in function
        .instructions()
        .into_iter()
        .filter(|it| it.name() == "INLINEASM")
    {
        for (index, operand) in assembly.operands().into_iter().enumerate() {
            if let Operand::Register(mut operand) = operand
                && operand.is_written()
                && let [reg] = registers.parts(operand.register)
                && fixed.contains(*reg)
            {
                operand.register = register;
                assembly.set_register(index, operand);
            }
        }
    }
    Ok(())
}

/// Runs before allocation, which would only say that it ran out of registers.
pub fn check_pointers<'f>(function: Function<'f>, _: TargetMachine<'f>) -> Result<(), Error<'f>> {
    let fixed = fixed(function.ir());
    let Some(reg) = (fixed & Pointer::Z).registers().next() else {
        return Ok(());
    };
    // LLVM keeps Y for the frame.
    let mut classes = vec![function.class("ZREG"), function.class("PTRDISPREGS")];
    classes.extend(
        fixed
            .overlaps(Pointer::X)
            .then(|| function.class("PTRREGS")),
    );
    let is_stuck = |it| {
        function
            .class_of(it)
            .is_some_and(|class| classes.contains(&class))
    };
    let is_virtual = |it: &Register| it.is_virtual();
    let operands = |it: &Instruction<'f>| it.operands().into_iter().filter_map(Operand::register);
    match function
        .instructions()
        .iter()
        .find(|it| operands(it).filter(is_virtual).any(is_stuck))
    {
        Some(user) => Err(needs(function.ir(), user.location(), reg, use_of(reg))),
        None => Ok(()),
    }
}

/// An interrupt handler that makes calls saves all that a callee may change, which these are not.
pub fn drop_saves<'f>(function: Function<'f>, machine: TargetMachine<'f>) -> Result<(), Error<'f>> {
    let Some((fixed, registers)) = fixed_in(function, machine)? else {
        return Ok(());
    };
    let mut dropped = 0;
    for instruction in function.instructions() {
        if matches!(instruction.name(), "PUSHRr" | "POPRd")
            && fixed.overlaps(named_by(instruction, &registers))
        {
            dropped += i64::from(instruction.name() == "PUSHRr");
            instruction.erase();
        }
    }
    resize_frame(function, -dropped);
    Ok(())
}

pub fn check<'f>(function: Function<'f>, machine: TargetMachine<'f>) -> Result<(), Error<'f>> {
    let Some((fixed, registers)) = fixed_in(function, machine)? else {
        return Ok(());
    };
    let mut routines = BTreeMap::new();
    for instruction in function
        .instructions()
        .into_iter()
        .filter(|it| !it.properties().meta)
    {
        if let Some(reg) = (named_by(instruction, &registers) & fixed)
            .registers()
            .next()
        {
            return Err(needs(
                function.ir(),
                instruction.location(),
                reg,
                use_of(reg),
            ));
        }
        // A callee that the source names is its author's to compile with the same flags.
        if instruction.properties().call
            && let Operand::Symbol(routine) = instruction.operand(0)
        {
            routines.entry(routine.name()).or_insert(instruction);
        }
    }
    let exposed = fixed & registers.scratch;
    let mut loader = crate::timed::loader(function.ir(), machine);
    for (name, call) in routines.into_iter().filter(|_| !exposed.is_empty()) {
        let changed = loader.written_by(&name).unwrap_or(Locations::ALL);
        if let Some(reg) = (changed & exposed).registers().next() {
            let cause = format!("it calls the library's `{name}`, which may change it");
            return Err(needs(function.ir(), call.location(), reg, &cause));
        }
    }
    Ok(())
}

fn fixed_in<'f>(
    function: Function<'f>,
    machine: TargetMachine<'f>,
) -> Result<Option<(Locations, Registers)>, Error<'f>> {
    let fixed = fixed(function.ir());
    if fixed.is_empty() {
        return Ok(None);
    }
    let target = Target::of(function.ir(), machine)?;
    Ok(Some((fixed, Registers::of(function, &target))))
}

/// Without those that a call merely may change.
fn named_by(instruction: Instruction, registers: &Registers) -> Locations {
    let operands = instruction
        .operands()
        .into_iter()
        .filter_map(Operand::register);
    operands
        .flat_map(|it| registers.parts(it))
        .copied()
        .collect()
}

fn use_of(reg: Reg) -> &'static str {
    match Pointer::from_pair(reg.pair()) {
        Some(Pointer::Y) => "Y points to its frame",
        Some(Pointer::Z) => {
            "only Z can serve this pointer, an indirect call or jump, or arguments on the stack"
        }
        _ if (8..26).contains(&reg.index()) => {
            "the calling convention passes an argument or a result in it"
        }
        _ => "an operand must be in it",
    }
}

pub fn needs<'m>(
    function: ir::Function<'m>,
    location: Option<ir::Location<'m>>,
    reg: Reg,
    cause: &str,
) -> Error<'m> {
    let name = function.demangled_name();
    let message = format!(
        "`{name}` needs {reg}, which is fixed: {cause}; fix a register that it can do without, such as r2 to r7"
    );
    Error::at_location(function, location.filter(|it| it.line() != 0), message)
}

//! What a VLIW machine cannot do, told at the user's line.

use super::{Failure, definitions, fail_on, library};
use crate::bridge::ir::{Module, Opcode, Type, TypeKind, Value};
use crate::bridge::passes::has_errors;
use crate::error::Error;
use crate::facts::timed::is_timed;
use crate::{facts, options};

pub fn other_targets(module: Module) -> Result<(), String> {
    let triple = module.triple();
    if triple.split('-').next() != Some("riscv32") {
        return Err(format!(
            "-takt-machine cannot take code for {triple}; compile with --target=riscv32 -march=rv32imfd"
        ));
    }
    if options::speculate() {
        return Err(
            "a VLIW machine has no threads for speculative loops; compile without -ftakt-speculate"
                .into(),
        );
    }
    Ok(())
}

/// Reads the source's facts. Deadlines and timed accesses are refused there, as on any target without exact cycles.
pub fn promises(module: Module<'_>) -> Result<(), Failure<'_>> {
    let names = options::single_path();
    if let Some(name) = names.first() {
        return Err(format!(
            "Takt gives no timing guarantee on VLIW machines; compile without -ftakt-single-path={name}"
        )
        .into());
    }
    facts::import(module, &names, false)?;
    let mut errors = Vec::new();
    for function in definitions(module) {
        let promise = match () {
            _ if facts::is_constant_time(function) => "TAKT_CONSTANT_TIME",
            _ if facts::is_single_path(function) => "TAKT_SINGLE_PATH",
            _ if is_timed(function) => "TAKT_TIMED",
            _ => continue,
        };
        let message = format!(
            "`{}` is {promise}, but Takt gives no timing guarantee on VLIW machines; remove it, or \
             choose another target",
            function.demangled_name()
        );
        errors.push(Error::at_location(function, None, message));
    }
    if has_errors(module) {
        return Err(Failure::AtLines(errors));
    }
    fail_on(errors)
}

/// Runs last, so that code which is never reached does not count.
pub fn unsupported(module: Module<'_>) -> Result<(), Failure<'_>> {
    if module.has_assembly() {
        return Err(ASSEMBLY.to_owned().into());
    }
    let mut errors = Vec::new();
    for function in definitions(module) {
        let instructions = function.instructions().into_iter();
        let mut refused = Vec::from_iter(instructions.filter_map(|it| Some((it, objection(it)?))));
        // One line of a function is enough for each cause.
        refused.dedup_by_key(|it| it.1);
        errors.extend(
            refused
                .into_iter()
                .map(|(at, message)| Error::at(at, message)),
        );
    }
    fail_on(errors)?;

    let functions = module.functions().into_iter().filter(|it| {
        let name = it.name();
        !it.has_body()
            && !name.starts_with("llvm.")
            && name != library::PUTC
            && name != library::EXIT
    });
    let variables = module
        .globals()
        .into_iter()
        .filter(|it| it.initializer().is_none());
    let undefined = functions
        .map(|it| it.value())
        .chain(variables.map(|it| it.value()));
    let mut errors = Vec::new();
    for symbol in undefined.filter(|it| !it.is_weak_reference() && !it.users().is_empty()) {
        let name = symbol
            .as_function()
            .map_or_else(|| symbol.name(), |it| it.demangled_name());
        let message = format!(
            "`{name}` is not defined, and Takt's library for VLIW machines does not have it; define \
             it, or add the file that does"
        );
        match first_use(symbol, 4) {
            Some(instruction) => errors.push(Error::at(instruction, message)),
            None => return Err(message.into()),
        }
    }
    fail_on(errors)
}

const ASSEMBLY: &str = "inline assembly cannot run on a VLIW machine; write it in C";

fn objection(instruction: Value) -> Option<&'static str> {
    let mut values = instruction.operands().chain([instruction]);
    if values.any(|it| has_other_float(it.ty())) {
        Some(
            "a VLIW machine has no floating-point type but float and double; use one of them in place of long double or a half-precision type",
        )
    } else if instruction
        .called()
        .is_some_and(|it| it.as_assembly().is_some())
    {
        Some(ASSEMBLY)
    } else if instruction.is(Opcode::Call) && instruction.passes_by_value() {
        Some(
            "this call does not follow RISC-V's calling convention; compile its file with `takt-cc --target=vliw`",
        )
    } else {
        None
    }
}

fn has_other_float(ty: Type) -> bool {
    ty.kind() == TypeKind::OtherFloat || ty.members().into_iter().any(has_other_float)
}

/// An instruction that uses `value`, through at most `depth` constants.
fn first_use(value: Value<'_>, depth: u32) -> Option<Value<'_>> {
    if value.is_instruction() {
        return Some(value);
    }
    let depth = depth.checked_sub(1)?;
    let uses = value
        .users()
        .into_iter()
        .filter_map(|user| first_use(user, depth));
    uses.min_by_key(|it| it.location().map_or(u32::MAX, |it| it.line()))
}

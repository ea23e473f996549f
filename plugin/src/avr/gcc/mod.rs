//! Compiles what AVR programs take from avr-gcc and clang lacks. The front end's part is in
//! `bridge/clang/avr_gcc.cpp`, and the builtins that are plain C in `runtime/avr_prelude.h`.

mod assembly;
mod builtins;
mod delay;
mod immediates;
pub mod library;
mod notes;
pub mod prologues;
mod register_variables;

pub use assembly::{check_frame_pointer, keep_pairs_even};
pub use builtins::{place_return_addresses, reads_return_address};

use takt_avr::{Reg, gas};

use super::device::Model;
use crate::bridge::ir::{Function, Module};
use crate::bridge::passes::Context;
use crate::error::Error;
use crate::target::{Target, is_avr};

/// Runs on clang's own output.
pub fn import<'m>(module: Module<'m>, context: Context<'m>) -> Result<(), Error<'m>> {
    if !is_avr(&module.triple()) {
        return Ok(());
    }
    if module.has_assembly() {
        let text = gas::respell(&module.assembly(), true);
        module.set_assembly(&if context.link_follows {
            with_symbols_alone(&text)
        } else {
            text
        });
    }
    notes::import(module);
    register_variables::import(module)?;
    delay::import(module);
    for function in defined_in(module) {
        library::forbid_missing(function);
        prologues::keep_naked_apart(function);
        prologues::check_name_of_handler(function);
        assembly::keep_apart_if_y_is_used(function);
    }
    immediates::inline_where_needed(module);
    Ok(())
}

/// For the symbol table of bitcode, LLVM assembles the text for no device and without the usual names. That pass
/// gets only what the text defines and mentions.
fn with_symbols_alone(text: &str) -> String {
    let is_in_name = |it: char| it.is_ascii_alphanumeric() || it == '_';
    let mut symbols = String::new();
    for line in text
        .lines()
        .map(|it| it.split(';').next().unwrap_or_default().trim())
    {
        let (label, rest) = line
            .split_once(':')
            .filter(|it| it.0.chars().all(is_in_name))
            .unwrap_or(("", line));
        if label.starts_with(|it: char| !it.is_ascii_digit()) {
            symbols += &format!(".ifndef {label}\n{label}:\n.endif\n");
        }
        let mut words = rest
            .split(|it| !is_in_name(it))
            .filter(|it| it.starts_with(|it: char| !it.is_ascii_digit()));
        match words.next() {
            Some(kind @ ("global" | "globl" | "weak")) => {
                words.for_each(|it| symbols += &format!(".{kind} {it}\n"))
            }
            Some("set" | "equ") => words
                .take(1)
                .for_each(|it| symbols += &format!(".set {it}, 0\n")),
            Some(first) if rest.contains('=') && !rest.contains('"') => {
                symbols += &format!(".set {first}, 0\n")
            }
            _ => words
                .filter(|it| Reg::from_name(it).is_none())
                .for_each(|it| symbols += &format!(".short \"{it}\"\n")),
        }
    }
    format!(".ifdef __SREG__\n{text}\n.else\n{symbols}.endif\n")
}

/// Runs once the optimiser has found every constant, and before Takt's own transformations.
pub fn lower<'m>(module: Module<'m>, context: Context<'m>) -> Result<(), Error<'m>> {
    let Some(machine) = context.machine.filter(|_| is_avr(&module.triple())) else {
        return Ok(());
    };
    for function in defined_in(module) {
        let (target, model) = (Target::of(function, machine)?, Model::of(function, machine));
        prologues::keep_locals_in_registers(function);
        for call in function.instructions() {
            if let Some((template, constraints)) = call.as_assembly_statement() {
                assembly::rewrite(call, &template, &constraints, &target, &model)?;
            }
        }
        for call in function.instructions() {
            if delay::is_marker(call) {
                delay::expand(call, &target);
            } else if let Some(intrinsic) = call.intrinsic() {
                builtins::lower(call, intrinsic, &target);
            }
        }
    }
    Ok(())
}

fn defined_in(module: Module) -> impl Iterator<Item = Function> {
    module.functions().into_iter().filter(|it| it.has_body())
}

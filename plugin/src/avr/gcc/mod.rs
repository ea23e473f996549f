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

use takt_avr::gas;

use super::device::Model;
use crate::bridge::ir::{Function, Module};
use crate::bridge::passes::Context;
use crate::error::Error;
use crate::target::{Target, is_avr};

/// Runs on clang's own output.
pub fn import<'m>(module: Module<'m>, _: Context<'m>) -> Result<(), Error<'m>> {
    if !is_avr(&module.triple()) {
        return Ok(());
    }
    if module.has_assembly() {
        module.set_assembly(&gas::respell(&module.assembly(), true));
    }
    notes::import(module);
    register_variables::import(module)?;
    delay::import(module);
    for function in defined_in(module) {
        library::forbid_missing(function);
        assembly::keep_apart_if_y_is_used(function);
    }
    immediates::inline_where_needed(module);
    Ok(())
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

//! Keeps LLVM's register allocator away from some registers.
//!
//! The back end forgets a register that is merely marked as reserved. So each is made live throughout
//! the function, by uses that emit no code and are removed after allocation.

use takt_avr::{Locations, Reg};

use crate::bridge::ir::{self, TargetMachine};
use crate::bridge::machine::{Function, Operand};
use crate::error::Error;

const RESERVED: &str = "takt-reserved";
/// Those of `-ffixed-rN`.
pub const FIXED: &str = "takt-fixed";

pub fn reserved(function: ir::Function) -> Locations {
    listed(function, RESERVED) | fixed(function)
}

pub fn fixed(function: ir::Function) -> Locations {
    listed(function, FIXED)
}

fn listed(function: ir::Function, attribute: &str) -> Locations {
    function
        .string_attribute(attribute)
        .unwrap_or_default()
        .split(',')
        .filter_map(Reg::from_name)
        .collect()
}

pub fn reserve(function: ir::Function, more: Locations) {
    add(function, RESERVED, more);
}

pub fn fix(function: ir::Function, more: Locations) {
    add(function, FIXED, more);
}

fn add(function: ir::Function, attribute: &str, more: Locations) {
    let names = (listed(function, attribute) | more)
        .registers()
        .map(|it| it.to_string());
    function.set_string_attribute(attribute, &Vec::from_iter(names).join(","));
}

/// Runs just before allocation. The calling convention may still claim a register for a moment.
pub fn hold<'f>(function: Function<'f>, _: TargetMachine<'f>) -> Result<(), Error<'f>> {
    let names = reserved(function.ir())
        .registers()
        .map(|it| format!("R{}", it.index()));
    let registers = Vec::from_iter(names.map(|it| function.register(&it)));
    for block in function
        .blocks()
        .into_iter()
        .filter(|_| !registers.is_empty())
    {
        let (instructions, live) = (block.instructions(), block.live_ins());
        for &register in &registers {
            if !live.iter().any(|&it| function.overlap(it, register)) {
                block.add_live_in(register);
            }
            let claims = instructions
                .iter()
                .filter(|it| it.writes(register) && !it.properties().call);
            for cursor in claims
                .map(|it| it.before())
                .chain([block.before_terminators()])
            {
                cursor.build("FAKE_USE", &[Operand::from(register.read())]);
            }
        }
    }
    Ok(())
}

pub fn release<'f>(function: Function<'f>, _: TargetMachine<'f>) -> Result<(), Error<'f>> {
    if !reserved(function.ir()).is_empty() {
        function
            .instructions()
            .into_iter()
            .filter(|it| it.name() == "FAKE_USE")
            .for_each(|it| it.erase());
    }
    Ok(())
}

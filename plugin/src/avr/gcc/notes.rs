//! What the front end notes of avr-gcc's attributes.

use super::prologues;
use crate::bridge::ir::{Global, Module};

pub fn import(module: Module) {
    let mut notes = module.take_notes("takt-avr.");
    // Each declaration of a variable may repeat its address.
    notes.dedup();
    for (symbol, note) in notes {
        match (symbol.as_function(), &*note) {
            (Some(function), "naked") => prologues::make_naked(function),
            (Some(function), "task") => prologues::make_task(function),
            _ if let Some(Ok(address)) = note.strip_prefix("address ").map(str::parse)
                && let Some(variable) = symbol.as_global() =>
            {
                place(module, variable, address)
            }
            _ => {}
        }
    }
}

/// The variable takes no storage, and other files find the address under its name.
fn place<'m>(module: Module<'m>, variable: Global<'m>, address: u128) {
    let symbol = variable.value();
    if !variable.is_internal() {
        let name = symbol.name();
        let name = name.trim_start_matches('\x01');
        module.add_assembly(&format!(".weak {name}\n{name} = {address}\n"));
    }
    module.release(&[symbol]);
    let number = module.address_int().constant(address);
    symbol.replace_uses_with(number.as_pointer_of(symbol.ty(), module));
    variable.erase();
}

//! Repairs wrong code from LLVM's AVR back end, in every function, marked or not.

pub mod alignment;
pub mod carries;
pub mod computed_goto;
pub mod dynamic_stack;
pub mod flash_addresses;
pub mod pointer_stores;
pub mod stack_arguments;

use crate::bridge::command_line::set_llvm_option;
use crate::bridge::ir::Module;
use crate::bridge::passes::Context;
use crate::error::Error;
use crate::target::is_avr;

/// The fast register allocator, which `-O0` selects, runs out of AVR's three pointer registers and
/// miscompiles wide arithmetic. So every level gets the allocator that `-O1` has.
pub fn choose_register_allocator(triple: &str) {
    if is_avr(triple) {
        set_llvm_option("optimize-regalloc", "true");
    }
}

/// The vectoriser sees room for two bytes in a register pair, and the back end crashes on some of
/// the vectors that it makes.
pub fn forbid_vectors<'m>(module: Module<'m>, _: Context<'m>) -> Result<(), Error<'m>> {
    if is_avr(&module.triple()) {
        set_llvm_option("vectorize-slp", "false");
    }
    Ok(())
}

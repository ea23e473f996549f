//! The passes on the machine IR of functions that Takt optimises or that hold a promise.

mod balance;
mod frame;
mod layout;
mod lift;
mod opcodes;
mod ordinary;
mod registers;
mod selects;
mod shared_frame;
mod write_back;

pub use balance::pad_branches;
pub use frame::resize_frame;
pub use layout::shorten_branches;
pub use ordinary::optimise as optimise_ordinary;
pub use registers::Registers;
pub use selects::replace_selects;

use crate::bridge::ir::TargetMachine;
use crate::bridge::machine::Function;
use crate::error::Error;
use crate::machine::is_linear;
use crate::target::{Target, is_avr};

fn applies_to(function: Function) -> bool {
    let ir = function.ir();
    is_linear(ir) && !ir.has_attribute("naked") && is_avr(&ir.module().triple())
}

/// Expands the pseudos and optimises. Runs after register allocation, before branch relaxation.
pub fn expand_and_optimise<'f>(
    function: Function<'f>,
    machine: TargetMachine<'f>,
) -> Result<(), Error<'f>> {
    if applies_to(function)
        || crate::timed::is_apart(function.ir()) && !function.ir().has_attribute("naked")
    {
        let target = Target::of(function.ir(), machine)?;
        let registers = Registers::of(function, &target);
        let mut frame = frame::Frame::take_out(function, &registers);
        let (mut code, host) = lift::lift(function, &frame, registers, &target);
        takt_avr::optimise(&mut code);
        if frame.release(&mut code) {
            takt_avr::optimise(&mut code);
        }
        write_back::write_back(&code, &host);
        frame.put_back(&code, &host.registers);
        layout::fall_through(function);
        layout::rotate_loops(function);
    }
    Ok(())
}

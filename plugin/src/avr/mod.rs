//! What is particular to AVR.
//!
//! LLVM's back end makes a branch of every `select`, and of every comparison whose value is kept.
//! In a linear function, [`selection`] replaces them in IR by [`pseudo`]s, sequences with skips and
//! masks that the back end cannot see into. [`finishing`] catches what instruction selection adds,
//! expands the pseudos once they have registers, and optimises the result.
//!
//! Before all that, [`reshape`] removes work that costs little on other processors.

pub mod bytes;
mod clamps;
pub mod device;
pub mod finishing;
pub mod fixed;
pub mod fixes;
pub mod gcc;
mod loops;
pub mod optimiser;
mod pseudo;
pub mod reserve;
mod selection;
mod sink;

pub use loops::improve as improve_loops;
pub use selection::{Product, select_predicates};

use crate::bridge::ir::Function;
use crate::machine::logic;

/// Gives a linear function the shape that suits AVR, before its operations are lowered.
pub fn reshape(function: Function) {
    clamps::narrow(function);
    logic::minimise(function);
    sink::share_choices(function);
    loops::improve(function);
}

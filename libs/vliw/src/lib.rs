//! Compiles a whole program for a clustered VLIW machine.

pub mod ir;
mod options;

pub use options::{Method, Options, Ordering};
use takt_vliw_machine::Machine;

/// Returns the assembly.
pub fn compile(program: ir::Program, _: &Machine, _: &Options) -> String {
    format!("{program:#?}")
}

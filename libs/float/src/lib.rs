//! Bounds the results and the cycles of avr-libc's floating-point routines, for sets of operands.
//!
//! A routine is slow for a few operands only: a sum that cancels, a product that is subnormal. Those
//! of one operation often rule out those of the next, so [`Formula`] bounds several together.
//!
//! Nothing here reads machine code. The caller must make sure that the routines are avr-libc 2.0's.

mod cycles;
mod formula;
mod operation;
mod set;

pub use cycles::{Core, Cycles};
pub use formula::{Formula, Step};
pub use operation::{Operation, Orders, Precision};
pub use set::{Cell, Set};

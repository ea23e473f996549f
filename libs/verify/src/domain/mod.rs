//! What the analysis knows about a machine state.
//!
//! Each byte of the registers and the stack has two descriptions, both true at once. Its
//! [`Bits`] say which bits are constant and which may depend on input. Its [`Relation`], if it has
//! one, says which byte it is of a value such as "the stack pointer at entry, minus 24".

mod bits;
mod bounds;
mod copies;
mod memory;
mod relation;
mod state;
mod sum;
mod word;

pub use bits::{Bits, Origin, Truth};
pub use bounds::Bound;
pub use copies::Copies;
pub use memory::{Area, Frame, Location, Memory};
pub use relation::{Base, Home, Relation};
pub use state::State;
pub use sum::Sum;
pub use word::{Byte, Word};

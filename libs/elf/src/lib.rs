//! Reads a linked ELF file, for the verifier and the timing analyser. It judges nothing.

mod debug;
mod error;
mod flow;
mod image;
mod lines;
mod symbols;
mod variables;

pub use debug::Sections;
pub use error::Error;
pub use flow::{Flow, global_function};
pub use image::{Binding, Image, Machine};
pub use lines::Lines;
pub use symbols::{Symbol, Symbols, is_variable_named};
pub use variables::{constant_variables, plain_scalars};

//! The AVR instruction set as plain data. The plugin lifts machine IR into the same
//! [`Instruction`] that [`decode`] makes from a linked file. Nothing here knows LLVM.
//!
//! [`code`] holds whole functions, [`analysis`] follows their bytes and flags, and [`optimise`]
//! improves them after register allocation. [`balance`] evens out their paths with [`padding`].

pub mod analysis;
pub mod balance;
mod cell;
pub mod code;
mod cycles;
mod decode;
mod display;
mod effects;
pub mod gas;
mod instruction;
mod optimise;
pub mod padding;
mod parse;
mod register;
mod rename;
pub mod routine;

pub use cell::{Cell, Cells};
pub use cycles::{Core, Device, Space};
pub use decode::decode;
pub use effects::Effects;
pub use instruction::{
    Address, AtomicOp, BinaryOp, ImmediateOp, Instruction, MultiplyOp, Port, Target, Test, UnaryOp,
    relative_target,
};
pub use optimise::ordinary::{self, PHASES};
pub use optimise::{empty_frame, optimise};
pub use parse::ParseError;
pub use register::{Flag, Location, Locations, Pair, Pointer, Reg};

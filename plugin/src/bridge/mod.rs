//! Safe access to LLVM. All of the plugin's `unsafe` code and all of its C++ are here, and neither
//! decides anything.
#![allow(unsafe_code)]

pub mod analysis;
pub mod clang;
pub mod command_line;
pub mod ir;
pub mod machine;
pub mod passes;
pub mod process;
mod text;

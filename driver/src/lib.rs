//! The programs `takt`, `takt-cc` and `takt-c++`.
//!
//! The compiler driver adds the plugin to a clang command line. When no link follows it becomes
//! clang, so it costs one `exec`. Otherwise it stays to verify what was linked. It never links
//! LLVM, whose start-up alone would cost more than all of that.

mod arguments;
mod avr;
pub mod bundle;
mod clang;
pub mod deadlines;
pub mod doctor;
mod error;
mod invocation;
mod link;
mod linker_arguments;
pub mod partition;
pub mod promises;
mod response_file;
pub mod sim;
mod sources;
mod speculation;
pub mod sweep;
mod table;
mod tool;
mod vliw;
pub mod wcet;

use std::ffi::OsString;

pub use clang::Language;
pub use error::{Error, Result, exit_code};

use bundle::Bundle;
use clang::Clang;
use invocation::{Invocation, Target};

/// Does what `takt-cc` or `takt-c++` does with these arguments.
pub fn compile(language: Language, words: impl IntoIterator<Item = OsString>) -> Result<()> {
    let invocation = Invocation::parse(words)?;
    if invocation.target() == Target::Vliw {
        return vliw::run(language, &invocation);
    }
    let bundle = Bundle::locate_without_vliw()?;
    let clang = Clang::new(language, &invocation, &bundle);
    if invocation.links() {
        link::run(&invocation, &clang, &bundle)
    } else {
        Err(clang.command(invocation.words()).exec())
    }
}

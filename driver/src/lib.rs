//! The programs `takt`, `takt-cc` and `takt-c++`.
//!
//! The compiler driver adds the plugin to a clang command line. When no link follows it becomes
//! clang, so it costs one `exec`. Otherwise it stays to verify what was linked. It never links
//! LLVM, whose start-up alone would cost more than all of that.

mod arguments;
mod avr;
mod bare_metal;
pub mod bundle;
mod clang;
pub mod deadlines;
pub mod doctor;
mod error;
mod input;
pub mod install;
mod interruption;
mod invocation;
mod link;
mod linker_arguments;
mod manual;
pub mod partition;
pub mod promises;
mod recipe;
pub mod report;
mod response_file;
pub mod sim;
mod sources;
mod speculation;
pub mod sweep;
mod table;
mod tool;
pub mod toolchain;
pub mod tune;
mod vliw;
pub mod wcet;

use std::ffi::OsString;
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

pub use clang::Language;
pub use error::{Error, Result, exit_code};

use bundle::Bundle;
use clang::Clang;
use invocation::{Invocation, Target};

/// Does what `takt-cc` or `takt-c++` does with these arguments.
pub fn compile(language: Language, words: impl IntoIterator<Item = OsString>) -> Result<()> {
    let mut invocation = Invocation::parse(words)?;
    recipe::load(&invocation)?;
    if invocation.target() == Target::Vliw {
        return vliw::run(language, &invocation);
    }
    if invocation.target() == Target::Avr {
        avr::flags::translate(&mut invocation, language)?;
        if let Some(answer) = avr::queries::answer(&invocation)? {
            return print_line(answer.as_bytes());
        }
    }
    tool::check_clang()?;
    let bundle = Bundle::locate_without_vliw()?;
    let clang = Clang::new(language, &invocation, &bundle);
    if invocation.links() {
        link::run(&invocation, &clang, &bundle)
    } else if invocation.target() == Target::Avr && avr::needs_binutils(&invocation) {
        sources::compile_each(&invocation, &clang)
    } else {
        Err(clang.command(invocation.words()).exec())
    }
}

/// A line on standard error, which may be closed.
pub fn remark(line: std::fmt::Arguments) {
    let _ = writeln!(io::stderr(), "{line}");
}

pub fn print_line(line: &[u8]) -> Result<()> {
    print(&[line, b"\n"].concat())
}

/// A reader that has seen enough, such as `head`, does not change the exit status.
pub fn print(bytes: &[u8]) -> Result<()> {
    let mut stdout = io::stdout();
    match stdout.write_all(bytes).and_then(|()| stdout.flush()) {
        Err(cause) if cause.kind() != io::ErrorKind::BrokenPipe => {
            Err(Error::unwritable(Path::new("standard output"), cause))
        }
        _ => Ok(()),
    }
}

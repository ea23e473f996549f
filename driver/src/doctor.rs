//! `takt doctor`: looks for everything that a build can need, and says how to get what is missing.

use std::ffi::OsString;
use std::path::PathBuf;

use crate::avr::Installation;
use crate::bundle::Bundle;
use crate::clang::{Clang, Language};
use crate::invocation::Invocation;
use crate::tool::{self, AVR_LD, CLANG, LLD, OBJCOPY};
use crate::{Error, Result};

pub fn run() -> Result<()> {
    let avr = Installation::find();
    let findings = [
        ("compiler", tool::check_clang().and_then(|()| CLANG.find())),
        ("plugin", working_plugin()),
        ("LTO and cross linker", LLD.find()),
        ("stripping", OBJCOPY.find()),
        ("AVR linker", AVR_LD.find()),
        ("AVR libgcc", avr.gcc()),
        ("AVR C library", avr.libc()),
    ];
    for (purpose, finding) in &findings {
        match finding {
            Ok(path) => println!("ok       {purpose}: {}", path.display()),
            Err(error) => println!("missing  {purpose}: {error}"),
        }
    }
    if findings.iter().all(|(_, finding)| finding.is_ok()) {
        Ok(())
    } else {
        Err(Error::Reported(1))
    }
}

/// Compiles the header, which fails if clang is not the release that the plugin was built for.
fn working_plugin() -> Result<PathBuf> {
    let bundle = Bundle::locate()?;
    let words = [
        "-c",
        "-include",
        "takt.h",
        "-xc",
        "/dev/null",
        "-o/dev/null",
    ];
    let invocation = Invocation::parse(words.map(OsString::from))?;
    let clang = Clang::new(Language::C, &invocation, &bundle);
    match clang.command(invocation.words()).run() {
        Ok(()) => Ok(bundle.plugin()),
        Err(Error::Reported(_) | Error::Killed { .. }) => Err(Error::Failed(format!(
            "{} cannot use {}; build Takt again against this clang",
            CLANG.program,
            bundle.plugin().display()
        ))),
        Err(error) => Err(error),
    }
}

//! `takt-cc`, which is also `takt-c++` and the compilers of `takt toolchain`, by the name that it is called by.

use std::env;
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use takt_cc::Language;

fn main() -> ExitCode {
    let mut words = env::args_os();
    let program = PathBuf::from(words.next().unwrap_or_default());
    let name = program.file_name().unwrap_or_default().to_string_lossy();
    let language = if name.contains("++") {
        Language::Cxx
    } else {
        Language::C
    };
    // avr-gcc compiles for this architecture until it is told a device.
    let implied: &[&str] = match &*name {
        "avr-cpp" => &["-mmcu=avr2", "-E", "-xc"],
        _ if name.starts_with("avr-") => &["-mmcu=avr2"],
        _ => &[],
    };
    let words = implied.iter().map(OsString::from).chain(words);
    takt_cc::exit_code(&name, takt_cc::compile(language, words))
}

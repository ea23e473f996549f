//! The manual page of `takt-cc`, whose own command line is clang's and so is not parsed by clap.

use clap::Command;

#[rustfmt::skip]
const FLAGS: &[(&str, &str)] = &[
    ("-mmcu=DEVICE", "Compile for this AVR, taking avr-gcc's flags."),
    ("--target=TRIPLE", "Compile for another processor. `vliw` needs -mmachine=NAME_OR_FILE."),
    ("-ftakt-single-path=NAME", "Treat a function as if it were marked TAKT_SINGLE_PATH."),
    ("-ftakt-check-bounds", "Call takt_bound_exceeded when a loop passes its stated bound."),
    ("-fno-takt-optimiser", "Leave ordinary AVR code as LLVM makes it."),
    ("-ftakt-speculate", "Make every loop a candidate to run on several cores."),
    ("-ftakt-partition=PARTITION", "Pin the register partition of integrated threads."),
    ("-ftakt-recipe=FILE", "Build with what `takt tune` found."),
    ("-ftakt-wait-states=N, -ftakt-multiplier=KIND, -ftakt-core=NAME, -ftakt-facts=FILE", "For the check of deadlines."),
];

pub fn compiler() -> Command {
    let flags = FLAGS
        .iter()
        .map(|(flag, meaning)| format!("\n\n{flag}\n    {meaning}"));
    let start = "takt-cc and takt-c++ take the flags of clang(1), and prove every timing promise of a program \
                 when they link it. They also take these:";
    Command::new("takt-cc")
        .version(env!("CARGO_PKG_VERSION"))
        .about("clang with the Takt plugin")
        .long_about(String::from_iter(
            [start.to_owned()].into_iter().chain(flags),
        ))
        .arg(clap::arg!([ARGUMENTS] ... "Flags and files"))
}

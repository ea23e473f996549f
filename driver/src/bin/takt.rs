//! `takt`: the commands that are not a compiler.

use std::env::consts::ARCH;
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::{Args, CommandFactory, Parser};
use takt_cc::bundle::Bundle;
use takt_cc::{
    Error, Result, deadlines, doctor, install, partition, print, print_line, promises, sim, sweep,
    toolchain, tune, wcet,
};

/// Checks the timing guarantees of programs built with takt-cc
#[derive(Parser)]
#[command(name = "takt", version)]
enum Command {
    /// Prove the guarantees of a linked program
    #[command(
        after_help = "Exit status: 0 they hold, 1 one fails, 2 wrong usage or unreadable input"
    )]
    Verify {
        /// The program, not stripped
        elf: PathBuf,
        /// Check only this function; one with no annotation is checked for a single path
        function: Option<String>,
        #[command(flatten)]
        setting: wcet::Setting,
    },
    /// Bound the time and the stack of a linked program's functions
    #[command(
        after_help = "Exit status: 0 all has a bound, 1 something has none, 2 wrong usage or unreadable input"
    )]
    Wcet(wcet::Arguments),
    /// Search for the optimisation phases that give a function its least worst case or size
    #[command(
        after_help = "Exit status: 0 a recipe is written, 1 the build fails or no recipe meets the limits, 2 wrong usage"
    )]
    Tune(tune::Arguments),
    /// Rate every way to share AVR's registers between integrated threads
    #[command(
        after_help = "Exit status: 0 explored, 1 the build fails, 2 wrong usage or no TAKT_INTEGRATE"
    )]
    Partition(partition::Arguments),
    /// Run a VLIW program, and check that its machine could
    #[command(
        after_help = "Exit status: 0 it ran to its exit, 1 a violation, fault or limit, 2 wrong usage or unreadable input"
    )]
    Sim(sim::Arguments),
    /// Build and run a program on several VLIW machines, and compare their cycles
    #[command(
        after_help = "Exit status: 0 all agree, 1 a build or a run fails or differs, 2 wrong usage or an unreadable machine"
    )]
    Sweep(sweep::Arguments),
    /// Write one HTML page on a program, a profile, a study of partitions or a tuning run
    #[command(
        after_help = "Exit status: 0 written, 1 written but a guarantee or the run fails, 2 wrong usage or unreadable input"
    )]
    Report(takt_cc::report::Arguments),
    /// Print a path that plain clang or CMake needs to use Takt
    Config(Config),
    /// Say what is missing and how to install it
    Doctor,
    /// Write avr-gcc, avr-g++ and the rest into a folder, for builds that name them
    Toolchain {
        /// Put it first on PATH, or name it to the build
        folder: PathBuf,
    },
    /// Copy these programs, the plugin, the CMake package and the manual into a prefix
    Install {
        /// Gets bin, lib and share, and may be moved afterwards
        prefix: PathBuf,
    },
    /// Print the script that completes takt's commands in a shell
    Completions { shell: clap_complete::Shell },
}

#[derive(Args)]
#[group(required = true, multiple = false)]
struct Config {
    /// The plugin, for -fpass-plugin=
    #[arg(long)]
    plugin: bool,
    /// The folder of takt.h, for -I
    #[arg(long)]
    include: bool,
    /// The folder of the CMake package and the toolchain files
    #[arg(long)]
    cmake_dir: bool,
    /// The library that a program with speculative loops links, after its own files
    #[arg(long, value_name = "PROCESSOR", num_args = 0..=1, default_missing_value = ARCH)]
    #[arg(require_equals = true, value_parser = ["x86_64", "aarch64"])]
    runtime: Option<String>,
}

fn main() -> ExitCode {
    install::add_cxx_driver();
    let result = match Command::parse() {
        Command::Verify {
            elf,
            function,
            setting,
        } => verify(&elf, function.as_deref(), &setting),
        Command::Wcet(arguments) => time(&arguments),
        Command::Tune(arguments) => arguments.tune(),
        Command::Partition(arguments) => explore(&arguments),
        Command::Sim(arguments) => arguments.simulate().and_then(show),
        Command::Sweep(arguments) => arguments.sweep().and_then(show),
        Command::Report(arguments) => arguments.write(),
        Command::Config(wanted) => config(&wanted),
        Command::Doctor => doctor::run(),
        Command::Toolchain { folder } => toolchain::write(&folder),
        Command::Install { prefix } => install::into(&prefix, Command::command()),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Command::command(), "takt", &mut script);
            print(&script)
        }
    };
    takt_cc::exit_code("takt", result)
}

fn verify(elf: &Path, function: Option<&str>, setting: &wcet::Setting) -> Result<()> {
    let verdicts = deadlines::verify(elf, function, setting)?;
    let mut text = String::from_iter(verdicts.iter().map(ToString::to_string));
    let mut holds = verdicts.iter().all(|verdict| verdict.holds());
    if verdicts.is_empty() || promises::any_in(elf, function)? {
        let report = promises::verify(elf, function)?;
        text.insert_str(0, &format!("{}\n", report.to_string().trim_end()));
        holds &= report.holds();
    }
    print_line(text.trim_end().as_bytes())?;
    if holds {
        Ok(())
    } else {
        Err(Error::Reported(1))
    }
}

fn time(arguments: &wcet::Arguments) -> Result<()> {
    let report = arguments.report()?;
    let text = match arguments.json {
        true => report.to_json(),
        false => report.to_string(),
    };
    print_line(text.trim_end().as_bytes())?;
    for problem in report.problems() {
        takt_cc::remark(format_args!("{problem}"));
    }
    match report.problems() {
        [] => Ok(()),
        _ => Err(Error::Reported(1)),
    }
}

fn explore(arguments: &partition::Arguments) -> Result<()> {
    let exploration = arguments.explore()?;
    if let Some(report) = exploration.report {
        print_line(report.trim_end().as_bytes())?;
    }
    exploration.outcome
}

fn show(printout: sim::Printout) -> Result<()> {
    print(&printout.output)?;
    let is_line_open = printout.output.last().is_some_and(|&it| it != b'\n');
    let more_follows = !printout.report.is_empty() || printout.outcome.is_err();
    let gap = if is_line_open && more_follows {
        "\n"
    } else {
        ""
    };
    let _ = write!(io::stderr(), "{gap}{}", printout.report);
    printout.outcome
}

fn config(wanted: &Config) -> Result<()> {
    let bundle = Bundle::locate()?;
    let path = if wanted.plugin {
        bundle.plugin()
    } else if wanted.cmake_dir {
        bundle.cmake()?
    } else if let Some(processor) = &wanted.runtime {
        bundle.runtime(processor)?
    } else {
        bundle.include()
    };
    print_line(path.as_os_str().as_bytes())
}

//! Finds and runs the programs under test and the ones that they are compared with.

use anyhow::{Context, Result, bail, ensure};
use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

/// A path in the `test-suite` folder.
pub fn suite_path(relative: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(relative)
}

/// The folder in which Cargo puts this profile's programs. Tests run from its `deps`.
pub fn profile_folder() -> Result<PathBuf> {
    let mut folder = env::current_exe()?;
    folder.pop();
    if folder.ends_with("deps") {
        folder.pop();
    }
    Ok(folder)
}

/// `takt`, `takt-cc` or `takt-c++`, as built beside the running program.
pub fn takt(name: &str) -> Result<Command> {
    let path = profile_folder()?.join(name);
    ensure!(
        path.exists(),
        "{} has not been built; run this through ./x",
        path.display()
    );
    Ok(Command::new(path))
}

/// What `takt config` prints for `--plugin` or `--include`.
pub fn takt_config(option: &str) -> Result<String> {
    line_from(takt("takt")?.args(["config", option]))
}

/// A `PATH` with Takt's programs first, then LLVM's under their plain names (`FileCheck`, `not`).
pub fn search_path() -> Result<OsString> {
    let llvm = line_from(Command::new("llvm-config-22").arg("--bindir"))?;
    let inherited = env::var_os("PATH").unwrap_or_default();
    let folders = [profile_folder()?, llvm.into()];
    Ok(env::join_paths(
        folders.into_iter().chain(env::split_paths(&inherited)),
    )?)
}

/// Runs a command, whatever its exit status.
pub fn output_of(command: &mut Command) -> Result<Output> {
    command.stdin(Stdio::null()).output().with_context(|| {
        let program = command.get_program().display();
        format!("cannot run {program}; ./x test installs what the tests need")
    })
}

/// Runs a command that must succeed, and gives its standard output.
pub fn run(command: &mut Command) -> Result<String> {
    let output = output_of(command)?;
    if !output.status.success() {
        bail!("{}", transcript(command, &output));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

pub fn line_from(command: &mut Command) -> Result<String> {
    Ok(run(command)?.trim_end().to_owned())
}

/// A finished command, as a terminal would have shown it.
pub fn transcript(command: &Command, output: &Output) -> String {
    let words: Vec<_> = std::iter::once(command.get_program())
        .chain(command.get_args())
        .map(|word| word.to_string_lossy())
        .collect();
    format!(
        "$ {}\n{}{}({})",
        words.join(" "),
        String::from_utf8_lossy(&output.stdout),
        String::from_utf8_lossy(&output.stderr),
        output.status
    )
}

/// A compiler or a program that runs away fails, and leaves the machine to others.
pub fn limited(command: &Command, cpu_seconds: u32) -> Command {
    let mut limited = Command::new("timeout");
    limited.args(["--signal=KILL", &(6 * cpu_seconds).to_string(), "prlimit"]);
    limited.args([&format!("--cpu={cpu_seconds}"), "--data=2000000000"]);
    limited.arg(command.get_program()).args(command.get_args());
    limited
}

/// The first line in which Takt's build prints something else than clang's.
pub fn difference(expected: &str, printed: &str) -> String {
    let mut pairs = expected.lines().zip(printed.lines());
    match pairs.find(|(expected, printed)| expected != printed) {
        Some((expected, printed)) => format!("clang: {expected}\nTakt:  {printed}"),
        None => "one output ends early".into(),
    }
}

//! The other programs that the driver runs, and how their failures become its own.

use std::ffi::{OsStr, OsString};
use std::io::{self, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::PathBuf;
use std::process::Stdio;
use std::{env, process};

use tempfile::{NamedTempFile, TempDir};

use crate::interruption::{self, Unfinished};
use crate::{Error, Result, response_file};

/// A program and the Debian package that holds it.
#[derive(Clone, Copy, Debug)]
pub struct Tool {
    pub program: &'static str,
    pub package: &'static str,
}

pub const CLANG: Tool = Tool::new("clang-22", "clang-22");
pub const LLD: Tool = Tool::new("ld.lld-22", "lld-22");
pub const OBJCOPY: Tool = Tool::new("llvm-objcopy-22", "llvm-22");
pub const AVR_LD: Tool = Tool::new("avr-ld", "binutils-avr");
pub const AVR_AR: Tool = Tool::new("avr-ar", "binutils-avr");
pub const AVR_AS: Tool = Tool::new("avr-as", "binutils-avr");
pub const AVR_OBJDUMP: Tool = Tool::new("avr-objdump", "binutils-avr");
pub const LLVM_AR: Tool = Tool::new("llvm-ar-22", "llvm-22");
pub const LLVM_NM: Tool = Tool::new("llvm-nm-22", "llvm-22");
pub const ARM_GCC: Tool = Tool::new("arm-none-eabi-gcc", "gcc-arm-none-eabi");
pub const ARM_LD: Tool = Tool::new("arm-none-eabi-ld", "binutils-arm-none-eabi");
pub const RISCV_LD: Tool = Tool::new("riscv64-unknown-elf-ld", "binutils-riscv64-unknown-elf");
pub const RISCV_GCC: Tool = Tool::new("riscv64-unknown-elf-gcc", "gcc-riscv64-unknown-elf");

/// Linux always has room for this many bytes of arguments and environment, and usually for more.
const LONGEST_COMMAND_LINE: usize = 128 * 1024;

impl Tool {
    const fn new(program: &'static str, package: &'static str) -> Self {
        Self { program, package }
    }

    pub fn find(self) -> Result<PathBuf> {
        let folders = env::var_os("PATH").unwrap_or_else(|| "/usr/bin".into());
        env::split_paths(&folders)
            .map(|folder| folder.join(self.program))
            .find(|path| path.is_file())
            .ok_or_else(|| self.missing())
    }

    pub fn command(self, echo: Echo) -> Command {
        Command {
            tool: self,
            echo,
            words: Vec::new(),
            environment: Vec::new(),
        }
    }

    fn missing(self) -> Error {
        Error::Missing {
            what: self.program,
            package: self.package,
        }
    }

    fn did_not_start(self, cause: io::Error) -> Error {
        match cause.kind() {
            io::ErrorKind::NotFound => self.missing(),
            _ => Error::CannotRun { tool: self, cause },
        }
    }
}

/// Whether a command is shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Echo {
    Never,
    /// `-v`
    BeforeRunning,
    /// `-###`
    InsteadOfRunning,
}

#[must_use]
pub struct Command {
    tool: Tool,
    echo: Echo,
    words: Vec<OsString>,
    environment: Vec<(&'static str, OsString)>,
}

impl Command {
    pub fn arg(self, word: impl AsRef<OsStr>) -> Self {
        self.args([word])
    }

    pub fn args(mut self, words: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        let words = words.into_iter().map(|word| word.as_ref().to_owned());
        self.words.extend(words);
        self
    }

    pub fn env(mut self, name: &'static str, value: impl Into<OsString>) -> Self {
        self.environment.push((name, value.into()));
        self
    }

    /// Becomes the program, so it returns only to say why it could not.
    pub fn exec(self) -> Error {
        if self.is_long() {
            // Someone has to stay and remove the response file.
            return self.run().err().unwrap_or(Error::Reported(0));
        }
        self.tool.did_not_start(self.process(&self.words).exec())
    }

    /// For a caller that talks to it while it runs.
    pub fn into_process(self) -> process::Command {
        self.process(&self.words)
    }

    pub fn run(self) -> Result<()> {
        self.finish(|it| it).map(drop)
    }

    /// What it prints on standard output.
    pub fn output(self) -> Result<Vec<u8>> {
        Ok(self.finish(|it| it.stdout(Stdio::piped()))?.1)
    }

    /// What it prints on standard error, which is shown only if it fails.
    pub fn errors(self) -> Result<Vec<u8>> {
        Ok(self.finish(|it| it.stderr(Stdio::piped()))?.0)
    }

    /// Gives what it captures of standard error and standard output.
    fn finish(
        self,
        connect: fn(&mut process::Command) -> &mut process::Command,
    ) -> Result<(Vec<u8>, Vec<u8>)> {
        if self.echo != Echo::Never {
            let words: Vec<_> = self.words.iter().map(|word| format!("{word:?}")).collect();
            crate::remark(format_args!(" {:?} {}", self.tool.program, words.join(" ")));
        }
        if self.echo == Echo::InsteadOfRunning {
            return Ok(Default::default());
        }
        let file = self.is_long().then(|| self.response_file()).transpose()?;
        let _scratch = file.as_ref().map(|it| Unfinished::new(it.path()));
        let mut process = match &file {
            Some(file) => self.process(&[joined("@", file.path())]),
            None => self.process(&self.words),
        };
        let output = interruption::run(connect(&mut process))
            .map_err(|cause| self.tool.did_not_start(cause))?;
        match output.status.code() {
            Some(0) => Ok((output.stderr, output.stdout)),
            Some(code) => {
                let _ = io::stderr().write_all(&output.stderr);
                Err(Error::Reported(code as u8))
            }
            None => Err(Error::Killed {
                tool: self.tool,
                signal: output.status.signal().unwrap_or_default(),
            }),
        }
    }

    fn is_long(&self) -> bool {
        let length: usize = self.words.iter().map(|word| word.len() + 1).sum();
        length > LONGEST_COMMAND_LINE / 2
    }

    fn response_file(&self) -> Result<NamedTempFile> {
        let written = NamedTempFile::with_prefix("takt-").and_then(|mut file| {
            file.write_all(&response_file::quote(&self.words))?;
            Ok(file)
        });
        written.map_err(|cause| Error::unwritable(&env::temp_dir(), cause))
    }

    fn process(&self, words: &[OsString]) -> process::Command {
        let mut process = process::Command::new(self.tool.program);
        process.args(words).envs(self.environment.iter().cloned());
        process
    }
}

/// A flag and its value as one word.
pub fn joined(flag: &str, value: impl AsRef<OsStr>) -> OsString {
    let mut word = OsString::from(flag);
    word.push(value);
    word
}

/// A folder for files that pass from one tool to the next.
pub fn scratch_folder() -> Result<TempDir> {
    let folder = TempDir::with_prefix("takt-")
        .map_err(|cause| Error::unwritable(&env::temp_dir(), cause))?;
    interruption::add_scratch(folder.path());
    Ok(folder)
}

/// Another release could not load the plugin, and would name a missing symbol. To ask takes 10 ms, which
/// Debian's own package is spared.
pub fn check_clang() -> Result<()> {
    let path = CLANG.find()?;
    if path
        .canonicalize()
        .is_ok_and(|it| it.starts_with("/usr/lib/llvm-22"))
    {
        return Ok(());
    }
    let version = CLANG.command(Echo::Never).arg("-dumpversion").output()?;
    match String::from_utf8_lossy(&version).trim() {
        version if version.starts_with("22.") => Ok(()),
        version => Err(Error::Failed(format!(
            "{} is clang {version}, and Takt needs clang 22; install it with `apt install clang-22`",
            path.display()
        ))),
    }
}

//! `SPECULATE:` runs a program as stock clang builds it and with speculative loops, which must look the same from
//! outside. The profile shows that speculation really took place.

use std::env;
use std::fs::{self, File};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};

use super::diagnostics::REMARK;
use crate::hosted::{self, Profile, Region, Settings};
use crate::tools;

/// Under the policy `parallel`. One more run has the default settings.
const THREADS: [usize; 4] = [1, 2, 3, 16];

/// Only a program that hangs takes this long.
const PATIENCE: Duration = Duration::from_secs(120);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Machine {
    Host,
    /// AArch64, under qemu.
    Emulated,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Ending {
    #[default]
    Success,
    Status(i32),
    Signal(i32),
}

#[derive(Clone, Copy, Debug)]
enum Counter<'a> {
    Commits,
    Violations,
    Cause(&'a str),
}

/// What the regions of one function must count in the profiles, summed over all runs.
struct Expectation<'a> {
    function: &'a str,
    counter: Counter<'a>,
    is_positive: bool,
}

#[derive(Default)]
struct Case<'a> {
    /// Files and flags.
    inputs: Vec<PathBuf>,
    arguments: Vec<&'a str>,
    ending: Ending,
    expectations: Vec<Expectation<'a>>,
    uses_plain_clang: bool,
    needs_host: bool,
}

#[derive(Debug, PartialEq, Eq)]
struct Behaviour {
    ending: Ending,
    stdout: String,
    stderr: String,
}

pub fn check<'a>(
    path: &Path,
    source: &str,
    words: impl Iterator<Item = &'a str>,
    folder: &Path,
) -> Result<()> {
    let case = Case::parse(path, words)?;
    let emulates = env::var_os("TAKT_TEST_AARCH64").is_some() && !case.needs_host;
    for machine in [Machine::Host]
        .into_iter()
        .chain(emulates.then_some(Machine::Emulated))
    {
        (case.build(machine, source, folder))
            .and_then(|()| case.compare(machine, folder))
            .with_context(|| format!("on the machine {machine:?}"))?;
    }
    Ok(())
}

impl<'a> Case<'a> {
    fn parse(path: &Path, words: impl Iterator<Item = &'a str>) -> Result<Self> {
        let mut case = Self {
            inputs: vec![path.to_owned()],
            ..Self::default()
        };
        for word in words {
            let (key, value) = word.split_once('=').unwrap_or((word, ""));
            let mut expect = |counter, is_positive| {
                case.expectations
                    .extend(value.split(',').map(|function| Expectation {
                        function,
                        counter,
                        is_positive,
                    }));
            };
            match key {
                "commits" => expect(Counter::Commits, true),
                "no-commits" => expect(Counter::Commits, false),
                "violations" => expect(Counter::Violations, true),
                "no-violations" => expect(Counter::Violations, false),
                "dependence" | "overlap" | "effect" | "fault" | "full" => {
                    expect(Counter::Cause(key), true)
                }
                "run" => case.arguments.extend(value.split(',')),
                "status" => case.ending = Ending::Status(value.parse()?),
                "signal" => case.ending = Ending::Signal(value.parse()?),
                "plugin" => case.uses_plain_clang = true,
                "host" => case.needs_host = true,
                _ if word.starts_with('-') => case.inputs.push(word.into()),
                _ if word.starts_with("Inputs/") => case.inputs.push(path.with_file_name(word)),
                _ => bail!("`{word}` is no word of `SPECULATE:`"),
            }
        }
        if case.arguments.is_empty() {
            case.arguments.push("");
        }
        Ok(case)
    }

    fn build(&self, machine: Machine, source: &str, folder: &Path) -> Result<()> {
        let path = &self.inputs[0];
        let (target, runtime): (&[&str], _) = match machine {
            Machine::Host => (&[], "--runtime"),
            Machine::Emulated => (
                &["--target=aarch64-linux-gnu", "-fuse-ld=lld"],
                "--runtime=aarch64",
            ),
        };
        let mut ordinary = hosted::clang(path);
        let is_ordinary = |input: &&PathBuf| !input.to_string_lossy().starts_with("-fno-takt");
        ordinary
            .arg("-O2")
            .args(target)
            .args(self.inputs.iter().filter(is_ordinary));
        tools::run(ordinary.args(["-lm", "-o", "ordinary"]).current_dir(folder))?;

        let mut command;
        if self.uses_plain_clang {
            command = hosted::clang(path);
            command.arg(format!("-fpass-plugin={}", tools::takt_config("--plugin")?));
            command
                .args(["-O2", "-mllvm", "-takt-speculate"])
                .args(&self.inputs);
            command.arg(tools::takt_config(runtime)?);
        } else {
            command = hosted::speculating(path)?;
            command.arg("-O2").args(&self.inputs);
        }
        let remarks = REMARK.expected(source)?;
        if !remarks.is_empty() {
            command.args(["-Rpass=takt", "-Rpass-missed=takt"]);
        }
        command.args(target).args(["-lm", "-o", "speculative"]);
        let output = tools::output_of(command.current_dir(folder))?;
        let judge = || {
            ensure!(output.status.success(), "the build failed");
            let printed = String::from_utf8_lossy(&output.stderr);
            REMARK.all_occur(
                &remarks,
                &REMARK.printed(&printed, &path.to_string_lossy())?,
            )
        };
        judge().with_context(|| tools::transcript(&command, &output))
    }

    fn compare(&self, machine: Machine, folder: &Path) -> Result<()> {
        let mut regions = Vec::new();
        for argument in &self.arguments {
            let expected = observe(machine.command(folder, "ordinary").arg(argument), folder)?;
            ensure!(
                expected.ending == self.ending,
                "with `{argument}`, the ordinary build gives {expected:#?}"
            );
            for threads in THREADS.map(Some).into_iter().chain([None]) {
                let profile = folder.join("profile.json");
                let settings = Settings {
                    policy: threads.map(|_| "parallel"),
                    threads,
                    profile: Some(&profile),
                };
                let mut command = machine.command(folder, "speculative");
                settings.apply(command.arg(argument));
                let actual = observe(&mut command, folder)?;
                ensure!(
                    actual == expected,
                    "{command:?} gives {actual:#?}\nand not {expected:#?}"
                );
                // A program that is killed writes none.
                regions.extend(Profile::take(&profile)?.regions);
            }
        }
        self.expectations
            .iter()
            .try_for_each(|it| it.check(&regions))
    }
}

impl Expectation<'_> {
    fn check(&self, regions: &[Region]) -> Result<()> {
        let Self {
            function,
            counter,
            is_positive,
        } = self;
        let own = Vec::from_iter(regions.iter().filter(|it| it.function == *function));
        let counts = own.iter().map(|region| match *counter {
            Counter::Commits => Some(region.committed_speculative_iterations),
            Counter::Violations => Some(region.violations),
            Counter::Cause(cause) => region.causes.get(cause).copied(),
        });
        let sum: u64 = counts
            .sum::<Option<_>>()
            .with_context(|| format!("a region lacks {counter:?}"))?;
        let causes = Vec::from_iter(own.iter().map(|it| &it.causes));
        ensure!(
            (sum > 0) == *is_positive,
            "{counter:?} is {sum} in `{function}`; its violations are {causes:?}"
        );
        Ok(())
    }
}

impl Machine {
    fn command(self, folder: &Path, program: &str) -> Command {
        match self {
            Self::Host => Command::new(folder.join(program)),
            Self::Emulated => {
                let mut qemu = Command::new("qemu-aarch64");
                qemu.args(["-L", "/usr/aarch64-linux-gnu"])
                    .arg(folder.join(program));
                qemu
            }
        }
    }
}

fn observe(command: &mut Command, folder: &Path) -> Result<Behaviour> {
    let [stdout, stderr] = ["stdout", "stderr"].map(|name| folder.join(name));
    command.current_dir(folder).stdin(Stdio::null());
    command
        .stdout(File::create(&stdout)?)
        .stderr(File::create(&stderr)?);
    let mut child = command
        .spawn()
        .with_context(|| format!("cannot run {command:?}"))?;
    let started = Instant::now();
    let status = loop {
        match child.try_wait()? {
            Some(status) => break status,
            None if started.elapsed() < PATIENCE => std::thread::sleep(Duration::from_millis(2)),
            None => {
                child.kill().and_then(|()| child.wait())?;
                bail!("{command:?} hangs");
            }
        }
    };
    let text = |path| fs::read(path).map(|it| String::from_utf8_lossy(&it).into_owned());
    Ok(Behaviour {
        ending: match status.code() {
            Some(0) => Ending::Success,
            Some(code) => Ending::Status(code),
            None => Ending::Signal(status.signal().context("the program has not ended")?),
        },
        stdout: text(stdout)?,
        stderr: text(stderr)?,
    })
}

//! Builds a program for a VLIW machine, runs it in `takt sim`, and compares it with a native run.

use crate::tools::{self, limited, suite_path};
use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

pub const PURE: [&str; 3] = ["PV_222_4", "PV_444_4", "PV_444_8"];
/// Each is measured against the pure machine at the same index.
pub const CLUSTERED: [&str; 3] = ["Cl_2_111_4", "Cl_4_111_4", "Cl_4_222_8"];

/// Refinement runs, but does not hold up a test.
pub const LITTLE_EFFORT: &str = "-ftakt-effort=5";

/// Far more than any program of the suite needs, on the slowest machine.
const MOST_CYCLES: u64 = 200_000_000;
const COMPILER_SECONDS: u32 = 100;
const PROGRAM_SECONDS: u32 = 30;

pub fn built_in() -> Vec<&'static str> {
    [PURE, CLUSTERED].concat()
}

#[derive(Clone, Default)]
pub struct Program {
    pub sources: Vec<PathBuf>,
    pub flags: Vec<String>,
    pub uses_plain_clang: bool,
}

/// What a program shows from outside.
#[derive(Debug, Deserialize)]
pub struct Behaviour {
    pub output: String,
    pub exit_code: i32,
}

/// What `takt sim --json` prints.
#[derive(Deserialize)]
pub struct Run {
    pub cycles: u64,
    pub operations: u64,
    /// The cycles spent from each label to the next.
    pub labels: BTreeMap<String, u64>,
    #[serde(flatten)]
    pub behaviour: Behaviour,
}

impl Program {
    pub fn new(source: &Path) -> Self {
        Program {
            sources: vec![source.to_owned()],
            ..Program::default()
        }
    }

    pub fn with_flags(mut self, flags: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.flags.extend(flags.into_iter().map(Into::into));
        self
    }

    /// Builds with stock clang and runs on this machine.
    pub fn run_natively(&self) -> Result<Behaviour> {
        let folder = tempfile::tempdir()?;
        let executable = folder.path().join("native");
        let flags = self.flags.iter();
        let mut clang = Command::new("clang-22");
        clang
            .args(flags.filter(|it| !it.starts_with("-ftakt-") && !it.starts_with("-O")))
            .args(["-O2", "-ffp-contract=off", "-I"])
            .arg(suite_path("support/ordinary"))
            .args(&self.sources);
        tools::run(clang.args(["-lm", "-o"]).arg(&executable))?;
        let output = tools::output_of(&mut limited(&Command::new(&executable), PROGRAM_SECONDS))?;
        let exit_code = (output.status.code())
            .with_context(|| format!("the native program ends with {}", output.status))?;
        Ok(Behaviour {
            output: String::from_utf8_lossy(&output.stdout).into_owned(),
            exit_code,
        })
    }

    /// `machine` is a name or a path.
    pub fn build(&self, machine: &str, assembly: &Path) -> Result<()> {
        let mut compiler = match self.uses_plain_clang {
            true => self.plain_clang(machine)?,
            false => {
                let mut driver = tools::takt("takt-cc")?;
                driver.args(["--target=vliw", &format!("-mmachine={machine}")]);
                driver.arg("-ffp-contract=off").args(&self.flags);
                driver
            }
        };
        compiler.args(&self.sources).arg("-o").arg(assembly);
        tools::run(&mut limited(&compiler, COMPILER_SECONDS)).map(drop)
    }

    fn plain_clang(&self, machine: &str) -> Result<Command> {
        let mut clang = Command::new("clang-22");
        clang
            .args(["--target=riscv32", "-march=rv32imfd", "-O2", "-c"])
            .arg("-ffp-contract=off")
            .arg(format!("-fpass-plugin={}", tools::takt_config("--plugin")?))
            .arg(format!("-I{}", tools::takt_config("--include")?))
            .args(["-mllvm", &format!("-takt-machine={machine}")]);
        for flag in &self.flags {
            match flag.strip_prefix("-ftakt-") {
                Some(option) => clang.args(["-mllvm", &format!("-takt-{option}")]),
                None => clang.arg(flag),
            };
        }
        Ok(clang)
    }

    /// Builds `assembly` and runs it. It must behave as `native` did.
    pub fn check(&self, machine: &str, native: &Behaviour, assembly: &Path) -> Result<Run> {
        self.build(machine, assembly)?;
        let run = simulate(assembly)?;
        run.behaviour.compare_with(native)?;
        Ok(run)
    }
}

pub fn simulate(assembly: &Path) -> Result<Run> {
    let mut simulator = tools::takt("takt")?;
    simulator.arg("sim").arg(assembly);
    simulator.args(["--json", "--limit", &MOST_CYCLES.to_string()]);
    let mut output = tools::output_of(&mut simulator)?;
    // The figures of a run that was stopped would bury its error.
    let json = std::mem::take(&mut output.stdout);
    ensure!(
        output.status.success(),
        tools::transcript(&simulator, &output)
    );
    serde_json::from_slice(&json).context("cannot read what takt sim prints")
}

impl Behaviour {
    pub fn compare_with(&self, native: &Behaviour) -> Result<()> {
        ensure!(
            self.output == native.output,
            "the output differs\n{}",
            tools::difference(&native.output, &self.output)
        );
        ensure!(
            self.exit_code == native.exit_code,
            "the exit status differs\nclang: {}\nTakt:  {}",
            native.exit_code,
            self.exit_code
        );
        Ok(())
    }
}

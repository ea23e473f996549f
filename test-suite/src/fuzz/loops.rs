//! Checks that programs of random loops print the same with speculation as without.

use crate::generator::Node;
use crate::hosted::{self, Profile, Settings};
use crate::tools::{self, difference, limited};
use anyhow::{Context, Result};
use fastrand::Rng;
use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;

/// A fault may need luck, so a smaller program gets this many chances to show it.
const REDUCING_ROUNDS: usize = 3;
const CPU_SECONDS: u32 = 20;

/// How one program is built and run.
pub struct Trial {
    flags: Vec<String>,
    /// Policies and numbers of threads.
    runs: Vec<(&'static str, usize)>,
}

pub enum Outcome {
    /// With the number of kernels that committed speculative iterations.
    Same(usize),
    Failed(Failure),
}

pub struct Failure {
    pub symptom: String,
    pub explanation: String,
    run: (&'static str, usize),
}

impl Trial {
    /// The seed chooses the flags, unless some are given.
    pub fn new(seed: u64, given: &[String]) -> Self {
        let mut rng = Rng::with_seed(seed);
        let mut flags = vec![["-O1", "-O2", "-O2", "-O3"][rng.usize(..4)]];
        flags.extend(["-march=native", "-g"].into_iter().filter(|_| rng.bool()));
        Trial {
            flags: match given {
                [] => flags.into_iter().map(String::from).collect(),
                _ => given.to_vec(),
            },
            runs: vec![
                ("parallel", 2),
                ("parallel", 3 + (seed % 14) as usize),
                ("parallel", rng.usize(1..=4)),
                ("auto", 2),
            ],
        }
    }

    /// It is an error if the program fails without Takt.
    pub fn check(&self, program: &Node) -> Result<Outcome> {
        let folder = tempfile::tempdir()?;
        let [source, executable, profile] =
            ["loops.c", "loops", "profile.json"].map(|name| folder.path().join(name));
        std::fs::write(&source, program.to_string())?;
        let build = |compiler: Command| {
            let mut compiler = limited(&compiler, CPU_SECONDS);
            compiler.args(&self.flags).arg(&source);
            tools::run(compiler.args(["-w", "-lm", "-o"]).arg(&executable))
        };
        build(hosted::clang(&source))?;
        let expected = tools::run(&mut limited(&Command::new(&executable), CPU_SECONDS))?;

        let failed = |symptom: &str, explanation, run| {
            Ok(Outcome::Failed(Failure {
                symptom: symptom.into(),
                explanation,
                run,
            }))
        };
        if let Err(error) = build(hosted::speculating(&source)?) {
            return failed("the build fails", error.to_string(), self.runs[0]);
        }
        let mut speculating = BTreeSet::new();
        for &run in &self.runs {
            let settings = Settings {
                policy: Some(run.0),
                threads: Some(run.1),
                // A profile changes which instances reach the runtime.
                profile: (run == self.runs[0]).then_some(&profile),
            };
            let output = tools::output_of(
                settings.apply(&mut limited(&Command::new(&executable), CPU_SECONDS)),
            )?;
            let printed = String::from_utf8_lossy(&output.stdout);
            if !output.status.success() {
                let complaint = String::from_utf8_lossy(&output.stderr).into_owned();
                return failed(&format!("it ends with {}", output.status), complaint, run);
            }
            if printed != expected {
                return failed("the output differs", difference(&expected, &printed), run);
            }
            for region in Profile::take(&profile)?.regions {
                let is_kernel =
                    region.function.starts_with("kernel") && !region.function.contains('_');
                if is_kernel && region.committed_speculative_iterations > 0 {
                    speculating.insert(region.function);
                }
            }
        }
        Ok(Outcome::Same(speculating.len()))
    }

    /// Takes statements out of the program while it fails in the same way.
    pub fn reduce(&self, program: &mut Node, failure: &mut Failure) {
        let trial = Trial {
            flags: self.flags.clone(),
            runs: vec![failure.run; REDUCING_ROUNDS],
        };
        let mut still_fails = |candidate: &Node| match trial.check(candidate) {
            Ok(Outcome::Failed(again)) if again.symptom == failure.symptom => {
                *failure = again;
                true
            }
            _ => false,
        };
        program.reduce(&mut still_fails);
    }

    /// Writes the program as a case that fails in this way.
    pub fn save(&self, program: &Node, failure: &Failure, path: &Path) -> Result<()> {
        let (flags, (policy, threads)) = (self.flags.join(" "), failure.run);
        let notes = super::as_comment(&format!("{}\n{}", failure.symptom, failure.explanation));
        let case = format!(
            "// RUN: clang {flags} -w %s -lm -o plain && ./plain >expected\n\
             // RUN: takt-cc -ftakt-speculate {flags} -w %s -lm -o %t\n\
             // RUN: TAKT_POLICY={policy} TAKT_THREADS={threads} %t | diff expected -\n\
             //\n{notes}\n{program}"
        );
        std::fs::write(path, case).with_context(|| format!("cannot write {}", path.display()))
    }
}

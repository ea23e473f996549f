//! Checks random programs on random VLIW machines against a native run.

use super::{as_comment, symptom_in};
use crate::explain;
use crate::generator::{self, Feature, Node};
use crate::vliw::{CLUSTERED, PURE, Program};
use anyhow::{Context, Result};
use fastrand::Rng;
use std::fs;
use std::path::{Path, PathBuf};

/// Half the seeds give inner loops, and the others general C or loop nests.
pub fn program(seed: u64, without: &[Feature]) -> Node {
    match seed % 4 {
        0 => generator::standalone(seed, without),
        1 => generator::nests(seed),
        _ => generator::pipelines(seed),
    }
}

#[derive(Clone)]
enum Machine {
    BuiltIn(&'static str),
    Described(String),
}

/// A program, and how it is built.
#[derive(Clone)]
pub struct Trial {
    program: Node,
    machine: Machine,
    flags: Vec<String>,
}

pub struct Failure {
    pub symptom: String,
    pub explanation: String,
}

impl Trial {
    /// The seed chooses each flag that is not among those given.
    pub fn new(seed: u64, without: &[Feature], given: &[String]) -> Self {
        // Three generators with one seed would make alike choices.
        let mut rng = Rng::with_seed(!seed);
        let machine = Machine::Described(generator::machine(rng.u64(..)));
        let mut flags = random_flags(&mut rng);
        flags.retain(|flag| !given.iter().any(|it| option_of(it) == option_of(flag)));
        Trial {
            program: program(seed, without),
            machine,
            flags: [&flags, given].concat(),
        }
    }

    /// It is an error if the program fails without Takt.
    pub fn check(&self) -> Result<Option<Failure>> {
        let folder = tempfile::tempdir()?;
        let [source, description, assembly] =
            ["random.c", "machine.toml", "random.vliw"].map(|name| folder.path().join(name));
        fs::write(&source, self.program.to_string())?;
        let machine = match &self.machine {
            Machine::BuiltIn(name) => name.to_string(),
            Machine::Described(text) => {
                fs::write(&description, text)?;
                description.display().to_string()
            }
        };
        let program = Program::new(&source).with_flags(["-w"]);
        let program = program.with_flags(&self.flags);
        let native = program.run_natively()?;
        let error = program.check(&machine, &native, &assembly).err();
        Ok(error.map(|error| {
            let explanation = explain(&error);
            Failure {
                symptom: symptom_in(&explanation),
                explanation,
            }
        }))
    }

    /// Takes a plainer machine, fewer flags and fewer statements while it fails in the same way.
    pub fn reduce(&mut self, failure: &mut Failure) {
        let mut still_fails = |candidate: &Trial| match candidate.check() {
            Ok(Some(again)) if again.symptom == failure.symptom => {
                *failure = again;
                true
            }
            _ => false,
        };
        let rest = self.clone();
        // A declaration can go only in the round after its uses.
        for _ in 0..2 {
            self.program.reduce(&mut |program| {
                still_fails(&Trial {
                    program: program.clone(),
                    ..rest.clone()
                })
            });
        }
        for index in (0..self.flags.len()).rev() {
            let mut candidate = self.clone();
            // A `VLIW:` line without it would not have the default effort.
            if option_of(&candidate.flags.remove(index)) != EFFORT && still_fails(&candidate) {
                *self = candidate;
            }
        }
        let mut candidates = [PURE[0], CLUSTERED[0]].into_iter().map(|name| Trial {
            machine: Machine::BuiltIn(name),
            ..self.clone()
        });
        if let Some(candidate) = candidates.find(still_fails) {
            *self = candidate;
        }
    }

    /// Writes a case that fails in this way, and its machine. Returns the path of the case.
    pub fn save(&self, failure: &Failure, folder: &Path, name: &str) -> Result<PathBuf> {
        let write = |relative: &str, text: &str| {
            let path = folder.join(relative);
            fs::create_dir_all(path.parent().unwrap_or(folder))
                .and_then(|()| fs::write(&path, text))
                .with_context(|| format!("cannot write {}", path.display()))
                .map(|()| path)
        };
        let machine = match &self.machine {
            Machine::BuiltIn(name) => name.to_string(),
            Machine::Described(text) => {
                let relative = format!("Inputs/{name}.toml");
                write(&relative, text)?;
                relative
            }
        };
        let (flags, notes) = (self.flags.join(" "), as_comment(&failure.explanation));
        let case = format!(
            "// VLIW: {machine} -w {flags}\n//\n{notes}\n{}",
            self.program
        );
        write(&format!("{name}.c"), &case)
    }
}

const EFFORT: &str = "-ftakt-effort";

/// A flag without its value.
fn option_of(flag: &str) -> &str {
    match flag.split_once('=') {
        Some((option, _)) => option,
        None if flag.starts_with("-O") => "-O",
        None => flag,
    }
}

fn random_flags(rng: &mut Rng) -> Vec<String> {
    let methods = ["two-stage", "two-stage", "two-stage", "uas", "bug", "exact"];
    // Each option is given once in so many times, with one of these values.
    let options: [(&str, u8, &[&str]); 11] = [
        ("-O", 1, &["0", "1", "2", "2", "2", "2", "3", "3", "s", "z"]),
        ("-ftakt-assign=", 1, &methods),
        ("-ftakt-effort=", 1, &["0", "0", "1", "2", "5", "10"]),
        ("-ftakt-order=", 2, &["late", "topological"]),
        ("-ftakt-load-weight=", 6, &["0", "0.3", "8"]),
        ("-ftakt-transfer-weight=", 6, &["0", "0.3", "8"]),
        ("-ftakt-load-threshold=", 6, &["0.1", "0.5", "1"]),
        ("-ftakt-path-limit=", 6, &["1", "4", "200"]),
        ("-ftakt-pipeline=", 8, &["off"]),
        ("-fno-unroll-loops", 12, &[""]),
        ("-g", 12, &[""]),
    ];
    let flags = options.into_iter().filter_map(|(option, one_in, values)| {
        let value = rng.choice(values).filter(|_| rng.u8(..one_in) == 0)?;
        Some(format!("{option}{value}"))
    });
    flags.collect()
}

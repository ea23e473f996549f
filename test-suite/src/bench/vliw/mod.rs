//! What clustering costs on simulated VLIW machines, and how good and how quick the compiler is.

mod clustering;
mod schedules;
mod speed;

use super::Benchmark;
use crate::explain;
use crate::vliw::{Behaviour, Program, Run};
use anyhow::{Context, Result, ensure};
use rayon::prelude::*;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Part {
    Clustering,
    Methods,
    Loops,
    Exact,
    Speed,
}

/// The flags of one way to build, beyond the user's.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Variant {
    name: &'static str,
    flags: &'static [&'static str],
}

const DEFAULT: Variant = Variant {
    name: "default",
    flags: &[],
};

struct Subject {
    name: String,
    program: Program,
    native: Behaviour,
}

/// A build that has behaved as the native one does.
struct Measured {
    run: Run,
    assembly: PathBuf,
}

pub struct Bench<'a> {
    subjects: Vec<Subject>,
    flags: &'a [String],
    folder: &'a Path,
    /// For each machine and variant, an entry for each subject.
    measured: BTreeMap<(&'static str, Variant), Vec<Option<Measured>>>,
}

pub fn report(
    programs: &[Benchmark],
    parts: &[Part],
    flags: &[String],
    folder: &Path,
) -> Result<()> {
    ensure!(!programs.is_empty(), "there is no C file to measure");
    let subjects = programs.par_iter().map(|it| {
        let program = Program::new(&it.source).with_flags(flags);
        Ok(Subject {
            name: it.name.clone(),
            native: program.run_natively().context(it.name.clone())?,
            program,
        })
    });
    let mut bench = Bench {
        subjects: subjects.collect::<Result<_>>()?,
        flags,
        folder,
        measured: BTreeMap::new(),
    };
    for part in parts {
        match part {
            Part::Clustering => clustering::by_program(&mut bench),
            Part::Methods => clustering::by_method(&mut bench),
            Part::Loops => schedules::loops(&mut bench)?,
            Part::Exact => schedules::blocks(&mut bench)?,
            Part::Speed => speed::report(&bench)?,
        }
        println!();
    }
    let failures = bench.measured.values().flatten().filter(|it| it.is_none());
    let failures = failures.count();
    ensure!(failures == 0, "{failures} builds failed, and are left out");
    Ok(())
}

impl Bench<'_> {
    /// Builds and runs every program on those machines that still lack this variant.
    fn measure(&mut self, machines: &[&'static str], variant: Variant) {
        let lacking = (machines.par_iter())
            .filter(|&&machine| !self.measured.contains_key(&(machine, variant)));
        let columns: Vec<_> = lacking
            .map(|&machine| {
                let column = self.subjects.par_iter().with_max_len(1);
                let column = column.map(|subject| self.measure_one(subject, machine, variant));
                ((machine, variant), column.collect())
            })
            .collect();
        self.measured.extend(columns);
    }

    fn measure_one(&self, subject: &Subject, machine: &str, variant: Variant) -> Option<Measured> {
        let name = format!("{}-{machine}-{}", subject.name, variant.name);
        let assembly = self.folder.join(format!("{name}.vliw"));
        let flags = variant.flags.iter().copied();
        let program = subject.program.clone().with_flags(flags);
        let run = program.check(machine, &subject.native, &assembly);
        let run = run.inspect_err(|error| eprintln!("{name}: {}", explain(error)));
        run.ok().map(|run| Measured { run, assembly })
    }

    /// What `measure` has found, without the builds that failed.
    fn passed(
        &self,
        machine: &'static str,
        variant: Variant,
    ) -> impl Iterator<Item = (&Subject, &Measured)> {
        let pairs = self
            .subjects
            .iter()
            .zip(&self.measured[&(machine, variant)]);
        pairs.filter_map(|(subject, measured)| Some((subject, measured.as_ref()?)))
    }
}

fn format_ratio(ratio: Option<f64>) -> String {
    ratio.map_or("-".into(), |it| format!("{it:.3}"))
}

fn format_mean(ratios: impl IntoIterator<Item = f64>) -> String {
    super::cost::geometric_mean(&Vec::from_iter(ratios))
}

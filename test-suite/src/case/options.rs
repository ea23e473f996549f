//! The words of a directive, and the builds that they stand for.

use crate::build::{Build, Compiler, Level, ordinary_flag};
use crate::compare::Invariant;
use anyhow::{Context, Result, bail};
use std::path::{Path, PathBuf};
use takt_simulator::Target;

#[derive(Clone, Debug)]
pub struct Options {
    /// The case itself, then any other files of the program.
    pub sources: Vec<PathBuf>,
    pub compiler: Compiler,
    pub invariant: Invariant,
    pub runs: u32,
    /// The most that a bound may be over the slowest run, as a factor.
    pub within: Option<f64>,
    /// The most cycles that a timed program may run for.
    pub most_cycles: Option<u64>,
    targets: Vec<Target>,
    levels: Vec<Level>,
    flags: Vec<String>,
}

impl Options {
    pub fn parse<'a>(case: &Path, words: impl IntoIterator<Item = &'a str>) -> Result<Self> {
        let mut options = Options {
            sources: vec![case.to_owned()],
            compiler: Compiler::Driver,
            invariant: Invariant::Trace,
            runs: 40,
            within: None,
            most_cycles: None,
            targets: Vec::new(),
            levels: Vec::new(),
            flags: Vec::new(),
        };
        let mut excluded = Vec::new();
        for word in words {
            match word {
                "plugin" => options.compiler = Compiler::Plugin,
                "gcc" => options.compiler = Compiler::Gcc,
                "ordinary" => options.flags.push(ordinary_flag()),
                "any-trace" => options.invariant = Invariant::Nothing,
                "fixed-addresses" => options.invariant = Invariant::TraceAndAddresses,
                "constant-time" if options.invariant == Invariant::Nothing => {}
                "constant-time" => options.invariant = Invariant::Time,
                "all-levels" => options.levels.extend(Level::ALL),
                _ if let Ok(level) = word.parse() => options.levels.push(level),
                _ if word.starts_with('-') => options.flags.push(word.to_owned()),
                _ if word.ends_with(".c") || word.ends_with(".cpp") => {
                    options.sources.push(case.with_file_name(word));
                }
                _ if let Some(count) = word.strip_prefix("runs=") => {
                    options.runs = count.parse().context("`runs=` takes a number")?;
                }
                _ if let Some(factor) = word.strip_prefix("within=") => {
                    options.within = Some(factor.parse().context("`within=` takes a number")?);
                }
                _ if let Some(count) = word.strip_prefix("most-cycles=") => {
                    let count = count.parse().context("`most-cycles=` takes a number")?;
                    options.most_cycles = Some(count);
                }
                _ if let Some(name) = word.strip_prefix("no-") => excluded.extend(targets(name)?),
                _ => options.targets.extend(targets(word)?),
            }
        }
        if options.targets.is_empty() {
            options.targets.extend(Target::ALL);
        }
        options.targets.retain(|target| !excluded.contains(target));
        if options.targets.is_empty() {
            bail!("every target is excluded");
        }
        Ok(options)
    }

    /// Each target at each listed level. With none listed a target gets one, and the file's name
    /// decides which, so that many cases together cover every pair.
    pub fn builds(&self) -> Vec<Build> {
        let name = self.sources[0].file_name().unwrap_or_default();
        let rotation: usize = name.as_encoded_bytes().iter().map(|&b| b as usize).sum();
        let levels = |target: Target| {
            if !self.levels.is_empty() {
                self.levels.clone()
            } else if std::env::var_os("TAKT_TEST_ALL_LEVELS").is_some() {
                Level::ALL.to_vec()
            } else {
                vec![Level::ALL[(rotation + target as usize) % Level::ALL.len()]]
            }
        };
        let build = |target, level| Build {
            compiler: self.compiler,
            target,
            level,
            sources: self.sources.clone(),
            flags: self.flags.clone(),
        };
        self.targets
            .iter()
            .flat_map(|&target| levels(target).into_iter().map(move |l| build(target, l)))
            .collect()
    }

    /// The words that ask for just one of the builds of a single file.
    pub fn words_for(&self, build: &Build) -> Vec<String> {
        let mut words = vec![
            build.target.to_string(),
            build.level.to_string(),
            format!("runs={}", self.runs),
        ];
        words.extend((self.compiler == Compiler::Plugin).then(|| "plugin".into()));
        words.extend((self.compiler == Compiler::Gcc).then(|| "gcc".into()));
        match self.invariant {
            Invariant::Nothing => words.push("any-trace".into()),
            Invariant::Trace => {}
            Invariant::Time => words.push("constant-time".into()),
            Invariant::TraceAndAddresses => words.push("fixed-addresses".into()),
        }
        words.extend(
            self.flags
                .iter()
                .map(|flag| match *flag == ordinary_flag() {
                    true => "ordinary".into(),
                    false => flag.clone(),
                }),
        );
        words
    }
}

fn targets(name: &str) -> Result<Vec<Target>> {
    match name {
        "avr" => Ok(Target::ALL.into_iter().filter(|t| t.is_avr()).collect()),
        _ => Ok(vec![name.parse().map_err(anyhow::Error::msg)?]),
    }
}

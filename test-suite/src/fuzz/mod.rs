//! Checks generated programs as a directive checks a case, and shrinks the ones that fail.

pub mod loops;
pub mod vliw;

use crate::build::{Build, Compiler};
use crate::case::single_path::Checker;
use crate::case::{Options, timed, wcet};
use crate::generator::{ENTRY, Program};
use crate::{bounds, explain};
use anyhow::Result;
use std::path::Path;

const RUNS: &str = "runs=12";
const CONSTANT_TIME: &str = "constant-time";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Directive {
    SinglePath,
    /// On ordinary code. No stated bound of the program may be too small.
    Wcet,
    Timed,
}

pub struct Failure {
    pub build: Build,
    pub explanation: String,
    directive: Directive,
    /// The words of a directive that asks for just this build.
    words: Vec<String>,
}

#[derive(Default)]
pub struct Checked {
    pub passes: usize,
    pub failures: Vec<Failure>,
}

impl Directive {
    /// Only `main` shows what limits the loops whose pragmas GCC drops.
    fn function(self, compiler: Compiler) -> &'static str {
        match (self, compiler) {
            (Directive::Wcet, Compiler::Gcc) => "main",
            _ => ENTRY,
        }
    }

    /// Checks the builds that `words` ask for. `name` decides their levels if the words do not.
    pub fn check(self, program: &Program, name: &str, words: &[String]) -> Result<Checked> {
        let folder = tempfile::tempdir()?;
        let source = folder.path().join(format!("{name}.c"));
        std::fs::write(&source, text(program, words))?;
        let mut common = vec![RUNS, "-w"];
        common.extend(program.may_overrun.then_some("any-trace"));
        common.extend((self == Directive::Wcet).then_some("ordinary"));
        let given = words.iter().map(String::as_str);
        let options = Options::parse(&source, common.into_iter().chain(given))?;

        let function = self.function(options.compiler);
        let mut checker = Checker::new(function, &options, folder.path());
        let builds = match self {
            Directive::SinglePath => options.builds(),
            Directive::Wcet => wcet::builds(&options)?,
            Directive::Timed => timed::builds(&options)?,
        };
        // An overrun makes any time right, which does not change what the program promises.
        let promise = is_constant_time(words) && program.may_overrun;
        let promise = Vec::from_iter(promise.then(|| CONSTANT_TIME.to_owned()));
        let mut checked = Checked::default();
        for build in builds {
            let outcome = match self {
                Directive::SinglePath => checker.check(&build),
                Directive::Wcet => wcet::check_build(function, &options, &build, folder.path()),
                Directive::Timed => timed::check_build(&options, &build, folder.path()).map(drop),
            };
            match outcome {
                Ok(()) => checked.passes += 1,
                Err(error) => checked.failures.push(Failure {
                    words: [options.words_for(&build), promise.clone()].concat(),
                    build,
                    explanation: explain(&error),
                    directive: self,
                }),
            }
        }
        Ok(checked)
    }
}

fn is_constant_time(words: &[String]) -> bool {
    words.iter().any(|word| word == CONSTANT_TIME)
}

/// The program, with the promise that `words` ask for.
fn text(program: &Program, words: &[String]) -> String {
    let text = program.root.to_string();
    match is_constant_time(words) {
        true => text.replace("TAKT_SINGLE_PATH", "TAKT_CONSTANT_TIME"),
        false => text,
    }
}

impl Failure {
    /// Whether the program is merely too large for the device.
    pub fn is_overflow(&self) -> bool {
        let signs = [
            "overflowed by",
            "is not within region",
            "grown into the data",
        ];
        signs.iter().any(|sign| self.explanation.contains(sign))
    }

    /// Whether `takt wcet` merely gives no figure.
    pub fn lacks_bound(&self) -> bool {
        self.explanation.contains(bounds::NO_BOUND)
    }

    /// Whether a timed program merely has more work than its gaps hold.
    pub fn lacks_time(&self) -> bool {
        self.explanation.contains("missing: this access is due")
    }

    pub fn symptom(&self) -> String {
        symptom_in(&self.explanation)
    }

    /// Takes statements out of the program while it fails in the same way.
    pub fn reduce(mut self, program: &mut Program) -> Failure {
        let (symptom, may_overrun) = (self.symptom(), program.may_overrun);
        program.root.reduce(&mut |root| {
            let root = root.clone();
            let checked =
                self.directive
                    .check(&Program { root, may_overrun }, "reduced", &self.words);
            let same = checked
                .into_iter()
                .flat_map(|checked| checked.failures)
                .find(|f| f.symptom() == symptom);
            same.map(|failure| self.explanation = failure.explanation)
                .is_some()
        });
        self
    }

    /// Writes the program as a case that fails in this way.
    pub fn save(&self, program: &Program, path: &Path) -> Result<()> {
        let function = self.directive.function(self.build.compiler);
        let head = match self.directive {
            Directive::SinglePath => format!("SINGLE-PATH: {function}"),
            Directive::Wcet => format!("WCET: {function}"),
            Directive::Timed => "TIMED:".into(),
        };
        let case = format!(
            "// {head} {}\n//\n{}\n{}",
            self.words.join(" "),
            as_comment(&self.explanation),
            text(program, &self.words)
        );
        Ok(std::fs::write(path, case)?)
    }
}

/// The message without its numbers and names, which change as a program shrinks.
fn symptom_in(explanation: &str) -> String {
    let mut lines = explanation.lines();
    let error = lines.clone().find_map(|line| line.split_once("error: "));
    let message = error.map(|(_, message)| message).or_else(|| {
        lines.find(|line| {
            !line.is_empty() && !line.starts_with(['$', '-']) && !line.starts_with("and -")
        })
    });
    let is_prose = |word: &&str| {
        word.chars().all(char::is_alphabetic) && !word.chars().all(|c| c.is_ascii_hexdigit())
    };
    let words = message.unwrap_or_default().split_whitespace();
    Vec::from_iter(words.filter(is_prose)).join(" ")
}

fn as_comment(text: &str) -> String {
    String::from_iter(text.lines().map(|line| format!("// {line}\n")))
}

//! The results as plain data, which is also the JSON form. `None` always means "no figure".

mod gather;
mod loop_paths;
mod text;
mod wording;

use std::collections::BTreeMap;

use serde::Serialize;
use takt_record::Source;

pub(crate) use gather::Reporter;
pub use takt_wcet::Step as InstructionStep;
pub use text::{WorstPath, seconds};

#[derive(Clone, Debug, Serialize)]
pub struct Report {
    pub device: Option<String>,
    pub core: String,
    pub clock_hz: Option<f64>,
    /// What every figure rests on.
    pub conditions: Vec<String>,
    /// The lines of the facts file whose bounds found no loop.
    pub unused_facts: Vec<u32>,
    #[serde(flatten)]
    pub subject: Subject,
}

#[derive(Clone, Debug, Serialize)]
#[serde(untagged)]
pub enum Subject {
    Function(Box<Function>),
    Program(Program),
}

#[derive(Clone, Debug, Serialize)]
pub struct Program {
    pub functions: Vec<Function>,
    pub interrupts_off: Option<Stretch>,
    /// Those that leave a function without a bound as the program calls it, each once.
    pub problems: Vec<Problem>,
}

/// From its first instruction through its return, with its callees.
#[derive(Clone, Debug, Serialize)]
pub struct Function {
    #[serde(rename = "function")]
    pub name: String,
    pub address: u64,
    pub source: Option<Source>,
    pub handler: Option<Handler>,
    pub returns: bool,
    /// In a listing: it has no bound for all arguments, but has one wherever it is called.
    pub bounded_in_callers: bool,
    pub wcet_cycles: Option<u64>,
    pub bcet_cycles: Option<u64>,
    pub wcet_seconds: Option<f64>,
    pub bcet_seconds: Option<f64>,
    pub stack_bytes: Option<u64>,
    pub interrupts_off: Option<Stretch>,
    pub loops: Vec<Loop>,
    /// In the order in which the lines are first reached.
    pub worst_path: Vec<Step>,
    /// The same for each instruction.
    #[serde(skip)]
    pub worst_instructions: Vec<InstructionStep>,
    #[serde(skip)]
    pub code: BTreeMap<u64, crate::Instruction>,
    pub assumptions: Vec<Remark>,
    /// Stated bounds that the code is sure to exceed. No figure rests on them.
    pub disproved: Vec<Remark>,
    pub notes: Vec<Remark>,
    pub problems: Vec<Problem>,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Handler {
    pub vectors: Vec<u32>,
    /// From the request to the handler's first instruction, if nothing delays it.
    pub entry_cycles: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Place {
    pub function: String,
    pub offset: u64,
    pub address: u64,
    pub source: Option<Source>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Span {
    pub best: u64,
    pub worst: u64,
}

#[derive(Clone, Debug, Serialize)]
pub struct Loop {
    #[serde(flatten)]
    pub header: Place,
    /// How often its first instruction runs each time that it is entered.
    pub runs: Option<Span>,
    pub cycles: Option<Span>,
    pub iteration_cycles: Option<Span>,
    /// Only in the report on one function.
    pub paths: Option<LoopPaths>,
}

/// The ways once around a loop, the slowest first.
#[derive(Clone, Debug, Serialize)]
pub struct LoopPaths {
    pub each: Vec<LoopPath>,
    /// Otherwise there are too many, and each here stands for all that start as it does.
    pub complete: bool,
}

#[derive(Clone, Debug, Serialize)]
pub struct LoopPath {
    /// The lines of its code that some other path lacks, or else where each run of that code starts.
    pub through: Vec<Place>,
    pub cycles: Span,
}

/// The longest stretch with interrupts off.
#[derive(Clone, Debug, Serialize)]
pub struct Stretch {
    pub cycles: Option<u64>,
    #[serde(flatten)]
    pub start: Place,
}

/// A source line on the worst path, or without one a run of instructions.
#[derive(Clone, Debug, Serialize)]
pub struct Step {
    #[serde(flatten)]
    pub place: Place,
    /// Of its most frequent instruction.
    pub count: u64,
    /// Without those of callees, so the steps add up to the worst case.
    pub cycles: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Remark {
    #[serde(flatten)]
    pub place: Place,
    pub message: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Problem {
    #[serde(flatten)]
    pub place: Place,
    pub message: String,
    /// What to add or change.
    pub remedy: String,
}

impl Report {
    pub fn functions(&self) -> &[Function] {
        match &self.subject {
            Subject::Function(function) => std::slice::from_ref(function),
            Subject::Program(program) => &program.functions,
        }
    }

    /// What keeps a figure that was asked for from having a bound.
    pub fn problems(&self) -> &[Problem] {
        match &self.subject {
            Subject::Function(function) => &function.problems,
            Subject::Program(program) => &program.problems,
        }
    }

    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(self).expect("a report has no map with non-string keys")
    }
}

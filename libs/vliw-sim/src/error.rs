//! Why a program was not read, or did not reach its `exit`.

use std::fmt;

use takt_vliw_machine::Shape;

use crate::Program;
use crate::execute::{MOST_OUTPUT, Stop, Trace};
use crate::memory::{Fault, STACK_BYTES};
use crate::steps::Action;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    pub kind: ErrorKind,
    pub origin: String,
    pub line: usize,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// The text is not assembly.
    Syntax,
    /// The machine could not do this.
    Violation,
    /// The program did something wrong, as it would on any machine.
    Fault,
    CycleLimit,
    OutputLimit,
}

/// An error that does not know its place yet.
pub(crate) struct Problem(pub ErrorKind, pub String);

impl Problem {
    pub fn at(self, origin: &str, line: usize) -> Error {
        Error {
            kind: self.0,
            origin: origin.to_owned(),
            line,
            message: self.1,
        }
    }
}

pub(crate) fn syntax(message: impl Into<String>) -> Problem {
    Problem(ErrorKind::Syntax, message.into())
}

pub(crate) fn violation(message: impl Into<String>) -> Problem {
    Problem(ErrorKind::Violation, message.into())
}

/// Enough of the input to recognise it by.
pub(crate) fn quoted(text: &str) -> String {
    let start = &text[..text.floor_char_boundary(60)];
    let more = if start.len() < text.len() { "..." } else { "" };
    format!("`{}{more}`", start.replace(char::is_control, " "))
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}:{}: {}", self.origin, self.line, self.message)
    }
}

impl std::error::Error for Error {}

pub(crate) fn explain(stop: &Stop, trace: &Trace, program: &Program) -> Error {
    let (listing, code) = (&program.listing, &program.code);
    let name = |slot| code.register(slot, trace.step).name(&listing.machine);
    let Problem(kind, mut message) = match *stop {
        Stop::EarlyRead { slot, ready } => violation(format!(
            "`{}` is read before its latency has passed: it is ready here in cycle {ready}",
            name(slot)
        )),
        Stop::OverlappingWrite { slot, ready } => violation(format!(
            "this write to `{}` would finish no later than an earlier one, which is ready in cycle {ready}",
            name(slot)
        )),
        Stop::Memory(address, cause) => {
            let action = code.steps[trace.step].action;
            let is_load = matches!(action, Action::Run(it) if matches!(it.shape(), Shape::Load(_)));
            let access = if is_load { "load from" } else { "store to" };
            fault(match cause {
                Fault::Unmapped => {
                    format!("the {access} {address:#x} is outside the data and the stack")
                }
                Fault::ReadOnly => format!("the {access} {address:#x} is in read-only data"),
                Fault::StackOverflow => format!(
                    "stack overflow: the {access} {address:#x} is below the {} MB of the stack",
                    STACK_BYTES >> 20
                ),
            })
        }
        Stop::BadTarget(address) => fault(format!("the jump to {address:#x} leads to no bundle")),
        Stop::Trap => fault("the program aborted with `trap`".to_owned()),
        Stop::OffTheEnd => fault("the program ran past its last bundle without `exit`".to_owned()),
        Stop::Cycles(limit) => Problem(
            ErrorKind::CycleLimit,
            format!("the program did not end within the limit of {limit} cycles"),
        ),
        Stop::Output => Problem(
            ErrorKind::OutputLimit,
            format!("the output passed the limit of {} MB", MOST_OUTPUT >> 20),
        ),
    };
    let bundle = code.bundle_of(trace.step).min(listing.bundles.len() - 1);
    message += &format!(" (in cycle {}", trace.cycle);
    if let Some((label, _)) = listing.code_labels.iter().rfind(|it| it.1 <= bundle) {
        message += &format!(", after `{label}`");
    }
    Problem(kind, message + ")").at(listing.origin, listing.bundles[bundle].line)
}

fn fault(message: String) -> Problem {
    Problem(ErrorKind::Fault, message)
}

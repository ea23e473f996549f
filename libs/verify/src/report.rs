//! What the verifier found, and how it is shown.

use std::collections::BTreeSet;
use std::fmt::{self, Display, Formatter};

use takt_record::{Promise, Source};

#[derive(Clone, Debug)]
pub struct Report {
    pub proofs: Vec<Proof>,
    pub timed: Vec<crate::timed::Proof>,
}

/// The outcome for one function and everything that it calls.
#[derive(Clone, Debug)]
pub struct Proof {
    /// The name as the source spells it.
    pub function: String,
    pub address: u64,
    /// A single path, for a function that makes none.
    pub promise: Promise,
    /// The best and the worst case, for constant time on AVR.
    pub cycles: Option<(u64, u64)>,
    /// Empty when the promise holds.
    pub failures: Vec<(Spot, Failure)>,
    /// The accesses whose address depends on input.
    pub accesses: Vec<(Spot, Access)>,
    pub assumptions: BTreeSet<Assumption>,
}

/// One instruction.
#[derive(Clone, Debug)]
pub struct Spot {
    pub address: u64,
    pub instruction: String,
    pub function: String,
    pub source: Option<Source>,
    /// For a failure in a callee, a call that leads to it.
    pub called_from: Option<Box<Spot>>,
}

/// Why an instruction stops the proof.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub enum Failure {
    #[error("this branch depends on input")]
    Branch,
    #[error("the time of this instruction depends on its operands, and they on input")]
    Latency,
    #[error("this address depends on input other than a pointer")]
    Address,
    #[error("the target of this jump or call depends on input")]
    Target,
    #[error("the target of this jump or call is not known")]
    UnknownTarget,
    #[error("this reaches `{0}`, whose code is in another file; link it statically")]
    Imported(String),
    #[error("this return may not go back to the caller")]
    Return,
    #[error("this overrun check may be reached before its stated bound")]
    EarlyOverrun,
    #[error("the stack pointer is not known here, or depends on input")]
    StackPointer,
    #[error("the verifier does not know what this instruction does")]
    UnknownInstruction,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Access {
    /// A pointer argument plus an offset that is no input: it reveals where the data is, and
    /// nothing about the data.
    FollowsArgument,
    /// Any other address that depends on input.
    Computed,
}

/// Something that the proof takes on trust.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub enum Assumption {
    #[error("the stated bound holds: the loop {place} runs at most {max} times")]
    LoopBound { place: String, max: u32 },
    #[error("the loop {place} runs fewer than 2^31 times")]
    NoHugeCount { place: String },
    #[error("the stated bound holds: the recursion {place} is at most {depth} calls deep")]
    RecursionDepth { place: String, depth: u32 },
    #[error("the value passed to takt_public {place} is no input")]
    Public { place: String },
    #[error("loads from const objects read what the program was linked with")]
    ConstantMemory,
    #[error("pointers loaded from memory say only where the data is")]
    LoadedPointers,
    #[error("data is in internal RAM, and no interrupt comes between")]
    InternalMemory,
    #[error("input pointers do not alias the frame")]
    PointersAvoidFrame,
    #[error("accesses to stack objects stay inside them")]
    AccessesStayInside,
    #[error("a realigned or extended frame does not overlap the saved registers")]
    FramesAreDisjoint,
    #[error("no other library replaces `{0}`")]
    NotInterposed(String),
}

impl Report {
    pub fn holds(&self) -> bool {
        self.proofs.iter().all(Proof::holds) && self.timed.iter().all(|it| it.holds())
    }
}

impl Proof {
    pub fn holds(&self) -> bool {
        self.failures.is_empty()
    }

    fn list_accesses(&self, f: &mut Formatter, kind: Access, heading: &str) -> fmt::Result {
        let mut spots = self.accesses.iter().filter(|(_, access)| *access == kind);
        if spots.clone().next().is_some() {
            writeln!(f, "  {heading}:")?;
        }
        spots.try_for_each(|(spot, _)| writeln!(f, "    {}{spot}", Prefix(&spot.source)))
    }
}

impl Display for Report {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        if self.proofs.is_empty() && self.timed.is_empty() {
            writeln!(f, "the linker discarded every function with a promise")?;
        }
        self.proofs.iter().try_for_each(|proof| proof.fmt(f))?;
        self.timed.iter().try_for_each(|proof| proof.fmt(f))
    }
}

impl Display for Proof {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let promise = match self.promise {
            Promise::SinglePath => "single path",
            Promise::ConstantTime => "constant time",
        };
        let cycles = match self.cycles {
            Some((best, worst)) if best == worst => format!(": {best} cycles"),
            Some((best, worst)) if !self.holds() => format!(": {best} to {worst} cycles"),
            _ => String::new(),
        };
        if !self.holds() {
            writeln!(f, "{}: {promise} FAILS{cycles}", self.function)?;
            return self.failures.iter().try_for_each(|(spot, failure)| {
                writeln!(f, "  {}error: {failure}\n    {spot}", Prefix(&spot.source))?;
                match &spot.called_from {
                    Some(call) => writeln!(f, "    {}reached through {call}", Prefix(&call.source)),
                    None => Ok(()),
                }
            });
        }
        writeln!(f, "{}: {promise} holds{cycles}", self.function)?;
        for assumption in &self.assumptions {
            writeln!(f, "  assumed: {assumption}")?;
        }
        let leaks = "input-dependent addresses, which leak where there is a cache";
        self.list_accesses(f, Access::Computed, leaks)?;
        let follows = "addresses that only follow a pointer argument";
        self.list_accesses(f, Access::FollowsArgument, follows)
    }
}

impl Display for Spot {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let (instruction, address) = (&self.instruction, self.address);
        write!(f, "`{instruction}` at {address:#x} in {}", self.function)
    }
}

/// `file:line: `, or nothing.
pub(crate) struct Prefix<'a>(pub &'a Option<Source>);

impl Display for Prefix<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self.0 {
            Some(Source { file, line }) => write!(f, "{file}:{line}: "),
            None => Ok(()),
        }
    }
}

//! What the proof of a timed function found, and how it is shown.

use std::collections::BTreeSet;
use std::fmt::{self, Display, Formatter};

use crate::Spot;
use crate::report::Prefix;

/// Of a longer path, the middle is left out.
const MOST_STEPS_SHOWN: usize = 16;

#[derive(Clone, Debug, Default)]
pub struct Proof {
    /// The name as the source spells it.
    pub function: String,
    pub address: u64,
    /// Empty when every promise holds.
    pub failures: Vec<Failure>,
    /// One for all the copies of an access, a wait or a poll.
    pub facts: Vec<(Spot, Fact)>,
    pub assumptions: BTreeSet<Assumption>,
}

/// The cycles that a gap may take.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Window {
    pub min: u32,
    pub max: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fact {
    Origin,
    Gap(Window),
    Latency { of: Repeat, worst: i64, max: u32 },
}

/// Something that must come round again in time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Repeat {
    Wait,
    Server(u32),
}

#[derive(Clone, Debug)]
pub struct Failure {
    pub spot: Spot,
    pub flaw: Flaw,
    pub path: Vec<(Spot, Step)>,
}

/// Why the proof fails at an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Flaw {
    /// `credit` is what the source adds to the promise at run time.
    #[error("this access completes {} after the last, but {promised} promised{}",
        Cycles(*found), Credit(*credit))]
    Gap {
        found: i64,
        credit: i64,
        promised: Window,
    },
    #[error("this access has no fixed distance from the last, but {0} promised")]
    UnboundedGap(Window),
    #[error("this {of} may come round only after {}, but at most {max} are promised", Cycles(*found))]
    Latency { of: Repeat, found: i64, max: u32 },
    #[error("nothing bounds when this {of} comes round, but at most {} are promised", Cycles((*max).into()))]
    UnboundedLatency { of: Repeat, max: u32 },
    #[error("interrupts may be on in the gap before this access")]
    Unmasked,
    #[error("this is recorded as a timed access, but is not one access of a fixed time")]
    NoAccess,
    #[error("this is recorded as a switch of threads, but is not the call or return for one")]
    NoSwitch,
    #[error("there is no valid instruction here")]
    NoInstruction,
    #[error("the target of this jump is not known")]
    UnknownTarget,
    #[error("this leads out of the function, and not to the start of another")]
    LeavesFunction,
    #[error("its counters and states have too many combinations to follow; split the function")]
    TooLarge,
}

/// What an instruction is to the path of a failure.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Step {
    Start,
    Taken,
    NotTaken,
    Resumes,
    Loop,
    UnknownTime,
    Unmasked,
    End,
}

/// Something that the proof takes on trust.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub enum Assumption {
    #[error("no interrupt is served in a gap")]
    NoInterruptInGap,
    #[error("no interrupt is served in a wait or between two polls")]
    NoInterruptInLatency,
    #[error("a called function leaves the I flag as it was")]
    CallsKeepMask,
    #[error("a return that resumes a thread finds the address that the last suspending call left")]
    StackDiscipline,
    #[error("pointers lead to internal RAM, as do addresses that are RAM on only some devices")]
    InternalRam,
}

impl Proof {
    pub fn holds(&self) -> bool {
        self.failures.is_empty()
    }
}

impl Display for Proof {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        if !self.holds() {
            writeln!(f, "{}: timing FAILS", self.function)?;
            return self.failures.iter().try_for_each(|it| it.fmt(f));
        }
        let is_gap = |(_, fact): &&(Spot, Fact)| matches!(fact, Fact::Gap(_));
        match self.facts.iter().filter(is_gap).count() {
            1 => writeln!(f, "{}: 1 gap holds", self.function)?,
            count => writeln!(f, "{}: {count} gaps hold", self.function)?,
        }
        for (spot, fact) in &self.facts {
            match spot.source {
                Some(_) => writeln!(f, "  {}{fact}", Prefix(&spot.source))?,
                None => writeln!(f, "  {:#x}: {fact}", spot.address)?,
            }
        }
        let mut assumptions = self.assumptions.iter();
        assumptions.try_for_each(|assumption| writeln!(f, "  assumed: {assumption}"))
    }
}

impl Display for Failure {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let Failure { spot, flaw, path } = self;
        writeln!(f, "  {}error: {flaw}\n    {spot}", Prefix(&spot.source))?;
        let half = MOST_STEPS_SHOWN / 2;
        let hidden = half..path.len().saturating_sub(half);
        for (index, (spot, step)) in path.iter().enumerate() {
            if !hidden.contains(&index) || step.is_cause() {
                let (instruction, address) = (&spot.instruction, spot.address);
                let prefix = Prefix(&spot.source);
                writeln!(f, "    {prefix}{step} `{instruction}` at {address:#x}")?;
            } else if index == half {
                writeln!(f, "    ...")?;
            }
        }
        Ok(())
    }
}

impl Step {
    fn is_cause(self) -> bool {
        matches!(self, Step::Loop | Step::UnknownTime | Step::Unmasked)
    }
}

impl Display for Step {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        f.write_str(match self {
            Step::Start => "from",
            Step::Taken => "taking",
            Step::NotTaken => "not taking",
            Step::Resumes => "resuming at",
            Step::Loop => "round a loop of unknown count through",
            Step::UnknownTime => "for an unknown time in",
            Step::Unmasked => "with the I flag not known to be clear before",
            Step::End => "to",
        })
    }
}

impl Display for Fact {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match *self {
            Fact::Origin => write!(f, "origin"),
            Fact::Gap(Window { min, max }) if min == max => {
                write!(f, "after {}", Cycles(max.into()))
            }
            Fact::Gap(Window { min, max }) => write!(f, "after {min} to {max} cycles"),
            Fact::Latency { of, worst, max } => {
                write!(
                    f,
                    "{of} comes round within {}, of {max} allowed",
                    Cycles(worst)
                )
            }
        }
    }
}

/// Reads well before "promised".
impl Display for Window {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match (self.min, self.max) {
            (1, 1) => write!(f, "1 is"),
            (min, max) if min == max => write!(f, "{max} are"),
            (min, max) => write!(f, "{min} to {max} are"),
        }
    }
}

impl Display for Repeat {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self {
            Repeat::Wait => write!(f, "wait"),
            Repeat::Server(number) => write!(f, "poll of server {number}"),
        }
    }
}

struct Cycles(i64);

impl Display for Cycles {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        write!(f, "{} cycle{}", self.0, if self.0 == 1 { "" } else { "s" })
    }
}

struct Credit(i64);

impl Display for Credit {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self.0 {
            0 => Ok(()),
            credit => write!(f, ", plus {credit} computed at run time"),
        }
    }
}

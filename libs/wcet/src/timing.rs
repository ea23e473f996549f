//! What the analyser finds.

use std::collections::{BTreeMap, BTreeSet};

/// The least and the most cycles, or iterations.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Span {
    pub best: u64,
    pub worst: u64,
}

impl Span {
    pub const fn exactly(count: u64) -> Self {
        Self {
            best: count,
            worst: count,
        }
    }

    pub fn join(self, other: Self) -> Self {
        Self {
            best: self.best.min(other.best),
            worst: self.worst.max(other.worst),
        }
    }

    /// Whether a loop with these runs may end at once, but also run through a byte, or in some
    /// steps through a word.
    pub fn fills_a_type(self) -> bool {
        let is_near = |count: u64| self.worst.abs_diff(count) <= 1;
        self.best <= 2 && (is_near(1 << 8) || (13..=24).any(|bits| is_near(1 << bits)))
    }

    pub(crate) fn include(self, into: &mut Option<Self>) {
        *into = Some(into.map_or(self, |known| known.join(self)));
    }

    /// A sum that does not fit stays at `u64::MAX`, which is no bound.
    pub(crate) fn plus(self, other: Self) -> Self {
        Self {
            best: self.best.saturating_add(other.best),
            worst: self.worst.saturating_add(other.worst),
        }
    }

    pub(crate) fn times(self, other: Self) -> Self {
        Self {
            best: self.best.saturating_mul(other.best),
            worst: self.worst.saturating_mul(other.worst),
        }
    }
}

/// Why there is no bound, with the address to blame.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Problem {
    /// Of a loop's header.
    Loop(u64),
    /// Of the function that calls itself.
    Recursion(u64),
    /// Of a call or jump through a register.
    Target(u64),
    Instruction(u64),
    /// Of an instruction such as `sleep`.
    VariableTime(u64),
    /// Of a function whose bound does not fit 64 bits.
    TooLong(u64),
}

/// What a bound rests on, beyond the code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Assumption {
    /// From [`crate::Facts::header_runs`].
    HeaderRuns { header: u64, max: u64 },
    /// The mark at this address ended some path.
    Mark(u64),
    /// From [`crate::Facts::targets`].
    Targets(u64),
    /// From [`crate::Facts::entry_ranges`], for the function at this address.
    EntryRanges(u64),
    /// From [`crate::Facts::depth`].
    Depth { function: u64, max: u32 },
    /// From [`crate::Facts::restrictions`].
    Restriction { function: u64, index: usize },
    /// The loop with this header has no way out, so the paths that reach it are left out.
    NoHalt(u64),
}

/// Over all the times that a loop is entered.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct LoopTiming {
    /// How often the header runs. `None` without a bound.
    pub runs: Option<Span>,
    /// From entering the loop to leaving it.
    pub cycles: Option<Span>,
    /// Of the paths from the header back to it.
    pub iteration: Option<Span>,
}

/// The ways once around a loop that the analysis could not rule out.
#[derive(Clone, Debug)]
pub struct LoopPaths {
    pub paths: Vec<LoopPath>,
    /// Otherwise there are more than [`Self::MOST`], and each here stands for all that start as it does.
    pub is_complete: bool,
}

impl LoopPaths {
    pub const MOST: usize = 16;
}

#[derive(Clone, Debug)]
pub struct LoopPath {
    /// Of an inner loop, only those of its first block.
    pub instructions: Vec<u64>,
    pub cycles: Span,
}

/// A stretch with interrupts off.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Masked {
    /// `u64::MAX` if it has no bound.
    pub cycles: u64,
    /// The instruction that turns them off.
    pub address: u64,
}

/// An instruction on the worst path.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Step {
    pub address: u64,
    pub count: u64,
    /// Of all its executions together, without those of callees.
    pub cycles: u64,
}

/// Where control goes from one instruction. A skip of one that only computes is shown as no fork.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Instruction {
    pub successors: BTreeSet<u64>,
    pub callee: Option<u64>,
}

/// One function, from its first instruction through its return, with its callees.
#[derive(Clone, Debug, Default)]
pub struct Timing {
    /// `None` if there are problems, or if it never returns.
    pub cycles: Option<Span>,
    pub returns: bool,
    /// With the return address, where a call pushes one. `None` without a bound.
    pub stack_bytes: Option<u64>,
    pub longest_masked: Option<Masked>,
    /// By header.
    pub loops: BTreeMap<u64, LoopTiming>,
    /// The same. Empty unless asked for, by [`crate::Analyser::time_loop_paths`].
    pub loop_paths: BTreeMap<u64, LoopPaths>,
    /// In the order in which the instructions are first reached.
    pub worst_path: Vec<Step>,
    /// By address. It has the code that the function jumps to, and none that it calls.
    pub code: BTreeMap<u64, Instruction>,
    pub problems: BTreeSet<Problem>,
    pub assumptions: BTreeSet<Assumption>,
    /// Stated bounds that the code is sure to exceed, and that were ignored.
    pub disproved: BTreeSet<Assumption>,
}

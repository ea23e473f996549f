//! What a run notes on the way, whichever path it is on.

use std::collections::{BTreeMap, BTreeSet};

use super::routes::RouteTimes;
use crate::{Assumption, LoopTiming, Masked, Problem};

/// The memory outside its own frame that code may write.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Writes {
    /// Sorted, apart from each other, and with both ends included.
    pub ranges: Vec<(i64, i64)>,
    /// So also a local of its caller.
    pub is_through_pointer: bool,
    /// Its arguments on the stack.
    pub reaches_arguments: bool,
    /// A device, which may in turn write a local whose address it has.
    pub may_start_dma: bool,
}

impl Writes {
    pub fn everything() -> Self {
        Self {
            ranges: vec![(0, crate::state::Memory::FAR)],
            is_through_pointer: true,
            reaches_arguments: true,
            may_start_dma: true,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.ranges.is_empty() && !self.reaches_arguments
    }

    pub fn add(&mut self, low: i64, high: i64) {
        /// An address that is known more closely than this was not passed in.
        const ANY_POINTER: i64 = 1 << 14;
        self.is_through_pointer |= high - low >= ANY_POINTER;
        let touched = self.ranges.partition_point(|it| it.1 + 1 < low)
            ..self.ranges.partition_point(|it| it.0 <= high + 1);
        let merged = self.ranges[touched.clone()]
            .iter()
            .fold((low, high), |a, b| (a.0.min(b.0), a.1.max(b.1)));
        self.ranges.splice(touched, [merged]);
    }

    pub fn include(&mut self, other: &Self) {
        let is_through_pointer = self.is_through_pointer || other.is_through_pointer;
        other
            .ranges
            .iter()
            .for_each(|&(low, high)| self.add(low, high));
        self.is_through_pointer = is_through_pointer;
        self.may_start_dma |= other.may_start_dma;
    }

    pub fn overlaps(&self, low: i64, high: i64) -> bool {
        self.ranges
            .get(self.ranges.partition_point(|it| it.1 < low))
            .is_some_and(|it| it.0 <= high)
    }
}

#[derive(Clone, Debug, Default)]
pub struct Observed {
    pub problems: BTreeSet<Problem>,
    /// Whether one of those is a loop that follows nothing known, as a wait or a walk along a list.
    pub has_stubborn_loop: bool,
    pub assumptions: BTreeSet<Assumption>,
    pub loops: BTreeMap<u64, LoopTiming>,
    pub routes: RouteTimes,
    /// `None` without a bound.
    pub stack_bytes: Option<u64>,
    pub longest_masked: Option<Masked>,
    /// How often interrupts were turned on.
    pub unmaskings: u64,
    pub writes: Writes,
    /// Whether it reads more than its own frame and constants.
    pub uses_memory: bool,
    /// Whether it calls one whose time depends on what is known of floats.
    pub has_float_routine: bool,
    /// A bit for each byte of the registers whose content on entry it uses.
    pub reads: u128,
}

impl Observed {
    /// Whether some call may go to any of the targets that the facts give.
    pub fn has_open_pointer(&self) -> bool {
        let calls = Assumption::Targets(0)..=Assumption::Targets(u64::MAX);
        self.assumptions.range(calls).next().is_some()
    }

    /// Following such calls more closely multiplies the work, and seldom removes a problem.
    pub fn is_hopeless(&self) -> bool {
        !self.problems.is_empty() && self.has_open_pointer()
    }

    pub fn note_masked(&mut self, stretch: Option<Masked>) {
        self.longest_masked = self.longest_masked.max(stretch);
    }

    pub fn note_loop(&mut self, header: u64, timing: LoopTiming) {
        let known = self.loops.entry(header).or_insert(timing);
        known.runs = known.runs.zip(timing.runs).map(|(a, b)| a.join(b));
        timing
            .cycles
            .inspect(|cycles| cycles.include(&mut known.cycles));
        timing
            .iteration
            .inspect(|cycles| cycles.include(&mut known.iteration));
    }

    /// Takes over what a callee noted and that does not depend on where it is called.
    pub fn include(&mut self, callee: &Self) {
        self.problems.extend(&callee.problems);
        self.has_stubborn_loop |= callee.has_stubborn_loop;
        self.assumptions.extend(&callee.assumptions);
        callee
            .loops
            .iter()
            .for_each(|(&header, &timing)| self.note_loop(header, timing));
        self.routes.include(&callee.routes);
        self.note_masked(callee.longest_masked);
        self.uses_memory |= callee.uses_memory;
        self.has_float_routine |= callee.has_float_routine;
    }
}

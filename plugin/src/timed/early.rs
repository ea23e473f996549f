//! Slow arithmetic that needs only the arguments can be done before the first timed access. As machine
//! code it is a routine with loops, which could no longer be moved.

use std::collections::HashSet;

use indexmap::IndexSet;

use super::regions::Regions;
use crate::bridge::ir::{Function, Opcode, Value};

/// How far from the arguments such an operation may lie.
const DEEPEST: u32 = 6;

pub struct Early<'m> {
    /// Each after its operands.
    work: IndexSet<Value<'m>>,
    /// The function's first instruction that has an effect.
    place: Value<'m>,
    before: HashSet<Value<'m>>,
}

impl<'m> Early<'m> {
    /// `None` if no gap holds any.
    pub fn of(function: Function<'m>) -> Option<Self> {
        let blocks = Regions::of(function).blocks_in_gaps();
        let entry = function.entry().instructions();
        let first = entry
            .iter()
            .position(|it| it.may_write_memory())
            .unwrap_or(entry.len() - 1);
        let mut early = Self {
            work: IndexSet::new(),
            place: entry[first],
            before: entry[..first].iter().copied().collect(),
        };
        for slow in blocks
            .into_iter()
            .flat_map(|it| it.instructions())
            .filter(|&it| is_slow(it))
        {
            let known = early.work.len();
            if !early.add(slow, DEEPEST) {
                early.work.truncate(known);
            }
        }
        (!early.work.is_empty()).then_some(early)
    }

    fn add(&mut self, value: Value<'m>, depth: u32) -> bool {
        if !value.is_instruction() || self.before.contains(&value) || self.work.contains(&value) {
            return true;
        }
        // No division traps on AVR.
        let is_pure = is_slow(value) || value.is_speculatable() && !value.may_read_memory();
        depth > 0
            && is_pure
            && value.operands().all(|it| self.add(it, depth - 1))
            && self.work.insert(value)
    }

    pub fn hoist(self) {
        for instruction in self.work {
            instruction.move_before(self.place);
            instruction.drop_assumptions();
        }
    }
}

pub fn is_slow(instruction: Value) -> bool {
    use Opcode::*;
    matches!(
        instruction.opcode(),
        Some(
            Mul | UDiv
                | SDiv
                | URem
                | SRem
                | FAdd
                | FSub
                | FMul
                | FDiv
                | FPToUI
                | FPToSI
                | UIToFP
                | SIToFP
        )
    )
}

//! Sends a block past a test whose outcome follows from what the block leaves in the registers.
//!
//! LLVM makes a number of each truth value that crosses blocks, and tests that again.

use cranelift_entity::EntityRef;
use takt_flow::Node;

use super::control::{Condition, Edges, condition};
use crate::Cells;
use crate::analysis::{Bits, Liveness, Values};
use crate::code::{Function, Step};

/// The most steps that may stand before the test.
const LONGEST: usize = 6;

pub fn thread(function: &mut Function) {
    let (liveness, mut edges) = (Liveness::of(function), Edges::of(function));
    let is_test = |block: Node| {
        let steps = &function.blocks[block];
        steps.len() <= LONGEST + 1
            && condition(steps).is_some()
            && steps[..steps.len() - 1]
                .iter()
                .all(|it| it.action.is_pure())
    };
    let mut shortcuts = Vec::new();
    for (block, mut values) in Values::at_entries(function, &liveness) {
        let (steps, successors) = (&function.blocks[block], function.graph.successors(block));
        steps.iter().for_each(|step| values.apply(step));
        if let Some(slot) = known_slot(steps, &values) {
            edges.0[block.index()] = vec![successors[slot]; 2];
            continue;
        }
        for (slot, &next) in successors.iter().enumerate().filter(|it| is_test(*it.1)) {
            let (mut values, tests) = (values.clone(), &function.blocks[next]);
            if let Some(Condition::Set(flag)) = condition(steps) {
                values.assume(flag, slot == 0);
            }
            tests.iter().for_each(|step| values.apply(step));
            if let Some(outcome) = known_slot(tests, &values) {
                let target = function.graph.successors(next)[outcome];
                // What the test's block computes for later would have to be copied.
                let written: Cells = tests.iter().map(Step::writes).collect();
                if !written.overlaps(liveness.at_entry(target)) {
                    shortcuts.push((block, slot, target));
                }
            }
        }
    }
    for (block, slot, target) in shortcuts {
        edges.0[block.index()][slot] = target;
    }
    edges.store(function);
}

fn known_slot(steps: &[Step], values: &Values) -> Option<usize> {
    let holds = match condition(steps)? {
        Condition::Set(flag) => values.get(flag).bits,
        Condition::Holds(test) => values.outcome(test),
    };
    [Bits::ONE, Bits::ZERO].iter().position(|&it| it == holds)
}

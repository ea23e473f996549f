//! Joins blocks along their likely ways, so that each has one entry and several exits.

use super::{branches, simplify};
use crate::ir::flow::Flow;
use crate::ir::{BlockId, Function, Renaming, liveness};

pub fn form(function: &mut Function) {
    simplify(function);
    let (flow, predecessors) = (Flow::of(function), function.predecessors());
    for id in function.blocks.keys() {
        let block = &function.blocks[id];
        if let (Some(branch), &[.., taken, other], None) = (
            block.last_branch(),
            &flow.edge_frequency[id][..],
            block.length,
        ) {
            let can_join = |it: BlockId| predecessors[it].len() == 1;
            let (exit, next) = (
                branch.exit.as_ref().expect("a branch").target,
                block.end.successor().expect("a jump"),
            );
            if taken > other || taken == other && can_join(exit) && !can_join(next) {
                function.blocks[id].invert();
            }
        }
    }
    branches::join(function, |_, block, next| {
        flow.innermost(block) == flow.innermost(next)
    });
    simplify(function);
}

/// Gives a likely way its own copy of a short block in which several meet. Says whether it did.
pub fn duplicate_tails(function: &mut Function) -> bool {
    const LONGEST: usize = 16;
    let flow = Flow::of(function);
    let tail_of = |id: BlockId| {
        let tail = function.blocks[id].end.edge()?.target;
        let (block, share) = (
            &function.blocks[tail],
            flow.edge_frequency[id].last()? / flow.frequency[tail],
        );
        let is_call = block.end.edge().is_none() && block.end.successor().is_some();
        let is_worthwhile =
            tail > id && block.operations.len() <= LONGEST && (0.4..0.99).contains(&share);
        // A second latch would keep a loop from being pipelined.
        let is_latch = block.successors().any(|it| it <= tail);
        (is_worthwhile && !is_call && !is_latch && flow.innermost(id) == flow.innermost(tail))
            .then_some((id, tail))
    };
    let pairs = Vec::from_iter(function.blocks.keys().filter_map(tail_of));
    let tails = rustc_hash::FxHashSet::from_iter(pairs.iter().map(|it| it.1));
    liveness::close(function, |it| tails.contains(&it));
    for &(id, tail) in &pairs {
        let (tail, mut renaming) = (function.blocks[tail].clone(), Renaming::default());
        renaming.bind(
            &tail.parameters,
            &function.blocks[id].end.edge().expect("it jumps").arguments,
        );
        let copies = Vec::from_iter(tail.operations.iter().map(|it| renaming.copy(function, it)));
        let block = &mut function.blocks[id];
        block.operations.extend(copies);
        block.end = tail.end;
        block
            .end
            .operands_mut()
            .for_each(|it| *it = renaming.of(*it));
    }
    !pairs.is_empty()
}

//! Drops steps whose results the blocks before them have left in place, though nothing was to read them.

use takt_flow::Graph;

use crate::analysis::{Liveness, Values};
use crate::code::Function;
use crate::optimise::simplify::comparison_length;
use crate::{Cells, Locations};

/// Values pass whole into each block that has one predecessor, with the dead ones too.
pub fn reuse_flags(function: &mut Function) {
    let liveness = Liveness::of(function);
    let follows_one = |graph: &Graph, block| graph.predecessors(block).len() == 1;
    let mut pending = Values::at_entries(function, &liveness);
    pending.retain(|it| !follows_one(&function.graph, it.0));
    while let Some((block, mut values)) = pending.pop() {
        let steps = std::mem::take(&mut function.blocks[block]);
        let (live, mut at) = (liveness.after_each(block, &steps), 0);
        while at < steps.len() {
            let end = at + comparison_length(&steps[at..]);
            if end > at && values.would_keep_flags(&steps[at..end], live[end - 1] & Cells::FLAGS) {
                at = end;
            } else {
                values.apply(&steps[at]);
                function.blocks[block].push(steps[at].clone());
                at += 1;
            }
        }
        let next = function
            .graph
            .successors(block)
            .iter()
            .filter(|&&it| follows_one(&function.graph, it));
        pending.extend(next.map(|&it| (it, values.clone())));
    }
}

/// What goes changes no cell at all, so the values stay true.
pub fn reuse_registers(function: &mut Function) {
    for (block, mut values) in Values::of_cells(function, |_| Locations::REGISTERS.into()) {
        function.blocks[block].retain(|step| {
            let is_copy = step.action.is_pure() && !step.writes().overlaps(Cells::FLAGS);
            let is_idle = is_copy
                && values
                    .results(&step.action)
                    .iter()
                    .all(|it| values.get(it.0).identity == it.1.identity);
            values.apply(step);
            !is_idle || step.writes().is_empty()
        });
    }
}

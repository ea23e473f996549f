//! Removes jumps that do nothing.

use cranelift_entity::SecondaryMap;

use crate::ir::{Block, BlockId, Function, Operand, Renaming};

/// Says whether there was one.
pub fn skip_empty_blocks(function: &mut Function) -> bool {
    let (counts, mut has_changed) = (function.use_counts(), false);
    let mut is_empty = SecondaryMap::<BlockId, bool>::new();
    for (id, block) in &function.blocks {
        let uses = |value| block.uses().filter(|&it| it == value).count() as u32;
        // Only forward, so that an empty loop stays, and so that a header keeps its one latch.
        is_empty[id] = block.operations.is_empty()
            && block.trips.is_none()
            && block
                .end
                .edge()
                .is_some_and(|it| it.target > id && function.blocks[it.target].length.is_none())
            && block.parameters.iter().all(|&it| counts[it] == uses(it));
    }
    for id in function.blocks.keys().rev() {
        if function.blocks[id].length.is_some() {
            continue;
        }
        let mut block = std::mem::take(&mut function.blocks[id]);
        for edge in block
            .edges_mut()
            .filter(|it| it.target > id && is_empty[it.target])
        {
            let (skipped, mut renaming) = (&function.blocks[edge.target], Renaming::default());
            renaming.bind(&skipped.parameters, &edge.arguments);
            *edge = renaming.edge(skipped.end.edge().expect("it is a jump"));
            has_changed = true;
        }
        if block
            .last_branch()
            .is_some_and(|it| it.exit.as_ref() == block.end.edge())
        {
            block.operations.pop();
            has_changed = true;
        }
        function.blocks[id] = block;
    }
    has_changed
}

/// Appends to each block those that only its last jump leads to, where that `is_wanted` for the two. What is left of them
/// cannot be reached. Says whether there was one.
pub fn join(
    function: &mut Function,
    is_wanted: impl Fn(&Function, BlockId, BlockId) -> bool,
) -> bool {
    let (predecessors, mut has_changed) = (function.predecessors(), false);
    for id in function.blocks.keys() {
        while let Some(edge) = function.blocks[id].end.edge().cloned()
            && predecessors[edge.target].len() == 1
            && [id, edge.target]
                .iter()
                .all(|&it| function.blocks[it].length.is_none())
            && is_wanted(function, id, edge.target)
        {
            let next = std::mem::take(&mut function.blocks[edge.target]);
            append(&mut function.blocks[id], next, &edge.arguments);
            has_changed = true;
        }
    }
    has_changed
}

/// Parameters become copies, since other blocks may use them too.
pub fn append(block: &mut Block, next: Block, arguments: &[Operand]) {
    let copies = next.parameters.iter().zip(arguments);
    let copy = |(&parameter, &argument)| {
        crate::ir::Operation::new(takt_vliw_machine::Opcode::Mv, Some(parameter), &[argument])
    };
    block
        .operations
        .extend(copies.map(copy).chain(next.operations));
    block.end = next.end;
}

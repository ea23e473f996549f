//! Orders the blocks so that the likeliest ways fall through, and adds jumps for the others.

use cranelift_entity::{EntityRef, SecondaryMap};
use petgraph::unionfind::UnionFind;
use takt_vliw_machine::{ClusterId, Opcode};

use crate::ir::flow::Flow;
use crate::ir::{BlockId, End, Function, Operation};

fn skip_empty_blocks(function: &mut Function) {
    let mut targets = SecondaryMap::<BlockId, Option<BlockId>>::new();
    for (id, block) in function
        .blocks
        .iter()
        .filter(|it| it.1.operations.is_empty())
    {
        let chain = std::iter::successors(block.end.successor(), |&it| targets[it]);
        targets[id] = chain.last().filter(|&it| it != id);
    }
    for edge in function.blocks.values_mut().flat_map(|it| it.edges_mut()) {
        edge.target = std::iter::successors(Some(edge.target), |&it| targets[it])
            .last()
            .expect("it starts with one");
    }
    function.renumber();
}

/// Afterwards a block's last jump is a fall into the next.
pub fn arrange(function: &mut Function, lead: ClusterId) -> Vec<BlockId> {
    skip_empty_blocks(function);
    let (flow, mut falls) = (Flow::of(function), Vec::new());
    for (id, block) in &function.blocks {
        let ways = Vec::from_iter(block.successors().zip(&flow.edge_frequency[id]));
        let last = ways.iter().rev().take(
            usize::from(block.end.edge().is_some()) + usize::from(block.last_branch().is_some()),
        );
        // After a call, a jump would take a cycle of its own.
        let urgency = if block
            .operations
            .last()
            .is_some_and(|it| it.opcode == Opcode::Jal)
        {
            4.0
        } else {
            1.0
        };
        falls.extend(
            last.filter(|it| it.0 > id)
                .map(|&(to, frequency)| (frequency * urgency, id, to)),
        );
    }
    falls.sort_by(|a, b| b.0.total_cmp(&a.0));
    let (mut next, mut is_fallen_into) = (
        SecondaryMap::<BlockId, Option<BlockId>>::new(),
        SecondaryMap::<BlockId, bool>::new(),
    );
    let mut chains = UnionFind::new(function.blocks.len());
    for (_, from, to) in falls {
        if next[from].is_none() && !is_fallen_into[to] && chains.union(from.index(), to.index()) {
            (next[from], is_fallen_into[to]) = (Some(to), true);
        }
    }
    let heads = function.blocks.keys().filter(|&it| !is_fallen_into[it]);
    let order =
        Vec::from_iter(heads.flat_map(|it| std::iter::successors(Some(it), |&it| next[it])));
    for (position, &id) in order.iter().enumerate() {
        let (block, next) = (&mut function.blocks[id], order.get(position + 1).copied());
        if let (Some(exit), &[.., taken, other]) = (
            block.last_branch().and_then(|it| it.exit.as_ref()),
            &flow.edge_frequency[id][..],
        ) && block.end.successor() != next
            && (Some(exit.target) == next || other > taken)
        {
            block.invert();
        }
        if let Some(edge) = block
            .end
            .edge()
            .filter(|it| Some(it.target) != next)
            .cloned()
        {
            block.operations.push(Operation {
                exit: Some(edge),
                ..Operation::new(Opcode::J, None, &[]).on(lead)
            });
            block.end = End::Halt;
        }
    }
    order
}

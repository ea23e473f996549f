//! Edits that prepare control flow for LLVM's loop passes. None of them copies an instruction.

use indexmap::IndexSet;

use super::cfg::{copy_incoming, funnel, incoming_from};
use super::ssa::Variables;
use crate::bridge::analysis::Analyses;
use crate::bridge::ir::{Block, Builder, Function, Opcode, Value};

/// Gives each loop one latch. LLVM would otherwise take a `continue` for an inner loop, and the two
/// loops would each need the whole bound.
pub fn merge_latches(function: Function) {
    let analyses = Analyses::of(function);
    let blocks = function.blocks().into_iter();
    let all: Vec<_> = blocks.map(|header| back_edges(header, &analyses)).collect();
    drop(analyses);
    for edges in all.into_iter().filter(|edges| edges.len() > 1) {
        funnel(&edges);
    }
}

fn back_edges<'m>(header: Block<'m>, analyses: &Analyses<'m>) -> Vec<(Block<'m>, Block<'m>)> {
    let closes =
        |from: &Block<'m>| *from == header || analyses.dominates(header.start(), from.terminator());
    let latches: IndexSet<_> = header.predecessors().into_iter().filter(closes).collect();
    latches.into_iter().map(|from| (from, header)).collect()
}

/// Where a block only tests a phi, leads each edge that brings a constant straight to its outcome.
/// clang leaves every scope that has a local variable through such a block.
pub fn thread_jumps(function: Function) {
    let mut forks = function.blocks();
    forks.retain(|&block| tested_phi(block).is_some());
    if forks.is_empty() {
        return;
    }
    let analyses = Analyses::of(function);
    forks.retain(|&block| back_edges(block, &analyses).is_empty());
    drop(analyses);
    let mut variables = Variables::new(function);
    forks
        .into_iter()
        .for_each(|fork| thread(fork, &mut variables));
    variables.promote();
}

/// The same for one block, which heads no loop.
pub fn thread_one(fork: Block) {
    let mut variables = Variables::new(fork.function());
    thread(fork, &mut variables);
    variables.promote();
}

fn tested_phi(block: Block<'_>) -> Option<Value<'_>> {
    let tested = block
        .start()
        .condition()
        .filter(|it| it.is(Opcode::Phi) && it.block() == block)?;
    tested
        .operands()
        .any(|it| it.as_unsigned().is_some())
        .then_some(tested)
}

fn thread<'m>(fork: Block<'m>, variables: &mut Variables<'m>) {
    let Some(tested) = tested_phi(fork) else {
        return;
    };
    let (branch, successors) = (fork.terminator(), fork.successors());
    let outcome = |constant: Value<'m>| match branch.opcode() {
        Some(Opcode::Switch) => branch
            .cases()
            .iter()
            .position(|&case| case == constant)
            .map_or(0, |at| at + 1),
        _ => usize::from(constant.is_zero()),
    };
    let known: IndexSet<_> = tested
        .incoming()
        .into_iter()
        .filter(|(it, _)| it.as_unsigned().is_some())
        .collect();
    let phis: Vec<_> = fork
        .phis()
        .into_iter()
        .map(|phi| (phi, variables.demote(phi)))
        .collect();
    for (constant, from) in known {
        let (shortcut, to) = (from.add_after(), successors[outcome(constant)]);
        let builder = Builder::at_end(shortcut).at(from.terminator().location());
        for &(phi, variable) in &phis {
            builder.store(incoming_from(phi, from), variable);
            phi.remove_incoming(from);
        }
        copy_incoming(to, fork, shortcut);
        for phi in to.phis() {
            // What `fork` computes by now are loads of the variables.
            let last = phi.operand_count() - 1;
            if phi.operand(last).is_instruction() && phi.operand(last).block() == fork {
                phi.set_operand(last, builder.copy(phi.operand(last)));
            }
        }
        builder.jump(to);
        for (slot, _) in from
            .successors()
            .into_iter()
            .enumerate()
            .filter(|&(_, it)| it == fork)
        {
            from.set_successor(slot, shortcut);
        }
    }
}

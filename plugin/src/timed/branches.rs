//! Trades branches for choices, and the reverse, where that shortens the slowest path of a gap.

use crate::bridge::ir::{Block, Builder, Opcode, Value};
use crate::machine::logic::{Literal, Logic, is_truth_value};
use crate::single_path::cfg::{copy_incoming, incoming_from};

/// A branch takes two or three cycles, so about as much may be added in its place.
const MOST_ADDED: usize = 2;

/// Runs both arms of the branch that ends `head`, if one is short and they decide little. That
/// leaves no padding of its own, and work that can move freely. Says whether it did.
pub fn flatten(head: Block) -> bool {
    let branch = head.terminator();
    let (Some(condition), [yes, no]) = (
        branch.condition().filter(|_| branch.is(Opcode::Br)),
        &head.successors()[..],
    ) else {
        return false;
    };
    // The block from which each way comes to the join, and the join.
    let [(yes, join), (no, other)] =
        [*yes, *no].map(
            |arm| match (&arm.predecessors()[..], &arm.successors()[..]) {
                ([_], &[join])
                    if arm.terminator().is(Opcode::Br)
                        && work(arm).iter().all(|it| it.is_speculatable()) =>
                {
                    (arm, join)
                }
                _ => (head, arm),
            },
        );
    if join != other || yes == no {
        return false;
    }
    let arms = [yes, no].map(|it| if it == head { Vec::new() } else { work(it) });
    let mut phis = join.phis();
    phis.retain(|&it| incoming_from(it, yes) != incoming_from(it, no));
    let module = head.function().module();
    let bytes: usize = phis.iter().map(|it| module.size_of(it.ty()) as usize).sum();
    let is_short = |arm: &Vec<Value>| arm.len() <= MOST_ADDED && arm.iter().all(|&it| is_quick(it));
    if bytes > 1 || !arms.iter().any(is_short) {
        return false;
    }
    for instruction in arms.concat() {
        instruction.move_before(branch);
        instruction.drop_assumptions();
    }
    for phi in phis {
        let choice = Builder::before(branch).select(
            condition,
            incoming_from(phi, yes),
            incoming_from(phi, no),
        );
        for (index, (_, from)) in phi.incoming().into_iter().enumerate() {
            if from == yes || from == no {
                phi.set_operand(index, choice);
            }
        }
    }
    branch.set_operand(0, module.boolean(true));
    true
}

fn work(block: Block<'_>) -> Vec<Value<'_>> {
    let mut all = block.instructions();
    all.pop();
    all
}

fn is_quick(instruction: Value) -> bool {
    use Opcode::*;
    matches!(
        instruction.opcode(),
        Some(Add | Sub | And | Or | Xor | ZExt | Trunc | ICmp)
    ) && instruction
        .operands()
        .all(|it| matches!(it.ty().bits(), Some(..=8)))
}

/// Branches on two comparisons in turn, which is faster than to keep the outcome of one.
pub fn separate(head: Block) {
    let branch = head.terminator();
    let Some(whole) = branch
        .condition()
        .filter(|&it| branch.is(Opcode::Br) && it.users().len() == 1)
    else {
        return;
    };
    let is_own = |it: &Literal| {
        let value = it.value;
        value.is(Opcode::ICmp)
            && !is_truth_value(value.operand(0))
            && value.block() == head
            && value.users() == [whole]
    };
    let (
        Some(Logic::Both {
            claims: [first, second],
            truth,
        }),
        &[yes, no],
    ) = (Logic::of(whole), &head.successors()[..])
    else {
        return;
    };
    if yes == no || ![first, second].iter().all(is_own) {
        return;
    }
    let (both, otherwise) = if truth { (yes, no) } else { (no, yes) };
    let rest = head.split_at(branch);
    second.value.move_before(branch);
    for (from, claim, onward) in [(head, first, rest), (rest, second, both)] {
        let old = from.terminator();
        let [yes, no] = if claim.truth {
            [onward, otherwise]
        } else {
            [otherwise, onward]
        };
        Builder::before(old).branch(claim.value, yes, no);
        old.erase();
    }
    copy_incoming(otherwise, rest, head);
    whole.erase();
}

//! Shapes of control flow that pay only where branches stay.

use crate::bridge::ir::{Block, Builder, Function, Opcode, Value};
use crate::machine::PADDED;
use crate::machine::regions::{Nesting, Note};
use crate::single_path::cfg::Blocks;
use crate::single_path::conditions::{logical_operands, test_first};
use crate::single_path::reshape;

/// Where the arms of a branch meet only to part again on the same condition, keeps them apart.
pub fn thread_repeated_tests(function: Function) {
    for block in function.blocks() {
        let Some(tested) = block
            .start()
            .condition()
            .filter(|_| block.start().is(Opcode::Br))
        else {
            continue;
        };
        let sources = block.predecessors();
        let known = sources.iter().map(|&from| outcome(tested, from, block));
        if let Some(known) = known
            .collect::<Option<Vec<bool>>>()
            .filter(|it| it.len() > 1)
        {
            let phi = Builder::before(block.start()).phi(tested.ty());
            for (from, holds) in sources.into_iter().zip(known) {
                phi.add_incoming(function.module().boolean(holds), from);
            }
            block.terminator().set_operand(0, phi);
        }
    }
    reshape::thread_jumps(function);
}

/// What `tested` is on an edge, if that edge or the only one to its start depends on it.
fn outcome<'m>(tested: Value<'m>, from: Block<'m>, to: Block<'m>) -> Option<bool> {
    let decided = |from: Block<'m>, to: Block<'m>| {
        let [yes, no] = from.successors()[..] else {
            return None;
        };
        let is_test =
            from.terminator().is(Opcode::Br) && from.terminator().condition() == Some(tested);
        (is_test && yes != no).then_some(yes == to)
    };
    decided(from, to).or_else(|| match from.predecessors()[..] {
        [before] if !tested.is_instruction() || tested.block() != from => decided(before, from),
        _ => None,
    })
}

/// Inside regions, makes two branches of one on `a && b`, which then needs no truth values.
pub fn split_conditions(function: Function) {
    let blocks = Blocks::of(function);
    let notes = |node| Vec::from_iter(blocks[node].instructions().into_iter().filter_map(Note::of));
    let nesting = Nesting::of(&blocks.graph(), false, notes).into_iter();
    let mut pending = Vec::from_iter(nesting.filter(|it| it.1.ends_inside).map(|it| blocks[it.0]));
    while let Some(block) = pending.pop() {
        let branch = block.terminator();
        let Some(condition) = branch.condition().filter(|_| branch.is(Opcode::Br)) else {
            continue;
        };
        let is_own = |it: Value| it.is_instruction() && it.users().len() == 1;
        let is_test = |&it: &Value<'_>| {
            let is_compound = [false, true]
                .into_iter()
                .any(|is_or| logical_operands(it, is_or).is_some());
            is_own(it) && it.block() == block && (it.is(Opcode::ICmp) || is_compound)
        };
        let parts = [false, true]
            .into_iter()
            .find_map(|is_or| Some((is_or, logical_operands(condition, is_or)?)));
        let Some((is_or, [first, second])) =
            parts.filter(|it| is_own(condition) && it.1.iter().any(is_test))
        else {
            continue;
        };
        if block.successors()[0] == block.successors()[1] {
            continue;
        }
        let is_second_movable = is_test(&second);
        test_first(block, is_or, first, &[second]);
        condition.erase();
        if is_second_movable {
            second.move_before(branch);
        }
        branch.set_flag_metadata(PADDED);
        block.terminator().set_flag_metadata(PADDED);
        pending.extend([block, branch.block()]);
    }
}

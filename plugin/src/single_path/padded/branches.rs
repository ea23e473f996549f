//! Shapes of control flow that pay only where branches stay.

use crate::bridge::ir::{Block, Builder, Function, Opcode, Value};
use crate::machine::PADDED;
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

/// Turns the selects that end a block of a region into a branch, if both sides have work of their
/// own. Only that of one side then runs.
pub fn unfold_selects<'m>(block: Block<'m>) {
    let mut selects = block.instructions();
    selects.pop();
    let Some(last) = selects.last().filter(|it| it.is(Opcode::Select)) else {
        return;
    };
    let condition = last.operand(0);
    let is_alike = |it: &Value| it.is(Opcode::Select) && it.operand(0) == condition;
    let first = selects.iter().rposition(|it| !is_alike(it));
    let selects = &selects[first.map_or(0, |it| it + 1)..];
    let work = |side: usize| {
        let is_own = |value: &Value<'m>| {
            value.is_instruction()
                && value.block() == block
                && !value.is(Opcode::Phi)
                && value.is_speculatable()
                && !value.may_read_memory()
                && value.users().len() == 1
        };
        Vec::from_iter(selects.iter().map(|it| it.operand(side)).filter(is_own))
    };
    let works = [work(1), work(2)];
    let is_chained = |it: &Value| it.operands().any(|operand| selects.contains(&operand));
    let is_gainful =
        selects.len() > 1 && condition.is(Opcode::ICmp) && works.iter().all(|it| !it.is_empty());
    if !is_gainful || selects.iter().any(is_chained) {
        return;
    }
    let join = block.split_at(selects[0]);
    let (jump, arms) = (block.terminator(), [block.add_after(), block.add_after()]);
    let builder = Builder::before(jump).at(selects[0].location());
    builder.branch(builder.freeze(condition), arms[0], arms[1]);
    jump.erase();
    block.terminator().set_flag_metadata(PADDED);
    for (arm, work) in arms.into_iter().zip(works) {
        Builder::at_end(arm).at(selects[0].location()).jump(join);
        work.into_iter()
            .for_each(|it| it.move_before(arm.terminator()));
    }
    for &select in selects {
        let phi = Builder::before(join.start()).phi(select.ty());
        phi.add_incoming(select.operand(1), arms[0]);
        phi.add_incoming(select.operand(2), arms[1]);
        select.replace_with(phi);
    }
}

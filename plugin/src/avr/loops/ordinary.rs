//! Strength reduction for code that is under no promise, in the place of LLVM's.

use super::exits::CountedExit;
use super::{Frame, Nest, find, pointers, remove_unused};
use crate::bridge::analysis::{Analyses, Scev};
use crate::bridge::ir::{Block, Function, Opcode, Value};

fn nest(function: Function<'_>) -> Option<Nest<'_>> {
    let (blocks, loops, frames) = find(function)?;
    Some(Nest {
        analyses: Analyses::of(function),
        blocks,
        loops,
        frames,
    })
}

/// Gives each loop one way in and one way back. Says whether there is a loop.
pub fn simplify(function: Function) -> bool {
    let has_loops = find(function).is_some();
    if has_loops {
        function.run_passes("loop-simplify");
    }
    has_loops
}

/// Addresses and products that grow evenly become variables of their loop.
pub fn step<'m>(function: Function<'m>) {
    let Some(nest) = nest(function) else {
        return;
    };
    let (module, instructions) = (function.module(), function.instructions());
    let is_computed = |address: Value<'m>| module.base_and_offset(address).0.is(Opcode::Gep);
    let users = instructions
        .iter()
        .filter(|it| it.address_operand().is_some() || it.callee().is_some());
    let uses = users.flat_map(|&user| (0..user.operand_count()).map(move |at| (user, at)));
    let uses = uses
        .filter(|&(user, at)| user.operand(at).is(Opcode::Gep) && is_computed(user.operand(at)));
    pointers::plan(&nest, uses)
        .into_iter()
        .for_each(|it| it.build(false));
    drop(nest);
    remove_unused(function);

    let products = Vec::from_iter(
        function
            .instructions()
            .into_iter()
            .filter(|it| it.is(Opcode::Mul)),
    );
    let Some(nest) = Some(function)
        .filter(|_| !products.is_empty())
        .and_then(self::nest)
    else {
        return;
    };
    let plans = products.into_iter().filter_map(|product| {
        let whole = nest.analyses.scev(product)?;
        let frame = nest
            .frames
            .get(&whole.recurrence_header()?)
            .filter(|it| nest.is_inside(it, product))?;
        let ([start, step], place) = (
            whole.operands()[..].try_into().ok()?,
            frame.entry.terminator(),
        );
        let step: Scev = step;
        step.leaf()?;
        Some((frame, product, start.expand(place)?, step.expand(place)?))
    });
    for (frame, product, first, step) in Vec::from_iter(plans) {
        product
            .replace_uses_with(frame.carry(first, |it| frame.late().binary(Opcode::Add, it, step)));
    }
}

/// Ends a loop on a counter that runs to zero, where the variable that it tested has no other use or is no byte.
pub fn count_down(function: Function) {
    let Some(nest) = nest(function) else {
        return;
    };
    let exits = nest.frames.values().filter_map(|frame| {
        let blocks = nest.loops[frame.id].nodes.iter().map(|&it| nest.blocks[it]);
        blocks
            .rev()
            .find_map(|block| plan_exit(&nest, frame, block))
    });
    Vec::from_iter(exits)
        .into_iter()
        .for_each(|it| it.build(false));
}

fn plan_exit<'a, 'm>(
    nest: &'a Nest<'m>,
    frame: &'a Frame<'m>,
    block: Block<'m>,
) -> Option<CountedExit<'a, 'm>> {
    let branch = Some(block.terminator()).filter(|it| it.is(Opcode::Br))?;
    let test = branch
        .condition()
        .filter(|it| it.is(Opcode::ICmp) && it.users().len() == 1)?;
    (nest.loops.innermost(nest.blocks.node(block)) == Some(frame.id)).then_some(())?;
    block
        .successors()
        .into_iter()
        .find(|&it| !nest.loops[frame.id].contains(nest.blocks.node(it)))?;
    let count = nest.analyses.exit_count(frame.header, block)?;
    let most = count.at_entry(frame.header).range()?.unsigned_max;
    let bits = [8, 16].into_iter().find(|bits| most < 1 << bits)?;

    let variables = frame
        .header
        .phis()
        .into_iter()
        .filter_map(|phi| Some([phi, frame.variable(phi)?.1]));
    let mut tested = variables.filter(|pair| test.operands().any(|it| pair.contains(&it)));
    let is_saving = tested.next().is_none_or(|pair| {
        let is_idle = pair
            .iter()
            .flat_map(|it| it.users())
            .all(|it| it == test || pair.contains(&it));
        is_idle && pair[1].is(Opcode::Add)
            || bits == 8 && pair[0].ty().bits().is_none_or(|it| it > 16)
    });
    is_saving.then(|| CountedExit::cheaply(nest, frame, block, count, bits))?
}

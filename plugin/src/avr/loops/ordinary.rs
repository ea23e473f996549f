//! Strength reduction for code that is under no promise, in the place of LLVM's.

use super::exits::CountedExit;
use super::{Frame, Nest, advance, find, pointers, remove_unused};
use crate::bridge::analysis::{Analyses, Scev};
use crate::bridge::ir::{Block, Builder, Function, Opcode, Predicate, Value};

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

/// ScalarEvolution may settle for less about an address before it has found that a byte index never wraps.
fn widen_indices(function: Function) {
    let Some(nest) = nest(function) else {
        return;
    };
    let is_index =
        |it: &Value| it.is(Opcode::ZExt) && it.users().iter().all(|user| user.is(Opcode::Gep));
    let plans = function
        .instructions()
        .into_iter()
        .filter(is_index)
        .filter_map(|index| {
            let narrow = nest
                .recurrence(index.operand(0), index)
                .filter(|it| it.whole.ty().bits() == Some(8))?;
            nest.recurrence(index, index).is_none().then_some(())?;
            let range = narrow.whole.range()?;
            let never_wraps =
                range.unsigned_max - range.unsigned_min + narrow.step.unsigned_abs() < 256;
            Some((
                index,
                never_wraps.then(|| narrow.first())??,
                narrow.frame,
                narrow.step,
            ))
        });
    for (index, first, frame, step) in Vec::from_iter(plans) {
        let first = frame.before().resize(first, index.ty());
        index.replace_uses_with(frame.carry(first, |it| advance(&frame.late(), it, step)));
    }
}

/// Addresses and products that grow evenly become variables of their loop.
pub fn step<'m>(function: Function<'m>) {
    widen_indices(function);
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
    for frame in nest.frames.values() {
        frame
            .latches
            .iter()
            .for_each(|&latch| _ = test_after_step(&nest, frame, latch));
    }
}

/// Tests the next value of a variable, so that the old one need not be kept.
fn test_after_step<'m>(nest: &Nest<'m>, frame: &Frame<'m>, latch: Block<'m>) -> Option<()> {
    let branch = Some(latch.terminator()).filter(|it| it.is(Opcode::Br))?;
    let test = branch.condition().filter(|it| it.users().len() == 1)?;
    let (predicate, old, limit) = (test.predicate()?, test.operand(0), test.operand(1));
    let (_, next) = frame
        .variable(old)
        .filter(|it| it.1.is(Opcode::Add) && it.1.operand(0) == old)?;
    let (step, number, bits) = (
        next.operand(1).as_signed()?,
        limit.as_signed()?,
        old.ty().bits()?,
    );
    let range = nest.analyses.scev(old)?.range()?;
    let stays_within = |values: [i128; 3], least: i128| {
        values
            .iter()
            .all(|it| (least..least + (1 << bits)).contains(&(it + step)))
    };
    let is_kept = match predicate {
        Predicate::Eq | Predicate::Ne => true,
        Predicate::Slt | Predicate::Sgt => stays_within(
            [range.signed_min.into(), range.signed_max.into(), number],
            -1 << (bits - 1),
        ),
        Predicate::Ult | Predicate::Ugt => stays_within(
            [
                range.unsigned_min.into(),
                range.unsigned_max.into(),
                limit.as_unsigned()? as i128,
            ],
            0,
        ),
        _ => false,
    };
    is_kept.then(|| {
        // It is now read where it may have been poison.
        next.drop_assumptions();
        let builder = Builder::before(branch);
        branch.set_operand(
            0,
            builder.compare(
                predicate,
                next,
                builder.binary(Opcode::Add, limit, next.operand(1)),
            ),
        );
    })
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

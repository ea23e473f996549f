//! Gives a copy of a secondary thread, and of its callees, the shape that is cut best.
//!
//! Each branch costs padding or a refund, and LLVM's back end makes one of every choice and variable
//! shift. So the thread gets the selection and the integer routines of single-path code, which are
//! quicker too. Floats keep the library's routines, which are quick on usual operands.

use indexmap::IndexMap;
use takt_flow::Loops;

use super::shape;
use super::threads::make_locals_static;
use crate::bridge::analysis::Analyses;
use crate::bridge::ir::{Function, TargetMachine};
use crate::error::Error;
use crate::facts::timed;
use crate::single_path::{self, cfg::Blocks, is_indirect_call};
use crate::target::Target;
use crate::{avr, machine};

/// With `takes_turns`, its loops must be its own, since only one thread may give way inside a call.
pub fn shape<'m>(
    function: Function<'m>,
    machine: TargetMachine<'m>,
    takes_turns: bool,
) -> Result<Function<'m>, Error<'m>> {
    /// In instructions. At -O0 even the parts of an `ATOMIC_BLOCK` are calls.
    const TINY: usize = 10;
    let copy = shape::copy(function);
    // Where a pointer leads shows only in the function that has it.
    let is_needed = |it: Function| {
        it.instructions().into_iter().any(is_indirect_call) || takes_turns && shape::has_loop(it)
    };
    let is_wanted = |callee: Function<'m>| {
        is_plain(&callee)
            && !shape::is_recursive(callee)
            && (callee.instructions().len() <= TINY
                || timed::with_callees([callee]).into_iter().any(is_needed))
    };
    shape::inline(copy, machine, || {
        copy.instructions()
            .into_iter()
            .filter(|it| it.callee().is_some_and(is_wanted))
            .collect()
    })?;
    shape::improve(copy, machine);
    make_locals_static(copy);
    Ok(copy)
}

/// A copy of a thread that has its [`shape`].
pub fn tuned<'m>(
    thread: Function<'m>,
    machine: TargetMachine<'m>,
) -> Result<Function<'m>, Error<'m>> {
    let (copy, target) = (shape::copy(thread), Target::of(thread, machine)?);
    let mut pending = with_own_callees(copy);
    while let Some(function) = pending.pop() {
        unroll_short_loops(function, machine);
        shape::improve(function, machine);
        avr::reshape(function);
        pending.extend(single_path::lower_integers(function, &target)?);
        single_path::simplify_predicates(function);
        machine::select_predicates(function, &target);
    }
    Ok(copy)
}

/// Each way out of a loop would wait for the slowest.
fn unroll_short_loops<'m>(function: Function<'m>, machine: TargetMachine<'m>) {
    /// In instructions, once it is unrolled.
    const LARGEST: usize = 80;
    machine.run_passes(function, shape::SIMPLIFY_LOOPS);
    let blocks = Blocks::of(function);
    let Ok(loops) = Loops::find(&blocks.graph()) else {
        return;
    };
    for each in loops.ids().map(|id| &loops[id]) {
        if let [only] = each.nodes[..] {
            Analyses::of(function)
                .unroll(blocks[only], LARGEST / blocks[only].instructions().len());
        }
    }
}

/// What has a promise of its own is final.
fn is_plain(function: &Function) -> bool {
    function.has_body()
        && !function.is_interposable()
        && !machine::is_linear(*function)
        && !function.has_attribute("naked")
}

/// Has the thread call copies, since ordinary code may call the same functions.
fn with_own_callees(thread: Function<'_>) -> Vec<Function<'_>> {
    let (mut copies, mut next) = (IndexMap::from([(thread, thread)]), 0);
    while let Some((_, &caller)) = copies.get_index(next) {
        for call in caller.instructions() {
            if let Some(callee) = call.callee().filter(is_plain) {
                call.set_called(
                    copies
                        .entry(callee)
                        .or_insert_with(|| shape::copy(callee))
                        .value(),
                );
            }
        }
        next += 1;
    }
    copies.into_values().collect()
}

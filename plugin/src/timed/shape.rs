//! Gives a copy of a timed function the shape in which it can be scheduled.
//!
//! What runs between two timed accesses must be in sight and must not loop. So callees are inlined
//! there, loops are unrolled, and arithmetic gets the routines of single-path code.

use takt_flow::Loops;
use takt_weave::Border;

use super::accesses;
use super::regions::Regions;
use crate::bridge::analysis::Analyses;
use crate::bridge::ir::{Block, Builder, Function, Opcode, TargetMachine, Value};
use crate::error::Error;
use crate::facts::{self, timed};
use crate::single_path::cfg::Blocks;
use crate::target::Target;
use crate::{machine, single_path};

/// Each starts by merging the blocks that [`Regions`] split, or work would sink from gap to gap.
const SIMPLIFY: &str = "simplifycfg,lower-expect,sroa<modify-cfg>,early-cse<memssa>,instcombine<no-verify-fixpoint>,simplifycfg";
const IMPROVE: &str = "simplifycfg,lower-constant-intrinsics,sroa<modify-cfg>,early-cse<memssa>,jump-threading,correlated-propagation,simplifycfg,\
    instcombine<no-verify-fixpoint>,loop-mssa(loop-rotate,licm),instcombine<no-verify-fixpoint>,loop(loop-deletion),\
    gvn,sccp,bdce,dse,adce,instcombine<no-verify-fixpoint>,simplifycfg";

/// In instructions. No function that large fits the flash of most devices.
const LARGEST: usize = 20_000;
/// A loop is unrolled only into this many.
const LARGEST_UNROLLED: usize = 4_000;

/// An internal copy that is optimised whatever the level, and states nothing for other analyses.
pub fn copy(function: Function<'_>) -> Function<'_> {
    let copy = function.copy(&format!("{}.timed", facts::symbol_of(function)), &[]);
    ["optnone", "noinline", "minsize"]
        .into_iter()
        .for_each(|it| copy.remove_attribute(it));
    copy.set_string_attribute("no-jump-tables", "true");
    machine::withdraw(copy);
    facts::forget_deadline(copy);
    facts::forget_flow(copy);
    timed::forget(copy);
    crate::avr::optimiser::preparation::withdraw(copy);
    copy
}

pub fn is_recursive(function: Function) -> bool {
    let callees = function
        .instructions()
        .into_iter()
        .filter_map(Value::callee);
    timed::with_callees(callees.filter(|it| it.has_body())).contains(&function)
}

pub fn has_loop(function: Function) -> bool {
    let graph = Blocks::of(function).graph();
    !graph.cycles_among(graph.nodes()).is_empty()
}

/// Inlines the calls that `choose` gives, until it gives none that has a body.
pub fn inline<'m>(
    function: Function<'m>,
    machine: TargetMachine<'m>,
    choose: impl Fn() -> Vec<Value<'m>>,
) -> Result<(), Error<'m>> {
    loop {
        machine.run_passes(function, SIMPLIFY);
        single_path::resolve_calls(function);
        let mut has_changed = false;
        for call in choose() {
            let Some(callee) = call
                .callee()
                .filter(|it| it.has_body() && !it.is_interposable())
            else {
                continue;
            };
            let name = callee.demangled_name();
            if is_recursive(callee) {
                return Err(Error::at(
                    call,
                    format!("`{name}` is recursive, so its time is not fixed; write it as a loop"),
                ));
            }
            if function.instructions().len() > LARGEST {
                let message = format!(
                    "with its callees, this timed code has over {LARGEST} instructions; move work out of it"
                );
                return Err(Error::at(call, message));
            }
            // A call that is left is an error only where its time counts.
            has_changed |= call.called_type() == callee.ty() && call.inline().is_ok();
        }
        if !has_changed {
            let is_fact = |it: &Value| facts::is_loop_marker(*it) || facts::event(*it).is_some();
            function
                .instructions()
                .into_iter()
                .filter(is_fact)
                .for_each(Value::erase);
            return Ok(());
        }
    }
}

/// Up to where the levels of unrolling differ.
pub fn prepare<'m>(
    function: Function<'m>,
    machine: TargetMachine<'m>,
    inlines_all: bool,
) -> Result<(), Error<'m>> {
    let holders = timed::holders(function.module(), |_| true);
    inline(function, machine, || {
        let wanted = |it: &Value| {
            it.callee()
                .is_some_and(|callee| inlines_all || holders.contains(&callee))
        };
        function
            .instructions()
            .into_iter()
            .filter(wanted)
            .chain(accesses::calls_in_statements(function))
            .collect::<indexmap::IndexSet<_>>()
            .into_iter()
            .collect()
    })?;
    if let Some(call) = function
        .instructions()
        .into_iter()
        .find(|it| it.callee().is_some_and(timed::is_timed))
    {
        let message = "this timed function has no body here, so the gaps around its call cannot be kept; define it in this file, or build with -flto";
        return Err(Error::at(call, message));
    }
    accesses::identify(function)?;
    inline(function, machine, || {
        Regions::of(function)
            .blocks_in_gaps()
            .into_iter()
            .flat_map(Block::instructions)
            .collect()
    })?;
    single_path::expand_memory(function, &Target::of(function, machine)?);
    accesses::carry_fractions(function)?;
    improve(function, machine);
    while unroll(function, machine, Unrolled::InGaps) {}
    peel_skippable(function, machine);
    Ok(())
}

pub fn improve<'m>(function: Function<'m>, machine: TargetMachine<'m>) {
    machine.run_passes(function, IMPROVE);
}

#[derive(Clone, Copy)]
pub enum Unrolled {
    WithAccesses,
    InGaps,
    All,
}

pub const SIMPLIFY_LOOPS: &str = "unreachableblockelim,loop-simplify,lcssa";

/// If an inner loop seems able to end before its first access, the loop around it seems to lie in a
/// gap. A copy of the first iteration shows whether it can.
fn peel_skippable<'m>(function: Function<'m>, machine: TargetMachine<'m>) {
    machine.run_passes(function, SIMPLIFY_LOOPS);
    let Regions {
        blocks,
        graph,
        gaps,
    } = Regions::of(function);
    let untimed = graph
        .cycles_among(
            graph
                .nodes()
                .filter(|&it| gaps.contains(it) && gaps.border(it) == Border::None),
        )
        .concat();
    for each in Loops::find(&graph)
        .iter()
        .flat_map(|loops| loops.ids().rev().map(|it| &loops[it]))
    {
        let has_access = each
            .nodes
            .iter()
            .any(|&it| gaps.border(it) == Border::Access);
        if has_access && each.parent.is_some() && untimed.contains(&each.header) {
            Analyses::of(function).peel(blocks[each.header]);
        }
    }
    improve(function, machine);
}

/// Unrolls the innermost loops of a kind. Says whether there was one.
pub fn unroll<'m>(function: Function<'m>, machine: TargetMachine<'m>, kind: Unrolled) -> bool {
    machine.run_passes(function, SIMPLIFY_LOOPS);
    let Regions {
        blocks,
        graph,
        gaps,
    } = Regions::of(function);
    let Ok(loops) = Loops::find(&graph) else {
        return false;
    };
    let mut has_changed = false;
    let innermost = loops
        .ids()
        .filter(|&id| loops.ids().all(|it| loops[it].parent != Some(id)));
    let mut size = function.instructions().len();
    for each in innermost.map(|id| &loops[id]) {
        let is_wanted = match kind {
            Unrolled::All => true,
            Unrolled::WithAccesses => each
                .nodes
                .iter()
                .any(|&it| gaps.border(it) == Border::Access),
            Unrolled::InGaps => each
                .nodes
                .iter()
                .all(|&it| gaps.contains(it) && gaps.border(it) == Border::None),
        };
        let body: usize = each
            .nodes
            .iter()
            .map(|&it| blocks[it].instructions().len())
            .sum();
        if is_wanted
            && size < LARGEST
            && Analyses::of(function).unroll(blocks[each.header], LARGEST_UNROLLED / body)
        {
            (has_changed, size) = (true, function.instructions().len());
        }
    }
    improve(function, machine);
    has_changed
}

/// The libraries' arithmetic has loops that its operands end, as a shift by a variable has.
pub fn fix_arithmetic<'m>(function: Function<'m>, target: &Target<'m>) -> Result<(), Error<'m>> {
    let mut pending = vec![(function, Regions::of(function).blocks_in_gaps())];
    while let Some((function, blocks)) = pending.pop() {
        blocks
            .iter()
            .flat_map(|it| it.instructions())
            .for_each(expose_product);
        let routines = single_path::lower_blocks(function, target, blocks, |_, _| Ok(()))?;
        for &routine in &routines {
            improve(routine, target.machine);
            while unroll(routine, target.machine, Unrolled::All) {}
        }
        machine::select_predicates(function, target);
        pending.extend(routines.into_iter().map(|it| (it, it.blocks())));
    }
    Ok(())
}

/// The back end would scale this index by a call of the library.
fn expose_product(address: Value) {
    let Some(stride) = address.element_stride().filter(|it| !it.is_power_of_two()) else {
        return;
    };
    let (builder, index) = (Builder::before(address), address.operand(1));
    if index.ty() == builder.module().address_int() {
        let scaled =
            |opcode, by: u64| builder.binary(opcode, index, index.ty().constant(by.into()));
        // Unlike a product, a sum can be spread over short gaps.
        let bytes = match stride {
            3 | 5 => builder.binary(Opcode::Add, scaled(Opcode::Shl, stride / 2), index),
            _ => scaled(Opcode::Mul, stride),
        };
        address.replace_with(builder.offset(address.operand(0), bytes));
    }
}

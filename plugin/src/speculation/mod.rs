//! Gives loops a speculative version, and a dispatch to the runtime.
//!
//! The loop itself stays as it is, behind a gate, so that LLVM goes on to treat it as it would have. Each
//! other version is a function that runs a given number of iterations:
//!
//! | Version | Runs | Differs from the loop in that it |
//! |---|---|---|
//! | plain | Sequential stretches | |
//! | leading | The lead's blocks | Notes what it writes, and ends the phase before an effect |
//! | fast | Helpers' blocks | Buffers writes, each in the cheapest way |
//! | careful | Those, once groups have overlapped | Buffers all in one way, and can log any load |
//!
//! A block that the runtime accepts has read exactly what the sequential program would have. Up to its first
//! stale read a block *is* that program, so the evidence of that read is sound. After it anything may happen,
//! so a helper's code assumes nothing, and stores only to memory of its own.

mod ahead;
mod body;
mod calls;
mod candidate;
mod carried;
mod closure;
mod clusters;
mod dispatch;
mod emit;
mod groups;
mod hulls;
mod leading;
mod locals;
mod nest;
mod objects;
mod prospect;
mod reach;
mod state;
mod tape;
mod values;
mod walks;

use crate::bridge::analysis::Analyses;
use crate::bridge::ir::{Function, Module};
use crate::bridge::passes::Context;
use crate::error::Error;
use crate::facts::candidacy::{EXCLUDED, REQUESTED};
use crate::options;
use calls::Callees;
use candidate::{Candidate, Refusal};
use closure::Closure;
use dispatch::Parts;
pub use dispatch::remove as remove_dispatches;
use groups::Plan;
use nest::Loop;
use values::Layout;

/// On a function that has been through this pass, or that it made. ThinLTO would run it again.
const DONE: &str = "takt-speculated";

const CANONICAL_LOOPS: &str = "loop-simplify,lcssa";

pub fn run<'m>(module: Module<'m>, _: Context<'m>) -> Result<(), Error<'m>> {
    let functions: Vec<_> = module
        .functions()
        .into_iter()
        .filter(|&it| is_wanted(it))
        .collect();
    if functions.is_empty() {
        return Ok(());
    }
    let mut callees = Callees::of(module);
    let mut found = Vec::from_iter(functions.iter().flat_map(|&it| find(it, &mut callees)));
    prospect::keep_affordable(module, &mut found);
    for candidates in found.chunk_by_mut(|one, other| one.function() == other.function()) {
        let analyses = Analyses::of(candidates[0].function());
        candidates
            .iter_mut()
            .for_each(|it| it.count_trips(&analyses));
    }
    found.retain_mut(|it| {
        it.take_in_counters(&mut callees)
            .map_err(|refusal| refusal.remark(&it.nest))
            .is_ok()
    });
    candidate::take_in_landing_pads(&mut found);
    // Loops and callees are copied before any of them has a dispatch in it.
    let mut regions = Vec::new();
    for mut candidate in found {
        candidate.find_boundary();
        match build(&candidate, &mut callees) {
            Ok(parts) => regions.push((candidate, parts)),
            Err(refusal) => refusal.remark(&candidate.nest),
        }
    }
    while let Some((candidate, parts)) = regions.pop() {
        let added = dispatch::insert(&candidate, &parts);
        let same_function = regions
            .iter_mut()
            .rev()
            .take_while(|it| it.0.function() == candidate.function());
        same_function.for_each(|(outer, _)| outer.adopt(&candidate, &added));
        candidate.nest.remark(false, &parts.description);
    }
    functions
        .iter()
        .for_each(|it| it.set_string_attribute(DONE, ""));
    Ok(())
}

fn is_wanted(function: Function) -> bool {
    let is_requested = || {
        function
            .blocks()
            .iter()
            .any(|it| it.terminator().has_loop_property(REQUESTED))
    };
    function.is_defined_here()
        && !crate::single_path::shield::is_template(function)
        && function.string_attribute(DONE).is_none()
        && (options::speculate() || is_requested())
}

/// Outer loops come before those inside them.
fn find<'m>(function: Function<'m>, callees: &mut Callees<'m>) -> Vec<Candidate<'m>> {
    if !nest::has_cycle(function) {
        return Vec::new();
    }
    let obstacle = candidate::obstacle(function);
    if obstacle.is_none() {
        function.run_passes(CANONICAL_LOOPS);
    }
    let analyses = Analyses::of(function);
    let mut loops = Loop::all(function, &analyses);
    loops.retain(|it| options::speculate() || it.has_property(REQUESTED));
    let consider = |nest: Loop<'m>| {
        let refused = nest.clone();
        let candidate = obstacle
            .clone()
            .map_or_else(|| Candidate::new(nest, &analyses, callees), Err);
        candidate.map_err(|it| it.remark(&refused)).ok()
    };
    loops.into_iter().filter_map(consider).collect()
}

fn build<'m>(
    candidate: &Candidate<'m>,
    callees: &mut Callees<'m>,
) -> Result<Parts<'m>, Refusal<'m>> {
    let closure = Closure::of(candidate, callees);
    let planned =
        Plan::of(&closure, candidate).and_then(|plan| Ok((plan, Layout::of(candidate, &closure)?)));
    let parts = planned.map(|(plan, layout)| {
        let leading = leading::build(&closure, &plan, &layout);
        let fast = plan
            .allows_fast
            .then(|| ahead::build_fast(&closure, &plan, &layout))
            .flatten();
        let careful = (fast.is_none() || plan.may_overlap())
            .then(|| ahead::build_careful(&closure, &plan, &layout, fast.is_some()));
        let stripes = leading::find_stripes(candidate, &closure, &plan, &layout);
        Parts {
            description: plan.describe(candidate, fast.as_ref(), stripes.is_some()),
            scout: state::scout(candidate, &layout),
            merge: state::merge(candidate, &layout),
            trace: state::trace(candidate, &layout, &plan),
            sets: plan.sets(),
            listed: fast
                .as_ref()
                .map_or(0, |it| plan.listed & !(it.unlisted | leading.unlisted)),
            is_plain_enough: leading.is_as_fast && !closure.has_callees,
            leading: leading.function,
            fast,
            careful,
            stripes,
            layout,
        }
    });
    closure.erase();
    parts
}

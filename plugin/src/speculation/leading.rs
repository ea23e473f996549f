//! The version that the lead runs, and the test on entry that lets helpers run it too.

use std::mem::offset_of;

use takt_region::{Hull, MOST_STRIPES, Stripe};

use super::calls::Kind;
use super::candidate::Candidate;
use super::carried::may_trap;
use super::closure::{self, Closure};
use super::clusters::{Cluster, Fit, Sweeper};
use super::emit::{self, Words};
use super::groups::{Access, Plan, Strategy};
use super::hulls::Hulls;
use super::nest::Loop;
use super::tape;
use super::values::{Layout, Saved};
use crate::bridge::ir::{Function, Opcode, Value};

pub struct Leading<'m> {
    pub function: Function<'m>,
    /// It adds nothing to an iteration.
    pub is_as_fast: bool,
    pub unlisted: u64,
}

pub fn build<'m>(closure: &Closure<'m>, plan: &Plan<'m>, layout: &Layout<'m>) -> Leading<'m> {
    let (copy, module) = (closure.duplicate("leading"), closure.body().module());
    let pause = emit::runtime(module, "takt_pause", module.void(), &[]);
    for block in closure
        .functions
        .iter()
        .flat_map(|it| it.blocks())
        .filter(|it| !plan.passable.contains(it))
    {
        // A callee that throws has ended the phase itself.
        let is_first = block == block.function().entry()
            || block
                .predecessors()
                .iter()
                .any(|it| plan.passable.contains(it));
        if is_first
            && !matches!(
                block.start().opcode(),
                Some(Opcode::LandingPad | Opcode::Unreachable)
            )
        {
            emit::before(copy.of(block.start())).call(pause, &[]);
        }
    }
    let watched = plan
        .accesses
        .iter()
        .filter(|it| it.is_write && it.group().is_some_and(|it| plan.is_watched(it)));
    let watched = Vec::from_iter(watched.map(|it| Access {
        instruction: copy.of(it.instruction),
        ..*it
    }));
    let (mut is_as_fast, mut unlisted) = (plan.listed == 0, 0);
    for &function in &copy.functions {
        tape::drop_notes(function);
        let own = watched.iter().filter(|it| it.function() == function);
        let (stores, calls): (Vec<Access>, Vec<_>) = own.partition(|it| it.size().is_some());
        let (mut hulls, group) = (Hulls::new(function), |it: &Access| {
            it.group().expect("it is watched")
        });
        for cluster in Sweeper::of(function).clusters(&stores, |_| Fit::Hull) {
            is_as_fast &= cluster.swept.is_some();
            hulls.add_cluster(group(&cluster.first()), &cluster);
        }
        calls.iter().for_each(|it| hulls.add_call(group(it), it));
        unlisted |= hulls.list(plan.listed, "takt_list_write");
        hulls.finish();
    }
    tape::restore_stores(copy.functions[0]);
    Leading {
        function: layout.wrap(copy.functions[0], "leading", Saved::All),
        is_as_fast,
        unlisted,
    }
}

/// The function that lists the stripes, and their number, if only they can keep the iterations from being
/// independent or make one fault.
pub fn find_stripes<'m>(
    candidate: &Candidate<'m>,
    closure: &Closure<'m>,
    plan: &Plan<'m>,
    layout: &Layout<'m>,
) -> Option<(Function<'m>, usize)> {
    let cannot_fail = |it: Value<'m>| match closure.kind(it) {
        Kind::Access => it.called().is_none(),
        Kind::Harmless if it.called().is_some() => it.intrinsic().is_some(),
        Kind::Harmless => !may_trap(it),
        other => other == Kind::Hint,
    };
    let is_regular = candidate.trips.is_some()
        && candidate.nest.exits().count() == 1
        && candidate.carried.is_certain()
        && closure.body().instructions().into_iter().all(cannot_fail);
    is_regular.then_some(())?;
    let copy = closure.duplicate("stripes");
    let shared = plan
        .accesses
        .iter()
        .filter(|it| it.strategy != Strategy::Local);
    let accesses = Vec::from_iter(shared.map(|it| Access {
        instruction: copy.of(it.instruction),
        ..*it
    }));
    let function = copy.functions[0];
    let Some((place, count)) = list_stripes(function, &accesses) else {
        copy.erase();
        return None;
    };
    place.end_block_here();
    let block = function
        .blocks()
        .into_iter()
        .find(|it| it.terminator().is(Opcode::Unreachable))?;
    block.terminator().erase();
    emit::at_end(block).ret(Some(function.ty().result().poison()));
    function.remove_unreachable_blocks();
    Some((layout.wrap(function, "stripes", Saved::Nothing), count))
}

/// Writes them to where the context points, ahead of the loop. Returns that place.
fn list_stripes<'m>(function: Function<'m>, accesses: &[Access<'m>]) -> Option<(Value<'m>, usize)> {
    let sweeper = Sweeper::of(function);
    let [outer] = Vec::from_iter(sweeper.loops().filter(|it| it.depth == 1))[..] else {
        return None;
    };
    // The program's signals wait for the iterations that are under way.
    sweeper
        .loops()
        .all(|it| sweeper.repeats(it).is_some())
        .then_some(())?;
    let place = outer
        .preheader()
        .filter(|&it| it == function.entry())?
        .terminator();
    let clusters = sweeper.gather(accesses);
    (clusters.len() <= MOST_STRIPES).then_some(())?;
    for (index, cluster) in clusters.iter().enumerate() {
        let is_written = cluster.members.iter().any(|it| it.0.is_write);
        let [low, high, step] = stripe(&sweeper, outer, cluster, is_written, place)?;
        let builder = emit::before(place);
        let fields = [
            (offset_of!(Stripe, first) + offset_of!(Hull, low), low),
            (offset_of!(Stripe, first) + offset_of!(Hull, high), high),
            (offset_of!(Stripe, step), step),
            (
                offset_of!(Stripe, is_written),
                builder.word(is_written.into()),
            ),
        ];
        for (field, value) in fields {
            builder.set(
                closure::context(function),
                index * size_of::<Stripe>() + field,
                builder.freeze(value),
            );
        }
    }
    Some((place, clusters.len()))
}

/// The two ends of what the first iteration touches, and the step.
fn stripe<'m>(
    sweeper: &Sweeper<'m>,
    outer: &Loop<'m>,
    cluster: &Cluster<'m>,
    is_write: bool,
    place: Value<'m>,
) -> Option<[Value<'m>; 3]> {
    /// A table whose index is known only by its type or a mask.
    const LARGEST_TABLE: i64 = 1 << 20;
    let (access, builder) = (
        Access {
            is_write,
            ..cluster.first()
        },
        emit::before(place),
    );
    let block = access.instruction.block();
    (outer.blocks.contains(&block) || block == place.block() && !is_write).then_some(())?;
    let sweep = sweeper.sweep(access, 0, Fit::Bound, Some(outer.header))?;
    let is_steady = sweep
        .steps
        .iter()
        .flatten()
        .all(|it| it.is_invariant(outer.header));
    let is_out = sweeper
        .analyses
        .headers_around(sweep.block)
        .all(|it| it == outer.header);
    let is_sure = !is_write
        || sweep.block != block
        || sweeper.analyses.block_dominates(block, outer.latch()?);
    (is_steady && is_sure).then_some(())?;
    let (start, step, [low, high]) = match sweep.start.operands()[..] {
        _ if is_out && !is_write && sweep.start.is_invariant(outer.header) => {
            (sweep.start, builder.word(0), [0, 0])
        }
        [start, step] if is_out && sweep.start.recurrence_header() == Some(outer.header) => {
            (start, step.expand(place)?, [0, 0])
        }
        _ => {
            let table = sweeper.table(sweep.start, LARGEST_TABLE);
            let (array, offsets) =
                table.filter(|it| !is_write && it.0.is_invariant(outer.header))?;
            (array, builder.word(0), offsets)
        }
    };
    let swept = sweep.expand_from(start, place, [low + cluster.low, high + cluster.high])?;
    Some([swept.low, swept.high, step])
}

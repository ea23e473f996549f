//! Makes a loop carry what it would otherwise compute again in each iteration.
//!
//! AVR has no indexed addressing and shifts by one place at a time, while stepping a pointer is
//! free. LLVM's own strength reduction seldom applies: it cannot see the trip count, and so must
//! expect a byte index to wrap, and it does not look into the choice between an address and the sink.
//!
//! All is planned before anything is changed. What becomes needless is left for later to remove.

mod exhaustion;
mod exits;
mod numbers;
pub mod ordinary;
mod pointers;
mod results;

use indexmap::IndexMap;
use takt_flow::{LoopId, Loops};

use super::bytes::advance;
use super::selection::remove_unused;
use super::sink::Redirection;
use crate::bridge::analysis::{Analyses, Scev};
use crate::bridge::ir::{Block, Builder, Function, Opcode, Value};
use crate::machine::logic::Literal;
use crate::machine::regions::Note;
use crate::single_path::cfg::{Blocks, incoming_from};

pub fn improve(function: Function) {
    let Some((blocks, loops, frames)) = find(function) else {
        return;
    };
    frames.values().for_each(exhaustion::drop_needless_guards);

    let barriers = bypass_barriers(function);
    numbers::note_no_wrap(function, frames.values());
    let nest = Nest {
        analyses: Analyses::of(function),
        blocks,
        loops,
        frames,
    };
    let instructions = function.instructions();
    let addresses = instructions.iter().filter_map(|&user| {
        let chosen = || Some(Redirection::of(user)?.operand);
        Some((user, user.address_operand().or_else(chosen)?))
    });
    let streams = pointers::plan(&nest, addresses);
    let numbers: Vec<_> = instructions
        .iter()
        .filter_map(|&it| numbers::plan(&nest, it))
        .collect();
    let turns = instructions
        .iter()
        .filter(|&&it| matches!(Note::of(it), Some(Note::Turn(_))));
    let padded = turns.filter_map(|it| nest.loops.innermost(nest.blocks.node(it.block())));
    let padded = Vec::from_iter(
        padded.filter_map(|id| nest.frames.get(&nest.blocks[nest.loops[id].header])),
    );
    let counts = Vec::from_iter(barriers.iter().map(|(step, _)| step.block()));
    let exits = padded.iter().flat_map(|&frame| {
        let nodes = nest.loops[frame.id].nodes.iter();
        let blocks = nodes.map(|&node| nest.blocks[node]);
        blocks
            .filter(|it| !counts.contains(it))
            .filter_map(|it| exits::plan(&nest, frame, it))
    });
    let exits = Vec::from_iter(exits);
    barriers
        .into_iter()
        .for_each(|(user, barrier)| user.set_operand(0, barrier));
    streams.into_iter().for_each(|it| it.build(true));
    numbers.into_iter().for_each(numbers::Number::build);
    exits.into_iter().for_each(|it| it.build(true));

    let headers = Vec::from_iter(padded.iter().map(|it| it.header));
    drop(nest);
    let mut origins = 0;
    for header in headers.into_iter().rev() {
        remove_unused(function);
        if let Some((blocks, loops, frames)) = find(function)
            && let Some(frame) = frames.get(&header)
        {
            let inside = Vec::from_iter(loops[frame.id].nodes.iter().map(|&it| blocks[it]));
            results::derive_at_exits(frame, &inside, &mut origins);
        }
    }
}

/// The loops, if there are any, with the frames by header.
fn find(function: Function<'_>) -> Option<(Blocks<'_>, Loops, IndexMap<Block<'_>, Frame<'_>>)> {
    let blocks = Blocks::of(function);
    let graph = blocks.graph();
    let loops = Loops::find(&graph)
        .ok()
        .filter(|loops| loops.ids().next().is_some())?;
    let frames = loops.ids().filter_map(|id| {
        let (entries, back_edges) = loops[id].entries_and_back_edges(&graph);
        let [entry] = entries[..] else { return None };
        let latches = back_edges.iter().map(|edge| blocks[edge.from]).collect();
        let header = blocks[loops[id].header];
        Some((
            header,
            Frame {
                id,
                header,
                entry: blocks[entry.from],
                latches,
            },
        ))
    });
    let frames = frames.collect();
    Some((blocks, loops, frames))
}

fn is_barrier(call: Value) -> bool {
    let assembly = call.called().and_then(Value::as_assembly);
    assembly.is_some_and(|(text, constraints)| text.is_empty() && constraints == "=r,0")
}

/// Shows the loop counters to ScalarEvolution. Gives each decrement with the operand that it had.
fn bypass_barriers(function: Function<'_>) -> Vec<(Value<'_>, Value<'_>)> {
    let steps = function
        .instructions()
        .into_iter()
        .filter(|it| it.is(Opcode::Add) && is_barrier(it.operand(0)));
    let barriers: Vec<_> = steps.map(|step| (step, step.operand(0))).collect();
    for &(step, barrier) in &barriers {
        step.set_operand(0, barrier.operand(0));
    }
    barriers
}

/// A loop with one way in.
struct Frame<'m> {
    id: LoopId,
    header: Block<'m>,
    entry: Block<'m>,
    latches: Vec<Block<'m>>,
}

impl<'m> Frame<'m> {
    fn before(&self) -> Builder<'m> {
        Builder::before(self.entry.terminator())
    }

    /// Builds where every iteration passes, as late as is easily found.
    fn late(&self) -> Builder<'m> {
        Builder::before(match self.latches[..] {
            [only] => only.terminator(),
            _ => self.header.terminator(),
        })
    }

    /// The first value of a variable of this loop, and what it has in the next iteration.
    fn variable(&self, phi: Value<'m>) -> Option<(Value<'m>, Value<'m>)> {
        (phi.is(Opcode::Phi) && phi.block() == self.header).then_some(())?;
        let next = incoming_from(phi, self.latches[0]);
        let is_the_same = self
            .latches
            .iter()
            .all(|&latch| incoming_from(phi, latch) == next);
        is_the_same.then(|| (incoming_from(phi, self.entry), next))
    }

    /// Adds a variable. `step` is given its value in one iteration, and makes that for the next.
    fn carry(&self, first: Value<'m>, step: impl FnOnce(Value<'m>) -> Value<'m>) -> Value<'m> {
        let phi = Builder::before(self.header.start()).phi(first.ty());
        let next = step(phi);
        for from in self.header.predecessors() {
            phi.add_incoming(if from == self.entry { first } else { next }, from);
        }
        phi
    }
}

struct Nest<'m> {
    analyses: Analyses<'m>,
    blocks: Blocks<'m>,
    loops: Loops,
    /// By header.
    frames: IndexMap<Block<'m>, Frame<'m>>,
}

/// A value that grows by `step` in each iteration.
struct Recurrence<'a, 'm> {
    frame: &'a Frame<'m>,
    whole: Scev<'a, 'm>,
    start: Scev<'a, 'm>,
    step: i64,
}

impl<'m> Recurrence<'_, 'm> {
    /// Computes its first value before the loop.
    fn first(&self) -> Option<Value<'m>> {
        self.start.expand(self.frame.entry.terminator())
    }
}

impl<'m> Nest<'m> {
    fn is_inside(&self, frame: &Frame<'m>, value: Value<'m>) -> bool {
        self.blocks
            .node_of(value)
            .is_some_and(|node| self.loops[frame.id].contains(node))
    }

    /// Only of a loop that `user` is in.
    fn recurrence(&self, value: Value<'m>, user: Value<'m>) -> Option<Recurrence<'_, 'm>> {
        let whole = self.analyses.scev(value)?;
        let frame = self
            .frames
            .get(&whole.recurrence_header()?)
            .filter(|frame| self.is_inside(frame, user))?;
        let [start, step] = whole.operands()[..] else {
            return None;
        };
        Some(Recurrence {
            frame,
            whole,
            start,
            step: step.leaf()?.as_signed()?.try_into().ok()?,
        })
    }

    /// Whether a claim that fails in one iteration fails in all that follow.
    fn fails_for_good(&self, frame: &Frame<'m>, claim: Literal<'m>) -> bool {
        let follows_from_last = |premise: Literal<'m>| {
            frame.variable(premise.value).is_some_and(|(_, next)| {
                Literal::new(next, premise.truth)
                    .premises()
                    .contains(&claim)
            })
        };
        !self.is_inside(frame, claim.value) || claim.premises().into_iter().any(follows_from_last)
    }
}

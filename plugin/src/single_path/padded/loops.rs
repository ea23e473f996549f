//! Loops inside regions, which keep their exits.
//!
//! The back end makes all iterations equally long. A loop that input ends early goes on to a
//! *countdown*, which finishes its counter and takes as long for each step as an iteration would.
//! So the slowest run pays for nothing but the counter. Inner loops are a part of an iteration, so
//! one countdown stands for all that is left of a nest.
//!
//! The counter of a stated bound is not even tested: the loop's own exits end it, and a mark tells the
//! verifier of the bound. [`crate::avr`] then mostly finds another variable that does the counting.
//!
//! A *triangular* loop, whose count follows the loop around it, has no constant time. It is a region
//! by itself, and its countdown finishes that count, so the nest takes the sum of the counts.

use std::collections::HashSet;

use indexmap::{IndexMap, IndexSet};
use takt_flow::{LoopId, Node};
use takt_record::Mark;

use crate::bridge::ir::{Block, Builder, Opcode, Predicate, Value};
use crate::facts;
use crate::machine::regions::Note;
use crate::machine::{PADDED, marks};
use crate::single_path::bounds::{Bounds, Counter, overrun_after};
use crate::single_path::cfg::{funnel, incoming_from};
use crate::single_path::normal_form::Body;
use crate::single_path::reshape;
use crate::single_path::secrecy::Secrecy;

/// Where an exit lies in the iteration, relative to the test of the counter.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Exit {
    Before,
    At,
    After,
}

pub struct KeptLoop<'m> {
    counter: Counter<'m>,
    pub blocks: Vec<Block<'m>>,
    latch: Block<'m>,
    /// Whether nothing but steps of variables follows the counter in an iteration.
    counts_last: bool,
    exit: Block<'m>,
    /// By the block that each leaves from.
    exits: IndexMap<Block<'m>, Exit>,
}

impl<'m> KeptLoop<'m> {
    /// `None` unless single-path code would run the loop to the end of one counter.
    pub fn of(
        id: LoopId,
        body: &Body<'m>,
        secrecy: &Secrecy<'m>,
        bounds: &Bounds<'m>,
    ) -> Option<Self> {
        let (shape, blocks, frame) = (&body.shape, &body.blocks, body.shape.frame(id));
        let counters = bounds.counters(blocks[frame.header]);
        if counters.len() > 1 && !counters.iter().all(|it| it.start.is_constant()) {
            return None;
        }
        let counter = *counters.iter().min_by_key(|it| it.runs)?;
        let ends_at = |counter: &Counter<'m>, node: Node| {
            let test = counter.left.block();
            let is_check = overrun_after(blocks[node]).is_some();
            blocks[node] == test || is_check && blocks[node].predecessors() == [test]
        };
        let count = shape.position(blocks.node(counter.left.block()));
        let mut exits = IndexMap::new();
        for edge in shape.graph.edges_to(frame.exit) {
            let is_counted = counters.iter().any(|it| ends_at(it, edge.from));
            let exit = match shape.position(edge.from) < count {
                _ if ends_at(&counter, edge.from) => Exit::At,
                _ if !is_counted && !secrecy.routes.is_dropped_exit(edge) => return None,
                true => Exit::Before,
                false => Exit::After,
            };
            exits.insert(blocks[edge.from], exit);
        }
        // In the last round that a stated bound allows, the way that stays must reach the overrun
        // check about when the others leave. Until then the verifier cannot rule it out.
        let test = counter.left.block();
        let is_stated = test
            .successors()
            .into_iter()
            .any(|it| overrun_after(it).is_some());
        if is_stated && !test.predecessors().iter().all(|it| exits.contains_key(it)) {
            return None;
        }
        let is_step = |it: Value<'m>| {
            let is_jump = it.is(Opcode::Br) && it.condition().is_none();
            is_jump
                || facts::is_loop_marker(it)
                || matches!(it.opcode(), Some(Opcode::Phi | Opcode::Add | Opcode::Gep))
        };
        let rest = std::iter::successors(test.successors().pop(), |&it| {
            it.successors().pop().filter(|_| it != blocks[frame.latch])
        });
        Some(Self {
            counts_last: rest.flat_map(Block::instructions).all(is_step),
            counter,
            blocks: Vec::from_iter(shape.loops[id].nodes.iter().map(|&it| blocks[it])),
            latch: blocks[frame.latch],
            exit: blocks[frame.exit],
            exits,
        })
    }

    /// The most, if it is triangular.
    pub fn runs(&self) -> u128 {
        self.counter.runs
    }

    pub fn is_triangular(&self) -> bool {
        !self.counter.start.is_constant()
    }

    /// Whether the verifier can work out the count from constants, running the loop around it.
    pub fn follows(&self, outer_header: Block<'m>) -> bool {
        use Opcode::*;
        let (mut seen, mut pending) = (HashSet::new(), vec![self.counter.start]);
        while let Some(value) = pending.pop() {
            let is_extreme = matches!(
                value.intrinsic(),
                Some("llvm.umin" | "llvm.umax" | "llvm.smin" | "llvm.smax")
            );
            match value.opcode() {
                _ if value.as_unsigned().is_some() || !seen.insert(value) => {}
                Some(Phi) if value.block() == outer_header => pending.extend(value.operands()),
                Some(Add | Sub | Trunc | ZExt | SExt) => pending.extend(value.operands()),
                Some(Call) if is_extreme => pending.extend(value.operands().take(2)),
                _ => return false,
            }
        }
        true
    }

    /// Whether it ends when it has shifted a value to zero, which mostly disables it for free.
    pub fn exhausts_value(&self) -> bool {
        let is_exhausted = |test: Value| {
            matches!(test.predicate(), Some(Predicate::Eq | Predicate::Ne))
                && test.operand(1).is_zero()
                && test.operand(0).is(Opcode::LShr)
        };
        let mut exits = self.exits.iter().filter(|(_, exit)| **exit != Exit::At);
        exits.clone().count() == 1
            && exits.all(|(from, _)| from.terminator().condition().is_some_and(is_exhausted))
    }

    /// To be called after linearisation, which wants all exits to lead straight to one block.
    pub fn add_countdowns(&self, id: u32, gate: Block<'m>, reports_overruns: bool) {
        let Counter {
            phi,
            left,
            start,
            runs,
            ..
        } = self.counter;
        // Where every way has the same unknown number of periods, only their differences matter.
        let periods = if self.is_triangular() {
            1
        } else {
            runs as u32 - 1
        };
        if self.is_triangular() {
            let disabled = funnel(&[(gate, gate.successors()[1])]).terminator();
            let note = Note::Exit {
                id,
                periods,
                is_signed: false,
            };
            note.insert_countdown(&Builder::before(disabled), start);
        }
        let untested = if reports_overruns {
            None
        } else {
            self.drop_overrun_check()
        };
        Note::Turn(id).insert(&Builder::before(untested.unwrap_or(left)));
        // Beyond the bound the counter is negative. Wrapping round would make that cost far more.
        let is_signed = untested.is_some() && runs <= 1 << (phi.ty().bits().unwrap_or(8) - 1);
        let mut edges = IndexMap::<Exit, IndexSet<_>>::new();
        for from in self.exit.predecessors() {
            // Linearisation may have put a block on the edge.
            let exit = self.exits.get(&from);
            let exit = exit.unwrap_or_else(|| &self.exits[&from.predecessors()[0]]);
            edges.entry(*exit).or_default().insert((from, self.exit));
        }
        for (exit, edges) in edges {
            let builder = Builder::before(funnel(&Vec::from_iter(edges)).terminator());
            let periods = periods.saturating_sub((exit == Exit::After).into());
            let note = Note::Exit {
                id,
                periods,
                is_signed,
            };
            match exit {
                Exit::Before => note.insert_countdown(&builder, phi),
                Exit::At => note.insert(&builder),
                Exit::After => note.insert_countdown(&builder, incoming_from(phi, self.latch)),
            }
        }
    }

    /// If the bound is a stated one, leaves its counter untested. Gives the place of the mark that
    /// stands for the test, which every iteration passes.
    fn drop_overrun_check(&self) -> Option<Value<'m>> {
        let Counter { phi, left, .. } = self.counter;
        let (start, count) = (self.counter.statement?, left.operand(0));
        let Mark::Count { id } = marks::of(count)? else {
            return None;
        };
        count.replace_with(phi);
        let never = phi.block().function().module().boolean(false);
        left.block().terminator().set_operand(0, never);
        // On the back edge, the mark would need a block of its own and a jump.
        let place = if self.counts_last {
            phi.block().start()
        } else {
            left
        };
        let builder = Builder::before(place).at(left.location());
        marks::insert(&builder, Mark::Round { id }, &[]);
        if self.counts_last {
            let Some(Mark::Loop { max, runs, .. }) = marks::of(start) else {
                unreachable!("a statement is a `Loop` mark");
            };
            let runs = runs + 1;
            marks::insert(&Builder::before(start), Mark::Loop { id, max, runs }, &[]);
            start.erase();
        }
        Some(place)
    }

    /// Lets each exit go straight on to where it is meant to, if only a branch in the region follows.
    pub fn thread_exits(&self) {
        let [next] = self.exit.successors()[..] else {
            return;
        };
        let branch = next.start();
        let chooses = |it: Value<'m>| it.is(Opcode::Phi) && it.block() == self.exit;
        if branch.condition().is_some_and(chooses) && branch.has_metadata(PADDED) {
            self.exit
                .phis()
                .into_iter()
                .for_each(|phi| phi.move_before(branch));
            for from in self.exit.predecessors() {
                from.set_successor(0, next);
            }
            self.exit.erase();
            reshape::thread_one(next);
        }
    }
}

/// Leaves only phis in the exit block of each loop, so that a region can always end with that. Says
/// whether this outdated `body`.
pub fn separate_exits(body: &Body) -> bool {
    for id in body.shape.loops.ids() {
        let exit = body.blocks[body.shape.frame(id).exit];
        exit.split_at(exit.start());
    }
    body.shape.loops.ids().next().is_some()
}

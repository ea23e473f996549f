//! Loops inside regions, which keep their exits.
//!
//! The back end makes all iterations equally long. A loop that input ends early goes on to a
//! *countdown*, which finishes its counter and takes as long for each step as an iteration would.
//! So the slowest run pays for nothing but the counter. Inner loops are a part of an iteration, so
//! one countdown stands for all that is left of a nest.

use indexmap::{IndexMap, IndexSet};
use takt_flow::{LoopId, Node};

use crate::bridge::ir::{Block, Builder};
use crate::machine::regions::Note;
use crate::single_path::bounds::{Bounds, Counter, overrun_after};
use crate::single_path::cfg::{funnel, incoming_from};
use crate::single_path::normal_form::Body;
use crate::single_path::secrecy::Secrecy;

/// Where an exit lies in the iteration.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Exit {
    BeforeCount,
    AtCount,
    AfterCount,
}

pub struct KeptLoop<'m> {
    pub counter: Counter<'m>,
    pub blocks: Vec<Block<'m>>,
    latch: Block<'m>,
    exit: Block<'m>,
    /// By the block that each leaves from.
    exits: IndexMap<Block<'m>, Exit>,
}

impl<'m> KeptLoop<'m> {
    /// `None` unless single-path code would run the loop a constant number of times.
    pub fn of(
        id: LoopId,
        body: &Body<'m>,
        secrecy: &Secrecy<'m>,
        bounds: &Bounds<'m>,
    ) -> Option<Self> {
        let (shape, blocks, frame) = (&body.shape, &body.blocks, body.shape.frame(id));
        let counters = bounds.constant_counters(blocks[frame.header]);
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
                _ if ends_at(&counter, edge.from) => Exit::AtCount,
                _ if !is_counted && !secrecy.routes.is_dropped_exit(edge) => return None,
                true => Exit::BeforeCount,
                false => Exit::AfterCount,
            };
            exits.insert(blocks[edge.from], exit);
        }
        secrecy.routes.is_guarded(frame.header).then(|| Self {
            counter,
            blocks: Vec::from_iter(shape.loops[id].nodes.iter().map(|&it| blocks[it])),
            latch: blocks[frame.latch],
            exit: blocks[frame.exit],
            exits,
        })
    }

    /// To be called after linearisation, which wants all exits to lead straight to one block.
    pub fn add_countdowns(&self, id: u32) {
        let Counter { phi, left, runs } = self.counter;
        Note::Turn(id).insert(&Builder::before(left));
        let mut edges = IndexMap::<Exit, IndexSet<_>>::new();
        for from in self.exit.predecessors() {
            // Linearisation may have put a block on the edge.
            let exit = self.exits.get(&from);
            let exit = exit.unwrap_or_else(|| &self.exits[&from.predecessors()[0]]);
            edges.entry(*exit).or_default().insert((from, self.exit));
        }
        for (exit, edges) in edges {
            let builder = Builder::before(funnel(&Vec::from_iter(edges)).terminator());
            let periods = (runs as u32 - 1).saturating_sub((exit == Exit::AfterCount).into());
            let note = Note::Exit { id, periods };
            match exit {
                Exit::BeforeCount => note.insert_countdown(&builder, phi),
                Exit::AtCount => note.insert(&builder),
                Exit::AfterCount => note.insert_countdown(&builder, incoming_from(phi, self.latch)),
            }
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

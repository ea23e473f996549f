//! The parts of a function that lie between its timed accesses.

use takt_avr::Port;
use takt_flow::{Graph, Node};
use takt_weave::{Border, Gaps, Label, closure};

use super::labels;
use crate::bridge::ir::{Block, Builder, Function, Opcode, Value};
use crate::facts::timed::Mark;
use crate::single_path::cfg::{Blocks, funnel};
use crate::target::Target;

pub struct Regions<'m> {
    pub blocks: Blocks<'m>,
    pub graph: Graph,
    pub gaps: Gaps,
}

pub fn border(instruction: Value) -> Border {
    match (Mark::of(instruction), labels::of(instruction)) {
        (Some(Mark::Access), _) | (_, Some(Label::Access { .. })) => Border::Access,
        (Some(Mark::Start), _) | (_, Some(Label::Release)) => Border::Release,
        _ => Border::None,
    }
}

impl<'m> Regions<'m> {
    /// Splits blocks, so that one starts with each request and one ends with each access or start.
    pub fn of(function: Function<'m>) -> Self {
        for mark in function.instructions() {
            if Mark::is_request(mark) {
                mark.block().split_at(mark);
            }
            if border(mark) != Border::None {
                mark.block()
                    .split_at(mark.next().expect("it is no terminator"));
            }
        }
        let blocks = Blocks::of(function);
        let graph = blocks.graph();
        let gaps = Gaps::of(&graph, |node| {
            blocks[node]
                .instructions()
                .into_iter()
                .rev()
                .nth(1)
                .map_or(Border::None, border)
        });
        Self {
            blocks,
            graph,
            gaps,
        }
    }

    pub fn blocks_in_gaps(&self) -> Vec<Block<'m>> {
        let inside = self.graph.nodes().filter(|&it| self.gaps.contains(it));
        inside.map(|it| self.blocks[it]).collect()
    }

    /// Turns interrupts off before the first timed access, and restores them once no other can follow.
    pub fn mask_interrupts(self, function: Function<'m>, target: &Target<'m>) {
        let (graph, module) = (&self.graph, function.module());
        let requests = graph
            .nodes()
            .filter(|&it| Mark::is_request(self.blocks[it].start()));
        let accesses = graph
            .nodes()
            .filter(|&it| self.gaps.border(it) == Border::Access);
        let after = closure(requests, |it| graph.successors(it).to_vec());
        let before = closure(accesses, |it| graph.predecessors(it).to_vec());
        let is_masked = |node: Node| after.contains(node) && before.contains(node);
        let entry = Builder::before(function.entry().start());
        let address = module
            .address_int()
            .constant(target.first_port() + u128::from(Port::SREG.0));
        let (saved, status) = (
            entry.alloca(module.int(8)),
            entry.cast(Opcode::IntToPtr, address, module.pointer(0)),
        );
        for edge in graph.nodes().flat_map(|it| graph.edges_from(it)) {
            if is_masked(edge.from) != is_masked(edge.to) {
                let builder = Builder::before(funnel(&self.blocks.ends(&[edge])).terminator());
                let (from, to) = if is_masked(edge.to) {
                    (status, saved)
                } else {
                    (saved, status)
                };
                let load = builder.load(module.int(8), from);
                let store = builder.store(load, to);
                (if is_masked(edge.to) { load } else { store }).set_volatile(true);
                if is_masked(edge.to) {
                    builder.volatile_assembly(module.void(), "cli", "", &[]);
                }
            }
        }
        function.promote(&[saved]);
    }
}

//! Moves a branch or a jump up over an access, of which each of its ways then has a copy.

use takt_avr::Locations;
use takt_flow::Node;

use super::mover::Mover;
use crate::code::{Block, Exit};
use crate::op::Op;

/// The most operations that may lie between the two, and be copied with the access.
const FARTHEST: usize = 8;

impl Mover {
    /// That of the first on the path. The blocks of the path are then no longer its own.
    pub fn hoist_transfer(&mut self, path: &[Node]) -> Option<()> {
        let start = path[0];
        let costs = |it: &[Node]| {
            self.code[it[0]].exit != Exit::Jump(it[1])
                || self.code.place(it[1]) != self.code.place(it[0]) + 1
        };
        let step = path.windows(2).position(costs)?;
        let Block { exit, line, .. } = self.code[path[step]];
        let passed = path[1..=step].iter().flat_map(|&it| &self.code[it].ops);
        let ops = Vec::from_iter(
            self.code[start]
                .ops
                .last()
                .into_iter()
                .chain(passed)
                .cloned(),
        );
        let written: Locations = ops.iter().map(Op::writes).collect();
        if exit.polls() || written.overlaps(exit.reads()) || ops.len() > 1 + FARTHEST {
            return None;
        }
        let copy = |to: Node| {
            let block = Block {
                ops: ops.clone(),
                exit: Exit::Jump(to),
                line,
            };
            let node = self.code.add_at(self.code.place(to), block);
            self.link(node);
            self.recompute(node);
            node
        };
        let exit = exit.mapped(copy);
        self.predecessors[path[1]].retain(|&it| it != start);
        self.code[start].ops.pop();
        (self.code[start].exit, self.code[start].line) = (exit, line);
        self.link(start);
        self.forget_liveness();
        path.iter().for_each(|&it| _ = self.relieved.insert(it));
        Some(())
    }
}

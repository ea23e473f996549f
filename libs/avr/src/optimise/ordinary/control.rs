//! Edits the flow graph, and keeps it free of blocks and branches that do nothing.

use cranelift_entity::{EntityRef, SecondaryMap};
use takt_flow::{Graph, Node};

use crate::code::{Action, Function, Step};
use crate::{Flag, Locations, Test};

/// When a block goes to its first successor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Condition {
    Set(Flag),
    Holds(Test),
}

/// Unlike a return, which reads a register or is a call.
pub fn is_branch(step: &Step) -> bool {
    condition_of(step).is_some()
}

fn condition_of(step: &Step) -> Option<Condition> {
    match (&step.action, step.skip) {
        (Action::Exit(_), Some(test)) => Some(Condition::Holds(test)),
        (Action::Exit(reads), None) if Locations::FLAGS.contains(*reads) => {
            reads.flags().next().map(Condition::Set)
        }
        _ => None,
    }
}

pub fn condition(steps: &[Step]) -> Option<Condition> {
    condition_of(steps.last()?)
}

impl Condition {
    pub fn as_step(self, like: &Step) -> Step {
        let (skip, reads) = match self {
            Self::Set(flag) => (None, flag.into()),
            Self::Holds(test) => (Some(test), Locations::NONE),
        };
        Step {
            skip,
            action: Action::Exit(reads),
            origin: like.origin,
        }
    }
}

/// The successors of each block, while they change.
pub struct Edges(pub Vec<Vec<Node>>);

impl Edges {
    pub fn of(function: &Function) -> Self {
        let graph = &function.graph;
        Self(
            graph
                .nodes()
                .map(|it| graph.successors(it).to_vec())
                .collect(),
        )
    }

    pub fn add_block(
        &mut self,
        function: &mut Function,
        steps: Vec<Step>,
        successors: Vec<Node>,
    ) -> Node {
        let block = Node::new(self.0.len());
        function.blocks[block] = steps;
        self.0.push(successors);
        block
    }

    /// Puts the edges back, tidied. The blocks are numbered anew, in their order.
    pub fn store(mut self, function: &mut Function) {
        while self.bypass_empty_blocks(function) | self.fold_branches(function) {}
        let mut entering = self.entering();
        for index in 0..self.0.len() {
            while let [next] = self.0[index][..]
                && entering[index] > 0
                && next.index() != index
                && entering[next.index()] == 1
            {
                let steps = std::mem::take(&mut function.blocks[next]);
                function.blocks[Node::new(index)].extend(steps);
                self.0[index] = std::mem::take(&mut self.0[next.index()]);
                entering[next.index()] = 0;
            }
        }
        let kept = Vec::from_iter((0..self.0.len()).filter(|&it| entering[it] > 0));
        let renumbered = |old: &Node| Node::new(kept.partition_point(|&it| it < old.index()));
        let mut blocks = SecondaryMap::new();
        for (new, &old) in kept.iter().enumerate() {
            blocks[Node::new(new)] = std::mem::take(&mut function.blocks[Node::new(old)]);
        }
        function.blocks = blocks;
        function.graph = Graph::new(
            kept.iter()
                .map(|&it| self.0[it].iter().map(renumbered).collect()),
        );
    }

    /// The edges into each block from those that can be reached. The caller is the entry's.
    fn entering(&self) -> Vec<u32> {
        let (mut counts, mut pending) = (vec![0; self.0.len()], vec![Graph::ENTRY]);
        while let Some(block) = pending.pop() {
            counts[block.index()] += 1;
            if counts[block.index()] == 1 {
                pending.extend(&self.0[block.index()]);
            }
        }
        counts
    }

    fn bypass_empty_blocks(&mut self, function: &Function) -> bool {
        let mut changed = false;
        for from in 0..self.0.len() {
            for slot in 0..self.0[from].len() {
                // The count ends a loop of empty blocks.
                let (start, tested) = (
                    self.0[from][slot],
                    condition(&function.blocks[Node::new(from)]),
                );
                let mut hops = std::iter::successors(Some(start), |&to| {
                    match (&function.blocks[to][..], &self.0[to.index()][..]) {
                        ([], &[next]) => Some(next),
                        ([only], both @ [_, _])
                            if matches!(tested, Some(Condition::Set(_)))
                                && condition_of(only) == tested =>
                        {
                            Some(both[slot])
                        }
                        _ => None,
                    }
                });
                let end = hops.by_ref().take(self.0.len()).last().unwrap_or(start);
                if hops.next().is_none() && end != start {
                    self.0[from][slot] = end;
                    changed = true;
                }
            }
        }
        changed
    }

    fn fold_branches(&mut self, function: &mut Function) -> bool {
        let mut changed = false;
        for (index, successors) in self.0.iter_mut().enumerate() {
            let (steps, &[first, second]) =
                (&mut function.blocks[Node::new(index)], &successors[..])
            else {
                continue;
            };
            // Where a test's outcome is known, its step is gone if that holds, and else its skip.
            let target = match steps.last().map(|it| (&it.action, is_branch(it))) {
                Some((_, true)) if first != second => continue,
                Some((Action::Exit(_), _)) => steps.pop().map_or(first, |_| second),
                _ => first,
            };
            *successors = vec![target];
            changed = true;
        }
        changed
    }
}

pub fn tidy(function: &mut Function) {
    Edges::of(function).store(function);
}

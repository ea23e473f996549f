//! The control-flow graph of a function: all the code that direct jumps reach from its entry.
//!
//! Symbols play no part, so tail calls, shared epilogues and veneers need no rule of their own.

use fixedbitset::FixedBitSet;
use rustc_hash::FxHashMap;
use takt_record::{BoundId, Mark, Site};

use super::Program;
use crate::lift::lift;
use crate::micro::{Flow, Op, Position};

pub type BlockId = usize;

pub struct Instruction<'a> {
    pub address: u64,
    pub sites: &'a [Site],
    pub ops: Vec<Op>,
    pub has_variable_latency: bool,
    /// It is the step by which control falls in to the instruction at its address.
    pub only_passes_marks: bool,
}

pub struct Block<'a> {
    /// Never empty.
    pub instructions: Vec<Instruction<'a>>,
    /// That of the last instruction.
    pub flow: Flow,
    /// In the order of [`Flow::successors`].
    pub successors: Vec<BlockId>,
    /// Whether more than one edge leads here, counting the entry.
    pub is_join: bool,
    /// Whether it is one arm of a skip or an IT block.
    pub is_arm: bool,
    /// The operations of a graph are numbered.
    pub first_operation: u32,
}

/// The blocks in reverse postorder, the entry first.
pub struct Graph<'a> {
    pub blocks: Vec<Block<'a>>,
    pub operations: u32,
}

struct Node {
    at: Position,
    ops: Vec<Op>,
    flow: Flow,
    predecessors: usize,
    starts_block: bool,
}

impl<'a> Graph<'a> {
    pub fn build(program: &Program<'a>, entry: u64) -> Self {
        let (mut nodes, order) = explore(program, Position::target(entry));
        let starts: Vec<Position> = order
            .into_iter()
            .rev()
            .filter(|at| nodes[at].starts_block)
            .collect();
        let ids: FxHashMap<Position, BlockId> = starts.iter().copied().zip(0..).collect();
        let mut operations = 0;
        let blocks = starts.iter().map(|start| {
            let first_operation = operations;
            let is_join = nodes[start].predecessors > 1;
            let mut instructions = Vec::new();
            let mut next = *start;
            loop {
                let Node { at, ops, flow, .. } =
                    nodes.remove(&next).expect("a node is in one block");
                let address = at.address;
                let sites = at.sites(program.image);
                operations += ops.len() as u32;
                instructions.push(Instruction {
                    address,
                    sites,
                    only_passes_marks: at.falls_in,
                    has_variable_latency: !ops.is_empty() && program.has_variable_latency(address),
                    ops,
                });
                match flow {
                    Flow::Next(following) if !ids.contains_key(&following) => next = following,
                    _ => {
                        let successors = flow.successors().map(|at| ids[&at]).collect();
                        break Block {
                            instructions,
                            flow,
                            successors,
                            is_join,
                            is_arm: start.arm.is_some(),
                            first_operation,
                        };
                    }
                }
            }
        });
        Self {
            blocks: blocks.collect(),
            operations,
        }
    }

    /// The blocks from `first` on that follow each other with nothing but jumps between them.
    pub fn straight_from(&self, first: BlockId) -> impl Iterator<Item = BlockId> {
        let following = |&id: &BlockId| match self.blocks[id].flow {
            Flow::Next(_) => Some(self.blocks[id].successors[0]),
            _ => None,
        };
        std::iter::successors(Some(first), following).take(self.blocks.len())
    }

    /// The header and the body of each loop that `block` is in, from the inside out.
    pub fn loops_around(&self, block: BlockId) -> impl Iterator<Item = (BlockId, FixedBitSet)> {
        let mut predecessors = vec![Vec::new(); self.blocks.len()];
        for (from, it) in self.blocks.iter().enumerate() {
            it.successors
                .iter()
                .for_each(|&to| predecessors[to].push(from));
        }
        (0..=block).rev().filter_map(move |header| {
            let mut pending = predecessors[header].clone();
            pending.retain(|&from| from >= header);
            pending.first()?;
            let mut body = FixedBitSet::with_capacity(self.blocks.len());
            body.insert(header);
            while let Some(next) = pending.pop() {
                if next > header && !body.put(next) {
                    pending.extend(&predecessors[next]);
                }
            }
            body.contains(block).then_some((header, body))
        })
    }

    /// The bound whose `Overrun` mark control must come to from `first`.
    pub fn overrun_after(&self, first: BlockId) -> Option<BoundId> {
        match self.bound_mark_after(first)? {
            Mark::Overrun { id } => Some(id),
            _ => None,
        }
    }

    /// The first mark of any bound that control must come to from `first`. Past that, the state at
    /// `first` says nothing about the others.
    pub fn bound_mark_after(&self, first: BlockId) -> Option<Mark> {
        let instructions = self
            .straight_from(first)
            .flat_map(|id| &self.blocks[id].instructions);
        let mut marks = instructions.flat_map(|it| it.sites).map(|site| site.mark);
        marks.find(|mark| {
            !matches!(
                mark,
                Mark::Public | Mark::Pointer | Mark::Constant { .. } | Mark::Origin { .. }
            )
        })
    }
}

/// Lifts every reachable instruction, and lists them in postorder.
fn explore(program: &Program, entry: Position) -> (FxHashMap<Position, Node>, Vec<Position>) {
    enum Visit {
        Enter { at: Position, starts_block: bool },
        Leave(Position),
    }
    let mut nodes = FxHashMap::<Position, Node>::default();
    let mut order = Vec::new();
    let mut visits = vec![Visit::Enter {
        at: entry,
        starts_block: true,
    }];
    while let Some(visit) = visits.pop() {
        let (at, starts_block) = match visit {
            Visit::Enter { at, starts_block } => (at, starts_block),
            Visit::Leave(at) => {
                order.push(at);
                continue;
            }
        };
        if let Some(node) = nodes.get_mut(&at) {
            node.predecessors += 1;
            node.starts_block = true;
            continue;
        }
        let step = lift(program.lifter, program.image, at);
        visits.push(Visit::Leave(at));
        visits.extend(step.flow.successors().map(|next| Visit::Enter {
            at: next,
            starts_block: !matches!(step.flow, Flow::Next(_)) || next.arm != at.arm,
        }));
        nodes.insert(
            at,
            Node {
                at,
                ops: step.ops,
                flow: step.flow,
                predecessors: 1,
                starts_block,
            },
        );
    }
    (nodes, order)
}

//! A function's basic blocks, in an order in which each loop is one stretch that its header opens.
//!
//! Code that the function jumps to belongs to it, be it a tail call or a shared epilogue. Such code
//! is copied for each jump that leads there, so that two `switch`es which share a table routine do
//! not seem to form a loop. Jumps through registers get their edges as the analysis finds them.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use cranelift_entity::EntityRef;
use rustc_hash::{FxHashMap, FxHashSet};
use takt_flow::Node;

use crate::processor::{Decoded, Flow, Processor};
use crate::run::Signposts;
use crate::{Facts, Instruction, LoopOutline, Program};

/// An instruction, with the jump by which control left the function's own code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Point {
    pub address: u64,
    via: Option<u64>,
}

/// For a jump through a register, or a call that may return elsewhere, the addresses that it goes to.
pub type FoundEdges = BTreeMap<Point, BTreeSet<u64>>;

#[derive(Debug)]
pub struct Block {
    /// Only the last may do other than go on.
    pub instructions: Vec<Decoded>,
    pub last: Point,
    /// Addresses, with the positions of their blocks.
    pub successors: Vec<(u64, usize)>,
}

#[derive(Clone, Copy, Debug)]
pub struct Loop {
    /// The position after its last block.
    pub end: usize,
    pub has_exit: bool,
    pub stated_runs: Option<u64>,
}

pub struct Graph {
    pub blocks: Vec<Rc<Block>>,
    /// By the position of the header.
    pub loops: FxHashMap<usize, Loop>,
    /// For each block, the header of its innermost loop; for a header, also that of the next.
    enclosing: Vec<(Option<usize>, Option<usize>)>,
    pub found: FoundEdges,
    /// By the position of the header.
    signposts: Vec<OnceCell<Signposts>>,
}

impl Block {
    pub fn address(&self) -> u64 {
        self.instructions[0].address
    }

    pub fn end(&self) -> &Decoded {
        &self.instructions[self.instructions.len() - 1]
    }

    pub fn successor(&self, address: u64) -> Option<usize> {
        self.successors
            .iter()
            .find(|it| it.0 == address)
            .map(|it| it.1)
    }
}

impl Graph {
    pub fn new(
        entry: u64,
        found: FoundEdges,
        processor: &dyn Processor,
        program: &Program,
        facts: &dyn Facts,
    ) -> Self {
        let start = Point {
            address: entry,
            via: None,
        };
        let decoded = explore(start, &found, processor, program);
        let mut arrivals = FxHashMap::<Point, usize>::from_iter([(start, 2)]);
        for (instruction, successors) in decoded.values() {
            let weight = if matches!(instruction.flow, Flow::Next) {
                1
            } else {
                2
            };
            successors
                .iter()
                .for_each(|&to| *arrivals.entry(to).or_default() += weight);
        }
        let mut leaders: Vec<Point> = arrivals
            .iter()
            .filter(|it| *it.1 > 1)
            .map(|it| *it.0)
            .collect();
        leaders.sort_by_key(|&point| (point != start, point));
        let nodes: FxHashMap<Point, Node> = leaders
            .iter()
            .enumerate()
            .map(|(index, &it)| (it, Node::new(index)))
            .collect();
        let runs: Vec<Vec<Point>> = leaders
            .iter()
            .map(|&leader| {
                let follower = |point: &Point| {
                    decoded[point]
                        .1
                        .first()
                        .copied()
                        .filter(|next| !nodes.contains_key(next))
                };
                std::iter::successors(Some(leader), follower).collect()
            })
            .collect();
        let after = |run: &[Point]| &decoded[&run[run.len() - 1]].1;
        let flow = takt_flow::Graph::new(
            runs.iter()
                .map(|run| after(run).iter().map(|to| nodes[to]).collect()),
        );

        let mut order = Order {
            flow: &flow,
            rank: reverse_postorder(&flow),
            nodes: Vec::new(),
            ends: Vec::new(),
        };
        order.place(flow.nodes().collect());
        let positions: FxHashMap<Node, usize> = order
            .nodes
            .iter()
            .enumerate()
            .map(|(at, &node)| (node, at))
            .collect();
        let blocks = order.nodes.iter().map(|node| {
            let run = &runs[node.index()];
            Rc::new(Block {
                instructions: run.iter().map(|point| decoded[point].0).collect(),
                last: run[run.len() - 1],
                successors: after(run)
                    .iter()
                    .map(|to| (to.address, positions[&nodes[to]]))
                    .collect(),
            })
        });
        let mut enclosing = vec![(None, None); order.nodes.len()];
        for &(header, end) in order.ends.iter().rev() {
            enclosing[header].1 = enclosing[header].0;
            enclosing[header..end]
                .iter_mut()
                .for_each(|it| it.0 = Some(header));
        }
        let mut graph = Self {
            blocks: blocks.collect(),
            loops: FxHashMap::default(),
            enclosing,
            signposts: order.nodes.iter().map(|_| OnceCell::new()).collect(),
            found,
        };
        let mut outlines = BTreeMap::new();
        let mut predecessors = vec![Vec::new(); graph.blocks.len()];
        for (position, block) in graph.blocks.iter().enumerate() {
            for &(_, to) in block.successors.iter().filter(|it| it.1 > position) {
                predecessors[to].push(position);
            }
        }
        for (header, end) in order.ends {
            let outline = LoopOutline {
                guards: graph.guards(header, &predecessors),
                ..graph.outline(header, end, &mut outlines)
            };
            let stated_runs = facts
                .header_runs(&outline)
                .or_else(|| processor.header_runs(&outline));
            graph.loops.insert(
                header,
                Loop {
                    end,
                    has_exit: !outline.exits.is_empty(),
                    stated_runs,
                },
            );
            outlines.insert(header, outline);
        }
        graph
    }

    /// The copies of an instruction become one.
    pub fn instructions(&self, processor: &dyn Processor) -> BTreeMap<u64, Instruction> {
        let mut all = BTreeMap::<u64, Instruction>::new();
        for block in &self.blocks {
            for [this, next] in block.instructions.array_windows() {
                let successors = &mut all.entry(this.address).or_default().successors;
                successors.insert(next.address);
            }
            let end = block.end();
            let last = all.entry(end.address).or_default();
            (last.successors).extend(block.successors.iter().map(|it| it.0));
            match end.flow {
                Flow::Call(callee) => last.callee = Some(callee),
                Flow::Branch {
                    target,
                    is_skip: true,
                    ..
                } if matches!(processor.decode(end.next()).flow, Flow::Next) => {
                    last.successors.remove(&target);
                }
                _ => {}
            }
        }
        all
    }

    pub fn signposts(&self, header: usize) -> &Signposts {
        self.signposts[header].get_or_init(|| Signposts::of(self, header))
    }

    /// The header of the outermost loop that holds `position` and starts at or after `from`.
    pub fn outermost_loop(&self, position: usize, from: usize) -> Option<usize> {
        let around = |&header: &usize| self.enclosing[header].1;
        std::iter::successors(self.enclosing[position].0, around)
            .take_while(|&header| header >= from)
            .last()
    }

    /// The header of the innermost loop around a block, if that block may leave it.
    pub fn loop_left_from(&self, position: usize) -> Option<usize> {
        let is_left = |&header: &usize| {
            self.blocks[position]
                .successors
                .iter()
                .any(|to| !(header..self.loops[&header].end).contains(&to.1))
        };
        self.enclosing[position].0.filter(is_left)
    }

    /// Empty if some way from the entry passes no branch. Only forward edges are `predecessors`.
    fn guards(&self, header: usize, predecessors: &[Vec<usize>]) -> Vec<u64> {
        let (mut guards, mut seen) = (Vec::new(), FxHashSet::default());
        let mut pending = predecessors[header].clone();
        while let Some(position) = pending.pop() {
            let end = self.blocks[position].end();
            match end.flow {
                _ if !seen.insert(position) => {}
                Flow::Branch { .. } => guards.push(end.address),
                _ if position == 0 => return Vec::new(),
                _ => pending.extend(&predecessors[position]),
            }
        }
        guards
    }

    /// Takes the outlines of the inner loops out of `outlines`.
    fn outline(
        &self,
        header: usize,
        end: usize,
        outlines: &mut BTreeMap<usize, LoopOutline>,
    ) -> LoopOutline {
        let mut outline = LoopOutline {
            header: self.blocks[header].address(),
            ..LoopOutline::default()
        };
        // How far an edge from an earlier block leads; one back to the header leads to the end.
        let (mut inner_end, mut furthest) = (header, header);
        for (position, block) in self.blocks.iter().enumerate().take(end).skip(header) {
            if let Some(inner) = outlines.remove(&position) {
                inner_end = self.loops[&position].end;
                outline.inner.push(inner);
            }
            if position >= inner_end {
                outline
                    .own
                    .extend(block.instructions.iter().map(|it| it.address));
            }
            let mut successors = block.successors.iter().map(|it| it.1);
            let is_test = matches!(block.end().flow, Flow::Branch { .. });
            if is_test && position >= inner_end.max(furthest) {
                outline.tests.push(block.last.address);
            }
            let inside = successors.clone().filter(|to| (header..end).contains(to));
            furthest = inside.fold(furthest, |far, to| {
                far.max(if to == header { end } else { to })
            });
            outline.latches.extend(
                successors
                    .clone()
                    .any(|to| to == header)
                    .then_some(block.last.address),
            );
            let is_open = matches!(block.end().flow, Flow::Return | Flow::IndirectJump);
            let leaves = is_open || successors.any(|to| !(header..end).contains(&to));
            outline.exits.extend(leaves.then_some(block.last.address));
        }
        outline
    }
}

fn explore(
    start: Point,
    found: &FoundEdges,
    processor: &dyn Processor,
    program: &Program,
) -> FxHashMap<Point, (Decoded, Vec<Point>)> {
    let function_of = |address| {
        program
            .function_around(address)
            .map(|function| function.address)
    };
    let home = function_of(start.address);
    let (mut decoded, mut pending) = (FxHashMap::default(), vec![start]);
    while let Some(point) = pending.pop() {
        if decoded.contains_key(&point) {
            continue;
        }
        let instruction = processor.decode(point.address);
        let next = instruction.next();
        let mut targets = match instruction.flow {
            Flow::Next => vec![next],
            Flow::Jump(target) => vec![target],
            Flow::Branch { target, .. } => vec![next, target],
            // A call that ends its function is one that does not return.
            Flow::Call(_) | Flow::IndirectCall if !program.starts_function(next) => vec![next],
            _ => Vec::new(),
        };
        targets.extend(found.get(&point).into_iter().flatten());
        let arrive = |address| {
            let via = match function_of(address) {
                function if function == home => None,
                function if function == function_of(point.address) || address == next => point.via,
                _ => Some(point.address),
            };
            Point { address, via }
        };
        let successors: Vec<Point> = targets.into_iter().map(arrive).collect();
        pending.extend(&successors);
        decoded.insert(point, (instruction, successors));
    }
    decoded
}

fn reverse_postorder(flow: &takt_flow::Graph) -> FxHashMap<Node, usize> {
    let (mut finished, mut seen) = (Vec::new(), FxHashSet::from_iter([takt_flow::Graph::ENTRY]));
    let mut stack = vec![(takt_flow::Graph::ENTRY, 0)];
    while let Some((node, done)) = stack.pop() {
        let Some(&next) = flow.successors(node).get(done) else {
            finished.push(node);
            continue;
        };
        stack.push((node, done + 1));
        stack.extend(seen.insert(next).then_some((next, 0)));
    }
    finished
        .into_iter()
        .rev()
        .enumerate()
        .map(|(rank, node)| (node, rank))
        .collect()
}

/// A weak topological order (Bourdoncle), which irreducible graphs have too.
struct Order<'a> {
    flow: &'a takt_flow::Graph,
    rank: FxHashMap<Node, usize>,
    nodes: Vec<Node>,
    /// The stretch of each loop, inner ones first.
    ends: Vec<(usize, usize)>,
}

impl Order<'_> {
    fn place(&mut self, mut nodes: Vec<Node>) {
        let cycles = self.flow.cycles_among(nodes.iter().copied());
        let in_cycles: FxHashSet<Node> = cycles.iter().flatten().copied().collect();
        let header_of = |cycle: &[Node]| {
            *cycle
                .iter()
                .min_by_key(|node| self.rank[node])
                .expect("a cycle has nodes")
        };
        let mut cycles: FxHashMap<Node, Vec<Node>> = cycles
            .into_iter()
            .map(|cycle| (header_of(&cycle), cycle))
            .collect();
        nodes.retain(|node| cycles.contains_key(node) || !in_cycles.contains(node));
        nodes.sort_by_key(|node| self.rank[node]);
        for node in nodes {
            let position = self.nodes.len();
            self.nodes.push(node);
            if let Some(mut body) = cycles.remove(&node) {
                body.retain(|&member| member != node);
                self.place(body);
                self.ends.push((position, self.nodes.len()));
            }
        }
    }
}

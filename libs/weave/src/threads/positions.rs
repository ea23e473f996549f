//! A secondary thread instruction by instruction, with what a break before each would have to keep.

use std::ops::Range;

use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap, entity_impl};
use takt_avr::{Flag, Instruction, Locations};
use takt_flow::{Graph, Node};
use takt_record::timed;

use super::pauses::locks;
use crate::code::{Code, Condition, Exit};
use crate::error::Error;
use crate::nesting::{Cycle, Walk, cycles};
use crate::op::{Line, Mark, Op, Role};

/// Numbered so that each loop is a range, and only the edges that close one lead back.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Default)]
pub struct Position(u32);
entity_impl!(Position, "position");

#[derive(Clone)]
pub enum Work {
    /// With the marks before it.
    Ops {
        ops: Vec<Op>,
        cycles: u32,
        next: Position,
    },
    /// The condition holds on the way to `ways[0]`.
    Branch {
        condition: Condition,
        ways: [Position; 2],
        likely: usize,
    },
}

#[derive(Clone)]
pub struct Instance {
    pub work: Work,
    pub line: Line,
    /// Those that another thread might destroy.
    pub live_flags: Locations,
    /// No other thread may run before it.
    pub is_locked: bool,
    /// How often [`Thread::path`] has it.
    pub visits: u32,
    /// The thread has returned.
    pub has_ended: bool,
    innermost: Option<usize>,
}

pub struct Loop {
    pub span: Range<Position>,
    /// Of its longest round, if it holds no other loop.
    pub cycles: Option<u32>,
    pub only_waits: bool,
    outer: Option<usize>,
}

pub struct Thread {
    pub positions: PrimaryMap<Position, Instance>,
    pub start: Position,
    /// A likely run, which may start again.
    pub path: Vec<Position>,
    pub most_visits: u32,
    loops: Vec<Loop>,
    pub ordinary_bytes: u32,
    /// It polls within a stated latency.
    pub serves: bool,
}

impl Instance {
    pub fn next(&self) -> &[Position] {
        match &self.work {
            Work::Ops { next, .. } => std::slice::from_ref(next),
            Work::Branch { ways, .. } => ways,
        }
    }
}

/// Reverse post-order, with the blocks of each loop drawn together.
fn loop_order(code: &Code, loops: &[Cycle]) -> Vec<Node> {
    let mut graph =
        petgraph::graphmap::DiGraphMap::<Node, (), rustc_hash::FxBuildHasher>::default();
    for (node, block) in code.blocks.iter() {
        graph.add_node(node);
        block
            .exit
            .targets()
            .for_each(|to| _ = graph.add_edge(node, to, ()));
    }
    let mut search = petgraph::visit::DfsPostOrder::new(&graph, Graph::ENTRY);
    let mut order = Vec::from_iter(std::iter::from_fn(|| search.next(&graph)));
    order.reverse();
    let ranks: SecondaryMap<Node, usize> = order.iter().copied().zip(0..).collect();
    let mut keys = SecondaryMap::<Node, Vec<usize>>::new();
    for cycle in loops {
        let first = cycle.nodes.iter().map(|&it| ranks[it]).min();
        cycle.nodes.iter().for_each(|&it| keys[it].extend(first));
    }
    order.iter().for_each(|&it| keys[it].push(ranks[it]));
    order.sort_by_key(|&it| &keys[it]);
    order
}

/// A short loop that polls, and stores nothing.
fn only_waits(code: &Code, cycle: &Cycle) -> bool {
    const MOST_INSTRUCTIONS: usize = 10;
    let blocks = || cycle.nodes.iter().map(|&it| &code[it]);
    let instructions = Vec::from_iter(blocks().flat_map(|it| &it.ops).filter_map(Op::instruction));
    let stores =
        |it: &Instruction| matches!(it, Instruction::Store { .. } | Instruction::Out { .. });
    let is_idle = instructions.is_empty() || blocks().any(|it| it.polls());
    is_idle && instructions.len() <= MOST_INSTRUCTIONS && !instructions.iter().any(stores)
}

fn longest_round(positions: &PrimaryMap<Position, Instance>, span: &Range<Position>) -> u32 {
    let (first, end) = (span.start.index(), span.end.index());
    let mut rests = vec![0; end - first];
    for index in (first..end).rev() {
        let instance = &positions[Position::new(index)];
        let onward = instance.next().iter().map(|it| it.index());
        let onward = onward.filter(|it| (index + 1..end).contains(it));
        rests[index - first] = onward.map(|it| rests[it - first]).fold(0, u32::max)
            + match instance.work {
                Work::Ops { cycles, .. } => cycles,
                Work::Branch { .. } => 2,
            };
    }
    rests[0]
}

impl Thread {
    /// The innermost first.
    pub fn loops_around(&self, position: Position) -> impl Iterator<Item = &Loop> {
        let innermost = self.positions[position].innermost;
        std::iter::successors(innermost, |&it| self.loops[it].outer).map(|it| &self.loops[it])
    }

    /// `code` neither calls nor returns. With `is_masked`, it may not turn interrupts on. The primary
    /// never changes the flags that are `spared`.
    pub fn of(
        code: &Code,
        ordinary_bytes: u32,
        is_masked: bool,
        spared: Locations,
    ) -> Result<Self, Error> {
        /// Enough for the loops of a large thread to show their shares.
        const PATH_LENGTH: usize = 12_000;
        /// Few, since what a cut wastes on leaving a loop weighs most where the loop is short.
        const ROUNDS: u32 = 5;
        let graph = code.graph();
        let cycles = cycles(&graph, graph.nodes());
        let (live, locks, order) = (code.live(), locks(code), loop_order(code, &cycles));
        let is_dropped = |op: &Op| match op.role {
            Role::Mark(mark) => !matches!(mark, crate::op::Mark::Promise(_)),
            _ => {
                is_masked
                    && matches!(
                        op.instruction(),
                        Some(Instruction::SetFlag { flag: Flag::I, .. })
                    )
            }
        };
        let (mut positions, mut spans) = (
            PrimaryMap::<Position, Instance>::new(),
            SecondaryMap::<Node, Vec<Position>>::new(),
        );
        for &node in &order {
            let (block, live) = (&code[node], live.through(&code[node]));
            let mut add = |work, line, index: usize| {
                let live_flags = live[index] & (Locations::FLAGS - Flag::I - spared);
                spans[node].push(positions.push(Instance {
                    work,
                    line,
                    live_flags,
                    is_locked: locks[node][index],
                    visits: 0,
                    has_ended: block.exit == Exit::Stop,
                    innermost: None,
                }));
            };
            let (mut ops, next) = (Vec::new(), Position::default());
            for (index, op) in block.ops.iter().enumerate().filter(|it| !is_dropped(it.1)) {
                ops.push(op.clone());
                match op
                    .cycles(code.machine)
                    .ok_or(Error::VariableTime { line: op.line() })?
                {
                    0 => {}
                    cycles => add(
                        Work::Ops {
                            ops: std::mem::take(&mut ops),
                            cycles,
                            next,
                        },
                        op.line(),
                        index,
                    ),
                }
            }
            // A mark needs an instruction, and so does a loop.
            let is_empty_loop = block.ops.iter().all(is_dropped)
                && matches!(block.exit, Exit::Jump(_) | Exit::Stop)
                && node != Graph::ENTRY;
            if !ops.is_empty()
                || block.exit == Exit::Stop
                || is_empty_loop && code.only_jumps_round(node, is_dropped)
            {
                ops.push(Op::new(Instruction::Nop, block.line));
                add(
                    Work::Ops {
                        ops,
                        cycles: 1,
                        next,
                    },
                    block.line,
                    block.ops.len(),
                );
            }
            if let Exit::Branch { condition, .. } = block.exit {
                add(
                    Work::Branch {
                        condition,
                        ways: [next; 2],
                        likely: 0,
                    },
                    block.line,
                    block.ops.len(),
                );
            }
        }
        let first = |node| {
            let mut chain = std::iter::successors(Some(node), |&it| code[it].exit.targets().next());
            chain
                .find_map(|it| spans[it].first().copied())
                .expect("every loop has an instruction")
        };
        let path = Vec::from_iter(
            Walk::through(&graph)
                .with_rounds(|it| if only_waits(code, it) { 1 } else { ROUNDS })
                .take(PATH_LENGTH)
                .flat_map(|it| &spans[it])
                .copied()
                .take(PATH_LENGTH),
        );
        let mut taken = rustc_hash::FxHashMap::<(Position, Position), u32>::default();
        path.windows(2)
            .for_each(|it| *taken.entry((it[0], it[1])).or_default() += 1);
        path.iter().for_each(|&it| positions[it].visits += 1);
        let next_in_memory: SecondaryMap<Node, Option<Node>> = code
            .order
            .windows(2)
            .map(|it| (it[0], Some(it[1])))
            .collect();
        for &node in &order {
            for (index, &position) in spans[node].iter().enumerate() {
                let targets = Vec::from_iter(code[node].exit.targets());
                match &mut positions[position].work {
                    Work::Ops { next, .. } => {
                        *next = spans[node]
                            .get(index + 1)
                            .copied()
                            .or(targets.first().map(|&it| first(it)))
                            .unwrap_or(position)
                    }
                    Work::Branch {
                        condition,
                        ways,
                        likely,
                    } => {
                        *ways = [first(targets[0]), first(targets[1])];
                        let [yes, no] =
                            ways.map(|it| taken.get(&(position, it)).copied().unwrap_or(0));
                        let falls_to_yes = yes > 2 * no
                            || no <= 2 * yes && next_in_memory[node] == Some(targets[0]);
                        *likely = usize::from(!falls_to_yes && condition.negated().is_some());
                    }
                }
            }
        }
        let mut loops = Vec::<Loop>::new();
        for cycle in &cycles {
            let members = || cycle.nodes.iter().flat_map(|&it| &spans[it]).copied();
            let span = members().min().zip(members().max());
            let (start, last) = span.expect("every loop has an instruction");
            let (span, outer) = (
                start..Position::new(last.index() + 1),
                positions[start].innermost,
            );
            outer.inspect(|&it| loops[it].cycles = None);
            members().for_each(|it| positions[it].innermost = Some(loops.len()));
            loops.push(Loop {
                cycles: Some(longest_round(&positions, &span)),
                span,
                only_waits: only_waits(code, cycle),
                outer,
            });
        }
        Ok(Self {
            start: first(Graph::ENTRY),
            most_visits: positions.values().map(|it| it.visits).fold(0, u32::max),
            loops,
            positions,
            path,
            ordinary_bytes,
            serves: code.ops().any(|it| {
                matches!(
                    it.role,
                    Role::Mark(Mark::Promise(timed::Mark::Serve { .. }))
                )
            }),
        })
    }
}

impl Code {
    fn only_jumps_round(&self, node: Node, is_dropped: impl Fn(&Op) -> bool) -> bool {
        let onward = |&it: &Node| match self[it].exit {
            Exit::Jump(next) if self[it].ops.iter().all(&is_dropped) => Some(next),
            _ => None,
        };
        std::iter::successors(onward(&node), onward)
            .take(self.blocks.len())
            .any(|it| it == node)
    }
}

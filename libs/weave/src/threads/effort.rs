//! How long code takes, for comparing two builds of one function.

use std::ops::Add;

use cranelift_entity::SecondaryMap;
use indexmap::IndexMap;
use rustc_hash::FxHashMap;
use takt_flow::{Graph, Node};

use crate::code::{Code, Exit};
use crate::gaps::closure;
use crate::nesting::{Cycle, cycles};
use crate::op::{Mark, Op, Role};
use crate::schedule::sorted;

const RUNS_PER_LOOP: f64 = 10.0;

/// The cycles of the shortest and of the longest path, with each loop taken to run ten times.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Effort {
    pub best: f64,
    pub worst: f64,
}

impl Add for Effort {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            best: self.best + other.best,
            worst: self.worst + other.worst,
        }
    }
}

impl Effort {
    fn exactly(cycles: u32) -> Self {
        Self {
            best: cycles.into(),
            worst: cycles.into(),
        }
    }

    /// Each path's as a multiple of the other's.
    pub fn over(self, other: Self) -> Self {
        Self {
            best: (self.best + 1.0) / (other.best + 1.0),
            worst: (self.worst + 1.0) / (other.worst + 1.0),
        }
    }

    fn either(self, other: Self) -> Self {
        Self {
            best: self.best.min(other.best),
            worst: self.worst.max(other.worst),
        }
    }

    pub fn of(code: &Code) -> Self {
        let (routines, mut efforts) = (Routines::of(code), FxHashMap::default());
        for (&entry, routine) in &routines.all {
            let own = |node: Node| {
                let ops = code[node]
                    .ops
                    .iter()
                    .filter_map(|op| op.cycles(code.machine));
                let is_branch = f64::from(matches!(code[node].exit, Exit::Branch { .. }));
                let branch = Self {
                    best: is_branch,
                    worst: 2.0 * is_branch,
                };
                let callee = routines.callees[node].and_then(|it| efforts.get(&it).copied());
                Self::exactly(ops.sum()) + branch + callee.unwrap_or_default()
            };
            let effort = Self::of_routine(&routines.graph, entry, routine, own);
            efforts.insert(entry, effort);
        }
        efforts[&Graph::ENTRY]
    }

    fn of_routine(
        graph: &Graph,
        entry: Node,
        routine: &Routine,
        own: impl Fn(Node) -> Self,
    ) -> Self {
        let all = &routine.loops;
        let (mut innermost, mut depths) = (
            SecondaryMap::<Node, Option<usize>>::new(),
            SecondaryMap::<Node, i32>::new(),
        );
        for (index, cycle) in all.iter().enumerate() {
            cycle
                .nodes
                .iter()
                .for_each(|&it| (innermost[it], depths[it]) = (Some(index), depths[it] + 1));
        }
        let closes = |from: Node, to: Node| {
            innermost[to].is_some_and(|it| all[it].header == to && all[it].contains(from))
        };
        let forward = |from| {
            Vec::from_iter(
                graph
                    .successors(from)
                    .iter()
                    .copied()
                    .filter(|&to| !closes(from, to)),
            )
        };
        let order = sorted(&routine.nodes, forward).expect("every cycle has a header");
        let regions = all
            .iter()
            .enumerate()
            .map(|(index, it)| (Some(index), it.header))
            .chain([(None, entry)]);
        let efforts = regions.map(|(region, start)| {
            let (mut reached, mut total) =
                (SecondaryMap::<Node, Option<Self>>::new(), None::<Self>);
            reached[start] = Some(Self::default());
            for &node in order
                .iter()
                .filter(|&&it| region.is_none_or(|region| all[region].contains(it)))
            {
                let Some(so_far) = reached[node].map(|it| {
                    if innermost[node] == region {
                        it + own(node)
                    } else {
                        it
                    }
                }) else {
                    continue;
                };
                let is_end = if region.is_some() {
                    graph.successors(node).contains(&start)
                } else {
                    forward(node).is_empty()
                };
                total = if is_end {
                    Some(total.map_or(so_far, |it| it.either(so_far)))
                } else {
                    total
                };
                forward(node).into_iter().for_each(|to| {
                    reached[to] = Some(reached[to].map_or(so_far, |it| it.either(so_far)))
                });
            }
            let (total, runs) = (
                total.unwrap_or_default(),
                RUNS_PER_LOOP.powi(region.map_or(0, |_| depths[start])),
            );
            Self {
                best: total.best * runs,
                worst: total.worst * runs,
            }
        });
        efforts.fold(Self::default(), Add::add)
    }
}

struct Routine {
    nodes: Vec<Node>,
    loops: Vec<Cycle>,
}

/// Flat code taken apart again, since the ways into and out of a shared callee look like a loop.
pub struct Routines {
    /// A call leads straight to what follows it.
    graph: Graph,
    callees: SecondaryMap<Node, Option<Node>>,
    /// By their entries. Each comes after all that it calls, unless it is recursive.
    all: IndexMap<Node, Routine>,
}

impl Routines {
    pub fn of(code: &Code) -> Self {
        let marks = |node: Node| code[node].ops.iter().map(|it| it.role);
        let (mut sequels, mut is_sequel) =
            (FxHashMap::default(), SecondaryMap::<Node, bool>::new());
        for node in code.blocks.keys() {
            for role in marks(node) {
                if let Role::Mark(Mark::Called(call)) = role {
                    sequels.insert(call, node);
                    is_sequel[node] = true;
                }
            }
        }
        let mut callees = SecondaryMap::new();
        let graph = Graph::new(code.blocks.iter().map(|(node, block)| {
            let call = marks(node).find_map(|role| match role {
                Role::Mark(Mark::Calls(call)) => Some(call),
                _ => None,
            });
            match (call, block.exit) {
                (Some(call), Exit::Jump(callee)) => {
                    callees[node] = Some(callee);
                    Vec::from_iter(sequels.get(&call).copied())
                }
                _ => Vec::from_iter(block.exit.targets().filter(|&it| !is_sequel[it])),
            }
        }));
        let mut routines = Self {
            graph,
            callees,
            all: IndexMap::new(),
        };
        routines.collect(Graph::ENTRY, &mut Vec::new());
        routines
    }

    fn collect(&mut self, entry: Node, seen: &mut Vec<Node>) {
        seen.push(entry);
        let reached = closure([entry], |it| self.graph.successors(it).iter().copied());
        let nodes = Vec::from_iter(reached.iter());
        for &node in &nodes {
            if let Some(callee) = self.callees[node].filter(|it| !seen.contains(it)) {
                self.collect(callee, seen);
            }
        }
        let loops = cycles(&self.graph, nodes.iter().copied());
        self.all.insert(entry, Routine { nodes, loops });
    }

    /// How often each block is likely to run, short of what would overflow a sum of them.
    pub fn runs(&self) -> SecondaryMap<Node, i64> {
        const MOST: i64 = 1_000_000;
        let (mut runs, mut calls) = (
            SecondaryMap::with_default(1),
            SecondaryMap::<Node, i64>::new(),
        );
        for (&entry, routine) in self.all.iter().rev() {
            (routine.nodes.iter()).for_each(|&it| runs[it] = calls[entry].clamp(1, MOST));
            for &node in routine.loops.iter().flat_map(|it| &it.nodes) {
                runs[node] = MOST.min(runs[node] * RUNS_PER_LOOP as i64);
            }
            for &node in &routine.nodes {
                self.callees[node].inspect(|&it| calls[it] += runs[node]);
            }
        }
        runs
    }
}

impl Code {
    pub(super) fn forget_routines(&mut self) {
        let is_mark = |op: &Op| matches!(op.role, Role::Mark(Mark::Calls(_) | Mark::Called(_)));
        (self.blocks.values_mut()).for_each(|it| it.ops.retain(|op| !is_mark(op)));
        self.tidy();
    }
}

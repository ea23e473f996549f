//! How long code takes, for comparing two builds of one function.

use std::ops::Add;

use cranelift_entity::SecondaryMap;
use takt_flow::{Graph, Node};

use crate::code::{Code, Exit};
use crate::nesting::cycles;
use crate::op::Op;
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
    pub fn exactly(cycles: u32) -> Self {
        Self {
            best: cycles.into(),
            worst: cycles.into(),
        }
    }

    fn either(self, other: Self) -> Self {
        Self {
            best: self.best.min(other.best),
            worst: self.worst.max(other.worst),
        }
    }

    /// `call` gives that of an operation whose time is not fixed.
    pub fn of(code: &Code, call: impl Fn(&Op) -> Self) -> Self {
        let graph = code.graph();
        let all = cycles(&graph, graph.nodes());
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
        let order =
            sorted(&Vec::from_iter(graph.nodes()), forward).expect("every cycle has a header");
        let own = |node: Node| {
            let ops = code[node].ops.iter().map(|op| {
                op.cycles(code.machine)
                    .map_or_else(|| call(op), Self::exactly)
            });
            let branch = if let Exit::Branch { .. } = code[node].exit {
                Self {
                    best: 1.0,
                    worst: 2.0,
                }
            } else {
                Self::default()
            };
            ops.fold(branch, Add::add)
        };
        let regions = all
            .iter()
            .enumerate()
            .map(|(index, it)| (Some(index), it.header))
            .chain([(None, Graph::ENTRY)]);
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
            let (total, runs) = (total.unwrap_or_default(), RUNS_PER_LOOP.powi(depths[start]));
            Self {
                best: total.best * runs,
                worst: total.worst * runs,
            }
        });
        efforts.fold(Self::default(), Add::add)
    }
}
